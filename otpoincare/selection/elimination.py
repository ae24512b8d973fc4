"""Cross-validation that drops a candidate as soon as it is clearly behind.

Every candidate meets the first fold. Each fit makes all its own choices (index sets, priors,
lengths) from its training runs.
"""

import logging
from collections.abc import Callable, Iterable

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.core.tasks import run_tasks
from otpoincare.models.model import Method
from otpoincare.models.training import Context, Training
from otpoincare.selection.cross_validation import Family, FoldFit, Folds, FoldTask
from otpoincare.selection.validation import Candidate

_log = logging.getLogger(__name__)

#: The best candidate with this many features or fewer is always offered.
FEW_FEATURES = 3
#: So many lineages go on after the first fold, and after the later ones.
_FIRST_PLACES, _LATER_PLACES = 4, 3
#: The leading lineages whose variants are tried.
_VARIED = 2
#: Runs say little of the tails of the law, the less so the fewer they are. A candidate may be
#: behind by a factor of 1 + this/√n, which is 2 for 50 runs.
_LEEWAY = 7.0
_LEAST_HELD_OUT = 3

Progress = Callable[[float], None]


class NoCandidateLeft(ValueError):
    """Every candidate has failed."""


def is_behind(losses: Array, best: Array, weights: Array, size: int) -> bool:
    """Whether held-out losses exceed the best by two paired standard errors and the leeway."""
    mean, deviation = np.average(losses - best, weights=weights), np.std(losses - best)
    error = deviation * np.sqrt(weights @ weights) / weights.sum()
    return bool(mean > 2 * error + np.log1p(_LEEWAY / np.sqrt(size)))


