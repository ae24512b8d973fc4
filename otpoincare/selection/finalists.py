"""The surviving methods fitted to all the runs, with the evidence on each."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.record import forget_derived
from otpoincare.models.model import Method, Model
from otpoincare.models.training import Training
from otpoincare.selection.cross_validation import LEAST_VARIANCE, check_finite, failure
from otpoincare.selection.elimination import Elimination, Progress
from otpoincare.selection.evidence import Evidence, Weights
from otpoincare.selection.probes import Probes, disputed_sample

#: After a stop, the best method is still fitted to all the runs if they are no more than this.
_QUICK_RUNS = 200
#: A final model is checked on at most about this many of its own runs.
_OWN_RUNS = 2_000


@dataclass(frozen=True)
class Finalist:
    method: Method
    model: Model
    dimension: int
    evidence: Evidence


def find_finalists(
    elimination: Elimination,
    training: Training,
    probes: Probes,
    shares: Array,
    progress: Progress,
    settled: Model | None,
) -> tuple[list[Finalist], Indices]:
    """The finalists, and the held-out rows that their evidence is about.

    `shares` holds the part of the law that each run stands for. `settled` is the final model of
    the only method, if it is already fitted.
    """
    while True:
        elimination.finish(progress)
        first, failed = elimination.survivors[0], elimination.failures.keys()
        models = {first: settled} if settled else _final_models(elimination, training)
        if failed.isdisjoint(elimination.survivors):
            finalists, rows = _examine(models, elimination, probes, shares)
            if failed.isdisjoint(elimination.survivors):
                return finalists, rows


def _final_models(elimination: Elimination, training: Training) -> dict[Method, Model]:
    """Each goes on from its model that did best on its fold. After a stop there is only one."""
    models: dict[Method, Model] = {}
    starts: dict[Hashable, Model] = {}
    for method in elimination.ranked():
        is_stopped = training.context.stop()
        if is_stopped and models:
            break
        best = min(elimination.fits[method].values(), key=lambda fit: fit.losses.mean()).model
        if is_stopped and len(training.runs) > _QUICK_RUNS:
            return {method: best}
        try:
            model = method.fit(training, starts.get(method.lineage, best))
            models[method] = starts[method.lineage] = model
        except Exception as error:
            elimination.failures[method] = failure(method, error)
    return models


def _examine(
    models: dict[Method, Model], elimination: Elimination, probes: Probes, shares: Array
) -> tuple[list[Finalist], Indices]:
    runs, deviations, folds = (
        elimination.folds.runs,
        elimination.deviations,
        elimination.common_folds(),
    )
    points = probes.of_models
    rivals = [*models.values(), *(elimination.fits[method][folds[0]].model for method in models)]
    chosen, probe_shares = disputed_sample(
        np.array([m.values(points) for m in rivals]) / deviations
    )
    points, own = points[chosen], slice(None, None, 1 + len(runs) // _OWN_RUNS)
    parts = [elimination.folds.rows(fold) for fold in folds]
    rows, labels = np.concatenate(parts), np.repeat(folds, [len(part) for part in parts])
    weights = Weights(
        _unit(shares[rows]), labels, _unit(shares[own]), probe_shares, probes.are_trusted
    )
    finalists = []
    for method, model in models.items():
        fits = [elimination.fits[method][fold] for fold in folds]
        try:
            evidence = Evidence(
                np.concatenate([fit.errors for fit in fits]),
                np.concatenate([fit.variances for fit in fits]),
                np.concatenate([fit.losses for fit in fits]),
                (model.values(runs.points[own]) - runs.values[own]) / deviations,
                model.values(points) / deviations,
                model.variances(points) / deviations**2 + LEAST_VARIANCE,
                np.array([fit.model.values(points) for fit in fits]) / deviations,
                weights,
            )
            check_finite(evidence.expected_error(), evidence.posterior_error())
            finalists.append(Finalist(method, model, method.dimension, evidence))
        except Exception as error:
            elimination.failures[method] = failure(method, error)
        forget_derived(model.profile)
    return finalists, rows


def _unit(weights: Array) -> Array:
    return weights / weights.sum()
