"""From a model's own deviations to intervals and draws that hold the share they claim."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from otpoincare.core.arrays import Array
from otpoincare.core.record import Record

#: The level at which the band of the draws is the interval.
USUAL_LEVEL = 0.95
#: Errors over their own deviations have about the tails of Student's law with this many degrees.
_DEGREES = 4.0
#: That law is worth this many held-out runs, whose own high quantiles are unsteady.
_STUDENT_WEIGHT = 30
_LEVELS = np.arange(1, 200) / 200
#: No interval is narrower than the round-off of long sums, as a share of the output's deviation.
_ROUND_OFF = 1e4 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    """How far held-out predictions were off, in units of their own predictive deviations.

    Attributes
    ----------
    scores : (s, q)
        A sample or a table of quantiles.
    weights : (s,)
    tail_degrees
        Beyond the largest score, the tail is continued as Student's with this many degrees.
    least_radii : (q,)
        No interval is narrower than this on each side, in the outputs' units.
    """

    scores: Array
    weights: Array
    tail_degrees: float
    least_radii: Array

    @classmethod
    def fit(cls, ratios: Array, weights: Array, least_factors: Array, deviations: Array) -> Self:
        """From held-out errors over their own deviations (v, q).

        Where the factor at the usual level is under `least_factors`, the tail is stretched to it.
        """
        scales = weights @ ratios + 1e-30
        for _ in range(30):
            precisions = (_DEGREES + 1) / (_DEGREES + (ratios / scales) ** 2)
            scales = np.sqrt(weights @ (precisions * ratios**2)) + 1e-30
        student = np.outer(stdtrit(_DEGREES, (1 + _LEVELS) / 2), scales)
        observed = np.quantile(ratios, _LEVELS, 0, weights=weights, method="inverted_cdf")
        share = 1 / (1 + _STUDENT_WEIGHT * weights @ weights)
        table = share * observed + (1 - share) * student
        stretch = np.maximum(least_factors / table[np.searchsorted(_LEVELS, USUAL_LEVEL)], 1.0)
        table *= stretch ** np.interp(_LEVELS, [0.5, USUAL_LEVEL], [0.0, 1.0])[:, None]
        return cls(table, np.ones(len(table)), _DEGREES, _ROUND_OFF * deviations)

    def factors(self, level: float) -> Array:
        """How many predictive deviations hold this share of new values, for each output."""
        size = self.weights.sum() ** 2 / (self.weights**2).sum()
        reach = size / (size + 1)
        share = min(level / reach, 1.0)
        factors = np.quantile(self.scores, share, 0, weights=self.weights, method="inverted_cdf")
        return factors * self._tail(max(level, reach)) / self._tail(reach)

    def interval(self, centres: Array, variances: Array, level: float) -> tuple[Array, Array]:
        """Lower and upper bounds around predictions (n, q) with these predictive variances."""
        radii = np.maximum(self.factors(level) * np.sqrt(variances), self.least_radii)
        return centres - radii, centres + radii

    def scales(self) -> Array:
        """Those (q,) of the Student's laws that give the intervals at the usual level."""
        return self.factors(USUAL_LEVEL) / self._tail(USUAL_LEVEL)

    def draw_scales(self, generator: np.random.Generator) -> Array:
        """A factor (q,) for one normal draw of the error, which gives it Student's tails."""
        return self.scales() * np.sqrt(self.tail_degrees / generator.chisquare(self.tail_degrees))

    def _tail(self, level: float) -> float:
        return float(stdtrit(self.tail_degrees, (1 + level) / 2))
