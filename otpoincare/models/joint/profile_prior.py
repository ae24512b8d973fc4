"""The Gaussian process prior on f in a joint fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.runs import Runs
from otpoincare.models.joint.eigenkernel import Eigenkernel, leading_degrees
from otpoincare.models.joint.estimate import Estimate, FeatureValues, Precisions
from otpoincare.models.joint.trend import fit_trend

#: The range of each feature over the runs is taken for this many standard deviations each way.
_HALF_RANGE = 2.5
_MAX_TERMS = 200
_RATIO_RANGE = (1e-6, 0.8)
#: The prior variance of the constant term, for standardised outputs.
_CONSTANT_VARIANCE = 100.0
#: Every term counts at least this much, which leans the lengths toward a smooth f.
_LEAST_COUNT = 0.2
#: Nearly Gaussian: each variance is the trend's.
_TIE = 30.0
#: The largest change of a log-parameter in one update.
_MAX_MOVE = 3.0


@dataclass(frozen=True)
class ProfilePrior:
    """Variances amplitude × Π ratio^k on the terms of an `Eigenkernel`.

    Attributes
    ----------
    amplitudes : (q,)
    ratios : (m,)
        All zero for an affine f.
    tilts : (m,) or None
        The growth rate of f in each feature, or None for a stationary process.
    """

    amplitudes: Array
    ratios: Array
    tilts: Array | None = None

    @property
    def is_affine(self) -> bool:
        return not self.ratios.any()

    def estimate(self, runs: Runs, features: FeatureValues, precisions: Precisions) -> Estimate:
        """The best f under this prior, with as many terms as the noise lets the runs see."""
        lowest, highest = features.points.min(axis=0), features.points.max(axis=0)
        scales = np.where(highest > lowest, highest - lowest, 1.0) / (2 * _HALF_RANGE)
        count = len(scales)
        tilts, decays = np.zeros(count), np.zeros(count)
        if self.is_affine:
            degrees = np.eye(count, dtype=np.intp)
            eigenvalues = np.ones(count)
        else:
            information = np.maximum(precisions.values, precisions.gradients).sum(axis=0)
            floor = 1e-3 / (information * self.amplitudes).max()
            degrees = leading_degrees(self.ratios, floor, max(_MAX_TERMS, count + 1))
            eigenvalues = np.exp(degrees @ np.log(self.ratios))
            if self.tilts is None:
                scales *= np.sqrt((1 - self.ratios) / (1 + self.ratios))
                decays = self.ratios / (2 * (1 + self.ratios))
            else:
                tilts = np.clip(self.tilts * scales, -_MAX_MOVE, _MAX_MOVE)
        kernel = Eigenkernel((lowest + highest) / 2, scales, tilts, decays, degrees)
        variances = np.insert(np.outer(eigenvalues, self.amplitudes), 0, _CONSTANT_VARIANCE, axis=0)
        return Estimate(runs, features, precisions, kernel, variances)

    def updated(self, estimate: Estimate) -> Self:
        """One step toward the amplitudes and lengths of greatest evidence."""
        if self.is_affine:
            return self
        degrees, outputs = estimate.kernel.degrees, len(self.amplitudes)
        traits = np.hstack(
            [np.tile(np.eye(outputs), (len(degrees), 1)), np.repeat(degrees, outputs, axis=0)]
        )
        start = np.log(np.concatenate([self.amplitudes, self.ratios]))
        squares = estimate.coefficients[1:].ravel() ** 2
        counts = np.maximum(estimate.counts[1:].ravel(), _LEAST_COUNT)
        weights = fit_trend(traits, squares, counts, start, np.full(len(start), 0.01), _TIE)
        factors = np.exp(np.clip(weights, start - _MAX_MOVE, start + _MAX_MOVE))
        amplitudes, ratios = np.split(factors, [outputs])
        return replace(
            self, amplitudes=np.maximum(amplitudes, 1e-30), ratios=np.clip(ratios, *_RATIO_RANGE)
        )


def growth_rates(estimate: Estimate) -> Array:
    """κ in ‖∇f‖ ∝ exp(κ·z), by least squares."""
    points = estimate.features.points
    squares = (estimate.slopes**2 * points.var(axis=0)).sum(axis=(1, 2))
    logarithms = np.log(squares + 1e-3 * np.median(squares) + 1e-300) / 2
    return np.linalg.lstsq(points - points.mean(axis=0), logarithms)[0]
