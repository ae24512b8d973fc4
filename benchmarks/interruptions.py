"""Campaigns that are ended at a random moment and then resumed: is any finished run lost, or wrong?

    python -m benchmarks.interruptions [count]

Each script is a real process that gets real signals. It is forked from this one, so that imports
are paid once. The model keeps its own log, which is the only witness of what it has finished.
"""

import logging
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import dask
import distributed
import numpy as np
import openturns as ot

import otpoincare as otp

SIZE, WORKERS = 9, 2
#: The shortest and the longest run, in seconds.
DURATIONS = 0.1, 0.2
EXECUTORS = ("serial", "threads", "processes", "dask")
#: How a campaign ends, where it runs, and how often in 40 campaigns.
PLAN = {
    **{("SIGINT", name): 3 for name in EXECUTORS},
    **{("SIGKILL", name): 3 for name in EXECUTORS},
    **{("exception", name): 2 for name in EXECUTORS},
    **{("lost worker", name): 4 for name in EXECUTORS[2:]},
}
#: The exit codes of a script, beside 0 and those of signals.
INTERRUPTED, FAILED = 2, 3
FORK = multiprocessing.get_context("fork")


class Event(NamedTuple):
    kind: str
    point: str
    time: float
    pid: int


class Verdict(NamedTuple):
    """What became of the runs that the model finished before the script was gone."""

    finished: int
    #: For each lost run, the seconds from its end to the accident. They are negative if a
    #: dying worker still finished the run.
    lost: list[float]
    wrong: int
    has_crashed: bool
    #: How many of the lost runs were only repeated, to check the model, as no other was stored.
    checks: int


@dataclass(frozen=True)
class Solver:
    """sin(a) + b², which takes its time, and raises once if it finds a file named "fail"."""

    folder: Path
    log: str
    has_gradient: bool

    def value(self, point: ot.Point) -> list[float]:
        a, b = point
        self._note("start", a)
        time.sleep(random.Random(a).uniform(*DURATIONS))
        with suppress(FileNotFoundError):
            (self.folder / "fail").unlink()
            raise OSError("The licence server does not answer.")
        value = [np.sin(a) + b**2]
        if not self.has_gradient:
            self._note("end", a)
        return value

    def gradient(self, point: ot.Point) -> list[list[float]]:
        a, b = point
        time.sleep(DURATIONS[0] / 2)
        gradient = [[np.cos(a)], [2 * b]]
        self._note("end", a)
        return gradient

    def events(self, kind: str) -> list[Event]:
        path = self.folder / self.log
        lines = map(str.split, path.read_text().split("\n")[:-1] if path.exists() else [])
        return [Event(k, x, float(t), int(pid)) for k, x, t, pid in lines if k == kind]

    def _note(self, kind: str, a: float) -> None:
        with (self.folder / self.log).open("a") as file:
            file.write(f"{kind} {a!r} {time.monotonic()} {os.getpid()}\n")


@contextmanager
def started_executor(name: str, folder: Path) -> Iterator[Executor | None]:
    if name == "serial":
        yield None
    elif name == "dask":
        dask.config.set({"distributed.worker.multiprocessing-method": "fork"})
        options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
        options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        with (
            distributed.LocalCluster(n_workers=WORKERS, threads_per_worker=1, **options) as cluster,
            distributed.Client(cluster) as client,
        ):
            yield client.get_executor()
    else:
        is_threaded = name == "threads"
        pool = ThreadPoolExecutor(WORKERS) if is_threaded else ProcessPoolExecutor(WORKERS, FORK)
        with pool:
            yield pool


def _script(solver: Solver, executor: str, seed: int) -> None:
    """The user's script, in a process group of its own. Its fit is the cheapest there is."""
    os.setpgrp()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (solver.folder / "errors").open("a") as errors:
        os.dup2(errors.fileno(), sys.stderr.fileno())
    ot.RandomGenerator.SetSeed(seed)
    gradient = solver.gradient if solver.has_gradient else None
    model = ot.PythonFunction(2, 1, solver.value, gradient=gradient)
    algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(2), SIZE)
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(2)
    algo.setRefinement("None")
    algo.setProfile(otp.ChaosProfile(1))
    algo.setCheckpointPath(solver.folder / "runs.jsonl")
    try:
        with started_executor(executor, solver.folder) as pool:
            algo.setExecutor(pool)
            algo.run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except RuntimeError:
        logging.exception("The script failed.")
        sys.exit(FAILED)
    runs = algo.getInputSample(), algo.getOutputSample(), algo.getGradientSample()
    np.save(solver.folder / "runs.npy", np.hstack(runs))


