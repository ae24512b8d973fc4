"""Spreading work over a ``concurrent.futures.Executor``."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, wait
from functools import partial
from typing import TypeVar

from otpoincare.core.batches import Batch, has_result, new_batch

Argument = TypeVar("Argument")
Result = TypeVar("Result")

#: Seconds between two questions to `stop` while no call finishes.
_PERIOD = 0.2
#: Seconds that a result is given, after Ctrl-C, to arrive from the worker that has computed it.
_TRANSIT = 0.5


def run_tasks(
    function: Callable[[Argument], Result],
    arguments: Iterable[Argument],
    executor: Executor | None,
    *,
    stop: Callable[[], bool] | None = None,
    rescue: Callable[[int, Result], None] | None = None,
) -> Generator[tuple[int, Result], None, None]:
    """Yield (position, function(argument)) as each call finishes, lazily without an executor.

    When a call raises or `stop` returns True, waiting calls are cancelled and running ones are
    awaited and yielded; then the first error is raised. After Ctrl-C, or once the generator is
    closed, running calls are not awaited. The results that the caller may have missed then go to
    `rescue` as they come, perhaps from another thread.
    """
    stop = stop or (lambda: False)
    if executor is None:
        for position, argument in enumerate(arguments):
            if stop():
                return
            yield position, function(argument)
        return
    if stop():
        return
    batch = new_batch(executor)
    try:
        for position, argument in enumerate(arguments):
            batch.submit(position, partial(function, argument))
        yield from _gather(batch, stop)
    finally:
        if batch.pending:
            _abandon(batch, rescue)


def map_tasks(
    function: Callable[[Argument], Result], arguments: Iterable[Argument], executor: Executor | None
) -> list[Result]:
    """function(argument) for each argument, in order. A cluster with no worker is not awaited."""
    given = list(arguments)
    stop = None if executor is None else lambda: not new_batch(executor).has_workers()
    results = dict(run_tasks(function, given, executor, stop=stop))
    return [results[at] if at in results else function(given[at]) for at in range(len(given))]


def _gather(batch: Batch, stop: Callable[[], bool]) -> Generator[tuple[int, Result], None, None]:
    """Empty the batch, cancelling what has not started at the first failure or stop."""
    failure, is_ending = None, False
    while batch.pending:
        future = batch.next_done(_PERIOD)
        if future is not None:
            if has_result(future):
                yield batch.pending[future], future.result()
            elif failure is None and not (is_ending and _was_cancelled(future)):
                failure = future
            del batch.pending[future]
        if (is_ending and future is None) or (not is_ending and (failure or stop())):
            is_ending = True
            batch.cancel_waiting()
        del future  # While a future is held, Dask computes it again if its worker dies.
    if failure is not None:
        failure.result()


def _was_cancelled(future: Future[Result]) -> bool:
    return future.cancelled() or future.exception() is None


def _abandon(batch: Batch, rescue: Callable[[int, Result], None] | None) -> None:
    try:
        batch.cancel_waiting()
        wait([future for future in batch.pending if not future.done()], _TRANSIT)
    finally:
        if rescue is not None:
            for future, position in batch.pending.items():
                future.add_done_callback(partial(_hand_over, rescue, position))


def _hand_over(
    rescue: Callable[[int, Result], None], position: int, future: Future[Result]
) -> None:
    if has_result(future):
        rescue(position, future.result())
