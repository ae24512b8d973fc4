"""A Gaussian process with an unknown constant mean, conditioned on values and slopes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from otpoincare.core.arrays import Array
from otpoincare.profiles.kernel.conditioning import Conditioning, least_jitter
from otpoincare.profiles.kernel.covariance import Covariance
from otpoincare.profiles.kernel.kernels import Kernel
from otpoincare.profiles.observations import Observations

#: The noise variance at which a value tells nothing.
_UNKNOWN_VALUE = 1e16


@dataclass(frozen=True, eq=False)
class Prior:
    """A kernel of unit variance, and the noise variance of each observation."""

    kernel: Kernel
    lengths: Array
    noise: Array


class Posterior:
    """One exact solve, with the criteria that judge it.

    Attributes
    ----------
    mean : the generalised least-squares constant.
    coefficients : the inverse covariance times the targets less that mean.
    variance : the most likely factor of the kernel and of the noise.
    deviance : −2 times the restricted log-likelihood at that variance, up to a constant.
    """

    def __init__(self, data: Observations, prior: Prior) -> None:
        self.data, self.prior = data, prior
        lengths = prior.lengths
        self.covariance = Covariance(prior.kernel, data.points / lengths, data.frames / lengths)
        # A zero frame ties a slope to nothing, and a variance of 1 adds nothing to the deviance.
        absent = np.where(np.arange(data.size) < len(data), _UNKNOWN_VALUE, 1.0)
        noise = np.where(data.is_observed, prior.noise, absent)
        self._conditioning = Conditioning(self.covariance, noise, least_jitter(data.size))
        self.noise, ones = self._conditioning.noise, self._conditioning.constant
        self.mean, residuals = self._conditioning.detrend(data.targets)
        whitened = np.column_stack([residuals, ones / np.linalg.norm(ones)])
        self.coefficients, self._mean_direction = self._conditioning.coefficients(whitened).T
        self.freedom = max(int(data.is_observed.sum()) - 1, 1)
        self.variance = max(float(residuals @ residuals) / self.freedom, 1e-40)
        volume = 2 * np.log(self._conditioning.factor.diagonal()).sum() + np.log(ones @ ones)
        self.deviance = float(self.freedom * np.log(self.variance) + volume)

    @cached_property
    def _precision(self) -> Array:
        """The lower triangle of the matrix that takes targets to coefficients."""
        inverse = lapack.dpotri(self._conditioning.factor)[0]
        return blas.dsyr(-1.0, self._mean_direction, a=inverse, overwrite_a=True).T

    def deviance_derivatives(
        self, lengths: Array, noises: Array, targets: Array
    ) -> tuple[Array, Array]:
        """The gradient of the deviance, and the average information that stands for its Hessian.

        The columns of `lengths` are changes of the log inverse squared lengths, and those of
        `noises` are changes of the noise. Each column is one parameter. The last parameter changes
        the targets by `targets`.
        """
        scaled = self.coefficients / np.sqrt(self.variance)
        changes = np.column_stack([self._jitter_derivatives() @ lengths, noises])
        changes *= self.data.is_observed[:, None]
        misfit = blas.dsyr(-1.0, scaled, a=self._precision.T).T
        gradient, moves = misfit.diagonal() @ changes, scaled[:, None] * changes
        gradient[: lengths.shape[1]] += self.covariance.derivative_traces(misfit) @ lengths
        moves[:, : lengths.shape[1]] += self.covariance.derivatives_times(scaled) @ lengths
        gradient = np.append(gradient, 2 * self.coefficients @ targets / self.variance)
        moves = np.column_stack([moves, -np.sqrt(2 / self.variance) * targets])
        whitened = self._conditioning.whiten(moves)
        absorbed = np.array([self._mean_direction, scaled / np.sqrt(self.freedom)]) @ moves
        return gradient, whitened.T @ whitened - absorbed.T @ absorbed

    def _jitter_derivatives(self) -> Array:
        """The jitter of a slope follows the lengths, which counts once it outweighs the noise."""
        squares = self.covariance.frames.reshape(-1, len(self.prior.lengths)) ** 2
        shares = squares / (squares.sum(axis=1, keepdims=True) + 1e-300)
        return (self.noise - self.prior.noise)[:, None] * np.pad(
            shares, [(len(self.data), 0), (0, 0)]
        )

    @cached_property
    def held_out(self) -> Array:
        """The residuals of all observations, each predicted without its own run."""
        n, (r, g) = len(self.data), self.data.slopes.shape
        if n == 1:
            return self.data.targets
        residuals = self.coefficients / self._precision.diagonal()
        rows = np.arange(g)[:, None] + np.r_[0, n + g * np.arange(r)]
        blocks = self._precision[rows[:, :, None], rows[:, None]]
        blocks += np.tril(blocks, -1).mT
        residuals[rows] = np.linalg.solve(blocks, self.coefficients[rows, None])[..., 0]
        return residuals

    @property
    def held_out_error(self) -> float:
        """The mean squared error on values, each predicted without its own run."""
        residuals = self.held_out[: len(self.data)]
        return float(np.average(residuals**2, weights=self.data.weights))
