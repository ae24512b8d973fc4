"""Stationary random fields, as sums of random Fourier terms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from otpoincare.core.arrays import CACHE_SIZE, Array, by_chunks
from otpoincare.core.maps import SmoothMap

_NOISE_TERMS = 32
#: The mean squared frequency of a noise field, which is about its degree as a polynomial. Its
#: correlation between two points of the law is then near e⁻³, so little of it is a mere offset.
_NOISE_ROUGHNESS = 3.0


@dataclass(frozen=True, eq=False)
class FourierField(SmoothMap):
    """x ↦ Σₖ amplitudesₖ cos(frequenciesₖ·x + phasesₖ), of shapes (K, q), (K, d) and (K,)."""

    frequencies: Array
    phases: Array
    amplitudes: Array

    @classmethod
    def draw(
        cls, generator: np.random.Generator, frequencies: Array, weights: Array, outputs: int
    ) -> Self:
        """Uncorrelated outputs, each with the covariance Σₖ weightsₖ cos(frequenciesₖ·(x − x'))."""
        phases = generator.uniform(-np.pi, np.pi, len(weights))
        amplitudes = generator.normal(size=(len(weights), outputs)) * np.sqrt(2 * weights)[:, None]
        return cls(frequencies, phases, amplitudes)

    def values(self, points: Array) -> Array:
        return by_chunks(self._values, points, len(self.phases), CACHE_SIZE // 2)

    def jacobians(self, points: Array) -> Array:
        return by_chunks(self._jacobians, points, self.amplitudes.size)

    def pull_back(self, points: Array, jacobians: Array) -> Array:
        return ((jacobians @ self.amplitudes.T) * self._slopes(points)[:, None]) @ self.frequencies

    def _values(self, points: Array) -> Array:
        # By the tangent of the half angle, which NumPy computes several times faster than a cosine.
        terms = points @ (self.frequencies.T / 2)
        terms += self.phases / 2
        np.square(np.tan(terms, out=terms), out=terms)
        terms += 1
        return np.divide(2, terms, out=terms) @ self.amplitudes - self.amplitudes.sum(axis=0)

    def _jacobians(self, points: Array) -> Array:
        return (self._slopes(points)[:, None] * self.amplitudes.T) @ self.frequencies

    def _slopes(self, points: Array) -> Array:
        return -np.sin(points @ self.frequencies.T + self.phases)


def noise_field(generator: np.random.Generator, dimension: int, outputs: int) -> FourierField:
    """A smooth field of unit variance in all the standard coordinates.

    It stands for what the features miss, which is a function of the inputs and not white noise.
    """
    frequencies = generator.normal(size=(_NOISE_TERMS, dimension))
    frequencies *= np.sqrt(_NOISE_ROUGHNESS / dimension)
    weights = np.full(_NOISE_TERMS, 1 / _NOISE_TERMS)
    return FourierField.draw(generator, frequencies, weights, outputs)
