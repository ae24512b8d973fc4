"""Variations that round-off alone could make."""

import numpy as np

from otpoincare.core.arrays import Array, Mask

#: Round-off of long sums in double precision, as a share of the output.
_DOUBLE = 1e4 * np.finfo(float).eps
#: That of single precision or of six printed digits, which spans at most so many steps.
_SINGLE, _STEPS = 3e-5, 64
#: Where large terms cancel, what is left has this many binary digits at most.
_BITS = 12


def round_off_sized(values: Array) -> Mask:
    """Which columns of the values (n, q) vary no more than round-off could make them."""
    ordered = np.sort(values, axis=0)
    spans, sizes, steps = ordered[-1] - ordered[0], np.abs(values).max(axis=0), np.diff(ordered.T).T
    least_steps = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
    is_stepped = (steps == 0).any(axis=0) & (spans <= _STEPS * least_steps)
    is_short = (np.frexp(values)[0] * 2**_BITS % 1 == 0).all(axis=0)
    is_single = is_stepped & (spans <= _SINGLE * sizes)
    return (spans <= _DOUBLE * sizes) | is_single | (is_short & (sizes <= _SINGLE))
