"""Calls that were submitted together, on a standard executor or on Dask's."""

import sys
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future
from enum import Enum
from queue import Empty, SimpleQueue
from typing import Any


class _Mark(Enum):
    SKIPPED = "skipped"


class Batch:
    """The futures of calls, each with its position until the caller takes it out of `pending`."""

    def __init__(self, executor: Executor) -> None:
        self.pending: dict[Future[Any], int] = {}
        self._executor = executor
        self._done: SimpleQueue[Future[Any]] = SimpleQueue()

    def submit(self, position: int, call: Callable[[], Any]) -> None:
        future = self._executor.submit(call)
        self.pending[future] = position
        future.add_done_callback(self._done.put)

    def next_done(self, timeout: float) -> Future[Any] | None:
        try:
            return self._done.get(timeout=timeout)
        except Empty:
            return None

    def cancel_waiting(self) -> None:
        # Last first, or the workers would start the calls that are about to be cancelled.
        for future in reversed(list(self.pending)):
            future.cancel()

    def has_workers(self) -> bool:
        return True


class _DaskBatch(Batch):
    """Dask cancels running calls with the waiting ones, so here a call asks whether to start."""

    def __init__(self, executor: Any) -> None:
        from distributed import Event

        super().__init__(executor)
        self._client = executor._client
        self._cancellation = Event(client=self._client)

    def submit(self, position: int, call: Callable[[], Any]) -> None:
        try:
            super().submit(position, _DaskCall(call, self._cancellation.name))
        except TypeError as error:
            # When a call cannot be pickled, Dask's own message only names its task graph.
            raise error.__cause__ or error from None

    def cancel_waiting(self) -> None:
        self._cancellation.set()
        if not self.has_workers():
            super().cancel_waiting()

    def has_workers(self) -> bool:
        return bool(self._client.nthreads())


class _DaskCall:
    """A call that Dask can neither look into nor merge with an earlier, equal-looking one."""

    def __init__(self, call: Callable[[], Any], cancellation: str) -> None:
        self.call = call
        self.cancellation = cancellation
        self.token = uuid.uuid4().hex

    def __call__(self) -> Any:
        from distributed import get_worker
        from distributed.utils import sync

        # Not through a client, since a worker that was forked holds a dead copy of the script's.
        worker = get_worker()
        is_cancelled = sync(worker.loop, worker.scheduler.event_is_set, name=self.cancellation)
        return _Mark.SKIPPED if is_cancelled else self.call()

    def __dask_tokenize__(self) -> str:
        return self.token

    def __repr__(self) -> str:
        return "otpoincare"


def new_batch(executor: Executor) -> Batch:
    dask = sys.modules.get("distributed.cfexecutor")
    is_dask = dask is not None and isinstance(executor, dask.ClientExecutor)
    return _DaskBatch(executor) if is_dask else Batch(executor)


def has_result(future: Future[Any]) -> bool:
    """Whether the call has started and returned."""
    has_returned = future.done() and not future.cancelled() and future.exception() is None
    return has_returned and future.result() is not _Mark.SKIPPED
