"""The linear algebra of a Gaussian process with an unknown constant mean."""

import numpy as np
from scipy.linalg import lapack

from otpoincare.core.arrays import Array
from otpoincare.numerics.cholesky import jittered_cholesky
from otpoincare.profiles.kernel.covariance import Covariance

#: Noise that rounding alone calls for, per observation and relative to its prior variance.
_JITTER = 2e-17


def least_jitter(size: int) -> float:
    """The share of its diagonal that a covariance of this size needs against rounding."""
    return _JITTER * (size + 100)


class Conditioning:
    """A factored covariance of noisy values and slopes. It does not depend on what was observed.

    Attributes
    ----------
    factor : the upper Cholesky factor.
    noise : the variance of each observation's noise, with the jitter that made the factor exist.
    constant : the observations of the constant 1, whitened.
    """

    def __init__(self, covariance: Covariance, noise: Array, jitter: float) -> None:
        self.covariance = covariance
        matrix = covariance.lower_matrix()
        self.factor, self.noise = jittered_cholesky(
            matrix, noise, jitter * matrix.diagonal(), growth=30.0, lower=False
        )
        self.constant = self.whiten((np.arange(len(noise)) < len(covariance.points)).astype(float))

    def whiten(self, columns: Array) -> Array:
        return lapack.dtrtrs(self.factor, columns, trans=1)[0]

    def coefficients(self, whitened: Array) -> Array:
        """The inverse covariance times the columns that were whitened."""
        return lapack.dtrtrs(self.factor, whitened)[0]

    def detrend(self, targets: Array) -> tuple[float, Array]:
        """The generalised least-squares constant, and the whitened targets less that constant."""
        whitened = self.whiten(targets)
        mean = float(whitened @ self.constant / (self.constant @ self.constant))
        return mean, whitened - mean * self.constant

    def variances(self, points: Array) -> Array:
        """The posterior variances at scaled points, for a prior variance of 1."""
        whitened = self.whiten(self.covariance.with_values_at(points))
        unexplained = np.maximum(1 - np.einsum("ij,ij->j", whitened, whitened), 0)
        return unexplained + (1 - self.constant @ whitened) ** 2 / (self.constant @ self.constant)
