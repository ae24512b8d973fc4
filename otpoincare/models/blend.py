"""A weighted mean of metamodels, which is again a profile of features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.maps import AffineMap, Composition, SideBySide, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.uncertainty import MixedUncertainty
from otpoincare.features.linear import AllInputs
from otpoincare.features.space import Features
from otpoincare.models.training import Model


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
        return f"weighted mean of {len(self.profiles)} models"

    def native(self) -> ot.Function:
        parts = [Composition(*maps).native() for maps in self._pairs()]
        return ot.Function(ot.LinearCombinationFunction(parts, self.weights.tolist()))

    def _pairs(self) -> list[tuple[FittedProfile, SmoothMap]]:
        return list(zip(self.profiles, self.selectors, strict=True))

    def _mean(self, quantity: Callable[[FittedProfile, SmoothMap], Array]) -> Array:
        return np.einsum("p,p...->...", self.weights, [quantity(*maps) for maps in self._pairs()])


def blend_models(models: Sequence[Model], weights: Array, points: Array) -> Model:
    """Their features side by side or, if these outnumber the inputs, the inputs themselves."""
    if len(models) == 1:
        return models[0]
    maps = tuple(model.features.map for model in models)
    ends = np.cumsum([part.values(points[:1]).shape[1] for part in maps])
    eigenvalues = max((model.features.eigenvalues for model in models), key=len)
    selectors: tuple[SmoothMap, ...]
    if ends[-1] >= points.shape[1]:
        features = Features(AllInputs.identity(points.shape[1]), eigenvalues, AllInputs.DESCRIPTION)
        selectors = maps
    else:
        description = "; ".join(model.features.description for model in models)
        features = Features(SideBySide(maps), eigenvalues, description)
        picks = np.split(np.eye(ends[-1]), ends[:-1])
        selectors = tuple(AffineMap(pick, np.zeros(len(pick))) for pick in picks)
    profiles = tuple(model.profile for model in models)
    uncertainty = MixedUncertainty(tuple(model.uncertainty for model in models), weights[:, None])
    return Model(features, BlendedProfile(profiles, selectors, weights), uncertainty)
