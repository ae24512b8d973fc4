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
#: A gross correction changes the gradients by this share of their size. Steep functions mimic less.
_GROSS_CHANGE = 0.9
#: The most leave-one-out error that a correction may leave, as a share of the error without it:
#: for a gross one, for a mild one, and for one that a front or a jump could account for.
_GROSS_SHARE, _MILD_SHARE, _MIMICKED_SHARE = 0.9, 0.5, 0.25
#: Oscillations mimic a factor near 0 but leave the first relative error; a front leaves the second.
_EXPLAINED, _SMOOTH = 0.25, 0.01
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


def with_free_factors(pilot: Pilot) -> Pilot:
    """The pilot, fitted again with whatever factors its regression finds."""
    return _alternate(pilot.excerpt, pilot, np.ones(len(pilot.excerpt.inputs)))[1]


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

    A factor on one or two exact columns can stand in for a jump, but then values alone do as well.
    """
    before, after = given.excerpt.gradients, given.excerpt.gradients * factors
    size = max(np.linalg.norm(before), np.linalg.norm(after))
    is_gross = np.linalg.norm(after - before) > _GROSS_CHANGE * size
    is_local = (factors != 1).sum() <= 2
    share = _MIMICKED_SHARE if is_local and corrected.error > _SMOOTH else _MILD_SHARE
    share = _GROSS_SHARE if is_gross else share
    # The median guards against a factor that only serves one steep run.
    medians = [np.median(np.abs(pilot.value_residuals)) for pilot in (corrected, given)]
    if corrected.error > min(share * given.error, _EXPLAINED) or medians[0] > share * medians[1]:
        return False
    alone = Pilot.fit(given.excerpt, has_slopes=False)
    return corrected.error < max((share if is_local else _GROSS_SHARE) * alone.error, _RESOLUTION)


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
