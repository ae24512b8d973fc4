"""Recognising a number of the law in a table that was printed, or kept in single precision."""

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask

#: The shares of the spacing that round-off, one or two digits, and more digits may account for.
_ROUND_OFF, _FEW_DIGITS, _MORE_DIGITS = 1e-5, 0.02, 0.25
#: A few operations in single precision move a number by this share of itself.
_SINGLE = 4 * float(np.finfo(np.float32).eps)


def is_rounding(values: Array, exact: Array | float, spacing: Array | float) -> Mask:
    """Which values are the exact numbers, as far as their own digits go.

    `spacing` is a distance that would be a real difference, such as that to the next level.
    """
    gaps, sizes = np.abs(values - exact), np.abs(exact)
    is_close = gaps <= _ROUND_OFF * spacing + 1e-12 * sizes
    magnitudes = 10 ** np.floor(np.log10(np.where(sizes > 0, sizes, np.nan)))
    for digits in range(1, 9):
        unit, blur = magnitudes / 10 ** (digits - 1), _SINGLE * sizes
        is_printed = np.abs(values - unit * np.round(values / unit)) <= blur
        share = _FEW_DIGITS if digits < 3 else _MORE_DIGITS
        is_close |= is_printed & (gaps <= np.minimum(unit / 2 + blur, share * spacing))
    return is_close


def find_levels(column: Array, levels: Array) -> Indices:
    """The place among the increasing levels of each value, or −1 where it is a rounding of none."""
    places = np.searchsorted((levels[1:] + levels[:-1]) / 2, column)
    rows = np.flatnonzero(levels[places] != column)
    if len(rows):
        steps = np.diff(levels, prepend=-np.inf, append=np.inf)
        spacings = np.minimum(steps[:-1], steps[1:]) if len(levels) > 1 else np.abs(levels)
        nearest = places[rows]
        places[rows[~is_rounding(column[rows], levels[nearest], spacings[nearest])]] = -1
    return places


def number_text(number: float) -> str:
    """The shortest text that tells this number from every other."""
    return repr(float(number)).removesuffix(".0")
