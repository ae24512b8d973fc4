"""The sample of runs, before and after reduction to features."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.folds import assign_folds
from otpoincare.core.record import Record


@dataclass(frozen=True, eq=False)
class Runs(Record):
    """n finite runs of a model with d inputs and q outputs.

    Attributes
    ----------
    points : (n, d)
    values : (n, q)
        Zero where only features are sought.
    gradients : (n, q, d)
        Zero where a derivative is not known.
    is_known : (n, q, d)
        Which derivatives are known. It may be (n, 1, 1) if each run has all of them or none.
    weights : (n,)
        Positive. Only their ratios matter.
    """

    points: Array
    values: Array
    gradients: Array
    is_known: Mask
    weights: Array

    @classmethod
    def build(cls, points: Array, values: Array, gradients: Array, weights: Array) -> "Runs":
        """From gradients that hold NaN where a derivative is not known."""
        is_known = ~np.isnan(gradients)
        gradients = gradients if is_known.all() else np.where(is_known, gradients, 0.0)
        return Runs(points, values, gradients, _compact(is_known), weights)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def output_dimension(self) -> int:
        return self.values.shape[1]

    @property
    def has_gradient(self) -> Mask:
        """The runs (n,) with at least one known derivative."""
        return np.asarray(self.is_known.any(axis=(1, 2)))

    @property
    def has_whole_gradient(self) -> Mask:
        """The runs (n,) whose derivatives are all known."""
        return np.asarray(self.is_known.all(axis=(1, 2)))

    @property
    def is_partial(self) -> bool:
        """Whether some run has only some of its derivatives."""
        return bool((self.has_gradient != self.has_whole_gradient).any())

    @property
    def outputs_share_mask(self) -> bool:
        """Whether the same derivatives are known for every output."""
        return bool((self.is_known == self.is_known[:, :1]).all())

    @property
    def known_entries(self) -> Mask:
        """`is_known` in the shape of the gradients, without a copy."""
        return np.broadcast_to(self.is_known, self.gradients.shape)

    def known_of(self, output: int) -> Mask:
        """The derivatives (n, d) of one output that are known."""
        return self.known_entries[:, output]

    def blank_columns(self, output: int) -> Mask:
        """The inputs (d,) in which one output's derivative is given, and is always zero."""
        is_given = self.known_of(output).any(axis=0)
        return np.asarray(is_given & ~self.gradients[:, output].any(axis=0))

    @property
    def marked_gradients(self) -> Array:
        """The gradients with NaN where a derivative is not known."""
        is_known = self.is_known
        return self.gradients if is_known.all() else np.where(is_known, self.gradients, np.nan)

    @property
    def gradient_weights(self) -> Array:
        """Weights of a mean over the runs that have a gradient: they sum to 1, or are all 0."""
        weights = self.weights * self.has_gradient
        return weights / (weights.sum() or 1.0)

    def weighted(self, weights: Array) -> Self:
        return replace(self, weights=weights)

    def thinned(self, size: int) -> Self:
        """At most `size` runs, evenly spaced in their order."""
        if len(self) <= size:
            return self
        return self.take(np.linspace(0, len(self) - 1, size).round().astype(np.intp))

    def distinct_rows(self, is_eligible: Mask, size: int) -> Indices:
        """At most `size` eligible runs at distinct standard points, whatever their order."""
        rows = np.flatnonzero(is_eligible)
        ranks = assign_folds(self.points if is_eligible.all() else self.points[rows], len(self))
        order = np.lexsort((self.values[rows, 0], ranks))
        rows = rows[order[np.unique(ranks[order], return_index=True)[1]]]
        return rows[np.linspace(0, len(rows) - 1, min(size, len(rows))).round().astype(np.intp)]

    def copies(self, rows: Indices) -> Mask:
        """These few runs, and those that repeat them."""
        is_copy = np.isin(self.values[:, 0], self.values[rows, 0])
        for field in (self.points, self.gradients):
            cells = field.reshape(len(self), -1)
            is_copy[is_copy] = (cdist(cells[is_copy], cells[rows], "chebyshev") == 0).any(axis=1)
        return is_copy

    def without_gradients(self, is_removed: Mask) -> Self:
        """The runs that the mask (n,) marks keep their values alone."""
        return self.without_derivatives(is_removed[:, None, None])

    def without_derivatives(self, is_removed: Mask) -> Self:
        """The mask is (n, q, d) or broadcasts to it: (d,) removes columns."""
        if not (is_removed & self.is_known).any():
            return self
        is_known = np.broadcast_to(self.is_known & ~is_removed, self.gradients.shape)
        gradients = np.where(is_known, self.gradients, 0.0)
        return replace(self, gradients=gradients, is_known=_compact(is_known))

    def of_output(self, output: int) -> Self:
        is_known = self.known_of(output)[:, None]
        values, gradients = self.values[:, [output]], self.gradients[:, [output]]
        return replace(self, values=values, gradients=gradients, is_known=_compact(is_known))

    def take(self, rows: Indices | Mask | slice) -> Self:
        return type(self)(
            self.points[rows],
            self.values[rows],
            self.gradients[rows],
            self.is_known[rows],
            self.weights[rows],
        )


@dataclass(frozen=True, eq=False)
class ReducedRuns:
    """Runs as a profile sees them: f(z) ≈ value and frame ∇f(z) ≈ slope.

    With ∇g = Q T and Q orthonormal, the frame is T and the slope is Qᵀ∇u. The slopes thus keep
    the noise level of the gradients. Both gradients are taken in the inputs whose derivative is
    known. T is triangular, and where ∇g loses rank a row of it is zero and observes nothing.

    Attributes
    ----------
    points : (n, m)
    values : (n, q)
    frames : (n, m, m)
    slopes : (n, q, m)
    has_gradient : (n,)
        Frames and slopes are zero on the other runs.
    weights : (n,)
    """

    points: Array
    values: Array
    frames: Array
    slopes: Array
    has_gradient: Mask
    weights: Array

    def __len__(self) -> int:
        return len(self.points)


def whole_gradients(size: int) -> Mask:
    """The `Runs.is_known` of runs that have all their derivatives."""
    return np.ones((size, 1, 1), bool)


def _compact(is_known: Mask) -> Mask:
    first = is_known[:, :1, :1]
    return (first if (is_known == first).all() else is_known).copy()


def weighted_moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """Mean and standard deviation of each column. A constant column gets a deviation of 1."""
    mean = np.average(values, axis=0, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
    is_constant = deviation <= 8 * np.finfo(float).eps * np.abs(mean)
    return mean, np.where(is_constant, 1.0, deviation)
