"""Kernel fits of very many runs: a bounded number of centres, and moments summed over the runs."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas, lapack

from otpoincare.core.arrays import Array, Indices, chunks
from otpoincare.profiles.kernel.covariance import Covariance
from otpoincare.profiles.kernel.kernels import Kernel, squared_distances
from otpoincare.profiles.kernel.posterior import Posterior
from otpoincare.profiles.observations import Observations

#: The least and the largest number of centres.
_CENTRES = (2000, 3000)
#: Slopes that are used at most. All values are.
_SLOPES = 100_000
#: The least noise variance that normal equations can resolve.
_LEAST_NOISE = 1e-14
#: The share of a sample's squared errors that is expected to remain with all the runs.
_UNRESOLVED = 0.01


def fit_on_centres(
    data: Observations, noise: Array, tuned: Posterior, misfits: Array
) -> tuple[Array, Array]:
    """Scaled centres, and the coefficients of their kernels that are most probable given all data.

    `tuned` is the exact fit of a sample, and `misfits` are its errors on the values of all runs.
    The kernels are made orthonormal before their products are summed: the other way round is
    faster for slopes, but loses the digits that a smooth function needs.
    """
    prior = tuned.prior
    candidates = _where_needed(misfits, int(np.clip(len(data) // 16, *_CENTRES)))
    centres, factor = _independent(prior.kernel, data.points[candidates] / prior.lengths)
    whitening = lapack.dtrtri(factor)[0]
    gram, moments = np.eye(len(centres)), np.zeros(len(centres))
    noise = _with_unresolved(data, noise, tuned)
    for basis, targets, variances in _equations(data, noise, tuned, centres, misfits):
        roots = variances**-0.5
        design = blas.dtrmm(
            1.0, whitening, (basis * roots[:, None]).T, trans_a=True, overwrite_b=True
        )
        gram += design @ design.T
        moments += design @ (targets * roots)
    return centres, whitening @ np.linalg.solve(gram, moments)


def _equations(
    data: Observations, noise: Array, tuned: Posterior, centres: Array, misfits: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Chunks of what is observed of each kernel, with the targets and their noise variances."""
    prior, (r, g) = tuned.prior, data.slopes.shape
    x = data.points / prior.lengths
    for rows in chunks(len(x), len(centres)):
        (kernels,) = prior.kernel.terms(squared_distances(x[rows], centres), 1)
        yield kernels, data.values[rows] - tuned.mean, noise[rows]
    if not r:
        return
    sloped, slope_noise = _where_needed(misfits[:g], _SLOPES // r), noise[len(x) :].reshape(r, g)
    for chunk in chunks(len(sloped), r * len(centres)):
        runs = sloped[chunk]
        covariance = Covariance(prior.kernel, x[runs], data.frames[:, runs] / prior.lengths)
        basis = covariance.with_values_at(centres)[len(runs) :]
        yield basis, data.slopes[:, runs].ravel(), slope_noise[:, runs].ravel()


def _with_unresolved(data: Observations, noise: Array, tuned: Posterior) -> Array:
    """Add what so few kernels cannot follow. It sets the balance between values and slopes."""
    errors = _UNRESOLVED * tuned.held_out**2 / tuned.variance + _LEAST_NOISE
    on_values, on_slopes = np.split(errors, [len(tuned.data)])
    added = np.full(data.size, on_values.mean())
    if on_slopes.size:
        r, g = data.slopes.shape
        by_direction = on_slopes.reshape(tuned.data.slopes.shape).mean(axis=1)
        added[len(data) :] = by_direction.take(np.arange(r), mode="clip").repeat(g)
    return noise + added


def _where_needed(misfits: Array, count: int) -> Indices:
    """About `count` runs: a third spread evenly, the rest in proportion to the misfits."""
    if count >= len(misfits):
        return np.arange(len(misfits))
    chances = 1 + 2 * misfits / (misfits.mean() or 1.0)
    # A run is taken once at most, so the others share what the worst cannot use.
    for _ in range(10):
        chances = np.minimum(chances * count / chances.sum(), 1)
    return np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))


def _independent(kernel: Kernel, candidates: Array) -> tuple[Array, Array]:
    """The centres whose kernels are numerically independent, and their Cholesky factor."""
    (matrix,) = kernel.terms(squared_distances(candidates, candidates), 1)
    factor, order, rank, _ = lapack.dpstrf(matrix.T, tol=1e-13, overwrite_a=True)
    return candidates[order[:rank] - 1], np.triu(factor[:rank, :rank])
