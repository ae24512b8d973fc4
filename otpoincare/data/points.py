"""Points at which a result is evaluated."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.categories import Category
from otpoincare.data.cells import read_numbers
from otpoincare.data.levels import encode_labels
from otpoincare.data.names import Names, describe_strays, listing, match_labels
from otpoincare.data.strays import check_order_fits, check_order_is_unique
from otpoincare.data.tables import as_labels, import_hint, open_table

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Domain:
    """What is known of the inputs, beside their names, that helps to read points.

    Attributes
    ----------
    categories
    span : (2, d)
        The least and the greatest of the usual values of each input.
    """

    categories: tuple[Category, ...] = ()
    span: Array | None = None

    @property
    def has_labels(self) -> bool:
        return any(category.labels for category in self.categories)


def read_points(
    data: Any, names: Sequence[str], argument: str, domain: Domain | None = None
) -> Array:
    """One point or a sample as a finite array (n, d), with its columns in the order of `names`."""
    points = np.atleast_2d(arrange_points(data, tuple(names), argument, domain or Domain()))
    check_finite(points, names, argument)
    return points


def arrange_points(data: Any, names: Names, argument: str, domain: Domain) -> Array:
    """A point (d,) or a sample (n, d) in the order of `names`, with codes in place of text."""
    table = open_table(data, argument)
    cells, labels, dimension = table.cells, table.columns, len(names)
    is_point = cells.shape == (dimension,)
    if is_point:
        cells, labels = cells[None], as_labels(table.index or [])
    elif cells.ndim < 2 and dimension == 1:
        cells = cells.reshape(-1, 1)
    if cells.ndim != 2 or cells.shape[1] != dimension:
        got = f"shape {table.cells.shape}" + (f" ({listing(labels)})" if labels else "")
        raise ValueError(
            f"{argument} must have {dimension} columns ({listing(names)}); "
            f"got {got}.{import_hint(table.cells, dimension)}"
        )
    match = match_labels(labels, names, argument)
    cells = cells.take(match.order, axis=1)
    for category in domain.categories:
        if category.labels and cells.dtype == object:
            place = f"Column {names[category.index]!r} of {argument}"
            cells[:, category.index] = encode_labels(cells[:, category.index], category, place)
    points = read_numbers(cells, names, argument)
    if labels and match.strays:
        note = describe_strays(labels, names, match.strays, argument)
        if domain.span is not None:
            strays = list(match.strays)
            evidence = points[:, strays], domain.span[:, strays], note
            check_order_fits(*evidence)
            # A sample drawn from the law bears the law's names, which need not be the model's.
            if not isinstance(data, ot.Sample):
                check_order_is_unique(*evidence)
        _log.warning(note)
    return points[0] if is_point else points


def check_finite(points: Array, names: Sequence[str], argument: str) -> None:
    """Refuse NaN and infinity, naming rows and columns."""
    is_bad = ~np.isfinite(points)
    if not is_bad.any():
        return
    rows, columns = np.flatnonzero(is_bad.any(axis=1)), np.flatnonzero(is_bad.any(axis=0))
    is_missing = np.isnan(points)
    hint = ""
    if is_missing.all(axis=0).any() or is_missing.all(axis=1).any():
        hint = (
            " Whole rows or columns of NaN are the mark of a bad import: blank lines, a header, "
            "text or the wrong separator."
        )
    listed = listing([names[column] for column in columns.tolist()])
    raise ValueError(
        f"{argument} must be finite, but holds {'NaN' if is_missing.any() else 'infinity'} in "
        f"rows {listing(rows)} (columns {listed}).{hint}"
    )
