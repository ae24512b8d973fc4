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
        Zero on the runs that have none.
    has_gradient : (n,)
    weights : (n,)
        Positive. Only their ratios matter.
    """

    points: Array
    values: Array
    gradients: Array
    has_gradient: Mask
    weights: Array

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def output_dimension(self) -> int:
        return self.values.shape[1]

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
        if not is_removed.any():
            return self
        gradients = np.where(is_removed[:, None, None], 0.0, self.gradients)
        return replace(self, gradients=gradients, has_gradient=self.has_gradient & ~is_removed)

    def take(self, rows: Indices | Mask | slice) -> Self:
        return type(self)(
            self.points[rows],
            self.values[rows],
            self.gradients[rows],
            self.has_gradient[rows],
            self.weights[rows],
        )


@dataclass(frozen=True, eq=False)
class ReducedRuns:
    """Runs as a profile sees them: f(z) ≈ value and frame ∇f(z) ≈ slope.

    With ∇g = Q T and Q orthonormal, the frame is T and the slope is Qᵀ∇u. The slopes thus keep
    the noise level of the gradients, and a run where ∇g loses rank needs no special care.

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


def weighted_moments(values: Array, weights: Array) -> tuple[Array, Array]:
    """Mean and standard deviation of each column. A constant column gets a deviation of 1."""
    mean = np.average(values, axis=0, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
    is_constant = deviation <= 8 * np.finfo(float).eps * np.abs(mean)
    return mean, np.where(is_constant, 1.0, deviation)
