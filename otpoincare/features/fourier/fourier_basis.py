"""Cosines of linear forms of the standard coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.basis import Basis, BasisTable
from otpoincare.core.maps import AffineMap
from otpoincare.numerics.polynomials.recurrences import MAX_DEGREE, Recurrences

#: Waves of low frequency are dependent to round-off. This share of its diagonal keeps R definite.
_GUARD = 1e-13


@dataclass(frozen=True)
class FourierTable(BasisTable):
    """∇Φ_k is the frequency w_k (K, d) times one slope (K, n) for each point."""

    frequencies: Array
    amplitude: float
    angles: Array

    @cached_property
    def values(self) -> Array:
        return self.amplitude * np.cos(self.angles)

    @cached_property
    def slopes(self) -> Array:
        return -self.amplitude * np.sin(self.angles)

    def along(self, directions: Array) -> Array:
        derivatives = self.frequencies @ directions.T
        derivatives *= self.slopes
        return derivatives

    def jacobians(self, coefficients: Array) -> Array:
        rows = [self.slopes.T @ (column[:, None] * self.frequencies) for column in coefficients.T]
        return np.stack(rows, axis=1)

    def gram(self, factors: Array, metric: Array | None = None) -> Array:
        if metric is not None and metric.ndim == 2:
            # Inputs with the same weights at every point share one product.
            columns, kinds = np.unique(metric, axis=1, return_inverse=True)
            pairs = enumerate(np.sqrt(columns.T))
            return reduce(np.add, (self.gram(factors * c, 1.0 * (kinds == k)) for k, c in pairs))
        rows = self.slopes * factors
        frequencies = self.frequencies if metric is None else self.frequencies * np.sqrt(metric)
        gram = rows @ rows.T
        gram *= frequencies @ frequencies.T
        return gram

    def squared_norms(self, metric: Array) -> Array:
        return self.slopes**2 * (self.frequencies**2 @ metric)[:, None]


@dataclass(frozen=True, eq=False)
class FourierBasis(Basis):
    """Φ(t) = amplitude cos(W t + b), with `frequencies` W (K, d) and `phases` b (K,)."""

    recurrences: Recurrences
    frequencies: Array
    phases: Array
    amplitude: float

    def __len__(self) -> int:
        return len(self.phases)

    @property
    def width(self) -> int:
        return 3 * len(self)

    def values(self, points: Array) -> Array:
        return self.tabulate(points).values

    def tabulate(self, points: Array) -> FourierTable:
        angles = self.frequencies @ points.T + self.phases[:, None]
        return FourierTable(self.frequencies, self.amplitude, angles)

    def take(self, terms: Indices) -> Self:
        return replace(self, frequencies=self.frequencies[terms], phases=self.phases[terms])

    def distinct(self) -> tuple[Indices, Indices]:
        waves = np.column_stack([self.phases, self.frequencies])
        _, firsts, labels = np.unique(waves, axis=0, return_index=True, return_inverse=True)
        return firsts, labels

    def stiffness(self) -> Array:
        return self._stiffness

    def roughness(self) -> Array:
        return np.hypot(1.0, np.linalg.norm(self._standard_frequencies, axis=1))

    def labels(self, names: Sequence[str]) -> list[str]:
        return [f"cos(w{term}.t + b{term})" for term in range(len(self))]

    def native_terms(self) -> list[ot.Function]:
        cosine = AffineMap(np.array([[self.amplitude]]), np.zeros(1)).native()
        cosine = ot.ComposedFunction(cosine, ot.SymbolicFunction(["a"], ["cos(a)"]))
        return [
            ot.Function(ot.ComposedFunction(cosine, AffineMap(frequency, phase).native()))
            for frequency, phase in zip(
                self.frequencies[:, None], self.phases[:, None], strict=True
            )
        ]

    @property
    def _standard_frequencies(self) -> Array:
        """Radians for each standard deviation of each input."""
        return self.frequencies * self.recurrences.spreads[0]

    @cached_property
    def _stiffness(self) -> Array:
        """2 sin a sin a' = Re(e^{i(a − a')} − e^{i(a + a')}), whose means factor over inputs."""
        top = np.abs(self._standard_frequencies).max()
        nodes, weights = _gauss_rules(self.recurrences, int(min(7 + 14 * top, MAX_DEGREE)))
        shifts = np.exp(1j * self.phases)
        differences, sums = np.outer(shifts, shifts.conj()), np.outer(shifts, shifts)
        for frequencies, points, masses in zip(self.frequencies.T, nodes, weights, strict=True):
            waves = np.exp(1j * np.outer(frequencies, points)) * np.sqrt(masses)
            differences *= waves @ waves.conj().T
            sums *= waves @ waves.T
        stiffness = (differences.real - sums.real) * (self.frequencies @ self.frequencies.T)
        stiffness.flat[:: len(self) + 1] += _GUARD * (self.frequencies**2).sum(axis=1)
        return self.amplitude**2 / 2 * stiffness


def _gauss_rules(recurrences: Recurrences, count: int) -> tuple[Array, Array]:
    """Nodes and weights (d, count) for the law of each input."""
    nodes, vectors = np.linalg.eigh(recurrences.jacobi_matrices(count))
    return nodes, vectors[:, 0] ** 2
