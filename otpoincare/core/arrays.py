"""Array types, and the splitting of large batches."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from otpoincare.core.threads import one_blas_thread

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

#: Numbers in a working array that stays in the processor's cache.
CACHE_SIZE = 2**17
#: Numbers in a working array that feeds a matrix product (32 MB).
BLOCK_SIZE = 2**22


def chunks(size: int, width: int, budget: int = BLOCK_SIZE) -> Iterator[slice]:
    """Split `size` rows of `width` numbers into slices of about `budget` numbers."""
    step = max(budget // max(width, 1), 32)
    for start in range(0, max(size, 1), step):
        yield slice(start, min(start + step, size))


def by_chunks(
    function: Callable[[Array], Array], points: Array, width: int, budget: int = CACHE_SIZE
) -> Array:
    """Apply a batch function that works on `width` numbers a point, in bounded memory.

    BLAS keeps to one thread: on a busy machine, each of many small products would wait for another.
    """
    if len(points) * width <= budget:
        return function(points)
    with one_blas_thread():
        parts = [function(points[rows]) for rows in chunks(len(points), width, budget)]
    return np.concatenate(parts)


def count_levels(points: Array) -> Indices:
    """How many distinct values each column of the points (n, d) takes."""
    return 1 + np.count_nonzero(np.diff(np.sort(points, axis=0), axis=0), axis=0)
