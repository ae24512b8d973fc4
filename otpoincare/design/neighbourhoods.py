"""How far each input of a run may move without leaving the support of the law."""

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.neighbourhood import REACH, Neighbourhood
from otpoincare.laws.kinds import holds_python
from otpoincare.laws.law import support_bounds
from otpoincare.laws.marginals import quick_marginal

#: A positive law is logarithmic if its extreme percentiles are at least in this ratio, and if,
#: counted in decades, its lower tail is at most this many times as long as its upper one.
_DECADE, _TAIL_RATIO = 10.0, 1.5
#: The share of the way to a bound that a move may take. A model may be singular at the bound.
_APPROACH = 0.9
#: The places along a move where the density must be positive, and how often it may be shortened.
_WAYPOINTS, _SHORTENINGS = np.linspace(0.25, 1.0, 4), 10


def plan_neighbourhoods(distribution: ot.Distribution, points: Array) -> list[Neighbourhood]:
    """The neighbourhood of each point (n, d). An input whose law has atoms does not move."""
    spreads = np.zeros(points.shape[1])
    scales, rooms = np.zeros(points.shape), np.zeros((2, *points.shape))
    is_box = distribution.hasIndependentCopula() or distribution.hasEllipticalCopula()
    is_joint = distribution.isContinuous() and not is_box
    is_inside = _densities(distribution, points) != 0 if is_joint else np.zeros(len(points), bool)
    for index, column in enumerate(points.T):
        marginal = quick_marginal(distribution, index)
        quartiles = np.array([marginal.computeScalarQuantile(level) for level in (0.25, 0.75)])
        # Every law has an interquartile range, but one atom may fill it.
        extent = marginal.getRange()
        spreads[index] = np.ptp(quartiles) or extent.getUpperBound()[0] - extent.getLowerBound()[0]
        if spreads[index] == 0 or not marginal.isContinuous():
            continue
        scales[:, index] = _scales(marginal, quartiles, column)
        for room, sign, bound in zip(rooms, (-1, 1), support_bounds(marginal), strict=True):
            moves = sign * np.clip(_APPROACH * sign * (bound - column), 0, REACH * scales[:, index])
            moves = _shortened(marginal, column[:, None], 0, moves)
            moves[is_inside] = _shortened(distribution, points[is_inside], index, moves[is_inside])
            room[:, index] = np.abs(moves)
    return [
        Neighbourhood(point, spreads, *parts)
        for point, *parts in zip(points, scales, *rooms, strict=True)
    ]


def _scales(marginal: ot.Distribution, quartiles: Array, positions: Array) -> Array:
    """The interquartile range, but for a law that is much narrower in some places than overall."""
    low, median, high = (marginal.computeScalarQuantile(level) for level in (0.01, 0.5, 0.99))
    is_wide = marginal.computeCDF(0.0) == 0 and 0 < _DECADE * low < high
    if is_wide and median / low < (high / median) ** _TAIL_RATIO:
        return np.abs(positions) * min(np.log(quartiles[1] / quartiles[0]), 1.0)
    densities = _densities(marginal, positions[:, None])
    return np.ptp(quartiles) / np.fmax(densities * np.ptp(quartiles), 1.0).clip(max=1e15)


def _shortened(law: ot.Distribution, points: Array, index: int, moves: Array) -> Array:
    """Moves (n,) of one input that avoid the gaps of a support, and its slanted bounds."""
    moves, (rows,) = moves.copy(), np.nonzero(moves)
    for _ in range(_SHORTENINGS):
        if len(rows) == 0:
            break
        ways = np.repeat(points[rows, None], len(_WAYPOINTS), axis=1)
        ways[..., index] += np.outer(moves[rows], _WAYPOINTS)
        is_clear = _densities(law, np.concatenate(ways)).reshape(len(rows), -1).all(axis=1)
        rows = rows[~is_clear]
        moves[rows] *= _WAYPOINTS[0]
    moves[rows] = 0.0
    return moves


def _densities(law: ot.Distribution, points: Array) -> Array:
    """NaN for a Python law, whose density OpenTURNS may only reach by nested integrals."""
    if holds_python(law):
        return np.full(len(points), np.nan)
    return np.asarray(law.computePDF(np.ascontiguousarray(points)))[:, 0]
