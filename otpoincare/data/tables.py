"""Samples, arrays, lists and frames as one kind of table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import openturns as ot
from numpy.typing import NDArray

from otpoincare.core.limits import check_sample
from otpoincare.data.cells import read_numbers
from otpoincare.data.names import Names, described_names, listing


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
        The row labels of a frame or series, or the labels of one point.
    holds_matrices
        The rows came as OpenTURNS matrices, which have a row for each input.
    declared
        The categories of each column that is a pandas Categorical, in their own order.
    """

    cells: NDArray[Any]
    columns: Names | None = None
    index: list[Any] | None = None
    holds_matrices: bool = False
    declared: dict[int, list[Any]] = field(default_factory=dict)


def check_size(inputs: Any) -> None:
    """Refuse an input sample past the limits, without copying it."""
    shape: tuple[int, ...]
    if isinstance(inputs, ot.Sample):
        shape = (inputs.getSize(), inputs.getDimension())
    elif isinstance(inputs, list | tuple) and inputs:
        shape = (len(inputs), *_copy_cells(inputs[0]).shape)
    else:
        shape = getattr(inputs, "shape", ())
    size, dimension = (*shape, 1, 1)[:2]
    check_sample(size, dimension)


def copy_table(data: Any) -> Table:
    """Copy data with its labels. Faults wait for `read_table`, which knows the argument's name."""
    if isinstance(data, Table):
        return data
    if isinstance(data, ot.Sample):
        return Table(np.array(data), described_names(data))
    if (fields := _fields(data)) is not None:
        return _copy_fields(fields)
    if hasattr(data, "columns"):
        index = list(data.index) if hasattr(data, "index") else None
        declared = _declared(getattr(data, "dtypes", ()))
        return Table(_copy_cells(data), as_labels(list(data.columns)), index, declared=declared)
    if isinstance(data, list | tuple):
        return _copy_rows(data)
    table = Table(_copy_cells(data), declared=_declared([getattr(data, "dtype", None)]))
    if hasattr(data, "iloc"):
        return replace(table, columns=as_labels([data.name]), index=list(data.index))
    return table


def open_table(data: Any, argument: str) -> Table:
    """The data as a table whose cells may still hold text."""
    table = copy_table(data)
    for name in table.columns or ():
        if name.startswith("Unnamed: "):
            raise ValueError(
                f"{argument} has a column {name!r}, which looks like a stray index column. "
                "Read the file with index_col=0, or drop that column."
            )
    if table.cells.ndim == 0 and table.cells.dtype == object:
        fault = table.cells.item()
        raise fault.error(
            f"{argument} must be an ot.Sample, an array, nested lists or a frame of real numbers; "
            f"got {fault.description}."
        )
    return table


def read_table(data: Any, argument: str) -> Table:
    """The data as a table of floats, in which missing cells are NaN."""
    table = open_table(data, argument)
    return replace(table, cells=read_numbers(table.cells, table.columns, argument))


def as_columns(table: Table, argument: str) -> Table:
    """The table with two axes, of which the first is for the runs."""
    cells = table.cells[:, None] if table.cells.ndim == 1 else table.cells
    if cells.ndim != 2 or not cells.size:
        raise ValueError(
            f"{argument} must have a row for each run and at least one column; "
            f"got shape {table.cells.shape}."
        )
    return replace(table, cells=cells)


def is_labelled(data: Any) -> bool:
    """Whether the data, or its first row, has labels that `copy_table` would read."""
    if isinstance(data, ot.Sample):
        return described_names(data) is not None
    if _fields(data) is not None or hasattr(data, "columns") or hasattr(data, "iloc"):
        return True
    return isinstance(data, list | tuple) and bool(data) and _fields(data[0]) is not None


