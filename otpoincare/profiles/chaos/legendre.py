"""Products of Legendre polynomials up to a total degree."""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np
import openturns as ot
from numpy.polynomial import legendre

from otpoincare.core.arrays import Array, Indices


@dataclass(frozen=True)
class LegendreBasis:
    """The basis that is orthonormal on [−1, 1]^m, in OpenTURNS' order: by increasing degree."""

    dimension: int
    degree: int

    @property
    def size(self) -> int:
        return comb(self.dimension + self.degree, self.degree)

    @cached_property
    def _factors(self) -> tuple[Indices, Indices]:
        """The variable and the degree of each factor of each term, both (factors, size)."""
        enumeration = ot.LinearEnumerateFunction(self.dimension)
        exponents = np.array([list(enumeration(rank)) for rank in range(self.size)])
        variables = np.argsort(exponents == 0, axis=1, kind="stable")[:, : max(self.degree, 1)]
        return variables.T, np.take_along_axis(exponents, variables, axis=1).T

    @property
    def degrees(self) -> Indices:
        """The total degree of each term."""
        return self._factors[1].sum(axis=0)

    @cached_property
    def _norms(self) -> Array:
        return np.sqrt(2 * np.arange(self.degree + 1) + 1)

    @cached_property
    def _derivative(self) -> Array:
        """From the univariate polynomials to their derivatives."""
        orders = np.arange(self.degree + 1)
        gaps = orders[:, None] - orders
        return np.outer(self._norms, self._norms) * ((gaps > 0) & (gaps % 2 == 1))

    def _table(self, points: Array) -> Array:
        """The univariate polynomials, as (degree + 1, m, n)."""
        table = np.moveaxis(legendre.legvander(points.T, self.degree), -1, 0)
        return table * self._norms[:, None, None]

    def values(self, points: Array) -> Array:
        """The terms (size, n)."""
        variables, degrees = self._factors
        return self._table(points)[degrees, variables].prod(axis=0)

    def _partials(self, points: Array) -> Array:
        """The derivative of each term in each of its factors, as (factors, size, n)."""
        variables, degrees = self._factors
        table = self._table(points)
        factors = table[degrees, variables]
        partials = (self._derivative @ table.reshape(len(table), -1)).reshape(table.shape)
        partials = partials[degrees, variables]
        for shift in range(1, len(factors)):
            partials *= factors[np.arange(len(factors)) - shift]
        return partials

    def slopes(self, points: Array, frames: Array) -> Array:
        """The derivatives (r, n, size) of the terms along frames (r, n, m)."""
        pairs = zip(self._factors[0], self._partials(points), strict=True)
        return np.sum([frames[..., variables] * partial.T for variables, partial in pairs], axis=0)

    def derivative_weights(self, coefficients: Array) -> Array:
        """What `gradients` needs to know about a series with these coefficients."""
        weights = np.eye(self.dimension)[self._factors[0]] * coefficients[:, None]
        return weights.reshape(-1, self.dimension)

    def gradients(self, points: Array, weights: Array) -> Array:
        """The gradients (n, m) of a series."""
        return self._partials(points).reshape(len(weights), -1).T @ weights

    def native(self) -> ot.OrthogonalProductPolynomialFactory:
        return ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * self.dimension)
