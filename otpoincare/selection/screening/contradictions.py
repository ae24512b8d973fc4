"""Single values and gradients that kriging on the other runs contradicts.

A wild run spoils the fit that should expose it. So a first fit only nominates suspects, and a
second one, made without them, gives the evidence.
"""

import numpy as np
from scipy.spatial.distance import cdist

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs
from otpoincare.data.extremes import NAMED_RATIO, WILD_RATIO, Verdict, judge_values
from otpoincare.data.gaps import gap_floor
from otpoincare.selection.screening.pilot import Excerpt, Pilot

#: A suspect's residual is this many times the median, and this share of a usual value or gradient.
_SUSPECT_RESIDUAL, _SUSPECT_SHARE = 3.0, 0.5
#: At most this share of the runs are suspects.
_MOST_SHARE = 0.15
#: The p-values that a gap among the residuals needs: the wider gap is seldom chance.
_NAMED_LEVEL, _WILD_LEVEL = 0.005, 0.05
#: A neighbour with this many times the median residual lies on the flank of a peak.
_FLANK_RESIDUAL = 30.0
#: A wild gradient's residual is this many times the median, and this much further out than the
#: residual of the run's value.
_WILD_RESIDUAL, _LEAST_CONTRAST = 8.0, 4.0
#: The values follow less than this share of its excess, and this many standard errors under all.
_CLEARING_SHARE, _SIGNIFICANCE = 0.25, 4.0
_SHARE_PER_CONTRAST = 0.02
#: The share of the runs that count as near each end of an input's range.
_END_SHARE = 0.05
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
    sizes, most = np.abs(misses), int(is_suspect.sum())
    is_named, is_gross = (
        sizes > max(gap_floor(sizes, most, ratio, level), others.values.std())
        for ratio, level in ((NAMED_RATIO, _NAMED_LEVEL), (WILD_RATIO, _WILD_LEVEL))
    )
    is_named |= is_gross
    if not is_named.any():
        return nothing
    jumps, slopes = misses * excerpt.deviation, np.zeros((len(excerpt), runs.dimension))
    slopes[:, excerpt.inputs] = (excerpt.gradients - surplus) * excerpt.deviation / excerpt.spread
    rows = excerpt.rows[is_named]
    verdict = judge_values(runs, output, runs.copies(rows), rows, jumps[is_named], slopes[is_named])
    is_gross[is_gross] = ~_has_flank(excerpt.points, misses, is_gross)
    is_wild = verdict.is_wild & runs.copies(excerpt.rows[is_gross])
    return Verdict(is_wild, (verdict.is_wild | verdict.is_doubtful) & ~is_wild)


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
    # Where the fit is poor, both residuals are many times their medians, and their contrast is low.
    contrasts = sizes * np.median(misses) / (misses * np.median(sizes) + 1e-100)
    is_ordinary = (contrasts > _LEAST_CONTRAST) & (misses < NAMED_RATIO * np.quantile(misses, 0.9))
    is_tested = is_suspect & (sizes > limit) & is_ordinary & ~_is_singular(runs.points, excesses)
    tested = np.flatnonzero(is_tested)
    tested = tested[np.argsort(-sizes[tested])[:_MAX_TESTED]]
    others = np.flatnonzero(~is_suspect)
    uptakes = [_uptake(runs, pilot, place, others, excesses[place]) for place in tested.tolist()]
    shares, errors = np.reshape(uptakes, (-1, 2)).T
    # The higher the contrast, the more of the excess the values must follow to clear a gradient.
    needed = np.maximum(
        2.5 * errors, np.minimum(_SHARE_PER_CONTRAST * contrasts[tested], _CLEARING_SHARE)
    )
    wild = tested[shares < np.minimum(needed, 1 - _SIGNIFICANCE * errors)]
    # Where the gradients that are believed miss by as much, such a miss is no evidence.
    believed = np.delete(sizes * is_suspect, wild)
    usual_miss = np.quantile(believed[believed > 0], 0.9) if believed.any() else 0.0
    return runs.rows[wild[sizes[wild] > usual_miss]]


def _suspects(residuals: Array, usual: float) -> Mask:
    least = max(_SUSPECT_RESIDUAL * np.median(residuals), _SUSPECT_SHARE * usual)
    return residuals > max(least, np.quantile(residuals, 1 - _MOST_SHARE))


def _has_flank(points: Array, misses: Array, is_peak: Mask) -> Mask:
    """Whether the nearest other run of each peak clearly misses its prediction on the same side."""
    nearest = cdist(points[is_peak], points[~is_peak]).argmin(axis=1)
    flanks = misses[~is_peak][nearest] * np.sign(misses[is_peak])
    return flanks > _FLANK_RESIDUAL * np.median(np.abs(misses))


def _is_singular(points: Array, excesses: Array) -> Mask:
    """Whether each excess is along one input, near an end of its range, as that of a root is."""
    is_alone = excesses**2 > 0.9 * np.sum(excesses**2, axis=1, keepdims=True)
    low, high = np.quantile(points, [_END_SHARE, 1 - _END_SHARE], axis=0)
    return np.asarray((is_alone & ((points < low) | (points > high))).any(axis=1))


def _uptake(
    runs: Excerpt, pilot: Pilot, place: int, others: Indices, excess: Array
) -> tuple[float, float]:
    """The share of a gradient's excess that the nearby values follow, and its standard error."""
    points = runs.points / pilot.lengths
    nearest = others[np.argsort(cdist(points[[place]], points[others])[0])[: runs.fit_count]]
    local = runs.take(np.r_[place, nearest])
    tables = np.stack([local.gradients, np.zeros_like(local.gradients)])
    tables[:, 0] += [-excess, excess]
    values, implied = pilot.regression(local, tables)
    gaps, effect = values - implied[:, 0], implied[:, 1]
    energy = effect @ effect + 1e-300
    share = effect @ gaps / energy
    return float(share), float(np.sqrt(np.mean((gaps - share * effect) ** 2) / energy))
