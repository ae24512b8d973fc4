"""Values and gradients that are too extreme to be true, by tests that need no fit.

Runs are in standard coordinates. An extreme is kept where anything else in the runs supports it.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs
from otpoincare.data.gaps import gap_floor

#: Values this many times as far out as the next are named, or taken as failed unless supported.
NAMED_RATIO, WILD_RATIO = 3.0, 10.0
#: Past these ratios a value's place no longer supports it, and then its gradient does not either.
_GROSS_RATIO, _ABSURD_RATIO = 100.0, 1e6
#: The p-value that a gap needs. True extremes seldom leave a gross one, so it needs less.
_LEVEL, _GROSS_LEVEL = 1e-3, 3e-3
#: More distinct extremes than this, or more than this share of the runs, are a regime of the model.
_MOST_DISTINCT, _MOST_SHARE = 5, 0.25
#: A value closer to the centre than this share of the others' range does no harm.
_LEAST_JUMP = 0.1
#: The outer share of the runs, in which a true extreme is to be expected.
_OUTER_SHARE = 0.1
#: The suspects that are examined, and the other runs that each is compared with.
_MAX_SUSPECTS, _MAX_OTHERS = 20, 2000


class Verdict(NamedTuple):
    """The runs whose value is taken for a failure, and those kept although it may be one."""

    is_wild: Mask
    is_doubtful: Mask


def extreme_values(runs: Runs, output: int) -> Verdict:
    """Judge the values that lie far above or below all the others."""
    values = runs.values[:, output]
    distinct = np.unique(values)
    centre = distinct[len(distinct) // 2]
    is_wild, is_doubtful = np.zeros((2, len(runs)), dtype=bool)
    # Each side has a tail of its own, but a few runs need both sides to show one.
    for measure in (np.positive, np.negative, np.abs):
        sizes = measure(distinct - centre)
        if gap_floor(sizes, max(_MOST_DISTINCT, len(sizes) // 4), NAMED_RATIO, 1.0) == np.inf:
            continue
        for ratio in (NAMED_RATIO, WILD_RATIO, _GROSS_RATIO, _ABSURD_RATIO):
            is_suspect = _standing_apart(measure(values - centre), sizes, runs.weights, ratio)
            spread = np.ptp(values[~is_suspect])
            is_suspect &= np.abs(values - centre) > _LEAST_JUMP * spread
            # Where the other runs are constant, any change is extreme.
            if not is_suspect.any() or spread <= 1e-10 * abs(centre):
                continue
            rows = runs.distinct_rows(is_suspect, _MAX_SUSPECTS)
            verdict = judge_values(runs, output, is_suspect, rows, values[rows] - centre)
            is_doubtful |= verdict.is_wild | verdict.is_doubtful
            is_wild |= verdict.is_wild & (ratio >= WILD_RATIO)
            is_wild |= verdict.is_doubtful & (ratio >= _GROSS_RATIO)
            is_wild |= is_suspect & (ratio >= _ABSURD_RATIO)
    return Verdict(is_wild, is_doubtful & ~is_wild)


def judge_values(
    runs: Runs,
    output: int,
    is_suspect: Mask,
    rows: Indices,
    jumps: Array,
    slopes: Array | float = 0.0,
) -> Verdict:
    """Look for support for suspect values, of which `rows` are examined.

    `jumps` are their departures from what the other runs suggest, and `slopes` the gradients that
    those suggest. A value is cleared if its gradient is steep enough to make half the jump from
    the nearest other run. Runs that share a value share the verdict, as a failure code does.
    """
    values, others = runs.values[:, output], runs.distinct_rows(~is_suspect, _MAX_OTHERS)
    gradients = runs.gradients[rows, output]
    steepness = np.minimum(_norms(gradients), _norms(gradients - slopes))
    reaches = cdist(runs.points[rows], runs.points[others]).min(axis=1)
    is_unexplained = steepness * reaches < np.abs(jumps) / 2
    is_wild = is_unexplained & ~_is_outermost(runs, output, rows, others, np.sign(jumps))
    # Several different values that are mostly supported are a regime of the model.
    is_wild &= 2 * len(np.unique(values[rows[is_wild]])) > len(np.unique(values[rows]))
    wild, doubtful = (np.isin(values, values[rows[mask]]) for mask in (is_wild, is_unexplained))
    return Verdict(wild & is_suspect, doubtful & is_suspect & ~wild)


def extreme_gradients(runs: Runs, output: int) -> Mask:
    """The runs with a gradient far steeper than all the others, of which the values show no sign.

    The sign of a front or a peak is a change in value that the other gradients cannot make.
    """
    gradients = runs.gradients[:, output]
    sizes = np.maximum(gradients.max(axis=1), -gradients.min(axis=1))
    is_suspect = _standing_apart(sizes, np.unique(sizes), runs.gradient_weights, WILD_RATIO)
    if not is_suspect.any():
        return is_suspect
    rows = runs.distinct_rows(is_suspect, _MAX_SUSPECTS)
    others = runs.distinct_rows(~is_suspect, _MAX_OTHERS)
    changes = np.abs(runs.values[rows, output, None] - runs.values[others, output])
    secants = (changes / np.maximum(cdist(runs.points[rows], runs.points[others]), 1e-6)).max(
        axis=1
    )
    steepest = _norms(gradients[~is_suspect]).max()
    is_supported = (secants > steepest) & (secants > sizes[rows] / (WILD_RATIO * _GROSS_RATIO))
    return is_suspect & ~np.isin(sizes, sizes[rows[is_supported]])


def _norms(vectors: Array) -> Array:
    """Lengths that cannot overflow."""
    return np.hypot.reduce(np.abs(vectors), axis=1)


def _standing_apart(sizes: Array, distinct: Array, weights: Array, ratio: float) -> Mask:
    """The runs whose sizes lie above a gap of this ratio among the distinct sizes."""
    for most, least in ((_MOST_DISTINCT, ratio), (len(distinct) // 4, _ABSURD_RATIO)):
        level = _LEVEL if least < _GROSS_RATIO else _GROSS_LEVEL
        is_apart = sizes > gap_floor(distinct, most, least, level)
        if is_apart.any() and np.average(is_apart, weights=weights) <= _MOST_SHARE:
            return is_apart
    return np.zeros(len(sizes), dtype=bool)


def _is_outermost(runs: Runs, output: int, rows: Indices, others: Indices, signs: Array) -> Mask:
    """Whether each run lies where the model could pass a threshold that no other run reaches.

    That is beyond the others along an input, or far from the centre. A run without a whole
    gradient may also lie at the end of the trend, or beside a run that is extreme too.
    """
    centre, values = runs.points[others].mean(axis=0), runs.values[others, output]
    points, rest = runs.points[rows] - centre, runs.points[others] - centre
    is_beyond = ((points > rest.max(axis=0)) | (points < rest.min(axis=0))).any(axis=1)
    trend = (values - values.mean()) / (np.ptp(values) or 1.0) @ rest
    nearest = values[cdist(points, rest).argmin(axis=1)]

    def is_outer(own: Array, usual: Array, side: Array | float = 1.0) -> Mask:
        return np.mean(side * (usual[:, None] - own) >= 0, axis=0) <= _OUTER_SHARE

    is_remote = is_outer(*(np.round((table**2).sum(axis=1), 9) for table in (points, rest)))
    is_led_to = is_outer(points @ trend, rest @ trend, signs) | is_outer(nearest, values, signs)
    return is_beyond | is_remote | (is_led_to & ~runs.known_of(output)[rows].all(axis=1))
