"""The contracts of models and of the methods that fit them. Selection sees nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.uncertainty import Uncertainty
from otpoincare.features.space import Features
from otpoincare.models.training import Training


@dataclass(frozen=True)
class Model:
    """f∘g on standard points (n, d). `state` is whatever its method needs to go on from it."""

    features: Features
    profile: FittedProfile
    uncertainty: Uncertainty
    state: object = None

    @property
    def metamodel(self) -> Composition:
        return Composition(self.profile, self.features.map)

    def values(self, points: Array) -> Array:
        return self.metamodel.values(points)

    def jacobians(self, points: Array) -> Array:
        return self.metamodel.jacobians(points)

    def variances(self, points: Array) -> Array:
        return self.uncertainty.variances(points)

    def draw(self, generator: np.random.Generator) -> SmoothMap:
        """A random error of the model, as a whole function."""
        return self.uncertainty.draw(generator)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Frozen settings that turn runs into a model with `dimension` features."""

    dimension: int = 0

    @abstractmethod
    def fit(self, training: Training, start: Model | None = None) -> Model:
        """`start` is a model of the same lineage, fitted to these runs or to some of them."""

    @abstractmethod
    def describe(self) -> str:
        """A few words for the list of candidates."""

    def variants(self) -> tuple["Method", ...]:
        """Methods of the same lineage, which cost little once this one is fitted."""
        return ()

    @property
    def lineage(self) -> Hashable:
        """What this method and its variants have in common."""
        return self
