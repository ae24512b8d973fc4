"""The room around a point in which a function may be called, and derivatives taken inside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask, chunks

#: How far an input may move, in its scale.
REACH = 0.5
#: The chords of an extrapolation, as shares of the room. They span eight decades.
_LADDER = 3.0 ** -np.arange(18)
_HIGHEST_DEGREE = 5


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """A point, and how each of its d inputs may move while the others stay.

    Attributes
    ----------
    point : (d,)
    spreads : (d,)
        How much each input varies overall, which makes derivatives comparable. Zero for a constant.
    scales : (d,)
        The distances over which a function is expected to bend here.
    below, above : (d,)
        The longest moves. Both are zero for a discrete input.
    """

    point: Array
    spreads: Array
    scales: Array
    below: Array
    above: Array

    @classmethod
    def free(cls, point: Array, scales: Array | None = None) -> "Neighbourhood":
        """Around a point that has no law. By default, the scale of an input is its size."""
        scales = np.abs(point) if scales is None else scales
        scales = np.where(scales > 0, scales, 1.0)
        return cls(point, scales, scales, REACH * scales, REACH * scales)

    @property
    def can_move(self) -> Mask:
        return np.maximum(self.below, self.above) > 0

    @property
    def widest(self) -> Array:
        """The longest move (d,) of each input, with its sign."""
        return np.where(self.above >= self.below, self.above, -self.below)

    def between_levels(self) -> "Neighbourhood":
        """The same with room for the discrete inputs, as if they were continuous."""
        rooms = np.where(self.can_move, 0.0, REACH * self.spreads)
        return replace(self, below=self.below + rooms, above=self.above + rooms)

    def moved(self, inputs: Indices, offsets: Array) -> Array:
        """Copies (m, d) of the point, each with one of `inputs` (m,) moved by its offset (m,)."""
        points = np.tile(self.point, (len(inputs), 1))
        points[np.arange(len(inputs)), inputs] += offsets
        return points

    def blank_jacobian(self, output_dimension: int) -> Array:
        """Derivatives (q, d) that are unknown, but for the zeros of constant inputs."""
        return np.tile(np.where(self.spreads > 0, np.nan, 0.0), (output_dimension, 1))


def extrapolated_jacobian(
    function: Callable[[Array], Array], around: Neighbourhood
) -> tuple[Array, Array]:
    """The Jacobian (q, d) of a cheap function to near round-off, and estimates of its errors.

    The slopes of ever shorter chords are extrapolated to a length of zero, as in Ridders' method.
    Each side is taken alone, so that a bound, a kink or a jump on one side does no harm.
    """
    (value,) = function(around.point[None])
    jacobian = around.blank_jacobian(len(value))
    errors = jacobian.copy()
    (moving,) = np.nonzero(around.can_move)
    if len(moving) == 0:
        return jacobian, errors
    for block in chunks(len(moving), 2 * len(_LADDER) * len(around.point)):
        inputs = moving[block]
        estimates, bounds = _estimates(function, around, value, inputs)
        best = np.where(np.isnan(bounds), np.inf, bounds).argmin(axis=0)[None]
        errors[:, inputs] = np.take_along_axis(bounds, best, axis=0)[0].T
        jacobian[:, inputs] = np.take_along_axis(estimates, best, axis=0)[0].T
    return np.where(np.isfinite(errors), jacobian, np.nan), errors


def _estimates(
    function: Callable[[Array], Array], around: Neighbourhood, value: Array, inputs: Indices
) -> tuple[Array, Array]:
    """Many estimates (m, k, q) of the derivatives in k inputs, and their errors."""
    moves = np.multiply.outer(_LADDER, [-around.below[inputs], around.above[inputs]])
    points = around.moved(np.broadcast_to(inputs, moves.shape).ravel(), moves.ravel())
    # The moves that floating-point numbers really make.
    offsets = (around.point[inputs] + moves - around.point[inputs])[..., None]
    values = function(points).reshape(*moves.shape, -1)
    with np.errstate(all="ignore"):  # An empty chord, or one that leaves the domain, gives NaN.
        roundings = np.finfo(float).eps * (np.abs(values) + np.abs(value)) / np.abs(offsets)
        estimates, errors = _tableau(offsets, (values - value) / offsets, roundings)
    shape = -1, len(inputs), len(value)
    return estimates.reshape(shape), errors.reshape(shape)


def _tableau(offsets: Array, slopes: Array, roundings: Array) -> tuple[Array, Array]:
    """All the entries of Neville's tableau at zero, along the first axis, and their errors."""
    estimates, errors = [], []
    for degree in range(1, _HIGHEST_DEGREE + 1):
        longest, shortest = offsets[:-degree], offsets[degree:]
        change = np.diff(slopes, axis=0)
        slopes = slopes[1:] + change * shortest / (longest - shortest)
        estimates.append(slopes)
        errors.append(np.abs(change) + 2 * roundings[degree:])
    return np.concatenate(estimates), np.concatenate(errors)
