"""Minimisation of J on random waves."""

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.features.fourier.fourier_basis import FourierBasis
from otpoincare.features.polynomial.folding import steepness, unfolded_losses
from otpoincare.poincare.descent import minimise_loss
from otpoincare.poincare.subspace import active_subspace
from otpoincare.poincare.tabulation import Tabulation

#: A long descent may drift to features that fold, so the start and a short one compete with it.
_STEPS = (0, 3, 20)
_MAX_RUNS = 600


def refined_waves(tabulation: Tabulation, start: Array) -> Array:
    """Coefficients (K, m) of least J among a few descents, short of folding."""
    starts = [start]
    if start.shape[1] > 1:
        # With several features the eigensolve often lands in a poor basin.
        starts.append(_nearest_to_linear(tabulation, start.shape[1]))
    rivals = [
        minimise_loss(tabulation, guess, steps=steps, tolerance=1e-2)
        for guess in starts
        for steps in _STEPS
    ]
    marks = [(tabulation.loss(rival), steepness(tabulation, rival)) for rival in rivals]
    return rivals[unfolded_losses(marks, tabulation.runs).argmin()]


def _nearest_to_linear(tabulation: Tabulation, count: int) -> Array:
    """Coefficients (K, m) whose gradients are closest to the active subspace on the runs."""
    basis, runs = tabulation.basis, tabulation.runs.thinned(_MAX_RUNS)
    assert isinstance(basis, FourierBasis)
    directions = active_subspace(runs.gradients, runs.weights)[1][:, :count]
    table = basis.tabulate(runs.points)
    gram = table.gram(np.ones(len(runs)))
    targets = table.slopes.sum(axis=1)[:, None] * (basis.frequencies @ directions)
    return np.linalg.solve(gram + 1e-8 * gram.trace() / len(gram) * np.eye(len(gram)), targets)
