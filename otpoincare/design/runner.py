"""Running a costly model on a design, so that no finished run is lost or repeated."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openturns as ot
from numpy.typing import ArrayLike

from otpoincare.core.arrays import Array
from otpoincare.core.gradients import has_own_gradient
from otpoincare.core.tasks import run_tasks
from otpoincare.design.checkpoint import Ledger, Outcome
from otpoincare.design.differences import Stencil, plan_stencils

logger = logging.getLogger(__name__)


class _Job(NamedTuple):
    """What is left to do for one row. Without a stencil, the model gives the gradient."""

    row: int
    point: Array
    value: Array | None
    stencil: Stencil | None


class _Report(NamedTuple):
    """What a job gave, and the error that cut it short after its value was paid for."""

    outcome: Outcome
    failure: RuntimeError | None = None


class ModelRunner:
    """Evaluates a model and its gradient once at each point of a design that may grow."""

    def __init__(self, model: ot.Function, distribution: ot.Distribution) -> None:
        self._model = ot.Function(model)
        self._distribution = distribution
        self._shape = self._model.getOutputDimension(), self._model.getInputDimension()
        if distribution.getDimension() != self._shape[1]:
            raise ValueError(
                f"distribution: expected dimension {self._shape[1]}, as the model has, "
                f"got {distribution.getDimension()}."
            )
        self._ledger = Ledger(self._shape[1], self._shape[0])

    def run(
        self,
        points: ArrayLike,
        *,
        executor: Executor | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        stop: Callable[[], bool] | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        """Do the runs that are missing among `points` (n, d), until `stop` returns True.

        The points of earlier calls, and those of the checkpoint, must come first in `points`, or
        start with them. `progress` receives the percentage of finished rows.
        """
        points = self._checked(points)
        self._ledger.plan(points, None if checkpoint is None else Path(checkpoint).absolute())
        has_stopped = False

        def should_stop() -> bool:
            nonlocal has_stopped
            has_stopped = has_stopped or bool(stop and stop())
            return has_stopped

        # The second round takes differences where the model's own gradient raised in the first.
        for _ in range(2):
            if not has_stopped:
                self._work(len(points), executor, should_stop, progress)

    def finished_rows(self) -> list[int]:
        """The rows of the runs finished so far, in the design's order."""
        return sorted(row for row, run in self._ledger.outcomes.copy().items() if run.is_finished)

    def finished(self) -> tuple[Array, Array, Array]:
        """Their points (n, d), values (n, q) and gradients (n, q, d). Failed runs hold NaN."""
        rows = self.finished_rows()
        runs = [self._ledger.outcomes[row] for row in rows]
        return (
            self._ledger.points[rows],
            np.array([run.value for run in runs]).reshape(-1, self._shape[0]),
            np.array([run.jacobian for run in runs]).reshape(-1, *self._shape),
        )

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

    def _work(
        self,
        size: int,
        executor: Executor | None,
        stop: Callable[[], bool],
        progress: Callable[[float], None] | None,
    ) -> None:
        jobs = self._jobs(size)
        count = size - len(jobs)
        failure: RuntimeError | None = None

        def keep(position: int, report: _Report) -> None:
            self._ledger.record(jobs[position].row, report.outcome)

        def should_end() -> bool:
            return failure is not None or stop()

        task = partial(_run, self._model)
        with closing(run_tasks(task, jobs, executor, stop=should_end, rescue=keep)) as reports:
            for position, report in reports:
                keep(position, report)
                failure = failure or report.failure
                count += report.outcome.is_finished
                if progress is not None:
                    progress(100 * count / size)
        if failure is not None:
            raise failure

    def _jobs(self, size: int) -> list[_Job]:
        points, outcomes = self._ledger.points, self._ledger.outcomes.copy()
        rows = [row for row in range(size) if row not in outcomes or not outcomes[row].is_finished]
        values = {row: outcomes[row].value for row in rows if row in outcomes}
        if rows and not has_own_gradient(self._model, points[0]):
            stencils = self._plan_differences(rows, "The model has no exact gradient")
        else:
            stencils = self._plan_differences(list(values), "The model's gradient raised an error")
        return [_Job(row, points[row], values.get(row), stencils.get(row)) for row in rows]

    def _plan_differences(self, rows: list[int], reason: str) -> dict[int, Stencil]:
        if not rows:
            return {}
        stencils = plan_stencils(self._distribution, self._ledger.points[rows])
        logger.warning(
            "%s: finite differences, scaled to each input, will cost %d more evaluations "
            "for %d runs.",
            reason,
            sum(stencil.cost for stencil in stencils),
            len(rows),
        )
        return dict(zip(rows, stencils, strict=True))


def _run(model: ot.Function, job: _Job) -> _Report:
    """One run. The value comes first, as an adjoint solver may reuse the state that it leaves."""
    try:
        value = np.array(model(job.point)) if job.value is None else job.value
    except Exception as error:
        raise _failure(job, error) from error
    if not np.isfinite(value).all():
        return _Report(Outcome(value, np.full((len(value), len(job.point)), np.nan)))
    if job.stencil is None:
        return _Report(Outcome(value, _own_jacobian(model, job)))
    try:
        return _Report(Outcome(value, job.stencil.jacobian(model, value)))
    except Exception as error:
        return _Report(Outcome(value, None), _failure(job, error))


def _failure(job: _Job, error: Exception) -> RuntimeError:
    _restore_interrupt(error)
    failure = RuntimeError(
        f"The model failed at row {job.row}, x = {job.point.tolist()}: "
        f"{type(error).__name__}: {error}"
    )
    failure.__cause__ = error
    return failure


def _own_jacobian(model: ot.Function, job: _Job) -> Array | None:
    try:
        # Not model.gradient, which hides an error behind differences with an absolute step.
        return np.array(model.getGradient().gradient(job.point)).T
    except Exception as error:
        _restore_interrupt(error)
        logger.warning("The model's gradient raised an error at row %d: %s", job.row, error)
        return None


def _restore_interrupt(error: Exception) -> None:
    """OpenTURNS 1.27 turns Ctrl-C in a Python model into an error that quotes its traceback."""
    if "KeyboardInterrupt" in str(error).splitlines() or "InterruptionException" in str(error):
        raise KeyboardInterrupt from error
