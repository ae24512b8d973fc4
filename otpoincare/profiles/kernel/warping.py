"""A monotone change of the output that straightens skewed responses.

The output is y = ((1 + κ t / p)^p − 1) / κ, and t is what gets fitted. That is close to fitting
the logarithm of a shifted output, but an odd power p grows more slowly and is defined everywhere.
"""

from dataclasses import dataclass, replace
from math import comb, prod
from typing import Any

import numpy as np
import openturns as ot
from numpy.polynomial.polynomial import polyder, polyval2d

from otpoincare.core.arrays import Array
from otpoincare.core.maps import AffineMap, Composition, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.profiles.kernel.kernel_fit import KernelFit
from otpoincare.profiles.observations import Observations

#: The p of new fits.
POWER = 5


def warp(data: Observations, curvature: float) -> tuple[Observations, float]:
    """The observations of t, and the log-determinant of that change."""
    if not curvature:
        return data, 0.0
    logs = np.log1p(curvature * data.values) / POWER
    r, g = data.slopes.shape
    log_gains = (1 - POWER) * logs
    warped = replace(
        data,
        values=POWER * np.expm1(logs) / curvature,
        slopes=data.slopes * np.exp(log_gains[:g]),
    )
    counts = data.is_observed[len(data) :].reshape(r, g).sum(axis=0)
    return warped, float(log_gains.sum() + counts @ log_gains[:g])


def unwarp(values: Array, curvature: float, power: int) -> Array:
    """From t to y, by Horner's rule so that a small curvature loses no digits."""
    ratio, series = curvature / power * values, np.ones_like(values)
    for degree in range(power - 1, 0, -1):
        series = series * ratio + comb(power, degree)
    return values * series / power


@dataclass(frozen=True, eq=False)
class WarpedFit(FittedProfile):
    """A fit of `origin` + t, turned into one of `origin` + y. κ and p are the last fields."""

    inner: KernelFit
    origin: float
    curvature: float
    power: int

    def _bases(self, inner_values: Array) -> Array:
        return 1 + self.curvature / self.power * (inner_values - self.origin)

    def _unwarp(self, inner_values: Array) -> Array:
        return self.origin + unwarp(inner_values - self.origin, self.curvature, self.power)

    def _gains(self, points: Array) -> Array:
        return self._bases(self.inner.values(points)) ** (self.power - 1)

    def values(self, points: Array) -> Array:
        return self._unwarp(self.inner.values(points))

    def jacobians(self, points: Array) -> Array:
        return self._gains(points)[..., None] * self.inner.jacobians(points)

    def variances(self, points: Array) -> Array:
        middle, deviation = self.inner.values(points), np.sqrt(self.inner.variances(points))
        low, high = self._bases(middle - deviation), self._bases(middle + deviation)
        # The slope of the chord over one deviation either way, written so that nothing cancels.
        chord = sum(low**k * high ** (self.power - 1 - k) for k in range(self.power)) / self.power
        return (chord * deviation) ** 2

    def draw(
        self, generator: np.random.Generator, features: SmoothMap, noise: SmoothMap
    ) -> SmoothMap:
        rate = self.curvature / self.power
        to_base = AffineMap(np.array([[rate]]), np.array([1 - rate * self.origin]))
        base = Composition(to_base, Composition(self.inner, features))
        return _UnwarpedError(base, self.inner.draw(generator, features, noise), rate, self.power)

    def describe(self) -> str:
        return f"{self.inner.describe()}, warped output"

    def native(self) -> ot.Function:
        base = ot.LinearFunction([self.origin], [1.0], ot.Matrix([[self.curvature / self.power]]))
        power = ot.SymbolicFunction("base", f"base^{self.power}")
        output = ot.LinearFunction([1.0], [self.origin], ot.Matrix([[1 / self.curvature]]))
        function = self.inner.native()
        for step in (base, power, output):
            function = ot.ComposedFunction(step, function)
        return ot.Function(function)

    def native_result(self, output: int) -> Any:
        result = replace(self.inner, outputs=self._unwarp(self.inner.outputs)).native_result(output)
        result.setMetaModel(self.native())
        return result


@dataclass(frozen=True, eq=False)
class _UnwarpedError(SmoothMap):
    """The error of y that goes with a Gaussian `error` of t, where 1 + `rate` t is `base`.

    It is the odd part of the change in y, so its mean is zero. Each power k of the error is scaled
    to a root mean square of σᵏ. The variance is then that of the chord, to 12%, whatever σ is.
    """

    base: SmoothMap
    error: SmoothMap
    rate: float
    power: int

    def values(self, points: Array) -> Array:
        bases, errors = self.base.values(points), self.error.values(points)
        return errors * polyval2d(bases, self.rate * errors, self._chord)

    def jacobians(self, points: Array) -> Array:
        bases, errors = self.base.values(points), self.error.values(points)
        steps, chord = self.rate * errors, self._chord
        by_base = errors * polyval2d(bases, steps, polyder(chord))
        by_error = polyval2d(bases, steps, chord * np.arange(1, self.power + 1))
        moved = by_base[..., None] * self.base.jacobians(points)
        return moved + by_error[..., None] * self.error.jacobians(points)

    @property
    def _chord(self) -> Array:
        """The ratio of the two errors, as a polynomial in the base and in its change."""
        chord = np.zeros((self.power, self.power))
        for k in range(1, self.power + 1, 2):
            moment = prod(range(1, 2 * k, 2))
            chord[self.power - k, k - 1] = comb(self.power, k) / self.power / np.sqrt(moment)
        return chord
