"""Running a costly model on a design, so that no finished run is lost or repeated."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openturns as ot
from numpy.typing import ArrayLike

from otpoincare.core.arrays import Array
from otpoincare.core.gradients import OwnGradient, own_gradient
from otpoincare.core.neighbourhood import Neighbourhood
from otpoincare.core.tasks import run_tasks
from otpoincare.design.checkpoint import Ledger, Outcome
from otpoincare.design.differences import Stencil, Steps, measure_steps
from otpoincare.design.neighbourhoods import plan_neighbourhoods

logger = logging.getLogger(__name__)

GRADIENT_SOURCES = ("Auto", "Differences", "None")


class _Job(NamedTuple):
    """What is left to do for one row."""

    row: Any
    point: Array
    own: tuple[OwnGradient, Neighbourhood] | None
    value: Array | None = None
    stencil: Stencil | None = None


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
        self._uses_gradients = True
        self._own = own_gradient(self._model)
        self._steps: Steps | None = None

    def run(
        self,
        points: ArrayLike,
        *,
        gradient_source: str = "Auto",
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

        self._uses_gradients = gradient_source != "None"
        is_own = gradient_source == "Auto" and self._own is not None
        self._work(len(points), "Own" if is_own else "None", executor, should_stop, progress)
        if gradient_source == "Differences" and not should_stop():
            self._work(len(points), gradient_source, executor, should_stop, progress)

    def finished_rows(self) -> list[int]:
        """The rows of the runs finished so far, in the design's order."""
        return sorted(self._ledger.outcomes.copy())

    def finished(self) -> tuple[Array, Array, Array]:
        """Their points (n, d), values (n, q) and gradients (n, q, d), with NaN where unknown."""
        rows = self.finished_rows()
        runs = [self._ledger.outcomes[row] for row in rows]
        gradients = np.full((len(rows), *self._shape), np.nan)
        for gradient, run in zip(gradients, runs, strict=True):
            if self._uses_gradients and run.jacobian is not None:
                gradient[:] = run.jacobian
        return (
            self._ledger.points[rows],
            np.array([run.value for run in runs]).reshape(-1, self._shape[0]),
            gradients,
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
        method: str,
        executor: Executor | None,
        stop: Callable[[], bool],
        progress: Callable[[float], None] | None,
    ) -> None:
        jobs = self._jobs(size, method)

        def keep(position: int, outcome: Outcome) -> None:
            self._ledger.record(jobs[position].row, outcome)

        task = partial(_run, self._model)
        with closing(run_tasks(task, jobs, executor, stop=stop, rescue=keep)) as outcomes:
            for count, (position, outcome) in enumerate(outcomes, start=size - len(jobs) + 1):
                keep(position, outcome)
                if progress is not None:
                    progress(100 * count / size)

    def _jobs(self, size: int, method: str) -> list[_Job]:
        points, outcomes = self._ledger.points, self._ledger.outcomes.copy()
        if method == "None":
            return [_Job(row, points[row], None) for row in range(size) if row not in outcomes]
        rows = [row for row in range(size) if row not in outcomes or not outcomes[row].is_finished]
        if not rows:
            return []
        around = plan_neighbourhoods(self._distribution, points[:size])
        if method == "Own" and self._own:
            return [_Job(row, points[row], (self._own, around[row])) for row in rows]
        values = np.array([outcomes[row].value for row in range(size)])
        self._steps = self._steps or measure_steps(partial(_values, self._model), around, values)
        stencils = [self._steps.stencil(around[row]) for row in rows]
        logger.warning(
            "Finite differences will cost %d more evaluations for %d runs.",
            sum(map(len, stencils)),
            len(rows),
        )
        return [
            _Job(row, points[row], None, outcomes[row].value, stencil)
            for row, stencil in zip(rows, stencils, strict=True)
        ]


def _run(model: ot.Function, job: _Job) -> Outcome:
    """One run. The value comes first, as an adjoint solver may reuse the state that it leaves."""
    try:
        value = np.array(model(job.point)) if job.value is None else job.value
        if not np.isfinite(value).all():
            return Outcome(value, np.full((len(value), len(job.point)), np.nan))
    except Exception as error:
        raise _failure(job, error) from error
    if job.stencil is not None:
        return Outcome(value, job.stencil.jacobian(value, _values(model, job.stencil.points)))
    return Outcome(value, _own_jacobian(model, job, *job.own) if job.own else None)


def _values(model: ot.Function, points: Array) -> Array:
    return np.array([_run(model, _Job(None, point, None)).value for point in points])


def _failure(job: _Job, error: Exception) -> RuntimeError:
    _restore_interrupt(error)
    place = "in a finite difference" if job.row is None else f"at row {job.row}"
    failure = RuntimeError(
        f"The model failed {place}, x = {job.point.tolist()}: {type(error).__name__}: {error}"
    )
    failure.__cause__ = error
    return failure


def _own_jacobian(model: ot.Function, job: _Job, own: OwnGradient, around: Neighbourhood) -> Array:
    try:
        return own.jacobian(model, around)
    except Exception as error:
        _restore_interrupt(error)
        logger.warning("The model's gradient raised an error at row %d: %s", job.row, error)
        return np.full((model.getOutputDimension(), len(job.point)), np.nan)


def _restore_interrupt(error: Exception) -> None:
    """OpenTURNS 1.27 turns Ctrl-C in a Python model into an error that quotes its traceback."""
    if "KeyboardInterrupt" in str(error).splitlines() or "InterruptionException" in str(error):
        raise KeyboardInterrupt from error
