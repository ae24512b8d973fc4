"""Values and gradients whose overall size is beyond the arithmetic, or out of proportion."""

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs
from otpoincare.data.names import listing

#: Fits square their squared errors, which overflows for larger numbers.
_LARGEST = 1e70
#: Fits raise the ratio of a standard gradient to the range of its output to higher powers.
_STEEPEST = 1e30
#: By Poincaré's inequality, an output's deviation is at most about the size of its standard
#: gradient. Runs that miss the steep places pass that bound, but seldom by this factor.
_SLACK = 30.0


def check_magnitude(
    cells: Array, argument: str, rows: Indices, limits: Array | float = _LARGEST
) -> None:
    """Refuse outputs or gradients that would overflow. `limits` may hold one for each output."""
    table = cells.reshape(*cells.shape[:2], -1)
    if max(cells.max(), -cells.min()) <= np.min(limits):
        return
    is_large = (np.maximum(table.max(axis=2), -table.min(axis=2)) > limits).any(axis=1)
    if is_large.any():
        raise ValueError(
            f"{argument} is too large to compute with in rows {listing(rows[is_large])}: its "
            "powers would overflow. Check its unit, or fit the logarithm of the output. If these "
            "runs have failed, put NaN in their place and call setDropFailedRuns(True)."
        )


def check_steepness(runs: Runs, rows: Indices) -> None:
    """Refuse standard gradients that would overflow, alone or over the range of their output."""
    ranges = np.ptp(runs.values, axis=0)
    limits = np.minimum(_STEEPEST * np.where(ranges > 0, ranges, 1.0), _LARGEST)
    check_magnitude(runs.gradients, "gradientSample", rows, limits)


def too_flat(runs: Runs) -> Mask:
    """The outputs of standard runs that vary far more than their gradients allow."""
    weights = runs.weights * runs.has_whole_gradient
    weights /= weights.sum() or 1.0
    variances = weights @ (runs.values - weights @ runs.values) ** 2
    energies = weights @ np.vecdot(runs.gradients, runs.gradients)
    round_off = 1e-20 * (weights @ runs.values**2)
    return variances > np.maximum(_SLACK**2 * energies, round_off)
