"""Minimisation of J itself, by Levenberg-Marquardt steps in the coefficients.

With a = (∇g)⁺∇u and r = ∇u − ∇g a at each run, the gradient of J in G is −2 E[∇Φᵀ r aᵀ], and
the Gauss-Newton matrix is E[a aᵀ ⊗ ∇Φᵀ P ∇Φ], where P projects off ∇g.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisTable
from otpoincare.core.limits import check_terms
from otpoincare.core.runs import Runs
from otpoincare.numerics.cholesky import Cholesky, subtract_gram
from otpoincare.numerics.levenberg_marquardt import DampingSearch
from otpoincare.poincare.loss import orthonormal_axes, project_off, squared_lengths, total_energy
from otpoincare.poincare.tabulation import Tabulation

_SEARCH = DampingSearch(factor=8.0, least=1e-10, trials=12)
#: J is at round-off below this share of E‖∇u‖².
_EXACT = 1e-26


def split_gradients(jacobians: Array, runs: Runs) -> tuple[Array, Array, Array]:
    """Axes of ∇g (n, m, d), then a (n, q, m) and r (n, q, d) times the root of the weights."""
    axes = orthonormal_axes(jacobians)
    gradients = runs.gradients * np.sqrt(runs.weights)[:, None, None]
    frames = axes @ jacobians.mT
    steps = np.arange(frames.shape[1])
    pivots = frames[:, steps, steps]
    frames[:, steps, steps] = np.where(pivots == 0, 1.0, pivots)
    slopes: Any = np.linalg.solve(frames, axes @ gradients.mT).mT
    return axes, slopes, project_off(gradients, axes)


def residual_correlations(table: BasisTable, slopes: Array, residuals: Array) -> Array:
    """Σ ∇Φᵀ r aᵀ over runs and outputs, (K, m): minus half the gradient of Σ ‖r‖² in G."""
    pairs = zip(residuals.swapaxes(0, 1), slopes.swapaxes(0, 1), strict=True)
    return np.sum([table.along(residual) @ slope for residual, slope in pairs], axis=0)


def minimise_loss(
    tabulation: Tabulation, coefficients: Array, *, steps: int = 200, tolerance: float = 1e-7
) -> Array:
    """Coefficients (K, m) of a local minimum of J, orthonormal in R.

    It stops once a step gains less than `tolerance` times J.
    """
    check_terms(coefficients.size, f"Refining {coefficients.shape[1]} features together")
    runs, stiffness = tabulation.runs, tabulation.basis.stiffness()
    term_scales = stiffness.diagonal() * tabulation.basis.roughness()
    floor = _EXACT * total_energy(runs)
    coefficients = _orthonormalised(coefficients, stiffness @ coefficients)
    loss, damping = tabulation.loss(coefficients), 1e-4
    for _ in range(steps):
        if loss <= floor or coefficients.shape[1] == runs.dimension:
            break
        step = _SEARCH.step(_descent(tabulation, coefficients, term_scales), loss, damping)
        if step is None:
            break
        coefficients = _orthonormalised(step.point, stiffness @ step.point)
        if loss - step.cost < tolerance * loss:
            break
        loss, damping = step.cost, step.damping
    return coefficients


def _descent(
    tabulation: Tabulation, coefficients: Array, term_scales: Array
) -> Callable[[float], tuple[Array, float]]:
    """From a damping to the coefficients after the Gauss-Newton step, and their J."""
    system = tabulation.total(partial(_normal_equations, coefficients))
    matrix, right_side = system[:-1], system[-1]
    scales = _damping_scales(matrix.diagonal(), term_scales)

    def descent(damping: float) -> tuple[Array, float]:
        step = Cholesky.factor(matrix, damping * scales, 1e-14 * scales).solve(right_side)
        trial = coefficients + step.reshape(-1, len(coefficients)).T
        return trial, tabulation.loss(trial)

    return descent


def _normal_equations(coefficients: Array, table: BasisTable, runs: Runs) -> Array:
    """The Gauss-Newton matrix (upper triangle), feature by feature, over its right-hand side."""
    size, count = coefficients.shape
    axes, slopes, residuals = split_gradients(table.jacobians(coefficients), runs)
    system = np.zeros((count * size + 1, count * size))
    blocks = system[:-1].reshape(count, size, count, size)
    products = slopes.mT @ slopes
    for first in range(count):
        blocks[first, :, first] = table.gram(np.sqrt(products[:, first, first]))
    for first, second in combinations(range(count), 2):
        # Polarisation, because `gram` takes the roots of its weights.
        squares = squared_lengths(slopes[:, :, first] + slopes[:, :, second])
        both = table.gram(np.sqrt(squares)) - blocks[first, :, first] - blocks[second, :, second]
        blocks[first, :, second] = both / 2
    for directions in axes.swapaxes(0, 1):
        derivatives = table.along(directions)
        for output_slopes in slopes.transpose(1, 2, 0):
            rows = np.multiply(output_slopes[:, None], derivatives, order="C")
            subtract_gram(system[:-1], rows.reshape(count * size, -1))
    system[-1] = residual_correlations(table, slopes, residuals).T.ravel()
    return system


def _damping_scales(diagonal: Array, term_scales: Array) -> Array:
    """Rough terms are damped most, so that steps stay smooth where the runs leave them free."""
    levels = np.abs(diagonal.reshape(-1, len(term_scales)) / term_scales).mean(axis=1)
    # The matrix is zero when every term is a function of the features themselves.
    return np.outer(levels + 1e-12 * (levels.max() or 1.0), term_scales).ravel()


def _orthonormalised(coefficients: Array, images: Array) -> Array:
    gram = coefficients.T @ images
    return Cholesky.factor(gram, 0.0, 1e-15 * gram.diagonal()).whiten(coefficients.T).T
