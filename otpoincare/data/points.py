"""Points at which a result is evaluated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.data.names import listing, match_columns
from otpoincare.data.tables import import_hint, read_table


def read_points(data: Any, names: Sequence[str], argument: str = "points") -> Array:
    """One point or a sample as a finite array (n, d), with its columns in the order of `names`."""
    table = read_table(data, argument)
    points, columns = table.cells, table.columns
    if points.ndim < 2 and len(names) == 1:
        points = points.reshape(-1, 1)
    elif points.ndim == 1:
        points = points[None]
        if table.index is not None:  # A row of a frame.
            columns = tuple(str(label) for label in table.index)
    if points.ndim != 2 or points.shape[1] != len(names):
        raise ValueError(
            f"{argument} must have {len(names)} columns ({listing(names)}); "
            f"got shape {table.cells.shape}.{import_hint(table.cells, len(names))}"
        )
    order = match_columns(columns, tuple(names), argument)
    if order is not None:
        points = points.take(order, axis=1)
    check_finite(points, names, argument)
    return points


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
