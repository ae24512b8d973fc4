"""Each input's share of a squared gradient, with inputs measured in their own spreads."""

import numpy as np

from otpoincare.analysis.evidence import Evidence
from otpoincare.core.arrays import Array, Indices
from otpoincare.core.runs import weighted_moments
from otpoincare.selection.study import Reduction

_MAX_RUNS = 500


def model_shares(evidence: Evidence) -> Array:
    """Shares (d,) of E‖∇u‖² under the law, as a mean over the outputs that vary."""
    coordinates, law = evidence.reduction.coordinates, evidence.law
    variances = _variances(coordinates.values(np.concatenate(law.points)), law.shares.ravel())
    # The contrasts of a categorical input are already those of coordinates with unit variance.
    variances[np.isin(coordinates.owners, coordinates.categorical_inputs)] = 1.0
    energies = np.nan_to_num(evidence.gradients.value) * variances * ~evidence.is_flat[:, None]
    shares = _shares(energies, coordinates.owners).sum(axis=0)
    return shares / (shares.sum() or 1.0)


def feature_shares(reduction: Reduction) -> Array:
    """Shares (m, d) of E‖∇g‖² for each feature, on the runs."""
    runs = reduction.standard_runs.thinned(_MAX_RUNS)
    energies = np.tensordot(runs.weights, reduction.features.map.jacobians(runs.points) ** 2, 1)
    return _shares(energies * _variances(runs.points, runs.weights), reduction.coordinates.owners)


def _variances(points: Array, weights: Array) -> Array:
    return weighted_moments(points, weights)[1] ** 2 * (np.ptp(points, axis=0) > 0)


def _shares(energies: Array, owners: Indices) -> Array:
    energies = np.array([np.bincount(owners, row) for row in energies])
    totals = energies.sum(axis=1, keepdims=True)
    return energies / np.where(totals > 0, totals, 1.0)
