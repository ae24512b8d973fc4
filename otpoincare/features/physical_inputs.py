"""The way back from standard coordinates, for features that are written in the physical inputs."""

from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.maps import SmoothMap
from otpoincare.laws.coordinates import StandardCoordinates


@dataclass(frozen=True, eq=False)
class PhysicalInputs(SmoothMap):
    """t ↦ x, the inverse of standard coordinates. A constant input keeps its one value."""

    coordinates: StandardCoordinates

    def values(self, points: Array) -> Array:
        return self.coordinates.inverse(points)

    def jacobians(self, points: Array) -> Array:
        picks = np.eye(self.coordinates.input_dimension, self.coordinates.dimension)
        return self.coordinates.inverse_slopes(points)[:, None] * picks

    def native(self) -> ot.Function:
        return self.coordinates.native_inverse()
