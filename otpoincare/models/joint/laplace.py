"""The posterior of the coefficients of g in a joint fit, by Laplace's approximation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.models.joint.estimate import Estimate
from otpoincare.models.joint.linearisation import Linearisation
from otpoincare.models.joint.unknowns import Terms
from otpoincare.numerics.cholesky import Cholesky, subtract_gram
from otpoincare.poincare.loss import squared_lengths
from otpoincare.poincare.tabulation import Tabulation


@dataclass(frozen=True)
class Posterior:
    """The normal law of G, with c eliminated, around the current estimate."""

    matrix: Array
    jitter: Array
    couplings: list[Array]
    right_side: Array
    terms: Terms
    estimate: Estimate

    @classmethod
    def build(cls, estimate: Estimate, tabulation: Tabulation, terms: Terms) -> Self:
        model = Linearisation(estimate)
        matrix, raw_couplings = model.normal_matrices(tabulation, terms)
        jitter = 3e-15 * matrix.diagonal()
        couplings = []
        for cholesky, coupling in zip(estimate.choleskys, raw_couplings, strict=True):
            couplings.append(np.ascontiguousarray(cholesky.whiten(coupling.T).T))
            subtract_gram(matrix, couplings[-1])
        correlations = model.correlations(tabulation)[np.arange(len(terms)), terms.owners]
        right_side = correlations - terms.coefficients / terms.variances
        return cls(matrix, jitter, couplings, right_side, terms, estimate)

    @cached_property
    def cholesky(self) -> Cholesky:
        return Cholesky.factor(self.matrix, 1 / self.terms.variances, self.jitter)

    def step(self, damping: float) -> Array:
        """The Levenberg-Marquardt step, damped by this share of the matrix's diagonal."""
        if not damping:
            return self.cholesky.solve(self.right_side)
        diagonal = 1 / self.terms.variances + damping * np.abs(self.matrix.diagonal())
        return Cholesky.factor(self.matrix, diagonal, self.jitter).solve(self.right_side)

    def counts(self) -> Array:
        """How far the runs determine each coefficient, from 0 to 1."""
        variances = squared_lengths(self.cholesky.inverse_root().T)
        return np.clip(1 - variances / self.terms.variances, 1e-9, 1.0)

    def value_variances(self, tabulation: Tabulation) -> Array:
        """The posterior variance of the metamodel at each run, (n, q)."""
        estimate = self.estimate
        variances = np.empty_like(estimate.value_residuals)
        for rows, table in tabulation.blocks():
            for output, cholesky in enumerate(estimate.choleskys):
                profile_part = cholesky.whiten(estimate.table.values[:, rows])
                moves = estimate.slopes[rows, output].T[self.terms.owners] * table.values
                feature_part = self.cholesky.whiten(moves - self.couplings[output] @ profile_part)
                variances[rows, output] = (profile_part**2).sum(0) + (feature_part**2).sum(0)
        return variances

    def draws(self, generator: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Joint draws of the changes in G, (P, count), and in c, (M, q, count)."""
        of_features = self.cholesky.colour(generator.standard_normal((len(self.terms), count)))
        white = generator.standard_normal((len(self.estimate.kernel), count))
        of_profile = [
            cholesky.colour(white - coupling.T @ of_features)
            for cholesky, coupling in zip(self.estimate.choleskys, self.couplings, strict=True)
        ]
        return of_features, np.stack(of_profile, axis=1)

    def deviance(self) -> float:
        """Minus twice the log-evidence of the whole model, by Laplace's approximation."""
        volume = self.cholesky.log_determinant() + float(np.log(self.terms.variances).sum())
        return self.estimate.deviance + self.terms.cost() + volume
