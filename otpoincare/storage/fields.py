"""The terms in which the schema is written: types of field, and kinds of entry."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self, get_type_hints

import numpy as np

#: The length of each named axis, as the arrays of one entry have shown it so far.
Sizes = dict[str, int]

_REQUIRED = object()


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Field:
    """What a stored field may hold, and where the class keeps it.

    Attributes
    ----------
    expected
        The type, in words.
    accepts
        Whether a stored value has that type.
    path
        The attribute, if it is not named as the field. Dots lead into nested dataclasses.
    default
        For an optional field, what its absence stands for.
    write, read
        From the attribute to the stored value, and back.
    """

    expected: str
    accepts: Callable[[Any, Sizes], bool]
    path: str = ""
    default: Any = _REQUIRED
    write: Callable[[Any], Any] = _same
    read: Callable[[Any], Any] = _same

    def at(self, path: str) -> Self:
        return replace(self, path=path)

    def optional(self, default: Any = None) -> Self:
        return replace(self, default=default)

    def converted(self, write: Callable[[Any], Any], read: Callable[[Any], Any]) -> Self:
        return replace(self, write=write, read=read)

    @property
    def is_required(self) -> bool:
        return self.default is _REQUIRED

    def is_default(self, value: Any) -> bool:
        return type(value) is type(self.default) and value == self.default


def instance(types: Any, expected: str) -> Field:
    return Field(expected, lambda value, _: isinstance(value, types))


def listed(item: Field) -> Field:
    def accepts(value: Any, sizes: Sizes) -> bool:
        return isinstance(value, tuple) and all(item.accepts(part, sizes) for part in value)

    return Field(f"a list, each {item.expected}", accepts)


def reals(axes: str) -> Field:
    """An array with these axes, such as ``"n d"``. In an entry, one name has one length."""
    return _array("reals", "fiub", axes.split())


def integers(axes: str) -> Field:
    return _array("integers", "iu", axes.split())


def _array(content: str, dtypes: str, axes: list[str]) -> Field:
    def accepts(value: Any, sizes: Sizes) -> bool:
        return (
            isinstance(value, np.ndarray)
            and value.dtype.kind in dtypes
            and value.ndim == len(axes)
            and value.shape == tuple(map(sizes.setdefault, axes, value.shape))
        )

    return Field(f"an array of {content} ({', '.join(axes)})", accepts)


def under(parent: str, fields: dict[str, Field]) -> dict[str, Field]:
    """The same stored fields, for a class that keeps them in its attribute `parent`."""
    return {name: field.at(f"{parent}.{field.path or name}") for name, field in fields.items()}


class Kind:
    """A row of the schema: how one class is stored.

    A class that is no dataclass of these fields passes `split`, which gives their values by name,
    and `join`, which takes them as keywords.
    """

    def __init__(
        self,
        name: str,
        cls: type,
        split: Callable[[Any], dict[str, Any]] | None = None,
        join: Callable[..., Any] | None = None,
        /,
        **fields: Field,
    ) -> None:
        self.name, self.cls, self.fields = name, cls, fields
        self.paths = {label: field.path or label for label, field in fields.items()}
        self.split, self.join = split, join

    def stored(self, item: Any) -> dict[str, Any]:
        """The stored fields of an instance. An optional one is left out at its default."""
        if self.split:
            values = self.split(item)
        else:
            values = {
                name: self.fields[name].write(attrgetter(path)(item))
                for name, path in self.paths.items()
            }
        return {name: v for name, v in values.items() if not self.fields[name].is_default(v)}

    def build(self, stored: dict[str, Any]) -> Any:
        """The instance with these stored fields, which have no `problems`."""
        values = {
            self.paths[name]: field.read(stored.get(name, field.default))
            for name, field in self.fields.items()
        }
        return self.join(**values) if self.join else _assemble(self.cls, values)

    def problems(self, stored: dict[str, Any]) -> list[str]:
        """The fields that are unknown, missing or of the wrong type, each as a clause."""
        found = [f"field {name!r} is unknown" for name in stored if name not in self.fields]
        sizes: Sizes = {}
        for name, field in self.fields.items():
            if name not in stored:
                found += [f"field {name!r} is missing"] * field.is_required
            elif not field.accepts(stored[name], sizes):
                got = _described(stored[name], sizes)
                found.append(f"field {name!r} must be {field.expected}, got {got}")
        return found


def _assemble(cls: type, values: dict[str, Any]) -> Any:
    """An instance from its attributes by path. Annotations give the classes on the way."""
    arguments, nested = {}, defaultdict[str, dict[str, Any]](dict)
    for path, value in values.items():
        name, _, rest = path.partition(".")
        if rest:
            nested[name][rest] = value
        else:
            arguments[name] = value
    for name, parts in nested.items():
        arguments[name] = _assemble(get_type_hints(cls)[name], parts)
    return cls(**arguments)


def _described(value: Any, sizes: Sizes) -> str:
    if isinstance(value, np.ndarray):
        known = ", ".join(f"{axis} = {size}" for axis, size in sizes.items())
        return f"{value.dtype} {value.shape}" + (f" where {known}" if known else "")
    if isinstance(value, tuple):
        return f"a list of {len(value)}"
    is_plain = value is None or isinstance(value, int | float | str)
    return f"{value!r:.40}" if is_plain else "an object of another kind"
