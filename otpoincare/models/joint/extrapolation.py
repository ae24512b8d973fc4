"""A profile that goes on along its tangent, then levels off, beyond its trusted range."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.map_algebra import Sum
from otpoincare.core.maps import AffineMap, Composition, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.models.joint.saturation import Saturation


@dataclass(frozen=True, eq=False)
class ExtrapolatedProfile(FittedProfile):
    """z ↦ inner(saturation(z)) + Σ tangent × tail.

    The tangents (2m, q) are the slopes of the inner profile at the lower bound of each feature,
    then at the upper ones. Between the bounds this is the inner profile itself.
    """

    inner: FittedProfile
    saturation: Saturation
    tangents: Array

    @classmethod
    def build(cls, inner: FittedProfile, saturation: Saturation) -> Self:
        count = saturation.anchors.shape[1]
        jacobians = inner.jacobians(saturation.anchors)
        return cls(inner, saturation, jacobians[np.arange(2 * count), :, np.tile(range(count), 2)])

    def values(self, points: Array) -> Array:
        rows = self.saturation.beyond(points)
        if not len(rows):
            return self.inner.values(points)
        saturated = points.copy(order="K")
        saturated[rows] = self.saturation.values(points[rows])
        values = self.inner.values(saturated)
        values[rows] += self.saturation.tails(points[rows])[0] @ self.tangents
        return values

    def jacobians(self, points: Array) -> Array:
        if not len(self.saturation.beyond(points)):
            return self.inner.jacobians(points)
        beyond = _both_sides(self.saturation.tails(points)[1], self.tangents)
        return Composition(self.inner, self.saturation).jacobians(points) + beyond

    def variances(self, points: Array) -> Array:
        misses = self.saturation.likely_misses(points) @ np.abs(self.tangents)
        return self.inner.variances(self.saturation.values(points)) + misses**2

    def draw(
        self, generator: np.random.Generator, features: SmoothMap, noise: SmoothMap
    ) -> SmoothMap:
        within = self.inner.draw(generator, Composition(self.saturation, features), noise)
        weights = np.abs(self.tangents) * generator.normal(size=self.tangents.shape[1])
        return Sum((within, Composition(_Miss(self.saturation, weights), features)))

    def describe(self) -> str:
        return self.inner.describe()

    def native(self) -> ot.Function:
        return self._extended(self.inner.native(), self.tangents)

    def native_result(self, output: int) -> Any:
        result = self.inner.native_result(output)
        result.setMetaModel(self._extended(result.getMetaModel(), self.tangents[:, [output]]))
        return result

    def _extended(self, inner: ot.Function, tangents: Array) -> ot.Function:
        slopes = AffineMap(tangents.T, np.zeros(tangents.shape[1])).native()
        beyond = ot.ComposedFunction(slopes, self.saturation.native_tails())
        within = ot.ComposedFunction(inner, self.saturation.native())
        return ot.Function(ot.LinearCombinationFunction([within, beyond], [1.0, 1.0]))


@dataclass(frozen=True, eq=False)
class _Miss(SmoothMap):
    """An error of the extrapolation: the likely misses times weights (2m, q)."""

    saturation: Saturation
    weights: Array

    def values(self, points: Array) -> Array:
        return self.saturation.likely_misses(points) @ self.weights

    def jacobians(self, points: Array) -> Array:
        return _both_sides(self.saturation.miss_slopes(points), self.weights)


def _both_sides(slopes: Array, weights: Array) -> Array:
    """The Jacobians of terms (n, 2m), each of one feature and with these slopes, times weights."""
    lower, upper = np.split(slopes[:, None] * weights.T, 2, axis=2)
    return lower + upper
