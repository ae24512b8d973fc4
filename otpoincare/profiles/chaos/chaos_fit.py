"""A fitted polynomial profile."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, by_chunks
from otpoincare.core.basis import BasisExpansion
from otpoincare.core.map_algebra import Scaled, Sum
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.profiles.chaos.legendre import LegendreBasis
from otpoincare.profiles.outputs import check_output


@dataclass(frozen=True, eq=False)
class ChaosFit(FittedProfile):
    """A Legendre series in (z − origin) / scales, which spans [−1, 1] over the runs.

    Attributes
    ----------
    coefficients : (K,)
    uncertainty : (K, K)
        A square root of their covariance.
    noise
        The variance of the residuals.
    points, outputs : (n, m), (n,)
        The runs, for OpenTURNS' result.
    """

    degree: int
    origin: Array
    scales: Array
    coefficients: Array
    uncertainty: Array
    noise: float
    uses_slopes: bool
    points: Array
    outputs: Array

    @cached_property
    def _basis(self) -> LegendreBasis:
        return LegendreBasis(len(self.origin), self.degree)

    @cached_property
    def _series(self) -> BasisExpansion:
        return BasisExpansion(self._basis.polynomials, self.coefficients[:, None])

    def _scaled(self, points: Array) -> Array:
        return (points - self.origin) / self.scales

    def values(self, points: Array) -> Array:
        return self._series.values(self._scaled(points))

    def jacobians(self, points: Array) -> Array:
        return self._series.jacobians(self._scaled(points)) / self.scales

    def variances(self, points: Array) -> Array:
        def of_series(x: Array) -> Array:
            return np.sum((self.uncertainty.T @ self._basis.values(x)) ** 2, axis=0)

        width = 2 * len(self.coefficients)
        return by_chunks(of_series, self._scaled(points), width)[:, None] + self.noise

    def draw(
        self, generator: np.random.Generator, features: SmoothMap, noise: SmoothMap
    ) -> SmoothMap:
        changes = self.uncertainty @ generator.normal(size=len(self.coefficients))
        series = Composition(replace(self, coefficients=changes), features)
        return Sum((series, Scaled(noise, np.sqrt(self.noise))))

    def describe(self) -> str:
        prefix = "gradient-enhanced " if self.uses_slopes else ""
        return f"{prefix}polynomial chaos, degree {self.degree}"

    def native(self) -> ot.Function:
        return self.native_result(0).getMetaModel()

    def native_result(self, output: int) -> ot.FunctionalChaosResult:
        """Its law is uniform on the box of the runs, so its moments are not those of the model."""
        check_output(output, 1)
        origin, scales, factory = self.origin, self.scales, self._basis.native()
        ranks, zero = range(len(self.coefficients)), np.zeros(len(origin))
        bounds = zip(origin - scales, origin + scales, strict=True)
        return ot.FunctionalChaosResult(
            ot.Sample(self.points),
            ot.Sample(self.outputs[:, None]),
            ot.JointDistribution([ot.Uniform(low, high) for low, high in bounds]),
            ot.Function(ot.LinearFunction(origin, zero, ot.Matrix(np.diag(1 / scales)))),
            ot.Function(ot.LinearFunction(zero, origin, ot.Matrix(np.diag(scales)))),
            ot.OrthogonalBasis(factory),
            ot.Indices(list(ranks)),
            # OpenTURNS refuses a series whose coefficients are all zero.
            ot.Sample(self.coefficients[:, None] + np.finfo(float).tiny),
            [factory.build(rank) for rank in ranks],
        )
