"""A sharp model that falls back on a cautious one wherever it strays far from it.

With δ the sharp model less the cautious one, the guarded model is cautious + ρ δ, where
ρ = 1 / (1 + (δ/τ)⁴). It is smooth, and never more than 0.57 τ from the cautious model.
"""

from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.map_algebra import Product, Scaled, Sum
from otpoincare.core.maps import SideBySide, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.uncertainty import Uncertainty
from otpoincare.features.linear import AllInputs
from otpoincare.features.space import Features
from otpoincare.models.blend import composed
from otpoincare.models.model import Model


def sharp_shares(gaps: Array, thresholds: Array) -> Array:
    """ρ, for δ (..., q) and τ (q,)."""
    return 1 / (1 + np.minimum(np.abs(gaps) / thresholds, 1e50) ** 4)


def guarded_values(sharp: Array, cautious: Array, thresholds: Array) -> Array:
    return cautious + (sharp - cautious) * sharp_shares(sharp - cautious, thresholds)


def guarded_variances(shares: Array, sharp: Array, cautious: Array) -> Array:
    return shares**2 * sharp + (1 - shares) ** 2 * cautious


@dataclass(frozen=True, eq=False)
class GuardedProfile(FittedProfile):
    """Two profiles of the same points, and τ (q,)."""

    sharp: FittedProfile
    cautious: FittedProfile
    thresholds: Array

    def gaps(self, points: Array) -> Array:
        return self.sharp.values(points) - self.cautious.values(points)

    def shares(self, points: Array) -> Array:
        return sharp_shares(self.gaps(points), self.thresholds)

    def values(self, points: Array) -> Array:
        sharp, cautious = self.sharp.values(points), self.cautious.values(points)
        return guarded_values(sharp, cautious, self.thresholds)

    def jacobians(self, points: Array) -> Array:
        shares, cautious = self.shares(points)[..., None], self.cautious.jacobians(points)
        return cautious + shares * (4 * shares - 3) * (self.sharp.jacobians(points) - cautious)

    def variances(self, points: Array) -> Array:
        parts = self.sharp.variances(points), self.cautious.variances(points)
        return guarded_variances(self.shares(points), *parts)

    def describe(self) -> str:
        return f"{self.sharp.describe()}, with a fallback on {self.cautious.describe()}"

    def native(self) -> ot.Function:
        outputs = range(len(self.thresholds))
        names = [f"{kind}{output}" for kind in "sc" for output in outputs]
        formulas = [f"c{k}+(s{k}-c{k})/(1+((s{k}-c{k})/tau{k})^4)" for k in outputs]
        limiter = symbolic_function(
            names, formulas, {f"tau{k}": self.thresholds[k] for k in outputs}
        )
        both = SideBySide((self.sharp, self.cautious)).native()
        return ot.Function(ot.ComposedFunction(limiter, both))


@dataclass(frozen=True, eq=False)
class GuardedUncertainty(Uncertainty):
    """That of the sharp model where it holds, and of the cautious one elsewhere."""

    profile: GuardedProfile
    sharp: Uncertainty
    cautious: Uncertainty

    def variances(self, points: Array) -> Array:
        parts = self.sharp.variances(points), self.cautious.variances(points)
        return guarded_variances(self.profile.shares(points), *parts)

    def draw(self, generator: np.random.Generator) -> SmoothMap:
        sharp, cautious = self.sharp.draw(generator), self.cautious.draw(generator)
        difference = Sum((sharp, Scaled(cautious, -1.0)))
        return Sum((cautious, Product(_SharpShare(self.profile), difference)))


@dataclass(frozen=True, eq=False)
class _SharpShare(SmoothMap):
    profile: GuardedProfile

    def values(self, points: Array) -> Array:
        return self.profile.shares(points)

    def jacobians(self, points: Array) -> Array:
        profile, thresholds = self.profile, self.profile.thresholds
        gaps = profile.gaps(points)
        slopes = -4 * sharp_shares(gaps, thresholds) ** 2 * (gaps / thresholds) ** 3 / thresholds
        changes = profile.sharp.jacobians(points) - profile.cautious.jacobians(points)
        return slopes[..., None] * changes


def guard_model(sharp: Model, cautious: Model, thresholds: Array, dimension: int) -> Model:
    """Its features are the `dimension` inputs themselves."""
    parts = [composed(model.profile, model.features.map) for model in (sharp, cautious)]
    profile = GuardedProfile(parts[0], parts[1], thresholds)
    eigenvalues = cautious.features.eigenvalues
    features = Features(AllInputs.identity(dimension), eigenvalues, AllInputs.DESCRIPTION)
    uncertainty = GuardedUncertainty(profile, sharp.uncertainty, cautious.uncertainty)
    return Model(features, profile, uncertainty)
