"""Each input's share of a squared gradient, with inputs measured in their own spreads."""

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.maps import SmoothMap
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.selection.study import Reduction

_MAX_RUNS = 500


def model_shares(reduction: Reduction) -> Array:
    """Shares (d,) of E‖∇u‖² on the runs, as a mean over the outputs."""
    runs = reduction.standard_runs
    return _shares(runs.gradients, runs, reduction).mean(axis=0)


def feature_shares(reduction: Reduction) -> Array:
    """Shares (m, d) of E‖∇g‖² for each feature."""
    return gradient_shares(reduction.features.map, reduction)


def gradient_shares(smooth_map: SmoothMap, reduction: Reduction) -> Array:
    """Shares (q, d) for each output of a map of the standard coordinates."""
    runs = reduction.standard_runs.thinned(_MAX_RUNS)
    return _shares(smooth_map.jacobians(runs.points), runs, reduction)


def _shares(jacobians: Array, runs: Runs, reduction: Reduction) -> Array:
    deviations = weighted_moments(runs.points, runs.weights)[1] * (np.ptp(runs.points, axis=0) > 0)
    energies = np.einsum("n,nqd,nqd->qd", runs.weights, jacobians, jacobians) * deviations**2
    energies = np.array([np.bincount(reduction.coordinates.owners, row) for row in energies])
    totals = energies.sum(axis=1, keepdims=True)
    return energies / np.where(totals > 0, totals, 1.0)
