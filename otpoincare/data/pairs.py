"""Pairs of runs, along which gradients must add up to the change in the values.

By the trapezoid rule, u(b) − u(a) = Σ_i ½ (∂_i u(a) + ∂_i u(b)) (b_i − a_i), exactly for a
quadratic. The terms of that sum say what each column of the gradients claims.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs

_MAX_RUNS = 300
#: Each run is paired with its neighbours of these ranks, so that the steps vary even on a grid.
_RANKS = (1, 2, 4, 7, 12)


@dataclass(frozen=True)
class Pairs:
    """P pairs among the runs at `points`: their rows, steps (P, d) and changes in value (P, q)."""

    points: Array
    first: Indices
    second: Indices
    steps: Array
    changes: Array

    @classmethod
    def build(cls, runs: Runs) -> Self:
        rows = np.flatnonzero(runs.has_gradient)
        # A stride could fall in step with a grid.
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MAX_RUNS])
        points = runs.points[rows] - runs.points[rows].mean(axis=0)
        points /= np.abs(points).max(axis=0) + 1e-300
        squares = (points**2).sum(axis=1)
        order = np.argsort(squares - 2 * points @ points.T, axis=1)
        partners = order[:, [rank for rank in _RANKS if rank < len(rows)]]
        ends = np.sort([np.arange(len(rows)).repeat(partners.shape[1]), partners.ravel()], axis=0)
        first, second = (
            rows[end] for end in np.divmod(np.unique(ends[0] * len(rows) + ends[1]), len(rows))
        )
        steps = runs.points[second] - runs.points[first]
        apart = steps.any(axis=1)
        changes = runs.values[second] - runs.values[first]
        return cls(runs.points, first[apart], second[apart], steps[apart], changes[apart])

    def completed(self, gradients: Array, is_open: Mask, output: int) -> Array:
        """The gradients (n, d), with each column's open entries from the parabola that fits."""
        columns = np.flatnonzero(is_open.any(axis=0) & self.steps.any(axis=0))
        if not len(columns):
            return gradients
        gradients = np.where(is_open, 0.0, gradients)
        gaps = self.changes[:, output] - self.claims(gradients).sum(axis=1)
        shapes = is_open * np.stack([np.ones_like(gradients), self.points - self.points.mean(0)])
        design = np.hstack([self.claims(shape)[:, columns] for shape in shapes])
        sizes = np.abs(design).mean(axis=0) + 1e-300
        factors = np.linalg.lstsq(design / sizes, gaps)[0] / sizes
        gradients[:, columns] += (shapes[..., columns] * factors.reshape(2, 1, -1)).sum(axis=0)
        return gradients

    def slopes(self, gradients: Array) -> Array:
        """The mean of the two ends' gradients."""
        return (gradients[self.first] + gradients[self.second]) / 2

    def claims(self, gradients: Array) -> Array:
        """The terms (P, d) of the trapezoid rule, for the gradients (n, d) of one output."""
        return self.slopes(gradients) * self.steps

    def leeways(self, gradients: Array) -> Array:
        """How far each claim could be off if the slope merely stayed between its two ends."""
        return np.abs((gradients[self.first] - gradients[self.second]) * self.steps) / 2

    def misfit(self, predicted: Array, output: int, level: float = 0.7) -> Array:
        """A quantile of the errors of predicted changes (..., P), over that of the changes."""
        changes = self.changes[:, output]
        errors = np.quantile(np.abs(predicted - changes), level, axis=-1)
        return errors / (np.quantile(np.abs(changes), level) or np.inf)
