"""A large pool of candidate points that stands for the law, and weighted draws from it."""

import numpy as np
import openturns as ot
from scipy.spatial import KDTree

from otpoincare.core.arrays import BLOCK_SIZE, Array, Indices
from otpoincare.laws.draws import draw

_POOL_SIZE = 20_000
#: However many points are wanted, each is chosen among this many.
_LEAST_CHOICE = 10
#: For ``check_sample``: the pool is held as OpenTURNS drew it and as an array, without gradients.
POOL_COPIES = 2 * _LEAST_CHOICE, 0


def draw_pool(distribution: ot.Distribution, size: int) -> Array:
    """Independent points of the law, enough to choose `size` from."""
    affordable = min(_POOL_SIZE, BLOCK_SIZE // distribution.getDimension())
    return draw(distribution, max(affordable, _LEAST_CHOICE * size))


def resample(densities: Array, places: Array, size: int) -> tuple[Indices, Array]:
    """Distinct rows, drawn in proportion to positive densities, with their weights.

    A weighted sum over the rows is an unbiased estimate of the mean over the pool (Horvitz and
    Thompson). The draw is systematic, so it is stratified by the order of the rows: bands of
    density, and within a band the cells of a tree on the `places` (N, k).
    """
    falling = np.argsort(-densities)
    chances, bands = np.empty((2, len(densities)))
    chances[falling] = _inclusion_chances(densities[falling], size)
    bands[falling] = np.cumsum(chances[falling]) // (2 * np.sqrt(size))
    order = KDTree(places).indices
    order = order[np.argsort(bands[order], kind="stable")]
    marks = ot.RandomGenerator.Generate() + np.arange(size)
    rows = order[np.searchsorted(np.cumsum(chances[order[:-1]]), marks, side="right")]
    rows = rows[np.argsort(np.array(ot.RandomGenerator.Generate(size)))]
    return rows, 1 / (len(densities) * chances[rows])


def _inclusion_chances(falling: Array, size: int) -> Array:
    """min(1, factor × density), with the factor that makes them sum to `size`."""
    remainders = np.cumsum(falling[::-1])[::-1][:size]
    factors = (size - np.arange(size)) / remainders
    return np.minimum(factors.max() * falling, 1.0)
