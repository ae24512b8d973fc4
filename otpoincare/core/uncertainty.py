"""Where a metamodel expects its errors to be large."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.map_algebra import Columns, Scaled, Sum
from otpoincare.core.maps import AffineMap, Composition, SideBySide, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.random_fields import FourierField, noise_field
from otpoincare.core.record import Record


class Uncertainty(Record, ABC):
    """Predictive variances of a whole metamodel, up to a factor that validation finds."""

    @abstractmethod
    def variances(self, points: Array) -> Array:
        """Positive variances (n, q) at standard points (n, d)."""

    @abstractmethod
    def draw(self, generator: np.random.Generator) -> SmoothMap:
        """A random error of the metamodel, as a whole function of the standard coordinates.

        Over draws it has mean zero, the `variances`, and the correlations of the posterior.
        """


@dataclass(frozen=True, eq=False)
class ProfileUncertainty(Uncertainty):
    """The profile's own variances, with the features of `dimension` inputs taken as known."""

    features: SmoothMap
    profile: FittedProfile
    dimension: int

    def variances(self, points: Array) -> Array:
        return self.profile.variances(self.features.values(points))

    def draw(self, generator: np.random.Generator) -> SmoothMap:
        centre = self.features.values(np.zeros((1, self.dimension)))
        m, q = centre.shape[1], self.profile.values(centre).shape[1]
        error = self.profile.draw(generator, Columns(0, m), Columns(m, m + q))
        return Composition(
            error, _FeaturesAndNoise(self.features, noise_field(generator, self.dimension, q))
        )


@dataclass(frozen=True, eq=False)
class _FeaturesAndNoise(SmoothMap):
    """Both side by side, so that the terms of a profile's error share one evaluation of each."""

    features: SmoothMap
    noise: FourierField

    def values(self, points: Array) -> Array:
        return np.hstack([self.features.values(points), self.noise.values(points)])

    def jacobians(self, points: Array) -> Array:
        return np.hstack([self.features.jacobians(points), self.noise.jacobians(points)])

    def pull_back(self, points: Array, jacobians: Array) -> Array:
        by_feature, by_noise = np.split(jacobians, [-self.noise.amplitudes.shape[1]], axis=2)
        return self.features.pull_back(points, by_feature) + self.noise.pull_back(points, by_noise)


@dataclass(frozen=True, eq=False)
class LevelUncertainty(Uncertainty):
    """Each level that no run has may shift the outputs by their `deviations` (q,).

    `indicators` maps standard points to 1 at each such level, and to 0 elsewhere.
    """

    indicators: AffineMap
    deviations: Array

    def variances(self, points: Array) -> Array:
        return np.outer(np.square(self.indicators.values(points)).sum(axis=1), self.deviations**2)

    def draw(self, generator: np.random.Generator) -> SmoothMap:
        shape = len(self.deviations), len(self.indicators.offset)
        shifts = self.deviations[:, None] * generator.standard_normal(shape)
        return Composition(AffineMap(shifts, np.zeros(len(shifts))), self.indicators)


@dataclass(frozen=True, eq=False)
class MixedUncertainty(Uncertainty):
    """A weighted mean of p variances. The weights are (p, q), or (p, 1) if outputs share them."""

    parts: tuple[Uncertainty, ...]
    weights: Array

    def variances(self, points: Array) -> Array:
        variances = np.array([part.variances(points) for part in self.parts])
        return np.sum(self.weights[:, None] * variances, axis=0)

    def draw(self, generator: np.random.Generator) -> SmoothMap:
        pairs = zip(self.parts, np.sqrt(self.weights), strict=True)
        return Sum(tuple(Scaled(part.draw(generator), roots) for part, roots in pairs))


@dataclass(frozen=True, eq=False)
class StackedUncertainty(Uncertainty):
    """That of models whose outputs stand side by side."""

    parts: tuple[Uncertainty, ...]

    def variances(self, points: Array) -> Array:
        return np.hstack([part.variances(points) for part in self.parts])

    def draw(self, generator: np.random.Generator) -> SmoothMap:
        return SideBySide(tuple(part.draw(generator) for part in self.parts))
