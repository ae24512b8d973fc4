"""A quick kriging of one output on all its inputs, against which the runs are checked."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.numerics.cholesky import Cholesky
from otpoincare.profiles.kernel.covariance import Covariance
from otpoincare.profiles.kernel.kernel_fit import exact_fit
from otpoincare.profiles.kernel.kernels import InverseMultiquadric
from otpoincare.profiles.kernel.likelihood import Family, Trial
from otpoincare.profiles.kernel.newton import descend
from otpoincare.profiles.observations import Observations, evenly_spaced

KERNEL = InverseMultiquadric()
#: Fewer runs than the first cannot contradict one another. Kriging looks at the second at most.
LEAST_RUNS, MAX_RUNS = 12, 1000
_MAX_INPUTS = 40
#: A fit with slopes takes about this many values and slopes, but no fewer runs than this.
_FIT_SIZE, _FIT_RUNS = 400, 24
_VALUE_RUNS = 200
_NEWTON_STEPS = 8


@dataclass(frozen=True)
class Excerpt:
    """Distinct runs of one output on the inputs that matter most, all scaled to unit variance.

    Attributes
    ----------
    points, gradients, is_known : (n, d)
    values : (n,)
    rows : (n,)
        Where each run stands among all the runs.
    inputs : (d,)
        Where each input stands among all the inputs.
    spread : (d,)
    deviation
        What the standard coordinates and the output were divided by.
    """

    points: Array
    values: Array
    gradients: Array
    is_known: Mask
    rows: Indices
    inputs: Indices
    spread: Array
    deviation: float

    @classmethod
    def build(cls, runs: Runs, rows: Indices, output: int) -> Self:
        """From the given rows of the runs."""
        ones = np.ones(len(rows))
        centre, spread = weighted_moments(runs.points[rows], ones)
        (mean,), (deviation,) = weighted_moments(runs.values[rows, output, None], ones)
        points = (runs.points[rows] - centre) / spread
        values = (runs.values[rows, output] - mean) / deviation
        with np.errstate(over="ignore"):
            gradients = runs.gradients[rows, output] * spread / deviation
        gradients, is_known = gradients.clip(-1e30, 1e30), runs.known_of(output)[rows]
        inputs = np.flatnonzero(np.ptp(points, axis=0) > 1e-6)
        if len(inputs) > _MAX_INPUTS:
            trend = values @ points / len(rows)
            sizes = np.median(np.abs(np.where(is_known, gradients, trend)), axis=0)
            influence = sizes if sizes.any() else np.abs(trend)
            inputs = np.sort(inputs[np.argsort(-influence[inputs])[:_MAX_INPUTS]])
        points, gradients, is_known = points[:, inputs], gradients[:, inputs], is_known[:, inputs]
        return cls(points, values, gradients, is_known, rows, inputs, spread[inputs], deviation)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def varies(self) -> bool:
        return bool(len(self.inputs) and np.ptp(self.values) > 1)

    @property
    def fit_count(self) -> int:
        """The runs that one fit with slopes can afford."""
        return max(_FIT_SIZE // (1 + len(self.inputs)), _FIT_RUNS)

    def take(self, places: Indices | Mask) -> Self:
        fields = ("points", "values", "gradients", "is_known", "rows")
        return replace(self, **{name: getattr(self, name)[places] for name in fields})

    def thinned(self, count: int) -> Self:
        return self.take(evenly_spaced(len(self), count))

    def scaled(self, factors: Array) -> Self:
        return replace(self, gradients=self.gradients * factors)

    def observations(self, has_slopes: bool = True) -> Observations:
        size, dimension = self.points.shape
        slopes, frames = np.empty((0, 0)), np.empty((0, 0, dimension))
        if has_slopes and self.is_known.any():
            slopes, frames = self.gradients.T, np.eye(dimension)[:, None] * self.is_known
        return Observations(
            points=self.points,
            values=self.values,
            frames=frames,
            slopes=slopes,
            weights=np.ones(size),
            centre=np.zeros(dimension),
            spread=np.ones(dimension),
            mean=0.0,
            deviation=1.0,
            unseen=1 - self.is_known.mean(axis=0),
        )


@dataclass(frozen=True)
class Pilot:
    """Kriging with its hyperparameters tuned on an excerpt."""

    excerpt: Excerpt
    trial: Trial

    @classmethod
    def fit(cls, excerpt: Excerpt, has_slopes: bool = True) -> Self:
        """Fit as many of the runs as are affordable."""
        excerpt = excerpt.thinned(excerpt.fit_count if has_slopes else _VALUE_RUNS)
        data = excerpt.observations(has_slopes)
        # Without a warp, slopes and predictions stay in the units of the excerpt.
        family = Family.suited_to(data, may_warp=False)
        # The likelihood has a false optimum where all is noise, so scan the overall length first.
        starts = family.start + np.outer([-3, 0, 3], np.eye(len(family.start))[0])
        trials = (Trial(family, data, KERNEL, start) for start in starts)
        return cls(excerpt, descend(min(trials, key=attrgetter("cost")), _NEWTON_STEPS))

    def refit(self, excerpt: Excerpt) -> Self:
        """A fit with slopes that starts from the present hyperparameters."""
        trial = replace(self.trial, data=excerpt.observations())
        return type(self)(excerpt, descend(trial, _NEWTON_STEPS))

    @property
    def lengths(self) -> Array:
        return self.trial.posterior.prior.lengths

    @property
    def value_residuals(self) -> Array:
        """Each value less its prediction without its own run."""
        return self.trial.posterior.held_out[: len(self.excerpt)]

    @cached_property
    def error(self) -> float:
        """The root mean square of those residuals."""
        return float(np.sqrt(np.mean(self.value_residuals**2)))

    def residuals(self, runs: Excerpt) -> tuple[Array, Array]:
        """Of the values (n,) and gradients (n, d) of any runs, each predicted without itself.

        The residual of an unknown derivative is zero.
        """
        posterior, own = self.trial.posterior, self.excerpt
        fit = exact_fit("", posterior)
        values = runs.values - fit.values(runs.points)[:, 0]
        gradients = runs.gradients - fit.jacobians(runs.points)[:, 0]
        _, places, fitted = np.intersect1d(runs.rows, own.rows, return_indices=True)
        values[places] = self.value_residuals[fitted]
        if posterior.data.slopes.size:
            gradients[places] = posterior.held_out[len(own) :].reshape(-1, len(own)).T[fitted]
        return values, gradients * runs.is_known

    def regression(self, runs: Excerpt, gradients: Array) -> tuple[Array, Array]:
        """`whitened_regression` with the tuned kernel and noise."""
        prior, size = self.trial.posterior.prior, len(self.excerpt)
        return whitened_regression(runs, gradients, prior.lengths, prior.noise[::size])


def whitened_regression(
    runs: Excerpt, gradients: Array, lengths: Array, noises: Array
) -> tuple[Array, Array]:
    """The values (n,), and the values (n, k) that k tables of gradients (k, n, d) imply.

    Under kriging, the values given the gradients are Gaussian with a mean that is linear in them.
    Both results are whitened and rid of the constant, so least squares on them is efficient.
    `noises` are the variances on the values, then on each column of the gradients.
    """
    data, size = runs.observations(), len(runs)
    lower = np.tril(Covariance(KERNEL, data.points / lengths, data.frames / lengths).lower_matrix())
    # Reversed, the values come last, and the factor's last rows condition them on the slopes.
    matrix = lower[::-1, ::-1]
    factor = Cholesky.factor(matrix, noises.repeat(size)[::-1], 1e-14 * matrix.diagonal())
    columns = np.zeros((data.size, 2 + len(gradients)))
    columns[:size, 0], columns[:size, 1] = 1.0, runs.values
    columns[size:, 2:] = -gradients.T.reshape(-1, len(gradients))
    whitened = factor.whiten(columns[::-1])[-size:]
    constant, rest = whitened[:, 0], whitened[:, 1:]
    rest = rest - np.outer(constant, constant @ rest) / (constant @ constant)
    return rest[:, 0], rest[:, 1:]
