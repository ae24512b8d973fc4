"""Growth of an index set into its margin: the multi-indices next to it.

Each fit rates the terms of the margin by its own cost. The rest of a round of growth is here.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.basis import Basis
from otpoincare.numerics.polynomials.index_sets import Exponents, additive_set, distinct_rows
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis

#: Moves in one input. A step of two crosses the gaps that even and odd functions leave.
_STEPS = np.array([1, 2, -1])
_STEP_ODDS = np.array([1.0, 0.1, 1.0])
_POOL_SIZE = 3_000


@dataclass(frozen=True)
class Margin:
    """The terms among which an index set may grow.

    Attributes
    ----------
    pool
        Low powers, the terms in use and their likeliest neighbours, each once.
    places : (K,)
        Where each term in use stands in the pool.
    """

    pool: PolynomialBasis
    places: Indices

    @classmethod
    def around(cls, basis: Basis, coefficients: Array, slopes: Array, residuals: Array) -> Self:
        """For features (K, m), where f has slopes (n, q, m) and leaves (n, q, d) of ∇u."""
        if not isinstance(basis, PolynomialBasis):
            raise ValueError(f"Only a polynomial basis can gain terms, got {type(basis).__name__}.")
        sizes = np.abs(coefficients) @ np.sqrt((slopes**2).sum(axis=(0, 1)))
        neighbours = _neighbours(basis, sizes, (residuals**2).sum(axis=(0, 1)))
        squares = additive_set(basis.recurrences.dimension, 2)
        powers = PolynomialBasis.within_limits(basis.recurrences, squares).exponents
        exponents = np.concatenate([powers, basis.exponents, neighbours])
        firsts, places = distinct_rows(exponents)
        return cls(replace(basis, exponents=exponents[firsts]), places[len(powers) :][: len(basis)])

    def grown(self, kept: Indices, added: Indices) -> PolynomialBasis:
        """These terms in use, then these terms of the pool."""
        return self.pool.take(np.concatenate([self.places[kept], added]))


def largest(scores: Array, count: int, floor: float) -> Indices:
    """The flat positions of the scores above a floor, largest first and `count` at most."""
    positions = np.argsort(-scores, axis=None)[:count]
    return positions[scores.flat[positions] > floor]


def _neighbours(basis: PolynomialBasis, sizes: Array, activity: Array) -> Exponents:
    """The likeliest neighbours of the terms.

    A neighbour is likely when it comes from a term of large size (K,) by a move in an input of
    high activity (d,), more so if the term already depends on that input.
    """
    exponents = basis.exponents
    by_input = np.sqrt(activity / (activity.sum() or 1.0)) + 1e-6
    present = exponents > 0
    odds = (sizes[:, None] * np.where(present, np.sqrt(by_input), by_input))[:, :, None]
    targets = exponents[:, :, None] + _STEPS
    is_valid = (targets >= 0) & (targets <= basis.recurrences.degree_limits[:, None])
    odds = np.where(is_valid, (odds + 1e-300) * _STEP_ODDS, 0.0).ravel()
    count = min(_POOL_SIZE, int(np.count_nonzero(odds)))
    moves = np.argpartition(odds, -count)[len(odds) - count :]
    parents, inputs, _ = np.unravel_index(moves, targets.shape)
    children = exponents[parents]
    children[np.arange(count), inputs] = targets.ravel()[moves]
    return children[children.any(axis=1) & basis.recurrences.supports(children)]
