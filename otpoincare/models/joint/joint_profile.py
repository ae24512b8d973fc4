"""The profile that a joint fit returns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, by_chunks
from otpoincare.core.map_algebra import Scaled, Sum
from otpoincare.core.maps import AffineMap, Composition, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.models.joint.eigenkernel import Eigenkernel
from otpoincare.models.joint.estimate import Estimate


@dataclass(frozen=True, eq=False)
class JointProfile(FittedProfile):
    """z ↦ coefficientsᵀ ψ(z).

    Attributes
    ----------
    kernel
    coefficients : (M, q)
    covariance_roots : (q, M, M)
        For each output, S with SᵀS the posterior covariance of its coefficients.
    noise : (q,)
        The variance of what the features leave unexplained at a new point.
    """

    kernel: Eigenkernel
    coefficients: Array
    covariance_roots: Array
    noise: Array

    @classmethod
    def build(cls, estimate: Estimate, noise: Array, mean: Array, deviation: Array) -> Self:
        """In the outputs' own units, from an estimate and a noise for standardised outputs."""
        coefficients = estimate.coefficients * deviation
        coefficients[0] += mean
        roots = np.array([cholesky.inverse_root() for cholesky in estimate.choleskys])
        roots *= deviation[:, None, None]
        return cls(estimate.kernel, coefficients, roots, noise * deviation**2)

    def values(self, points: Array) -> Array:
        return self.kernel.combine(points, self.coefficients)

    def jacobians(self, points: Array) -> Array:
        return by_chunks(self._jacobians, points, len(self.kernel) * points.shape[1])

    def variances(self, points: Array) -> Array:
        return by_chunks(self._variances, points, len(self.kernel))

    def draw(
        self, generator: np.random.Generator, features: SmoothMap, noise: SmoothMap
    ) -> SmoothMap:
        normals = generator.normal(size=self.covariance_roots.shape[:2])
        changes = np.einsum("qk,qkl->lq", normals, self.covariance_roots)
        series = Composition(replace(self, coefficients=changes), features)
        return Sum((series, Scaled(noise, np.sqrt(self.noise))))

    def describe(self) -> str:
        return "kriging, " + ("tilted" if self.kernel.tilts.any() else "squared exponential")

    def native(self) -> ot.Function:
        return self.kernel.native(self.coefficients)

    def _jacobians(self, points: Array) -> Array:
        return (self.coefficients.T @ self.kernel.tabulate(points, order=1).slopes).T

    def _variances(self, points: Array) -> Array:
        spreads = self.covariance_roots @ self.kernel.tabulate(points, order=0).values
        return (spreads**2).sum(axis=1).T + self.noise


@dataclass(frozen=True, eq=False)
class AffineProfile(AffineMap, FittedProfile):
    """An affine f, which makes f∘g a sparse polynomial chaos, with a constant `noise` (q,)."""

    noise: Array

    @classmethod
    def build(cls, estimate: Estimate, noise: Array, mean: Array, deviation: Array) -> Self:
        """In the outputs' own units, from an estimate and a noise for standardised outputs."""
        coefficients, kernel = estimate.coefficients * deviation, estimate.kernel
        matrix = coefficients[1:].T / kernel.scales
        return cls(matrix, mean + coefficients[0] - matrix @ kernel.centres, noise * deviation**2)

    def variances(self, points: Array) -> Array:
        return np.broadcast_to(self.noise, (len(points), len(self.noise)))

    def describe(self) -> str:
        return "affine"
