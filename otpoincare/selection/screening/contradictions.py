"""Single values and gradients that kriging on the other runs contradicts.

A wild run spoils the fit that should expose it. So a first fit only nominates suspects, and a
second one, made without them, gives the evidence.
"""

import numpy as np
from scipy.spatial.distance import cdist

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs
from otpoincare.data.extremes import SUSPECT_RATIO, Verdict, judge_values
from otpoincare.data.gaps import lowest_gap
from otpoincare.selection.screening.pilot import Excerpt, Pilot

#: A suspect's residual is this many times the median, and this share of a usual value or gradient.
_SUSPECT_RESIDUAL, _SUSPECT_SHARE = 3.0, 0.5
#: At most this share of the runs are suspects.
_MOST_SHARE = 0.15
#: A value is named if its residual is this many times the next, with a p-value below this level.
_NAMED_RATIO, _LEVEL = 4.0, 0.01
#: A wild gradient's residual is this many times the median, and as many standard errors off.
_WILD_RESIDUAL, _SIGNIFICANCE = 8.0, 4.0
#: The gradients that get a local regression each.
_MAX_TESTED = 40


def contradicted_values(runs: Runs, output: int, excerpt: Excerpt) -> Verdict:
    """Judge the values that miss their prediction by more than the others' standard deviation."""
    nothing = Verdict(*np.zeros((2, len(runs)), dtype=bool))
    misses = Pilot.fit(excerpt, has_slopes=False).residuals(excerpt)[0]
    usual = np.median(np.abs(excerpt.values - np.median(excerpt.values)))
    is_suspect = _suspects(np.abs(misses), usual)
    if not is_suspect.any() or np.ptp(excerpt.values[~is_suspect]) < 1e-10:
        return nothing
    others = excerpt.take(~is_suspect)
    misses, surplus = Pilot.fit(others, has_slopes=False).residuals(excerpt)
    gap = lowest_gap(np.abs(misses), int(is_suspect.sum()), _NAMED_RATIO, _LEVEL)
    if gap is None:
        return nothing
    is_suspect &= np.abs(misses) > max(gap.below, others.values.std())
    if not is_suspect.any():
        return nothing
    jumps, slopes = misses * excerpt.deviation, np.zeros((len(excerpt), runs.dimension))
    slopes[:, excerpt.inputs] = (excerpt.gradients - surplus) * excerpt.deviation / excerpt.spread
    rows = excerpt.rows[is_suspect]
    verdict = judge_values(
        runs, output, runs.copies(rows), rows, jumps[is_suspect], slopes[is_suspect]
    )
    if gap.ratio < SUSPECT_RATIO:
        return Verdict(nothing.is_wild, verdict.is_wild)
    return verdict


def contradicted_gradients(runs: Excerpt, trusting: Pilot) -> Indices:
    """The rows whose gradient is far from its prediction, while the values show nothing there.

    A true steep gradient is as hard to predict. But then the run's value is too, or the values
    around it follow the excess of the gradient over its prediction.
    """
    usual = np.median(np.linalg.norm(runs.gradients, axis=1))
    is_suspect = _suspects(np.linalg.norm(trusting.residuals(runs)[1], axis=1), usual)
    if not is_suspect.any():
        return runs.rows[:0]
    pilot = Pilot.fit(runs.take(~is_suspect))
    misses, excesses = pilot.residuals(runs)
    misses, sizes = np.abs(misses), np.linalg.norm(excesses, axis=1)
    is_suspect = _suspects(sizes, usual)
    limit = max(_WILD_RESIDUAL * np.median(sizes), _SUSPECT_RESIDUAL * sizes[~is_suspect].max())
    # Where the fit is poor, both residuals are many times their medians.
    is_tested = sizes * np.median(misses) > _SIGNIFICANCE * misses * np.median(sizes)
    is_tested &= is_suspect & (sizes > limit) & (misses < 1.5 * np.quantile(misses, 0.9))
    tested = np.flatnonzero(is_tested)
    tested = tested[np.argsort(-sizes[tested])[:_MAX_TESTED]]
    others = np.flatnonzero(~is_suspect)
    is_wild = [
        _is_refuted(runs, pilot, place, others, excesses[place]) for place in tested.tolist()
    ]
    return runs.rows[tested[is_wild]]


def _suspects(residuals: Array, usual: float) -> Mask:
    least = max(_SUSPECT_RESIDUAL * np.median(residuals), _SUSPECT_SHARE * usual)
    return residuals > max(least, np.quantile(residuals, 1 - _MOST_SHARE))


def _is_refuted(runs: Excerpt, pilot: Pilot, place: int, others: Indices, excess: Array) -> bool:
    """Whether the nearby values take up none of a gradient's excess, and clearly not all of it."""
    points = runs.points / pilot.lengths
    nearest = others[np.argsort(cdist(points[[place]], points[others])[0])[: runs.fit_count]]
    local = runs.take(np.r_[place, nearest])
    tables = np.stack([local.gradients, np.zeros_like(local.gradients)])
    tables[:, 0] += [-excess, excess]
    values, implied = pilot.regression(local, tables)
    gaps, effect = values - implied[:, 0], implied[:, 1]
    energy = effect @ effect + 1e-300
    share = effect @ gaps / energy
    error = np.sqrt(np.mean((gaps - share * effect) ** 2) / energy)
    return bool(share < min(0.01 + 2.5 * error, 1 - _SIGNIFICANCE * error))
