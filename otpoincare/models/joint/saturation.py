"""The range of each feature over which a profile can be trusted, and what lies beyond it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.formulas import symbolic_function
from otpoincare.core.maps import SmoothMap
from otpoincare.models.joint.estimate import Estimate

#: The farthest extrapolation, in units of a feature's range over the runs.
_REACH = 3.0
_PROBE_COUNT = 151
#: Extrapolation goes on while its posterior deviation is under this share of the change in f.
_TOLERANCE = 0.01
#: A deviation this small, for standardised outputs, is harmless in any case.
_HARMLESS = 1e-5
#: A fit with this relative misfit may bend away from its tangent by as much as the tangent rises.
_BEND = 3e-3
#: With a larger relative misfit, an affine profile is only trusted for one range beyond the runs.
_PRECISE = 1e-4


@dataclass(frozen=True, eq=False)
class Saturation(SmoothMap):
    """The identity between the bounds, which levels off beyond them, twice smoothly.

    Attributes
    ----------
    anchors : (2m, m)
        The last trusted point below each feature's runs, then above them.
    ranges : (m,)
        Of the features over the runs.
    width, tail
        The shares of its range within which a feature levels off, and its tail does.
    slope_error, slope_error_growth
        The relative error of a tangent at its bound, and what each range beyond the bound adds.
    """

    anchors: Array
    ranges: Array
    width: float = 0.02
    tail: float = 0.5
    slope_error: float = _TOLERANCE
    slope_error_growth: float = 2.0

    @classmethod
    def where_trusted(cls, estimate: Estimate, misfits: Array) -> Self:
        """Bounds found by walking outward from the extreme runs of each feature.

        `misfits` (q,) are the errors to expect at a new point, for standardised outputs.
        """
        points = estimate.features.points
        ranges = np.maximum(np.ptp(points, axis=0), 1e-100)
        edges = points[np.concatenate([points.argmin(axis=0), points.argmax(axis=0)])]
        moves = np.vstack([-np.diag(ranges), np.diag(ranges)])
        walks = zip(edges, moves, strict=True)
        return cls(np.array([_last_trusted(estimate, misfits, *walk) for walk in walks]), ranges)

    def beyond(self, points: Array) -> Indices:
        """The rows of the points that are not between the bounds."""
        lower, upper = self._bounds
        return np.nonzero(((points < lower) | (points > upper)).any(axis=1))[0]

    def values(self, points: Array) -> Array:
        excesses, widths = self._excesses(points), self.width * self.ranges
        return np.clip(points, *self._bounds) + widths * np.tanh(excesses / widths)

    def jacobians(self, points: Array) -> Array:
        slopes = 1 - np.tanh(self._excesses(points) / (self.width * self.ranges)) ** 2
        return slopes[:, :, None] * np.eye(len(self.ranges))

    def tails(self, points: Array) -> tuple[Array, Array]:
        """What saturation took from each feature, below then above, itself bounded; its slopes."""
        sides, ranges = self._sides(points), np.tile(self.ranges, 2)
        quick, slow = np.tanh(sides / self.width), np.tanh(sides / self.tail)
        return ranges * (self.tail * slow - self.width * quick), quick**2 - slow**2

    def likely_misses(self, points: Array) -> Array:
        """The error of going on along a unit tangent, (n, 2m): it grows with the distance."""
        distances = np.abs(self._sides(points))
        errors = np.minimum(self.slope_error + self.slope_error_growth * distances, 1.0)
        return np.tile(self.ranges, 2) * distances * errors

    def miss_slopes(self, points: Array) -> Array:
        """The derivative of each of the `likely_misses` in its own feature, (n, 2m)."""
        sides = self._sides(points)
        growth = self.slope_error_growth * np.abs(sides)
        errors = self.slope_error + growth
        return np.sign(sides) * np.where(errors < 1, errors + growth, 1.0)

    def native(self) -> ot.Function:
        template = "{z}-{below}-{above}+narrow_{z}*tanh(({below}+{above})/narrow_{z})"
        return self._symbolic([template])

    def native_tails(self) -> ot.Function:
        template = "wide_{z}*tanh(SIDE/wide_{z})-narrow_{z}*tanh(SIDE/narrow_{z})"
        return self._symbolic([template.replace("SIDE", side) for side in ("{below}", "{above}")])

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        lower, upper = np.split(self.anchors, 2)
        return lower.diagonal(), upper.diagonal()

    def _excesses(self, points: Array) -> Array:
        lower, upper = self._bounds
        return points - np.minimum(np.maximum(points, lower), upper)

    def _sides(self, points: Array) -> Array:
        excesses = self._excesses(points) / self.ranges
        return np.hstack([np.minimum(excesses, 0.0), np.maximum(excesses, 0.0)])

    def _symbolic(self, templates: list[str]) -> ot.Function:
        # Written with abs, since min and max would make OpenTURNS fall back to differences.
        names = [f"z{feature}" for feature in range(len(self.ranges))]
        formulas = [
            template.format(
                z=z,
                below=f"(({z}-low_{z}-abs({z}-low_{z}))/2)",
                above=f"(({z}-high_{z}+abs({z}-high_{z}))/2)",
            )
            for template in templates
            for z in names
        ]
        labels = [f"{kind}_{z}" for kind in ("low", "high", "narrow", "wide") for z in names]
        numbers = np.concatenate([*self._bounds, self.width * self.ranges, self.tail * self.ranges])
        return symbolic_function(names, formulas, dict(zip(labels, numbers, strict=True)))


def _last_trusted(estimate: Estimate, misfits: Array, edge: Array, move: Array) -> Array:
    if estimate.kernel.is_affine:
        # An affine f is known everywhere, but the polynomials under it can run away in the tails.
        return edge + (_REACH if misfits.max() < _PRECISE else 1.0) * move
    probes = edge + np.linspace(0, _REACH, _PROBE_COUNT)[:, None] * move
    table = estimate.kernel.tabulate(probes, order=1)
    terms = table.values - table.values[:, :1]
    changes = terms.T @ estimate.coefficients
    deviations = np.column_stack(
        [np.linalg.norm(c.whiten(terms), axis=0) for c in estimate.choleskys]
    )
    is_known = deviations <= _TOLERANCE * np.maximum.accumulate(np.abs(changes)) + _HARMLESS
    # The posterior takes the prior's form for granted, which only a precise fit has earned.
    tangents = (probes - edge) @ table.slopes[:, :, 0] @ estimate.coefficients
    is_earned = np.abs(changes - tangents) * misfits <= _BEND * (np.abs(tangents) + 1)
    is_trusted = (is_known & is_earned).all(axis=1)
    return probes[np.logical_and.accumulate(is_trusted).sum() - 1]
