"""Where a metamodel expects its errors to be large."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.maps import SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.record import Record


class Uncertainty(Record, ABC):
    """Predictive variances of a whole metamodel, up to a factor that validation finds."""

    @abstractmethod
    def variances(self, points: Array) -> Array:
        """Positive variances (n, q) at standard points (n, d)."""


@dataclass(frozen=True, eq=False)
class ProfileUncertainty(Uncertainty):
    """The profile's own variances, with the features of `dimension` inputs taken as known."""

    features: SmoothMap
    profile: FittedProfile
    dimension: int

    def variances(self, points: Array) -> Array:
        return self.profile.variances(self.features.values(points))


@dataclass(frozen=True, eq=False)
class MixedUncertainty(Uncertainty):
    """A weighted mean of p variances. The weights are (p, q), or (p, 1) if outputs share them."""

    parts: tuple[Uncertainty, ...]
    weights: Array

    def variances(self, points: Array) -> Array:
        variances = np.array([part.variances(points) for part in self.parts])
        return np.sum(self.weights[:, None] * variances, axis=0)
