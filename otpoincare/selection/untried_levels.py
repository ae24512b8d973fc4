"""Levels of the law that no run has. Neither a model nor a held-out run knows anything of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.maps import AffineMap, SmoothMap
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.core.uncertainty import LevelUncertainty
from otpoincare.data.names import listing
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.laws.law import discrete_inputs
from otpoincare.laws.levels import law_levels

#: So many runs show what a metamodel makes of a level.
_MOVED_RUNS = 200


@dataclass(frozen=True)
class UntriedLevels:
    """The k coordinates that take two values under the law, and only one of them in the runs.

    Attributes
    ----------
    columns : (k,)
    indicators
        From standard points to 1 at the other value, and to 0 at that of the runs.
    probability
        The sum of those of the other values.
    """

    columns: Indices
    indicators: AffineMap
    probability: float

    @classmethod
    def find(
        cls, points: Array, distribution: ot.Distribution, coordinates: StandardCoordinates
    ) -> Self:
        """For runs at these standard points."""
        is_held = discrete_inputs(distribution)[coordinates.owners] & (np.ptp(points, axis=0) == 0)
        columns = np.array(
            [
                column
                for column in np.flatnonzero(is_held).tolist()
                if coordinates.owners[column] in coordinates.categorical_inputs
                or len(law_levels(distribution, column)[0]) == 2
            ],
            np.intp,
        )
        # One of two values, the mean and the deviation give the other value and its probability.
        held, recurrences = points[0, columns], coordinates.recurrences
        offsets = recurrences.centres[0, columns] - held
        steps = offsets + recurrences.spreads[0, columns] ** 2 / offsets
        matrix = (columns[:, None] == np.arange(coordinates.dimension)) / steps[:, None]
        return cls(columns, AffineMap(matrix, -held / steps), float(np.sum(offsets / steps)))

    def __len__(self) -> int:
        return len(self.columns)

    def holds(self, points: Array) -> Mask:
        """Which standard points are at such a level."""
        return np.asarray((self.indicators.values(points) > 0.5).any(axis=1))

    def uncertainty(self, runs: Runs, metamodel: SmoothMap) -> tuple[LevelUncertainty, Array]:
        """What such levels add to a metamodel's variance, and its mean (q,) under the law.

        One may matter as much as all the rest, and no run supports the effect that it is given.
        """
        points, matrix = runs.thinned(_MOVED_RUNS).points, self.indicators.matrix
        steps, held = matrix / np.sum(matrix**2, axis=1, keepdims=True), metamodel.values(points)
        effects = [np.mean((metamodel.values(points + step) - held) ** 2, axis=0) for step in steps]
        spreads = weighted_moments(runs.values, runs.weights)[1]
        deviations = np.sqrt(spreads**2 + np.max(effects, axis=0))
        return LevelUncertainty(self.indicators, deviations), self.probability * deviations**2

    def note(self, names: Sequence[str], coordinates: StandardCoordinates) -> str:
        """The warning, given the names of the coordinates."""
        is_named = np.isin(coordinates.owners, coordinates.categorical_inputs)
        levels = [
            names[i] if is_named[i] else f"the other level of {names[i]}" for i in self.columns
        ]
        return (
            f"No run has {listing(levels)}, which the law allows. A prediction there is a guess, "
            "and its interval and the reported error are widened. Add runs at every level."
        )
