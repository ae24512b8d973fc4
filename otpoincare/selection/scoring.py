"""How candidates are measured on held-out runs, and which of them wins."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.runs import Runs
from otpoincare.models.training import Model, Recipe
from otpoincare.poincare.loss import squared_lengths
from otpoincare.selection import forecast

#: Held-out gradients steady a score that few values would leave noisy. This is their exponent.
_GRADIENT_SHARE = 1 / 3
#: A forecast counts against a candidate from this many times its held-out error.
_ALARM = 5.0
#: Errors below this are all the same to a user, so the smaller m wins among them.
NEGLIGIBLE_ERROR = 2e-7
#: Very many features must be better than one by this share, and two by half of it.
_DIMENSION_HANDICAP = 0.2
#: The exponent of a typical fold's score in the choice among profiles of the same features.
_TYPICAL_SHARE = 0.15
#: Averaging costs the reduction, so it is only offered where the error is large enough to matter.
_BLEND_ERROR = 1e-3
#: Averaging close rivals helps more often than few runs can show, so it wins a near tie, unless
#: it would spoil a reduction to this many features or fewer.
_BLEND_FAVOUR, _USEFUL_DIMENSION = 1.05, 3
#: A lighter member would slow every evaluation for nothing.
_LEAST_WEIGHT = 0.05
_LEAST_VARIANCE = 1e-32

#: Recipes with weights that sum to 1.
Choice = Mapping[Recipe, float]


@dataclass(frozen=True)
class Errors:
    """Errors on held-out runs, in units of each output's standard deviation.

    Attributes
    ----------
    runs
    values : (n, q)
    gradients : (n, q, d)
    variances : (n, q)
        What the model itself expected of the squared errors in the values.
    forecasts : (q,)
        The same on average over the law of the inputs, or 0.
    """

    runs: Runs
    values: Array
    gradients: Array
    variances: Array
    forecasts: Array

    @classmethod
    def measure(cls, model: Model, runs: Runs, deviations: Array, forecasts: Array | float) -> Self:
        metamodel = model.metamodel
        values = (metamodel.values(runs.points) - runs.values) / deviations
        gradients = np.zeros_like(runs.gradients)
        if runs.has_gradient.any():
            gradients = (metamodel.jacobians(runs.points) - runs.gradients) / deviations[:, None]
        variances = model.uncertainty.variances(runs.points) / deviations**2 + _LEAST_VARIANCE
        return cls(runs, values, gradients, variances, forecasts / deviations**2)

    @classmethod
    def blend(cls, parts: Sequence[Self], weights: Iterable[float]) -> Self:
        """Those of a weighted mean of the models."""
        shares = np.fromiter(weights, float)
        return cls(
            parts[0].runs,
            np.tensordot(shares, [part.values for part in parts], 1),
            np.tensordot(shares, [part.gradients for part in parts], 1),
            np.tensordot(shares, [part.variances for part in parts], 1),
            np.tensordot(shares**2, [part.forecasts for part in parts], 1),
        )


#: The errors of each recipe, fold by fold.
Results = Mapping[Recipe, Sequence[Errors]]


def value_error(folds: Sequence[Errors]) -> float:
    """The root mean square error, over the outputs too."""
    total = sum(fold.runs.weights @ (fold.values**2).mean(axis=1) for fold in folds)
    return float(np.sqrt(total / sum(fold.runs.weights.sum() for fold in folds)))


def expected_error(folds: Sequence[Errors]) -> float:
    """The same, raised where the models doubt themselves much more over the whole law."""
    errors = np.concatenate([fold.values for fold in folds])
    spreads = np.sqrt(np.concatenate([fold.variances for fold in folds]))
    weights = np.concatenate([fold.runs.weights for fold in folds])
    forecasts = np.sqrt(np.mean([fold.forecasts for fold in folds], axis=0))
    forecasts *= forecast.calibration(errors, spreads, weights) / _ALARM
    raised = forecast.raised(forecast.root_mean_square(errors, weights), forecasts, 0.5)
    return float(np.sqrt(np.mean(raised**2)))


def score(folds: Sequence[Errors]) -> float:
    """The error in values, pulled toward that in gradients. Lower is better."""
    weights = [fold.runs.weights * fold.runs.has_gradient for fold in folds]
    error = expected_error(folds)
    if any(share.any() for share in weights):
        squares = [squared_lengths(fold.gradients).mean(axis=1) for fold in folds]
        mean_square = np.average(np.concatenate(squares), weights=np.concatenate(weights))
        # A flat model matches flat gradients perfectly, which says nothing for its values.
        slope_error = max(float(np.sqrt(mean_square)), error)
        error = error ** (1 - _GRADIENT_SHARE) * slope_error**_GRADIENT_SHARE
    return error if np.isfinite(error) else np.inf


def handicapped(folds: Sequence[Errors], dimension: int) -> float:
    """The score by which candidates are ranked, which prefers the smaller m on a tie."""
    # Near an error of 1, a tenth less is twice the explained variance, and no tie.
    handicap = _DIMENSION_HANDICAP * float(np.clip(3 - 4 * value_error(folds), 0.15, 1.0))
    error = score(folds) + NEGLIGIBLE_ERROR * (dimension > 1)
    return error * (1 + handicap * (1 - 1 / dimension))


def rank(results: Results) -> dict[Recipe, float]:
    """For each set of features, its best recipe and that recipe's rank; best first."""
    ranks = {recipe: handicapped(folds, recipe.dimension) for recipe, folds in results.items()}

    def standing(recipe: Recipe) -> float:
        # Where features have stalled on one fold, its error hides how their profiles differ.
        logarithms = np.log([score([fold]) + NEGLIGIBLE_ERROR**2 for fold in results[recipe]])
        return ranks[recipe] * float(np.exp(_TYPICAL_SHARE * logarithms.mean()))

    leaders: dict[Recipe, Recipe] = {}
    for recipe in sorted(ranks, key=standing):
        leaders.setdefault(recipe.features, recipe)
    return {recipe: ranks[recipe] for recipe in sorted(leaders.values(), key=ranks.__getitem__)}


def choose(results: Results, may_blend: bool) -> Choice:
    """The best recipe, or a weighted mean of it and others where that is clearly better."""
    (best, least), *others = rank(results).items()
    choice: Choice = {best: 1.0}
    if not may_blend or value_error(results[best]) < _BLEND_ERROR:
        return choice
    for other, _ in others:
        members = [*choice, other]
        precisions = np.array([score(results[recipe]) ** -2 for recipe in members])
        weights = precisions / precisions.sum()
        if weights[-1] < _LEAST_WEIGHT:
            continue
        folds = zip(*(results[recipe] for recipe in members), strict=True)
        blend = [Errors.blend(parts, weights) for parts in folds]
        standing = handicapped(blend, sum(recipe.dimension for recipe in members))
        is_reduced = sum(recipe.dimension for recipe in choice) <= _USEFUL_DIMENSION
        if standing < least * (1.0 if is_reduced else _BLEND_FAVOUR):
            choice, least = dict(zip(members, weights.tolist(), strict=True)), standing
    return choice
