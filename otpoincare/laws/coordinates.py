"""Standard coordinates: the metric in which the Poincaré loss is measured.

Each input is mapped on its own. A copula is ignored, since removing it would mix the inputs and
spoil the sparsity of the features.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import openturns as ot
from scipy.special import ndtr, ndtri

from otpoincare.core.arrays import Array, Indices, count_levels
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.maps import AffineMap, SmoothMap
from otpoincare.core.runs import Runs
from otpoincare.laws.marginals import standard_marginal
from otpoincare.numerics.polynomials.recurrences import MAX_DEGREE, Recurrences


@dataclass(frozen=True, eq=False)
class StandardCoordinates(SmoothMap):
    """t_i = (h_i(x_i) − centres_i) × factors_i. A constant input has a factor of zero.

    h_i is log(x − origin) for the inputs in `logged`, the normal score under its law for those in
    `scored`, and the identity for the others.
    """

    centres: Array
    factors: Array
    logged: Indices
    origins: Array
    scored: Indices
    scored_laws: tuple[ot.Distribution, ...]
    recurrences: Recurrences
    #: Normal scores stop at this tail probability, so that the support's boundary stays finite.
    least_tail: float = 1e-15
    #: Likewise, logarithms stop this many units of the standard coordinate below the centre.
    log_reach: float = 30.0

    def values(self, points: Array) -> Array:
        standard = points - self.centres
        if len(self.logged):
            standard[:, self.logged] = np.log(self._heights(points)) - self.centres[self.logged]
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            standard[:, index] = _normal_scores(law, points[:, index], self.least_tail)
        standard *= self.factors
        return standard

    def slopes(self, points: Array) -> Array:
        """dt/dx, (n, d). Zero where a logarithm or a normal score has stopped."""
        if not self._is_warped:
            return np.broadcast_to(self.factors, points.shape)
        slopes = np.tile(self.factors, (len(points), 1))
        heights = self._heights(points)
        slopes[:, self.logged] *= (heights > self._least_heights) / heights
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            scores = _normal_scores(law, points[:, index], self.least_tail)
            densities = np.array(law.computePDF(points[:, [index]]))[:, 0]
            densities[np.abs(scores) >= -ndtri(self.least_tail)] = 0.0
            slopes[:, index] = densities * np.sqrt(2 * np.pi) * np.exp(scores**2 / 2)
        return slopes

    def jacobians(self, points: Array) -> Array:
        return self.slopes(points)[:, :, None] * np.eye(len(self.factors))

    def pull_back(self, points: Array, jacobians: Array) -> Array:
        return jacobians * self.slopes(points)[:, None]

    def inverse(self, standard_points: Array) -> Array:
        """The physical points with these standard coordinates."""
        points = standard_points / _divisors(self.factors) + self.centres
        points[:, self.logged] = np.exp(points[:, self.logged]) + self.origins
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            levels = np.clip(ndtr(points[:, index]), self.least_tail, 1 - self.least_tail)
            points[:, index] = np.array(law.computeQuantile(ot.Point(levels)))[:, 0]
        return points

    def inverse_slopes(self, standard_points: Array) -> Array:
        """dx/dt, (n, d). Zero where dt/dx is."""
        return 1 / _divisors(self.slopes(self.inverse(standard_points)))

    def standardise(self, runs: Runs) -> Runs:
        """The runs in standard coordinates."""
        gradients = self.standard_gradients(runs)
        return replace(runs, points=self.values(runs.points), gradients=gradients)

    def standard_gradients(self, runs: Runs) -> Array:
        """The gradients of physical runs, moved by the chain rule."""
        slopes = self.slopes(runs.points) if self._is_warped else self.factors
        return runs.gradients / _divisors(slopes)[..., None, :]

    def native(self) -> ot.Function:
        dimension = len(self.factors)
        linear = ot.Matrix(np.diag(self.factors).tolist())
        affine = ot.Function(ot.LinearFunction(self.centres.tolist(), [0.0] * dimension, linear))
        if not self._is_warped:
            return affine
        warps = {
            index: symbolic_function(["x"], ["log(x-origin)"], {"origin": origin})
            for index, origin in zip(self.logged, self.origins, strict=True)
        }
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            warps[index] = _native_transport(law, ot.Normal())
        return ot.Function(ot.ComposedFunction(affine, _componentwise(warps, dimension)))

    def native_inverse(self) -> ot.Function:
        """`inverse`, made of OpenTURNS objects alone."""
        affine = AffineMap(np.diag(1 / _divisors(self.factors)), self.centres).native()
        if not self._is_warped:
            return affine
        warps = {
            index: symbolic_function(["h"], ["exp(h)+origin"], {"origin": origin})
            for index, origin in zip(self.logged, self.origins, strict=True)
        }
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            warps[index] = _native_transport(ot.Normal(), law)
        return ot.Function(ot.ComposedFunction(_componentwise(warps, len(self.factors)), affine))

    @property
    def _is_warped(self) -> bool:
        return len(self.logged) + len(self.scored) > 0

    @cached_property
    def _least_heights(self) -> Array:
        return np.exp(self.centres[self.logged] - self.log_reach / self.factors[self.logged])

    def _heights(self, points: Array) -> Array:
        return np.maximum(points[:, self.logged] - self.origins, self._least_heights)


def standard_coordinates(distribution: ot.Distribution, points: Array) -> StandardCoordinates:
    """The coordinates of a law. On a grid, the points also limit each input's degree."""
    indices = range(distribution.getDimension())
    marginals = [standard_marginal(distribution.getMarginal(index)) for index in indices]
    recurrences = Recurrences.joined([marginal.recurrences for marginal in marginals])
    limits = np.minimum(recurrences.degree_limits, _grid_limits(points))
    origins = {i: m.origin for i, m in enumerate(marginals) if m.origin is not None}
    laws = {i: m.scored_law for i, m in enumerate(marginals) if m.scored_law is not None}
    return StandardCoordinates(
        np.array([marginal.centre for marginal in marginals]),
        np.array([marginal.factor for marginal in marginals]),
        np.array(list(origins), np.intp),
        np.array(list(origins.values()), float),
        np.array(list(laws), np.intp),
        tuple(laws.values()),
        replace(recurrences, degree_limits=limits),
    )


