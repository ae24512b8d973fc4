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
    """The profile's own variances, with the features taken as known."""

    features: SmoothMap
    profile: FittedProfile

    def variances(self, points: Array) -> Array:
        return self.profile.variances(self.features.values(points))


@dataclass(frozen=True, eq=False)
class MixedUncertainty(Uncertainty):
    """A weighted mean of variances."""

    parts: tuple[Uncertainty, ...]
    weights: Array

    def variances(self, points: Array) -> Array:
        return np.tensordot(self.weights, [part.variances(points) for part in self.parts], 1)
