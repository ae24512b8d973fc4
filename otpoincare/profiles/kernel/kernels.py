"""Radial kernels.

A kernel is φ₀(s), with s the squared distance between scaled points. All its derivatives are
written with φₖ₊₁ = −2 dφₖ/ds: for instance ∇φ₀ = −φ₁ (x − x').
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np
import openturns as ot
from scipy.spatial.distance import cdist
from scipy.special import betaincinv, chdtri, ndtr

from otpoincare.core.arrays import Array
from otpoincare.core.record import Record

KernelPair = tuple[ot.CovarianceModel, ot.CovarianceModel]


class Kernel(Record, ABC):
    """A correlation φ₀(s) that can be differentiated twice in each of its two points."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def terms(self, squares: Array, count: int) -> list[Array]:
        """φ₀ to φ_{count − 1} at these squared distances, which are overwritten."""

    @abstractmethod
    def frequency_norms(self, tails: Array, dimension: int) -> Array:
        """The norms that a frequency of the spectral density exceeds with these probabilities."""

    @abstractmethod
    def native(self, scales: Array, height: float = 1.0) -> ot.CovarianceModel:
        """OpenTURNS' covariance model with these lengths and this deviation."""

    @abstractmethod
    def native_terms(self, dimension: int) -> KernelPair:
        """φ₀ and φ₁ of scaled points, as kernels of OpenTURNS."""


class AnalyticKernel(Kernel):
    """An infinitely smooth kernel, which a smooth function makes nearly flat over the runs."""

    @abstractmethod
    def flat_terms(self, squares: Array) -> list[Array]:
        """φ₀ − 1 and φ₁ − 1, with all their digits near zero."""

    @abstractmethod
    def flat_formulas(self) -> tuple[str, str]:
        """The `flat_terms` in s, without expm1, of which OpenTURNS has no exact derivative."""

    def native_flat_terms(self, dimension: int) -> KernelPair:
        """The `flat_terms` as kernels of OpenTURNS.

        They take one more coordinate, which they ignore, to keep the points apart: where two points
        meet, OpenTURNS takes any kernel for 1.
        """
        ones, (first, second) = np.ones(dimension + 1), self.flat_formulas()
        return _formula_kernel(first, ones, ignored=1), _formula_kernel(second, ones, ignored=1)


@dataclass(frozen=True)
class Gaussian(AnalyticKernel):
    """exp(−s/2)."""

    def describe(self) -> str:
        return "Gaussian kernel"

    def terms(self, squares: Array, count: int) -> list[Array]:
        squares *= -0.5
        return [np.exp(squares, out=squares)] * count

    def frequency_norms(self, tails: Array, dimension: int) -> Array:
        return np.sqrt(chdtri(dimension, tails))

    def flat_terms(self, squares: Array) -> list[Array]:
        return [np.expm1(-0.5 * squares)] * 2

    def flat_formulas(self) -> tuple[str, str]:
        formula = "-2*tanh(s/4)/(1+tanh(s/4))"
        return formula, formula

    def native(self, scales: Array, height: float = 1.0) -> ot.CovarianceModel:
        return _without_nugget(ot.SquaredExponential(scales, [height]))

    def native_terms(self, dimension: int) -> KernelPair:
        kernel = self.native(np.ones(dimension))
        return kernel, kernel


@dataclass(frozen=True)
class InverseMultiquadric(AnalyticKernel):
    """1/√(1 + s), a mixture of Gaussians of all lengths: as smooth, but with finer detail."""

    def describe(self) -> str:
        return "inverse multiquadric kernel"

    def terms(self, squares: Array, count: int) -> list[Array]:
        squares += 1
        inverses = np.reciprocal(squares, out=squares)
        terms = [np.sqrt(inverses)]
        for order in range(1, count):
            terms.append(terms[-1] * (inverses if order == 1 else (2 * order - 1) * inverses))
        return terms

    def frequency_norms(self, tails: Array, dimension: int) -> Array:
        return np.interp(-np.log(tails), *_multiquadric_tails(dimension))

    def flat_terms(self, squares: Array) -> list[Array]:
        first = np.expm1(-0.5 * np.log1p(squares))
        return [first, (first - squares) / (1 + squares)]

    def flat_formulas(self) -> tuple[str, str]:
        first = "-s/(1+s+sqrt(1+s))"
        return first, f"({first}-s)/(1+s)"

    def native(self, scales: Array, height: float = 1.0) -> ot.CovarianceModel:
        return _formula_kernel("(1+s)^(-0.5)", scales, height)

    def native_terms(self, dimension: int) -> KernelPair:
        ones = np.ones(dimension)
        return self.native(ones), _formula_kernel("(1+s)^(-1.5)", ones)


