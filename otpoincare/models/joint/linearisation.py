"""The Gauss-Newton model of the joint cost in the coefficients of g.

A coefficient of term Φ in feature j moves the value by f_j Φ and the gradient by f_j ∇Φ + Φ h_j,
where f_j = ∂f/∂z_j and h_j = Σ_l f_jl ∇g_l. The normal matrix is thus a sparse Gram matrix of
∇Φ plus products of P×n arrays: it costs n P² operations and not n d P².
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisTable
from otpoincare.models.joint.estimate import Estimate, Precisions
from otpoincare.models.joint.unknowns import Terms
from otpoincare.poincare.descent import residual_correlations
from otpoincare.poincare.tabulation import Tabulation


@dataclass(frozen=True)
class Linearisation:
    """What the cost does, to first order in the residuals, when terms move."""

    estimate: Estimate

    @property
    def precisions(self) -> Precisions:
        return self.estimate.precisions

    @cached_property
    def hessians(self) -> Array:
        """f_jl, (n, q, m, m)."""
        return self.estimate.table.hessians(self.estimate.coefficients)

    @cached_property
    def bends(self) -> Array:
        """⟨h_j, ∇g_l⟩_μ, (n, q, m, m)."""
        return self.hessians @ self.estimate.products

    def correlations(self, tabulation: Tabulation) -> Array:
        """Minus half the derivative of the misfit in each term of each feature, (K, m)."""
        estimate, precisions = self.estimate, self.precisions
        residuals = estimate.gradient_residuals * precisions.gradients[:, :, None]
        residuals *= precisions.metric
        along_features = residuals @ estimate.features.jacobians.mT
        through_values = np.einsum("nqjl,nql->nj", self.hessians, along_features)
        through_values += np.einsum(
            "nq,nqj->nj", precisions.values * estimate.value_residuals, estimate.slopes
        )
        blocks = [
            table.values @ through_values[rows]
            + residual_correlations(table, estimate.slopes[rows], residuals[rows])
            for rows, table in tabulation.blocks()
        ]
        return np.sum(blocks, axis=0)

    def curvatures(self, tabulation: Tabulation) -> Array:
        """Roughly the diagonal of the normal matrix for each term of each feature, (K, m)."""
        precisions, squares = self.precisions, self.estimate.slopes**2
        of_slopes = np.einsum("nq,nqj->nj", precisions.gradients, squares)
        of_values = np.einsum("nq,nqj->nj", precisions.values, squares)
        of_values += np.einsum("nq,nqjl,nqjl->nj", precisions.gradients, self.bends, self.hessians)
        metric = np.average(self.estimate.metrics.mean(axis=1), 0, of_slopes.sum(axis=1) + 1e-300)
        blocks = [
            table.squared_norms(metric) @ of_slopes[rows] + table.values**2 @ of_values[rows]
            for rows, table in tabulation.blocks()
        ]
        return np.sum(blocks, axis=0)

    def normal_matrices(self, tabulation: Tabulation, terms: Terms) -> tuple[Array, Array]:
        """The block of G (P, P), and its couplings (q, P, M) with the coefficients of f."""
        size, outputs = self.estimate.coefficients.shape
        gram = np.zeros((len(terms), len(terms)))
        couplings = np.zeros((outputs, len(terms), size))
        for rows, table in tabulation.blocks():
            jacobians = self.estimate.features.jacobians[rows].swapaxes(0, 1)
            metrics = self.estimate.metrics[rows].swapaxes(0, 1)
            for output in range(outputs):
                if output < len(metrics):
                    along = np.stack([table.along(row) for row in jacobians * metrics[output]])
                self._add_output(gram, couplings[output], table, along, terms, rows, output)
        return gram, couplings

    def _add_output(
        self,
        gram: Array,
        coupling: Array,
        table: BasisTable,
        along: Array,
        terms: Terms,
        rows: slice,
        output: int,
    ) -> None:
        value_weights = self.precisions.values[rows, output]
        weights = self.precisions.gradients[rows, output]
        slopes = np.ascontiguousarray(self.estimate.slopes[rows, output].T)
        hessians = np.ascontiguousarray(self.hessians[rows, output].transpose(1, 2, 0))
        bends = np.ascontiguousarray(self.bends[rows, output].T) * weights
        profile = self.estimate.table

        factors = slopes[terms.owners]
        value_part = factors * table.values * value_weights
        direct = along * (factors * weights)
        bent = bends[:, terms.owners] * table.values
        coupling += value_part @ profile.values[:, rows].T
        coupling += ((direct + bent) @ profile.slopes[:, :, rows].mT).sum(axis=0)

        direct += bent / 2
        half = np.empty_like(gram)
        for feature, span in enumerate(terms.spans):
            left = np.einsum("lpn,ln->pn", direct, hessians[feature])
            left += value_part * (slopes[feature] / 2)
            np.matmul(table.values[span], left.T, out=half[span])
        gram += half
        gram += half.T
        if weights.any():
            metrics = self.estimate.metrics
            gram += table.gram(factors * np.sqrt(weights), metrics[rows, output % metrics.shape[1]])
