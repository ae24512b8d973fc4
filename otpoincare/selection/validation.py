"""What held-out runs say about a metamodel: its error and the width of its intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.record import Record
from otpoincare.selection import forecast

#: Beyond the largest held-out error, tails are continued as Student's with this many degrees.
_TAIL_DEGREES = 3
#: Forecasts tend to overstate, so the error only moves this share of the way up to one.
_FORECAST_SHARE = 2 / 3
#: No interval is narrower than the round-off of long sums, as a share of the output's deviation.
_ROUND_OFF = 1e4 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Candidate(Record):
    """One of the models that competed.

    Attributes
    ----------
    description : str
        Its feature space, refinement and profile.
    dimension : int
        Its number of features.
    error : float
        Its relative error on held-out runs, as a root mean square over the outputs.
    size : int
        How many held-out runs that error comes from. Clear losers only meet the first fold.
    weight : float
        Its share in the metamodel: 1 for a sole winner, 0 for a loser.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b"], ["exp(a - b)"])
    >>> algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(2), 20)
    >>> algo.run()
    >>> winner = algo.getResult().getCandidates()[0]
    >>> winner.dimension, winner.weight
    (1, 1.0)
    """

    description: str
    dimension: int
    error: float
    size: int
    weight: float


@dataclass(frozen=True, eq=False)
class Validation(Record):
    """Out-of-fold predictions.

    Attributes
    ----------
    rows : (v,)
        The runs that were held out.
    predictions : (v, q)
    spreads : (v, q)
        The standard deviation that each fold's model gave its prediction.
    weights : (v,)
    errors : (v, q)
        Predictions less observed values.
    deviations : (q,)
        The outputs' standard deviations.
    candidates
        Winners first, then by error.
    is_stopped
    final_spreads : (q,) or None
        The root mean square, over the law of the inputs, of the final model's own deviation.
    forecast_margin
        The reported error is at most this many times the calibrated forecast.
    ceilings : (q,) or None
        Nor is it more than these, in the outputs' units.
    """

    rows: Indices
    predictions: Array
    spreads: Array
    weights: Array
    errors: Array
    deviations: Array
    candidates: tuple[Candidate, ...]
    is_stopped: bool
    final_spreads: Array | None = None
    forecast_margin: float = np.inf
    ceilings: Array | None = None

    def relative_errors(self) -> Array:
        """The expected root mean square error of each output over its standard deviation.

        It is that of the held-out runs, with corrections where the law is known. A few runs seldom
        reach its tails, where the final model's forecast may find much more. And that model can far
        outdo its folds, which lacked a fifth of the runs.
        """
        errors = forecast.root_mean_square(self.errors / self.deviations, self.weights)
        if self.final_spreads is not None:
            factors = forecast.calibration(self.errors, self.spreads, self.weights)
            forecasts = factors * self.final_spreads / self.deviations
            errors = forecast.raised(errors, forecasts, _FORECAST_SHARE)
            if np.isfinite(self.forecast_margin):
                errors = np.minimum(errors, self.forecast_margin * forecasts)
        if self.ceilings is not None:
            errors = np.minimum(errors, self.ceilings / self.deviations)
        return errors

    def interval(self, centres: Array, variances: Array, level: float) -> tuple[Array, Array]:
        """Lower and upper bounds around predictions (n, q) with these predictive variances."""
        radii = self._interval_factors(level) * np.sqrt(variances)
        radii = np.maximum(radii, _ROUND_OFF * self.deviations)
        return centres - radii, centres + radii

    def _interval_factors(self, level: float) -> Array:
        """How many predictive deviations hold this share of new values, for each output.

        This is the conformal quantile of the held-out errors over their own deviations.
        """
        scores = np.abs(self.errors) / self.spreads
        size = self.weights.sum() ** 2 / (self.weights**2).sum()
        reach = size / (size + 1)
        share = min(level / reach, 1.0)
        factors = np.quantile(scores, share, axis=0, weights=self.weights, method="inverted_cdf")
        tails = stdtrit(_TAIL_DEGREES, (1 + np.array([max(level, reach), reach])) / 2)
        return factors * tails[0] / tails[1]
