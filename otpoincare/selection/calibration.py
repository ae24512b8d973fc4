"""From a model's own deviations to intervals and draws that hold the share they claim."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from otpoincare.core.arrays import Array
from otpoincare.core.record import Record

#: The level at which the band of the draws is the interval.
_DRAW_LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    """How far held-out predictions were off, in units of their own predictive deviations.

    Attributes
    ----------
    scores : (v, q)
    weights : (v,)
    tail_degrees
        Beyond the largest score, the tail is continued as Student's with this many degrees.
    least_radii : (q,)
        No interval is narrower than this on each side, in the outputs' units.
    """

    scores: Array
    weights: Array
    tail_degrees: float
    least_radii: Array

    def factors(self, level: float) -> Array:
        """How many predictive deviations hold this share of new values: a conformal quantile."""
        size = self.weights.sum() ** 2 / (self.weights**2).sum()
        reach = size / (size + 1)
        share = min(level / reach, 1.0)
        factors = np.quantile(self.scores, share, 0, weights=self.weights, method="inverted_cdf")
        return factors * self._tail(max(level, reach)) / self._tail(reach)

    def interval(self, centres: Array, variances: Array, level: float) -> tuple[Array, Array]:
        """Lower and upper bounds around predictions (n, q) with these predictive variances."""
        radii = np.maximum(self.factors(level) * np.sqrt(variances), self.least_radii)
        return centres - radii, centres + radii

    def draw_scales(self, generator: np.random.Generator) -> Array:
        """A factor (q,) for one normal draw of the error, which gives it Student's tails."""
        mixing = np.sqrt(self.tail_degrees / generator.chisquare(self.tail_degrees))
        return mixing * self.factors(_DRAW_LEVEL) / self._tail(_DRAW_LEVEL)

    def _tail(self, level: float) -> float:
        return float(stdtrit(self.tail_degrees, (1 + level) / 2))
