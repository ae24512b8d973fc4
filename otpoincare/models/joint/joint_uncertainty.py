"""The predictive variance of a joint fit, in which g is uncertain as well as f."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, by_chunks
from otpoincare.core.basis import Basis, BasisExpansion
from otpoincare.core.map_algebra import Scaled, Sum
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.random_fields import noise_field
from otpoincare.core.uncertainty import Uncertainty
from otpoincare.models.joint.eigenkernel import Eigenkernel
from otpoincare.models.joint.laplace import Posterior
from otpoincare.models.joint.saturation import Saturation

#: Draws stand in for the posterior covariance, at a fraction of its size. They give standard
#: deviations to about 12%.
_DRAW_COUNT = 32


@dataclass(frozen=True, eq=False)
class JointUncertainty(Uncertainty):
    """The spread of f∘g, to first order, over S draws from the posterior of all coefficients.

    Attributes
    ----------
    basis, kernel, saturation
    feature_coefficients : (K, m, 1 + S)
        Those of g, then their changes in each draw.
    profile_coefficients : (M, q, 1 + S)
        Likewise for f.
    noise : (q,)
    dimension
        The number of inputs.
    """

    basis: Basis
    kernel: Eigenkernel
    saturation: Saturation
    feature_coefficients: Array
    profile_coefficients: Array
    noise: Array
    dimension: int

    @classmethod
    def build(
        cls, posterior: Posterior, saturation: Saturation, deviation: Array, dimension: int
    ) -> Self:
        """In the outputs' own units."""
        terms, estimate = posterior.terms, posterior.estimate
        # A fixed seed makes this a quadrature rule: the fit stays free of chance.
        feature_draws, profile_draws = posterior.draws(np.random.default_rng(0), _DRAW_COUNT)
        expansion = terms.expansion()
        feature_coefficients = terms.scattered(np.column_stack([terms.coefficients, feature_draws]))
        profile_coefficients = np.dstack([estimate.coefficients, profile_draws])
        noise = np.exp(-np.log(estimate.precisions.values).mean(axis=0))
        return cls(
            expansion.basis,
            estimate.kernel,
            saturation,
            feature_coefficients,
            profile_coefficients * deviation[:, None],
            noise * deviation**2,
            dimension,
        )

    def variances(self, points: Array) -> Array:
        return by_chunks(self._variances, points, len(self.basis) + len(self.kernel))

    def draw(self, generator: np.random.Generator) -> SmoothMap:
        count, outputs = self.feature_coefficients.shape[2] - 1, len(self.noise)
        mixture = generator.normal(size=count) / np.sqrt(count)
        features, profile = self.feature_coefficients, self.profile_coefficients
        with_changes = np.hstack([features[..., 0], features[..., 1:] @ mixture])
        change = _FirstOrderChange(
            self.kernel,
            self.saturation,
            profile[..., 0],
            profile[..., 1:] @ mixture,
            generator.normal(size=outputs),
        )
        noise = Scaled(noise_field(generator, self.dimension, outputs), np.sqrt(self.noise))
        return Sum((Composition(change, BasisExpansion(self.basis, with_changes)), noise))

    def _variances(self, points: Array) -> Array:
        features = np.tensordot(self.basis.values(points), self.feature_coefficients, (0, 0))
        centres = features[:, :, 0]
        saturated = self.saturation.values(centres)
        table = self.kernel.tabulate(saturated, order=1)
        slopes = (self.profile_coefficients[:, :, 0].T @ table.slopes).T
        changes = np.tensordot(table.values, self.profile_coefficients[:, :, 1:], (0, 0))
        changes += slopes @ features[:, :, 1:]
        misses = np.tile(np.abs(slopes), 2) @ self.saturation.likely_misses(centres)[:, :, None]
        return (changes**2).mean(axis=2) + misses[:, :, 0] ** 2 + self.noise


@dataclass(frozen=True, eq=False)
class _FirstOrderChange(SmoothMap):
    """(z, δz) ↦ δf(z) + ∇f(z)·δz, plus an error of the extrapolation.

    The `coefficients` of f and their `changes` are (M, q). The `miss_factors` (q,) multiply the
    likely misses.
    """

    kernel: Eigenkernel
    saturation: Saturation
    coefficients: Array
    changes: Array
    miss_factors: Array

    def values(self, points: Array) -> Array:
        return by_chunks(self._values, points, len(self.kernel))

    def jacobians(self, points: Array) -> Array:
        return by_chunks(self._jacobians, points, len(self.kernel))

    def _values(self, points: Array) -> Array:
        centres, moves = np.split(points, 2, axis=1)
        table = self.kernel.tabulate(self.saturation.values(centres), order=1)
        slopes = (self.coefficients.T @ table.slopes).T
        moves = moves[:, None] + self._as_moves(self.saturation.likely_misses(centres), slopes)
        return table.values.T @ self.changes + np.vecdot(slopes, moves)

    def _jacobians(self, points: Array) -> Array:
        centres, moves = np.split(points, 2, axis=1)
        table = self.kernel.tabulate(self.saturation.values(centres), order=2)
        slopes = (self.coefficients.T @ table.slopes).T
        moves = moves[:, None] + self._as_moves(self.saturation.likely_misses(centres), slopes)
        bends = np.vecdot(table.hessians(self.coefficients), moves[:, :, None])
        within = self.saturation.pull_back(centres, (self.changes.T @ table.slopes).T + bends)
        beyond = slopes * self._as_moves(self.saturation.miss_slopes(centres), slopes)
        return np.concatenate([within + beyond, slopes], axis=2)

    def _as_moves(self, misses: Array, slopes: Array) -> Array:
        """The changes of the features (n, q, m) that make each output miss in one direction."""
        lower, upper = np.split(misses, 2, axis=1)
        return self.miss_factors[:, None] * np.sign(slopes) * (lower + upper)[:, None]
