"""Orthonormal polynomials of each standard coordinate, held as three-term recurrences."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.blas import dtbsv

from otpoincare.core.arrays import Array, Indices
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
    """

    centres: Array
    spreads: Array
    degree_limits: Indices

    @classmethod
    def hermite(cls, dimension: int, degree_limit: int = MAX_DEGREE) -> Self:
        """Those of standard normal inputs."""
        spreads = np.outer(np.sqrt(np.arange(1, degree_limit + 2)), np.ones(dimension))
        return cls(np.zeros_like(spreads), spreads, np.full(dimension, degree_limit))

    @property
    def dimension(self) -> int:
        return self.centres.shape[1]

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
