"""Which finalists make the metamodel, and in what shares."""

from dataclasses import replace

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.models.guard import guard_model
from otpoincare.selection.cross_validation import NEGLIGIBLE_ERROR
from otpoincare.selection.evidence import Evidence, Rows
from otpoincare.selection.finalists import Finalist
from otpoincare.selection.study import POOR_ERROR

#: Scores within this factor are a tie: it is the standard error of an error measured on 50 runs.
TIE = 1.1
#: Averaging costs the reduction, so it is only done where the error is large enough to matter.
_BLEND_ERROR = 1e-3
#: Weights fall as this power of the score. It would be 2 if the models' errors were independent.
_WEIGHT_POWER = 4
#: A lighter member would slow every evaluation for nothing.
_LEAST_WEIGHT = 0.1
#: The thresholds that a guard tries, in units of the cautious model's held-out error.
_THRESHOLDS = (3.0, 10.0, 30.0)
#: A guard must leave less than this share of the error that the model expects under the law.
_GUARD_GAIN = 1 / 3
#: A model clearly leads when its typical held-out error is so many times smaller.
_CLEAR_LEAD = 2.0


def guarded(sharp: Finalist, cautious: Finalist, deviations: Array) -> Finalist:
    """The model with a fallback on the cautious one, where that is called for."""
    unit = cautious.evidence.held_out_error() + NEGLIGIBLE_ERROR
    size = None if sharp is cautious else _threshold(sharp.evidence, cautious.evidence, unit)
    if size is None:
        return sharp
    model = guard_model(sharp.model, cautious.model, size * unit * deviations, cautious.dimension)
    evidence = sharp.evidence.guarded(cautious.evidence, size * unit)
    return Finalist(sharp.method, model, cautious.dimension, evidence)


def _threshold(sharp: Evidence, cautious: Evidence, unit: Array) -> float | None:
    """One that removes most of the model's expected error and spoils no held-out run, if any.

    Beside a poor cautious model, expected errors are too rough to go by. A model that clearly leads
    on the held-out runs is then left free, and any other has not earned its departures.
    """
    if unit.min() > POOR_ERROR:
        lead = np.exp(sharp.weights.held_out @ (cautious.losses - sharp.losses))
        return None if lead > _CLEAR_LEAD else _THRESHOLDS[0]
    trials = {size: sharp.guarded(cautious, size * unit) for size in _THRESHOLDS}
    size = min(trials, key=lambda size: np.linalg.norm(trials[size].posterior_error()))
    before, after = (
        np.linalg.norm([one.posterior_error(), one.held_out_error()], axis=1)
        for one in (sharp, trials[size])
    )
    return size if (after < before * [_GUARD_GAIN, TIE]).all() else None


def choose(finalists: list[Finalist], may_blend: bool, rows: Rows = slice(None)) -> Array:
    """The weight of each finalist, judged on these held-out runs."""
    scores = np.array([finalist.evidence.score(rows) for finalist in finalists])
    best = finalists[scores.argmin()].evidence
    if may_blend and np.sqrt(np.mean(best.jackknife_error() ** 2)) > _BLEND_ERROR:
        # Variants share most of their error, so each lineage has one voice.
        leaders = {finalists[index].method.lineage: index for index in np.argsort(-scores)}
        is_leader = np.isin(np.arange(len(scores)), list(leaders.values()))
        weights = is_leader * (scores.min() / scores) ** _WEIGHT_POWER
        weights[weights < min(_LEAST_WEIGHT * weights.sum(), 1.0)] = 0.0
        return weights / weights.sum()
    tied = np.flatnonzero(scores <= TIE * scores.min() + NEGLIGIBLE_ERROR)
    smallest = min(tied, key=lambda index: (finalists[index].dimension, scores[index]))
    return np.eye(len(finalists))[smallest]


def combined_evidence(finalists: list[Finalist], weights: Array, may_blend: bool) -> Evidence:
    """That of the blend with these weights, with each fold predicted by the other folds' choice."""
    parts = [finalist.evidence for finalist in finalists]
    evidence, folds = Evidence.blend(parts, weights), parts[0].weights.folds
    errors, variances = evidence.errors.copy(), evidence.variances.copy()
    for fold in np.unique(folds) if np.ptp(folds) else ():
        rows = folds == fold
        blind = Evidence.blend(parts, choose(finalists, may_blend, ~rows))
        errors[rows], variances[rows] = blind.errors[rows], blind.variances[rows]
    return replace(evidence, errors=errors, variances=variances)
