"""A categorical input as the indicators of its levels, which know nothing of its codes."""

from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.categories import Category
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.record import Record
from otpoincare.core.rounding import find_levels
from otpoincare.laws.marginals import Marginal, two_level_marginal
from otpoincare.numerics.polynomials.recurrences import Recurrences


@dataclass(frozen=True, eq=False)
class Indicators(Record):
    """For each level but the last, whether the input is at that level.

    Attributes
    ----------
    name
        That of the input.
    category
    order : (L,)
        The places of the levels in the category, in an order that does not depend on their codes.
    probabilities : (L,)
        In that order.
    """

    name: str
    category: Category
    order: Indices
    probabilities: Array

    @classmethod
    def build(
        cls, name: str, category: Category, probabilities: Array, column: Array
    ) -> "Indicators":
        """The likeliest level with a run comes last. Ties go by where `column` first has each."""
        firsts = np.full(len(probabilities), len(column))
        places, rows = np.unique(find_levels(column, category.codes), return_index=True)
        firsts[places] = rows
        order = np.lexsort((firsts, probabilities.round(12), firsts < len(column)))
        return cls(name, category, order, probabilities[order])

    def __len__(self) -> int:
        return max(len(self.order) - 1, 1)

    @property
    def codes(self) -> Array:
        return self.category.codes[self.order]

    @property
    def names(self) -> list[str]:
        return [f"{self.name}={self.category.texts[place]}" for place in self.order[: len(self)]]

    @property
    def reach(self) -> float:
        """A number this near to a code is nearer to it than to any other."""
        return float(np.diff(self.category.codes).min(initial=1.0) / 4)

    def marginals(self) -> list[Marginal]:
        if len(self.order) == 1:
            return [Marginal(1.0, 0.0, Recurrences.hermite(1, 1))]
        return [
            two_level_marginal(np.array([0.0, 1.0]), np.array([1 - p, p]))
            for p in self.probabilities[:-1]
        ]

    def values(self, column: Array) -> Array:
        """The indicators (n, L − 1) of codes (n,). As in any other input, NaN gives NaN."""
        places, is_missing = find_levels(column, self.category.codes), np.isnan(column)
        strays = column[(places < 0) & ~is_missing]
        if len(strays):
            raise ValueError(self.category.refusal(self.name, strays[0]) + ".")
        return np.where(is_missing[:, None], np.nan, places[:, None] == self.order[: len(self)])

    def nearest_codes(self, indicators: Array) -> Array:
        weights = np.column_stack([indicators, 1 - indicators.sum(axis=1)])
        return self.codes[weights[:, : len(self.order)].argmax(axis=1)]

    def quantiles(self, shares: Array) -> Array:
        """The codes that uniform draws on (0, 1) stand for."""
        return self.codes[np.searchsorted(self.probabilities.cumsum()[:-1], shares)]

    def native(self) -> list[ot.Function]:
        """Each indicator as a function of the code. A code that is no level is an error: 0/0."""
        constants = {f"c{place}": code for place, code in enumerate(self.codes)}
        tests = [f"(abs(x-{code})<=r+r*abs({code}))" for code in constants]
        constants["r"] = min(1e-6, self.reach / (1 + np.abs(self.codes).max()))
        total = "+".join(tests)
        return [_step(["x"], f"{test}/({total})", constants) for test in tests[: len(self)]]

    def native_inverse(self) -> ot.Function:
        """The code as a function of the indicators."""
        constants = {f"c{place}": code for place, code in enumerate(self.codes)}
        names = [f"h{place}" for place in range(len(self))]
        weights = [*names, f"1-{'-'.join(names)}"]
        terms = (f"{code}*({weight}>0.5)" for code, weight in zip(constants, weights, strict=False))
        return _step(names, "+".join(terms), constants)


def _step(names: list[str], formula: str, constants: dict[str, float]) -> ot.Function:
    """A function that is flat between its jumps. OpenTURNS would difference it off the levels."""
    step = symbolic_function(names, [formula], constants)
    step.setGradient(ot.ConstantGradient(ot.Matrix(len(names), 1)))
    step.setHessian(ot.ConstantHessian(ot.SymmetricTensor(len(names), 1)))
    return step
