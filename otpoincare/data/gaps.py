"""Whether the largest of some sizes stand apart from the tail of the others.

In a power-law tail the gaps between sorted logarithms are exponential, with a mean that Hill's
estimator gives. So the heavier the tail of the other sizes, the wider a gap must be to count.
"""

import numpy as np

from otpoincare.core.arrays import Array

#: The sizes below a gap that measure the tail.
_TAIL_COUNT = 10


def gap_floor(sizes: Array, most: int, ratio: float, level: float) -> float:
    """The size just below the lowest gap of `ratio` or more with a p-value below `level`.

    At most `most` sizes may lie above the gap. Without one, this is infinite. Sizes that are not
    positive are ignored.
    """
    ordered = np.sort(sizes[sizes > 0])[::-1]
    most = max(min(most, len(ordered) - 2), 0)
    counts = 1 + np.flatnonzero(ordered[:most] / ratio > ordered[1 : most + 1])
    for count in counts[::-1]:
        # The median is added so that small sizes do not make a light tail look heavy.
        shift = np.median(ordered[count:])
        logs = np.log(ordered[count - 1 : count + _TAIL_COUNT + 1] + shift)
        # Times its rank, each gap has the same mean.
        gaps = -np.diff(logs) * (count + np.arange(len(logs) - 1))
        if (gaps[1:].sum() / gaps.sum()) ** (len(gaps) - 1) < level:
            return float(ordered[count])
    return np.inf
