"""The calls behind finite differences. Each is a task, so it runs in parallel and is paid once."""

import logging
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.design.calls import Call, Caller
from otpoincare.design.differences import Stencil, Steps, measure_steps
from otpoincare.design.ledger import Ledger, Outcome, key_of
from otpoincare.design.neighbourhoods import plan_neighbourhoods

logger = logging.getLogger(__name__)


class Differencer:
    """Adds gradients to the runs of a ledger.

    The steps are measured on the first `pilot_size` rows. A resumed campaign thus asks for the very
    same probes, and finds them in its checkpoint.
    """

    def __init__(self, ledger: Ledger, distribution: ot.Distribution, pilot_size: int) -> None:
        self._ledger = ledger
        self._distribution = distribution
        self._pilot_size = pilot_size
        self._steps: Steps | None = None

    def complete(self, size: int, caller: Caller, progress: Callable[[float], None]) -> None:
        """Difference the first `size` runs. `progress` receives the share of the calls left."""
        ledger = self._ledger
        rows = [row for row in range(size) if ledger.outcomes[row].lacks_gradient("Differences")]
        if not rows:
            return
        self._steps = self._steps or self._measured_steps(caller)
        arounds = plan_neighbourhoods(self._distribution, ledger.points[rows])
        stencils = dict(zip(rows, map(self._steps.stencil, arounds), strict=True))
        calls = self._unpaid(
            Call(point, f"in the differences of row {row}")
            for row, stencil in stencils.items()
            for point in stencil.points
        )
        logger.warning(
            "Finite differences will cost %d more evaluations for %d runs.", len(calls), len(rows)
        )
        try:
            caller.call(calls, self._keep, lambda left: progress(left / len(calls)))
        finally:
            self._record(stencils)

    def _measured_steps(self, caller: Caller) -> Steps:
        arounds = plan_neighbourhoods(self._distribution, self._ledger.points[: self._pilot_size])
        values = np.array([self._ledger.outcomes[row].value for row in range(len(arounds))])
        return measure_steps(partial(self._evaluate, caller), arounds, values)

    def _evaluate(self, caller: Caller, points: Array) -> Array:
        calls = (Call(point, "while its noise was measured") for point in points)
        caller.call(self._unpaid(calls), self._keep)
        return np.array([self._ledger.probes[key_of(point)] for point in points])

    def _unpaid(self, calls: Iterable[Call]) -> list[Call]:
        distinct = {key_of(call.point): call for call in calls}
        return [call for key, call in distinct.items() if key not in self._ledger.probes]

    def _keep(self, call: Call, outcome: Outcome) -> None:
        self._ledger.record_probes({key_of(call.point): outcome.value})

    def _record(self, stencils: dict[int, Stencil]) -> None:
        """Record the gradient of each run whose neighbours are all known."""
        ledger, outcomes = self._ledger, {}
        for row, stencil in stencils.items():
            keys, value = list(map(key_of, stencil.points)), ledger.outcomes[row].value
            if all(key in ledger.probes for key in keys):
                jacobian = stencil.jacobian(value, np.array([ledger.probes[key] for key in keys]))
                outcomes[row] = Outcome(value, jacobian, "Differences")
        ledger.record(outcomes)
