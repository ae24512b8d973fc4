"""The search for the most likely hyperparameters."""

import numpy as np
from scipy.optimize import lsq_linear

from otpoincare.core.arrays import Array
from otpoincare.profiles.kernel.likelihood import Trial

#: A fall of the cost that the data could not tell from chance.
_NEGLIGIBLE = 0.5


def descend(trial: Trial, solves: int) -> Trial:
    """Newton steps on the average information, in a box that shrinks where they fail.

    This needs a handful of factorisations where a quasi-Newton method needs dozens. The
    information misjudges the curvature where the model is wrong, so each step rescales it.
    """
    family, radius, correction = trial.family, 1.0, 1.0
    for _ in range(solves):
        gradient, curvature = trial.derivatives
        low = np.maximum(family.low - trial.parameters, -radius * family.reach)
        high = np.minimum(family.high - trial.parameters, radius * family.reach)
        step, predicted = _newton_step(gradient, correction * curvature, low, high)
        if predicted < _NEGLIGIBLE:
            break
        moved = trial.at(family.advance(trial.parameters, step))
        gain = trial.cost - moved.cost
        if gain < 0.25 * predicted:
            radius = 0.4 * np.abs(step / family.reach).max()
        elif gain > 0.6 * predicted:
            radius = min(2 * radius, 1.0)
        correction = np.clip(correction * np.clip(2 - gain / predicted, 0.5, 2), 0.2, 2)
        if gain > 0:
            trial = moved
    return trial


def _newton_step(gradient: Array, curvature: Array, low: Array, high: Array) -> tuple[Array, float]:
    """The minimiser of a quadratic in a box, and the fall that it predicts."""
    eigenvalues, vectors = np.linalg.eigh(curvature)
    roots = np.sqrt(np.maximum(eigenvalues, 1e-3))
    target = -(gradient @ vectors) / roots
    solution = lsq_linear((vectors * roots).T, target, (low, high), method="bvls")
    return solution.x, float(target @ target / 2 - solution.cost)
