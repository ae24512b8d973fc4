"""Sums of many products of polynomials at many points, without forming the products.

Each term is split into its factor of highest degree and the rest, its cofactor. Cofactors have low
degrees and are widely shared, so that Σ c Φ = Σ factor × (Σ c cofactor) is one sparse product
between two tables that are several times smaller than Φ.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

import numpy as np
import scipy.sparse

from otpoincare.core.arrays import CACHE_SIZE, Array, Indices, by_chunks
from otpoincare.numerics.polynomials.index_sets import Exponents, distinct_rows
from otpoincare.numerics.polynomials.recurrences import Recurrences

Part = TypeVar("Part")


@dataclass(frozen=True)
class MonicTable:
    """A table of monic polynomials: 1, then for each degree the inputs that reach it.

    `Recurrences.tabulate` takes every input to the highest degree and normalises at each step,
    which would make these sums 1.5 to 5 times slower.

    Attributes
    ----------
    inputs
        Those in use, by decreasing degree, so that each step is a slice of the one before.
    steps
        For each degree, its rows, and the centres and squared spreads that lead to them.
    rows, norms : (degree + 1, d)
        Where each polynomial stands, and its ratio to the orthonormal one.
    """

    inputs: Indices
    steps: list[tuple[slice, Array, Array]]
    rows: Indices
    norms: Array

    @classmethod
    def build(cls, recurrences: Recurrences, degrees: Indices) -> Self:
        inputs = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
        centres, spreads = recurrences.centres, recurrences.spreads[: degrees.max()]
        rows = np.zeros((len(spreads) + 1, len(degrees)), np.intp)
        steps, start = [], 1
        for k in range(len(spreads)):
            reached = inputs[degrees[inputs] > k]
            place = slice(start, start := start + len(reached))
            rows[k + 1, reached] = range(place.start, place.stop)
            steps.append((place, centres[k, reached, None], spreads[k - 1, reached, None] ** 2))
        return cls(inputs, steps, rows, np.insert(spreads, 0, 1.0, axis=0).cumprod(axis=0))

    def __len__(self) -> int:
        return self.steps[-1][0].stop

    def tabulate(self, points: Array) -> Array:
        coordinates = points.T[self.inputs]
        table = np.empty((len(self), len(points)))
        table[0] = 1.0
        before = last = table[:1]
        for k, (place, centres, squares) in enumerate(self.steps):
            following, count = table[place], len(centres)
            np.subtract(coordinates[:count], centres, out=following)
            if k:
                following *= last[:count]
                following -= squares * before[:count]
            before, last = last, following
        return table


@dataclass(frozen=True)
class PolynomialSum:
    """How to add up K given terms, whatever their coefficients.

    Attributes
    ----------
    monics
    cofactor_rows
        The rows of the table to multiply, slot by slot. Cofactors with more factors come first.
    cofactors, leading_rows : (K,)
        Each term's cofactor, and the row of its factor of highest degree.
    norms : (K,)
        The ratio of each monic term to the orthonormal one.
    """

    monics: MonicTable
    cofactor_rows: list[Indices]
    cofactors: Indices
    leading_rows: Indices
    norms: Array

    @classmethod
    def build(cls, recurrences: Recurrences, exponents: Exponents) -> Self:
        degrees = exponents.max(axis=0).astype(np.intp)
        degrees[0] = max(degrees[0], 1)
        monics = MonicTable.build(recurrences, degrees)
        inputs = np.arange(len(degrees))
        slots = max(np.count_nonzero(exponents, axis=1).max(), 2)
        rows = np.pad(monics.rows[exponents, inputs], ((0, 0), (1, 0)))
        factors = np.sort(rows, axis=1)[:, : -slots - 1 : -1]
        leading_rows, rest = factors[:, 0], np.ascontiguousarray(factors[:, 1:])
        firsts, cofactors = distinct_rows(rest.view(np.uint8))
        order = np.argsort(-np.count_nonzero(rest[firsts], axis=1), kind="stable")
        first, *others = rest[firsts[order]].T
        cofactor_rows = [first, *(slot[slot > 0] for slot in others)]
        norms = monics.norms[exponents, inputs].prod(axis=1)
        return cls(monics, cofactor_rows, np.argsort(order)[cofactors], leading_rows, norms)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of factors and of cofactors."""
        return len(self.monics), len(self.cofactor_rows[0])

    def cost(self, outputs: int) -> int:
        """About how many elementwise operations a point takes."""
        products = len(self.cofactors) + 2 * min(self.shape)
        return outputs * products + 2 * sum(map(len, self.cofactor_rows))

    def values(self, points: Array, coefficients: Array) -> Array:
        """The sums (n, m) with coefficients (K, m)."""
        # The product runs over the longer table, and leaves the shorter one for each output.
        kept, summed = sorted(self.shape)
        rows, columns = self._short_first(self.leading_rows, self.cofactors)
        outputs = np.arange(coefficients.shape[1])
        places = np.add.outer(rows, kept * outputs).ravel(), columns.repeat(len(outputs))
        entries = (coefficients / self.norms[:, None]).ravel()
        matrix = scipy.sparse.csr_array((entries, places), shape=(kept * len(outputs), summed))
        return by_chunks(partial(self._values, matrix), points, kept + summed, 2 * CACHE_SIZE)

    def _values(self, matrix: scipy.sparse.csr_array, points: Array) -> Array:
        table = self.monics.tabulate(points)
        cofactors = table.take(self.cofactor_rows[0], axis=0)
        for rows in self.cofactor_rows[1:]:
            cofactors[: len(rows)] *= table.take(rows, axis=0)
        short, long = self._short_first(table, cofactors)
        return np.einsum("mkn,kn->mn", (matrix @ long).reshape(-1, *short.shape), short).T

    def _short_first(self, of_factors: Part, of_cofactors: Part) -> tuple[Part, Part]:
        factors, cofactors = self.shape
        return (of_factors, of_cofactors) if factors <= cofactors else (of_cofactors, of_factors)
