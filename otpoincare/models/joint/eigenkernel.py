"""Gaussian processes in the eigenfunctions of their kernels.

By Mehler's formula, for a standard normal s and a ratio B in [0, 1), the functions

    ψ_k(s) = h_k(γ s) exp(−ε s²),    γ² = (1 + B) / (1 − B),    ε = B / (2 (1 − B)),

with h_k the orthonormal Hermite polynomials, satisfy Σ B^k ψ_k(s) ψ_k(s') ∝ exp(−(s − s')²/2ℓ²)
for ℓ² = (1 − B)²/B. A few dozen of them thus make a squared-exponential process that is as cheap
as a polynomial and free of the ill-conditioning of kernel matrices. Its sibling h_k(s) exp(κ s)
grows on one side, as the outputs of multiplicative models do.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.basis import BasisExpansion
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.maps import AffineMap
from otpoincare.core.record import Record
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import Recurrences

_DEGREE_COUNT = 64


def leading_degrees(ratios: Array, floor: float, size: int) -> Indices:
    """The affine terms, then those with the largest Π B^k above the floor: `size` at most."""
    degrees, logarithms = np.zeros((1, 0), np.intp), np.zeros(1)
    for ratio in ratios:
        logarithms = np.add.outer(logarithms, np.arange(_DEGREE_COUNT) * np.log(ratio)).ravel()
        earlier, latest = np.divmod(np.arange(len(logarithms)), _DEGREE_COUNT)
        is_affine = degrees.sum(axis=1)[earlier] + latest <= 1
        kept = np.flatnonzero(is_affine | (logarithms > np.log(floor)))
        kept = kept[np.lexsort((-logarithms[kept], ~is_affine[kept]))[:size]]
        degrees = np.column_stack([degrees[earlier[kept]], latest[kept]])
        logarithms = logarithms[kept]
    return degrees


@dataclass(frozen=True, eq=False)
class Eigenkernel(Record):
    """The constant 1, then products over m features of h_k(x) exp(tilt x − decay x²).

    Here x = (z − centre) / scale, and the rows of `degrees` (M − 1, m) hold the k.
    """

    centres: Array
    scales: Array
    tilts: Array
    decays: Array
    degrees: Indices

    def __len__(self) -> int:
        return len(self.degrees) + 1

    @property
    def is_affine(self) -> bool:
        return self.degrees.sum(axis=1).max() == 1 and not (self.tilts.any() or self.decays.any())

    def tabulate(self, points: Array, order: int) -> "EigenTable":
        """The terms and their derivatives up to `order`, at points (n, m)."""
        arguments = self._arguments(points).T
        highest = self._highest_degree
        # One more row holds the constant.
        table = np.zeros((order + 1, highest + 2, *arguments.shape))
        table[0, -1] = 1.0
        terms = table[:, :-1]
        decays, tilts = self.decays[:, None], self.tilts[:, None]
        envelopes = np.exp((tilts - decays * arguments) * arguments)
        np.multiply(self._hermite.tabulate(arguments.T, highest)[0], envelopes, out=terms[0])
        for derivative in range(1, order + 1):
            lowering = self._hermite.spreads[:highest, :, None]
            terms[derivative] = (tilts - 2 * decays * arguments) * terms[derivative - 1]
            terms[derivative, 1:] += lowering * terms[derivative - 1, :-1]
            if derivative == 2:
                terms[2] -= 2 * decays * terms[0]
        for derivative in range(1, order + 1):
            terms[derivative] /= self.scales[:, None] ** derivative
        return EigenTable([table[:, rows, feature] for feature, rows in enumerate(self._rows)])

    def combine(self, points: Array, coefficients: Array) -> Array:
        """The combination with coefficients (M, q). All its terms share one envelope."""
        arguments = self._arguments(points)
        envelopes = np.exp(np.einsum("nm,nm->n", self.tilts - self.decays * arguments, arguments))
        sums = self._polynomials.combine(arguments, coefficients[1:])
        return coefficients[0] + envelopes[:, None] * sums

    def native(self, coefficients: Array) -> ot.Function:
        """The combination with coefficients (M, q), made of OpenTURNS objects alone."""
        names = [f"x{feature}" for feature in range(len(self.centres))]
        exponent = "+".join(f"(tilt_{name}-decay_{name}*{name})*{name}" for name in names)
        labels = [f"{kind}_{name}" for kind in ("tilt", "decay") for name in names]
        constants = dict(zip(labels, [*self.tilts, *self.decays], strict=True))
        envelope = symbolic_function(names, [f"exp({exponent})"], constants)
        varying = envelope * BasisExpansion(self._polynomials, coefficients[1:]).native()
        arguments = AffineMap(np.diag(1 / self.scales), -self.centres / self.scales).native()
        shift = AffineMap(np.eye(coefficients.shape[1]), coefficients[0]).native()
        return ot.Function(ot.ComposedFunction(shift, ot.ComposedFunction(varying, arguments)))

    def _arguments(self, points: Array) -> Array:
        return (points - self.centres) / self.scales

    @cached_property
    def _polynomials(self) -> PolynomialBasis:
        return PolynomialBasis(self._hermite, self.degrees.astype(np.uint8))

    @cached_property
    def _highest_degree(self) -> int:
        return int(self.degrees.max())

    @cached_property
    def _rows(self) -> Indices:
        return np.insert(self.degrees.T, 0, -1, axis=1)

    @cached_property
    def _hermite(self) -> Recurrences:
        return Recurrences.hermite(len(self.centres), _DEGREE_COUNT)


@dataclass(frozen=True)
class EigenTable:
    """For each feature, the derivatives of each term's factor: (order + 1, M, n)."""

    factors: list[Array]

    @cached_property
    def values(self) -> Array:
        """(M, n)."""
        return self._derivative()

    @cached_property
    def slopes(self) -> Array:
        """(m, M, n)."""
        return np.stack([self._derivative(feature) for feature in range(len(self.factors))])

    def hessians(self, coefficients: Array) -> Array:
        """Second derivatives (n, q, m, m) of the combination with coefficients (M, q)."""
        count = len(self.factors)
        hessians = np.empty((self.values.shape[1], coefficients.shape[1], count, count))
        for first, second in combinations_with_replacement(range(count), 2):
            derivatives = self._derivative(first, second).T @ coefficients
            hessians[:, :, first, second] = hessians[:, :, second, first] = derivatives
        return hessians

    def _derivative(self, *features: int) -> Array:
        product = self.factors[0][features.count(0)]
        for feature, factor in enumerate(self.factors[1:], start=1):
            product = product * factor[features.count(feature)]
        return product
