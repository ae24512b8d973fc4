"""Cross-validation as a race: every candidate meets one fold, and only the close ones go on.

Each fit inside a fold makes all its own choices (index sets, priors, lengths) from its training
runs. The choice among the finalists is made again for each fold from the other folds alone.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.folds import assign_folds
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.core.tasks import run_tasks
from otpoincare.models.training import Context, Recipe, never
from otpoincare.profiles.kernel.kriging import KrigingProfile
from otpoincare.profiles.observations import evenly_spaced
from otpoincare.selection import scoring
from otpoincare.selection.candidates import PROFILES, Ladder
from otpoincare.selection.heat import Attempt, Heat
from otpoincare.selection.scoring import Errors

FOLD_COUNT = 5
#: From this many runs, two folds tell enough, and a third screens candidates on a subsample.
_MANY_RUNS = 1_500
_SCREENING_RUNS = 1_000
_LEAST_HELD_OUT, _MOST_HELD_OUT = 3, 4_000
#: After the first fold and after the second: how many go on, within what factor of the best.
_CUTS = ((4, 3.5), (3, 2.2))
#: With few runs a fold tells little and a fit costs little, so those factors are wider.
_FEW_RUNS, _FEW_RUNS_MARGIN = 100, 1.5
#: Finalists have failed when they end this many times worse than a loser began.
_UPSET = 100.0
#: Another profile on the same features must leave less than this share.
_PROFILE_PROGRESS = 0.9


class Race:
    """The attempts of all candidates on runs in standard coordinates."""

    def __init__(
        self, runs: Runs, probes: Array | None, context: Context, progress: Callable[[float], None]
    ) -> None:
        self.runs = runs
        self.deviations = weighted_moments(runs.values, runs.weights)[1]
        self.attempts: dict[Recipe, dict[int, Attempt]] = {}
        self.finalists: list[Recipe] = []
        self.probes = probes
        self._context = context
        self._progress = progress
        labels = assign_folds(runs.points, FOLD_COUNT)
        opening = _opening_fold(labels, runs.values / self.deviations)
        self._labels = (labels - opening) % (labels.max() + 1)
        self._is_large = len(runs) >= _MANY_RUNS
        self._fold_count = min(3 if self._is_large else FOLD_COUNT, labels.max() + 1)

    def rows(self, fold: int) -> Indices:
        """The runs on which a fold's models are measured."""
        rows = np.flatnonzero(self._labels == fold)
        return rows[evenly_spaced(len(rows), _MOST_HELD_OUT if fold else _SCREENING_RUNS)]

    def training(self, fold: int) -> Runs:
        training = self.runs.take(self._labels != fold)
        return training.thinned(_SCREENING_RUNS) if self._is_large and not fold else training

    def folds(self) -> list[int]:
        """The folds that every finalist has met, less one that only served to screen."""
        common = set.intersection(*(set(self.attempts[recipe]) for recipe in self.finalists))
        return sorted(common - {0} if self._is_large and len(common) > 1 else common)

    def results(self, folds: Iterable[int]) -> dict[Recipe, list[Errors]]:
        chosen = list(folds)
        return {r: [self.attempts[r][fold].errors for fold in chosen] for r in self.finalists}

    def run(self, ladders: list[Ladder], tries_profiles: bool) -> None:
        heats = [self._heat([ladder], 0) for ladder in ladders]
        # However soon the user stops, there is a model to return.
        self._record(heats[0].run())
        self._run(heats[1:], 0.02, 0.4)
        self.finalists = list(self.attempts)
        self._cut(*_CUTS[0])
        if tries_profiles:
            self._try_profiles()
        self._run_finalists(range(1, 2), 0.45, 0.6)
        self._cut(*_CUTS[1])
        self._run_finalists(range(2, FOLD_COUNT), 0.6, 0.9)
        self._readmit()
        if sum(len(self.rows(fold)) for fold in self.folds()) < _LEAST_HELD_OUT:
            # Stopped with a handful of runs: one fold is no validation, and the others are quick.
            self._cut(1, 1.0)
            self._context = replace(self._context, stop=never)
            self._run_finalists(range(1, FOLD_COUNT), 0.6, 0.95)

    def _run_finalists(self, folds: range, start: float, end: float) -> None:
        steps = [Ladder((recipe,)) for recipe in self.finalists]
        self._run([self._heat(steps, k) for k in folds if k < self._fold_count], start, end)

    def _cut(self, count: int, margin: float) -> None:
        """Keep the best few sets of features, each with all its profiles."""
        ranks = scoring.rank(self.results(self.folds()))
        best = next(iter(ranks.values()))
        margin *= _FEW_RUNS_MARGIN if len(self.runs) <= _FEW_RUNS else 1.0
        count = 2 if best < scoring.NEGLIGIBLE_ERROR else count
        kept = [recipe.features for recipe in list(ranks)[:count] if ranks[recipe] <= margin * best]
        self.finalists = [recipe for recipe in self.finalists if recipe.features in kept]

    def _readmit(self) -> None:
        """Where every finalist has failed on a later fold, give the best loser the other folds."""
        folds, features = self.folds(), {recipe.features for recipe in self.finalists}
        losers = {
            recipe: [attempt.errors for attempt in attempts.values()]
            for recipe, attempts in self.attempts.items()
            if recipe.features not in features
        }
        if not losers:
            return
        recipe, rank = next(iter(scoring.rank(losers).items()))
        best = min(scoring.rank(self.results(folds)).values())
        if _UPSET * (rank + scoring.NEGLIGIBLE_ERROR) < best:
            missed = [fold for fold in folds if fold not in self.attempts[recipe]]
            self._run([self._heat([Ladder((recipe,))], fold) for fold in missed], 0.9, 0.95)
            if self.attempts[recipe].keys() >= set(folds):
                self.finalists.append(recipe)

    def _try_profiles(self) -> None:
        """Fit other profiles to features that are already there.

        The best features that reduce the inputs get every profile, and a clearly better one goes
        on. Joint fits get kriging for the whole race: the two extrapolate differently, which one
        fold seldom shows.
        """
        ranks = scoring.rank({r: [folds[0].errors] for r, folds in self.attempts.items()})
        most = max(self.runs.dimension // 2, min(recipe.dimension for recipe in ranks))
        leader = next(recipe for recipe in ranks if recipe.dimension <= most)
        rivals = [replace(leader, profile=profile) for profile in PROFILES]
        twins = [
            replace(recipe, profile=KrigingProfile())
            for recipe in self.finalists
            if recipe.profile is None and not recipe.is_affine
        ]
        fresh = [recipe for recipe in dict.fromkeys(rivals + twins) if recipe not in self.attempts]
        known = tuple(self.attempts[recipe][0] for recipe in (leader, *self.finalists))
        heat = replace(self._heat([Ladder((recipe,)) for recipe in fresh], 0), known=known)
        self._run([heat], 0.4, 0.45)

        def score(recipe: Recipe) -> float:
            is_fitted = recipe in self.attempts
            return scoring.score([self.attempts[recipe][0].errors]) if is_fitted else np.inf

        best = min(rivals, key=score)
        entrants = twins + [best] * (score(best) < _PROFILE_PROGRESS * score(leader))
        self.finalists += [r for r in dict.fromkeys(entrants) if r in fresh and r in self.attempts]

    def _heat(self, ladders: list[Ladder], fold: int) -> Heat:
        context = self._context.portable() if self._context.executor else self._context
        held_out = self.runs.take(self.rows(fold))
        return Heat(
            tuple(ladders),
            fold,
            self.training(fold),
            held_out,
            self.deviations,
            self.probes,
            context,
        )

    def _run(self, heats: list[Heat], start: float, end: float) -> None:
        """Run the heats, and record them in their own order so that executors change nothing."""
        finished = {}
        context = self._context
        for position, attempts in run_tasks(Heat.run, heats, context.executor, stop=context.stop):
            finished[position] = attempts
            self._progress(start + (end - start) * len(finished) / len(heats))
        for position in sorted(finished):
            self._record(finished[position])

    def _record(self, attempts: list[Attempt]) -> None:
        for attempt in attempts:
            self.attempts.setdefault(attempt.recipe, {})[attempt.fold] = attempt


def _opening_fold(labels: Indices, values: Array) -> int:
    """The fold that every candidate meets.

    The second holds neither the innermost nor the outermost run. But where the outputs, in units of
    their deviations, are nearly flat on it, it would tell nothing, and the liveliest is taken.
    """
    spreads = [values[labels == fold].std(axis=0).mean() for fold in range(labels.max() + 1)]
    return 1 if spreads[1] >= 0.2 * max(spreads) else int(np.argmax(spreads))
