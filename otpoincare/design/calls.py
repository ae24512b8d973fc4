"""Calling a costly model, here or on an executor, so that no answer is lost."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.interrupts import interruptible_call
from otpoincare.core.shipping import Parcel, forks
from otpoincare.core.tasks import run_tasks
from otpoincare.design.ledger import Outcome

logger = logging.getLogger(__name__)


class Stopped(Exception):
    """The stop callback has left some calls undone."""


class Call(NamedTuple):
    """A point, the words that place it in a message, and a way to the gradient if one is wanted."""

    point: Array
    place: str
    jacobian: Callable[[ot.Function], Array] | None = None


class Caller:
    """A model, where it runs, and when to stop."""

    def __init__(
        self, model: ot.Function, executor: Executor | None, stop: Callable[[], bool] | None
    ) -> None:
        self._answer = partial(_answer, Parcel(model, is_inherited=forks(executor)))
        self._executor = executor
        self._stop = stop

    def call(
        self,
        calls: Sequence[Call],
        keep: Callable[[Call, Outcome], None],
        progress: Callable[[int], None] | None = None,
    ) -> None:
        """Give each outcome to `keep` as it comes, and the number of calls left to `progress`."""

        def rescue(position: int, outcome: Outcome) -> None:
            # Ctrl-C also reaches an outside solver, and its death says nothing about the point.
            has_lost_gradient = outcome.jacobian is not None and np.isnan(outcome.jacobian).all()
            if not (outcome.has_failed or has_lost_gradient):
                keep(calls[position], outcome)

        left = len(calls)
        outcomes = run_tasks(self._answer, calls, self._executor, stop=self._stop, rescue=rescue)
        with closing(outcomes):
            for position, outcome in outcomes:
                try:
                    keep(calls[position], outcome)
                except KeyboardInterrupt:
                    rescue(position, outcome)
                    raise
                left -= 1
                if progress is not None:
                    progress(left)
        if left:
            raise Stopped

    def value(self, point: Array, place: str) -> Array:
        values = []
        self.call([Call(point, place)], lambda call, outcome: values.append(outcome.value))
        return values[0]


def _answer(parcel: Parcel, call: Call) -> Outcome:
    """The value comes first, as an adjoint solver may reuse the state that it leaves."""
    try:
        model = parcel.model
        with interruptible_call():
            outcome = Outcome(np.array(model(call.point)))
    except Exception as error:
        raise RuntimeError(
            f"The model failed {call.place}, x = {call.point.tolist()}: "
            f"{type(error).__name__}: {error}"
        ) from error
    if call.jacobian is None or outcome.has_failed:
        return outcome
    try:
        with interruptible_call():
            jacobian = call.jacobian(model)
    except Exception as error:
        logger.warning(
            "The model's gradient raised an error %s, so that run only has its value: %s",
            call.place,
            error,
        )
        jacobian = np.full((len(outcome.value), len(call.point)), np.nan)
    return Outcome(outcome.value, jacobian, "Auto")
