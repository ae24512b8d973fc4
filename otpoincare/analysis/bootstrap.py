"""The bootstrap of a weighted mean over the runs."""

from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array

RESAMPLES = 2_000
#: More runs than this are resampled in random groups, which have the same spread of sums.
_GROUPS = 1_000


@dataclass(frozen=True)
class Resampled:
    """A statistic (d,), and values (B, d) that it could as well have."""

    value: Array
    resamples: Array

    def interval(self, level: float) -> tuple[Array, Array]:
        """The percentile interval."""
        tails = [(1 - level) / 2, (1 + level) / 2]
        lower, upper = np.quantile(self.resamples, tails, axis=0, method="inverted_cdf")
        return lower, upper


def resampled_mean(squares: Array, weights: Array, seed: int) -> Array:
    """Studentised resamples (B, k) of the means of squares, too skewed for plain percentiles.

    The weights are (n, k) or (n, 1). The runs that are drawn depend on the seed and on n alone.
    """
    generator, size = np.random.default_rng(seed), min(len(squares), _GROUPS)
    counts = generator.multinomial(size, np.full(size, 1 / size), RESAMPLES).astype(float)
    order, starts = generator.permutation(len(squares)), np.arange(size) * len(squares) // size
    mean = np.sum(weights * squares, axis=0)
    masses = np.add.reduceat(weights[order], starts)
    sums = np.add.reduceat((weights * (squares - mean))[order], starts)
    totals, own = counts @ masses, np.linalg.norm(sums, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        shifts = np.where(totals > 0, counts @ sums / totals, 0.0)
        spreads = counts @ sums**2 - 2 * shifts * (counts @ (sums * masses))
        errors = np.sqrt(spreads + shifts**2 * (counts @ masses**2)) / totals
        # A sample of equal terms has no error to divide by, and is left as it is.
        ratios = np.where(errors > 1e-6 * own, own / errors, 1.0)
    return np.maximum(mean - shifts * ratios, 0.0)
