"""The covariance of values and slopes under a radial kernel, and its derivatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.profiles.kernel.kernels import Kernel, squared_distances


def _offsets_along(frames: Array, points: Array, others: Array) -> Array:
    """``frames[a, i] @ (points[i] - others[j])``, as (r, g, len(others))."""
    own = np.einsum("aik,ik->ai", frames, points[: frames.shape[1]])
    return own[..., None] - frames @ others.T


@dataclass(frozen=True, eq=False)
class Covariance:
    """The prior covariance of n values and r × g slopes, laid out as in `Observations`.

    With the offset P[a, i, j] = frames[a, i]·(xᵢ − xⱼ), it is φ₀ between values, −φ₁ P[a, i, j]
    between a slope and a value, and φ₁ frames[a, i]·frames[b, j] + φ₂ P[a, i, j] P[b, j, i]
    between slopes.

    Points (n, m) and frames (r, g, m) are divided by the correlation lengths already. Derivatives
    are taken in the logarithm of each inverse squared length.
    """

    kernel: Kernel
    points: Array
    frames: Array

    @cached_property
    def _terms(self) -> list[Array]:
        squares = squared_distances(self.points, self.points)
        if not self.frames.size:
            return self.kernel.terms(squares, 2)
        terms = self.kernel.terms(squares, 4)
        # φ₃ may blow up where two points meet, but it multiplies zero offsets there.
        return [*terms[:3], terms[3] * (terms[0] < 1 - 1e-15)]

    @cached_property
    def _offsets(self) -> Array:
        offsets = _offsets_along(self.frames, self.points, self.points)
        own = np.arange(self.frames.shape[1])
        offsets[:, own, own] = 0
        return offsets

    @cached_property
    def _return_offsets(self) -> Array:
        """The offsets from the other end of each pair of sloped runs, as [i, b, j]."""
        return np.ascontiguousarray(self._offsets[..., : self.frames.shape[1]].transpose(2, 0, 1))

    def lower_matrix(self) -> Array:
        """The matrix, with only its lower triangle filled in for certain."""
        n, (r, g, m), terms = len(self.points), self.frames.shape, self._terms
        matrix = np.zeros((n + r * g, n + r * g))
        matrix[:n, :n] = terms[0]
        for a in range(r):
            rows = matrix[n + a * g : n + (a + 1) * g]
            np.multiply(self._offsets[a], -terms[1][:g], out=rows[:, :n])
            block = (self.frames[a] @ self.frames[: a + 1].reshape(-1, m).T).reshape(g, a + 1, g)
            block *= terms[1][:g, None, :g]
            bend = terms[2][:g, :g] * self._offsets[a, :, :g]
            block += bend[:, None] * self._return_offsets[:, : a + 1]
            rows[:, n : n + (a + 1) * g] = block.reshape(g, -1)
        return matrix

    def with_values_at(self, others: Array) -> Array:
        """The covariance (n + r g, len(others)) with the values at other points."""
        values, first = self.kernel.terms(squared_distances(self.points, others), 2)
        slopes = _offsets_along(self.frames, self.points, others) * -first[: self.frames.shape[1]]
        return np.concatenate([values, slopes.reshape(-1, len(others))])

    def dipoles(self, coefficients: Array) -> Array:
        """The vectors bⱼ (n, m) of f(x) = Σ aⱼ φ₀ + φ₁ bⱼ·(x − xⱼ), given all coefficients."""
        r, g, _ = self.frames.shape
        dipoles = np.zeros_like(self.points)
        dipoles[:g] = np.einsum(
            "ai,aik->ik", coefficients[len(dipoles) :].reshape(r, g), self.frames
        )
        return dipoles

    def derivatives_times(self, vector: Array) -> Array:
        """Each of the m derivatives of the matrix times a vector, as columns."""
        x, frames, terms = self.points, self.frames, self._terms
        n, (r, g, m) = len(x), frames.shape
        if not r:
            return -0.5 * _sum_of_squares(terms[1] * vector, x, x)
        # The product is the expansion Σ aⱼ φ₀ + reach φ₁ at the runs, and its slopes there.
        dipoles = self.dipoles(vector)
        reach = -_offsets_along(dipoles[None], x, x)[0].T
        np.fill_diagonal(reach, 0)
        first = terms[1] * vector[:n] + terms[2] * reach
        values = _sum_of_products(terms[1], x, x, dipoles) - 0.5 * _sum_of_squares(first, x, x)
        second = terms[2][:g] * vector[:n] + terms[3][:g] * reach[:g]
        gradients = (terms[1] @ dipoles + first @ x - first.sum(axis=1)[:, None] * x)[:g]
        slopes = frames * gradients
        slopes -= _sum_of_products(self._offsets * terms[2][:g], x[:g], x, dipoles)
        by_square = self._offsets * second - (frames @ dipoles.T) * terms[2][:g]
        slopes += 0.5 * _sum_of_squares(by_square, x[:g], x)
        return np.concatenate([values, slopes.reshape(-1, m)])

    def derivative_traces(self, lower: Array) -> Array:
        """The m traces of a symmetric matrix, zero above its diagonal, times each derivative."""
        x, frames, terms = self.points, self.frames, self._terms
        n, (r, g, m) = len(x), frames.shape
        # Sensitivities to each pair's distance, and each slope's offset, over the lower triangle.
        by_square = terms[1] * lower[:n, :n]
        by_offset = np.zeros((r, g, n))
        by_return = np.zeros((g, r, g))
        traces = np.zeros(m)
        for a in range(r):
            rows, offsets = lower[n + a * g : n + (a + 1) * g], self._offsets[a]
            block = rows[:, n : n + (a + 1) * g].reshape(g, a + 1, g).copy()
            # The lower triangle counts twice in the end, and so would the diagonal.
            block[np.arange(g), a, np.arange(g)] *= 0.5
            earlier = frames[: a + 1].reshape(-1, m)
            aligned = np.einsum("ibj,ibj->ij", block, (frames[a] @ earlier.T).reshape(block.shape))
            returned = np.einsum("ibj,ibj->ij", block, self._return_offsets[:, : a + 1])
            by_square[:g] -= terms[2][:g] * offsets * rows[:, :n]
            by_square[:g, :g] += terms[2][:g, :g] * aligned
            by_square[:g, :g] += terms[3][:g, :g] * offsets[:, :g] * returned
            by_offset[a] -= terms[1][:g] * rows[:, :n]
            by_offset[a, :, :g] += terms[2][:g, :g] * returned
            by_return[:, : a + 1] += block * (terms[2][:g, :g] * offsets[:, :g])[:, None]
            block *= terms[1][:g, None, :g]
            traces += np.sum(frames[a] * (block.reshape(g, -1) @ earlier), axis=0)
        by_offset[..., :g] += by_return.transpose(1, 2, 0)
        traces += np.sum(frames * _sum_of_products(by_offset, x[:g], x, np.ones_like(x)), (0, 1))
        np.fill_diagonal(by_square, 0)
        return 2 * traces - _sum_of_squares(by_square, x, x).sum(axis=0)


def _sum_of_products(weights: Array, points: Array, others: Array, factors: Array) -> Array:
    """Σⱼ weights[..., i, j] (points[i] − others[j]) factors[j], feature by feature."""
    return points * (weights @ factors) - weights @ (others * factors)


def _sum_of_squares(weights: Array, points: Array, others: Array) -> Array:
    """Σⱼ weights[..., i, j] (points[i] − others[j])², feature by feature."""
    totals = weights.sum(axis=-1)[..., None]
    return points * (points * totals - 2 * (weights @ others)) + weights @ others**2
