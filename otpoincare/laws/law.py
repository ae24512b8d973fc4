"""The law of the inputs: checking points against it, or taking it from them."""

from collections.abc import Sequence

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.runs import weighted_moments

#: Points may overstep a bound by this share of the interquartile range, as rounded tables do.
_SLACK = 1e-5
#: A logarithm is considered for positive inputs whose extremes are at least this far apart.
_LOG_RATIO = 10.0
#: The evidence, in log-likelihood per run, that a logarithm needs.
_LOG_MARGIN = 0.1


def support_bounds(distribution: ot.Distribution) -> tuple[Array, Array]:
    """The lower and upper bounds of each input, infinite where it has none."""
    bounds = distribution.getRange()
    lower = np.where(list(bounds.getFiniteLowerBound()), bounds.getLowerBound(), -np.inf)
    upper = np.where(list(bounds.getFiniteUpperBound()), bounds.getUpperBound(), np.inf)
    return lower, upper


def check_support(
    points: Array, distribution: ot.Distribution, names: Sequence[str], user_rows: Indices
) -> None:
    """Refuse points that the law could not have given, naming their columns and the user's rows."""
    lower, upper = support_bounds(distribution)
    faults = []
    for index in np.flatnonzero(
        (points.min(axis=0) < lower) | (points.max(axis=0) > upper)
    ).tolist():
        law, column = distribution.getMarginal(index), points[:, index]
        spread = law.computeScalarQuantile(0.75) - law.computeScalarQuantile(0.25)
        slack = _SLACK * spread + 1e-12 * np.abs(column)
        rows = np.flatnonzero((column < lower[index] - slack) | (column > upper[index] + slack))
        if len(rows):
            listed = ", ".join(map(str, user_rows[rows[:5]])) + (", ..." if len(rows) > 5 else "")
            faults.append(
                f"column {index} ({names[index]}) must be in [{lower[index]:g}, {upper[index]:g}], "
                f"got {column[rows[0]]:g} at row {listed}"
            )
    if faults:
        raise ValueError(
            f"inputSample has points outside the support of the distribution: "
            f"{'; '.join(faults[:5])}. Check the units and the order of the columns."
        )


def infer_distribution(points: Array, weights: Array, names: Sequence[str]) -> ot.Distribution:
    """Independent marginals: for each input the likeliest of a few laws with smooth coordinates."""
    marginals = [_infer_marginal(x, weights, _margin(points, x)) for x in points.T]
    distribution = ot.JointDistribution(marginals)
    distribution.setDescription(list(names))
    return ot.Distribution(distribution)


def _margin(points: Array, column: Array) -> float:
    """How far a flat law reaches beyond the extremes of a column, as a share of their distance.

    It is the mean gap between distinct values, which repeating a run does not change. An extreme
    that different runs share is a level of a grid, and so the bound itself.
    """
    levels = np.unique(column)
    if len(levels) == 1 or any(np.ptp(points[column == x], axis=0).any() for x in levels[[0, -1]]):
        return 0.0
    return 1 / (len(levels) - 1)


def _infer_marginal(column: Array, weights: Array, margin: float) -> ot.Distribution:
    lowest, highest = column.min(), column.max()
    if highest - lowest <= 4 * np.finfo(float).eps * abs(highest):
        return ot.Dirac(lowest)
    is_flat, cost, parameters = _flat_or_bell(column, weights, margin)
    if 0 < _LOG_RATIO * lowest <= highest:
        logarithms = np.log(column)
        is_log_flat, log_cost, log_parameters = _flat_or_bell(logarithms, weights, margin)
        if log_cost + np.average(logarithms, weights=weights) + _LOG_MARGIN < cost:
            return (ot.LogUniform if is_log_flat else ot.LogNormal)(*log_parameters)
    return (ot.Uniform if is_flat else ot.Normal)(*parameters)


def _flat_or_bell(
    column: Array, weights: Array, margin: float
) -> tuple[bool, float, tuple[float, float]]:
    """Whether a uniform law fits better than a normal; minus the log-likelihood; the parameters."""
    mean, deviation = map(float, weighted_moments(column, weights))
    span = np.ptp(column)
    bounds = float(column.min() - margin * span), float(column.max() + margin * span)
    flat, bell = np.log(span), np.log(deviation * np.sqrt(2 * np.pi * np.e))
    return (True, flat, bounds) if flat < bell else (False, bell, (mean, deviation))
