"""Polynomial features as formulas of the physical inputs.

Each polynomial is written as the product of its root factors, which reads in the input's own
units and, unlike a sum of powers, keeps its digits at any degree and offset.
"""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import openturns as ot
from scipy.linalg import eigvalsh_tridiagonal

from otpoincare.analysis.terms import feature_expansion
from otpoincare.core.arrays import Array
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import Recurrences
from otpoincare.selection.study import Reduction


def formula_variables(names: Sequence[str]) -> list[str]:
    """The names that a formula can hold, with x<position> in place of the others."""
    kept = {name for name in names if _is_variable(name) and names.count(name) == 1}
    variables = []
    for position, name in enumerate(names):
        substitute = f"x{position}"
        while substitute in kept:
            substitute += "_"
        variables.append(name if name in kept else substitute)
    return variables


def feature_formula(reduction: Reduction, feature: int, count: int | None) -> str:
    """The sum of the `count` leading terms of a feature, or of them all."""
    expansion = feature_expansion(reduction, feature)
    if expansion is None or not isinstance(basis := expansion.basis, PolynomialBasis):
        raise ValueError(
            f"{reduction.feature_names[feature]} has no formula: only polynomials of the inputs "
            f"have one, and the features are {reduction.features.description!r}. Use "
            "getFeatureMap() or getLeadingTerms()."
        )
    variables = _coordinate_variables(reduction)

    @cache
    def factor(place: int, degree: int) -> tuple[float, list[str]]:
        column = expansion.columns[place]
        scale, roots = _factored(basis.recurrences, place, degree)
        stretch, texts = _root_factors(reduction, column, variables[column], roots)
        return scale * stretch, texts

    summands = []
    for term in expansion.ranking(reduction.standard_runs.points[:1])[0][:count]:
        exponents = basis.exponents[term]
        factors = [factor(place, int(exponents[place])) for place in np.flatnonzero(exponents)]
        scale = expansion.coefficients[term] * np.prod([scale for scale, _ in factors])
        summands.append("*".join([repr(float(scale)), *(t for _, texts in factors for t in texts)]))
    if expansion.constant or not summands:
        summands.append(repr(expansion.constant))
    return " + ".join(summands).replace("+ -", "- ")


def _coordinate_variables(reduction: Reduction) -> list[str]:
    """For each coordinate, its input or the test that a categorical input is at its level."""
    coordinates, inputs = reduction.coordinates, formula_variables(reduction.campaign.input_names)
    variables = [inputs[owner] for owner in coordinates.owners]
    for one, columns in coordinates.indicator_columns:
        name = inputs[one.category.index]
        for column, code in zip(columns, one.codes, strict=False):
            # OpenTURNS may read the last digit of a fraction otherwise than Python does.
            is_near = f"(abs({_minus(name, code)}) < {one.reach!r})"
            variables[column] = is_near if code % 1 else f"({name} == {code:.0f})"
    return variables


def _factored(recurrences: Recurrences, place: int, degree: int) -> tuple[float, Array]:
    """The leading coefficient and the roots of one orthonormal polynomial."""
    centres, spreads = recurrences.centres[:degree, place], recurrences.spreads[:degree, place]
    roots = eigvalsh_tridiagonal(centres, spreads[:-1])
    return float(1 / spreads.prod()), np.where(np.abs(roots) < 1e-14, 0.0, roots)


def _root_factors(
    reduction: Reduction, column: int, variable: str, roots: Array
) -> tuple[float, list[str]]:
    """Π (t − root) as a number times factors in the physical input."""
    coordinates = reduction.coordinates
    if column in coordinates.scored:
        raise ValueError(
            f"This feature has no formula: the heavy-tailed input "
            f"{reduction.campaign.input_names[column]} enters through its normal score, which has "
            "no closed form. Use getFeatureMap() or getLeadingTerms()."
        )
    stretch = coordinates.factors[column]
    if not stretch:
        return float(np.prod(-roots)), []
    if column in coordinates.logged:
        origin = coordinates.origins[coordinates.logged == column][0]
        variable = f"log({_minus(variable, origin)})"
    places = coordinates.centres[column] + roots / stretch
    return stretch ** len(roots), [f"({_minus(variable, x)})" if x else variable for x in places]


def _minus(text: str, number: float) -> str:
    return f"{text} {'-' if number > 0 else '+'} {abs(float(number))!r}" if number else text


@cache
def _is_variable(name: str) -> bool:
    """Whether a name is an identifier that OpenTURNS does not reserve, as it does sin and pi_."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        return False
    try:
        return ot.SymbolicFunction([name], [f"2*{name}"])([0.25])[0] == 0.5
    except (TypeError, ValueError, RuntimeError):
        return False
