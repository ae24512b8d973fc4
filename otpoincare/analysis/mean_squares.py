"""Mean squares under the law, from two sources that are weighed by their precisions.

The runs are right but few, and may lie anywhere. The metamodel covers the whole law, but may be
wrong. Errors are measured on the root of a mean square, which is a norm: an error of the function
moves it by no more than its own norm.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from otpoincare.analysis.bootstrap import Resampled, resampled_mean
from otpoincare.core.arrays import Array, Mask

#: The metamodel's error is known from a few draws with heavy tails, so it has Student's law.
_DEGREES = 7
#: Chance explains a squared gap of so many variances.
_CHANCE_GAP = 4.0
#: The relative error of the tabulated quantiles behind the points of the law.
_TABLE_ERROR = 1e-5


@dataclass(frozen=True)
class Observed:
    """A quantity (n, ...) at the runs, such as the gradient.

    Attributes
    ----------
    terms
    weights
        They broadcast to the terms. Over the runs they sum to 1, or are all 0 if none knows it.
    is_sample
        Whether the runs pass for a random sample of the law.
    """

    terms: Array
    weights: Array
    is_sample: bool

    def mean(self, terms: Array) -> Array:
        return np.sum(self.weights * terms, axis=0)

    @property
    def is_known(self) -> Mask:
        return np.broadcast_to(self.weights.any(axis=0), self.terms.shape[1:])


@dataclass(frozen=True)
class Modelled:
    """The same quantity, as the metamodel has it.

    Attributes
    ----------
    at_runs : (n, ...)
    terms : (S, b, ...)
        At S blocks of points of the law.
    shares : (S, b)
    errors : (S, t, ...)
        A posterior draw of its error for each block, at the first points of that block.
    """

    at_runs: Array
    terms: Array
    shares: Array
    errors: Array

    def mean(self, terms: Array) -> Array:
        return np.tensordot(self.shares, terms, 2)

    def part(self, index: tuple[Any, ...]) -> Self:
        """Some entries of the quantity, by an index that starts with an ellipsis."""
        return type(self)(self.at_runs[index], self.terms[index], self.shares, self.errors[index])

    def scaled(self, at_runs: Array, at_points: Array) -> Self:
        """A quantity (k,), times factors (n, k) at the runs and (S b, k) at the law's points."""
        factors = at_points.reshape(self.terms.shape)
        errors = self.errors * factors[:, : self.errors.shape[1]]
        return type(self)(self.at_runs * at_runs, self.terms * factors, self.shares, errors)

    @property
    def error_shares(self) -> Array:
        """Weights (S, t) of a mean over each draw's points."""
        shares = self.shares[:, : self.errors.shape[1]]
        return shares / shares.sum(axis=1, keepdims=True)

    @cached_property
    def square(self) -> Array:
        return self.mean(self.terms**2)

    @property
    def error_norm(self) -> Array:
        return np.sqrt(np.tensordot(self.error_shares, self.errors**2, 2) / len(self.errors))

    @property
    def posterior_deviation(self) -> Array:
        """How far the draws move the root of the mean square."""
        changes = self.errors * (2 * self.terms[:, : self.errors.shape[1]] + self.errors)
        return self._deviation(np.einsum("st,st...->s...", self.error_shares, changes))

    @property
    def integration_deviation(self) -> Array:
        count = len(self.shares)
        excesses = np.einsum("sb,sb...->s...", self.shares, self.terms**2 - self.square)
        scatter = self._deviation(excesses * count / np.sqrt(max(count - 1, 1)))
        return np.hypot(scatter, _TABLE_ERROR * np.sqrt(self.square))

    def _deviation(self, changes: Array) -> Array:
        roots = np.sqrt(np.maximum(self.square + changes, 0.0))
        return np.sqrt(np.mean((roots - np.sqrt(self.square)) ** 2, axis=0))