class Elimination:
    """The fits of all candidates on the folds of runs in standard coordinates."""

    def __init__(self, runs: Runs, families: list[Family], context: Context) -> None:
        self.folds = Folds(runs)
        self.deviations = weighted_moments(runs.values, runs.weights)[1]
        self.fits: dict[Method, dict[int, FoldFit]] = {}
        self.survivors: list[Method] = []
        self.cautious = next((one.methods[-1] for one in families if one.is_cautious), None)
        #: Why each method that has dropped out did.
        self.failures: dict[Method, str] = {}
        self._entrants: list[Method] = []
        self._trainings: dict[int, Training] = {}
        self._families, self._context = families, context

    def open(self, progress: Progress) -> None:
        """Fit every family on the first fold."""
        tasks = [self._task([family], 0) for family in self._families]
        # However soon the user stops, there is a model to return.
        while tasks and not self.fits:
            task = tasks.pop(0)
            self._record(task, task.run())
        self._run(tasks, progress)

    def finish(self, progress: Progress) -> None:
        """Try the leaders' variants, then take the survivors through the other folds.

        A method that has failed eliminates no other: the rest start again, from the fits they have.
        """
        if not self._entrants:
            self._keep(self.fits)
            self._entrants = self.survivors + self._best_variants()
        while not self._run_rounds(progress):
            _log.debug("The elimination starts again without the methods that failed.")

    def common_folds(self) -> list[int]:
        """The folds that every survivor has met, less one that only served to screen."""
        common = set.intersection(*(set(self.fits[method]) for method in self.survivors))
        return sorted(common - {0} if self.folds.is_large and len(common) > 1 else common)

    def ranked(self) -> list[Method]:
        weights = self._weights()
        return sorted(self.survivors, key=lambda method: self._losses(method) @ weights)

    def candidates(self, weights: dict[Method, float]) -> tuple[Candidate, ...]:
        """All that competed, with these weights in the metamodel: winners first, then by error."""
        candidates = []
        for method, fits in self.fits.items():
            rows = np.concatenate([self.folds.rows(fold) for fold in fits])
            squares = np.concatenate([np.mean(fit.errors**2, axis=1) for fit in fits.values()])
            error = float(np.sqrt(np.average(squares, weights=self.folds.runs.weights[rows])))
            figures = method.dimension, error, len(rows), weights.get(method, 0.0)
            candidates.append(Candidate(method.describe(), *figures))
        return tuple(sorted(candidates, key=lambda candidate: (-candidate.weight, candidate.error)))

    def _run_rounds(self, progress: Progress) -> bool:
        """False as soon as a method fails."""
        self._keep(self._entrants)
        later = range(2, self.folds.count)
        for places, folds in ((_FIRST_PLACES, range(1, 2)), (_LATER_PLACES, later)):
            self._eliminate(places)
            if not self._run_survivors(folds):
                return False
            progress(folds.stop / self.folds.count)
        self._eliminate(_LATER_PLACES)
        if len(self._weights()) >= _LEAST_HELD_OUT:
            return True
        # Stopped with a handful of runs: one fold is no validation, and the others are quick.
        self._context, self.survivors = self._context.portable(), self.ranked()[:1]
        return self._run_survivors(range(1, self.folds.count))

    def _eliminate(self, places: int) -> None:
        ranked, weights, size = self.ranked(), self._weights(), len(self.folds.runs)
        best = self._losses(ranked[0])
        close = [one for one in ranked if not is_behind(self._losses(one), best, weights, size)]
        lineages = list(dict.fromkeys(method.lineage for method in close))[:places]
        kept = {method for method in close if method.lineage in lineages}
        kept.update([method for method in ranked if method.dimension <= FEW_FEATURES][:1])
        # A cautious model shows its worth away from the runs, unless these are very many.
        if self.cautious and not self.folds.is_large:
            kept.add(self.cautious)
        self._keep(method for method in self.survivors if method in kept)

    def _best_variants(self) -> list[Method]:
        """That of each leader. Leaders on all the inputs are passed over, as the most costly."""
        ranked, weights, variants = self.ranked(), self._weights(), []
        leaders = [one for one in ranked if one.dimension < self.folds.runs.dimension] or ranked
        for leader in leaders[:_VARIED]:
            fresh = [method for method in leader.variants() if method not in self.fits]
            task = self._task([Family((method,)) for method in fresh], 0)
            task.starts[leader.lineage] = self.fits[leader][0].model
            self._run([task], lambda share: None)
            fitted = [method for method in fresh if method in self.fits]
            variants += sorted(fitted, key=lambda one: self.fits[one][0].losses @ weights)[:1]
        return variants

    def _run_survivors(self, folds: range) -> bool:
        """Fit them on those of the folds that they have not met. False if one fails."""
        tasks = [
            self._task([Family((one,)) for one in self.survivors if k not in self.fits[one]], k)
            for k in folds
        ]
        self._run(tasks, lambda share: None)
        return self.failures.keys().isdisjoint(self.survivors)

    def _keep(self, methods: Iterable[Method]) -> None:
        self.survivors = [method for method in methods if method not in self.failures]
        if not self.survivors:
            reason = next(iter(self.failures.values()), "the settings leave no candidate.")
            raise NoCandidateLeft(f"No metamodel could be fitted to these runs. {reason}")

    def _losses(self, method: Method) -> Array:
        return np.concatenate([self.fits[method][fold].losses for fold in self.common_folds()])

    def _weights(self) -> Array:
        rows = np.concatenate([self.folds.rows(fold) for fold in self.common_folds()])
        return self.folds.runs.weights[rows]

    def _task(self, families: list[Family], fold: int) -> FoldTask:
        context = self._context.portable() if self._context.executor else self._context
        if fold not in self._trainings or self._trainings[fold].context != context:
            self._trainings[fold] = Training(self.folds.training(fold), context)
        held_out = self.folds.runs.take(self.folds.rows(fold))
        return FoldTask(families, fold, self._trainings[fold], held_out, self.deviations)

    def _run(self, tasks: list[FoldTask], progress: Progress) -> None:
        """Record the tasks in their own order, so that executors change nothing."""
        finished, context = {}, self._context
        for position, fits in run_tasks(FoldTask.run, tasks, context.executor, stop=context.stop):
            finished[position] = fits
            progress(len(finished) / len(tasks))
        for position in sorted(finished):
            self._record(tasks[position], finished[position])

    def _record(self, task: FoldTask, outcomes: list[list[FoldFit | str]]) -> None:
        for family, fits in zip(task.families, outcomes, strict=True):
            for method, fit in zip(family.methods, fits, strict=False):
                if isinstance(fit, str):
                    self.failures[method] = fit
                else:
                    self.fits.setdefault(method, {})[task.fold] = fit
