"""What a model expects of its own error over the whole law of the inputs.

A few dozen held-out runs seldom reach the corners and tails where a metamodel goes most wrong.
Points drawn from the law cost nothing, and the model's own doubt there, calibrated on the
held-out runs, shows the danger.
"""

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.models.training import Model, Recipe

#: Kriging on more features is too slow at thousands of points, and too bland to need a forecast.
_FEW_FEATURES = 5
_MEDIAN_TO_DEVIATION = 1.48
_STAND_IN_COUNT = 2_000
#: The best of several small folds is lucky, by up to this factor.
_CEILING_MARGIN = 3.0


def mean_variances(recipe: Recipe, model: Model, probes: Array | None) -> Array | float:
    """The mean predictive variance (q,) over standard points, or 0 where there is no forecast."""
    if probes is None or (recipe.profile is not None and recipe.dimension > _FEW_FEATURES):
        return 0.0
    return model.uncertainty.variances(probes).mean(axis=0)


def margin(model: Model) -> float:
    """How many times its calibrated forecast a model's error can be expected to stay under.

    Only a joint fit doubts its own features, and it needs ample residuals to do that well.
    """
    if model.joint is None or model.uncertainty is not model.joint.uncertainty:
        return np.inf
    return 3.0 if model.joint.is_overdetermined else 7.0


def calibration(errors: Array, spreads: Array, weights: Array) -> Array:
    """How many of their own deviations (n, q) held-out predictions were off, for each output.

    One stray run can inflate the mean of the ratios, and one poor fold the ratio of the means, so
    the lesser is taken, though never less than the median implies.
    """
    scores, unit = np.abs(errors) / spreads, spreads.max(axis=0)
    overall = root_mean_square(errors / unit, weights) / root_mean_square(spreads / unit, weights)
    typical = np.quantile(scores, 0.5, axis=0, weights=weights, method="inverted_cdf")
    least = np.minimum(root_mean_square(scores, weights), overall)
    return np.maximum(least, _MEDIAN_TO_DEVIATION * typical)


def raised(errors: Array, forecasts: Array, share: float) -> Array:
    """Held-out errors, moved this share of the way, in logarithm, up to larger forecasts."""
    return np.maximum(errors, errors ** (1 - share) * forecasts**share)


def ceiling(fold_errors: Array, gaps: Array) -> Array:
    """A bound (q,) on the final model's error, where some folds are no stand-ins for it.

    A fit can stall on one fold, whose error then swamps the others'. But the final model is off by
    at most any fold's error (k, q) plus the gap (k, q) between the two over the law. Where all the
    folds are close to it, their errors are its own, however uneven, and there is no ceiling.
    """
    bounds = _CEILING_MARGIN * (fold_errors + gaps).min(axis=0)
    return np.where(gaps.max(axis=0) > bounds, bounds, np.inf)


def root_mean_square(numbers: Array, weights: Array) -> Array:
    return np.sqrt(np.average(numbers**2, axis=0, weights=weights))


def stand_in_probes(points: Array) -> Array:
    """Without a law: normal points with the runs' mean and covariance, kept within their range."""
    points = points[:: 1 + len(points) // _STAND_IN_COUNT]
    # A fixed seed makes this a quadrature rule: the fit stays free of chance.
    mixtures = np.random.default_rng(0).standard_normal((_STAND_IN_COUNT, len(points)))
    mean = points.mean(axis=0)
    probes = mean + mixtures @ (points - mean) / np.sqrt(len(points))
    return np.clip(probes, points.min(axis=0), points.max(axis=0))
