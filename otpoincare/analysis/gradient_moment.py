"""E[∇u ∇uᵀ] under the law, in standard coordinates, as a sum of outer products.

It is shared between the runs and the metamodel as its diagonal is in `mean_squares`, but with one
share for each output, so that a ridge function keeps its rank.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from otpoincare.analysis.evidence import Evidence
from otpoincare.analysis.mean_squares import MeanSquare, Modelled
from otpoincare.core.arrays import Array, Mask
from otpoincare.core.runs import Runs
from otpoincare.poincare.loss import squared_lengths
from otpoincare.poincare.subspace import active_subspace


class TooFewGradients(ValueError):
    """Features alone, with too few gradients for a mean of their products."""


@dataclass(frozen=True)
class GradientMoment:
    """The sum of the weighted products of `observed`, and of the products of `integrated`.

    Attributes
    ----------
    runs
        With whole gradients, and weights that sum to 1.
    observed : (n, q, D)
        Their gradients, less the part for which the metamodel answers.
    integrated : (k, q, D)
        That part, over the law.
    guides
        The runs without a gradient, with the metamodel's. Their weights sum to its share.
    modelled
        The metamodel's gradients, if there is one.
    shares, exposures : (q,)
        Its share in the moment, and the share of its error that the moment bears.
    counts : (q,)
        False for an output that is left out of sums over the outputs.
    """

    runs: Runs
    observed: Array
    integrated: Array
    guides: Runs
    modelled: Modelled | None = None
    shares: Array | float = 0.0
    exposures: Array | float = 0.0
    counts: Mask | bool = True

    @classmethod
    def of_runs(cls, runs: Runs) -> Self:
        """Without a metamodel. A derivative that no run has is left out."""
        is_whole = runs.has_gradient & (runs.is_known == runs.is_known.any(axis=0)).all(axis=(1, 2))
        if (count := int(is_whole.sum())) < 2:
            raise TooFewGradients(
                "Without a metamodel, this diagnostic needs at least 2 runs that have all the "
                f"derivatives that were given, got {count}."
            )
        runs = runs.take(is_whole) if count < len(runs) else runs
        none = runs.take(slice(0))
        return cls(runs.weighted(runs.gradient_weights), runs.gradients, none.gradients, none)

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        runs, squares = evidence.weighted_runs, evidence.gradients
        if (model := squares.modelled) is None:
            return cls.of_runs(runs)
        given = evidence.reduction.standard_runs
        seen = (
            np.tensordot(runs.weights, given.is_known, 1).clip(max=1.0) * squares.observed.is_known
        )
        whole = replace(squares.observed, terms=runs.gradients, weights=runs.weights[:, None, None])
        shares = MeanSquare(whole, model).pooled_share(seen)[:, None]
        # At the runs the metamodel's part is taken out, which leaves what it misses. Where no run
        # shows that, the posterior stands in.
        observed = runs.gradients - (1 - np.sqrt(np.maximum(1 - shares, 0))) * model.at_runs
        errors = _weighted_rows(model.errors, model.error_shares / len(model.errors))
        terms = _weighted_rows(model.terms, model.shares)
        integrated = np.concatenate([terms * np.sqrt(shares), errors * np.sqrt(1 - seen)])
        is_used, guides = runs.weights > 0, runs.take(~given.has_gradient & (runs.weights == 0))
        return cls(
            runs.take(is_used),
            observed[is_used],
            integrated,
            guides.weighted(np.full(len(guides), shares.mean() / max(len(guides), 1))),
            model,
            shares[:, 0],
            np.maximum(shares[:, 0], 1 - seen.mean(axis=1) * whole.is_sample),
            ~evidence.is_flat | evidence.is_flat.all(),
        )

    @cached_property
    def energies(self) -> Array:
        """E‖∇u‖², (q,)."""
        own = self.runs.weights @ squared_lengths(self.observed)
        return own + squared_lengths(self.integrated).sum(axis=0)

    @cached_property
    def scales(self) -> Array:
        """Factors (q,) that bring several outputs to one size."""
        if len(self.energies) == 1:
            return np.ones(1)
        return self.counts / np.sqrt(np.where(self.energies > 0, self.energies, np.inf))

    def eigenpairs(self, scales: Array) -> tuple[Array, Array]:
        """Those of the sum over the outputs, each multiplied by its scale."""
        rows = np.concatenate([self.observed, self.integrated])[:, scales > 0]
        weights = np.concatenate([self.runs.weights, np.ones(len(self.integrated))])
        rows = rows * scales[scales > 0, None] if scales.any() else np.zeros_like(self.observed[:1])
        return active_subspace(rows, weights)

    def swings(self, directions: Array) -> Array:
        """Changes (S, k, k) of the scaled moment that the metamodel leaves open, on directions."""
        if (model := self.modelled) is None:
            return np.zeros((1, directions.shape[1], directions.shape[1]))
        model = replace(model, terms=model.terms @ directions, errors=model.errors @ directions)
        near, count = model.terms[:, : model.errors.shape[1]], len(model.shares)
        weights = model.error_shares[..., None] * self.exposures * self.scales**2
        changes = _products(weights, model.errors, near + model.errors / 2)
        weights = model.shares[..., None] * self.shares * self.scales**2
        blocks = _products(weights, model.terms, model.terms)
        excesses = blocks - model.shares.sum(axis=1)[:, None, None] * blocks.sum(axis=0)
        return changes + changes.mT + excesses * count / np.sqrt(max(count - 1, 1))


def activity_scores(evidence: Evidence, output: int, dimension: int) -> Array:
    """Σⱼ λⱼ wᵢⱼ² over the leading eigenpairs, as a share of each input's own mean square."""
    moment, owners = GradientMoment.of(evidence), evidence.reduction.coordinates.owners
    eigenvalues, directions = moment.eigenpairs(np.arange(len(moment.energies)) == output)
    parts = directions**2 * eigenvalues
    wholes = parts.sum(axis=1)
    shares = parts[:, :dimension].sum(axis=1) / np.where(wholes > 0, wholes, 1.0)
    return np.bincount(owners, shares * evidence.gradients.value[output]).astype(float)


def _weighted_rows(blocks: Array, shares: Array) -> Array:
    return np.concatenate(blocks * np.sqrt(shares)[..., None, None])


def _products(weights: Array, left: Array, right: Array) -> Array:
    """For each block, Σ weight left rightᵀ over its points and the outputs."""
    shape = len(left), -1, left.shape[-1]
    return (weights[..., None] * left).reshape(shape).mT @ right.reshape(shape)
