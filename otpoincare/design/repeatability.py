"""Whether stored values are those of the present model, judged by repeating one run."""

from collections.abc import Callable
from decimal import Decimal

import numpy as np
from scipy.special import stdtrit

from otpoincare.core.arrays import Array

_MOST_REPEATS = 4
#: The chance that one comparison takes a solver with Gaussian noise for another model.
_RISK = 1e-4
#: The share of an output's range by which the same solver may differ between two machines.
_PORTABILITY = 1e-6
#: Values with fewer digits than this are counts or flags, and were not rounded.
_FEWEST_DIGITS = 4
_MOST_DIGITS = 12


def typical_row(values: Array) -> int:
    """The row of the median among the distinct values (n, q), and of a failed run only if all are.

    Another model may share a plateau such as zero, and an extreme may be a solver's accident.
    """
    rows = np.flatnonzero(np.isfinite(values).all(axis=1))
    if not len(rows):
        return 0
    distinct = np.unique(values[rows], axis=0, return_index=True)[1]
    return int(rows[distinct[len(distinct) // 2]])


def is_repeatable(values: Array, row: int, repeat: Callable[[], Array]) -> bool:
    """Whether `repeat` gives that row of the stored values (n, q), up to the solver's noise.

    One call settles it if the values agree. Otherwise more calls measure the noise, and the stored
    value must lie in Student's prediction interval. A solver without noise is told apart in two.
    """
    stored = values[row]
    if not np.isfinite(stored).all():
        return not np.isfinite(repeat()).all()
    tolerance = _resolution(values[np.isfinite(values).all(axis=1)], stored)
    repeats = np.empty((0, len(stored)))
    for count in range(1, _MOST_REPEATS + 1):
        repeats = np.vstack([repeats, repeat()])
        if not np.isfinite(repeats).all():
            return False
        gap = np.abs(stored - repeats.mean(axis=0))
        if count == 1:
            if (gap <= tolerance).all():
                return True
            continue
        # Two equal repeats only show that the noise is below the resolution.
        variance = repeats.var(axis=0, ddof=1) + tolerance**2 / 12
        deviation = np.sqrt(variance * (1 + 1 / count))
        if (gap <= 2 * deviation).all():
            return True
        if (gap > stdtrit(count - 1, 1 - _RISK / 2 / len(stored)) * deviation).any():
            return False
    return True


def _resolution(values: Array, stored: Array) -> Array:
    """For each output, the last digit that the solver prints, or what a change of machine moves."""
    digits = [max(map(_digits, column)) for column in values[:100].T.tolist()]
    leading = [Decimal(value).adjusted() for value in stored.tolist()]
    last_digit = 10.0 ** (np.array(leading) + 1 - np.clip(digits, _FEWEST_DIGITS, _MOST_DIGITS))
    return np.asarray(last_digit * (stored != 0) + _PORTABILITY * np.ptp(values, axis=0))


def _digits(value: float) -> int:
    return len(Decimal(repr(value)).normalize().as_tuple().digits)
