"""The unknowns of g in a joint fit: each feature has its own terms and their prior variances."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.basis import Basis, BasisExpansion
from otpoincare.features.space import JointStart


@dataclass(frozen=True)
class Terms:
    """P coefficients, sorted by feature. A basis function may serve several features.

    Attributes
    ----------
    basis
        One term for each coefficient.
    owners : (P,)
        The feature of each. Every feature owns at least one.
    coefficients, variances : (P,)
    """

    basis: Basis
    owners: Indices
    coefficients: Array
    variances: Array

    @classmethod
    def from_start(cls, start: JointStart) -> Self:
        """With a prior that is loose around the given coefficients."""
        expansion, support = start.expansion, start.support
        coefficients = expansion.coefficients
        owners, terms = np.nonzero(np.ones_like(coefficients.T) if support is None else support.T)
        squares = coefficients**2
        slack = 1e-2 * np.outer(
            0.3 ** (expansion.basis.roughness() - 1), squares.sum(axis=0) + 1e-100
        )
        variances = (squares + slack)[terms, owners]
        return cls(expansion.basis.take(terms), owners, coefficients[terms, owners], variances)

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def spans(self) -> list[slice]:
        """The terms of each feature."""
        ends = np.cumsum(np.bincount(self.owners)).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def matrix(self) -> Array:
        """The coefficients as (P, m)."""
        return self.coefficients[:, None] * (self.owners[:, None] == np.arange(len(self.spans)))

    def expansion(self) -> BasisExpansion:
        """The features, with each basis function once."""
        basis = self.basis.take(self.basis.distinct()[0])
        return BasisExpansion(basis, self.scattered(self.coefficients))

    def scattered(self, numbers: Array) -> Array:
        """Numbers (P, ...) laid out as the coefficients (K, m, ...) of the expansion."""
        firsts, labels = self.basis.distinct()
        scattered = np.zeros((len(firsts), len(self.spans), *numbers.shape[1:]))
        scattered[labels, self.owners] = numbers
        return scattered

    def cost(self) -> float:
        """Σ G²/τ."""
        return float(np.sum(self.coefficients**2 / self.variances))

    def take(self, terms: Indices) -> Self:
        return type(self)(
            self.basis.take(terms),
            self.owners[terms],
            self.coefficients[terms],
            self.variances[terms],
        )

    def moved(self, step: Array) -> Self:
        return replace(self, coefficients=self.coefficients + step)
