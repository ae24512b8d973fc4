"""A user's functions of the physical inputs, as a basis of the standard coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.basis import Basis, BasisTable
from otpoincare.core.maps import AffineMap, SmoothMap


@dataclass(frozen=True)
class DenseTable(BasisTable):
    """Nothing is known of a user's terms, so a block of points holds all of ∇Φ, (K, n, d)."""

    term_values: Array
    partials: Array

    @property
    def values(self) -> Array:
        return self.term_values

    def along(self, directions: Array) -> Array:
        return np.einsum("knd,nd->kn", self.partials, directions)

    def jacobians(self, coefficients: Array) -> Array:
        return np.tensordot(coefficients.T, self.partials, 1).swapaxes(0, 1)

    def gram(self, factors: Array, metric: Array | None = None) -> Array:
        rows = self.partials * factors[..., None]
        if metric is not None:
            rows *= np.sqrt(metric)
        rows = rows.reshape(len(rows), -1)
        return rows @ rows.T

    def squared_norms(self, metric: Array) -> Array:
        return self.partials**2 @ metric


@dataclass(frozen=True, eq=False)
class UserBasis(Basis):
    """Φ_k(t) = (φ_k(x(t)) − centre_k) / scale_k.

    Attributes
    ----------
    functions
        The K functions φ_k, each with one output.
    physical
        From the standard coordinates t to the inputs x.
    positions : (K,)
        Where each function stands in the user's list.
    centres, scales : (K,)
    gram : (K, K)
        R, as a mean over the runs.
    """

    functions: tuple[ot.Function, ...]
    physical: SmoothMap
    positions: Indices
    centres: Array
    scales: Array
    gram: Array

    def __len__(self) -> int:
        return len(self.functions)

    @property
    def width(self) -> int:
        dimension = self.functions[0].getInputDimension()
        return (len(self) + dimension) * (dimension + 1)

    def values(self, points: Array) -> Array:
        inputs = ot.Sample(np.ascontiguousarray(self.physical.values(points)))
        return ((np.asarray(self._together(inputs)) - self.centres) / self.scales).T

    def tabulate(self, points: Array) -> DenseTable:
        # OpenTURNS 1.27 has no gradient of a batch.
        gradients = [self._together.gradient(x) for x in self.physical.values(points).tolist()]
        jacobians = np.array([np.asarray(gradient) for gradient in gradients])
        jacobians = jacobians.reshape(len(points), -1, len(self)).mT
        partials = jacobians / self.scales[:, None] @ self.physical.jacobians(points)
        return DenseTable(self.values(points), np.ascontiguousarray(partials.swapaxes(0, 1)))

    def take(self, terms: Indices) -> Self:
        return replace(
            self,
            functions=tuple(self.functions[term] for term in terms),
            positions=self.positions[terms],
            centres=self.centres[terms],
            scales=self.scales[terms],
            gram=self.gram[np.ix_(terms, terms)],
        )

    def distinct(self) -> tuple[Indices, Indices]:
        _, firsts, labels = np.unique(self.positions, return_index=True, return_inverse=True)
        return firsts, labels

    def stiffness(self) -> Array:
        return self.gram

    def roughness(self) -> Array:
        """Bases are listed from simple to intricate, so earlier terms win ties."""
        return 1 + np.log1p(self.positions / self.functions[0].getInputDimension())

    def labels(self, names: Sequence[str]) -> list[str]:
        return [f"basis[{position}]" for position in self.positions]

    def native_terms(self) -> list[ot.Function]:
        physical = self.physical.native()
        terms = []
        for function, centre, scale in zip(self.functions, self.centres, self.scales, strict=True):
            scaling = AffineMap(np.array([[1 / scale]]), np.array([-centre / scale])).native()
            term = ot.ComposedFunction(scaling, ot.ComposedFunction(function, physical))
            terms.append(ot.Function(term))
        return terms

    @cached_property
    def _together(self) -> ot.Function:
        return ot.Function(ot.AggregatedFunction(list(self.functions)))
