import math
import multiprocessing
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from otpoincare.core.tasks import map_tasks, run_tasks


def test_serial_tasks_are_lazy_and_obey_stop():
    seen = []
    results = run_tasks(seen.append, range(9), None, stop=lambda: len(seen) == 3)
    assert next(results) == (0, None)
    assert seen == [0]
    assert [position for position, _ in results] == [1, 2]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_process_pools_give_the_serial_result(method):
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context(method)) as pool:
        assert map_tasks(math.factorial, range(6), pool) == [1, 1, 2, 6, 24, 120]
        assert map_tasks(math.factorial, [], pool) == []


def test_results_come_as_they_finish():
    release = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        results = run_tasks(lambda waits: waits and release.wait(10), [True, False], pool)
        assert next(results) == (1, False)
        release.set()
        assert list(results) == [(0, True)]


class Gated(ThreadPoolExecutor):
    """Two threads, whose calls to `hold` end when the waiting tasks have been cancelled."""

    def __init__(self):
        super().__init__(2)
        self.futures, self.started, self.release = [], [], threading.Event()

    def submit(self, task):
        self.futures.append(super().submit(task))
        self.futures[-1].add_done_callback(lambda done: done.cancelled() and self.release.set())
        return self.futures[-1]

    def hold(self, position):
        self.started.append(position)
        assert self.release.wait(10)
        return position


def test_an_error_cancels_waiting_tasks_and_yields_running_ones():
    results = {}
    with Gated() as pool, pytest.raises(ZeroDivisionError):
        results.update(run_tasks(lambda i: 1 / 0 if i == 1 else pool.hold(i), range(20), pool))
    assert 0 in results
    assert sorted(results) == sorted(pool.started)
    assert len(results) < 19


def test_stop_cancels_waiting_tasks_and_yields_running_ones():
    results = {}
    with Gated() as pool:
        tasks = run_tasks(lambda i: i and pool.hold(i), range(20), pool, stop=lambda: bool(results))
        results.update(tasks)
    assert sorted(results) == sorted([0, *pool.started])
    assert len(results) < 20


def test_closing_hands_the_other_results_to_rescue():
    rescued = {}
    with Gated() as pool:
        tasks = run_tasks(lambda i: i and pool.hold(i), range(20), pool, rescue=rescued.__setitem__)
        assert next(tasks) == (0, 0)
        tasks.close()
    # The caller may have been interrupted before it could keep the result that it had received.
    assert rescued == {position: position for position in [0, *pool.started]}
    assert len(rescued.keys() - {0}) < 19


def test_ctrl_c_loses_no_result(request):
    # A shell starts its background jobs with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    results = {}
    with Gated() as pool, pytest.raises(KeyboardInterrupt):
        tasks = run_tasks(lambda i: i and pool.hold(i), range(20), pool, rescue=results.__setitem__)
        results.update([next(tasks)])
        main = threading.main_thread().ident
        threading.Timer(0.05, signal.pthread_kill, [main, signal.SIGINT]).start()
        results.update(tasks)
    assert sorted(results) == [0, *sorted(pool.started)]
    assert 3 <= len(results) < 20
