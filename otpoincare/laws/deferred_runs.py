"""Runs that move to standard coordinates only where they are read."""

from functools import cached_property
from typing import Self

from otpoincare.core.arrays import BLOCK_SIZE, Array, Indices, Mask
from otpoincare.core.runs import Runs
from otpoincare.laws.coordinates import StandardCoordinates


def frugally_standardised(physical: Runs, coordinates: StandardCoordinates) -> Runs:
    """The runs in standard coordinates: converted at once if they are few, or else on demand."""
    if physical.gradients.size <= BLOCK_SIZE:
        return coordinates.standardise(physical)
    return DeferredRuns.of(physical, coordinates)


class DeferredRuns(Runs):
    """Standard runs of which a sum over blocks never needs a second whole copy.

    Code that reads all the points or gradients gets them, and ``dataclasses.replace`` gives runs
    that are converted for good.
    """

    _physical: Runs
    _coordinates: StandardCoordinates

    @classmethod
    def of(cls, physical: Runs, coordinates: StandardCoordinates) -> Self:
        runs = cls.__new__(cls)
        vars(runs).update(
            _physical=physical,
            _coordinates=coordinates,
            values=physical.values,
            is_known=coordinates.known(physical),
            weights=physical.weights,
        )
        return runs

    @cached_property
    def points(self) -> Array:
        return self._coordinates.values(self._physical.points)

    @cached_property
    def gradients(self) -> Array:
        return self._coordinates.standard_gradients(self._physical)

    @property
    def dimension(self) -> int:
        return super().dimension if self._is_converted else self._coordinates.dimension

    def take(self, rows: Indices | Mask | slice) -> Self:
        if self._is_converted:
            return super().take(rows)
        return self.of(self._physical.take(rows), self._coordinates)

    def weighted(self, weights: Array) -> Self:
        if self._is_converted:
            return super().weighted(weights)
        return self.of(self._physical.weighted(weights), self._coordinates)

    @property
    def _is_converted(self) -> bool:
        return {"points", "gradients"} <= vars(self).keys()
