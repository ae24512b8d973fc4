"""Pairing the rows of several tables, by the rule that holds for all labels."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from otpoincare.data.names import listing
from otpoincare.data.tables import Table

_Index = list[Any]


def align_rows(inputs: Table, tables: dict[str, Table]) -> dict[str, Table]:
    """The tables, by argument, with their rows in the order of the inputs."""
    size, reference = len(inputs.cells), inputs.index
    # The indices of the tables that are paired by position, which must not contradict each other.
    unmoved = {} if reference is None else {"inputSample": reference}
    aligned = dict(tables)
    for argument, table in tables.items():
        is_partial = argument == "gradientSample"
        if reference and table.index and _labels_the_runs(table.index, reference, is_partial):
            aligned[argument] = _reindex(table, table.index, reference)
            continue
        _check_size(table, size, argument)
        if table.index is not None:
            for other, index in unmoved.items():
                if not _agree(table.index, index):
                    raise ValueError(_describe(argument, table.index, other, index, reference))
            unmoved[argument] = table.index
    return aligned


def _labels_the_runs(index: _Index, reference: _Index, is_partial: bool) -> bool:
    """Whether each label of the index is that of one run, and no run is missing unless it may."""
    # An index 0, 1, 2... may label the runs, or may be one that pandas made up.
    if index == reference or _is_default(index):
        return False
    labels, runs = set(index), set(reference)
    if len(labels) < len(index) or len(runs) < len(reference):
        return False
    return (is_partial and labels < runs) or (labels == runs and not _is_default(reference))


def _reindex(table: Table, index: _Index, reference: _Index) -> Table:
    rows = {label: row for row, label in enumerate(reference)}
    cells = np.full((len(reference), *table.cells.shape[1:]), np.nan)
    cells[[rows[label] for label in index]] = table.cells
    return replace(table, cells=cells, index=reference)


def _check_size(table: Table, size: int, argument: str) -> None:
    shape = table.cells.shape
    if shape[:1] == (size,):
        return
    hint = " Is it transposed?" if size in shape else ""
    if not hint and argument == "gradientSample":
        hint = " Give a row of NaN to each run without a gradient, as .reindex does."
    raise ValueError(
        f"{argument} must have {size} rows, as inputSample has; got shape {shape}.{hint}"
    )


def _agree(first: _Index, second: _Index) -> bool:
    """A made-up index says nothing against another, unless that one shows that rows have moved."""
    return (
        first == second
        or (_is_default(first) and _is_increasing(second))
        or (_is_default(second) and _is_increasing(first))
    )


def _is_default(index: _Index) -> bool:
    return index == list(range(len(index)))


def _is_increasing(index: _Index) -> bool:
    try:
        return all(a < b for a, b in pairwise(map(_natural, index)))
    except TypeError:  # Labels of several types have no order.
        return False


def _natural(label: Any) -> Any:
    """A key that puts "run9" before "run10"."""
    if isinstance(label, tuple):
        return tuple(map(_natural, label))
    if isinstance(label, str):
        return [int(x) if k % 2 else x for k, x in enumerate(re.split(r"(\d+)", label))]
    return label


def _describe(
    argument: str, index: _Index, other: str, other_index: _Index, reference: _Index | None
) -> str:
    first, second = (listing(list(map(repr, each)), 5) for each in (index, other_index))
    if reference is None:
        return (
            f"The row indices of {other} ({second}) and {argument} ({first}) differ in order, and "
            "inputSample has none. Put both in the order of inputSample, with the same index."
        )
    return (
        f"The row index of {argument} ({first}) differs in labels or order from that of {other} "
        f"({second}). Pair the rows by label with .loc[inputSample.index], or by position with "
        ".to_numpy()."
    )
