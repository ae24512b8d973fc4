"""Calling a costly model, here or on an executor, so that no answer is lost."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import closing, nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.gradients import Evaluation, value_at
from otpoincare.core.shipping import Parcel, forks
from otpoincare.core.tasks import run_tasks
from otpoincare.design.inbox import Inbox
from otpoincare.design.ledger import Outcome

logger = logging.getLogger(__name__)


class Stopped(Exception):
    """The stop callback has left some calls undone."""


class Call(NamedTuple):
    """A point, the words that place it in a message, and a way to the gradient if one is wanted."""

    point: Array
    place: str
    evaluate: Callable[[ot.Function], Evaluation] | None = None


class Caller:
    """A model, where it runs, and when to stop."""

    def __init__(
        self, model: ot.Function, executor: Executor | None, stop: Callable[[], bool] | None
    ) -> None:
        self.inbox: Inbox | None = None
        self._parcel = Parcel(model, is_inherited=forks(executor))
        self._executor = executor
        self._stop = stop

    def call(
        self,
        calls: Sequence[Call],
        keep: Callable[[Call, Outcome], None],
        progress: Callable[[int], None] | None = None,
    ) -> None:
        """Give each outcome to `keep` as it comes, and the number of calls left to `progress`."""
        inbox = self.inbox

        def take(position: int, outcome: Outcome) -> None:
            with inbox.taking(calls[position].point) if inbox else nullcontext():
                keep(calls[position], outcome)

        def rescue(position: int, outcome: Outcome) -> None:
            if outcome.is_whole:
                take(position, outcome)

        left, answer = len(calls), partial(_answer, self._parcel, inbox)
        outcomes = run_tasks(answer, calls, self._executor, stop=self._stop, rescue=rescue)
        with closing(outcomes):
            for position, outcome in outcomes:
                try:
                    take(position, outcome)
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


def _answer(parcel: Parcel, inbox: Inbox | None, call: Call) -> Outcome:
    # Dask repeats the call of a worker that dies before its answer is fetched.
    outcome = (inbox and inbox.get(call.point)) or _outcome(parcel, call)
    if inbox and outcome.is_whole:
        inbox.put(call.point, outcome)
    return outcome


def _outcome(parcel: Parcel, call: Call) -> Outcome:
    try:
        model = parcel.model
        value, jacobian = (
            call.evaluate(model) if call.evaluate else (value_at(model, call.point), None)
        )
    except Exception as error:
        raise RuntimeError(
            f"The model failed {call.place}, x = {call.point.tolist()}: "
            f"{type(error).__name__}: {error}"
        ) from error
    if jacobian is None or Outcome(value).has_failed:
        return Outcome(value)
    try:
        return Outcome(value, jacobian(), "Auto")
    except Exception as error:
        logger.warning(
            "The model's gradient raised an error %s, so that run only has its value: %s",
            call.place,
            error,
        )
        unknown = np.full((len(value), len(call.point)), np.nan)
        return Outcome(value, unknown, "Auto", str(error))