@dataclass(frozen=True)
class MeanSquare:
    """The mean square of each entry of a quantity. Features alone have no metamodel."""

    observed: Observed
    modelled: Modelled | None

    def part(self, index: tuple[Any, ...]) -> Self:
        """That of some entries of the quantity, by an index that starts with an ellipsis."""
        runs = self.observed
        weights = np.broadcast_to(runs.weights, (*runs.terms.shape[:2], *runs.weights.shape[2:]))
        runs = replace(runs, terms=runs.terms[index], weights=weights[index])
        return type(self)(runs, self.modelled and self.modelled.part(index))

    @cached_property
    def trust(self) -> Array:
        """The runs' share in each estimate, from 0 to 1. The metamodel has the rest."""
        if self.modelled is None:
            return np.ones(self.observed.terms.shape[1:])
        return self.observed.is_known * _trust(*self._variances(self.modelled))

    def pooled_share(self, seen: Array) -> Array:
        """The metamodel's share in the sums along the last axis, if that is to be one share.

        The runs have seen a part `seen` of each entry, and have the rest from the metamodel.
        """
        assert self.modelled, "Features alone have no metamodel."
        of_runs, of_model = self._variances(self.modelled)
        trust = _trust(of_runs.sum(axis=-1), (seen * of_model).sum(axis=-1)) * seen.any(axis=-1)
        own, other = np.sqrt(self._of_runs.sum(axis=-1)), np.sqrt(self._of_model.sum(axis=-1))
        # From a share of the roots to the share of the squares that gives the same mean.
        ratios = np.divide(other - own, other + own, np.zeros_like(own), where=other + own > 0)
        return (1 - trust) * (1 - trust * ratios)

    @property
    def value(self) -> Array:
        """NaN where there is neither a run nor a metamodel to tell."""
        return self._mixed(self._of_runs)

    def resampled(self, seed: int) -> Resampled:
        """For a quantity of shape (k,): the value, with the errors of both sources."""
        runs, model = self.observed, self.modelled
        squares = self._mixed(resampled_mean(runs.terms**2, runs.weights, seed))
        if model is None:
            return Resampled(self.value, squares)
        deviations = (1 - self.trust) * self._model_deviation(model)
        if not runs.is_sample:
            # No resampling shows what a design leaves out, and no run has tested the posterior
            # there. So the estimate bears the whole norm of the metamodel's error.
            deviations = np.maximum(self._model_deviation(model), model.error_norm)
        deviations = np.hypot(deviations, (1 - self.trust) * model.integration_deviation)
        noise = np.random.default_rng([seed, squares.shape[1]]).standard_t(_DEGREES, squares.shape)
        changes = np.maximum(deviations * noise, -np.sqrt(squares))
        return Resampled(self.value, np.abs(squares + changes * (2 * np.sqrt(squares) + changes)))

    @cached_property
    def _of_runs(self) -> Array:
        return self.observed.mean(self.observed.terms**2)

    @cached_property
    def _of_model(self) -> Array:
        """What the metamodel misses at the runs, such as a weak input, it misses elsewhere too."""
        runs, model = self.observed, self.modelled
        assert model, "Features alone have no metamodel."
        return model.square + runs.mean((runs.terms - model.at_runs) ** 2)

    def _mixed(self, of_runs: Array) -> Array:
        if self.modelled is None:
            return np.where(self.observed.is_known, of_runs, np.nan)
        return (self.trust * np.sqrt(of_runs) + (1 - self.trust) * np.sqrt(self._of_model)) ** 2

    def _model_deviation(self, model: Modelled) -> Array:
        misfit = np.sqrt(self._of_runs) - np.sqrt(self.observed.mean(model.at_runs**2))
        return np.hypot(model.posterior_deviation, misfit)

    def _variances(self, model: Modelled) -> tuple[Array, Array]:
        """Those of the roots that the runs and the metamodel give."""
        runs, square, of_model = self.observed, self._of_runs, self._model_deviation(model) ** 2
        excesses = (runs.terms**2 - square) / np.where(square > 0, square, 1.0)
        scatter = square / 4 * np.sum((runs.weights * excesses) ** 2, axis=0)
        # One run shows no scatter, which does not make it exact.
        freedom = 1 - np.sum(runs.weights**2, axis=0)
        sampling = np.divide(scatter, freedom, np.full_like(square, np.inf), where=freedom > 1e-9)
        # A gap that the metamodel's error cannot explain is the design's. A design that is known
        # not to follow the law answers for all of it.
        gap = (np.sqrt(square) - np.sqrt(model.square)) ** 2
        return np.maximum(sampling, gap - _CHANCE_GAP * of_model * runs.is_sample), of_model


def _trust(of_runs: Array, of_model: Array) -> Array:
    total = of_runs + of_model
    return np.divide(of_model, total, out=np.ones_like(total), where=total > 0)
