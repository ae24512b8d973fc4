"""The runs of one output, in the scale and the order in which every profile fits them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.merging import find_repeats
from otpoincare.core.runs import ReducedRuns, weighted_moments
from otpoincare.poincare.loss import orthonormal_axes

#: Values and slopes that one dense factorisation may hold (400 MB).
EXACT_LIMIT = 7000
#: Up to this many features all slopes are kept; beyond, about `_FEW_SLOPES` on leading directions.
_MANY_FEATURES, _FEW_SLOPES = 64, 2400
#: Numbers in the frames from which the unseen shares are estimated.
_EXAMINED_CELLS = 100_000


@dataclass(frozen=True, eq=False)
class Observations:
    """n distinct runs, of which the first g have slopes along r directions.

    Points and values have zero mean and unit variance. Directions come by decreasing mean squared
    slope. Wherever values and slopes share a vector, it is laid out as `targets` is.

    Attributes
    ----------
    points : (n, m)
    values : (n,)
    frames : (r, g, m)
        ``frames[a, i] @ ∇f(points[i]) ≈ slopes[a, i]``. A zero frame observes nothing.
    slopes : (r, g)
    weights : (n,)
        Of mean 1.
    centre, spread : (m,)
        The features are ``centre + spread * points``.
    mean, deviation
        The output is ``mean + deviation * values``.
    unseen : (m,)
        The share of each feature's derivative that unknown derivatives leave open.
    has_values
        False where the values only fill a place, and the slopes alone are known.
    """

    points: Array
    values: Array
    frames: Array
    slopes: Array
    weights: Array
    centre: Array
    spread: Array
    mean: float
    deviation: float
    unseen: Array
    has_values: bool = True

    def __len__(self) -> int:
        return len(self.points)

    @property
    def size(self) -> int:
        return self.values.size + self.slopes.size

    @property
    def targets(self) -> Array:
        return np.concatenate([self.values, self.slopes.ravel()])

    @cached_property
    def is_observed(self) -> Mask:
        """False for the targets that only fill the place of an unknown one."""
        slopes = self.frames.any(axis=2).ravel()
        return np.concatenate([np.full(len(self), self.has_values), slopes])

    @property
    def shares_frames(self) -> bool:
        return bool(np.all(self.frames == self.frames[:, :1]))

    def take(self, rows: Indices, directions: int | None = None) -> Self:
        """Some runs, given in increasing order, with their leading slopes."""
        sloped = rows[: 0 if directions == 0 else np.searchsorted(rows, self.slopes.shape[1])]
        kept = slice(directions if len(sloped) else 0)
        return replace(
            self,
            points=self.points[rows],
            values=self.values[rows],
            frames=self.frames[kept, sloped],
            slopes=self.slopes[kept, sloped],
            weights=self.weights[rows],
        )

    def without_slopes(self) -> Self:
        return self.take(np.arange(len(self)), 0)

    def thinned(self, size: int, runs: int) -> Self:
        """About `size` observations. Runs go first, down to `runs`; then the last directions."""
        if self.size <= size:
            return self
        count = min(len(self), max(runs, size * len(self) // self.size))
        sample = self.take(evenly_spaced(len(self), count))
        directions = max(size - count, 0) / max(sample.slopes.shape[1], 1)
        return sample.take(np.arange(count), max(round(directions), 1))

    def squared_gradients(self) -> Array:
        """A robust mean of the squared derivative along each feature, from the slopes."""
        rows = evenly_spaced(self.slopes.shape[1], 1000)
        frames, slopes = self.frames[:, rows].swapaxes(0, 1), _winsorised(self.slopes[:, rows].T)
        gram = frames @ frames.mT + 1e-3 * np.eye(frames.shape[1])
        return np.mean((frames.mT @ np.linalg.solve(gram, slopes[..., None])) ** 2, axis=(0, 2))


def evenly_spaced(size: int, count: int) -> Indices:
    """At most `count` of `size` rows. Runs are sorted by location, so these are a fair sample."""
    count = min(size, count)
    return (2 * np.arange(count) + 1) * size // (2 * count)


def observe(runs: ReducedRuns, output: int, use_slopes: bool) -> Observations:
    """Standardise, merge and sort the runs of one output."""
    centre, spread = weighted_moments(runs.points, runs.weights)
    (mean,), (deviation,) = weighted_moments(runs.values[:, [output]], runs.weights)
    points, values = (runs.points - centre) / spread, (runs.values[:, output] - mean) / deviation
    is_live = np.diagonal(runs.frames, axis1=1, axis2=2) != 0
    has_slope = runs.has_gradient & is_live.any(axis=1) & use_slopes
    # Left apart, copies of a run would pass for proof that there is no noise.
    rows, places = find_repeats(points, np.column_stack([values, has_slope]))
    order = np.argsort(~has_slope[rows], kind="stable")
    rows, weights = rows[order], np.bincount(places, runs.weights)[order]
    sloped = rows[has_slope[rows]]
    frames, slopes = _leading_slopes(runs, output, sloped, is_live[sloped])
    unseen = np.zeros_like(spread) if is_live[sloped].all() else _unseen(runs, sloped, spread)
    frames = frames / spread
    unit = np.sqrt(np.sum(frames**2) / max(slopes.size, 1)) or 1.0
    return Observations(
        points[rows],
        values[rows],
        frames / unit,
        slopes / (deviation * unit),
        weights / weights.mean(),
        centre,
        spread,
        float(mean),
        float(deviation),
        unseen,
    )


def _leading_slopes(
    runs: ReducedRuns, output: int, rows: Indices, is_live: Mask
) -> tuple[Array, Array]:
    """Frames and slopes of these runs, along the principal directions of the slopes."""
    dimension = runs.points.shape[1]
    if not len(rows):
        return np.empty((0, 0, dimension)), np.empty((0, 0))
    slopes, is_used = runs.slopes[rows, output], is_live.any(axis=0)
    count, typical = int(is_used.sum()), _winsorised(slopes[:, is_used])
    if dimension > _MANY_FEATURES:
        count = min(count, max(8, _FEW_SLOPES // len(rows)))
    if is_live[:, is_used].all():
        axes = np.linalg.svd(typical, full_matrices=len(rows) < count)[2]
    else:
        # A rotation would mix the slopes that a run has with those that it lacks.
        axes = np.eye(typical.shape[1])[np.argsort(-np.sum(typical**2, axis=0), kind="stable")]
    directions = np.zeros((count, dimension))
    directions[:, is_used] = axes[:count]
    # Project before picking rows: frames may be a broadcast identity, too large to copy.
    frames = (directions @ runs.frames)[rows]
    return np.ascontiguousarray(frames.swapaxes(0, 1)), directions @ slopes.T


def _unseen(runs: ReducedRuns, rows: Indices, spread: Array) -> Array:
    """The mean share of each standard feature that lies outside the span of a run's frame."""
    count = max(_EXAMINED_CELLS // len(spread) ** 2, 1)
    axes = orthonormal_axes(runs.frames[rows[evenly_spaced(len(rows), count)]] / spread)
    return np.clip(1 - np.sum(axes**2, axis=1).mean(axis=0), 0.0, 1.0)


def _winsorised(slopes: Array) -> Array:
    """Slopes (g, r) with the longest tenth cut back, so that a wild one decides nothing."""
    lengths = np.linalg.norm(slopes, axis=1, keepdims=True)
    limit = np.quantile(lengths, 0.9) or lengths.max() or 1.0
    return slopes * (limit / np.maximum(lengths, limit))
