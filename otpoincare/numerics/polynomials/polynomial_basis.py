"""Products of orthonormal polynomials."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import openturns as ot
import scipy.sparse

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.basis import Basis, BasisTable
from otpoincare.numerics.polynomials.index_sets import Exponents, distinct_rows
from otpoincare.numerics.polynomials.native_products import native_products
from otpoincare.numerics.polynomials.polynomial_sum import PolynomialSum
from otpoincare.numerics.polynomials.recurrences import Recurrences
from otpoincare.numerics.polynomials.sparse_table import SparseTable, Sparsity

#: With more inputs, each has too few terms for a trend of its own.
_MAX_TRAIT_INPUTS = 120
#: Fewer points do not repay the planning of a `PolynomialSum`.
_LEAST_PLANNED_POINTS = 500


@dataclass(frozen=True, eq=False)
class PolynomialBasis(Basis):
    """Φ_α(t) = Π_i P_{α_i}(t_i), for the rows α of `exponents` (K, d)."""

    recurrences: Recurrences
    exponents: Exponents

    @classmethod
    def within_limits(cls, recurrences: Recurrences, exponents: Exponents) -> Self:
        """The basis of those multi-indices whose degrees the inputs' laws support."""
        return cls(recurrences, exponents[recurrences.supports(exponents)])

    def __len__(self) -> int:
        return len(self.exponents)

    @cached_property
    def width(self) -> int:
        return len(self) + len(self._sparsity.terms) + 2 * self._degree * self._dimension

    def take(self, terms: Indices) -> Self:
        return type(self)(self.recurrences, self.exponents[terms])

    def distinct(self) -> tuple[Indices, Indices]:
        return distinct_rows(self.exponents)

    def values(self, points: Array) -> Array:
        return _product(self._univariate(points, order=0), self._value_factors)

    def combine(self, points: Array, coefficients: Array) -> Array:
        if len(points) >= _LEAST_PLANNED_POINTS and len(self):
            direct_cost = 2 * self._value_factors.size
            if self._sum.cost(coefficients.shape[1]) < direct_cost:
                return self._sum.values(points, coefficients)
        return super().combine(points, coefficients)

    def tabulate(self, points: Array) -> BasisTable:
        univariate = self._univariate(points, order=1)
        partials = _product(univariate, self._partial_factors)
        return SparseTable(
            self._sparsity, partials, partial(_product, univariate, self._value_factors)
        )

    def stiffness(self) -> scipy.sparse.csr_array:
        return self._stiffness

    def roughness(self) -> Array:
        return self._total_degrees

    def traits(self) -> Array:
        present = self.exponents > 0
        degrees = self._total_degrees
        overall = [degrees, present.sum(axis=1), np.log(degrees)]
        by_input = [self.exponents, present] if self._dimension <= _MAX_TRAIT_INPUTS else []
        return np.column_stack(overall + by_input)

    def labels(self, names: Sequence[str]) -> list[str]:
        return [
            "*".join(
                f"P{degree}({name})" for degree, name in zip(row, names, strict=True) if degree
            )
            for row in self.exponents.tolist()
        ]

    def native_terms(self) -> list[ot.Function]:
        return native_products(self.recurrences, self.exponents)

    @property
    def _dimension(self) -> int:
        return self.exponents.shape[1]

    @cached_property
    def _degree(self) -> int:
        return int(self.exponents.max(initial=1))

    @cached_property
    def _total_degrees(self) -> Array:
        return self.exponents.sum(axis=1, dtype=float)

    @cached_property
    def _sum(self) -> PolynomialSum:
        return PolynomialSum.build(self.recurrences, self.exponents)

    @cached_property
    def _sparsity(self) -> Sparsity:
        inputs, terms = np.nonzero(self.exponents.T)
        return Sparsity(terms, inputs, len(self), self._dimension)

    @cached_property
    def _value_factors(self) -> Indices:
        """The rows of the univariate table to multiply, (slots, K). Row 0, all ones, pads."""
        terms, inputs = np.nonzero(self.exponents)
        slots = np.arange(len(terms)) - np.searchsorted(terms, terms)
        factors = np.zeros((slots.max(initial=0) + 1, len(self)), np.intp)
        factors[slots, terms] = self.exponents[terms, inputs] * np.intp(self._dimension) + inputs
        return factors

    @cached_property
    def _partial_factors(self) -> Indices:
        """The same for each partial derivative, where one factor is a slope."""
        factors = self._value_factors[:, self._sparsity.terms]
        is_derived = (factors > 0) & (factors % self._dimension == self._sparsity.inputs)
        return factors + is_derived * (self._degree + 1) * self._dimension

    def _univariate(self, points: Array, order: int) -> Array:
        table = self.recurrences.tabulate(points, self._degree, order)
        return table.reshape((order + 1) * (self._degree + 1) * self._dimension, len(points))

    @cached_property
    def _stiffness(self) -> scipy.sparse.csr_array:
        """By orthonormality, ∂_i Φ_α and ∂_i Φ_β meet only if α and β agree outside input i."""
        terms, inputs = self._sparsity.terms, self._sparsity.inputs
        degrees = self.exponents[terms, inputs]
        factors = self._value_factors[:, terms].T
        others = np.sort(np.where(factors % self._dimension == inputs[:, None], 0, factors))
        keys = np.ascontiguousarray(np.column_stack([inputs, others]), dtype=np.uint32)
        families = distinct_rows(keys.view(np.uint8))[1]
        members = np.full((families.max() + 1, self._degree + 1), -1)
        members[families, degrees] = terms
        entries, partner_degrees = np.nonzero(members[families] >= 0)
        grams = self.recurrences.derivative_grams(self._degree)
        products = grams[inputs[entries], degrees[entries], partner_degrees]
        places = (terms[entries], members[families[entries], partner_degrees])
        return scipy.sparse.csr_array((products, places), shape=(len(self), len(self)))


def _product(table: Array, factors: Indices) -> Array:
    product = table.take(factors[0], axis=0)
    for rows in factors[1:]:
        product *= table.take(rows, axis=0)
    return product
