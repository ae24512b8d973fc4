"""Running a costly model on a design, so that no finished run is lost or repeated."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import openturns as ot
from numpy.typing import ArrayLike

from otpoincare.core.arrays import Array
from otpoincare.core.gradients import OwnGradient, own_gradient
from otpoincare.core.neighbourhood import Neighbourhood
from otpoincare.data.names import Names
from otpoincare.design.calls import Call, Caller, Stopped
from otpoincare.design.checkpoint import Checkpoint
from otpoincare.design.differencing import Differencer
from otpoincare.design.inbox import Inbox
from otpoincare.design.ledger import Key, Ledger, Outcome, key_of
from otpoincare.design.neighbourhoods import plan_neighbourhoods
from otpoincare.design.repeatability import is_repeatable, typical_row


class ModelRunner:
    """Runs a model once at each point of a design that may grow."""

    def __init__(
        self, model: ot.Function, distribution: ot.Distribution, input_names: Names | None = None
    ) -> None:
        self._model = ot.Function(model)
        self._distribution = distribution
        self._shape = self._model.getOutputDimension(), self._model.getInputDimension()
        if distribution.getDimension() != self._shape[1]:
            raise ValueError(
                f"distribution: expected dimension {self._shape[1]}, as the model has, "
                f"got {distribution.getDimension()}."
            )
        self._input_names = input_names or tuple(self._model.getInputDescription())
        self._ledger = Ledger(np.empty((0, self._shape[1])))
        self._gradient_source = "Auto"
        self._differencer: Differencer | None = None

    def run(
        self,
        points: ArrayLike,
        *,
        gradient_source: str = "Auto",
        executor: Executor | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        verifies: bool = True,
        stop: Callable[[], bool] | None = None,
        progress: Callable[[float], None] = lambda percent: None,
    ) -> None:
        """Do the runs that are missing among `points` (n, d), until `stop` returns True.

        The points of earlier calls, and those of the checkpoint, must come first in `points`, or
        start with them. If `verifies`, a stored run is repeated before the others are trusted.
        """
        points = self._checked(points)
        self._gradient_source = gradient_source
        self._ledger.checkpoint = None
        self._ledger.plan(points)
        caller, size = Caller(self._model, executor, stop), len(points)
        self._differencer = self._differencer or Differencer(self._ledger, self._distribution, size)
        resumed = (
            nullcontext()
            if checkpoint is None
            else self._resumed(Path(checkpoint), caller, verifies, executor is not None)
        )
        with suppress(Stopped), resumed:
            # A run's differences cost about one call for each input.
            rest = 100 * self._shape[1] / (1 + self._shape[1]) * (gradient_source == "Differences")
            self._run_rows(size, caller, lambda left: progress((100 - rest) * (size - left) / size))
            if gradient_source == "Differences":
                self._differencer.complete(size, caller, lambda left: progress(100 - rest * left))

    @property
    def planned_points(self) -> Array:
        """The design so far, with the later batches that a checkpoint has given."""
        return self._ledger.points

    def finished_rows(self) -> list[int]:
        """The rows of the runs that have their value, in the design's order."""
        return sorted(self._ledger.outcomes.copy())

    def finished(self) -> tuple[Array, Array, Array]:
        """Their points (n, d), values (n, q) and gradients (n, q, d), with NaN where unknown."""
        rows = self.finished_rows()
        runs = [self._ledger.outcomes[row] for row in rows]
        gradients = np.full((len(rows), *self._shape), np.nan)
        for gradient, run in zip(gradients, runs, strict=True):
            if run.jacobian is not None and self._is_wanted(run):
                gradient[:] = run.jacobian
        values = np.array([run.value for run in runs]).reshape(-1, self._shape[0])
        return self._ledger.points[rows], values, gradients

    def gradient_errors(self) -> dict[int, str]:
        """What the model's gradient raised, by row."""
        runs = sorted(self._ledger.outcomes.copy().items())
        return {row: run.error for row, run in runs if run.error and self._is_wanted(run)}

    def _is_wanted(self, run: Outcome) -> bool:
        """Whether a run's gradient is used. Differences that were paid for beat none at all."""
        source = self._gradient_source
        return source == "Auto" or (source == "Differences" and not run.lacks_gradient(source))

    def _checked(self, points: ArrayLike) -> Array:
        array = np.array(points, dtype=float, order="C")
        if array.ndim != 2 or array.shape[1] != self._shape[1]:
            raise ValueError(f"points: expected shape (n, {self._shape[1]}), got {array.shape}.")
        if not np.isfinite(array).all():
            row, column = np.argwhere(~np.isfinite(array))[0]
            raise ValueError(
                f"points: expected finite numbers, got {array[row, column]} "
                f"at row {row}, column {column}."
            )
        return array

    @contextmanager
    def _resumed(
        self, path: Path, caller: Caller, verifies: bool, has_workers: bool
    ) -> Iterator[None]:
        """Hold the checkpoint. Nothing is taken from it or written to it until it is accepted."""
        names = self._input_names, tuple(self._model.getOutputDescription())
        checkpoint = Checkpoint(path.absolute(), *names)
        with checkpoint.held() as entries:
            stored = Ledger.read(checkpoint, entries, self._shape)
            stored.check_design(self._ledger.points, f"The runs in the checkpoint {path}")
            left = {inbox: inbox.read(checkpoint) for inbox in Inbox.left_beside(checkpoint)}
            if verifies:
                values = {key: run.value for runs in left.values() for key, run in runs.items()}
                _verify(*self._ledger.unknown_among(values | stored.values()), caller, path)
            self._ledger.merge(stored)
            for inbox, outcomes in left.items():
                self._empty(inbox, outcomes)
            caller.inbox = Inbox.create(checkpoint) if has_workers else None
            with suppress(Stopped):
                yield
            # After an error or Ctrl-C the inbox stays, since workers may still be running.
            if caller.inbox:
                self._empty(caller.inbox, caller.inbox.read(checkpoint))

    def _empty(self, inbox: Inbox, outcomes: dict[Key, Outcome]) -> None:
        for key, outcome in outcomes.items():
            with inbox.taking(np.array(key)):
                self._ledger.receive(key, outcome)
        inbox.remove()

    @cached_property
    def _own_gradient(self) -> OwnGradient | None:
        return own_gradient(self._model)

    def _run_rows(self, size: int, caller: Caller, progress: Callable[[int], None]) -> None:
        """A discrete law may give a point twice, and then one call serves both rows."""
        ledger = self._ledger
        gradient = self._own_gradient if self._gradient_source == "Auto" else None
        done = {
            row: run
            for row, run in ledger.outcomes.copy().items()
            if gradient is None or not run.lacks_gradient("Auto")
        }
        known = {key_of(ledger.points[row]): run for row, run in done.items()}
        if gradient is not None:
            known |= {key_of(ledger.points[row]): run for row, run in ledger.replaced.items()}
        twins = defaultdict(list)
        for row in range(size):
            if row not in done:
                twins[key_of(ledger.points[row])].append(row)
        ledger.record({row: known[key] for key in twins if key in known for row in twins[key]})
        rows = [twins[key][0] for key in twins if key not in known]
        calls = [Call(ledger.points[row], f"at row {row}") for row in rows]
        if gradient is not None and rows:
            points = ledger.points[rows]
            arounds = (
                plan_neighbourhoods(self._distribution, points)
                if gradient.needs_room
                else map(Neighbourhood.free, points)
            )
            calls = [
                call._replace(evaluate=partial(gradient.evaluate, around=around))
                for call, around in zip(calls, arounds, strict=True)
            ]
        caller.call(
            calls,
            lambda call, run: ledger.record(dict.fromkeys(twins[key_of(call.point)], run)),
            progress,
        )


def _verify(points: Array, values: Array, caller: Caller, path: Path) -> None:
    """Refuse stored values (n, q) that the present model does not give."""
    if not len(values):
        return
    row = typical_row(values)
    repeats = []

    def repeat() -> Array:
        repeats.append(caller.value(points[row], "in repeating a run of the checkpoint"))
        return repeats[-1]

    if not is_repeatable(values, row, repeat):
        raise ValueError(
            f"The checkpoint {path} comes from another model: at x = {points[row].tolist()} it "
            f"holds {values[row].tolist()}, and this model gives {repeats[-1].tolist()}. Choose "
            "another path. If the stored runs are right all the same, call "
            "setVerifyCheckpoint(False)."
        )
