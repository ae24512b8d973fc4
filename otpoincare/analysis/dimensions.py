"""Error against the number of features."""

from contextlib import suppress

import numpy as np

from otpoincare.analysis.evidence import Evidence
from otpoincare.analysis.gradient_moment import GradientMoment, TooFewGradients
from otpoincare.analysis.spectrum import LEADING_COUNT
from otpoincare.core.arrays import Array
from otpoincare.core.folds import assign_folds
from otpoincare.poincare.subspace import active_subspace

_FOLD_COUNT = 5


def errors_by_dimension(evidence: Evidence) -> Array:
    """Rows of m, the root of the linear loss, and the least error of a candidate; NaN if none."""
    reduction, runs = evidence.reduction, evidence.weighted_runs
    candidates = evidence.study.validation.candidates if evidence.study else ()
    leading = range(1, min(LEADING_COUNT, runs.dimension) + 1)
    tried = {candidate.dimension for candidate in candidates}
    dimensions = np.array(sorted({*leading, *tried, reduction.dimension}))
    losses = np.full(dimensions[-1], np.nan)
    with suppress(TooFewGradients):
        moment = GradientMoment.of(evidence)
        sizes = moment.scales**2
        losses = (
            held_out_linear_losses(moment, len(losses)) @ sizes / (moment.energies @ sizes or 1)
        )
    errors = [
        min((rival.error for rival in candidates if rival.dimension == m), default=np.nan)
        for m in dimensions
    ]
    return np.column_stack([dimensions, np.sqrt(losses[dimensions - 1]), errors])


def held_out_linear_losses(moment: GradientMoment, count: int) -> Array:
    """J (count, q) of the active subspaces of dimension 1 to `count`, out of fold.

    On the runs that gave the subspace, J is the sum of the other eigenvalues, which flatters: it
    is zero from m = n on, whatever the model. The metamodel has seen every run, so its gradients
    over the law only measure the subspaces.
    """
    runs, weights, guides = moment.runs, moment.runs.weights, moment.guides
    scaled = np.concatenate([runs.gradients, guides.gradients]) * moment.scales[:, None]
    folds = assign_folds(runs.points, _FOLD_COUNT)
    losses = np.zeros((count, runs.output_dimension))
    for fold in range(folds.max() + 1):
        held = folds == fold
        _, directions = active_subspace(scaled, np.concatenate([weights * ~held, guides.weights]))
        energies = np.tensordot(weights[held], _squares(moment.observed[held], directions), 1)
        energies += weights[held].sum() * _squares(moment.integrated, directions).sum(axis=0)
        tails = np.cumsum(energies.T[::-1], axis=0)[::-1][1 : count + 1]
        losses[: len(tails)] += tails
    return losses


def _squares(gradients: Array, directions: Array) -> Array:
    return (gradients.reshape(-1, len(directions)) @ directions).reshape(gradients.shape) ** 2
