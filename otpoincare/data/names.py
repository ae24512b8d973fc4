"""Names of columns, and the matching of one list of names to another."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from otpoincare.core.arrays import Indices

Names = tuple[str, ...]

_DEFAULT_NAME = re.compile(r"(X|v|data_)(\d+)|")


def listing(items: Sequence[Any] | Indices, limit: int = 20) -> str:
    """The first items, for a message."""
    shown = ", ".join(str(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def numbered_names(prefix: str, count: int) -> Names:
    return tuple(f"{prefix}{index}" for index in range(count))


def described_names(described: Any) -> Names | None:
    """The description of an OpenTURNS object, unless OpenTURNS made it up.

    Its defaults count from 0, so "X1", "X2", "X3" are the user's own.
    """
    names = tuple(described.getDescription())
    matches = [_DEFAULT_NAME.fullmatch(name) for name in names]
    is_default = all(matches) and any(match and match[2] in ("0", None) for match in matches)
    return None if is_default or not names else names


def match_columns(columns: Names | None, names: Names, argument: str) -> Indices | None:
    """The column that holds each name, or None if the labels do not say."""
    if columns is None:
        return None
    return _order(_places(columns, names), columns, names, argument)


def is_reordered(columns: Names, names: Names) -> bool:
    """Whether some column bears the name of another place."""
    return not _are_in_place(_places(columns, names))


def match_derivatives(
    columns: Names | None, inputs: Names, outputs: Names, argument: str
) -> Indices | None:
    """The column of each derivative, output by output, from labels such as "dy/dx1" or "d_x1"."""
    if columns is None:
        return None
    input_places, output_places = _Mentions(inputs), _Mentions(outputs)
    seen: Counter[int] = Counter()
    places: list[int | None] = []
    for label in columns:
        column, remainder = input_places.find(label)
        if column is None:
            places.append(None)
            continue
        output, _ = output_places.find(remainder)
        places.append((seen[column] if output is None else output) * len(inputs) + column)
        seen[column] += 1
    expected = tuple(f"d{output}/d{name}" for output in outputs for name in inputs)
    return _order(places, columns, expected, argument)


def _places(columns: Names, names: Names) -> list[int | None]:
    """The place of each column's label among the names, whatever its case and padding."""
    if columns == names:
        return list(range(len(names)))
    spellings = [name.strip().casefold() for name in names]
    if len(set(spellings)) < len(set(names)):  # Case tells some names apart.
        spellings, labels = list(names), [label.strip() for label in columns]
    else:
        labels = [label.strip().casefold() for label in columns]
    places = {name: place for place, name in enumerate(spellings)}
    return [places.get(label) for label in labels]


def _are_in_place(places: list[int | None]) -> bool:
    return all(place in (None, column) for column, place in enumerate(places))


def _order(places: list[int | None], columns: Names, names: Names, argument: str) -> Indices | None:
    """Invert the places of the columns. Where only some are known, those must be in place."""
    if set(places) == set(range(len(names))):
        return np.argsort(np.array(places))
    if _are_in_place(places):
        return None
    raise ValueError(
        f"The columns of {argument} ({listing(columns)}) cannot be matched by name to "
        f"({listing(names)}): some names agree, in another order, and others are missing or "
        "repeated. Rename the columns, or pass a plain array in the expected order."
    )


class _Mentions:
    """Finds a name in a label, as a whole word or after the "d" of a derivative."""

    def __init__(self, names: Names) -> None:
        folded = Counter(name.lower() for name in names)
        self._exact = {name: place for place, name in enumerate(names) if names.count(name) == 1}
        self._folded = {n.lower(): p for p, n in enumerate(names) if folded[n.lower()] == 1}

    def find(self, label: str) -> tuple[int | None, str]:
        """The place of the last name in the label (the longest, of several), and the other text."""
        breaks = [index for index, letter in enumerate(label) if not letter.isalnum()]
        starts = [0] + [i + 1 for i, letter in enumerate(label) if letter == "d" or i in breaks]
        for stop in [len(label), *reversed(breaks)]:
            for start in starts:
                word = label[start:stop]
                place = self._exact.get(word, self._folded.get(word.lower()))
                if word and place is not None:
                    return place, f"{label[:start].removesuffix('d')} {label[stop:]}"
        return None, label
