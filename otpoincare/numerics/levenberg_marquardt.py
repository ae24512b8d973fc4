"""The search of Levenberg and Marquardt, for any least-squares problem.

The problem brings its own descent: the damped Gauss-Newton step, solved as its structure allows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

Point = TypeVar("Point")


@dataclass(frozen=True)
class Step(Generic[Point]):
    """A point of lower cost, and the damping with which to begin the next search."""

    point: Point
    cost: float
    damping: float


@dataclass(frozen=True)
class DampingSearch:
    """Raises the damping until a step lowers the cost, and relaxes it after a success.

    Attributes
    ----------
    factor
        By which the damping rises or falls.
    least
        The least damping after a failure.
    trials
        How many steps are tried before giving up.
    negligible
        After a success with no more damping than this, the next step has none.
    """

    factor: float
    least: float
    trials: int
    negligible: float = 0.0

    def step(
        self, descent: Callable[[float], tuple[Point, float]], cost: float, damping: float
    ) -> Step[Point] | None:
        """The first step below `cost`, if any. `descent` maps a damping to a point and its cost."""
        for _ in range(self.trials):
            point, new_cost = descent(damping)
            if new_cost < cost:
                relaxed = damping / self.factor if damping > self.negligible else 0.0
                return Step(point, new_cost, relaxed)
            damping = max(self.factor * damping, self.least)
        return None
