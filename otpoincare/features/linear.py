"""Linear features."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisExpansion
from otpoincare.core.maps import AffineMap
from otpoincare.features.space import Features, FeatureSpace, FeatureTask, JointStart
from otpoincare.features.wave_start import wave_direction
from otpoincare.numerics.polynomials.index_sets import additive_set
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import Recurrences
from otpoincare.poincare.subspace import active_subspace


@dataclass(frozen=True)
class LinearFeatures(FeatureSpace):
    """Active subspaces: the leading eigenvectors of E[∇u ∇uᵀ], in standard coordinates.

    They minimise J among linear features, and J is the sum of the other eigenvalues.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> inputs = ot.Normal(2).getSample(10)
    >>> algo = otp.PoincareFeatureAlgorithm(inputs, [[3.0, 4.0]] * 10, ot.Normal(2))
    >>> algo.setFeatureSpace(otp.LinearFeatures())
    >>> algo.run()
    >>> round(algo.getResult().getEigenvalues()[0], 6)
    25.0
    """

    def fit(self, task: FeatureTask) -> Features:
        eigenvalues, projection = active_features(task)
        return Features(projection, eigenvalues, "linear")

    def joint_starts(self, task: FeatureTask) -> list[JointStart]:
        features = self.fit(task)
        wave = wave_direction(task.runs) if task.is_guessed and task.dimension == 1 else None
        if wave is None:
            return [JointStart(features)]
        along_wave = replace(features, map=linear_map(task.recurrences, wave[:, None]))
        return [JointStart(features), JointStart(along_wave)]


@dataclass(frozen=True)
class AllInputs(FeatureSpace):
    """No reduction: each standard coordinate is a feature."""

    DESCRIPTION: ClassVar[str] = "the inputs themselves"

    @staticmethod
    def identity(dimension: int) -> AffineMap:
        return AffineMap(np.eye(dimension), np.zeros(dimension))

    def fit(self, task: FeatureTask) -> Features:
        eigenvalues, _ = active_subspace(task.runs.gradients, task.runs.weights)
        return Features(self.identity(task.runs.dimension), eigenvalues, self.DESCRIPTION)

    def dimensions(self, input_names: tuple[str, ...]) -> range:
        return range(len(input_names), len(input_names) + 1)

    def refinements(self) -> tuple[str, ...]:
        return ("None",)


def linear_map(recurrences: Recurrences, directions: Array) -> BasisExpansion:
    """Projections of the centred standard coordinates on directions (d, m)."""
    basis = PolynomialBasis(recurrences, additive_set(len(directions), 1))
    return BasisExpansion(basis, directions * recurrences.spreads[0, :, None])


def active_features(task: FeatureTask) -> tuple[Array, BasisExpansion]:
    """The eigenvalues of E[∇u ∇uᵀ], and the projections on its m leading eigenvectors."""
    eigenvalues, directions = active_subspace(task.runs.gradients, task.runs.weights)
    return eigenvalues, linear_map(task.recurrences, directions[:, : task.dimension])


def active_coefficients(task: FeatureTask, size: int) -> Array:
    """The active subspace in a polynomial basis of this size that starts with the linear terms."""
    coefficients = active_features(task)[1].coefficients
    return np.pad(coefficients, ((0, size - len(coefficients)), (0, 0)))
