"""The spectrum of E[∇u ∇uᵀ] in standard coordinates, and how well it is determined."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from otpoincare.analysis.gradient_moment import GradientMoment
from otpoincare.core.arrays import Array
from otpoincare.core.tasks import map_tasks
from otpoincare.core.threads import one_blas_thread

#: How many leading eigenvalues get an interval.
LEADING_COUNT = 20
#: Each resample is solved on this many leading directions, plus those that it pulls them toward.
_KEPT_DIRECTIONS = 80
_DRAWS_PER_TASK = 25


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


def bootstrap_spectrum(
    moment: GradientMoment, size: int, seed: int, executor: Executor | None
) -> Spectrum:
    """Resample the runs `size` times. Each draw has its own seed, whoever computes it."""
    eigenvalues, directions = moment.eigenpairs(moment.scales)
    runs, count = moment.runs, min(LEADING_COUNT, len(eigenvalues))
    rank = min(runs.dimension, max(len(runs) * runs.output_dimension, count))
    rank = min(rank + _KEPT_DIRECTIONS * bool(moment.modelled), runs.dimension)
    rows = (moment.observed * moment.scales[:, None]).reshape(-1, runs.dimension)
    components = (rows @ directions[:, :rank]).reshape(len(runs), -1, rank)
    rows = _rows(components, runs.weights)
    resampler = _Resampler(
        components,
        runs.weights,
        np.diag(eigenvalues[:rank]) - rows.T @ rows,
        moment.swings(directions[:, : min(rank, _KEPT_DIRECTIONS)]),
        count,
    )
    seeds = np.random.SeedSequence(seed).spawn(size)
    batches = [seeds[start : start + _DRAWS_PER_TASK] for start in range(0, size, _DRAWS_PER_TASK)]
    draws, distances = np.concatenate(map_tasks(resampler.solve, batches, executor), axis=1)
    return Spectrum(eigenvalues[:count], draws, distances)


@dataclass(frozen=True)
class _Resampler:
    """The parts of the moment, on its own r leading eigenvectors.

    Attributes
    ----------
    components : (n, q, r)
    weights : (n,)
    integrated : (r, r)
        The metamodel's part, which is the same in every resample.
    swings : (S, k, k)
        One of them is added to each resample, times a normal number.
    count
        Of the eigenvalues that are wanted.
    """

    components: Array
    weights: Array
    integrated: Array
    swings: Array
    count: int

    def solve(self, seeds: list[np.random.SeedSequence]) -> Array:
        """Eigenvalues and distances, (2, draws, count)."""
        with one_blas_thread():
            moments = [self._moment(np.random.default_rng(seed)) for seed in seeds]
            eigenvalues, vectors = np.linalg.eigh(moments)
            eigenvalues, vectors = eigenvalues[:, ::-1], vectors[:, :, ::-1]
            distances = np.zeros((len(seeds), self.count))
            for m in range(1, min(self.count + 1, vectors.shape[1])):
                distances[:, m - 1] = np.linalg.norm(vectors[:, m:, :m], 2, axis=(1, 2))
        return np.stack([np.maximum(eigenvalues[:, : self.count], 0.0), np.minimum(distances, 1.0)])

    def _moment(self, generator: np.random.Generator) -> Array:
        """A resampled E[∇u ∇uᵀ]; with many inputs, its Rayleigh-Ritz projection."""
        size, fixed, kept = len(self.weights), self.integrated, _KEPT_DIRECTIONS
        picks = np.bincount(generator.integers(size, size=size), minlength=size)
        rows = _rows(self.components, self.weights * picks)
        if len(fixed) > kept + self.count:
            head, tail = np.split(rows, [kept], axis=1)
            pulls = np.linalg.qr(tail.T @ head[:, : self.count] + fixed[kept:, : self.count]).Q
            rows, fixed = _narrowed(rows, pulls), _narrowed(_narrowed(fixed, pulls).T, pulls)
        moment, swing = rows.T @ rows + fixed, generator.choice(self.swings)
        moment[: len(swing), : len(swing)] += generator.normal() * swing
        return moment


def _rows(components: Array, weights: Array) -> Array:
    """Rows whose outer products sum to the weighted mean of those of the components."""
    drawn = np.flatnonzero(weights)
    rows = components[drawn] * np.sqrt(weights[drawn] / weights.sum())[:, None, None]
    return rows.reshape(-1, rows.shape[2])


def _narrowed(rows: Array, pulls: Array) -> Array:
    return np.hstack([rows[:, :_KEPT_DIRECTIONS], rows[:, _KEPT_DIRECTIONS:] @ pulls])
