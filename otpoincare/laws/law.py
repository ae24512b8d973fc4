"""The law of the inputs: checking points against it, or taking it from them."""

from collections.abc import Sequence

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.rounding import is_rounding, number_text
from otpoincare.core.runs import weighted_moments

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


def discrete_inputs(distribution: ot.Distribution) -> Mask:
    """Which inputs (d,) have a discrete law with more than one level."""
    dimension = distribution.getDimension()
    if distribution.isContinuous():
        return np.zeros(dimension, bool)
    is_discrete = [distribution.getMarginal(index).isDiscrete() for index in range(dimension)]
    return np.array(is_discrete) & np.less(*support_bounds(distribution))


def check_support(
    points: Array, distribution: ot.Distribution, names: Sequence[str], user_rows: Indices
) -> None:
    """Refuse points that the law could not have given, naming their columns and the user's rows.

    A bound that was rounded outwards counts as the bound.
    """
    lower, upper = support_bounds(distribution)
    faults = []
    for index in np.flatnonzero(
        (points.min(axis=0) < lower) | (points.max(axis=0) > upper)
    ).tolist():
        law, column = distribution.getMarginal(index), points[:, index]
        spread = law.computeScalarQuantile(0.75) - law.computeScalarQuantile(0.25)
        nearest = column.clip(lower[index], upper[index])
        rows = np.flatnonzero(nearest != column)
        rows = rows[~is_rounding(column[rows], nearest[rows], spread)]
        if len(rows):
            listed = ", ".join(map(str, user_rows[rows[:5]])) + (", ..." if len(rows) > 5 else "")
            low, high, got = map(number_text, (lower[index], upper[index], column[rows[0]]))
            faults.append(
                f"column {index} ({names[index]}) must be in [{low}, {high}], "
                f"got {got} at row {listed}"
            )
    if faults:
        raise ValueError(
            f"inputSample has points outside the support of the distribution: "
            f"{'; '.join(faults[:5])}. Check the units and the order of the columns."
        )


def infer_distribution(
    points: Array, weights: Array, names: Sequence[str], is_discrete: Mask | bool = False
) -> ot.Distribution:
    """Independent marginals: for each input the likeliest of a few laws with smooth coordinates.

    A discrete input takes its levels as often as the runs do.
    """
    marginals = [
        _frequencies(x, weights) if has_levels else _infer_marginal(x, weights, _margin(points, x))
        for x, has_levels in zip(points.T, np.broadcast_to(is_discrete, len(names)), strict=True)
    ]
    distribution = ot.JointDistribution(marginals)
    distribution.setDescription(list(names))
    return ot.Distribution(distribution)


def _frequencies(column: Array, weights: Array) -> ot.Distribution:
    levels, places = np.unique(column, return_inverse=True)
    shares = np.bincount(places, weights) / weights.sum()
    return ot.FiniteDiscreteDistribution(ot.Sample(levels[:, None]), shares.tolist())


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
