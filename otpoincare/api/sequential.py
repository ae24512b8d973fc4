"""Sequential enrichment: runs are added where they help most, until the error meets a target."""

import logging
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import openturns as ot

from otpoincare.api.algorithm import PoincareAlgorithm
from otpoincare.api.arguments import drawn_seed
from otpoincare.api.functions import labelled_sample
from otpoincare.api.monitor import Monitor, monitored
from otpoincare.api.proposals import guide_of
from otpoincare.api.result import PoincareResult
from otpoincare.api.sources import ModelRuns
from otpoincare.core.arrays import Array
from otpoincare.core.counts import checked_count
from otpoincare.core.limits import STUDY_COPIES, check_sample
from otpoincare.core.seeding import seeded
from otpoincare.core.threads import one_blas_thread
from otpoincare.design.enrichment import (
    CONFIRMATION_SIZE,
    batch_size,
    check_batch,
    drawn_rows,
    law_shares,
)

_log = logging.getLogger(__name__)


class SequentialPoincareAlgorithm(PoincareAlgorithm):
    """Run a model in batches, placed where the metamodel is least sure, until it is accurate.

    It has the settings of :class:`PoincareAlgorithm`, except weights. The first batch is a Latin
    hypercube, which is drawn now. An error within the target only counts once a batch of new runs,
    most of them far from all the others, has confirmed it.

    Parameters
    ----------
    model : ot.Function
    distribution : ot.Distribution
    budget : int
        The most runs, failed ones included.
    targetError : float, optional
        The validated relative error that every output must reach. By default the budget is spent.
    initialSize : int, optional
        The size of the first batch, unless the budget is smaller.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b"], ["sin(a * b)"])
    >>> distribution = ot.JointDistribution([ot.Uniform(-1.0, 1.0)] * 2)
    >>> algo = otp.SequentialPoincareAlgorithm(model, distribution, 100, targetError=1e-3)
    >>> algo.run()
    >>> algo.isTargetMet(), algo.getInputSample().getSize()
    (True, 28)
    """

    _source: ModelRuns
    _target: float

    def __init__(
        self,
        model: ot.Function,
        distribution: ot.Distribution,
        budget: int,
        targetError: float = 0.0,
        initialSize: int = 20,
    ) -> None:
        self._initial_size = min(
            checked_count(initialSize, "initialSize", least=3),
            checked_count(budget, "budget", least=3),
        )
        self._start(ModelRuns(model, distribution, self._initial_size))
        self.setBudget(budget)
        self.setTargetError(targetError)
        self._seed = drawn_seed()
        self._batch_size: int | None = None
        self._history: dict[int, list[float]] = {}
        #: The fit that the last batch was run to confirm, with its number of runs.
        self._tested: tuple[int, PoincareResult] | None = None
        self._status = "Nothing has been run yet."
        self._is_target_met = False

    @classmethod
    def FromModel(cls, model: ot.Function, distribution: ot.Distribution, size: int) -> Self:
        """Make an algorithm that spends a budget of `size` runs."""
        return cls(model, distribution, size)

    def setBudget(self, budget: int) -> None:
        """Set the most runs. After a larger budget, `run` goes on from the runs that are done."""
        budget = checked_count(budget, "budget", least=len(self._source.points))
        check_sample(budget, self._input_dimension, len(self._source.output_names), STUDY_COPIES)
        self._budget = budget

    def getBudget(self) -> int:
        """Return the most runs."""
        return self._budget

    def setTargetError(self, targetError: float) -> None:
        """Set the validated relative error that every output must reach."""
        if isinstance(targetError, bool) or not isinstance(targetError, Real):
            raise TypeError(f"targetError must be a number, got {targetError!r}.")
        if not 0 <= float(targetError) < np.inf:
            raise ValueError(f"targetError must be finite and not negative, got {targetError}.")
        self._target = float(targetError)

    def getTargetError(self) -> float:
        """Return the target."""
        return self._target

    def setBatchSize(self, size: int | None) -> None:
        """Set the number of runs between two fits. By default the design grows by a third."""
        if size is not None:
            size = checked_count(size, "size")
            check_batch(size)
        self._batch_size = size

    def getBatchSize(self) -> int | None:
        """Return the batch size that was set, or None."""
        return self._batch_size

    def setWeights(self, weights: Any) -> None:
        """Refuse weights, since the runs are not known in advance."""
        if weights is not None:
            raise ValueError("weights must be None: a sequential design chooses its own runs.")

    def isTargetMet(self) -> bool:
        """Return whether the last `run` ended with every error within the target, and confirmed."""
        return self._is_target_met

    def getStatus(self) -> str:
        """Return a sentence that says why the last `run` ended, and at what error."""
        return self._status

    def getHistory(self) -> ot.Sample:
        """Return a row for each fit: the number of runs, then the error of each output."""
        rows = np.array([[size, *errors] for size, errors in self._history.items()])
        return labelled_sample(rows, ["runs", *self._source.output_names])

    def run(self) -> None:
        """Run, fit and add batches until the target is met, the budget is spent or a stop comes.

        After an error, the finished runs and the last result remain, and `run` goes on from them.
        """
        self._is_target_met = False
        self._status = "The run has not ended normally, and the target was not met."
        with monitored(self._progress_callback, self._stop_callback) as monitor:
            self._check_plan()
            self._recall_batches(monitor)
            reason = self._enrich(monitor)
        verdict = "met" if self._is_target_met else "not met"
        result = self.getResult()
        self._status = (
            f"{reason} The target of {self._target:.3g} was {verdict}: the validated error is "
            f"{max(result.getRelativeError()):.3g} with {result.getInputSample().getSize()} runs."
        )
        is_missed = self._target > 0 and not self._is_target_met
        _log.log(logging.WARNING if is_missed else logging.INFO, self._status)
        self._announce()

    def _enrich(self, monitor: Monitor) -> str:
        """Returns why it ended."""
        start = 0.0
        while True:
            size = len(self._source.points)
            end = 100 * size / self._budget
            self._run_model(monitor, start, (start + end) / 2)
            result = self._fit_unless_stopped(monitor, (start + end) / 2, end)
            if result is None:
                self._result = _as_stopped(self.getResult())
                return "The run was stopped."
            self._result, self._history[size] = result, list(result.getRelativeError())
            _log.info("Validated errors with %d runs: %s", size, self._history[size])
            seems_met = max(self._history[size]) <= self._target
            self._is_target_met = seems_met and self._is_confirmed(result, monitor)
            if self._is_target_met:
                return "No more runs are needed."
            if size == self._budget:
                unconfirmed = " before new runs could confirm the error" if seems_met else ""
                return f"The budget is spent{unconfirmed}."
            batch = self._next_batch(result, confirms=seems_met)
            self._source.points = np.concatenate([self._source.points, batch])
            start = end

    def _fit_unless_stopped(
        self, monitor: Monitor, start: float, end: float
    ) -> PoincareResult | None:
        """A fit that a stop has cut short only becomes the result if none has been whole."""
        if self._history and monitor.should_stop():
            return None
        result = self._fit_first(len(self._source.points), monitor, monitor.phase(start, end))
        if not result.isStopped():
            return result
        if not self._history:
            self._result = result
        return None

    def _fit_first(
        self, size: int, monitor: Monitor, progress: Callable[[float], None]
    ) -> PoincareResult:
        """The fit to the first `size` runs. Its means weigh them as the law does."""
        campaign = self._source.campaign(None, self._drops_failed_runs, size)
        is_drawn = drawn_rows(size, self._initial_size)[self._source.finished_rows()[:size]]
        with seeded(self._seed + 2 * size), one_blas_thread():
            prepared = self._prepared(campaign)
            shares = law_shares(is_drawn[prepared.campaign.rows])
            context = prepared.context(self._fit_executor, monitor.should_stop)
            search = prepared.search(self._settings, context, shares)
            found = search.run(progress, search.settled_model())
        campaign = replace(prepared.campaign, runs=prepared.campaign.runs.weighted(shares))
        return PoincareResult(replace(prepared, campaign=campaign).study(found))

    def _is_confirmed(self, result: PoincareResult, monitor: Monitor) -> bool:
        """Whether the last batch was run to test a fit that met the target, and bore it out."""
        tested = self._tested if len(self._history) > 1 else self._recall_tested(monitor)
        if tested is None:
            return False
        (size, earlier), campaign = tested, result._reduction.campaign
        is_new = campaign.rows >= size
        # A run that has failed confirms nothing, and remote ones fail most.
        is_enough = len(self._source.points) - size >= CONFIRMATION_SIZE
        if not is_enough or is_new.sum() <= CONFIRMATION_SIZE / 2:
            return False
        with seeded(self._seed), one_blas_thread():
            errors = guide_of(earlier).errors_shown(campaign.runs, is_new)
        return bool(errors.max() <= self._target)

    def _recall_tested(self, monitor: Monitor) -> tuple[int, PoincareResult] | None:
        """After a restart: the fit that the last batch would test, if it is such a batch."""
        points = self._source.points
        size = len(points) - self._confirmation_size
        if size < self._initial_size:
            return None
        earlier = self._fit_first(size, monitor, lambda share: None)
        batch = self._batch_after(size, self._confirmation_size, earlier, remote=True)
        is_test = np.allclose(batch, points[size:], rtol=1e-6, atol=0)
        return (size, earlier) if is_test and not earlier.isStopped() else None

    @property
    def _confirmation_size(self) -> int:
        return max(self._batch_size or 0, CONFIRMATION_SIZE)

    def _next_batch(self, result: PoincareResult, confirms: bool) -> Array:
        size = len(self._source.points)
        count = self._confirmation_size if confirms else self._batch_size or batch_size(size)
        self._tested = (size, result) if confirms else None
        return self._batch_after(size, min(count, self._budget - size), result, remote=confirms)

    def _batch_after(self, size: int, count: int, result: PoincareResult, remote: bool) -> Array:
        campaign = result._reduction.campaign
        is_drawn = drawn_rows(size + count, self._initial_size)[size:]
        done, failed = campaign.runs.points, self._source.points[campaign.failed_rows]
        with seeded(self._seed + 2 * size + 1), one_blas_thread():
            return guide_of(result).next_batch(is_drawn, done, failed, remote)

    def _recall_batches(self, monitor: Monitor) -> None:
        """Batches are read back: choosing them again could differ by round-off on another node."""
        if self._checkpoint is None:
            return
        self._run_model(monitor, 0.0, 50 * len(self._source.points) / self._budget)
        points = self._source.planned_points()
        if len(points) > self._budget:
            raise ValueError(
                f"budget must be at least {len(points)}, the runs that the checkpoint "
                f"{self._checkpoint} has planned; got {self._budget}."
            )
        self._source.points = points


def _as_stopped(result: PoincareResult) -> PoincareResult:
    study = result._study
    return PoincareResult(replace(study, validation=replace(study.validation, is_stopped=True)))
