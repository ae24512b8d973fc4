"""The base of everything that a result file can hold."""

from functools import cached_property
from typing import ClassVar


class Record:
    """A frozen dataclass that is fully described by its fields.

    Fields hold arrays, numbers, strings, None, distributions, other records or tuples of these.
    Anything derived is a ``cached_property``. The package's records are stored as
    ``storage/schema.py`` says. A user's are stored under their own class and field names.
    """

    #: The subclasses defined outside the package, by name.
    extensions: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("otpoincare."):
            Record.extensions.setdefault(cls.__name__, cls)


def forget_derived(item: object) -> None:
    """Free what a record and those inside it have cached. It comes back on demand."""
    if isinstance(item, tuple):
        for part in item:
            forget_derived(part)
    elif isinstance(item, Record):
        for name, part in list(vars(item).items()):
            if isinstance(getattr(type(item), name, None), cached_property):
                del vars(item)[name]
            else:
                forget_derived(part)
