"""Gaussian kernel ridge regression, with its two settings chosen by cross-validation."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.folds import assign_folds
from otpoincare.core.profile import FittedProfile
from otpoincare.profiles.kernel.kernel_fit import complete_fit
from otpoincare.profiles.kernel.kernels import Gaussian, squared_distances
from otpoincare.profiles.kernel.posterior import Posterior, Prior
from otpoincare.profiles.observations import Observations
from otpoincare.profiles.outputs import OutputwiseProfile

RIDGES = np.logspace(-11, 1, 40)
#: The values of γ in exp(−γ ‖z − z'‖²).
RATES = np.logspace(-6, 2, 30)
_FOLDS = 10
#: Observations that the choice of settings looks at.
_SELECTION_SIZE = 600
#: Moves of the gradient-enhanced search, as factors of γ, the ridge on values and that on slopes.
_MOVES = np.array([[2.0, 1.0, 1.0], [1.0, 100.0, 100.0], [1.0, 1.0, 100.0]])


@dataclass(frozen=True, kw_only=True)
class KernelRidgeProfile(OutputwiseProfile):
    """Gaussian kernel ridge regression on the standardised features: the published profile.

    The bandwidth and the ridge are chosen by 10-fold cross-validation on a grid of 30 by 40.

    Parameters
    ----------
    useGradients : bool, optional
        False fits the values alone, as published. True fits the gradients too. By default they
        are used if that lowers the leave-one-out error.

    Examples
    --------
    >>> KernelRidgeProfile(useGradients=False)
    KernelRidgeProfile(useGradients=False)
    """

    def _fit_output(self, data: Observations) -> FittedProfile:
        plain = data.without_slopes()
        plain_sample = plain.thinned(_SELECTION_SIZE, _SELECTION_SIZE)
        rate, ridge = select_on_values(plain_sample)
        settings = np.array([rate, ridge, ridge])
        if data.slopes.size:
            sample = data.thinned(_SELECTION_SIZE, 50)
            enhanced, enhanced_settings = _search_with_slopes(sample, settings)
            rival = _solve(sample.without_slopes(), settings)
            if self.useGradients or enhanced.held_out_error < rival.held_out_error:
                return complete_fit(
                    "kernel ridge", enhanced, data, partial(_ridges, enhanced_settings)
                )
        return complete_fit(
            "kernel ridge", _solve(plain_sample, settings), plain, partial(_ridges, settings)
        )


def select_on_values(data: Observations) -> tuple[float, float]:
    """The γ and the ridge of the grid with the least cross-validated error."""
    folds = _padded_folds(data.points)
    if len(folds) < 2:
        return 1.0, RIDGES[-1]
    squares, roots = squared_distances(data.points, data.points), np.sqrt(data.weights)
    errors = np.full((len(RATES), len(RIDGES)), np.inf)
    # The winner is seldom at an end of the range, and an early good error spares work later.
    for row in np.argsort(np.abs(np.log(RATES * data.points.shape[1])), kind="stable"):
        kernel = np.exp(-RATES[row] * squares)
        errors[row] = _fold_errors(kernel, data.values, roots, folds, errors.min())
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    return RATES[row], RIDGES[column]


def _padded_folds(points: Array) -> Indices:
    """The rows of each fold, filled to one length with the index past the last run."""
    labels = assign_folds(points, _FOLDS)
    sizes = np.bincount(labels)
    folds = np.full((len(sizes), sizes.max()), len(points))
    folds[np.arange(sizes.max()) < sizes[:, None]] = np.argsort(labels, kind="stable")
    return folds


def _fold_errors(kernel: Array, values: Array, roots: Array, folds: Indices, best: float) -> Array:
    """The cross-validated error for each ridge, or infinity where it is sure to exceed `best`.

    With H the hat matrix of all runs, a fold's residuals are (I − H)⁻¹ times its training
    residuals, on the fold's block. They are never smaller, which rules most ridges out early.
    """
    modes, eigenvalues = _weighted_modes(kernel, roots)
    gains = np.column_stack([np.ones(len(RIDGES)), 1 / (eigenvalues + RIDGES[:, None])])
    modes, targets = np.vstack([modes, np.zeros(modes.shape[1])]), np.append(roots * values, 0.0)
    residuals = targets - (gains * (targets @ modes)) @ modes.T
    errors = np.sum(residuals**2, axis=1)
    for fold in folds:
        errors[errors > best] = np.inf
        alive = np.flatnonzero(errors < np.inf)
        if not len(alive):
            break
        blocks = np.eye(len(fold)) - (modes[fold] * gains[alive, None]) @ modes[fold].T
        trained = residuals[alive][:, fold]
        held_out = np.linalg.solve(blocks, trained[..., None])[..., 0]
        errors[alive] += np.sum(held_out**2 - trained**2, axis=1)
    return errors


def _weighted_modes(kernel: Array, roots: Array) -> tuple[Array, Array]:
    """The unit constant, then the modes of the rest of the weighted kernel; their eigenvalues.

    Each mode's squared length is its eigenvalue. A pivoted Cholesky factor comes first, because
    the numerical rank is far below n for most bandwidths.
    """
    upper, order, rank, _ = lapack.dpstrf(kernel.T, tol=1e-14, overwrite_a=True)
    factor = np.empty((len(roots), rank))
    factor[order - 1] = np.triu(upper[:rank]).T
    factor *= roots[:, None]
    constant = roots / np.linalg.norm(roots)
    factor -= np.outer(constant, constant @ factor)
    eigenvalues, vectors = np.linalg.eigh(factor.T @ factor)
    return np.column_stack([constant, factor @ vectors]), np.maximum(eigenvalues, 0)


def _ridges(settings: Array, data: Observations) -> Array:
    r, g = data.slopes.shape
    return np.concatenate([settings[1] / data.weights, np.tile(settings[2] / data.weights[:g], r)])


def _solve(data: Observations, settings: Array) -> Posterior:
    lengths = np.full(data.points.shape[1], (2 * settings[0]) ** -0.5)
    return Posterior(data, Prior(Gaussian(), lengths, _ridges(settings, data)))


def _search_with_slopes(data: Observations, settings: Array) -> tuple[Posterior, Array]:
    """From the choice on values, follow each move for as long as leave-one-out improves."""
    best = _solve(data, settings)
    for move in np.tile(_MOVES, (2, 1)):
        for factors in (move, 1 / move):
            start = best
            for _ in range(4):
                trial = _solve(data, settings * factors)
                if trial.held_out_error >= 0.99 * best.held_out_error:
                    break
                best, settings = trial, settings * factors
            if best is not start:
                break
    return best, settings
