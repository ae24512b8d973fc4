"""Outputs that are constant, or vary by round-off alone.

Size cannot tell round-off from a small variation on a large offset. Only the second follows the
inputs, so an output is flat if its variation is of the size of round-off and cannot be predicted.
"""

import numpy as np

from otpoincare.core.arrays import Array, Mask
from otpoincare.selection.study import Study

#: Round-off of long sums in double precision, as a share of the output.
_DOUBLE = 1e4 * np.finfo(float).eps
#: That of single precision or of six printed digits, which spans at most so many steps.
_SINGLE, _STEPS = 3e-5, 64
#: Where large terms cancel, what is left has this many binary digits at most.
_BITS = 12
#: Held-out runs that keep this share of the variance show no dependence on the inputs.
_UNEXPLAINED = 0.25


def flat_outputs(study: Study) -> Mask:
    """Which outputs (q,) have no variance to share among the inputs."""
    values, validation = study.reduction.campaign.runs.values, study.validation
    misses = np.mean((validation.predictions - values[validation.rows]) ** 2, axis=0)
    is_unexplained = misses >= _UNEXPLAINED * (values - values[0]).var(axis=0)
    return is_unexplained & round_off_sized(values)


def round_off_sized(values: Array) -> Mask:
    """Which columns of the values (n, q) vary no more than round-off could make them."""
    ordered = np.sort(values, axis=0)
    spans, sizes, steps = ordered[-1] - ordered[0], np.abs(values).max(axis=0), np.diff(ordered.T).T
    least_steps = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
    is_stepped = (steps == 0).any(axis=0) & (spans <= _STEPS * least_steps)
    is_short = (np.frexp(values)[0] * 2**_BITS % 1 == 0).all(axis=0)
    is_single = is_stepped & (spans <= _SINGLE * sizes)
    return (spans <= _DOUBLE * sizes) | is_single | (is_short & (sizes <= _SINGLE))
