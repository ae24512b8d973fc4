"""Products of Legendre polynomials up to a total degree."""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import Recurrences


@dataclass(frozen=True)
class LegendreBasis:
    """The basis that is orthonormal on [−1, 1]^m, in OpenTURNS' order: by increasing degree."""

    dimension: int
    degree: int

    @property
    def size(self) -> int:
        return comb(self.dimension + self.degree, self.degree)

    @property
    def polynomials(self) -> PolynomialBasis:
        """The terms, the constant first."""
        return _leading_polynomials(self.dimension, self.size)

    @property
    def degrees(self) -> Array:
        """The total degree of each term."""
        return self.polynomials.roughness()

    def values(self, points: Array) -> Array:
        """The terms (size, n)."""
        return self.polynomials.values(points)

    def slopes(self, points: Array, frames: Array) -> Array:
        """The derivatives (r, n, size) of the terms along frames (r, n, m)."""
        table = self.polynomials.tabulate(points)
        return np.stack([table.along(directions).T for directions in frames])

    def native(self) -> ot.OrthogonalProductPolynomialFactory:
        return ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * self.dimension)


@lru_cache(maxsize=32)
def _leading_polynomials(dimension: int, size: int) -> PolynomialBasis:
    """Folds and posterior draws share one basis, and so its plans of evaluation."""
    enumeration = ot.LinearEnumerateFunction(dimension)
    exponents = np.array([list(enumeration(rank)) for rank in range(size)], np.uint8)
    return PolynomialBasis(Recurrences.legendre(dimension), exponents)
