"""Optimal sampling densities, up to a factor, at a pool of points drawn from the law.

Drawing from the law times such a density, and weighting by its inverse, gives every run the same
leverage. That bounds the error of a sampled Gram matrix with the fewest runs.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from otpoincare.core.arrays import Array, by_chunks, chunks
from otpoincare.numerics.cholesky import Cholesky
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import Recurrences
from otpoincare.numerics.polynomials.sparse_table import SparseTable
from otpoincare.profiles.chaos.legendre import LegendreBasis


def gradient_densities(basis: PolynomialBasis, points: Array) -> Array:
    """trace(R⁻¹∇Φᵀ∇Φ) at standard points. R is the pool's own, so a copula is accounted for."""

    def tables() -> Iterator[SparseTable]:
        for rows in chunks(len(points), basis.width):
            table = basis.tabulate(points[rows])
            assert isinstance(table, SparseTable)
            yield table

    gram = np.zeros((len(basis), len(basis)))
    for table in tables():
        gram += table.gram(np.ones(table.partials.shape[1]))
    inverse = _factor(gram / len(points)).solve(np.eye(len(basis))).T
    return np.concatenate([_traces(inverse, table) for table in tables()])


def profile_densities(features: Array, degree: int) -> Array:
    """The inverse Christoffel function of the polynomials of a total degree in features (N, m)."""
    lowest, spans = features.min(axis=0), np.ptp(features, axis=0)
    points = 2 * (features - lowest) / np.where(spans > 0, spans, 1.0) - 1
    basis = LegendreBasis(points.shape[1], degree)
    width = basis.size * degree
    gram = np.zeros((basis.size, basis.size))
    for rows in chunks(len(points), width):
        terms = basis.values(points[rows])
        gram += terms @ terms.T
    whiten = _factor(gram / len(points)).whiten
    return by_chunks(lambda part: (whiten(basis.values(part)) ** 2).sum(axis=0), points, width)


def total_degree_densities(recurrences: Recurrences, degree: int, points: Array) -> Array:
    """Σ Φ_α² over |α| ≤ degree at standard points, without listing the terms."""
    width = (degree + 1) * points.shape[1]
    return by_chunks(partial(_squares_up_to, recurrences, degree), points, width)


def _squares_up_to(recurrences: Recurrences, degree: int, points: Array) -> Array:
    """The sums by total degree are the coefficients of Π_i Σ_k P_k(t_i)² s^k."""
    is_supported = np.arange(degree + 1)[:, None] <= recurrences.degree_limits
    squares = recurrences.tabulate(points, degree)[0] ** 2 * is_supported[:, :, None]
    sums = squares[:, 0]
    for factor in squares.transpose(1, 0, 2)[1:]:
        earlier = sums.copy()
        for power in range(1, degree + 1):
            sums[power:] += factor[power] * earlier[:-power]
    return sums.sum(axis=0)


def _traces(inverse: Array, table: SparseTable) -> Array:
    """Each input only meets the block of R⁻¹ whose terms depend on it."""
    traces = np.zeros(table.partials.shape[1])
    for _, entries, places in table.sparsity.groups:
        partials = table.partials[entries]
        block = inverse.take(places).reshape(len(partials), -1)
        traces += np.einsum("kn,kn->n", partials, block @ partials)
    return traces


def _factor(gram: Array) -> Cholesky:
    return Cholesky.factor(gram, 0.0, np.full(len(gram), 1e-14 * gram.diagonal().mean()))
