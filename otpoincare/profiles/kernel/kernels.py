"""Radial kernels.

A kernel is φ₀(s), with s the squared distance between scaled points. All its derivatives are
written with φₖ₊₁ = −2 dφₖ/ds: for instance ∇φ₀ = −φ₁ (x − x').
"""

from math import prod
from typing import Final, Literal

import numpy as np
import openturns as ot
from scipy.spatial.distance import cdist

from otpoincare.core.arrays import Array

#: A kernel is one of these two, or a whole number p ≥ 2 that stands for Matérn p + 1/2.
GAUSSIAN = None
#: 1/√(1 + s), a mixture of Gaussians of all lengths: as smooth, but with weight on finer detail.
MULTIQUADRIC: Final = "inverse multiquadric"
Smoothness = int | Literal["inverse multiquadric"] | None


def kernel_name(smoothness: Smoothness) -> str:
    if isinstance(smoothness, int):
        return f"Matérn {2 * smoothness + 1}/2"
    return f"{smoothness or 'Gaussian'} kernel"


def native_kernel(smoothness: Smoothness, scales: Array, height: float = 1.0) -> ot.CovarianceModel:
    if smoothness == MULTIQUADRIC:
        return _formula_kernel("(1+s)^(-0.5)", scales, height)
    if smoothness is None:
        return _without_nugget(ot.SquaredExponential(scales, [height]))
    return _without_nugget(ot.MaternModel(scales, [height], smoothness + 0.5))


def native_terms(
    smoothness: Smoothness, dimension: int, is_flat: bool
) -> tuple[ot.CovarianceModel, ot.CovarianceModel]:
    """φ₀ and φ₁ of scaled points, as kernels of OpenTURNS.

    Flat ones are the `flat_terms`. They take one more coordinate, which they ignore, to keep the
    points apart: where two points meet, OpenTURNS takes any kernel for 1.
    """
    ones = np.ones(dimension)
    if is_flat:
        # Written without expm1, of which OpenTURNS has no exact derivative.
        first = second = "-2*tanh(s/4)/(1+tanh(s/4))"
        if smoothness == MULTIQUADRIC:
            first = "-s/(1+s+sqrt(1+s))"
            second = f"({first}-s)/(1+s)"
        ones = np.ones(dimension + 1)
        return _formula_kernel(first, ones, ignored=1), _formula_kernel(second, ones, ignored=1)
    kernel = native_kernel(smoothness, ones)
    if smoothness is None:
        return kernel, kernel
    if smoothness == MULTIQUADRIC:
        return kernel, _formula_kernel("(1+s)^(-1.5)", ones)
    root = np.sqrt((2 * smoothness + 1) / (2 * smoothness - 1))
    return kernel, native_kernel(smoothness - 1, ones / root, root)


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


def radial_terms(smoothness: Smoothness, squares: Array, count: int) -> list[Array]:
    """φ₀ to φ_{count − 1} at these squared distances, which are overwritten."""
    if smoothness is None:
        squares *= -0.5
        return [np.exp(squares, out=squares)] * count
    if smoothness == MULTIQUADRIC:
        return _multiquadric_terms(squares, count)
    return _matern_terms(smoothness, squares, count)


def flat_terms(smoothness: Smoothness, squares: Array) -> list[Array]:
    """φ₀ − 1 and φ₁ − 1 of the Gaussian or the multiquadric, with all their digits near zero."""
    if smoothness is None:
        return [np.expm1(-0.5 * squares)] * 2
    first = np.expm1(-0.5 * np.log1p(squares))
    return [first, (first - squares) / (1 + squares)]


def _multiquadric_terms(squares: Array, count: int) -> list[Array]:
    squares += 1
    inverses = np.reciprocal(squares, out=squares)
    terms = [np.sqrt(inverses)]
    for order in range(1, count):
        terms.append(terms[-1] * (inverses if order == 1 else (2 * order - 1) * inverses))
    return terms


def _matern_terms(smoothness: int, squares: Array, count: int) -> list[Array]:
    # φₖ is e^(−ρ) times the reverse Bessel polynomial of degree p − k, with ρ² = (2p + 1) s.
    rate = 2 * smoothness + 1
    squares *= rate
    np.maximum(squares, 1e-20, out=squares)
    radii = np.sqrt(squares)
    decay = np.exp(-radii)
    decay /= prod(range(1, rate - 1, 2))
    radii += 1
    radii *= decay
    terms = {0: decay, 1: radii}
    for degree in range(2, smoothness + 1):
        terms[degree] = squares * terms[degree - 2]
        terms[degree] += (2 * degree - 1) * terms[degree - 1]
    if count > smoothness + 1:
        terms[-1] = decay / np.sqrt(squares)
    return [terms[smoothness]] + [rate**k * terms[smoothness - k] for k in range(1, count)]


def squared_distances(points: Array, others: Array) -> Array:
    return cdist(points, others, "sqeuclidean")
