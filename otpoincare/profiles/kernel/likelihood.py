"""The hyperparameters of kriging, and their penalised likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.profiles.kernel.kernels import Kernel
from otpoincare.profiles.kernel.posterior import Posterior, Prior
from otpoincare.profiles.kernel.warping import warp
from otpoincare.profiles.observations import Observations

#: Features, the steepest, that get a length of their own.
_FREE_LENGTHS = 60


class Parameter(NamedTuple):
    """The mean and the deviation of a Gaussian penalty, the longest step, and the bounds."""

    start: float
    spread: float
    reach: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Family:
    """Priors as a function of a few logarithmic parameters, in three groups.

    Lengths: the log inverse squared lengths are a level, plus a multiple of the log mean squared
    slopes, plus a departure for each feature that is shrunk to zero. Noise: the log variance of
    each of the `noise_shapes`. Last, the skew: the log ratio of the largest and the smallest
    output, counted from the zero of the warp.

    Attributes
    ----------
    design : (m, p)
        From the p parameters of the lengths to the log inverse squared lengths.
    extremes
        The smallest and the largest value of all the runs.
    start, spread, reach, low, high
        The fields of each `Parameter`.
    """

    design: Array
    extremes: tuple[float, float]
    start: Array
    spread: Array
    reach: Array
    low: Array
    high: Array

    @classmethod
    def suited_to(cls, data: Observations, may_warp: bool) -> Self:
        m, has_slopes = data.points.shape[1], bool(data.slopes.size)
        unseen = data.unseen if has_slopes else np.ones(m)
        steepness = data.squared_gradients() if has_slopes else np.zeros(m)
        if unseen.any():
            steepness += unseen * _squared_trend(data)
        shares = steepness / (steepness.max() or 1.0) + 1e-8
        free = np.argsort(-shares, kind="stable")[: _FREE_LENGTHS if m > 1 else 0]
        logs = np.log(shares) - np.average(np.log(shares), weights=shares)
        level = -np.log(np.exp(0.7 * logs).sum())
        parameters = [
            Parameter(level, 5.0, 2.0, level - 14, level + 14),
            Parameter(0.7, 0.3, 0.3, 0.0, 1.5),
            *[Parameter(0.0, 1 + 2 * share, 1.5, -12.0, 12.0) for share in unseen[free]],
            *[Parameter(-12.0, 15.0, 6.0, -38.0, 8.0)] * (3 if has_slopes else 1),
            Parameter(0.0, 2.0, 1.0, -10.0, 10.0),
        ]
        design = np.column_stack([np.ones(m), logs, np.eye(m)[:, free]])
        extremes = (data.values.min(), data.values.max()) if may_warp else (0.0, 0.0)
        return cls(design, extremes, *np.transpose(parameters))

    @property
    def noises(self) -> slice:
        return slice(self.design.shape[1], -1)

    def lengths(self, parameters: Array) -> Array:
        return np.exp(-0.5 * self.design @ parameters[: self.design.shape[1]])

    def curvature(self, skew: float) -> float:
        """The κ of the warp. Whatever the skew, its zero stays outside the range of the runs."""
        low, high = self.extremes
        return float(np.expm1(skew) / (high - np.exp(skew) * low)) if high - low > 1e-3 else 0.0

    def advance(self, parameters: Array, step: Array) -> Array:
        """Take a step. Noise grows linearly with it, as the quadratic model assumes."""
        step, noises = step.copy(), step[self.noises]
        step[self.noises] = np.minimum(noises, np.log1p(np.abs(noises)))
        return parameters + step


def noise_shapes(data: Observations) -> Array:
    """Columns of noise variances, which the likelihood mixes.

    One is on values. On slopes, one is even, and one follows the size of each direction, as a
    relative error does.
    """
    values = 1 / data.weights
    if not data.slopes.size:
        return values[:, None]
    n, (r, g) = len(data), data.slopes.shape
    shapes = np.zeros((data.size, 3))
    shapes[:n, 0] = values
    shapes[n:, 1] = np.tile(values[:g], r)
    # The median of each direction's observed slopes, which sort after the zeros of the others.
    absent = g - data.is_observed[n:].reshape(r, g).sum(axis=1, keepdims=True)
    middles = np.minimum((absent + g + np.array([-1, 0])) // 2, g - 1)
    medians = np.take_along_axis(np.sort(data.slopes**2, axis=1), middles, axis=1).mean(axis=1)
    shapes[n:, 2] = np.outer(medians, values[:g]).ravel()
    return shapes


@dataclass(frozen=True, eq=False)
class Trial:
    """One member of a family, conditioned on some runs."""

    family: Family
    data: Observations
    kernel: Kernel
    parameters: Array

    def at(self, parameters: Array) -> Self:
        return replace(self, parameters=parameters)

    def unwarped(self) -> Self:
        """The same trial in a family whose output is never warped."""
        family = replace(self.family, extremes=(0.0, 0.0))
        return replace(self, family=family, parameters=np.append(self.parameters[:-1], 0.0))

    @property
    def curvature(self) -> float:
        return self.family.curvature(self.parameters[-1])

    @cached_property
    def _noises(self) -> Array:
        return noise_shapes(self.data) * np.exp(self.parameters[self.family.noises])

    @cached_property
    def _warped(self) -> tuple[Observations, float]:
        return warp(self.data, self.curvature)

    @cached_property
    def posterior(self) -> Posterior:
        lengths = self.family.lengths(self.parameters)
        return Posterior(self._warped[0], Prior(self.kernel, lengths, self._noises.sum(axis=1)))

    @cached_property
    def cost(self) -> float:
        """−2 times the log posterior density of the parameters."""
        departures = (self.parameters - self.family.start) / self.family.spread
        return self.posterior.deviance - 2 * self._warped[1] + float(departures @ departures)

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        """The gradient of the cost, and a positive approximation of its Hessian."""
        family, step = self.family, 1e-4
        (below, low), (above, high) = (
            warp(self.data, family.curvature(self.parameters[-1] + shift))
            for shift in (-step, step)
        )
        change = (above.targets - below.targets) / (2 * step)
        gradient, information = self.posterior.deviance_derivatives(
            family.design, self._noises, change
        )
        gradient[-1] -= (high - low) / step
        penalty = 2 / family.spread**2
        return gradient + penalty * (self.parameters - family.start), information + np.diag(penalty)


def _squared_trend(data: Observations) -> Array:
    """Without slopes, a cautious guess at each feature's steepness from a linear fit."""
    sample = data.thinned(1000, 1000)
    x, weighted = sample.points, sample.points.T * sample.weights
    trend = np.linalg.solve(weighted @ x + np.eye(x.shape[1]), weighted @ sample.values)
    return trend**2 + max(1 - trend @ trend, 0.02) / x.shape[1]
