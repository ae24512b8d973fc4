"""Groups of inputs, from the user's lists of names and indices to trees of columns."""

from collections.abc import Iterator, Set
from numbers import Integral
from typing import Any, TypeAlias

#: As the user gave it: inputs by name or index, and further groups.
Members: TypeAlias = tuple["int | str | Members", ...]
#: Columns alone, or two or more groups alone.
Group: TypeAlias = tuple["int | Group", ...]


def frozen_members(members: Any, argument: str) -> Members:
    """Nested sequences of names and indices, as tuples."""
    is_sequence = hasattr(members, "__len__") and not isinstance(members, str | bytes | Set | dict)
    if not is_sequence:
        raise TypeError(f"{argument} must be a list of input names or indices, got {members!r}.")
    if len(members) == 0:
        raise ValueError(f"{argument} must hold at least one input, got an empty list.")
    return tuple(_frozen(member, f"{argument}[{place}]") for place, member in enumerate(members))


def resolved(members: Members, names: tuple[str, ...], argument: str) -> tuple[Group, ...]:
    """One group for each member. No input may be unknown or stand twice."""
    groups = tuple(_group(member, names, argument) for member in members)
    seen = set()
    for column in columns(groups):
        if column in seen:
            raise ValueError(
                f"Each input may stand only once in {argument}, but {names[column]!r} "
                f"(index {column}) stands more than once."
            )
        seen.add(column)
    return groups


def columns(group: Group) -> list[int]:
    """All the inputs of a group, in the order given."""
    return list(_leaves(group))


def with_coordinates(group: Group, owners: list[int]) -> Group:
    """The group with all the coordinates of each input in place of that input."""
    if subgroups(group):
        return tuple(with_coordinates(part, owners) for part in subgroups(group))
    return tuple(place for one in group for place, owner in enumerate(owners) if owner == one)


def other_columns(group: Group, dimension: int) -> Group:
    return tuple(sorted(set(range(dimension)).difference(columns(group))))


def subgroups(group: Group) -> tuple[Group, ...]:
    """The groups that this one is made of; none if it is made of inputs."""
    return tuple(member for member in group if isinstance(member, tuple))


def is_nested(member: int | str | Members) -> bool:
    """Whether this is a group that holds groups."""
    return isinstance(member, tuple) and any(isinstance(part, tuple) for part in member)


def _frozen(member: Any, argument: str) -> int | str | Members:
    if isinstance(member, str):
        return str(member)
    if isinstance(member, Integral) and not isinstance(member, bool):
        return int(member)
    if not hasattr(member, "__len__"):
        raise TypeError(f"{argument} must be an input's name or index, got {member!r}.")
    return frozen_members(member, argument)


def _group(member: int | str | Members, names: tuple[str, ...], argument: str) -> Group:
    if not isinstance(member, tuple):
        return (_column(member, names, argument),)
    parts = tuple(_group(part, names, argument) for part in member)
    if not is_nested(member):
        return tuple(columns(parts))
    return parts if len(parts) > 1 else parts[0]


def _column(member: int | str, names: tuple[str, ...], argument: str) -> int:
    if isinstance(member, int):
        if not 0 <= member < len(names):
            raise ValueError(
                f"The indices in {argument} must be from 0 to {len(names) - 1}, got {member}."
            )
        return member
    if names.count(member) != 1:
        known = ", ".join(map(repr, names[:30])) + ", ..." * (len(names) > 30)
        raise ValueError(
            f"Each name in {argument} must be that of one input ({known}), got {member!r}."
        )
    return names.index(member)


def _leaves(group: Group) -> Iterator[int]:
    for member in group:
        yield from _leaves(member) if isinstance(member, tuple) else (member,)
