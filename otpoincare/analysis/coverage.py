"""Whether points lie in the region that the runs cover.

A box around the runs will not do: with 30 runs of 100 inputs, nearly every new point leaves it,
and with correlated inputs most of it is empty. So a point is outside when it is more remote from
the runs than any held-out run is from the others. The range of a few features is the exception:
beyond it the profile extrapolates, however near the point.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Mask, by_chunks
from otpoincare.core.folds import assign_folds
from otpoincare.core.rounding import find_levels
from otpoincare.core.runs import weighted_moments
from otpoincare.laws.law import support_bounds
from otpoincare.poincare.loss import squared_lengths
from otpoincare.selection.study import Reduction

_FOLD_COUNT = 5
#: Of each fold, at most about this many runs are measured against the others.
_MAX_HELD_OUT = 500
#: The range of the features is a limit too, while no more than this share of new points leave it.
_MAX_OVERSTEPPING = 0.1


@dataclass(frozen=True)
class _Cloud:
    """Points, with the metric that makes them round."""

    mean: Array
    deviation: Array
    whitening: Array
    whitened: Array

    @classmethod
    def build(cls, points: Array, ridge: float) -> Self:
        size = len(points)
        mean, deviation = weighted_moments(points, np.ones(size))
        scaled = (points - mean) / deviation
        eigenvalues, axes = np.linalg.eigh(scaled.T @ scaled / size)
        whitening = axes / np.sqrt(eigenvalues + ridge)
        return cls(mean, deviation, whitening, scaled @ whitening)

    def reach(self, points: Array) -> Array:
        """How many deviations from the mean the furthest coordinate of each point is."""
        return np.abs((points - self.mean) / self.deviation).max(axis=1)

    def gap(self, points: Array) -> Array:
        """The distance from each point to the nearest of the cloud."""
        lengths = squared_lengths(self.whitened)

        def nearest(block: Array) -> Array:
            squares = (lengths - 2 * block @ self.whitened.T).min(axis=1) + squared_lengths(block)
            return np.sqrt(np.maximum(squares, 0.0))

        whitened = (points - self.mean) / self.deviation @ self.whitening
        return by_chunks(nearest, whitened, len(lengths))


def remoteness(runs: Array, points: Array) -> Array:
    """For each point, its gap or its reach over the largest that a held-out run has."""
    # The sampling noise of a correlation matrix. The folds share it, so that their gaps compare.
    ridge = runs.shape[1] / len(runs)
    cloud, folds = _Cloud.build(runs, ridge), assign_folds(runs, _FOLD_COUNT)
    gap_limit, reach_limit = 1e-6, max(cloud.reach(runs).max(), 1e-6)
    for fold in range(folds.max() + 1) if folds.any() else ():
        others, held = _Cloud.build(runs[folds != fold], ridge), runs[folds == fold]
        gap_limit = max(gap_limit, others.gap(held[:: 1 + len(held) // _MAX_HELD_OUT]).max())
        reach_limit = max(reach_limit, others.reach(held).max())
    return np.maximum(cloud.gap(points) / gap_limit, cloud.reach(points) / reach_limit)


def extrapolation(reduction: Reduction, points: Array) -> Array:
    """The remoteness (n, 2) of physical points, as inputs and as features. Above 1 is outside."""
    runs = reduction.campaign.runs.points
    is_constant = np.ptp(runs, axis=0) == 0
    is_possible = np.isclose(points[:, is_constant], runs[0, is_constant], 1e-12, 0).all(axis=1)
    if reduction.is_distribution_given:
        is_possible &= _is_in_support(reduction.distribution, runs, points)
    for category in reduction.campaign.categories:
        is_possible &= find_levels(points[:, category.index], category.codes) >= 0
    ratios = np.full((len(points), 2), np.inf)
    if is_possible.any():
        with np.errstate(over="ignore", invalid="ignore"):
            inputs = [reduction.coordinates.values(x) for x in (runs, points[is_possible])]
            features = [reduction.features.map.values(standard) for standard in inputs]
            ratios[is_possible, 0] = remoteness(*inputs)
            ratios[is_possible, 1] = np.maximum(remoteness(*features), _overstep(*features))
    return np.where(np.isnan(ratios), np.inf, ratios)


def _overstep(runs: Array, points: Array) -> Array:
    """The distance from the middle of the runs' box, in half-widths; 0 if the box is no guide."""
    size, dimension = runs.shape
    if 2 * dimension / (size + 1) > _MAX_OVERSTEPPING:
        return np.zeros(len(points))
    middle, half = (runs.max(axis=0) + runs.min(axis=0)) / 2, np.ptp(runs, axis=0) / 2
    # The slack keeps the outermost runs inside, whatever the round-off.
    return (np.abs(points - middle) / np.where(half > 0, half * (1 + 1e-9), np.inf)).max(axis=1)


def _is_in_support(distribution: ot.Distribution, runs: Array, points: Array) -> Mask:
    """The runs are in it, though they may lie on a bound that was rounded outwards."""
    lower, upper = support_bounds(distribution)
    lower, upper = np.minimum(lower, runs.min(axis=0)), np.maximum(upper, runs.max(axis=0))
    return np.asarray(((lower <= points) & (points <= upper)).all(axis=1))