def _grid_limits(points: Array) -> Indices:
    """An input that keeps to s levels gets degree s − 1: held-out runs cannot see between them."""
    # A stride could fall in step with the grid.
    sample = points[np.random.default_rng(0).permutation(len(points))[:2_000]]
    levels = count_levels(sample)
    distinct = len(sample) if levels.max() == len(sample) else len(np.unique(sample, axis=0))
    return np.where(2 * levels <= distinct, np.maximum(levels - 1, 1), MAX_DEGREE)


def _divisors(slopes: Array) -> Array:
    """Dividing by these gives zero where a slope is zero."""
    return np.where(slopes > 0, slopes, np.inf)


def _componentwise(warps: dict[int, ot.Function], dimension: int) -> ot.Function:
    """The function that applies each warp to its own component, and keeps the others."""
    picks = [AffineMap(row[None], np.zeros(1)).native() for row in np.eye(dimension)]
    for index, warp in warps.items():
        picks[index] = ot.Function(ot.ComposedFunction(warp, picks[index]))
    return ot.Function(ot.AggregatedFunction(picks))


def _native_transport(source: ot.Distribution, target: ot.Distribution) -> ot.Function:
    """The increasing map from one law to another.

    On a Student law, ``ot.DistributionTransformation`` takes differences with an absolute step,
    and in OpenTURNS 1.27 it has wrong values too.
    """
    evaluation = ot.MarginalTransformationEvaluation([source], [target])
    transport = ot.Function(evaluation)
    transport.setGradient(ot.MarginalTransformationGradient(evaluation))
    transport.setHessian(ot.MarginalTransformationHessian(evaluation))
    return transport


def _normal_scores(law: ot.Distribution, column: Array, least_tail: float) -> Array:
    sample = ot.Sample(np.ascontiguousarray(column)[:, None])
    below = np.array(law.computeCDF(sample))[:, 0]
    above = np.array(law.computeComplementaryCDF(sample))[:, 0]
    scores = ndtri(np.maximum(np.minimum(below, above), least_tail))
    return np.where(below < above, scores, -scores)
