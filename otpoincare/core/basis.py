"""Vector spaces of features: g = Gᵀ Φ."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import openturns as ot
import scipy.sparse

from otpoincare.core.arrays import Array, Indices, by_chunks
from otpoincare.core.maps import SmoothMap
from otpoincare.core.record import Record


class BasisTable(ABC):
    """K basis functions at n points, with every product that the loss needs of ∇Φ.

    ∇Φ itself, with its n×d×K numbers, is never formed.
    """

    @property
    @abstractmethod
    def values(self) -> Array:
        """Φ, (K, n)."""

    @abstractmethod
    def along(self, directions: Array) -> Array:
        """Derivatives (K, n) along one direction a point, (n, d)."""

    @abstractmethod
    def jacobians(self, coefficients: Array) -> Array:
        """Jacobians (n, m, d) of the features with coefficients (K, m)."""

    @abstractmethod
    def gram(self, factors: Array, metric: Array | None = None) -> Array:
        """The sum over points of ⟨factor_k ∇Φ_k, factor_l ∇Φ_l⟩, (K, K).

        Factors are (K, n) or (n,). The metric, (d,) or (n, d), weighs the inputs.
        """

    @abstractmethod
    def squared_norms(self, metric: Array) -> Array:
        """‖∇Φ_k‖² at each point, (K, n), with the inputs weighed by the metric (d,)."""


class Basis(Record, ABC):
    """K non-constant functions of the d standard coordinates."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> int:
        """About how many numbers a table holds for each point."""

    @abstractmethod
    def values(self, points: Array) -> Array:
        """Φ at points (n, d): (K, n)."""

    def combine(self, points: Array, coefficients: Array) -> Array:
        """Φᵀ coefficients, (n, m), in bounded memory."""
        return by_chunks(lambda part: self.values(part).T @ coefficients, points, len(self))

    @abstractmethod
    def tabulate(self, points: Array) -> BasisTable: ...

    @abstractmethod
    def take(self, terms: Indices) -> Self:
        """The basis of these terms, which may repeat."""

    @abstractmethod
    def distinct(self) -> tuple[Indices, Indices]:
        """Where each distinct term first stands, and which of these each term is."""

    @abstractmethod
    def stiffness(self) -> Array | scipy.sparse.csr_array:
        """R = E[∇Φᵀ∇Φ] under the law of the inputs, (K, K), positive definite."""

    @abstractmethod
    def roughness(self) -> Array:
        """A number from 1 up for each term. Where the runs cannot decide, smooth terms win."""

    def traits(self) -> Array:
        """Regressors (K, T) that may explain the log-size of coefficients, roughness first."""
        return self.roughness()[:, None]

    @abstractmethod
    def labels(self, names: Sequence[str]) -> list[str]:
        """A short text for each term, given the names of the inputs."""

    @abstractmethod
    def native_terms(self) -> list[ot.Function]:
        """Each term made of OpenTURNS objects alone."""


@dataclass(frozen=True, eq=False)
class BasisExpansion(SmoothMap):
    """t ↦ coefficientsᵀ Φ(t), with coefficients (K, m)."""

    basis: Basis
    coefficients: Array

    def values(self, points: Array) -> Array:
        return self.basis.combine(points, self.coefficients)

    def jacobians(self, points: Array) -> Array:
        return by_chunks(self._jacobians, points, self.basis.width)

    def _jacobians(self, points: Array) -> Array:
        return self.basis.tabulate(points).jacobians(self.coefficients)

    def describe(self) -> str:
        return f"{len(self.basis)} terms"

    def native(self) -> ot.Function:
        coefficients = ot.Sample(np.ascontiguousarray(self.coefficients))
        terms = self.basis.native_terms()
        return ot.Function(ot.DualLinearCombinationFunction(terms, coefficients))
