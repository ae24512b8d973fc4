"""Constant factors between the columns of the gradients and the derivatives of the values.

The factors are the coefficients of a regression of the values on what each column implies. The
kernel that weighs this regression is tuned on the corrected gradients, so the two alternate.
"""

from collections.abc import Iterator
from math import log

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.selection.screening.pilot import Excerpt, Pilot, whitened_regression

#: A free factor must halve the sum of squares, and stand about this many standard errors from 1.
_SIGNIFICANCE = 4.0
#: The most leave-one-out error that a mild and a gross correction may leave, as a share.
_MILD_SHARE, _GROSS_SHARE = 0.5, 0.9
#: A gross correction changes the gradients by this share of their size. Steep functions mimic less.
_GROSS_CHANGE = 0.9
#: Oscillations mimic a factor near 0, but they leave more than this relative error.
_EXPLAINED = 0.5
#: Kriging resolves neither a relative error below this, nor a factor so close to 1.
_RESOLUTION = 1e-4
_ROUNDS = 4
#: Factors that are accepted are estimated again on about this many values and slopes.
_FINAL_SIZE = 2000


def learn_factors(runs: Excerpt, given: Pilot, scales: Array) -> Array:
    """What to multiply each column by: exactly 1 without strong evidence.

    `given` is fitted to some of the runs as they are. `scales` are the factors that gradients with
    respect to the standard coordinates would need.
    """
    sample, ones = given.excerpt, np.ones(len(scales))
    # A gross factor spoils the tuning, but not a regression under a kernel that is not tuned.
    lengths, noises = 2 * np.sqrt(len(ones)) * ones, np.r_[1e-4, 1e-3 * ones / len(ones)]
    factors = _select(*whitened_regression(sample, _columns(sample), lengths, noises), scales)
    is_far = ((factors < 0.5) | (factors > 2)).any()
    pilot = Pilot.fit(sample.scaled(factors)) if is_far else given
    factors, pilot = _alternate(sample, pilot, scales)
    if (factors == 1).all() or not _is_convincing(factors, pilot, given):
        return ones
    larger = runs.thinned(_FINAL_SIZE // (1 + len(ones)))
    return _select(*pilot.regression(larger, _columns(larger)), scales)


def _alternate(runs: Excerpt, pilot: Pilot, scales: Array) -> tuple[Array, Pilot]:
    for _ in range(_ROUNDS):
        factors = _select(*pilot.regression(runs, _columns(runs)), scales)
        if (factors == 1).all():
            break
        before, pilot = pilot.error, pilot.refit(runs.scaled(factors))
        if pilot.error > 0.8 * before:
            break
    return factors, pilot


def _is_convincing(factors: Array, corrected: Pilot, given: Pilot) -> bool:
    """Whether the values are now predicted clearly better than before, and than without gradients.

    A factor on exact gradients can stand in for a jump, but then values alone do as well.
    """
    before, after = given.excerpt.gradients, given.excerpt.gradients * factors
    size = max(np.linalg.norm(before), np.linalg.norm(after))
    is_gross = np.linalg.norm(after - before) > _GROSS_CHANGE * size
    share = _GROSS_SHARE if is_gross else _MILD_SHARE
    if corrected.error > min(share * given.error, _EXPLAINED):
        return False
    alone = Pilot.fit(given.excerpt, has_slopes=False)
    return corrected.error < max(share * alone.error, _RESOLUTION)


def _columns(runs: Excerpt) -> Array:
    """The gradients (d, n, d) with one column kept in each table."""
    return runs.gradients * np.eye(len(runs.inputs))[:, None]


def _select(values: Array, implied: Array, scales: Array) -> Array:
    """The factors with the least sum of squares, once their number is paid for."""
    size = len(values)

    def cost(candidate: tuple[float, Array]) -> float:
        choices, factors = candidate
        squares = np.sum((values - implied @ factors) ** 2) + 1e-20 * (values @ values) + 1e-300
        return log(squares) + choices * max(log(2), _SIGNIFICANCE**2 / (size - choices))

    factors = min(_candidates(values, implied, scales), key=cost)[1]
    return np.where(implied.any(axis=0) & (np.abs(factors - 1) > _RESOLUTION), factors, 1.0)


def _candidates(values: Array, implied: Array, scales: Array) -> Iterator[tuple[float, Array]]:
    """Factors, each with the number of choices that it takes.

    They are multiples of 1 or of `scales`, with a part that all columns share or without. Taking
    `scales` counts as half a choice, and so does a power of ten in the place of a free number.
    """
    for choices, base in ((0.0, np.ones(len(scales))), (0.5, scales)):
        for is_shared in (False, True):
            for count, multiples in _forward_selection(values, implied * base, is_shared):
                yield choices + count, base * multiples
                decades = np.round(np.log10(np.abs(multiples) + 1e-300))
                yield choices + count / 2, base * np.sign(multiples) * 10**decades


def _forward_selection(
    values: Array, implied: Array, is_shared: bool
) -> Iterator[tuple[int, Array]]:
    """Least-squares factors, as the columns get one of their own in turn, the most useful first."""
    size, dimension = implied.shape
    is_free = np.zeros(dimension, dtype=bool)
    for count in range(is_shared, min(dimension, size // 3) + 1):
        groups = np.column_stack([np.eye(dimension)[:, is_free], *[~is_free] * is_shared])
        fixed = 1 - groups.sum(axis=1)
        norms = np.linalg.norm(implied @ groups, axis=0) + 1e-300
        design = implied @ groups / norms
        fits = np.linalg.lstsq(design, np.column_stack([values - implied @ fixed, implied]))[0]
        factors = fixed + groups @ (fits[:, 0] / norms)
        yield count, factors
        left = implied - design @ fits[:, 1:]
        sizes = np.linalg.norm(left, axis=0) + 1e-8 * np.linalg.norm(implied, axis=0) + 1e-300
        gains = np.abs((values - implied @ factors) @ left) / sizes
        is_free[np.where(is_free, -1.0, gains).argmax()] = True
