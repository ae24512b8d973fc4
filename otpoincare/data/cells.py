"""Cells as numbers, and the bad imports that text in them betrays."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from otpoincare.core.arrays import Array

_MISSING = {"", "none", "na", "n/a", "#n/a", "<na>"}


def as_number(cell: Any) -> float | None:
    """NaN for a missing cell, and None for text."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan if str(cell).strip().lower() in _MISSING else None


def as_numbers(cells: NDArray[Any]) -> Array | None:
    """None if some cell holds text."""
    try:
        return cells.astype(float, copy=False)
    except (TypeError, ValueError):
        numbers = [as_number(cell) for cell in cells.flat]
    return None if None in numbers else np.array(numbers, float).reshape(cells.shape)


def read_numbers(cells: NDArray[Any], names: Sequence[str] | None, argument: str) -> Array:
    """The cells as floats. Text is refused, with its place and its likely cause."""
    numbers = as_numbers(cells)
    if numbers is not None:
        return numbers
    place, cell = next(each for each in np.ndenumerate(cells) if as_number(each[1]) is None)
    column = place[1] if len(place) > 1 else 0
    raise ValueError(
        describe_text(str(cell), place[0], names[column] if names else column, argument)
    )


def describe_text(text: str, row: int, column: str | int, argument: str) -> str:
    """The message for text where a number should be."""
    return (
        f"{argument} must hold numbers, but row {row}, column {column!r} holds the text "
        f"{text[:60]!r}.{_text_hint(text, row)}"
    )


def _text_hint(text: str, row: int) -> str:
    if re.fullmatch(r"\s*[-+]?\d*,\d+([eE][-+]?\d+)?\s*", text):
        return " That looks like a decimal comma: read the file with decimal=','."
    if re.search(r"\d[,;\s]+[-+.\d]|[;\t]", text):
        return " Several cells in one column are the mark of the wrong separator."
    return " Was a header read as data?" if row == 0 and text[:1].isalpha() else ""
