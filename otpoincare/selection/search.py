"""From runs and settings to the final model and its validation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.folds import assign_folds
from otpoincare.core.merging import merged
from otpoincare.core.runs import Runs
from otpoincare.models.blend import blend_models
from otpoincare.models.training import Context, Model, Recipe, Trainer
from otpoincare.selection import forecast, scoring
from otpoincare.selection.calibration import Calibration
from otpoincare.selection.candidates import Ladder, Settings, plan_ladders
from otpoincare.selection.race import Race
from otpoincare.selection.scoring import Choice, Errors
from otpoincare.selection.validation import Candidate, Validation

_LEAST_RUNS = 3
_RACE_PROBES = 2_000
_DOUBT_GROWTH = 9.0
#: After a stop, the best model is still fitted to all the runs if they are no more than this.
_QUICK_RUNS = 200

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Selection:
    """The search for a metamodel of runs in standard coordinates."""

    runs: Runs
    settings: Settings
    context: Context

    def fit(
        self, progress: Progress, draw_probes: Callable[[], Array | None]
    ) -> tuple[Model, Validation | None]:
        """The model, with its validation unless there was nothing to choose.

        `draw_probes` gives points from the law of the inputs, if that is known.
        """
        runs = self._merged[0]
        if assign_folds(runs.points, _LEAST_RUNS).max() + 1 < _LEAST_RUNS:
            raise ValueError(
                f"inputSample must hold at least {_LEAST_RUNS} distinct points, so that the "
                f"metamodel can be validated; got {len(np.unique(runs.points, axis=0))}."
            )
        trainer = Trainer(runs, self.context)
        if self._is_settled():
            model = trainer.fit(self._ladders[0].rungs[0])
            # An executor may be gone by the time that the validation is wanted.
            can_wait = self.context.executor is None and not self.context.stop()
            return model, None if can_wait else self.validate(progress)
        probes = draw_probes()
        stand_ins = forecast.stand_in_probes(runs.points) if probes is None else probes
        race = self._race(stand_ins[:_RACE_PROBES], progress)
        choice = self._choose(race, race.folds())
        models = [self._final_model(race, recipe, trainer) for recipe in choice]
        model = blend_models(models, np.array(list(choice.values())), runs.points)
        return model, self._validation(race, choice)

    def validate(self, progress: Progress = lambda share: None) -> Validation:
        """The validation of a fit that had nothing to choose."""
        race = self._race(None, progress)
        return self._validation(race, self._choose(race, race.folds()))

    @cached_property
    def _merged(self) -> tuple[Runs, Indices]:
        return merged(self.runs)

    @cached_property
    def _ladders(self) -> list[Ladder]:
        return plan_ladders(self.settings, self._merged[0], self.context.input_names)

    def _is_settled(self) -> bool:
        has_one_recipe = len(self._ladders) == 1 and len(self._ladders[0].rungs) == 1
        return has_one_recipe and self.settings.profile is not None

    def _race(self, probes: Array | None, progress: Progress) -> Race:
        race = Race(self._merged[0], probes, self.context, progress)
        race.run(self._ladders, tries_profiles=self.settings.profile is None)
        return race

    def _choose(self, race: Race, folds: list[int]) -> Choice:
        may_blend = self.settings == Settings() and not self.context.stop()
        return scoring.choose(race.results(folds), may_blend)

    def _final_model(self, race: Race, recipe: Recipe, trainer: Trainer) -> Model:
        """Fitted to all the runs, from the fold's model that did best."""
        attempts = race.attempts[recipe].values()
        best = min(attempts, key=lambda attempt: scoring.score([attempt.errors])).model
        if self.context.stop() and len(race.runs) > _QUICK_RUNS:
            return best
        if best.joint is None:
            return trainer.fit(recipe)

        def doubt(model: Model) -> float:
            variances = forecast.mean_variances(recipe, model, race.probes)
            return float(np.mean(variances / race.deviations**2))

        resumed = trainer.fit(recipe, best)
        if (
            self.context.stop()
            or doubt(resumed) <= _DOUBT_GROWTH * doubt(best) + scoring.NEGLIGIBLE_ERROR**2
        ):
            return resumed
        # More runs should not bring more uncertainty: the fit has strayed where no run can see it.
        return min(resumed, Trainer(race.runs, self.context).fit(recipe), key=doubt)

    def _validation(self, race: Race, choice: Choice) -> Validation:
        folds, (runs, places) = race.folds(), self._merged
        errors, variances = np.full((2, *runs.values.shape), np.nan)
        for fold in folds:
            others = [other for other in folds if other != fold]
            blind = self._choose(race, others) if others else choice
            parts = [race.attempts[recipe][fold].errors for recipe in blind]
            held_out = Errors.blend(parts, blind.values())
            errors[race.rows(fold)], variances[race.rows(fold)] = (
                held_out.values,
                held_out.variances,
            )
        rows = np.flatnonzero(np.isin(places, np.concatenate([race.rows(k) for k in folds])))
        errors = errors[places[rows]] * race.deviations
        spreads = np.sqrt(variances[places[rows]]) * race.deviations
        weights = self.runs.weights[rows]
        return Validation(
            rows,
            self.runs.values[rows] + errors,
            forecast.root_mean_square(errors / race.deviations, weights),
            Calibration(np.abs(errors) / spreads, weights, 3.0, 2.2e-12 * race.deviations),
            _candidates(race, choice),
            self.context.stop(),
        )


def _candidates(race: Race, choice: Choice) -> tuple[Candidate, ...]:
    candidates = []
    for recipe, attempts in race.attempts.items():
        folds = [attempt.errors for attempt in attempts.values()]
        size = sum(len(fold.runs) for fold in folds)
        error, weight = scoring.value_error(folds), choice.get(recipe, 0.0)
        candidates.append(Candidate(recipe.describe(), recipe.dimension, error, size, weight))
    return tuple(sorted(candidates, key=lambda candidate: (-candidate.weight, candidate.error)))
