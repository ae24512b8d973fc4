"""Inputs drawn from the law of X given g(X) = z.

On the level set, that law has the density p(x) / √det(∇gᵀ∇g). The draws of X whose features are
nearest to z are moved onto the set, which gives each of its components about the right share. A
Metropolis walk on the set, which leaves that density unchanged, then removes the distortion.
"""

from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Mask, chunks
from otpoincare.core.maps import SmoothMap
from otpoincare.core.runs import weighted_moments
from otpoincare.laws.density import log_density
from otpoincare.laws.draws import draw
from otpoincare.poincare.loss import orthonormal_axes, project_off, squared_lengths

#: Draws of X for each point asked, and in all at least.
_POOL_RATIO, _LEAST_POOL = 40, 20_000
_WALK_STEPS = 25
_NEWTON_STEPS, _LANDING_STEPS = 8, 60
#: On g, in standard deviations of the features.
_TOLERANCE = 1e-10
_TARGET_ACCEPTANCE = 0.35


@dataclass(frozen=True)
class _LevelSet:
    """{x: g(x) = level}. Moves are measured in `scales`, which are 0 for inputs that stay put."""

    features: SmoothMap
    distribution: ot.Distribution
    level: Array
    spreads: Array
    scales: Array

    def misses(self, points: Array) -> Array:
        return (self.features.values(points) - self.level) / self.spreads

    def normals(self, points: Array) -> Array:
        return self.features.jacobians(points) * self.scales / self.spreads[:, None]

    def log_density(self, points: Array, normals: Array) -> Array:
        of_law = log_density(self.distribution, points)
        return of_law - np.linalg.slogdet(normals @ normals.mT).logabsdet / 2

    def land(self, points: Array) -> Array:
        """Those points that short Newton steps bring onto the set, within the support."""
        bounds = self.distribution.getRange()
        lower, upper = np.array(bounds.getLowerBound()), np.array(bounds.getUpperBound())
        for _ in range(_LANDING_STEPS):
            misses = self.misses(points)
            if (np.abs(misses) < _TOLERANCE).all():
                break
            moves = -_solve(self.normals(points), misses)
            moves /= np.maximum(np.abs(moves).max(axis=1, keepdims=True), 1.0)
            points = np.clip(
                points + moves * self.scales, (points + lower) / 2, (points + upper) / 2
            )
        points = points[(np.abs(self.misses(points)) < _TOLERANCE).all(axis=1)]
        if not len(points):
            return points
        return points[self.log_density(points, self.normals(points)) > -np.inf]

    def project(self, points: Array, normals: Array) -> tuple[Array, Mask]:
        """Newton's method along fixed normals: where it ends, and whether that is on the set."""
        points, has_landed = points.copy(), np.zeros(len(points), bool)
        active = np.arange(len(points))
        for _ in range(_NEWTON_STEPS):
            misses = self.misses(points[active])
            sizes = np.abs(misses).max(axis=1)
            has_landed[active] = sizes < _TOLERANCE
            goes_on = (sizes >= _TOLERANCE) & (sizes < 1e3)
            active, misses = active[goes_on], misses[goes_on]
            if not len(active):
                break
            amounts = _solve(self.normals(points[active]) @ normals[active].mT, misses)
            points[active] -= (amounts[:, None] @ normals[active])[:, 0] * self.scales
        return points, has_landed

    def step(self, points: Array, length: float, rng: np.random.Generator) -> tuple[Array, Mask]:
        """One Metropolis step: along the tangent, back to the set, and only if it can be undone."""
        normals, is_free = self.normals(points), self.scales > 0
        forth = _tangent(length * is_free * rng.standard_normal(points.shape), normals)
        trials, is_valid = self.project(points + forth * self.scales, normals)
        trials[~is_valid] = points[~is_valid]
        units, trial_normals = np.where(is_free, self.scales, 1.0), self.normals(trials)
        back = _tangent((points - trials) / units, trial_normals)
        returns, has_returned = self.project(trials + back * self.scales, trial_normals)
        is_valid &= has_returned & (squared_lengths((returns - points) / units) < 1e-12)
        odds = self.log_density(trials, trial_normals) - self.log_density(points, normals)
        odds += (squared_lengths(forth) - squared_lengths(back)) / (2 * length**2)
        is_taken = is_valid & (-rng.standard_exponential(len(points)) < odds)
        return np.where(is_taken[:, None], trials, points), is_taken


def sample_level_set(
    features: SmoothMap, distribution: ot.Distribution, level: Array, size: int, seed: int
) -> Array:
    """`size` physical points whose features are `level`."""
    needs_no_copula = distribution.isDiscrete() or distribution.hasIndependentCopula()
    if not needs_no_copula and not distribution.getCopula().isContinuous():
        raise ValueError(
            "A level set is sampled by the density of the inputs, and their copula has none."
        )
    rng = np.random.default_rng(seed)
    # Trial points may leave the domain of g. They give NaN there, and are turned down.
    with np.errstate(all="ignore"):
        level_set, starts = _starts(features, distribution, level, size)
        points = level_set.land(starts)[:size]
        if not len(points):
            raise ValueError(
                f"No input in the support of the law was found with the features {level.tolist()}. "
                "Take z from computeFeatureDistribution(), or from the features of a point."
            )
        points = points[rng.permutation(size) % len(points)]
        length = 1 / np.sqrt(points.shape[1])
        for _ in range(_WALK_STEPS):
            points, is_taken = level_set.step(points, length, rng)
            length *= np.exp(is_taken.mean() - _TARGET_ACCEPTANCE)
    return points


def _starts(
    features: SmoothMap, distribution: ot.Distribution, level: Array, size: int
) -> tuple[_LevelSet, Array]:
    """The level set, and the draws of X that are nearest to it, nearest first."""
    dimension = distribution.getDimension()
    nearest = draw(distribution, 1_000)
    is_free = [distribution.getMarginal(index).isContinuous() for index in range(dimension)]
    scales = np.ptp(np.quantile(nearest, [0.16, 0.84], axis=0), axis=0) / 2 * is_free
    spreads = weighted_moments(features.values(nearest), np.ones(len(nearest)))[1]
    level_set = _LevelSet(features, distribution, level, spreads, scales)
    for rows in chunks(max(_POOL_RATIO * size, _LEAST_POOL), dimension):
        pool = np.concatenate([nearest, draw(distribution, rows.stop - rows.start)])
        # Some spares, for those that fail to land.
        nearest = pool[np.argsort(squared_lengths(level_set.misses(pool)))[: 2 * size + 20]]
    return level_set, nearest


def _tangent(vectors: Array, normals: Array) -> Array:
    return project_off(vectors[:, None], orthonormal_axes(normals))[:, 0]


def _solve(matrices: Array, vectors: Array) -> Array:
    """The shortest least-squares solution of each system."""
    inverses = np.linalg.pinv(np.nan_to_num(matrices, posinf=0.0, neginf=0.0))
    return (inverses @ vectors[:, :, None])[:, :, 0]
