"""Orthonormal polynomials of each standard coordinate, held as three-term recurrences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
import openturns as ot
from numpy.typing import NDArray
from scipy.linalg.blas import dtbsv

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.record import Record

#: The highest degree in one input.
MAX_DEGREE = 40


@dataclass(frozen=True, eq=False)
class Recurrences(Record):
    """For each of d inputs, t P_k = spreads[k] P_{k+1} + centres[k] P_k + spreads[k-1] P_{k-1}.

    P_0 = 1, so ``centres[0]`` and ``spreads[0]`` are the mean and standard deviation of t.

    Attributes
    ----------
    centres, spreads : (MAX_DEGREE + 1, d)
        Finite, and the spreads positive, beyond an input's own limit too.
    degree_limits : (d,)
        The highest degree, 1 or more, that each input's law supports.
    owners : (d,) or None
        Equal for the indicators of one categorical input, whose products with each other add
        nothing. None where there are no such inputs.
    """

    centres: Array
    spreads: Array
    degree_limits: Indices
    owners: Indices | None = None

    @classmethod
    def of_one_input(cls, centres: Array, spreads: Array) -> Self:
        """From as many coefficients as the degree limit. The last ones repeat beyond it."""
        rows = np.minimum(np.arange(max(MAX_DEGREE, len(centres)) + 1), len(centres) - 1)
        return cls(centres[rows, None], spreads[rows, None], np.array([len(centres)]))

    @classmethod
    def of_family(cls, family: ot.OrthogonalUniVariatePolynomialFamily, degree_limit: int) -> Self:
        """One of OpenTURNS' families, in the variable that OpenTURNS chooses for it."""
        rows = [list(family.getRecurrenceCoefficients(k)) for k in range(degree_limit)]
        slopes, offsets, _ = np.array(rows).T
        # Charlier and Meixner polynomials alternate in sign, while ours all end by rising.
        return cls.of_one_input(-offsets / slopes, 1 / np.abs(slopes))

    @classmethod
    @cache
    def hermite(cls, dimension: int, degree_limit: int = MAX_DEGREE) -> Self:
        """Those of standard normal inputs."""
        return cls.joined([cls.of_family(ot.HermiteFactory(), degree_limit)] * dimension)

    @classmethod
    @cache
    def legendre(cls, dimension: int) -> Self:
        """Those of inputs that are uniform on [−1, 1]."""
        return cls.joined([cls.of_family(ot.LegendreFactory(), MAX_DEGREE)] * dimension)

    @classmethod
    def joined(cls, parts: Sequence["Recurrences"]) -> Self:
        """The inputs of all the parts, in order."""
        return cls(
            np.hstack([part.centres for part in parts]),
            np.hstack([part.spreads for part in parts]),
            np.hstack([part.degree_limits for part in parts]),
        )

    @property
    def dimension(self) -> int:
        return self.centres.shape[1]

    def take(self, inputs: list[int]) -> Self:
        owners = None if self.owners is None else self.owners[inputs]
        return type(self)(
            self.centres[:, inputs], self.spreads[:, inputs], self.degree_limits[inputs], owners
        )

    def supports(self, exponents: NDArray[np.uint8]) -> Mask:
        """Which multi-indices (K, d) give a product that the lower ones do not span."""
        is_new = np.asarray((exponents <= self.degree_limits).all(axis=1))
        if self.owners is not None:
            for owner in np.flatnonzero(np.bincount(self.owners) > 1):
                is_new &= np.count_nonzero(exponents[:, self.owners == owner], axis=1) <= 1
        return is_new

    def moved(self, means: Array | float, deviations: Array | float) -> Self:
        """The same polynomials, of variables with these means and standard deviations."""
        stretches = deviations / self.spreads[0]
        centres = means + stretches * (self.centres - self.centres[0])
        return replace(self, centres=centres, spreads=stretches * self.spreads)

    def tabulate(self, points: Array, degree: int, order: int = 0) -> Array:
        """Derivatives 0 to `order` of P_0 to P_degree: (order + 1, degree + 1, d, n)."""
        if len(points) == 1:
            return self._solve(points, degree, order)
        coordinates = np.ascontiguousarray(points.T)
        table = np.zeros((order + 1, degree + 1, *coordinates.shape))
        table[0, 0] = 1.0
        orders = np.arange(1.0, order + 1)[:, None, None]
        for k in range(degree):
            following = table[:, k + 1]
            np.multiply(coordinates - self.centres[k, :, None], table[:, k], out=following)
            if order:
                following[1:] += orders * table[:-1, k]
            if k:
                following -= self.spreads[k - 1, :, None] * table[:, k - 1]
            following /= self.spreads[k, :, None]
        return table

    def jacobi_matrices(self, size: int) -> Array:
        """Lower triangles (d, size, size) of the matrices whose eigenvalues are the Gauss nodes."""
        steps = np.arange(size)
        jacobi = np.zeros((self.dimension, size, size))
        jacobi[:, steps, steps] = self.centres[:size].T
        jacobi[:, steps[1:], steps[:-1]] = self.spreads[: size - 1].T
        return jacobi

    def derivative_grams(self, degree: int) -> Array:
        """E[P_j' P_k'] for each input, by exact Gauss quadrature: (d, degree + 1, degree + 1)."""
        nodes = np.linalg.eigvalsh(self.jacobi_matrices(degree)).astype(float)
        values, slopes = self.tabulate(nodes.T, degree, order=1)
        weights = 1 / (values[:-1] ** 2).sum(axis=0)
        return np.einsum("jdn,kdn,dn->djk", slopes, slopes, weights)

    def _solve(self, point: Array, degree: int, order: int) -> Array:
        """The recurrences are one banded triangular system, so BLAS can loop over the degrees."""
        bands = self._bands(degree).copy()
        bands[:, :-1, 1] -= point.T
        table = np.zeros((order + 1, *bands.shape[:2]))
        table[0, :, 0] = 1.0
        for derivative in range(order + 1):
            if derivative:
                table[derivative, :, 1:] = derivative * table[derivative - 1, :, :-1]
            dtbsv(2, bands.reshape(-1, 3).T, table[derivative].ravel(), lower=1, overwrite_x=1)
        return table.mT[..., None]

    def _bands(self, degree: int) -> Array:
        """The diagonal of that system at t = 0, and the two below it: (d, degree + 1, 3)."""
        if degree not in self._known_bands:
            bands = np.zeros((self.dimension, degree + 1, 3))
            bands[:, 0, 0] = 1.0
            bands[:, 1:, 0] = self.spreads[:degree].T
            bands[:, :-1, 1] = self.centres[:degree].T
            bands[:, :-2, 2] = bands[:, 1:-1, 0]
            self._known_bands[degree] = bands
        return self._known_bands[degree]

    @cached_property
    def _known_bands(self) -> dict[int, Array]:
        return {}
