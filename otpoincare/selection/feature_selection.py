"""Choosing features from gradients alone, by their loss on held-out runs."""

import logging
from collections.abc import Callable

import numpy as np

from otpoincare.core.folds import assign_folds
from otpoincare.core.runs import Runs
from otpoincare.features.linear import AllInputs, LinearFeatures
from otpoincare.features.space import Features, FeatureSpace, TooManyFeatures
from otpoincare.models.recipe import Recipe
from otpoincare.models.training import Context, Training, balanced, linear_rank
from otpoincare.poincare.loss import relative_loss
from otpoincare.selection.candidates import TABLE, Settings, obeying

_log = logging.getLogger(__name__)

#: Without a given m, it is the least that leaves this share of E‖∇u‖².
SUFFICIENT_LOSS = 1e-2
#: So many values of m are tried. Only linear features can go further at no cost.
_MAX_NONLINEAR = 4
#: The choice is made on at most this many runs.
_CHOICE_RUNS = 2_500
#: A more involved choice must leave less than this share of a simpler one's loss.
_MARGIN = 0.9
_ROUND_OFF = 1e-20

_Choice = tuple[FeatureSpace, bool]


def select_features(
    runs: Runs, settings: Settings, context: Context, progress: Callable[[float], None]
) -> Features:
    """The features of runs in standard coordinates that all have a gradient."""
    choices = _choices(settings)
    allowed = choices[0][0].dimensions(context.input_names)
    (space, refine), dimension = choices[0], settings.dimension or allowed[0]
    if len(choices) > 1 or (settings.dimension is None and len(allowed) > 1):
        sample = balanced(runs.thinned(_CHOICE_RUNS))
        dimensions = [dimension] if settings.dimension else list(allowed[:_MAX_NONLINEAR])
        (space, refine), dimension, loss = _search(sample, choices, dimensions, context, progress)
        is_short = settings.dimension is None and loss > SUFFICIENT_LOSS
        if context.stop():
            _log.warning("The search was stopped early: these are the best features found so far.")
        elif is_short and choices[0][0] == LinearFeatures():
            space, dimension = LinearFeatures(), linear_rank(sample, SUFFICIENT_LOSS)
        elif is_short:
            _log.warning(
                "The search for m ends at %d, where the features leave %.0f%% of the squared "
                "gradient on held-out runs. Set m with setFeatureDimension, or try another space.",
                dimension,
                100 * loss,
            )
    return space.fit(Training(runs, context, has_values=False).task(dimension, refine))


def _choices(settings: Settings) -> list[_Choice]:
    """The table's spaces that need no values, and whether to refine them, simplest first."""
    recipes = [obeying(row.method, settings) for row in TABLE if _needs_no_values(row.method)]
    names = [
        (recipe.space, recipe.space.effective_refinement(recipe.refinement))
        for recipe in recipes
        if isinstance(recipe, Recipe)
    ]
    return list(dict.fromkeys((space, name == "Poincare") for space, name in names))


def _needs_no_values(method: object) -> bool:
    if not isinstance(method, Recipe):
        return False
    return method.space != AllInputs() and method.refinement != "Joint"


def _search(
    runs: Runs,
    choices: list[_Choice],
    dimensions: list[int],
    context: Context,
    progress: Callable[[float], None],
) -> tuple[_Choice, int, float]:
    """The best choice at the first m whose held-out loss suffices, or else at the last."""
    is_held = assign_folds(runs.points, 5) == 1
    training = Training(runs.take(~is_held), context, has_values=False)
    held_out = runs.take(is_held) if is_held.any() else runs
    best, least = choices[0], np.inf
    for step, dimension in enumerate(dimensions):
        earlier, best, least = (best, dimensions[step - 1], least), choices[0], np.inf
        for space, refine in choices:
            try:
                loss = relative_loss(space.fit(training.task(dimension, refine)).map, held_out)
            except TooManyFeatures:
                if step:
                    return earlier
                raise
            if loss + _ROUND_OFF < _MARGIN * least:
                best, least = (space, refine), loss
            if context.stop():
                return best, dimension, least
        progress(0.9 * (step + 1) / len(dimensions))
        if least <= SUFFICIENT_LOSS:
            break
    return best, dimension, least