@dataclass(frozen=True)
class Matern(Kernel):
    """The Matérn kernel of smoothness p + 1/2, where p is the `order`, from 2 up."""

    order: int

    def describe(self) -> str:
        return f"Matérn {2 * self.order + 1}/2"

    def terms(self, squares: Array, count: int) -> list[Array]:
        # φₖ is e^(−ρ) times the reverse Bessel polynomial of degree p − k, with ρ² = (2p + 1) s.
        order, rate = self.order, 2 * self.order + 1
        squares *= rate
        np.maximum(squares, 1e-20, out=squares)
        radii = np.sqrt(squares)
        decay = np.exp(-radii)
        decay /= prod(range(1, rate - 1, 2))
        radii += 1
        radii *= decay
        terms = {0: decay, 1: radii}
        for degree in range(2, order + 1):
            terms[degree] = squares * terms[degree - 2]
            terms[degree] += (2 * degree - 1) * terms[degree - 1]
        if count > order + 1:
            terms[-1] = decay / np.sqrt(squares)
        return [terms[order]] + [rate**k * terms[order - k] for k in range(1, count)]

    def frequency_norms(self, tails: Array, dimension: int) -> Array:
        # Frequencies follow Student's law with 2p + 1 degrees of freedom.
        freedom = 2 * self.order + 1
        return np.sqrt(freedom * (1 / betaincinv(freedom / 2, dimension / 2, tails) - 1))

    def native(self, scales: Array, height: float = 1.0) -> ot.CovarianceModel:
        return _without_nugget(ot.MaternModel(scales, [height], self.order + 0.5))

    def native_terms(self, dimension: int) -> KernelPair:
        ones, root = np.ones(dimension), np.sqrt((2 * self.order + 1) / (2 * self.order - 1))
        return self.native(ones), Matern(self.order - 1).native(ones / root, root)


def squared_distances(points: Array, others: Array) -> Array:
    return cdist(points, others, "sqeuclidean")


@cache
def _multiquadric_tails(dimension: int) -> tuple[Array, Array]:
    """−log P(norm > r) and r, for a standard normal vector times a standard normal number."""
    # A midpoint rule over the length of the vector, stretched towards its tail.
    levels = (np.arange(500) + 0.5) / 500
    lengths, weights = np.sqrt(chdtri(dimension, levels**8)), levels**7 / np.sum(levels**7)
    norms = 10 * lengths[0] * np.linspace(0, 1, 400) ** 2
    return -np.log(2 * ndtr(-norms[:, None] / lengths) @ weights), norms


def _formula_kernel(
    formula: str, scales: Array, height: float = 1.0, ignored: int = 0
) -> ot.CovarianceModel:
    """The kernel with this formula in s, which leaves out the last `ignored` coordinates."""
    names = [f"x{index}" for index in range(len(scales))]
    squares = ot.SymbolicFunction(names, [f"{name}^2" for name in names])
    weights = [1.0] * (len(names) - ignored) + [0.0] * ignored
    total = ot.LinearFunction([0.0] * len(names), [0.0], ot.Matrix([weights]))
    function = ot.ComposedFunction(
        ot.SymbolicFunction("s", formula), ot.ComposedFunction(total, squares)
    )
    return _without_nugget(ot.StationaryFunctionalCovarianceModel(scales, [height], function))


def _without_nugget(kernel: ot.CovarianceModel) -> ot.CovarianceModel:
    """A nugget would put a spike on each run."""
    kernel.setNuggetFactor(0.0)
    return kernel
