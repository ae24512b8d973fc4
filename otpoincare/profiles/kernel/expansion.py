"""A sum of radial kernels and of their derivatives: the predictor of every kernel profile."""

from dataclasses import dataclass
from functools import cached_property
from math import fsum

import numpy as np
import openturns as ot

from otpoincare.core.arrays import CACHE_SIZE, Array, by_chunks
from otpoincare.core.maps import AffineMap, SmoothMap
from otpoincare.profiles.kernel.kernels import AnalyticKernel, Kernel

#: Centres in one native sum. OpenTURNS wants a square factor of that size to build it.
_NATIVE_CENTRES = 1024


@dataclass(frozen=True, eq=False)
class KernelExpansion(SmoothMap):
    """z ↦ mean + Σⱼ aⱼ φ₀(‖x − cⱼ‖²) + bⱼ·(x − cⱼ) φ₁(‖x − cⱼ‖²), with x = (z − origin) / scales.

    Attributes
    ----------
    centres : (n, m)
    coefficients : (n,)
        The aⱼ.
    dipoles : (n, m) or None
        The bⱼ, which come from slopes.
    """

    kernel: Kernel
    origin: Array
    scales: Array
    mean: float
    centres: Array
    coefficients: Array
    dipoles: Array | None

    def scaled(self, points: Array) -> Array:
        return (points - self.origin) / self.scales

    def values(self, points: Array) -> Array:
        return by_chunks(self._values, points, len(self.centres), CACHE_SIZE // 2)[:, None]

    def jacobians(self, points: Array) -> Array:
        return by_chunks(self._gradients, points, len(self.centres), CACHE_SIZE // 4)[:, None]

    @cached_property
    def _to_squares(self) -> Array:
        """From (x, 1, ‖x‖²) to the squared distances."""
        centres = self.centres
        return np.vstack([-2 * centres.T, np.sum(centres**2, axis=1), np.ones(len(centres))])

    @cached_property
    def _affine_dipoles(self) -> Array:
        """bⱼ·(x − cⱼ) as a row that multiplies (x, 1)."""
        assert self.dipoles is not None
        return np.column_stack([self.dipoles, -np.sum(self.dipoles * self.centres, axis=1)])

    @cached_property
    def _affine_centres(self) -> Array:
        return np.column_stack([self.centres, np.ones(len(self.centres))])

    @cached_property
    def _flat_kernel(self) -> AnalyticKernel | None:
        """The kernel, if it is infinitely smooth and stays near 1 across the centres."""
        is_wide = np.sum(self.centres**2, axis=1).mean() < 0.25
        return self.kernel if is_wide and isinstance(self.kernel, AnalyticKernel) else None

    @cached_property
    def _totals(self) -> tuple[float, Array]:
        """The constant and the affine row beside the kernels: what they lose as flat terms too."""
        row = np.zeros(len(self.scales) + 1)
        if not self._flat_kernel:
            return self.mean, row
        if self.dipoles is not None:
            row = np.array([fsum(column) for column in self._affine_dipoles.T])
        return fsum([self.mean, *self.coefficients]), row

    def _squares(self, points: Array) -> tuple[Array, Array]:
        """The points as (x, 1), and their squared distances to the centres."""
        lifted = np.ones((len(points), points.shape[1] + 2))
        lifted[:, :-2] = x = self.scaled(points)
        lifted[:, -1] = np.vecdot(x, x)
        return lifted[:, :-1], lifted @ self._to_squares

    def _terms(self, points: Array, count: int) -> tuple[Array, list[Array]]:
        """The points as (x, 1), and the radial terms between them and the centres."""
        affine, squares = self._squares(points)
        return affine, self.kernel.terms(squares, count + (self.dipoles is not None))

    def _values(self, points: Array) -> Array:
        if self._flat_kernel:
            # Flat kernels have huge coefficients that cancel. Summing φ − 1 keeps the digits.
            affine, squares = self._squares(points)
            terms = self._flat_kernel.flat_terms(squares)
        else:
            affine, terms = self._terms(points, 1)
        constant, row = self._totals
        values = terms[0] @ self.coefficients + constant
        if self.dipoles is not None:
            values += np.vecdot(terms[1] @ self._affine_dipoles + row, affine)
        return values

    def _gradients(self, points: Array) -> Array:
        affine, terms = self._terms(points, 2)
        pulls = terms[1] * self.coefficients
        if self.dipoles is not None:
            pulls += terms[2] * (affine @ self._affine_dipoles.T)
        sums = pulls @ self._affine_centres
        gradients = sums[:, :-1] - sums[:, -1:] * affine[:, :-1]
        if self.dipoles is not None:
            gradients += terms[1] @ self.dipoles
        return gradients / self.scales

    def native(self) -> ot.Function:
        dimension = len(self.scales)
        constant, row = self._totals
        terms = [_affine(row[:-1], constant + row[-1])]
        for start in range(0, len(self.centres), _NATIVE_CENTRES):
            terms += self._native_terms(slice(start, start + _NATIVE_CENTRES))
        total = ot.LinearCombinationFunction(terms, [1.0] * len(terms))
        scaling = ot.LinearFunction(
            self.origin, np.zeros(dimension), ot.Matrix(np.diag(1 / self.scales))
        )
        return ot.Function(ot.ComposedFunction(total, scaling))

    def _native_terms(self, rows: slice) -> list[ot.Function]:
        """φ₁ is a kernel of OpenTURNS too, so dipoles are kernel sums times affine functions."""
        centres = self.centres[rows]
        flat = self._flat_kernel
        first, second = (flat.native_flat_terms if flat else self.kernel.native_terms)(
            len(self.scales)
        )
        terms = [_kernel_sum(first, centres, self.coefficients[rows])]
        if self.dipoles is None:
            return terms
        left, sizes, right = np.linalg.svd(self._affine_dipoles[rows], full_matrices=False)
        for k in np.flatnonzero(sizes > 1e-15 * sizes[0]):
            kernels = _kernel_sum(second, centres, sizes[k] * left[:, k])
            terms.append(kernels * _affine(right[k, :-1], right[k, -1]))
        return terms


def _affine(slopes: Array, constant: float) -> ot.Function:
    matrix = ot.Matrix([slopes.tolist()])
    return ot.Function(ot.LinearFunction(np.zeros(len(slopes)), [constant], matrix))


def _kernel_sum(kernel: ot.CovarianceModel, centres: Array, weights: Array) -> ot.Function:
    """OpenTURNS' kriging predictor with given weights, passed to it through an identity factor."""
    (size, dimension), width = centres.shape, kernel.getInputDimension()
    if width > dimension:
        lift = AffineMap(np.eye(width, dimension), np.eye(width)[-1]).native()
        lifted = _kernel_sum(kernel, np.pad(centres, ((0, 0), (0, 1))), weights)
        return ot.Function(ot.ComposedFunction(lifted, lift))
    zero = _affine(np.zeros(dimension), 0.0)
    fit = ot.GaussianProcessFitterResult(
        ot.Sample(np.ascontiguousarray(centres)),
        ot.Sample(size, 1),
        zero,
        ot.Matrix(size, 0),
        ot.Basis(),
        ot.Point(),
        kernel,
        0.0,
        ot.GaussianProcessFitterResult.LAPACK,
    )
    identity = ot.TriangularMatrix(ot.IdentityMatrix(size).getImplementation())
    fit.setCholeskyFactor(identity, ot.HMatrix())
    fit.setStandardizedOutput(weights)
    regression = ot.GaussianProcessRegression(fit)
    regression.run()
    return regression.getResult().getMetaModel()
