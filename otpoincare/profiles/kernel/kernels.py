"""Radial kernels.

A kernel is φ₀(s), with s the squared distance between scaled points. All its derivatives are
written with φₖ₊₁ = −2 dφₖ/ds: for instance ∇φ₀ = −φ₁ (x − x').
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np
import openturns as ot
from scipy.spatial.distance import cdist
from scipy.special import betaincinv, chdtri, ndtr

from otpoincare.core.arrays import Array
from otpoincare.core.record import Record


class Formulas(NamedTuple):
    """φ₀ and φ₁ as formulas of OpenTURNS in ``{s}``, and the constants that they name."""

    first: str
    second: str
    constants: Mapping[str, float] = {}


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
    def formulas(self, rounding: float) -> Formulas:
        """The first two `terms`, for squared distances that may be off by `rounding`."""


class AnalyticKernel(Kernel):
    """An infinitely smooth kernel, which a smooth function makes nearly flat over the runs."""

    @abstractmethod
    def flat_terms(self, squares: Array) -> list[Array]:
        """φ₀ − 1 and φ₁ − 1, with all their digits near zero."""

    @abstractmethod
    def flat_formulas(self) -> Formulas:
        """The `flat_terms` without expm1, of which OpenTURNS has no exact derivative."""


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

    def formulas(self, rounding: float) -> Formulas:
        return Formulas("exp(-{s}/2)", "exp(-{s}/2)")

    def flat_formulas(self) -> Formulas:
        formula = "-2*tanh({s}/4)/(1+tanh({s}/4))"
        return Formulas(formula, formula)

    def native(self, scales: Array, height: float = 1.0) -> ot.CovarianceModel:
        return _without_nugget(ot.SquaredExponential(scales, [height]))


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

    def formulas(self, rounding: float) -> Formulas:
        return Formulas("(1+{s})^(-0.5)", "(1+{s})^(-1.5)")

    def flat_formulas(self) -> Formulas:
        first = "-{s}/(1+{s}+sqrt(1+{s}))"
        return Formulas(first, "(" + first + "-{s})/(1+{s})")

    def native(self, scales: Array, height: float = 1.0) -> ot.CovarianceModel:
        names = [f"x{index}" for index in range(len(scales))]
        square = "+".join(f"{name}^2" for name in names)
        function = ot.SymbolicFunction(names, [f"(1+{square})^(-0.5)"])
        return _without_nugget(ot.StationaryFunctionalCovarianceModel(scales, [height], function))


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

    def formulas(self, rounding: float) -> Formulas:
        # The shift keeps the root, and its derivatives, finite where two points meet.
        radius, rate = "sqrt(rate*{s}+shift)", 2 * self.order + 1
        polynomials = ["1", f"(1+{radius})"]
        for degree in range(2, self.order + 1):
            earlier, last = polynomials[-2:]
            polynomials.append(f"((rate*{{s}}+shift)*{earlier}+{2 * degree - 1}*{last})")
        first, second = (f"height*{part}*exp(-{radius})" for part in polynomials[:-3:-1])
        height = 1 / prod(range(1, rate - 1, 2))
        return Formulas(
            first, f"rate*{second}", {"rate": rate, "height": height, "shift": rate * rounding}
        )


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


def _without_nugget(kernel: ot.CovarianceModel) -> ot.CovarianceModel:
    """A nugget would put a spike on each run."""
    kernel.setNuggetFactor(0.0)
    return kernel
