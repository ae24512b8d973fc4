"""Outputs that are constant, or vary by round-off alone.

Size cannot tell round-off from a small variation on a large offset. Only the second follows the
inputs, so an output is flat if its variation is of the size of round-off and cannot be predicted.
"""

import numpy as np

from otpoincare.core.arrays import Mask
from otpoincare.data.round_off import round_off_sized
from otpoincare.selection.study import Study

#: Held-out runs that keep this share of the variance show no dependence on the inputs.
_UNEXPLAINED = 0.25


def flat_outputs(study: Study) -> Mask:
    """Which outputs (q,) have no variance to share among the inputs."""
    values, validation = study.reduction.campaign.runs.values, study.validation
    misses = np.mean((validation.predictions - values[validation.rows]) ** 2, axis=0)
    is_unexplained = misses >= _UNEXPLAINED * (values - values[0]).var(axis=0)
    return is_unexplained & round_off_sized(values)
