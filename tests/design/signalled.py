"""Scripts that get real signals. Each is forked from this one, and prints how it has ended."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import openturns as ot

import otpoincare as otp
from otpoincare.design.runner import ModelRunner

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
        return sorted(json.loads(line)["value"][0] for line in path.read_text().splitlines()[2:])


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


SCRIPTS = {
    "serial": lambda: kept(function(struck)),
    "gradient": lambda: kept(function(lambda x: [x[0]], lambda x: [struck(x)])),
    "composed": lambda: kept(ot.ComposedFunction(function(struck), function(lambda x: [x[0]]))),
    "nested": lambda: kept(function(lambda x: function(later)(x))),
    "threads": lambda: kept(function(struck), ThreadPoolExecutor(1)),
    "processes": lambda: kept(function(struck), ProcessPoolExecutor(1, FORK)),
    "outside solver": lambda: kept(function(outside_solver), ThreadPoolExecutor(1)),
    "afterwards": after_overlapping_threads,
    "fit": in_the_fit,
    "own handler": with_a_handler_of_its_own,
    "second script": beside_a_running_script,
}


def play(name):
    os.setpgrp()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    watch = threading.Timer(90, os.killpg, [0, signal.SIGKILL])
    watch.daemon = True
    watch.start()
    print(json.dumps({name: SCRIPTS[name]()}), flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        script = FORK.Process(target=play, args=[name])
        script.start()
        script.join()
