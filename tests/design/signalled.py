"""Scripts that get real signals. Each prints how it has ended.

They mostly wait, so all are forked from this one at once, and imports are paid once.
"""

import json
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np
import openturns as ot

import otpoincare as otp
from otpoincare.core.tasks import map_tasks
from otpoincare.design.runner import ModelRunner
from otpoincare.design.sampling import latin_hypercube

FORK = multiprocessing.get_context("fork")
DESIGN = np.arange(6.0)[:, None]


def ctrl_c():
    """As from a terminal, to the script and its workers, at the very start of a wait."""
    os.killpg(0, signal.SIGINT)
    time.sleep(0.3)


def struck(x):
    if x[0] == 3:
        ctrl_c()
    return [x[0]]


def later(x):
    time.sleep(0.2 * (x[0] == 3))
    return struck(x)


def outside_solver(x):
    """Ctrl-C kills the program, and the model takes that for a failed run."""
    command = "kill -INT 0; sleep 9" if x[0] == 3 else "true"
    return [np.nan if subprocess.run(["sh", "-c", command]).returncode else x[0]]


def kept(model, pool=None):
    """The values in the checkpoint after Ctrl-C."""
    runner, path = ModelRunner(model, ot.Normal()), Path(f"{os.getpid()}.jsonl")
    try:
        with pool or nullcontext():
            runner.run(DESIGN[:4], executor=pool, checkpoint=path)
    except KeyboardInterrupt:
        entries = map(json.loads, path.read_text().splitlines())
        return sorted(entry["value"][0] for entry in entries if "row" in entry)


def function(value, gradient=None):
    return ot.PythonFunction(1, 1, value, gradient=gradient)


def is_interrupted(action):
    try:
        action()
    except KeyboardInterrupt:
        return True


def after_overlapping_threads():
    """The call that starts first ends first, so the other puts OpenTURNS' handler back."""
    model = function(lambda x: time.sleep(0.05) or [x[0]])
    with ThreadPoolExecutor(2) as pool:
        ModelRunner(model, ot.Normal()).run(DESIGN[:2], executor=pool)
    return is_interrupted(ctrl_c)


def in_the_fit():
    def fit(features, values):
        function(lambda x: time.sleep(0.2) or ctrl_c())([0.0])

    algo = otp.PoincareAlgorithm.FromModel(ot.SymbolicFunction("x", "x"), ot.Normal(), 8)
    algo.setProfile(otp.OpenTURNSProfile(fit))
    return is_interrupted(algo.run) and algo.getOutputSample().getSize()


def with_a_handler_of_its_own():
    signals = []
    signal.signal(signal.SIGINT, lambda number, frame: signals.append(number))
    runner = ModelRunner(function(struck), ot.Normal())
    with ThreadPoolExecutor(1) as pool:
        runner.run(DESIGN, executor=pool)
    return [len(signals), len(runner.finished_rows())]


def beside_a_running_script():
    has_started, may_end = FORK.Event(), FORK.Event()

    def run(value):
        runner = ModelRunner(function(value), ot.Normal())
        runner.run(DESIGN, checkpoint="shared.jsonl")

    first = FORK.Process(target=run, args=[lambda x: [has_started.set() or may_end.wait(30)]])
    first.start()
    has_started.wait(30)
    try:
        run(lambda x: [7.0])
    except ValueError as error:
        may_end.set()
        first.join()
        return ["in use by another script" in str(error), first.exitcode]


def loaded(x):
    return [LOAD * x[0]]


def with_a_pool_that_is_used_again():
    global DATABASE, LOAD

    def value(model):
        runner = ModelRunner(function(model), ot.Normal())
        runner.run([[2.0]], executor=pool)
        return runner.finished()[1][0, 0]

    DATABASE, found = sqlite3.connect(":memory:"), {}
    with ProcessPoolExecutor(1, FORK) as pool:
        for LOAD in (1, 1000):
            found[LOAD] = value(loaded)
        return found | {"inherited": value(lambda x: [x[0] * (DATABASE is not None)])}


def killed_and_resumed():
    def run(limit):
        def solver(x):
            if len(calls) == limit:
                os.kill(os.getpid(), signal.SIGKILL)
            calls.append(x)
            return [x[0] ** 2]

        runner = ModelRunner(function(solver, lambda x: [[2 * x[0]]]), ot.Normal())
        runner.run(design, checkpoint="killed.jsonl")
        return runner.finished()[1]

    design, calls = latin_hypercube(ot.Normal(), 9), []
    first = FORK.Process(target=run, args=[4])
    first.start()
    first.join()
    error = abs(run(99) - design**2).max()
    return [first.exitcode, len(calls), error]


def with_a_killed_dask_worker():
    from benchmarks.interruptions import started_executor

    def solver(x):
        time.sleep(0.1)
        if x[0] == 6 and not Path("tombstone").exists():
            Path("tombstone").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        with Path("calls").open("a") as file:
            print(int(x[0]), file=file)
        return [x[0] ** 2]

    runner = ModelRunner(function(solver, lambda x: [[2 * x[0]]]), ot.Normal())
    with started_executor("dask", Path.cwd()) as executor:
        draws = map_tasks(os.urandom, [16] * 4, executor)
        runner.run(np.arange(10.0)[:, None], executor=executor)
    return {
        "draws": len(set(draws)),
        "runs": [part.ravel().tolist() for part in runner.finished()],
        "was killed": Path("tombstone").exists(),
        "calls": list(map(int, Path("calls").read_text().split())),
    }


def campaign(ending, executor, seed):
    from benchmarks import interruptions

    verdict = interruptions.campaign(ending, executor, seed)
    return [len(verdict.lost), int(verdict.wrong), verdict.has_crashed]


SCRIPTS = {
    "serial": lambda: kept(function(struck)),
    "gradient": lambda: kept(function(lambda x: [x[0]], lambda x: [struck(x)])),
    "adjoint in a formula": lambda: kept(
        ot.ComposedFunction(
            ot.SymbolicFunction("u", "u"), function(lambda x: [x[0]], lambda x: [struck(x)])
        )
    ),
    "composed": lambda: kept(ot.ComposedFunction(function(struck), function(lambda x: [x[0]]))),
    "nested": lambda: kept(function(lambda x: function(later)(x))),
    "threads": lambda: kept(function(struck), ThreadPoolExecutor(1)),
    "processes": lambda: kept(function(struck), ProcessPoolExecutor(1, FORK)),
    "outside solver": lambda: kept(function(outside_solver), ThreadPoolExecutor(1)),
    "afterwards": after_overlapping_threads,
    "fit": in_the_fit,
    "own handler": with_a_handler_of_its_own,
    "second script": beside_a_running_script,
    "reused pool": with_a_pool_that_is_used_again,
    "killed": killed_and_resumed,
    "killed dask worker": with_a_killed_dask_worker,
    "SIGINT threads": partial(campaign, "SIGINT", "threads", 5),
    "exception processes": partial(campaign, "exception", "processes", 6),
    "SIGKILL processes": partial(campaign, "SIGKILL", "processes", 7),
    "lost worker processes": partial(campaign, "lost worker", "processes", 8),
}


def play(name):
    os.setpgrp()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    watch = threading.Timer(90, os.killpg, [0, signal.SIGKILL])
    watch.daemon = True
    watch.start()
    os.write(1, f"{json.dumps({name: SCRIPTS[name]()})}\n".encode())


if __name__ == "__main__":
    with suppress(ImportError):
        import benchmarks.interruptions  # noqa: F401
    for name in SCRIPTS:
        FORK.Process(target=play, args=[name]).start()
