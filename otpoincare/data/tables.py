"""Samples, arrays, lists and frames as one kind of table."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import openturns as ot
from numpy.typing import NDArray

from otpoincare.core.arrays import Array
from otpoincare.core.limits import check_sample
from otpoincare.data.names import Names, described_names

_MISSING = {"", "none", "na", "n/a", "<na>"}


@dataclass(frozen=True, eq=False)
class Table:
    """A private copy of the user's data.

    Attributes
    ----------
    cells
        Floats, or the user's own objects until `read_table` has converted them.
    columns
        None where the columns have no names of their own.
    index
        The row labels of a frame or series.
    holds_matrices
        The rows came as OpenTURNS matrices, which have a row for each input.
    """

    cells: NDArray[Any]
    columns: Names | None = None
    index: list[Any] | None = None
    holds_matrices: bool = False


def check_size(inputs: Any) -> None:
    """Refuse an input sample past the limits, without copying it."""
    shape: tuple[int, ...]
    if isinstance(inputs, ot.Sample):
        shape = (inputs.getSize(), inputs.getDimension())
    elif isinstance(inputs, list | tuple) and inputs:
        shape = (len(inputs), *_copy_cells(inputs[0]).shape)
    else:
        shape = getattr(inputs, "shape", ())
    check_sample(*(*shape, 1, 1)[:2])


def copy_table(data: Any) -> Table:
    """Copy data with its labels. Faults wait for `read_table`, which knows the argument's name."""
    if isinstance(data, Table):
        return data
    if isinstance(data, ot.Sample | ot.PointWithDescription):
        return Table(np.array(data), described_names(data))
    if hasattr(data, "columns"):
        index = list(data.index) if hasattr(data, "index") else None
        return Table(_copy_cells(data), _labels(list(data.columns)), index)
    if hasattr(data, "iloc"):
        return Table(_copy_cells(data), _labels([data.name]), list(data.index))
    if isinstance(data, list | tuple):
        return _copy_rows(data)
    return Table(_copy_cells(data))


def read_table(data: Any, argument: str) -> Table:
    """The data as a table of floats, in which missing cells are NaN."""
    table = copy_table(data)
    for name in table.columns or ():
        if name.startswith("Unnamed: "):
            raise ValueError(
                f"{argument} has a column {name!r}, which looks like a stray index column. "
                "Read the file with index_col=0, or drop that column."
            )
    if table.cells.dtype == float:
        return table
    return replace(table, cells=_parse_cells(table, argument))


def import_hint(cells: Array, expected: int) -> str:
    """A sentence on the bad import that would explain a wrong number of columns, if one does."""
    if cells.ndim != 2:
        return ""
    if cells.shape[1] == 1 < expected:
        return " A single column is the mark of a file read with the wrong separator."
    if cells.shape[1] == expected + 1 and len(cells) > 2 and (np.diff(cells[:, 0]) == 1).all():
        return " The first column counts the rows: it looks like a stray index column."
    return ""


def _labels(labels: list[Any]) -> Names | None:
    if not any(isinstance(label, str | tuple) for label in labels):
        return None
    return tuple("/".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in labels)


def _copy_rows(rows: list[Any] | tuple[Any, ...]) -> Table:
    first = next((row for row in rows if row is not None and not np.isscalar(row)), None)
    if hasattr(first, "iloc"):
        return Table(np.array(_Unreadable("a list of frames or series, instead of one frame")))
    if first is not None:
        absent = np.full(_copy_cells(first).shape, np.nan)
        rows = [absent if _is_absent(row) else row for row in rows]
    return Table(_copy_cells(rows), holds_matrices=isinstance(first, ot.Matrix))


def _is_absent(row: Any) -> bool:
    return row is None or (isinstance(row, float) and np.isnan(row))


@dataclass(frozen=True)
class _Unreadable:
    """Stands for data that is no table at all."""

    description: str
    error: type[Exception] = TypeError


def _copy_cells(data: Any) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        cells = np.array(data, order="C")
    except ValueError:
        return np.array(_Unreadable(_describe_ragged(data), ValueError))
    if cells.dtype.kind in "fiub":
        return cells.astype(float, copy=False)
    if cells.ndim == 0:
        return np.array(_Unreadable(f"an object of type {type(data).__name__}"))
    if cells.dtype.kind not in "OUS":
        return np.array(_Unreadable(f"cells of type {cells.dtype}"))
    return cells


def _describe_ragged(rows: Any) -> str:
    shapes = [np.array(row, dtype=object).shape for row in rows]
    row = next((row for row, shape in enumerate(shapes) if shape != shapes[0]), None)
    if row is None:
        return "rows whose entries differ in length"
    return f"shape {shapes[row]} in row {row} but {shapes[0]} in row 0"


def _parse_cells(table: Table, argument: str) -> Array:
    if table.cells.ndim == 0:
        fault = table.cells.item()
        raise fault.error(
            f"{argument} must be an ot.Sample, an array, nested lists or a frame of real numbers; "
            f"got {fault.description}."
        )
    numbers = np.empty(table.cells.shape)
    for place, cell in np.ndenumerate(table.cells):
        try:
            numbers[place] = np.nan if str(cell).strip().lower() in _MISSING else float(cell)
        except (TypeError, ValueError):
            column = place[1] if len(place) > 1 else 0
            name = table.columns[column] if table.columns else column
            raise ValueError(
                f"{argument} must hold numbers, but row {place[0]}, column {name!r} holds the "
                f"text {str(cell)[:60]!r}.{_text_hint(str(cell), place[0])}"
            ) from None
    return numbers


def _text_hint(text: str, row: int) -> str:
    if re.fullmatch(r"\s*[-+]?\d*,\d+([eE][-+]?\d+)?\s*", text):
        return " That looks like a decimal comma: read the file with decimal=','."
    if re.search(r"\d[,;\s]+[-+.\d]", text):
        return " Several numbers in one column are the mark of the wrong separator."
    return " Was a header read as data?" if row == 0 else ""
