"""Standard coordinates: the metric in which the Poincaré loss is measured.

Each input is mapped on its own. A copula is ignored, since removing it would mix the inputs and
spoil the sparsity of the features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import openturns as ot
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.maps import AffineMap, SmoothMap
from otpoincare.core.runs import Runs
from otpoincare.laws.indicators import Indicators
from otpoincare.laws.levels import has_few_levels
from otpoincare.laws.marginals import standard_marginal
from otpoincare.numerics.polynomials.recurrences import MAX_DEGREE, Recurrences


@dataclass(frozen=True, eq=False)
class StandardCoordinates(SmoothMap):
    """t_i = (h_i(x_i) − centres_i) × factors_i. A constant input has a factor of zero.

    h_i is log(x − origin) for the inputs in `logged`, the normal score under its law for those in
    `scored`, and the identity for the others. A categorical input gives its `indicators` instead:
    the first in its own column, and the others after the d inputs. So there are D ≥ d coordinates.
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
    indicators: tuple[Indicators, ...] = ()

    @property
    def dimension(self) -> int:
        """D."""
        return len(self.factors)

    @cached_property
    def input_dimension(self) -> int:
        """d."""
        return self.dimension - sum(len(one) - 1 for one in self.indicators)

    @property
    def categorical_inputs(self) -> list[int]:
        return [one.category.index for one in self.indicators]

    @cached_property
    def owners(self) -> Indices:
        """The input (D,) that each coordinate comes from."""
        return _owners(self.input_dimension, self.indicators)

    @cached_property
    def indicator_columns(self) -> list[tuple[Indicators, Indices]]:
        """The indicators of each categorical input, with their places among the coordinates."""
        return [(one, np.flatnonzero(self.owners == one.category.index)) for one in self.indicators]

    def names(self, input_names: Sequence[str]) -> tuple[str, ...]:
        """Those of the coordinates. An indicator's is such as "material=steel"."""
        names = np.array(input_names, object)[self.owners]
        for one, columns in self.indicator_columns:
            names[columns] = one.names
        return tuple(names)

    def values(self, points: Array) -> Array:
        standard = self._spread_out(points) - self.centres
        for one, columns in self.indicator_columns:
            standard[:, columns] = one.values(points[:, columns[0]]) - self.centres[columns]
        if len(self.logged):
            standard[:, self.logged] = np.log(self._heights(points)) - self.centres[self.logged]
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            standard[:, index] = _normal_scores(law, points[:, index], self.least_tail)
        standard *= self.factors
        return standard

    def slopes(self, points: Array) -> Array:
        """dt/dx, (n, D). Zero for indicators, and where a logarithm or a score has stopped."""
        if not self._is_warped:
            return np.broadcast_to(self._smooth_factors, (len(points), self.dimension))
        slopes = np.tile(self._smooth_factors, (len(points), 1))
        heights = self._heights(points)
        slopes[:, self.logged] *= (heights > self._least_heights) / heights
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            scores = _normal_scores(law, points[:, index], self.least_tail)
            densities = np.array(law.computePDF(points[:, [index]]))[:, 0]
            densities[np.abs(scores) >= -ndtri(self.least_tail)] = 0.0
            slopes[:, index] = densities * np.sqrt(2 * np.pi) * np.exp(scores**2 / 2)
        return slopes

    def jacobians(self, points: Array) -> Array:
        return self.slopes(points)[:, :, None] * np.eye(self.dimension, self.input_dimension)

    def pull_back(self, points: Array, jacobians: Array) -> Array:
        return (jacobians * self.slopes(points)[:, None])[..., : self.input_dimension]

    def inverse(self, standard_points: Array) -> Array:
        """The physical points with these standard coordinates, on the nearest levels."""
        points = standard_points / _divisors(self.factors) + self.centres
        points[:, self.logged] = np.exp(points[:, self.logged]) + self.origins
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            levels = np.clip(ndtr(points[:, index]), self.least_tail, 1 - self.least_tail)
            points[:, index] = np.array(law.computeQuantile(ot.Point(levels)))[:, 0]
        for one, columns in self.indicator_columns:
            points[:, columns[0]] = one.nearest_codes(points[:, columns])
        return points[:, : self.input_dimension]

    def inverse_slopes(self, standard_points: Array) -> Array:
        """dx/dt, (n, D). Zero where dt/dx is."""
        return 1 / _divisors(self.slopes(self.inverse(standard_points)))

    def standardise(self, runs: Runs) -> Runs:
        """The runs in standard coordinates."""
        points, gradients = self.values(runs.points), self.standard_gradients(runs)
        return replace(runs, points=points, gradients=gradients, is_known=self.known(runs))

    def known(self, runs: Runs) -> Mask:
        """Which derivatives of physical runs are known in standard coordinates."""
        is_by_input = runs.is_known.shape[2] == self.input_dimension
        return self._spread_out(runs.is_known) if is_by_input else runs.is_known

    def standard_gradients(self, runs: Runs) -> Array:
        """The gradients of physical runs, moved by the chain rule."""
        slopes = self.slopes(runs.points) if self._is_warped else self._smooth_factors
        return self._spread_out(runs.gradients) / _divisors(slopes)[..., None, :]

    def native(self) -> ot.Function:
        dimension = self.dimension
        linear = ot.Matrix(np.diag(self.factors).tolist())
        affine = ot.Function(ot.LinearFunction(self.centres.tolist(), [0.0] * dimension, linear))
        if not self._is_warped and not self.indicators:
            return affine
        warps = {
            index: symbolic_function(["x"], ["log(x-origin)"], {"origin": origin})
            for index, origin in zip(self.logged, self.origins, strict=True)
        }
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            warps[index] = _native_transport(law, ot.Normal())
        for one, columns in self.indicator_columns:
            warps.update(zip(columns.tolist(), one.native(), strict=True))
        arguments = [[owner] for owner in self.owners]
        inner = _componentwise(warps, arguments, self.input_dimension)
        return ot.Function(ot.ComposedFunction(affine, inner))

    def native_inverse(self) -> ot.Function:
        """`inverse`, made of OpenTURNS objects alone."""
        affine = AffineMap(np.diag(1 / _divisors(self.factors)), self.centres).native()
        if not self._is_warped and not self.indicators:
            return affine
        warps = {
            index: symbolic_function(["h"], ["exp(h)+origin"], {"origin": origin})
            for index, origin in zip(self.logged, self.origins, strict=True)
        }
        for index, law in zip(self.scored, self.scored_laws, strict=True):
            warps[index] = _native_transport(ot.Normal(), law)
        arguments = [[index] for index in range(self.input_dimension)]
        for one, columns in self.indicator_columns:
            warps[columns[0]], arguments[columns[0]] = one.native_inverse(), columns.tolist()
        outer = _componentwise(warps, arguments, self.dimension)
        return ot.Function(ot.ComposedFunction(outer, affine))

    def _spread_out(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Each input's cells, along the last axis, for each of its coordinates."""
        return cells.take(self.owners, axis=-1) if self.indicators else cells

    @cached_property
    def _smooth_factors(self) -> Array:
        return np.where(np.isin(self.owners, self.categorical_inputs), 0.0, self.factors)

    @property
    def _is_warped(self) -> bool:
        return len(self.logged) + len(self.scored) > 0

    @cached_property
    def _least_heights(self) -> Array:
        return np.exp(self.centres[self.logged] - self.log_reach / self.factors[self.logged])

    def _heights(self, points: Array) -> Array:
        return np.maximum(points[:, self.logged] - self.origins, self._least_heights)


def standard_coordinates(
    distribution: ot.Distribution, points: Array, indicators: tuple[Indicators, ...] = ()
) -> StandardCoordinates:
    """The coordinates of a law. On a grid, the points also limit each input's degree."""
    indices = range(distribution.getDimension())
    marginals = [standard_marginal(distribution.getMarginal(index)) for index in indices]
    for one in indicators:
        marginals[one.category.index], *others = one.marginals()
        marginals += others
    recurrences = Recurrences.joined([marginal.recurrences for marginal in marginals])
    limits = recurrences.degree_limits.copy()
    limits[indices] = np.minimum(limits[indices], _grid_limits(points))
    origins = {i: m.origin for i, m in enumerate(marginals) if m.origin is not None}
    laws = {i: m.scored_law for i, m in enumerate(marginals) if m.scored_law is not None}
    owners = _owners(len(indices), indicators) if indicators else None
    return StandardCoordinates(
        np.array([marginal.centre for marginal in marginals]),
        np.array([marginal.factor for marginal in marginals]),
        np.array(list(origins), np.intp),
        np.array(list(origins.values()), float),
        np.array(list(laws), np.intp),
        tuple(laws.values()),
        replace(recurrences, degree_limits=limits, owners=owners),
        indicators=indicators,
    )


def _owners(input_dimension: int, indicators: tuple[Indicators, ...]) -> Indices:
    added = [one.category.index for one in indicators for _ in range(len(one) - 1)]
    return np.array([*range(input_dimension), *added], np.intp)


def _grid_limits(points: Array) -> Indices:
    """An input that keeps to s levels gets degree s − 1: held-out runs cannot see between them."""
    is_few, levels = has_few_levels(points)
    return np.where(is_few, np.maximum(levels - 1, 1), MAX_DEGREE)


def _divisors(slopes: Array) -> Array:
    """Dividing by these gives zero where a slope is zero."""
    return np.where(slopes > 0, slopes, np.inf)


def _componentwise(
    warps: dict[int, ot.Function], arguments: list[list[int]], dimension: int
) -> ot.Function:
    """Each output is its warp of the components that are its `arguments`, or that one component."""
    rows = np.eye(dimension)
    picks = [AffineMap(rows[some], np.zeros(len(some))).native() for some in arguments]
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
