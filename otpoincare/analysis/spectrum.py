"""The spectrum of E[∇u ∇uᵀ] in standard coordinates, and how well the runs determine it."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.folds import assign_folds
from otpoincare.core.runs import Runs
from otpoincare.core.tasks import map_tasks
from otpoincare.core.threads import one_blas_thread
from otpoincare.models.training import balanced
from otpoincare.poincare.loss import run_energies
from otpoincare.poincare.subspace import active_subspace

#: How many leading eigenvalues get an interval.
LEADING_COUNT = 20
#: Each resample is solved on this many leading directions, plus those that it pulls them toward.
_KEPT_DIRECTIONS = 80
_DRAWS_PER_TASK = 25
_FOLD_COUNT = 5


@dataclass(frozen=True)
class Spectrum:
    """Leading eigenvalues (k,) and their bootstrap draws (size, k).

    `distances` (size, k) are the sines of the largest angle between the span of the first m
    eigenvectors and that of each draw, for m from 1 to k.
    """

    eigenvalues: Array
    draws: Array
    distances: Array

    def table(self, level: float) -> Array:
        """Rows of m, the eigenvalue and its bounds, the mean distance and its bounds."""
        shares = [(1 - level) / 2, (1 + level) / 2]
        return np.column_stack(
            [
                np.arange(1, len(self.eigenvalues) + 1),
                self.eigenvalues,
                *np.quantile(self.draws, shares, axis=0),
                self.distances.mean(axis=0),
                *np.quantile(self.distances, shares, axis=0),
            ]
        )


def gradient_runs(runs: Runs) -> Runs:
    """The runs that have a gradient, of which there must be two."""
    count = int(runs.has_gradient.sum())
    if count < 2:
        raise ValueError(f"This diagnostic needs at least 2 runs with a gradient, got {count}.")
    return runs if count == len(runs) else runs.take(runs.has_gradient)


def bootstrap_spectrum(runs: Runs, size: int, seed: int, executor: Executor | None) -> Spectrum:
    """Resample standard runs `size` times. Each draw has its own seed, whoever computes it."""
    runs = balanced(gradient_runs(runs))
    eigenvalues, directions = active_subspace(runs.gradients, runs.weights)
    count = min(LEADING_COUNT, runs.dimension)
    rank = max(min(runs.dimension, len(runs) * runs.output_dimension), count)
    components = runs.gradients.reshape(-1, runs.dimension) @ directions[:, :rank]
    seeds = np.random.SeedSequence(seed).spawn(size)
    batches = [seeds[start : start + _DRAWS_PER_TASK] for start in range(0, size, _DRAWS_PER_TASK)]
    task = partial(_resample, components.reshape(len(runs), -1, rank), runs.weights, count)
    draws, distances = np.concatenate(map_tasks(task, batches, executor), axis=1)
    return Spectrum(eigenvalues[:count], draws, distances)


def _resample(
    components: Array, weights: Array, count: int, seeds: list[np.random.SeedSequence]
) -> Array:
    """Eigenvalues and distances, (2, draws, count), from gradients on their own eigenvectors."""
    size = len(weights)
    picks = (np.random.default_rng(seed).integers(size, size=size) for seed in seeds)
    with one_blas_thread():
        moments = [_moment(components, weights * np.bincount(p, None, size), count) for p in picks]
        eigenvalues, vectors = np.linalg.eigh(moments)
        eigenvalues, vectors = eigenvalues[:, ::-1], vectors[:, :, ::-1]
        distances = np.zeros((len(seeds), count))
        for m in range(1, min(count + 1, vectors.shape[1])):
            distances[:, m - 1] = np.linalg.norm(vectors[:, m:, :m], 2, axis=(1, 2))
    return np.stack([np.maximum(eigenvalues[:, :count], 0.0), np.minimum(distances, 1.0)])


def _moment(components: Array, weights: Array, count: int) -> Array:
    """The resampled E[∇u ∇uᵀ]; with many inputs, its Rayleigh-Ritz projection."""
    drawn = np.flatnonzero(weights)
    rows = components[drawn]
    rows *= np.sqrt(weights[drawn] / weights.sum())[:, None, None]
    rows = rows.reshape(-1, rows.shape[2])
    if rows.shape[1] > _KEPT_DIRECTIONS + count:
        head, tail = np.split(rows, [_KEPT_DIRECTIONS], axis=1)
        pulls = np.linalg.qr(tail.T @ head[:, :count]).Q
        rows = np.hstack([head, tail @ pulls])
    return rows.T @ rows


def held_out_linear_losses(runs: Runs, count: int) -> Array:
    """J (count, q) of the active subspaces of dimension 1 to `count`, out of fold.

    On the runs that gave the subspace, J is the sum of the other eigenvalues, which flatters: it
    is zero from m = n on, whatever the model.
    """
    runs = gradient_runs(runs)
    scaled = balanced(runs)
    folds = assign_folds(runs.points, _FOLD_COUNT)
    losses = np.zeros((count, runs.output_dimension))
    for fold in range(folds.max() + 1):
        held = folds == fold
        _, directions = active_subspace(scaled.gradients[~held], scaled.weights[~held])
        components = runs.gradients[held].reshape(-1, runs.dimension) @ directions
        squares = components.reshape(-1, *runs.gradients.shape[1:]) ** 2
        energies = np.tensordot(scaled.weights[held], squares, 1).T
        tails = np.cumsum(energies[::-1], axis=0)[::-1][1 : count + 1]
        losses[: len(tails)] += tails
    return losses


def relative_linear_losses(runs: Runs, count: int) -> Array:
    """The same over E‖∇u‖², (count,), with several outputs brought to one size."""
    runs = balanced(gradient_runs(runs))
    energy = runs.weights @ run_energies(runs)
    return held_out_linear_losses(runs, count).sum(axis=1) / (energy or 1.0)
