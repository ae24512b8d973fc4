"""Values and gradients that are too extreme to be true, by tests that need no fit.

Runs are in standard coordinates. An extreme is kept where anything else in the runs supports it.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs
from otpoincare.data.gaps import lowest_gap
from otpoincare.data.names import listing

#: The p-value under which sizes stand apart from the others.
_LEVEL = 1e-3
#: Sizes this many times the next are suspect; gross, wherever they lie; and absurd, however many.
SUSPECT_RATIO, _GROSS_RATIO, _ABSURD_RATIO = 10.0, 100.0, 1e6
#: More distinct extremes than this, or more than this share of the runs, are a regime of the model.
_MOST_DISTINCT, _MOST_SHARE = 5, 0.25
#: The outer share of the runs, in which a true extreme is to be expected.
_OUTER_SHARE = 0.1
#: The suspects that are examined, and the other runs that each is compared with.
_MAX_SUSPECTS, _MAX_OTHERS = 20, 2000
#: Sums of squares of larger numbers, and products of those, overflow.
_LARGEST = 1e60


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
    if len(distinct) < 4:
        return Verdict(is_wild, is_doubtful)
    for measure in (np.positive, np.negative, np.abs):
        sizes = measure(values - centre)
        is_suspect, ratio = _standing_apart(sizes, measure(distinct - centre), runs.weights)
        # Where the other runs are constant, any change is extreme.
        if not is_suspect.any() or np.ptp(values[~is_suspect]) <= 1e-10 * abs(centre):
            continue
        rows = runs.distinct_rows(is_suspect, _MAX_SUSPECTS)
        verdict = judge_values(runs, output, is_suspect, rows, values[rows] - centre)
        if ratio > _ABSURD_RATIO:
            is_wild |= is_suspect
        is_wild |= verdict.is_wild | (verdict.is_doubtful & (ratio > _GROSS_RATIO))
        is_doubtful |= verdict.is_doubtful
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
    wild, doubtful = (np.isin(values, values[rows[mask]]) for mask in (is_wild, is_unexplained))
    return Verdict(wild & is_suspect, doubtful & is_suspect & ~wild)


def extreme_gradients(runs: Runs, output: int) -> Mask:
    """The runs with a gradient far steeper than all the others, of which the values show no sign.

    The sign of a front or a peak is a change in value that the other gradients cannot make.
    """
    gradients = runs.gradients[:, output]
    sizes = np.maximum(gradients.max(axis=1), -gradients.min(axis=1))
    is_suspect = _standing_apart(sizes, np.unique(sizes), runs.gradient_weights)[0]
    if not is_suspect.any():
        return is_suspect
    rows = runs.distinct_rows(is_suspect, _MAX_SUSPECTS)
    others = runs.distinct_rows(~is_suspect, _MAX_OTHERS)
    changes = np.abs(runs.values[rows, output, None] - runs.values[others, output])
    secants = (changes / np.maximum(cdist(runs.points[rows], runs.points[others]), 1e-6)).max(
        axis=1
    )
    steepest = _norms(gradients[~is_suspect]).max()
    is_supported = (secants > steepest) & (secants > sizes[rows] / (SUSPECT_RATIO * _GROSS_RATIO))
    return is_suspect & ~np.isin(sizes, sizes[rows[is_supported]])


def check_magnitude(cells: Array, argument: str, rows: Indices) -> None:
    """Refuse outputs or gradients whose squares would overflow."""
    if max(cells.max(), -cells.min()) > _LARGEST:
        is_large = (np.abs(cells) > _LARGEST).reshape(len(cells), -1).any(axis=1)
        raise ValueError(
            f"{argument} is too large to compute with: it passes {_LARGEST:.0e} in rows "
            f"{listing(rows[is_large])}. Fit the logarithm of the output, or change its unit. If "
            "these runs have failed, put NaN in their place and call setDropFailedRuns(True)."
        )


def _norms(vectors: Array) -> Array:
    """Lengths that cannot overflow."""
    return np.hypot.reduce(np.abs(vectors), axis=1)


def _standing_apart(sizes: Array, distinct: Array, weights: Array) -> tuple[Mask, float]:
    """The runs whose sizes lie above a gap among the distinct sizes, and the ratio across it."""
    for most, ratio in ((_MOST_DISTINCT, SUSPECT_RATIO), (len(distinct) // 4, _ABSURD_RATIO)):
        gap = lowest_gap(distinct, most, ratio, _LEVEL)
        if gap and np.average(sizes > gap.below, weights=weights) <= _MOST_SHARE:
            return sizes > gap.below, gap.ratio
    return np.zeros(len(sizes), dtype=bool), 1.0


def _is_outermost(runs: Runs, output: int, rows: Indices, others: Indices, signs: Array) -> Mask:
    """Whether each run lies where the model could pass a threshold that no other run reaches.

    That is beyond the others along an input, or far from the centre. A run with no gradient to
    speak for it may also lie at the end of the trend, or beside a run that is extreme too.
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
    return is_beyond | is_remote | (is_led_to & ~runs.has_gradient[rows])
