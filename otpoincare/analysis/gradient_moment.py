"""E[∇u ∇uᵀ] under the law, in standard coordinates, as a sum of outer products.

It is shared between the runs and the metamodel as its diagonal is in `mean_squares`, but with one
share for each output, so that a ridge function keeps its rank.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from otpoincare.analysis.evidence import Evidence
from otpoincare.analysis.mean_squares import Modelled
from otpoincare.core.arrays import Array, Mask
from otpoincare.core.runs import Runs
from otpoincare.poincare.loss import squared_lengths
from otpoincare.poincare.subspace import active_subspace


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
    modelled: Modelled | None = None
    shares: Array | float = 0.0
    exposures: Array | float = 0.0
    counts: Mask | bool = True

    @classmethod
    def of_runs(cls, runs: Runs) -> Self:
        """From the runs whose gradients are whole, of which there must be two."""
        count = int(runs.has_whole_gradient.sum())
        if count < 2:
            raise ValueError(
                "Without a metamodel, this diagnostic needs at least 2 runs with a whole gradient, "
                f"got {count}."
            )
        runs = runs.take(runs.has_whole_gradient) if count < len(runs) else runs
        return cls(runs.weighted(runs.gradient_weights), runs.gradients, runs.gradients[:0])

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        runs, squares = evidence.weighted_runs, evidence.gradients
        if (model := squares.modelled) is None:
            return cls.of_runs(runs)
        energies = squares.value + np.finfo(float).tiny
        shares = np.average(squares.modelled_share, axis=1, weights=energies)
        # At the runs the metamodel's part is taken out, which leaves what it misses.
        observed = (
            runs.gradients - (1 - np.sqrt(np.maximum(1 - shares, 0)))[:, None] * model.at_runs
        )
        # Where no run shows what it misses, the posterior stands in.
        unseen = np.tensordot(runs.weights, ~evidence.reduction.standard_runs.is_known, 1)
        integrated = [
            _weighted_rows(model.terms, model.shares) * np.sqrt(shares)[:, None],
            _weighted_rows(model.errors, model.error_shares / len(model.errors)) * np.sqrt(unseen),
        ]
        exposures = np.average(squares.exposure, axis=1, weights=energies)
        is_used, counts = runs.weights > 0, ~evidence.is_flat | evidence.is_flat.all()
        rows = runs.take(is_used), observed[is_used], np.concatenate(integrated)
        return cls(*rows, model, shares, exposures, counts)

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
