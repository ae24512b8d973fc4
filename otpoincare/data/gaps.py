"""Whether the largest of some sizes stand apart from the tail of the others.

In a power-law tail the gaps between sorted logarithms are exponential, with a mean that Hill's
estimator gives. So the heavier the tail of the other sizes, the wider a gap must be to count.
"""

from typing import NamedTuple

import numpy as np

from otpoincare.core.arrays import Array

#: The sizes below a gap that measure the tail.
_TAIL_COUNT = 10


class Gap(NamedTuple):
    """The largest size below a gap, and how many times larger the next one is."""

    below: float
    ratio: float


def lowest_gap(sizes: Array, most: int, ratio: float, level: float) -> Gap | None:
    """The lowest gap of `ratio` or more with a p-value below `level`, if there is one.

    At most `most` sizes may lie above it. Sizes that are not positive are ignored.
    """
    ordered = np.sort(sizes[sizes > 0])[::-1]
    most = max(min(most, len(ordered) - 2), 0)
    counts = 1 + np.flatnonzero(ordered[:most] / ratio > ordered[1 : most + 1])
    for count in counts[::-1]:
        # The median is added so that small sizes do not make a light tail look heavy.
        shift = np.median(ordered[count:])
        top, *tail, base = np.log(ordered[count - 1 : count + _TAIL_COUNT + 1] + shift)
        excess = np.sum(np.array(tail) - base)
        if (excess / (excess + top - tail[0])) ** len(tail) < level:
            return Gap(float(ordered[count]), float(ordered[count - 1]) / float(ordered[count]))
    return None
