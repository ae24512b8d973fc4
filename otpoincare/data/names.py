"""Names of columns, and the one rule by which labels are matched to them.

Labels that spell the names give the order. Default labels say nothing, so their columns are taken
in order. Other labels that spell no name are strays: their columns are taken in order too, but the
caller must confirm that by their values. Any other table is refused, with its labels.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from otpoincare.core.arrays import Indices
from otpoincare.data.spelling import Vocabulary, split_unit

Names = tuple[str, ...]

_DEFAULT_NAME = re.compile(r"(X|v|data_)(\d+)|")
_DIGITS = re.compile(r"\d+")


class Match(NamedTuple):
    """The column of each name, whether the labels gave it, and the columns with stray labels."""

    order: Indices
    is_by_name: bool = False
    strays: tuple[int, ...] = ()


def listing(items: Sequence[Any] | Indices, limit: int = 20) -> str:
    """The first items, for a message."""
    shown = ", ".join(str(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def numbered_names(prefix: str, count: int) -> Names:
    return tuple(f"{prefix}{index}" for index in range(count))


def derivative_names(inputs: Sequence[str], outputs: Sequence[str]) -> Names:
    return tuple(f"d{output}/d{name}" for output in outputs for name in inputs)


def described_names(described: Any) -> Names | None:
    """The description of an OpenTURNS object, unless OpenTURNS made it up.

    Its defaults count from 0, so "X1", "X2", "X3" are the user's own.
    """
    names = tuple(described.getDescription())
    matches = [_DEFAULT_NAME.fullmatch(name) for name in names]
    is_default = all(matches) and any(match and match[2] in ("0", None) for match in matches)
    return None if is_default or not names else names


def is_default(names: Names) -> bool:
    """Whether these are the names that OpenTURNS gives by itself, as a frame may inherit them."""
    return any(names == numbered_names(prefix, len(names)) for prefix in ("X", "v", "y", "data_"))


def differ_in_numbers(labels: Names) -> bool:
    """Whether the labels are one text with several numbers in it, in any order."""
    patterns = {_DIGITS.sub("0", label) for label in labels}
    return len(patterns) == 1 and "0" in patterns.pop()


def is_numbered(labels: Names) -> bool:
    """Whether the labels only count the columns, as "g1", "g2", "g3" do."""
    numbers = ([int(digits) for digits in _DIGITS.findall(label)] for label in labels)
    return differ_in_numbers(labels) and all(a < b for a, b in pairwise(numbers))


def match_labels(labels: Names | None, names: Names, argument: str) -> Match:
    """Apply the rule to as many labels as there are names."""
    in_order = np.arange(len(names))
    if labels is None or labels == names:
        return Match(in_order, labels is not None)
    places = _places(labels, names)
    _check_units(labels, names, places, argument)
    if set(places) == set(range(len(names))):
        return Match(np.argsort(np.array(places)), True)
    if is_default(labels) or is_default(names):
        return Match(in_order)
    if not _are_in_place(places):
        raise ValueError(
            f"The columns of {argument} ({listing(labels)}) cannot be matched by name to "
            f"({listing(names)}): some names agree, in another order, and others are missing or "
            "repeated. Rename the columns, or pass a plain array in the expected order."
        )
    # OpenTURNS makes up a name for each marginal that has none, beside those that have one.
    strays = [
        column
        for column, place in enumerate(places)
        if place is None and not (_DEFAULT_NAME.fullmatch(names[column]) and "X0" in names)
    ]
    return Match(in_order, False, () if is_numbered(labels) else tuple(strays))


def describe_strays(labels: Names, names: Names, strays: Sequence[int], argument: str) -> str:
    """The sentence that tells what stray labels were taken for."""
    return (
        f"The labels ({listing([labels[column] for column in strays])}) of {argument} match no "
        f"name, and were taken in order for ({listing([names[column] for column in strays])})."
    )


def is_reordered(labels: Names, names: Names) -> bool:
    """Whether some column bears the name of another place."""
    return not _are_in_place(_places(labels, names))


def _places(labels: Names, names: Names) -> Sequence[int | None]:
    return range(len(names)) if labels == names else list(map(Vocabulary(names).find, labels))


def _are_in_place(places: Sequence[int | None]) -> bool:
    return all(place in (None, column) for column, place in enumerate(places))


def _check_units(labels: Names, names: Names, places: Sequence[int | None], argument: str) -> None:
    for label, place in zip(labels, places, strict=True):
        if place is None:
            continue
        (stem, unit), expected = split_unit(label), split_unit(names[place])[1]
        # The brackets of "T (inlet)" are part of the name in "T (inlet) [K]".
        if unit and expected and expected not in (unit, split_unit(stem)[1]):
            raise ValueError(
                f"The column {label!r} of {argument} has another unit than {names[place]!r}. "
                "Convert the column if they differ, and give both the same label."
            )
