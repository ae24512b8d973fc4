"""A first linear feature for values that oscillate along one direction.

Kriging takes such values for noise, so its gradients point nowhere. Their periodogram has a peak.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from otpoincare.core.arrays import Array
from otpoincare.core.runs import Runs, weighted_moments

#: The cells of the periodogram soon outnumber the trials as the inputs grow.
_MAX_INPUTS, _MAX_RUNS = 10, 200
#: Frequencies that are tried, those that climb to a peak, and their steps.
_TRIALS, _CLIMBERS, _STEPS = 2048, 64, 12
#: The typical frequency of a trial, and the least of a wave, in radians for each deviation.
_USUAL_FREQUENCY, _LEAST_FREQUENCY = 3.0, 1.0
#: The share of the variance that the wave must hold.
_LEAST_SHARE = 0.6


def wave_direction(runs: Runs) -> Array | None:
    """The unit direction (d,) of a plane wave that holds most of the first output, if any."""
    runs = runs.thinned(_MAX_RUNS)
    if runs.dimension > _MAX_INPUTS:
        return None
    centre, spread = weighted_moments(runs.points, runs.weights)
    (mean,), (deviation,) = weighted_moments(runs.values[:, :1], runs.weights)
    points = (runs.points - centre) / spread
    amounts = (runs.values[:, 0] - mean) / deviation * runs.weights / runs.weights.sum()
    levels = qmc.Halton(runs.dimension, scramble=False).random(_TRIALS + 1)[1:]
    frequencies = ndtri(levels) * _USUAL_FREQUENCY / np.sqrt(runs.dimension)
    powers = np.abs(np.exp(1j * frequencies @ points.T) @ amounts)
    frequencies = frequencies[np.argsort(-powers)[:_CLIMBERS]]
    for _ in range(_STEPS):
        # The logarithm of a peak's height has a curvature near 1, so this is Newton's step.
        terms = np.exp(1j * frequencies @ points.T) * amounts
        totals = terms.sum(axis=1)
        frequencies -= 0.7 * np.imag(terms @ points / (totals[:, None] + 1e-300)).clip(-1, 1)
    best = np.abs(totals).argmax()
    is_wave = np.linalg.norm(frequencies[best]) > _LEAST_FREQUENCY
    if not (is_wave and 2 * np.abs(totals[best]) ** 2 > _LEAST_SHARE):
        return None
    direction = frequencies[best] / spread
    return direction / np.linalg.norm(direction)
