"""Randomised quasi-Monte Carlo over the law of the inputs.

The points of a Sobol' sequence are not independent, so resampling them says nothing about the
error. Independent scramblings of the whole sequence do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import openturns as ot
from scipy.special import ndtr, ndtri, stdtrit

from otpoincare.core.arrays import Array
from otpoincare.laws.quantiles import quantiles

REPLICATES = 8
#: Evaluations of the metamodel that a default design may need.
_BUDGET = 2**20
#: Normal scores at which quantiles are tabulated. They span all of a 30-bit sequence.
_SCORES = np.linspace(-6.25, 6.25, 2049)


@dataclass(frozen=True)
class Estimate:
    """Independent estimates of one array, stacked on the first axis."""

    replicates: Array

    @property
    def mean(self) -> Array:
        return self.replicates.mean(axis=0)

    def interval(self, level: float) -> tuple[Array, Array]:
        """Student's interval on the mean."""
        count = len(self.replicates)
        error = self.replicates.std(axis=0, ddof=1) / np.sqrt(count)
        radius = stdtrit(count - 1, (1 + level) / 2) * error
        return self.mean - radius, self.mean + radius


@dataclass(frozen=True)
class Shares:
    """Replicated parts of each output's variance, (R, q, ...), and the variances, (R, q)."""

    parts: Array
    variances: Array

    def of(self, output: int | None) -> Estimate:
        """The shares in one output's variance, or in the sum of all the variances."""
        chosen = slice(None) if output is None else slice(output, output + 1)
        totals = self.variances[:, chosen].sum(axis=1)
        if not totals.all():
            raise ValueError("The metamodel is constant in this output: it has no indices.")
        return Estimate((self.parts[:, chosen].sum(axis=1).T / totals).T)


def design_size(request: int) -> int:
    """The next size whose replicates are powers of two, which keeps a Sobol' sequence balanced."""
    return max(1 << (request - 1).bit_length(), 16 * REPLICATES)


def default_size(dimension: int) -> int:
    """The largest size within the budget, but from 512 to 65,536."""
    return min(max(design_size(_BUDGET // (dimension + 2) + 1) // 2, 512), 2**16)


def scrambled_scores(size: int, dimension: int, seed: int) -> Iterator[Array]:
    """Standard normal points, (size / R, dimension) for each replicate."""
    # OpenTURNS' sequence stops at 1,111 dimensions. SciPy's statistics are slow to import.
    from scipy.stats import qmc

    for generator in np.random.default_rng(seed).spawn(REPLICATES):
        sequence = qmc.Sobol(dimension, seed=generator)
        yield ndtri(sequence.random(size // REPLICATES) + 2.0**-31)


@dataclass(frozen=True)
class Quantiles:
    """From normal scores to inputs.

    Continuous marginals are tabulated, since some search for a root at every quantile. The table
    is within about 1e-5 of a smooth marginal's spread.
    """

    table: Array
    others: dict[int, ot.Distribution]

    @classmethod
    def of(cls, distribution: ot.Distribution) -> Self:
        marginals = [distribution.getMarginal(i) for i in range(distribution.getDimension())]
        table = np.array([_quantiles(marginal, _SCORES) for marginal in marginals])
        return cls(table, {i: law for i, law in enumerate(marginals) if not law.isContinuous()})

    def at(self, scores: Array) -> Array:
        """The points (n, d) with these scores."""
        places = (scores - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
        np.clip(places, 0, len(_SCORES) - 1 - 1e-9, out=places)
        cells = places.astype(np.intp)
        places -= cells
        cells += len(_SCORES) * np.arange(len(self.table))
        points = self.table.take(cells)
        points += places * (self.table.take(cells + 1) - points)
        for column, marginal in self.others.items():
            points[:, column] = _quantiles(marginal, scores[:, column])
        return points


def _quantiles(marginal: ot.Distribution, scores: Array) -> Array:
    return quantiles(marginal, ndtr(scores))
