"""Sums and products of smooth maps."""

from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.maps import SmoothMap


@dataclass(frozen=True, eq=False)
class Sum(SmoothMap):
    """The sum of maps of the same points."""

    parts: tuple[SmoothMap, ...]

    def values(self, points: Array) -> Array:
        first, *others = self.parts
        return sum((part.values(points) for part in others), first.values(points))

    def jacobians(self, points: Array) -> Array:
        first, *others = self.parts
        return sum((part.jacobians(points) for part in others), first.jacobians(points))


@dataclass(frozen=True, eq=False)
class Product(SmoothMap):
    """The product of two maps of the same points, output by output."""

    left: SmoothMap
    right: SmoothMap

    def values(self, points: Array) -> Array:
        return self.left.values(points) * self.right.values(points)

    def jacobians(self, points: Array) -> Array:
        left, right = self.left.values(points)[..., None], self.right.values(points)[..., None]
        return left * self.right.jacobians(points) + right * self.left.jacobians(points)


@dataclass(frozen=True, eq=False)
class Scaled(SmoothMap):
    """A map with each output multiplied by its factor (q,), or all of them by one."""

    inner: SmoothMap
    factors: Array | float

    def values(self, points: Array) -> Array:
        return self.inner.values(points) * self.factors

    def jacobians(self, points: Array) -> Array:
        return self.inner.jacobians(points) * np.reshape(self.factors, (-1, 1))


@dataclass(frozen=True, eq=False)
class Columns(SmoothMap):
    """The coordinates of a point from `start` to just before `stop`."""

    start: int
    stop: int

    def values(self, points: Array) -> Array:
        return points[:, self.start : self.stop]

    def jacobians(self, points: Array) -> Array:
        rows = np.eye(self.stop - self.start, points.shape[1], self.start)
        return np.broadcast_to(rows, (len(points), *rows.shape))

    def pull_back(self, points: Array, jacobians: Array) -> Array:
        padded = np.zeros((*jacobians.shape[:2], points.shape[1]))
        padded[..., self.start : self.stop] = jacobians
        return padded
