"""Choosing features from gradients alone, by their loss on held-out runs."""

import logging
from collections.abc import Callable

import numpy as np

from otpoincare.core.folds import assign_folds
from otpoincare.core.runs import Runs
from otpoincare.features.linear import LinearFeatures
from otpoincare.features.polynomial.adaptive import AdaptivePolynomialFeatures
from otpoincare.features.polynomial.polynomial_space import PolynomialFeatures
from otpoincare.features.space import Features, FeatureSpace, TooManyFeatures
from otpoincare.models.training import Context, Trainer, balanced, linear_rank
from otpoincare.poincare.loss import relative_loss
from otpoincare.selection.candidates import Settings

_log = logging.getLogger(__name__)

#: Without a given m, it is the least that leaves this share of E‖∇u‖².
SUFFICIENT_LOSS = 1e-2
#: So many values of m are tried. Only linear features can go further at no cost.
_MAX_NONLINEAR = 4
#: The choice is made on at most this many runs.
_CHOICE_RUNS = 2_500
#: A more involved method must leave less than this share of a simpler one's loss.
_MARGIN = 0.9
_ROUND_OFF = 1e-20

Method = tuple[FeatureSpace, bool]


def select_features(
    runs: Runs, settings: Settings, context: Context, progress: Callable[[float], None]
) -> Features:
    """The features of runs in standard coordinates that all have a gradient."""
    methods = _methods(settings)
    allowed = methods[0][0].dimensions(context.input_names)
    (space, refine), dimension = methods[0], settings.dimension or allowed[0]
    if len(methods) > 1 or (settings.dimension is None and len(allowed) > 1):
        sample = balanced(runs.thinned(_CHOICE_RUNS))
        dimensions = [dimension] if settings.dimension else list(allowed[:_MAX_NONLINEAR])
        (space, refine), dimension, loss = _search(sample, methods, dimensions, context, progress)
        is_short = settings.dimension is None and loss > SUFFICIENT_LOSS
        if context.stop():
            _log.warning("The search was stopped early: these are the best features found so far.")
        elif is_short and methods[0][0] == LinearFeatures():
            space, dimension = LinearFeatures(), linear_rank(sample, SUFFICIENT_LOSS)
        elif is_short:
            _log.warning(
                "The search for m ends at %d, where the features leave %.0f%% of the squared "
                "gradient on held-out runs. Set m with setFeatureDimension, or try another space.",
                dimension,
                100 * loss,
            )
    return space.fit(Trainer(runs, context).task(dimension, refine))


def _methods(settings: Settings) -> list[Method]:
    """Spaces, and whether to refine them, simplest first."""
    defaults = [
        (LinearFeatures(), False),
        (PolynomialFeatures(), False),
        (AdaptivePolynomialFeatures(), True),
    ]
    methods = [
        (
            settings.space or space,
            settings.refinement == "Poincare" if settings.refinement else refine,
        )
        for space, refine in defaults
    ]
    supported = [(s, r) for s, r in methods if ("Poincare" if r else "None") in s.refinements()]
    names = [(s, s.effective_refinement("Poincare" if r else "None")) for s, r in supported]
    return list(dict.fromkeys((s, name == "Poincare") for s, name in names))


def _search(
    runs: Runs,
    methods: list[Method],
    dimensions: list[int],
    context: Context,
    progress: Callable[[float], None],
) -> tuple[Method, int, float]:
    """The best method at the first m whose held-out loss suffices, or else at the last."""
    is_held = assign_folds(runs.points, 5) == 1
    trainer = Trainer(runs.take(~is_held), context)
    held_out = runs.take(is_held) if is_held.any() else runs
    best, least = methods[0], np.inf
    for step, dimension in enumerate(dimensions):
        earlier, best, least = (best, dimensions[step - 1], least), methods[0], np.inf
        for space, refine in methods:
            try:
                loss = relative_loss(space.fit(trainer.task(dimension, refine)).map, held_out)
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