@contextmanager
def _launched(solver: Solver, executor: str, seed: int) -> Iterator[multiprocessing.Process]:
    script = FORK.Process(target=_script, args=(solver, executor, seed))
    script.start()
    try:
        yield script
        deadline = time.monotonic() + 60
        while script.is_alive() and time.monotonic() < deadline:
            time.sleep(0.01)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)
        script.join()


def _strike(ending: str, script: multiprocessing.Process, solver: Solver, seed: int) -> float:
    """End the script at a random moment after a random run has started, and give that moment."""
    rng = random.Random(seed)
    count = rng.randint(1, SIZE - WORKERS)
    while script.is_alive() and len(solver.events("start")) < count:
        time.sleep(0.01)
    time.sleep(rng.uniform(0, DURATIONS[1]))
    if ending == "exception":
        (solver.folder / "fail").touch()
    elif ending == "lost worker":
        os.kill(rng.choice(solver.events("start")).pid, signal.SIGKILL)
    else:
        # A terminal signals the workers too, and a notebook only the script.
        is_alone = ending == "SIGINT" and rng.random() < 0.5
        (os.kill if is_alone else os.killpg)(script.pid, getattr(signal, ending))
    return time.monotonic()


def campaign(ending: str, executor: str, seed: int) -> Verdict:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first, second = (Solver(folder, log, seed % 2 == 1) for log in ("first", "second"))
        with _launched(first, executor, seed) as script:
            moment = _strike(ending, script, first, seed)
        # Dask outlives the loss of a worker.
        lost_worker = 0 if executor == "dask" else FAILED
        codes = {"SIGINT": INTERRUPTED, "SIGKILL": -signal.SIGKILL, "exception": FAILED}
        has_stored = '"row"' in (folder / "runs.jsonl").read_text()
        inboxed = [file.read_text() for file in folder.glob("*.inbox/*")]
        (folder / "fail").unlink(missing_ok=True)
        with _launched(second, executor, seed) as resumed:
            pass
        has_crashed = (script.exitcode, resumed.exitcode) != (codes.get(ending, lost_worker), 0)
        if has_crashed:
            print(ending, executor, seed, script.exitcode, resumed.exitcode, file=sys.stderr)
            print((folder / "errors").read_text()[-2000:], file=sys.stderr)
        # A resumed script first repeats one stored run, to check that the model is the same.
        ends = first.events("end")
        starts = first.events("start") + second.events("start")[has_stored:]
        lost = [
            moment - end.time
            for end in ends
            if any(start.point == end.point and start.time > end.time for start in starts)
        ]
        wrong = _count_wrong(folder / "runs.npy", first.has_gradient)
        opening = [] if has_stored else second.events("start")[:1]
        checks = sum(start.point in text for start in opening for text in inboxed)
        return Verdict(len(ends), lost, wrong, has_crashed, checks)


def _count_wrong(path: Path, has_gradient: bool) -> int:
    """The runs of the resumed campaign that are missing, or differ from the formula."""
    if not path.exists():
        return SIZE
    runs = np.load(path)
    a, b = runs[:, :2].T
    slopes = np.array([np.cos(a), 2 * b]) * (1.0 if has_gradient else np.nan)
    truth = np.column_stack([np.sin(a) + b**2, *slopes])
    return SIZE - np.isclose(runs[:, 2:], truth, rtol=1e-13, equal_nan=True).all(axis=1).sum()


def main(count: int) -> None:
    verdicts: dict[tuple[str, str], list[Verdict]] = {}
    for seed, case in enumerate(islice(cycle(Counter(PLAN).elements()), count)):
        verdicts.setdefault(case, []).append(campaign(*case, seed))
    print("Ending       Executor   Campaigns  Finished  Lost  Checks  Wrong  Crashes  Ages, ms")
    for (ending, executor), group in verdicts.items():
        finished, lost, wrong, crashes, checks = zip(*group, strict=True)
        ages = sorted(round(1000 * age) for ages in lost for age in ages)
        print(
            f"{ending:12} {executor:10} {len(group):9} {sum(finished):9} {len(ages):5} "
            f"{sum(checks):7} {sum(wrong):6} {sum(crashes):8}  {ages}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
