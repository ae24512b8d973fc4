"""A fitted kernel profile: its predictor, its variances and its OpenTURNS result."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.arrays import BLOCK_SIZE, Array, by_chunks
from otpoincare.core.map_algebra import Scaled, Sum
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.profiles.kernel.conditioning import Conditioning, least_jitter
from otpoincare.profiles.kernel.covariance import Covariance
from otpoincare.profiles.kernel.expansion import KernelExpansion
from otpoincare.profiles.kernel.inducing import fit_on_centres
from otpoincare.profiles.kernel.pathwise import draw_error
from otpoincare.profiles.kernel.posterior import Posterior
from otpoincare.profiles.observations import EXACT_LIMIT, Observations
from otpoincare.profiles.outputs import check_output

#: Runs up to which the solve is exact, on as many slope directions as `EXACT_LIMIT` allows.
_EXACT_RUNS = 2000

#: The noise variance of each observation.
NoiseModel = Callable[[Observations], Array]


@dataclass(frozen=True, eq=False)
class KernelFit(FittedProfile):
    """A kernel expansion, and the Gaussian process that gives its variances.

    Attributes
    ----------
    method
        Its name in the summary.
    points : (n, m)
        Scaled as in the expansion. All the runs, or a fair sample of them if they are very many.
    outputs : (n,)
    frames : (r, g, m)
        Scaled likewise; (r, 1, m) if the g sloped runs share one.
    noise : (n + r g,)
        The variance of each observation's noise, relative to `variance`.
    jitter
        The share of its diagonal that is added to the covariance, beside the noise.
    """

    method: str
    expansion: KernelExpansion
    points: Array
    outputs: Array
    frames: Array
    noise: Array
    variance: float
    jitter: float

    def __getstate__(self) -> dict[str, Any]:
        """Leave the factorisation out: it is large, and comes back on demand."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def values(self, points: Array) -> Array:
        return self.expansion.values(points)

    def jacobians(self, points: Array) -> Array:
        return self.expansion.jacobians(points)

    def native(self) -> ot.Function:
        return self.expansion.native()

    def describe(self) -> str:
        prefix = "gradient-enhanced " if self.frames.size else ""
        return f"{prefix}{self.method}, {self.expansion.kernel.describe()}"

    def variances(self, points: Array) -> Array:
        if not len(points):
            return np.empty((0, 1))
        scaled = self.expansion.scaled(points)
        latent = by_chunks(self._conditioning.variances, scaled, len(self.noise), BLOCK_SIZE)
        return self.variance * (latent[:, None] + self._new_noise)

    def draw(
        self, generator: np.random.Generator, features: SmoothMap, noise: SmoothMap
    ) -> SmoothMap:
        error = draw_error(generator, self._conditioning, self.expansion)
        parts = Composition(error, features), Scaled(noise, np.sqrt(self._new_noise))
        return Scaled(Sum(parts), np.sqrt(self.variance))

    @cached_property
    def _conditioning(self) -> Conditioning:
        n, (r, _, m) = len(self.points), self.frames.shape
        frames = np.broadcast_to(self.frames, (r, (len(self.noise) - n) // max(r, 1), m))
        covariance = Covariance(self.expansion.kernel, self.points, frames)
        return Conditioning(covariance, self.noise, self.jitter)

    @property
    def _new_noise(self) -> float:
        """The noise variance of a new value, relative to `variance`."""
        return float(1 / np.mean(1 / self.noise[: len(self.points)]))

    def native_result(self, output: int) -> ot.GaussianProcessRegressionResult:
        """Its metamodel is this profile. The rest leaves out the slopes, as OpenTURNS must."""
        check_output(output, 1)
        expansion, (size, dimension) = self.expansion, self.points.shape
        kernel = expansion.kernel.native(expansion.scales, np.sqrt(self.variance))
        fitter = ot.GaussianProcessFitter(
            expansion.origin + expansion.scales * self.points,
            self.outputs[:, None],
            kernel,
            ot.ConstantBasisFactory(dimension).build(),
        )
        fitter.setNoise(self.variance * self.noise[:size])
        fitter.setOptimizeParameters(False)
        fitter.run()
        regression = ot.GaussianProcessRegression(fitter.getResult())
        regression.run()
        result = regression.getResult()
        result.setMetaModel(self.native())
        return result


def exact_fit(method: str, posterior: Posterior) -> KernelFit:
    """The profile that a posterior stands for, in the units of the runs."""
    data, covariance = posterior.data, posterior.covariance
    coefficients = data.deviation * posterior.coefficients
    expansion = KernelExpansion(
        covariance.kernel,
        data.centre,
        data.spread * posterior.prior.lengths,
        data.mean + data.deviation * posterior.mean,
        covariance.points,
        coefficients[: len(data)],
        covariance.dipoles(coefficients) if data.slopes.size else None,
    )
    frames = covariance.frames
    return KernelFit(
        method,
        expansion,
        covariance.points,
        data.mean + data.deviation * data.values,
        frames[:, :1].copy() if data.shares_frames else frames,
        posterior.noise,
        data.deviation**2 * posterior.variance,
        least_jitter(data.size),
    )


def complete_fit(method: str, tuned: Posterior, data: Observations, noise: NoiseModel) -> KernelFit:
    """Fit all the data with the kernel that was tuned on a sample of them."""
    if tuned.data.size == data.size:
        return exact_fit(method, tuned)
    if len(data) <= _EXACT_RUNS:
        data = data.thinned(EXACT_LIMIT, len(data))
        return exact_fit(method, Posterior(data, replace(tuned.prior, noise=noise(data))))
    sample = exact_fit(method, tuned)
    predictions = sample.values(data.centre + data.spread * data.points)[:, 0]
    misfits = np.abs((predictions - data.mean) / data.deviation - data.values)
    centres, coefficients = fit_on_centres(data, noise(data), tuned, misfits)
    expansion = replace(
        sample.expansion, centres=centres, coefficients=data.deviation * coefficients, dipoles=None
    )
    return replace(sample, expansion=expansion)
