"""One piece of a race: ladders of candidates, fitted without one fold and measured on it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.record import forget_derived
from otpoincare.core.runs import Runs
from otpoincare.core.threads import one_blas_thread
from otpoincare.features.space import TooManyFeatures
from otpoincare.models.training import Context, Model, Recipe, Trainer
from otpoincare.poincare.loss import relative_loss
from otpoincare.selection import forecast, scoring
from otpoincare.selection.candidates import Ladder
from otpoincare.selection.scoring import Errors

_log = logging.getLogger(__name__)

#: A climb goes on while one more feature leaves less than this share of the score.
_CLIMB_PROGRESS = 0.8
#: While the error is above this, up to three features are tried in any case.
_LOST = 0.3
#: Features with less than this share of E‖∇u‖² left on held-out runs need no companion.
_EXACT_LOSS = 1e-14


@dataclass(frozen=True)
class Attempt:
    """A recipe fitted without one fold, and its errors on that fold."""

    recipe: Recipe
    fold: int
    model: Model
    errors: Errors


@dataclass(frozen=True)
class Heat:
    """A piece of work that can go to an executor: ladders on one fold."""

    ladders: tuple[Ladder, ...]
    fold: int
    training: Runs
    held_out: Runs
    deviations: Array
    probes: Array | None
    context: Context
    known: tuple[Attempt, ...] = ()

    def run(self) -> list[Attempt]:
        trainer = Trainer(self.training, self.context)
        for attempt in self.known:
            trainer.remember(attempt.recipe, attempt.model)
        with one_blas_thread():
            return [attempt for ladder in self.ladders for attempt in self._climb(ladder, trainer)]

    def _climb(self, ladder: Ladder, trainer: Trainer) -> Iterator[Attempt]:
        best = np.inf
        for step, recipe in enumerate(ladder.rungs):
            if step and self.context.stop():
                return
            try:
                model = trainer.fit(recipe)
            except TooManyFeatures:
                if step:
                    return
                raise
            forecasts = forecast.mean_variances(recipe, model, self.probes)
            errors = Errors.measure(model, self.held_out, self.deviations, forecasts)
            # The race keeps every attempt, and the factor of one kriging can take 400 MB.
            forget_derived(model.profile)
            score = scoring.score([errors])
            _log.debug(
                "Fold %d, m = %d, %s: %.2g", self.fold, recipe.dimension, recipe.describe(), score
            )
            yield Attempt(recipe, self.fold, model, errors)
            is_lost = step < 2 and scoring.value_error([errors]) > _LOST
            if ladder.is_climbed and not (score < _CLIMB_PROGRESS * best or is_lost):
                return
            if score < scoring.NEGLIGIBLE_ERROR:
                return
            if (
                step + 1 < len(ladder.rungs)
                and relative_loss(model.features.map, self.held_out) < _EXACT_LOSS
            ):
                return
            best = min(best, score)
