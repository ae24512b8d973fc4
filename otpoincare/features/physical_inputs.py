"""The way back from standard coordinates, for features that are written in the physical inputs."""

from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.maps import AffineMap, SmoothMap
from otpoincare.laws.coordinates import StandardCoordinates


@dataclass(frozen=True, eq=False)
class PhysicalInputs(SmoothMap):
    """t ↦ x, the inverse of standard coordinates. A constant input keeps its one value."""

    coordinates: StandardCoordinates

    def values(self, points: Array) -> Array:
        return self.coordinates.inverse(points)

    def jacobians(self, points: Array) -> Array:
        slopes = _reciprocals(self.coordinates.slopes(self.values(points)))
        return slopes[:, :, None] * np.eye(points.shape[1])

    def native(self) -> ot.Function:
        coordinates = self.coordinates
        affine = AffineMap(np.diag(_reciprocals(coordinates.factors)), coordinates.centres)
        warps = {
            index: symbolic_function(["h"], ["exp(h)+origin"], {"origin": origin})
            for index, origin in zip(coordinates.logged, coordinates.origins, strict=True)
        }
        for index, law in zip(coordinates.scored, coordinates.scored_laws, strict=True):
            warps[index] = ot.Function(ot.DistributionTransformation(ot.Normal(), law))
        if not warps:
            return affine.native()
        rows = zip(affine.matrix[:, None], affine.offset[:, None], strict=True)
        inputs = [AffineMap(row, centre).native() for row, centre in rows]
        for index, warp in warps.items():
            inputs[index] = ot.Function(ot.ComposedFunction(warp, inputs[index]))
        return ot.Function(ot.AggregatedFunction(inputs))


def _reciprocals(slopes: Array) -> Array:
    return 1 / np.where(slopes > 0, slopes, np.inf)
