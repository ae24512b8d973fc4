"""The input sample, matched to the law of the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, count_levels
from otpoincare.core.categories import Category
from otpoincare.data.cells import as_numbers, describe_text
from otpoincare.data.levels import has_levels, read_levels
from otpoincare.data.names import (
    Names,
    describe_strays,
    described_names,
    is_default,
    listing,
    match_labels,
    numbered_names,
)
from otpoincare.data.points import check_finite
from otpoincare.data.strays import check_order_fits, check_order_is_unique
from otpoincare.data.tables import Table, import_hint

_ARGUMENT = "inputSample"
#: The usual values of a marginal law lie between these quantiles.
_USUAL = (0.001, 0.999)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The user's points, with the inputs in the order of the law.

    Attributes
    ----------
    points : (n, d)
    spellings
        The names of the inputs, then what else the table or the law calls them.
    order : (d,)
        The user's column of each input.
    categories
    notes
        What was assumed of labels that match no name.
    """

    points: Array
    spellings: tuple[Names, ...]
    order: Indices
    categories: tuple[Category, ...]
    notes: tuple[str, ...]

    @property
    def names(self) -> Names:
        return self.spellings[0]


def read_inputs(table: Table, law: ot.Distribution | None) -> Inputs:
    """Match the columns of a table to the law, if there is one, and give codes to its text."""
    defaults = numbered_names("X", table.cells.shape[1])
    of_law = table.columns or defaults
    if law is not None:
        _check_law(table, law)
        if tuple(law.getDescription()) != table.columns:
            of_law = described_names(law) or defaults
    order, is_by_name, strays = match_labels(table.columns, of_law, _ARGUMENT)
    labels = tuple(table.columns[column] for column in order) if table.columns else defaults
    ranked = (of_law, labels) if is_by_name else (labels, of_law)
    spellings = tuple(names for names in ranked if not is_default(names)) or (of_law,)
    points, categories = _read_cells(table, order, spellings[0], law)
    check_finite(points, spellings[0], _ARGUMENT)
    notes: tuple[str, ...] = ()
    if strays:
        notes = (describe_strays(labels, of_law, strays, _ARGUMENT),)
        _confirm_order(points[:, list(strays)], law, strays, notes[0])
    return Inputs(points, spellings, order, categories, notes)


def _check_law(table: Table, law: Any) -> None:
    if not isinstance(law, ot.Distribution | ot.DistributionImplementation):
        raise TypeError(
            f"distribution must be an ot.Distribution or None; got {type(law).__name__}."
        )
    expected = law.getDimension()
    if table.cells.shape[1] != expected:
        labels = f" ({listing(table.columns)})" if table.columns else ""
        raise ValueError(
            f"{_ARGUMENT} must have {expected} columns, the dimension of the distribution; "
            f"got shape {table.cells.shape}{labels}.{import_hint(table.cells, expected)}"
        )


def _confirm_order(points: Array, law: ot.Distribution, inputs: Sequence[int], note: str) -> None:
    marginals = [law.getMarginal(index) for index in inputs]
    span = np.array([[each.computeScalarQuantile(p) for each in marginals] for p in _USUAL])
    levels = [len(each.getSupport()) if each.isDiscrete() else np.inf for each in marginals]
    check_order_fits(points, span, note)
    check_order_is_unique(points, span, note, count_levels(points)[:, None] <= np.array(levels))


def _read_cells(
    table: Table, order: Indices, names: Names, law: ot.Distribution | None
) -> tuple[Array, tuple[Category, ...]]:
    cells = table.cells
    if cells.dtype == float and not table.declared:
        return (cells if (np.diff(order) > 0).all() else cells.take(order, axis=1)), ()
    points, categories = np.empty(cells.shape), []
    for index, column in enumerate(order.tolist()):
        numbers, declared = as_numbers(cells[:, column]), table.declared.get(column)
        # A category such as "none" is a label, and not a missing number.
        if numbers is None or (declared is not None and np.isnan(numbers).any()):
            category, numbers = read_levels(cells[:, column], declared, index, names[index], law)
            categories.append(category)
        elif declared is not None and (law is None or has_levels(law, index)):
            categories.append(Category(index, np.unique(numbers)))
        points[:, index] = numbers
    # A header spoils a column of numbers. Among text alone, it is a row of labels that never recur.
    is_all_text = sum(bool(category.labels) for category in categories) == len(names)
    if is_all_text and not table.columns and not (points[1:] == points[0]).any():
        raise ValueError(describe_text(str(cells[0, 0]), 0, 0, _ARGUMENT))
    return points, tuple(categories)
