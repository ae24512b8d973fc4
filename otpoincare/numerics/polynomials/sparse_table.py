"""Tables of bases whose terms each depend on few inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.basis import BasisTable


@dataclass(frozen=True)
class Sparsity:
    """The partial derivatives that are not identically zero, sorted by input and then by term."""

    terms: Indices
    inputs: Indices
    size: int
    dimension: int

    @cached_property
    def bounds(self) -> Indices:
        """Where the entries of each input start, then their number."""
        return np.searchsorted(self.inputs, np.arange(self.dimension + 1))

    @cached_property
    def term_sums(self) -> scipy.sparse.csc_array:
        """The matrix that adds up the entries of each term."""
        count = len(self.terms)
        structure = (np.ones(count), self.terms, np.arange(count + 1))
        return scipy.sparse.csc_array(structure, shape=(self.size, count))

    @cached_property
    def groups(self) -> list[tuple[int, slice, Indices]]:
        """For each input in use: its number, its entries and its places in a flat K×K matrix."""
        groups = []
        for index in np.flatnonzero(np.diff(self.bounds)):
            entries = slice(*self.bounds[index : index + 2])
            terms = self.terms[entries]
            groups.append((int(index), entries, (terms[:, None] * self.size + terms).ravel()))
        return groups


@dataclass(frozen=True)
class SparseTable(BasisTable):
    """One row of `partials` for each entry of the sparsity. Values are computed on demand."""

    sparsity: Sparsity
    partials: Array
    compute_values: Callable[[], Array]

    @cached_property
    def values(self) -> Array:
        return self.compute_values()

    def along(self, directions: Array) -> Array:
        products = np.ascontiguousarray(directions.T)[self.sparsity.inputs]
        products *= self.partials
        return self.sparsity.term_sums @ products

    def jacobians(self, coefficients: Array) -> Array:
        sparsity = self.sparsity
        entries = coefficients[sparsity.terms]
        jacobians = np.zeros((sparsity.dimension, coefficients.shape[1], self.partials.shape[1]))
        bounds = sparsity.bounds.tolist()
        for index in range(sparsity.dimension):
            rows = slice(bounds[index], bounds[index + 1])
            np.dot(entries[rows].T, self.partials[rows], out=jacobians[index])
        return np.ascontiguousarray(jacobians.T)

    def gram(self, factors: Array, metric: Array | None = None) -> Array:
        sparsity = self.sparsity
        gram = np.zeros(sparsity.size**2)
        for index, entries, places in sparsity.groups:
            scales = factors if factors.ndim == 1 else factors[sparsity.terms[entries]]
            if metric is not None:
                scales = scales * np.sqrt(metric[..., index])
            rows = self.partials[entries] * scales
            np.add.at(gram, places, (rows @ rows.T).ravel())
        return gram.reshape(sparsity.size, sparsity.size)

    def squared_norms(self, metric: Array) -> Array:
        return self.sparsity.term_sums @ (self.partials**2 * metric[self.sparsity.inputs, None])
