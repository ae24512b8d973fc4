"""What a result file holds, as plain data: entries that refer to arrays and to each other."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Manifest = dict[str, Any]
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Entry:
    """Its fields hold None, numbers, text, arrays, other entries, or tuples of these."""

    kind: str
    fields: dict[str, Any]


class Refusal(Exception):
    """A whole file that cannot be used. The message follows the path."""


def flatten(root: Entry) -> tuple[Manifest, Arrays]:
    """List each entry once, after those that it refers to, and name each array once."""
    objects: list[dict[str, Any]] = []
    arrays: Arrays = {}
    references: dict[int, dict[str, Any]] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, tuple):
            return [encode(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if not isinstance(value, Entry | np.ndarray):
            return value
        if id(value) not in references:
            references[id(value)] = add(value)
        return references[id(value)]

    def add(value: Entry | np.ndarray) -> dict[str, Any]:
        if isinstance(value, np.ndarray):
            name = f"arrays/{len(arrays)}.npy"
            arrays[name] = value
            return {"array": name}
        fields = {name: encode(field) for name, field in value.fields.items()}
        objects.append({"kind": value.kind, "fields": fields})
        return {"object": len(objects) - 1}

    return {"root": encode(root), "objects": objects}, arrays


def link(manifest: Manifest, array: Callable[[str], np.ndarray]) -> Entry:
    """The inverse of `flatten`, given the array of each name."""
    objects: dict[int, Entry] = {}
    for index, entry in enumerate(manifest["objects"]):
        fields = {name: resolve(field, objects, array) for name, field in entry["fields"].items()}
        objects[index] = Entry(entry["kind"], fields)
    return resolve(manifest["root"], objects, array)


def resolve(encoded: Any, objects: dict[int, Any], array: Callable[[str], np.ndarray]) -> Any:
    """The value that this JSON stands for."""
    match encoded:
        case list():
            return tuple(resolve(item, objects, array) for item in encoded)
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"array": str(name)}:
            return array(name)
        case {"object": int(index)} if index in objects:
            return objects[index]
        case dict():
            raise ValueError(f"{encoded} is no number, array or earlier object.")
    return encoded
