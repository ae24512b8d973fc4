"""Weighted means and stacks of models, which are again profiles of features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.maps import AffineMap, Composition, SideBySide, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.uncertainty import MixedUncertainty, StackedUncertainty
from otpoincare.features.linear import AllInputs
from otpoincare.features.space import Features
from otpoincare.models.model import Model
from otpoincare.profiles.outputs import ProfileStack


@dataclass(frozen=True, eq=False)
class BlendedProfile(FittedProfile):
    """z ↦ Σ weight × profile(selector(z))."""

    profiles: tuple[FittedProfile, ...]
    selectors: tuple[SmoothMap, ...]
    weights: Array

    def values(self, points: Array) -> Array:
        return self._mean(lambda profile, selector: profile.values(selector.values(points)))

    def jacobians(self, points: Array) -> Array:
        return self._mean(lambda *maps: Composition(*maps).jacobians(points))

    def variances(self, points: Array) -> Array:
        return self._mean(lambda profile, selector: profile.variances(selector.values(points)))

    def describe(self) -> str:
        if len(self.profiles) == 1:
            return self.profiles[0].describe()
        return f"weighted mean of {len(self.profiles)} models"

    def native(self) -> ot.Function:
        parts = [Composition(*maps).native() for maps in self._pairs()]
        return ot.Function(ot.LinearCombinationFunction(parts, self.weights.tolist()))

    def _pairs(self) -> list[tuple[FittedProfile, SmoothMap]]:
        return list(zip(self.profiles, self.selectors, strict=True))

    def _mean(self, quantity: Callable[[FittedProfile, SmoothMap], Array]) -> Array:
        return np.einsum("p,p...->...", self.weights, [quantity(*maps) for maps in self._pairs()])


def blend_models(models: Sequence[Model], weights: Array, dimension: int) -> Model:
    """The weighted mean of models of `dimension` inputs."""
    if len(models) == 1:
        return models[0]
    features, selectors = _joined_features(models, dimension)
    profile = BlendedProfile(tuple(model.profile for model in models), selectors, weights)
    uncertainty = MixedUncertainty(tuple(model.uncertainty for model in models), weights[:, None])
    return Model(features, profile, uncertainty)


def stack_models(models: Sequence[Model], dimension: int) -> Model:
    """One model with the outputs of several."""
    features, selectors = _joined_features(models, dimension)
    pairs = zip(models, selectors, strict=True)
    profile = ProfileStack(tuple(composed(model.profile, selector) for model, selector in pairs))
    return Model(features, profile, StackedUncertainty(tuple(m.uncertainty for m in models)))


def composed(profile: FittedProfile, inner: SmoothMap) -> FittedProfile:
    """profile∘inner, as a profile."""
    return BlendedProfile((profile,), (inner,), np.ones(1))


def _joined_features(
    models: Sequence[Model], dimension: int
) -> tuple[Features, tuple[SmoothMap, ...]]:
    """Their features side by side, or the inputs if fewer; and the map to each one's own."""
    distinct = list(dict.fromkeys(model.features for model in models))
    maps = tuple(features.map for features in distinct)
    ends = np.cumsum([part.values(np.zeros((1, dimension))).shape[1] for part in maps])
    eigenvalues = max((features.eigenvalues for features in distinct), key=len)
    if len(distinct) > 1 and ends[-1] >= dimension:
        inputs = Features(AllInputs.identity(dimension), eigenvalues, AllInputs.DESCRIPTION)
        return inputs, tuple(model.features.map for model in models)
    picks = dict(zip(distinct, np.split(np.eye(ends[-1]), ends[:-1]), strict=True))
    chosen = [picks[model.features] for model in models]
    description = "; ".join(dict.fromkeys(features.description for features in distinct))
    joined = Features(SideBySide(maps), eigenvalues, description) if maps[1:] else distinct[0]
    return joined, tuple(AffineMap(pick, np.zeros(len(pick))) for pick in chosen)
