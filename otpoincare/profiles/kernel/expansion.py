"""A sum of radial kernels and of their derivatives: the predictor of every kernel profile."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import fsum

import numpy as np
import openturns as ot

from otpoincare.core.arrays import CACHE_SIZE, Array, by_chunks
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.maps import AffineMap, SmoothMap
from otpoincare.profiles.kernel.kernels import AnalyticKernel, Kernel

#: Terms in one native formula. More make a smaller file, and slower Hessians.
_NATIVE_BLOCK = 8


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
        """Formulas of affine functions of (x, ‖x‖²). OpenTURNS' kriging has no exact Hessian."""
        m, (constant, row) = len(self.scales), self._totals
        trend = AffineMap(np.append(row[:-1], 0.0)[None], np.array([constant + row[-1]]))
        total = ot.LinearCombinationFunction([trend.native(), self._native_kernels()], [1.0, 1.0])
        square = _native_sum("{x}^2", {"x": AffineMap(np.eye(m), np.zeros(m))}, {})
        lifting = ot.AggregatedFunction([AffineMap(np.eye(m), np.zeros(m)).native(), square])
        scaling = ot.LinearFunction(self.origin, np.zeros(m), ot.Matrix(np.diag(1 / self.scales)))
        return ot.Function(ot.ComposedFunction(ot.ComposedFunction(total, lifting), scaling))

    def _native_kernels(self) -> ot.Function:
        """(x, ‖x‖²) ↦ Σ aⱼ φ₀(sⱼ) + tⱼ φ₁(sⱼ), with tⱼ = bⱼ·(x − cⱼ)."""
        squares, flat = self._to_squares.T, self._flat_kernel
        matrix, offsets = np.delete(squares, -2, axis=1), squares[:, -2]
        rounding = 3 * squares.shape[1] * np.finfo(float).eps * (1 + offsets.max())
        first, second, constants = flat.flat_formulas() if flat else self.kernel.formulas(rounding)
        term = f"{{a}}*({first})"
        arguments = {"s": AffineMap(matrix, offsets), "a": AffineMap(0 * matrix, self.coefficients)}
        if self.dipoles is not None:
            term += f"+{{t}}*({second})"
            slopes = np.pad(self.dipoles, [(0, 0), (0, 1)])
            arguments["t"] = AffineMap(slopes, self._affine_dipoles[:, -1])
        return _native_sum(term, arguments, constants)


def _native_sum(
    term: str, arguments: Mapping[str, AffineMap], constants: Mapping[str, float]
) -> ot.Function:
    """The sum over j of a formula in the output j of each argument. It must vanish with them."""
    names = [{name: f"{name}{j}" for name in arguments} for j in range(_NATIVE_BLOCK)]
    inputs = [name for own in names for name in own.values()]
    formula = symbolic_function(inputs, ["+".join(term.format(**own) for own in names)], constants)
    rows = np.stack([np.column_stack([a.matrix, a.offset]) for a in arguments.values()], axis=1)
    rows = np.pad(rows, [(0, -len(rows) % _NATIVE_BLOCK), (0, 0), (0, 0)])
    parts = [
        ot.ComposedFunction(formula, AffineMap(block[:, :-1], block[:, -1]).native())
        for block in rows.reshape(-1, len(inputs), rows.shape[2])
    ]
    return ot.Function(ot.LinearCombinationFunction(parts, [1.0] * len(parts)))
