"""The quadratic surrogate to the Poincaré loss (Nouy and Pasco, arXiv 2505.01807).

Let P project off the gradients of the features already fixed, and let V hold the leading
directions of P∇u over the outputs, with λ the top squared singular value. New features are the
lowest eigenvectors of

    H = E[ λ ∇Φᵀ (P − V Vᵀ) ∇Φ ]    against    R = E[ ∇Φᵀ ∇Φ ].

For one output this is the greedy surrogate, and for several the collective one.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisTable
from otpoincare.core.runs import Runs
from otpoincare.numerics.cholesky import subtract_gram
from otpoincare.poincare.eigensolve import Stiffness, lowest_eigenpairs
from otpoincare.poincare.loss import orthonormal_axes, project_off, squared_lengths, total_energy
from otpoincare.poincare.subspace import with_fixed_signs
from otpoincare.poincare.tabulation import Tabulation

#: Weight of roughness beside H: just above round-off, so that it only breaks ties.
_TIE_BREAK = 2e-14
#: The same where the basis outnumbers the equations, and H has a spurious null space.
_UNDERDETERMINED_PENALTY = 1e-8
_MAX_SWEEPS = 3
#: Sweeping goes on while a whole sweep leaves less than this share of J.
_SWEEP_PROGRESS = 0.9


def surrogate_moments(fixed: Array, count: int, table: BasisTable, runs: Runs) -> Array:
    """The upper triangle of H for `count` new features beside the fixed ones (K, j)."""
    remainders = runs.gradients
    excluded = []
    if fixed.shape[1]:
        axes = orthonormal_axes(table.jacobians(fixed))
        remainders = project_off(remainders, axes)
        excluded = list(axes.swapaxes(0, 1))
    if runs.output_dimension > 1:
        mixtures = np.linalg.eigh(remainders @ remainders.mT)[1][:, :, ::-1]
        remainders = mixtures[:, :, :count].mT @ remainders
    excluded += list(orthonormal_axes(remainders).swapaxes(0, 1))
    factors = np.sqrt(runs.weights * squared_lengths(remainders[:, 0]))
    moments = table.gram(factors)
    for directions in excluded:
        subtract_gram(moments, table.along(directions * factors[:, None]))
    return moments


def leading_moments(tabulation: Tabulation, dimension: int) -> Array:
    """H for the first eigensolve. That of a smaller basis is a sub-matrix of it."""
    count = min(dimension, tabulation.runs.output_dimension)
    return tabulation.total(partial(surrogate_moments, np.empty((0, 0)), count))


@dataclass(frozen=True)
class Surrogate:
    """The eigenproblems of one basis on one set of weighted runs.

    `smoothing` is the least weight of roughness beside H.
    """

    tabulation: Tabulation
    stiffness: Stiffness
    smoothing: float = _TIE_BREAK

    @classmethod
    def build(cls, tabulation: Tabulation) -> Self:
        return cls(tabulation, tabulation.basis.stiffness())

    def greedy(self, dimension: int, leading: Array | None = None) -> tuple[Array, Array]:
        """Eigenvalues (m,) and coefficients (K, m), from `leading_moments` if at hand."""
        eigenvalues, coefficients = np.empty(0), np.empty((len(self.tabulation.basis), 0))
        while len(eigenvalues) < dimension:
            count = min(dimension - len(eigenvalues), self.tabulation.runs.output_dimension)
            values, vectors = self._extend(coefficients, count, leading)
            eigenvalues = np.concatenate([eigenvalues, values])
            coefficients, leading = np.hstack([coefficients, vectors]), None
        return eigenvalues, coefficients

    def solve(self, dimension: int) -> tuple[Array, Array]:
        """The greedy features, then each solved again given the others where that lowers J."""
        eigenvalues, coefficients = self.greedy(dimension)
        if dimension == 1:
            return eigenvalues, coefficients
        loss = self.tabulation.loss(coefficients)
        for _ in range(_MAX_SWEEPS):
            loss_before = loss
            for feature in range(dimension):
                value, vector = self._extend(np.delete(coefficients, feature, axis=1), 1)
                trial = coefficients.copy()
                trial[:, feature] = vector[:, 0]
                trial_loss = self.tabulation.loss(trial)
                if trial_loss < (1 - 1e-9) * loss:
                    coefficients, loss, eigenvalues[feature] = trial, trial_loss, value[0]
            if loss >= _SWEEP_PROGRESS * loss_before:
                break
        return eigenvalues, coefficients

    def lowest_vectors(self, count: int) -> Array:
        """The lowest eigenvectors (K, count) of the problem for a single feature."""
        moments = leading_moments(self.tabulation, 1)
        return self._extend(np.empty((len(moments), 0)), count, moments)[1]

    def _extend(
        self, fixed: Array, count: int, moments: Array | None = None
    ) -> tuple[Array, Array]:
        if moments is None:
            moments = self.tabulation.total(partial(surrogate_moments, fixed, count))
        diagonal = self.stiffness.diagonal()
        level = max((moments.diagonal() / diagonal).mean(), self._round_off_level())
        if fixed.shape[1]:
            # H vanishes on the fixed features: lift them to the top of the spectrum.
            images = self.stiffness @ fixed
            moments += (10 * level * images) @ np.linalg.solve(fixed.T @ images, images.T)
        penalty = self._penalty_weight() * level * diagonal * self.tabulation.basis.roughness() ** 2
        eigenvalues, vectors = lowest_eigenpairs(moments, self.stiffness, penalty, count)
        return np.maximum(eigenvalues - penalty @ vectors**2, 0.0), with_fixed_signs(vectors)

    def _round_off_level(self) -> float:
        """The scale below which H is noise, as when earlier features already explain ∇u."""
        runs = self.tabulation.runs
        # With one input every feature is exact, and H is nothing but round-off.
        return total_energy(runs) * (1e3 if runs.dimension == 1 else 1e-12) or 1.0

    def _penalty_weight(self) -> float:
        runs = self.tabulation.runs
        equations = np.count_nonzero(runs.weights) * (runs.dimension - 1)
        is_determined = len(self.tabulation.basis) <= equations
        return max(self.smoothing, _TIE_BREAK if is_determined else _UNDERDETERMINED_PENALTY)
