"""Pairing the rows of several tables."""

from dataclasses import replace

from otpoincare.data.names import listing
from otpoincare.data.tables import Table


def align_rows(table: Table, inputs: Table, argument: str) -> Table:
    """The table with its rows in the order of the inputs."""
    size, shape = len(inputs.cells), table.cells.shape
    if shape[:1] != (size,):
        hint = " Is it transposed?" if size in shape else ""
        raise ValueError(
            f"{argument} must have {size} rows, as inputSample has; got shape {shape}.{hint}"
        )
    if table.index is None or inputs.index is None or table.index == inputs.index:
        return table
    # An index 0, 1, 2... may label the runs, or may be one that pandas made up.
    is_made_up = list(range(size)) in (table.index, inputs.index)
    has_same_labels = set(table.index) == set(inputs.index)
    if is_made_up and not has_same_labels:
        return table
    if is_made_up or not has_same_labels or len(set(table.index)) < size:
        raise ValueError(
            f"The row index of {argument} ({listing(table.index, 5)}) differs in labels or order "
            f"from that of inputSample ({listing(inputs.index, 5)}). Pair the rows by label with "
            ".loc[inputSample.index], or by position with .reset_index(drop=True)."
        )
    places = {label: row for row, label in enumerate(table.index)}
    return replace(table, cells=table.cells[[places[label] for label in inputs.index]])


def check_same_order(outputs: Table, gradients: Table) -> None:
    """Refuse frames that order the same runs differently, when the inputs have no index to say."""
    first, second = outputs.index, gradients.index
    if first and second and first != second and set(first) == set(second):
        raise ValueError(
            f"The row indices of outputSample ({listing(first, 5)}) and gradientSample "
            f"({listing(second, 5)}) differ in order, and inputSample has none. Put both in the "
            "order of inputSample."
        )
