"""Products of univariate polynomials as OpenTURNS functions with analytic gradients."""

from functools import cache, reduce

import numpy as np
import openturns as ot
from numpy.polynomial import polynomial

from otpoincare.core.arrays import Array
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.maps import AffineMap
from otpoincare.numerics.polynomials.index_sets import Exponents
from otpoincare.numerics.polynomials.recurrences import Recurrences


def native_products(recurrences: Recurrences, exponents: Exponents) -> list[ot.Function]:
    """Π_i P_{α_i}(t_i) for each row α. A term only visits the inputs that it depends on."""
    dimension = recurrences.dimension

    @cache
    def factor(index: int, degree: int) -> ot.Function:
        coefficients = _monomial_coefficients(recurrences, index, degree)
        constants = {f"c{power}": value for power, value in enumerate(coefficients)}
        formula = "+".join(["c0", *(f"c{power}*t^{power}" for power in range(1, degree + 1))])
        coordinate = AffineMap(np.eye(1, dimension, index), np.zeros(1)).native()
        univariate = symbolic_function(["t"], [formula], constants)
        return ot.Function(ot.ComposedFunction(univariate, coordinate))

    def product(row: Exponents) -> ot.Function:
        inputs = np.flatnonzero(row).tolist() or [0]
        return reduce(_multiplied, (factor(index, int(row[index])) for index in inputs))

    return [product(row) for row in exponents]


def _monomial_coefficients(recurrences: Recurrences, index: int, degree: int) -> Array:
    centres, spreads = recurrences.centres[:, index], recurrences.spreads[:, index]
    previous, current = np.zeros(1), np.ones(1)
    for k in range(degree):
        shifted = polynomial.polymul(current, [-centres[k], 1.0])
        previous, current = current, polynomial.polysub(shifted, spreads[k - 1] * previous)
        current = current / spreads[k]
    return current


def _multiplied(left: ot.Function, right: ot.Function) -> ot.Function:
    """OpenTURNS 1.27 cannot multiply the bare product again."""
    return ot.Function(left * right)
