"""From objects to entries and back, by the schema. Fields are checked in both directions."""

from typing import Any

import numpy as np
import openturns as ot

from otpoincare.storage.entries import Entry, Refusal
from otpoincare.storage.schema import KINDS, kind_of


def encode(root: Any) -> Entry:
    """The entry of an object. What it holds twice becomes one entry."""
    # Holding each object keeps its id from being given to another.
    seen: dict[int, tuple[Entry, Any]] = {}

    def visit(value: Any, place: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return value
        if isinstance(value, tuple):
            return tuple(visit(item, place) for item in value)
        if id(value) not in seen:
            seen[id(value)] = describe(value, place), value
        return seen[id(value)][0]

    def describe(value: Any, place: str) -> Entry:
        if isinstance(value, ot.DistributionImplementation):
            value = ot.Distribution(value)
        kind = kind_of(value)
        if kind is None:
            raise TypeError(
                f"{place} cannot be saved: expected a number, text, a numerical array, a tuple, a "
                f"distribution or a record class with a name of its own, got a "
                f"{type(value).__name__}."
            )
        stored = kind.stored(value)
        if problems := kind.problems(stored):
            raise TypeError(f"{place} cannot be saved: {'; '.join(problems)}.")
        if kind.name == "extension":
            pairs = [(name, visit(part, f"{place}.{name}")) for name, part in stored["attributes"]]
            return Entry(kind.name, {**stored, "attributes": tuple(pairs)})
        return Entry(kind.name, {name: visit(v, f"{place}.{name}") for name, v in stored.items()})

    return visit(root, type(root).__name__)


def decode(root: Entry) -> Any:
    """The object of an entry. An entry that is referred to twice becomes one object."""
    built: dict[Entry, Any] = {}

    def visit(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(visit, value))
        if not isinstance(value, Entry):
            return value
        if value not in built:
            built[value] = _build(value.kind, {name: visit(v) for name, v in value.fields.items()})
        return built[value]

    return visit(root)


def _build(name: str, stored: dict[str, Any]) -> Any:
    """By the first row of this kind that the fields fit."""
    rows = [(kind.problems(stored), kind) for kind in KINDS if kind.name == name]
    if not rows:
        raise Refusal(f"holds an entry of unknown kind {name!r}. Upgrade otpoincare.")
    problems, kind = min(rows, key=lambda row: len(row[0]))
    if problems:
        is_newer = stored.keys() - kind.fields.keys()
        advice = "It is damaged" + (", or needs a later otpoincare." if is_newer else ".")
        raise Refusal(f"holds an invalid {name!r}: {'; '.join(problems)}. {advice}")
    return kind.build(stored)
