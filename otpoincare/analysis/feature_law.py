"""The law of the features Z = g(X)."""

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.laws.draws import draw
from otpoincare.selection.study import Reduction


def feature_distribution(reduction: Reduction, size: int) -> ot.Distribution:
    """A kernel estimate from `size` draws of the given law, or else from the runs.

    A law inferred from the runs has independent marginals, which would misplace Z.
    """
    runs = reduction.campaign.runs.thinned(size)
    points, weights = runs.points, runs.weights
    if reduction.is_distribution_given:
        points, weights = draw(reduction.distribution, size), np.ones(size)
    features = reduction.feature_map.values(points)
    bandwidths = [_bandwidth(column) for column in features.T]
    if np.ptp(weights):
        # Systematic resampling, since a kernel mixture takes no weights.
        marks = (np.arange(size) + 0.5) / size * weights.sum()
        features = features[np.searchsorted(np.cumsum(weights), marks)]
    law = ot.Distribution(ot.KernelMixture(ot.Normal(), bandwidths, ot.Sample(features)))
    law.setDescription(list(reduction.feature_names))
    return law


def _bandwidth(values: Array) -> float:
    """Silverman's rule for this feature alone: that for m at once would widen every marginal."""
    quartiles = np.ptp(np.quantile(values, [0.25, 0.75])) / 1.349
    spread = min(quartiles, values.std()) or values.std() or 1e-12 * (abs(values[0]) or 1.0)
    return float(0.9 * spread * len(values) ** -0.2)