def import_hint(cells: NDArray[Any], expected: int) -> str:
    """A sentence on the bad import that would explain a wrong number of columns, if one does."""
    if cells.ndim != 2:
        return ""
    if cells.shape[1] == 1 < expected:
        return " A single column is the mark of a file read with the wrong separator."
    if cells.shape[1] == expected + 1 and len(cells) > 2 and _counts_rows(cells[:, 0]):
        return " The first column counts the rows: it looks like a stray index column."
    return ""


def as_labels(keys: list[Any]) -> Names | None:
    """The keys of columns as text, with the levels of a MultiIndex joined. Numbers are no names."""
    if not any(isinstance(key, str | tuple) for key in keys):
        return None
    return tuple(_join_levels(key) if isinstance(key, tuple) else str(key) for key in keys)


def _join_levels(key: tuple[Any, ...]) -> str:
    # pandas makes up "Unnamed: 2_level_1" for a blank cell of a header.
    levels = [text for text in map(str, key) if text and not text.startswith("Unnamed: ")]
    return "/".join(levels) or str(key[0])


def _counts_rows(column: NDArray[Any]) -> bool:
    return any((column == np.arange(len(column)) + start).all() for start in (0, 1))


def _declared(dtypes: Any) -> dict[int, list[Any]]:
    return {
        column: list(dtype.categories)
        for column, dtype in enumerate(dtypes)
        if hasattr(dtype, "categories")
    }


def _fields(data: Any) -> Mapping[Any, Any] | None:
    """The named parts of a dict, a named tuple, a described point or a structured array."""
    if isinstance(data, Mapping):
        return data
    if isinstance(data, tuple) and hasattr(data, "_fields"):
        return dict(zip(data._fields, data, strict=True))
    if isinstance(data, ot.PointWithDescription) and (names := described_names(data)):
        return dict(zip(names, data, strict=True)) if len(set(names)) == len(data) else None
    if isinstance(data, np.ndarray | np.void) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    return None


def _copy_fields(fields: Mapping[Any, Any]) -> Table:
    """Single cells make one labelled point, and sequences make the columns of a table."""
    if all(np.isscalar(part) or part is None for part in fields.values()):
        return Table(_copy_cells(list(fields.values())), index=list(fields))
    columns = [copy_table(part) for part in fields.values()]
    indices = [column.index for column in columns if column.index is not None]
    shapes = {column.cells.shape for column in columns}
    if len(shapes) > 1 or columns[0].cells.ndim != 1 or any(i != indices[0] for i in indices):
        fault = f"columns ({listing(list(fields))}) that differ in length or index, or are not flat"
        return Table(np.array(_Unreadable(fault, ValueError)))
    return Table(
        np.column_stack([column.cells for column in columns]),
        as_labels(list(fields)),
        indices[0] if indices else None,
        declared={place: each.declared[0] for place, each in enumerate(columns) if each.declared},
    )


def _copy_rows(rows: list[Any] | tuple[Any, ...]) -> Table:
    first = next((row for row in rows if row is not None and not np.isscalar(row)), None)
    if hasattr(first, "iloc"):
        return Table(np.array(_Unreadable("a list of frames or series, instead of one frame")))
    if _fields(first) is not None:
        records = [{} if _is_absent(row) else _fields(row) for row in rows]
        labelled = [record for record in records if record is not None]
        if len(labelled) < len(rows):
            return Table(np.array(_Unreadable("rows of which only some have labels", ValueError)))
        keys = dict.fromkeys(key for record in labelled for key in record)
        return _copy_fields({key: [record.get(key) for record in labelled] for key in keys})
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
    if cells.dtype.kind == "S":
        return cells.astype(str).astype(object)
    # Beside text, NumPy would write the numbers as text too.
    return cells if cells.dtype == object else np.array(data, dtype=object)


def _describe_ragged(rows: Any) -> str:
    shapes = [np.array(row, dtype=object).shape for row in rows]
    row = next((row for row, shape in enumerate(shapes) if shape != shapes[0]), None)
    if row is None:
        return "rows whose entries differ in length"
    return f"shape {shapes[row]} in row {row} but {shapes[0]} in row 0"
