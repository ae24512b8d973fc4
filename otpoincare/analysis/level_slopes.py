"""Gradients in which changes between levels stand for the derivatives in discrete inputs.

A metamodel has a slope at each level too, but an arbitrary one: no run lies between two levels.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.categories import MAX_LEVELS
from otpoincare.core.maps import SmoothMap
from otpoincare.laws.law import discrete_inputs
from otpoincare.laws.levels import law_levels
from otpoincare.selection.study import Reduction


@dataclass(frozen=True)
class _Levels:
    """The standard coordinates (L, k) of the levels of one input, which has these `columns`."""

    columns: Indices
    places: Array
    probabilities: Array

    def secants(self, function: SmoothMap, points: Array) -> Array:
        """Slopes (n, q, 1) toward the next level; from the last, toward the one before."""
        places, column = self.places[:, 0], points[:, self.columns[0]]
        lower = np.searchsorted((places[:-2] + places[1:-1]) / 2, column)
        ends = [self._values(function, points, self.places[lower + step]) for step in (0, 1)]
        return ((ends[1] - ends[0]) / np.diff(places)[lower, None])[..., None]

    def contrasts(self, function: SmoothMap, points: Array) -> Array:
        """Orthonormal contrasts (n, q, L − 1), whose squares sum to the variance over levels."""
        roots = np.sqrt(self.probabilities)[:, None]
        basis = np.linalg.qr(np.hstack([roots, roots * self.places])).Q[:, 1:] * roots
        values = np.stack([self._values(function, points, place) for place in self.places], axis=2)
        return (values - values[..., :1]) @ basis

    def _values(self, function: SmoothMap, points: Array, places: Array) -> Array:
        points = points.copy()
        points[:, self.columns] = places
        return function.values(points)


@dataclass(frozen=True)
class LevelSlopes:
    """The discrete inputs of a law. One with very many levels is as good as continuous."""

    ordered: list[_Levels]
    categorical: list[_Levels]

    @classmethod
    def of(cls, reduction: Reduction) -> Self:
        coordinates, slopes = reduction.coordinates, cls([], [])
        for index in np.flatnonzero(discrete_inputs(reduction.distribution)).tolist():
            codes, probabilities = law_levels(reduction.distribution, index)
            if 1 < len(codes) <= MAX_LEVELS:
                points = np.tile(reduction.campaign.runs.points[0], (len(codes), 1))
                points[:, index] = codes
                columns = np.flatnonzero(coordinates.owners == index)
                kind = (
                    slopes.categorical
                    if index in coordinates.categorical_inputs
                    else slopes.ordered
                )
                kind.append(_Levels(columns, coordinates.values(points)[:, columns], probabilities))
        return slopes

    def gradients(self, function: SmoothMap, points: Array) -> Array:
        """Those (n, q, D) of a function of the standard coordinates."""
        gradients = np.array(function.jacobians(points))
        for levels in self.ordered:
            gradients[..., levels.columns] = levels.secants(function, points)
        for levels in self.categorical:
            gradients[..., levels.columns] = levels.contrasts(function, points)
        return gradients
