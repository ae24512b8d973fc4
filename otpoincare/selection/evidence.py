"""What is known of a final model's error, and the estimates that follow.

A few dozen held-out runs seldom reach the corners and tails where a model goes most wrong. So the
error under the law is estimated twice, at the probes: from the model's own variance, calibrated on
the held-out runs, and from how far it is from the models of the folds (a jackknife).
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.models.guard import guarded_values, guarded_variances, sharp_shares
from otpoincare.selection.cross_validation import FOLD_COUNT, LEAST_VARIANCE, log_sizes

#: Held-out errors count as much as the estimates at the probes when so many share their sum.
_TELLING_COUNT = 20.0

Rows = Mask | slice
_ALL = slice(None)


@dataclass(frozen=True)
class Weights:
    """What the rows of some evidence stand for. Each set of weights sums to 1.

    Attributes
    ----------
    held_out : (v,)
    folds : (v,)
        The fold of each held-out run.
    own : (r,)
    probes : (P,)
    trusts_probes
        False where the held-out runs are a better picture of the law than the probes.
    """

    held_out: Array
    folds: Indices
    own: Array
    probes: Array
    trusts_probes: bool


@dataclass(frozen=True)
class Evidence:
    """All in units of each output's standard deviation over the runs.

    Attributes
    ----------
    errors, variances : (v, q)
        At the held-out runs, of the folds' models.
    losses : (v,)
        As in `FoldFit`.
    residuals : (r, q)
        Of the final model, at its own runs.
    predictions, probe_variances : (P, q)
        Of the final model, at the probes.
    fold_predictions : (k, P, q)
    weights
    """

    errors: Array
    variances: Array
    losses: Array
    residuals: Array
    predictions: Array
    probe_variances: Array
    fold_predictions: Array
    weights: Weights

    @classmethod
    def blend(cls, parts: Sequence[Self], shares: Array) -> Self:
        """That of a weighted mean of the models."""
        names = [field.name for field in fields(cls) if field.name != "weights"]
        means: dict[str, Any] = {
            n: np.tensordot(shares, [getattr(part, n) for part in parts], 1) for n in names
        }
        return replace(parts[0], **means)

    def guarded(self, cautious: Self, thresholds: Array) -> Self:
        """That of this model with a fallback on a cautious one."""
        changes: dict[str, Any] = {
            name: guarded_values(getattr(self, name), getattr(cautious, name), thresholds)
            for name in ("errors", "residuals", "predictions", "fold_predictions")
        }
        for name, centres in (("variances", "errors"), ("probe_variances", "predictions")):
            shares = sharp_shares(getattr(self, centres) - getattr(cautious, centres), thresholds)
            changes[name] = guarded_variances(shares, getattr(self, name), getattr(cautious, name))
        return replace(self, **changes)

    def held_out_error(self, rows: Rows = _ALL) -> Array:
        return np.sqrt(np.average(self.errors[rows] ** 2, 0, self.weights.held_out[rows]))

    def own_error(self) -> Array:
        return np.sqrt(self.weights.own @ self.residuals**2)

    def posterior_error(self, rows: Rows = _ALL) -> Array:
        """The model's own deviation over the law, scaled to the errors at these held-out runs."""
        weights = self.weights.held_out[rows]
        scale = (weights @ self.errors[rows] ** 2) / (weights @ self.variances[rows])
        return np.sqrt(scale * (self.weights.probes @ self.probe_variances))

    def jackknife_error(self, shrinkage: Array | float = 1.0) -> Array:
        """The scatter that the folds show, with the bias that the model's own runs show.

        At each probe the median fold is taken, since a fit can stall on one fold.
        """
        squares = np.median((self.fold_predictions - self.predictions) ** 2, axis=0)
        scatter = np.sqrt((FOLD_COUNT - 1) * self.weights.probes @ squares)
        return np.hypot(shrinkage * scatter, self.own_error())

    def shrinkage(self) -> Array:
        """The final model's typical deviation over its folds', from 1/2 to 1.

        A jackknife assumes that the last fifth of the runs changes the error little. Where it
        helps much, the distance to the folds is their error more than the final model's.
        """
        final = _quantile(self.probe_variances, 0.5, self.weights.probes)
        return np.clip(
            np.sqrt(final / _quantile(self.variances, 0.5, self.weights.held_out)), 0.5, 1
        )

    def least_factors(self, level: float) -> Array:
        """How many of its deviations keep the final model near its nearest fold, at this level."""
        gaps = np.abs(self.fold_predictions - self.predictions) / np.sqrt(self.probe_variances)
        nearest = np.min([_quantile(fold, level, self.weights.probes) for fold in gaps], axis=0)
        return self.shrinkage() * nearest

    def score(self, rows: Rows = _ALL) -> float:
        """The geometric mean of the typical held-out error and of the two errors under the law."""
        typical = np.exp(np.average(self.losses[rows], weights=self.weights.held_out[rows]))
        return float(
            np.cbrt(typical * np.sqrt(np.mean(self._law_errors(rows) ** 2, axis=1)).prod())
        )

    def value_scores(self) -> Array:
        """The same for each output, without the gradients, which may be at fault."""
        typical = np.exp(self.weights.held_out @ log_sizes(self.errors**2))
        return np.cbrt(typical * self._law_errors(_ALL).prod(axis=0))

    def standard_errors(self) -> Array:
        """How many of their own deviations the held-out predictions were off, (v, q)."""
        return np.abs(self.errors) / np.sqrt(self.variances)

    def expected_error(self) -> Array:
        """The root mean square error (q,) under the law.

        It is the mean of the two estimates, and no less than the error on the model's own runs.
        Held-out errors that are larger raise it, as far as they rest on more than a few runs.
        """
        error = (self.posterior_error() + self.jackknife_error(self.shrinkage())) / 2
        error = error if self.weights.trusts_probes else self.held_out_error()
        error = np.maximum(error, self.own_error())
        terms = self.weights.held_out[:, None] * self.errors**2 + LEAST_VARIANCE
        count = terms.sum(axis=0) ** 2 / (terms**2).sum(axis=0)
        share = count / (count + _TELLING_COUNT)
        return np.maximum(error, self.held_out_error() ** share * error ** (1 - share))

    def _law_errors(self, rows: Rows) -> Array:
        """The two estimates (2, q), each kept from collapsing, which would win any comparison.

        A fit that has learnt its runs by heart loses its variance, but not its distance from the
        nearest fold. Folds that all guess alike show no scatter, though the variance does.
        """
        if not self.weights.trusts_probes:
            return np.tile(self.held_out_error(rows) + LEAST_VARIANCE**0.5, (2, 1))
        gaps = np.sqrt(self.weights.probes @ (self.fold_predictions - self.predictions) ** 2)
        posterior = self.posterior_error(rows) + LEAST_VARIANCE**0.5
        return np.maximum(posterior, [gaps.min(axis=0), self.jackknife_error()])


def _quantile(numbers: Array, level: float, weights: Array) -> Array:
    return np.quantile(numbers, level, axis=0, weights=weights, method="inverted_cdf")
