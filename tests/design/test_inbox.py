"""Runs that a worker has finished, and whose answer never reaches the script."""

import shutil
import time
from concurrent.futures import Executor, Future
from contextlib import suppress

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_equal

from otpoincare.design.checkpoint import Checkpoint
from otpoincare.design.runner import ModelRunner

DESIGN = np.arange(1.0, 6)[:, None]


class Gone(BaseException):
    """The end of the script."""


class Workers(Executor):
    """They do each call at once, `repeats` times. Only the first `answers` are delivered."""

    def __init__(self, answers=np.inf, repeats=1):
        self.answers, self.repeats, self.calls = answers, repeats, []

    def submit(self, call):
        self.calls.append(call)
        future, outcomes = Future(), [call() for _ in range(self.repeats)]
        if len(self.calls) <= self.answers:
            future.set_result(outcomes[-1])
        else:
            future.set_exception(Gone())
        return future


def script(path, workers=None, formula=np.square, design=DESIGN, **options):
    """The points at which a new script calls its model, and the runs that it ends with."""
    calls = []
    model = ot.PythonFunction(
        1, 1, lambda x: calls.append(x[0]) or [formula(x[0])], gradient=lambda x: [[2 * x[0]]]
    )
    runner = ModelRunner(model, ot.Normal(0.0, 5.0))
    with suppress(Gone):
        runner.run(design, executor=workers, checkpoint=path, **options)
    return calls, runner.finished()


def delete(path, words):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(line for line in lines if words not in line))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs [1].jsonl"


@pytest.mark.parametrize("answers", [0, 2])
def test_a_resumed_script_takes_them_in_and_leaves_nothing_behind(path, answers):
    script(path, Workers(answers))
    calls, runs = script(path, Workers())
    assert len(calls) == 1
    assert_equal(runs, script(None)[1])
    assert list(path.parent.iterdir()) == [path]
    assert script(path, verifies=False)[0] == []


def test_no_call_of_the_differences_is_paid_twice(path):
    options = {"gradient_source": "Differences", "verifies": False}
    first, _ = script(path, Workers(8), **options)
    second, runs = script(path, **options)
    whole, expected = script(None, **options)
    assert first + second == whole
    assert_equal(runs, expected)


def test_a_call_that_is_given_to_a_second_worker_is_not_paid_again(path):
    assert script(path, Workers(repeats=2))[0] == [1, 2, 3, 4, 5]


def test_a_stop_leaves_nothing_behind(path):
    workers = Workers()
    script(path, workers, stop=lambda: bool(workers.calls))
    assert list(path.parent.iterdir()) == [path]


def test_another_model_or_design_is_refused_and_the_runs_still_wait(path):
    script(path, Workers(0))
    with pytest.raises(ValueError, match="another model"):
        script(path, formula=np.exp)
    with pytest.raises(ValueError, match="another design"):
        script(path, design=DESIGN + 1)
    assert script(path, verifies=False)[0] == []


@pytest.mark.parametrize("is_replaced", [False, True])
def test_they_go_with_their_checkpoint(path, is_replaced):
    script(path, Workers(0))
    path.unlink()
    if is_replaced:
        script(path.with_name("other"), Workers(), np.exp, DESIGN[:2])
        path.with_name("other").rename(path)
    assert_equal(script(path, None, np.exp, verifies=False)[1][1], np.exp(DESIGN))
    assert list(path.parent.iterdir()) == [path]


def test_a_worker_that_outlives_its_script_gives_nothing_to_the_next(path):
    old, new = Workers(0), Workers(0)
    script(path, old, lambda x: -1.0 if new.calls else np.nan)
    script(path, new, np.exp)
    for call in old.calls:
        assert call().value == -1
    assert_equal(script(path, None, np.exp, verifies=False)[1][1], np.exp(DESIGN))


@pytest.mark.parametrize("is_written", [False, True])
def test_a_kill_during_a_write_neither_loses_a_run_nor_undoes_a_deletion(
    path, is_written, monkeypatch
):
    def append(self, entries, original=Checkpoint.append):
        is_struck = any("row" in entry for entry in entries)
        if is_written or not is_struck:
            original(self, entries)
        if is_struck:
            raise Gone

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "append", append)
        script(path, Workers(), design=DESIGN[:1])
    if is_written:
        time.sleep(0.02)  # The clock of a file system has ticks.
        delete(path, '"row": 0')
    assert script(path, design=DESIGN[:1], verifies=False)[0] == [1] * is_written


def test_deleted_failed_and_torn_runs_are_done_again(path):
    """Ctrl-C may be what made a run fail."""
    script(path, Workers(2), lambda x: np.nan if x == 3 else x**2)
    delete(path, '"row": 1')
    (torn,) = [file for file in path.parent.glob("*/*") if "25.0" in file.read_text()]
    torn.write_text("[[5.0], [2")
    assert script(path, verifies=False)[0] == [2, 3, 5]


def test_a_worker_that_cannot_reach_the_folder_goes_on(path):
    def unmounted(x):
        for folder in path.parent.glob("*.inbox"):
            shutil.rmtree(folder)
        return x**2

    assert_equal(script(path, Workers(), unmounted), script(None))
    assert list(path.parent.iterdir()) == [path]
