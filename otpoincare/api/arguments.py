"""Checks of the arguments of public methods."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import openturns as ot

from otpoincare.data.names import listing


def check_type(value: Any, kind: type, argument: str, expected: str) -> None:
    """Refuse what is neither None nor of this kind."""
    if value is not None and not isinstance(value, kind):
        got = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise TypeError(f"{argument} must be {expected}, got {got}.")


def checked_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must be a number strictly between 0 and 1, got {level!r}.")
    return float(level)


def checked_position(value: Any, names: Sequence[str], argument: str) -> int:
    """The place in `names` of an index or a name."""
    if isinstance(value, str) and value in names:
        return names.index(value)
    if isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < len(names):
        return int(value)
    raise ValueError(
        f"{argument} must be from 0 to {len(names) - 1}, or a name ({listing(names)}); "
        f"got {value!r}."
    )


def drawn_seed() -> int:
    """A seed for NumPy that follows ``ot.RandomGenerator``."""
    return int(ot.RandomGenerator.IntegerGenerate(1, 2**31 - 1)[0])
