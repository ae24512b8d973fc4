"""Whole functions drawn from a conditioned Gaussian process, by Matheron's rule.

A draw from the prior, less what kriging would make of its noisy observations, has the law of the
error of kriging.
"""

from dataclasses import replace

import numpy as np

from otpoincare.core.map_algebra import Sum
from otpoincare.core.maps import SmoothMap
from otpoincare.core.random_fields import FourierField
from otpoincare.profiles.kernel.conditioning import Conditioning
from otpoincare.profiles.kernel.expansion import KernelExpansion
from otpoincare.profiles.kernel.kernels import Kernel

_PRIOR_TERMS = 96
#: The mean of −log P(a higher frequency) over the terms. It would be 1 in a plain sample.
_DEPTH = 8


def draw_prior(generator: np.random.Generator, kernel: Kernel, dimension: int) -> FourierField:
    """A function of scaled points. Frequencies are fresh, so its covariance is the kernel.

    The runs pin down the low frequencies. The posterior variance comes from the high ones, which
    may hold 1e-14 of the prior's. A stratified importance sample puts some in every draw.
    """
    levels = (np.arange(_PRIOR_TERMS) + 1 - generator.random(_PRIOR_TERMS)) / _PRIOR_TERMS
    norms = kernel.frequency_norms(levels**_DEPTH, dimension)
    weights = _DEPTH * levels ** (_DEPTH - 1) / _PRIOR_TERMS
    directions = generator.normal(size=(_PRIOR_TERMS, dimension))
    frequencies = directions * (norms / np.linalg.norm(directions, axis=1))[:, None]
    return FourierField.draw(generator, frequencies, weights, 1)


def draw_error(
    generator: np.random.Generator, conditioning: Conditioning, predictor: KernelExpansion
) -> SmoothMap:
    """An error of the predictor, which gives the scaling of points, for a prior variance of 1."""
    covariance = conditioning.covariance
    points, frames = covariance.points, covariance.frames
    size, dimension = points.shape
    prior = draw_prior(generator, covariance.kernel, dimension)
    slopes = np.vecdot(frames, prior.jacobians(points[: frames.shape[1]])[:, 0])
    observed = np.concatenate([prior.values(points)[:, 0], slopes.ravel()])
    observed += generator.normal(size=len(observed)) * np.sqrt(conditioning.noise)
    mean, residuals = conditioning.detrend(-observed)
    coefficients = conditioning.coefficients(residuals)
    dipoles = covariance.dipoles(coefficients) if slopes.size else None
    update = replace(
        predictor, mean=mean, centres=points, coefficients=coefficients[:size], dipoles=dipoles
    )
    frequencies = prior.frequencies / predictor.scales
    phases = prior.phases - frequencies @ predictor.origin
    return Sum((FourierField(frequencies, phases, prior.amplitudes), update))
