"""Finite differences scaled to the law of each input."""

from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.gradients import centred_steps
from otpoincare.laws.law import support_bounds


@dataclass(frozen=True, eq=False)
class Stencil:
    """Two other values (2, d) of each input, which give a gradient of second order at a point.

    An input that cannot move has its own value twice. It costs nothing and gets a zero derivative.
    """

    point: Array
    neighbours: Array

    @property
    def cost(self) -> int:
        """The number of evaluations."""
        return int(np.count_nonzero(self.neighbours != self.point))

    def jacobian(self, model: ot.Function, value: Array) -> Array:
        """The Jacobian (q, d) of a model with this value (q,) at the point, in one batch call."""
        jacobian = np.zeros((len(value), len(self.point)))
        (moving,) = np.nonzero(self.neighbours[0] != self.point)
        if len(moving) == 0:
            return jacobian
        points = np.tile(self.point, (2, len(moving), 1))
        points[:, np.arange(len(moving)), moving] = self.neighbours[:, moving]
        changes = np.asarray(model(np.concatenate(points))) - value
        offsets = (self.neighbours - self.point)[:, moving, None]
        slopes = changes.reshape(2, len(moving), -1) / offsets
        with np.errstate(invalid="ignore"):  # An infinite value makes a failed run.
            # The slope of a chord is linear in its length: extrapolate to a length of zero.
            at_zero = (slopes[0] * offsets[1] - slopes[1] * offsets[0]) / (offsets[1] - offsets[0])
        jacobian[:, moving] = at_zero.T
        return jacobian


def plan_stencils(distribution: ot.Distribution, points: Array) -> list[Stencil]:
    """A stencil for each point: centred, or one-sided where that would leave the support."""
    columns = [
        _neighbours(distribution.getMarginal(index), column)
        for index, column in enumerate(points.T)
    ]
    return list(map(Stencil, points, np.stack(columns, axis=2)))


def _neighbours(marginal: ot.Distribution, positions: Array) -> Array:
    """Two values (n, 2) next to each position."""
    deviation = _deviation(marginal)
    if deviation == 0:
        return np.column_stack([positions, positions])
    (lower,), (upper,) = support_bounds(marginal)
    # A law that spans decades is much narrower than its overall spread where its density is high.
    densities = np.asarray(marginal.computePDF(positions[:, None].copy()))[:, 0]
    scales = deviation / np.clip(densities * deviation, 1.0, 1e15)
    steps = np.minimum(centred_steps(positions, scales), (upper - lower) / 4)
    multiples = np.select(
        [(positions - steps <= lower)[:, None], (positions + steps >= upper)[:, None]],
        [[1.0, 2.0], [-1.0, -2.0]],
        [-1.0, 1.0],
    )
    return positions[:, None] + multiples * steps[:, None]


def _deviation(marginal: ot.Distribution) -> float:
    """The interquartile range, which every law has, or the whole range if one atom fills it."""
    first, third = np.asarray(marginal.computeQuantile([0.25, 0.75]))[:, 0]
    support = marginal.getRange()
    return float(third - first or support.getUpperBound()[0] - support.getLowerBound()[0])
