"""The best profile for given features, and what it leaves unexplained.

The joint fit minimises, over the coefficients G of g and c of f,

    Σ v (u − f(g))² + Σ w ‖∇u − ∇g ∇f(g)‖²_μ + Σ G²/τ + Σ c²/λ.

The norm leaves out the derivatives that are not known. The cost is quadratic in c,
which is therefore solved for exactly at every G (variable projection).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import xlogy

from otpoincare.core.arrays import Array
from otpoincare.core.runs import Runs
from otpoincare.models.joint.eigenkernel import Eigenkernel, EigenTable
from otpoincare.models.joint.unknowns import Terms
from otpoincare.numerics.cholesky import Cholesky, ridge_solve
from otpoincare.poincare.loss import squared_lengths
from otpoincare.poincare.tabulation import Tabulation


@dataclass(frozen=True)
class Precisions:
    """Inverse noise variances: v and w, each (n, q), and the metric μ (d,) of the inputs."""

    values: Array
    gradients: Array
    metric: Array


@dataclass(frozen=True)
class FeatureValues:
    """g (n, m) and its Jacobians (n, m, d) at the runs."""

    points: Array
    jacobians: Array

    @classmethod
    def evaluate(cls, tabulation: Tabulation, terms: Terms) -> Self:
        matrix = terms.matrix()
        blocks = [(t.values.T @ matrix, t.jacobians(matrix)) for _, t in tabulation.blocks()]
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))


@dataclass(frozen=True)
class Estimate:
    """The optimal c for one G, computed on demand.

    Attributes
    ----------
    runs
        With standardised outputs.
    features, precisions, kernel
    variances : (M, q)
        λ, the prior variances of c.
    """

    runs: Runs
    features: FeatureValues
    precisions: Precisions
    kernel: Eigenkernel
    variances: Array

    def is_in_range(self) -> bool:
        """Whether the features lie where the kernel can be evaluated without overflow."""
        distances = np.abs(self.features.points - self.kernel.centres) / self.kernel.scales
        return bool(distances.max() < 30)

    @cached_property
    def table(self) -> EigenTable:
        """The profile's terms at the runs' features."""
        return self.kernel.tabulate(self.features.points, order=2)

    @cached_property
    def metrics(self) -> Array:
        """μ, or zero where a derivative is not known: (n, q, d), or (n, 1, d) for all outputs."""
        is_known = self.runs.is_known
        known = is_known[:, :1] if self.runs.outputs_share_mask else is_known
        return known * self.precisions.metric

    @cached_property
    def products(self) -> Array:
        """⟨∇g_j, ∇g_l⟩_μ for each of the `metrics`, (n, q or 1, m, m)."""
        jacobians = self.features.jacobians[:, None]
        return (jacobians * self.metrics[:, :, None]) @ jacobians.mT

    @property
    def choleskys(self) -> list[Cholesky]:
        """For each output, the factor of the posterior precision of c."""
        return [cholesky for cholesky, _ in self._solutions]

    @cached_property
    def coefficients(self) -> Array:
        """c, (M, q)."""
        return np.column_stack([solution for _, solution in self._solutions])

    @cached_property
    def slopes(self) -> Array:
        """∇f at the runs, (n, q, m)."""
        return (self.coefficients.T @ self.table.slopes).T

    @cached_property
    def value_residuals(self) -> Array:
        return self.runs.values - self.table.values.T @ self.coefficients

    @cached_property
    def gradient_residuals(self) -> Array:
        """(n, q, d), and zero where a derivative is not known."""
        return (self.runs.gradients - self.slopes @ self.features.jacobians) * self.runs.is_known

    @cached_property
    def cost(self) -> float:
        """All the terms of the joint cost but that of G."""
        precisions = self.precisions
        return float(
            np.vdot(precisions.values, self.value_residuals**2)
            + np.vdot(precisions.gradients, self.gradient_residuals**2 @ precisions.metric)
            + np.sum(self.coefficients**2 / self.variances)
        )

    @cached_property
    def counts(self) -> Array:
        """How far the runs determine each coefficient, from 0 to 1: (M, q)."""
        posterior = [squared_lengths(cholesky.inverse_root().T) for cholesky in self.choleskys]
        return np.clip(1 - np.column_stack(posterior) / self.variances, 0.0, 1.0)

    @cached_property
    def deviance(self) -> float:
        """Minus twice the log-evidence given G, up to a constant."""
        precisions = self.precisions
        is_known = self.runs.known_entries
        noise = np.log(precisions.values).sum()
        noise += xlogy(is_known.sum(axis=2), precisions.gradients).sum()
        noise += is_known.sum(axis=(0, 1)) @ np.log(precisions.metric)
        volume = sum(cholesky.log_determinant() for cholesky in self.choleskys)
        return float(self.cost + volume + np.log(self.variances).sum() - noise)

    @cached_property
    def _solutions(self) -> list[tuple[Cholesky, Array]]:
        """Only the m components of a gradient along ∇g tell about c, so only they are rows."""
        size, count = self.features.points.shape
        identity = np.eye(count)
        roots = np.linalg.cholesky(self.products * (1 + 1e-13 * identity) + 1e-300 * identity)
        moments = (self.runs.gradients * self.precisions.metric) @ self.features.jacobians.mT
        targets = np.linalg.solve(roots, moments[..., None])[..., 0].transpose(1, 2, 0)
        frames = np.ascontiguousarray(roots.transpose(1, 2, 3, 0))
        solutions = []
        for output, variances in enumerate(self.variances.T):
            value_roots = np.sqrt(self.precisions.values[:, output])
            slope_roots = np.sqrt(self.precisions.gradients[:, output])
            system = np.empty((len(variances) + 1, count + 1, size))
            system[:-1, 0] = self.table.values * value_roots
            system[-1, 0] = self.runs.values[:, output] * value_roots
            frame = frames[output % len(frames)] * slope_roots
            np.einsum("jkn,jln->kln", self.table.slopes, frame, out=system[:-1, 1:])
            system[-1, 1:] = targets[output] * slope_roots
            used = system if self.runs.has_gradient.any() else system[:, 0]
            solutions.append(ridge_solve(used.reshape(len(system), -1), 1 / variances))
        return solutions
