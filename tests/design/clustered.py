"""A script on a Dask cluster whose workers never see it. It prints what each study gave."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import openturns as ot
from distributed import Client, LocalCluster

import otpoincare as otp
from otpoincare.core.tasks import map_tasks
from otpoincare.design.runner import ModelRunner

DESIGN = np.arange(12.0)[:, None]
SCALE = 1.0


def scaled(x):
    return [SCALE * x[0]]


class Shifted(ot.OpenTURNSPythonFunction):
    def _exec(self, x):
        return [scaled(x)[0] + OFFSETS["load"]]


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)


def failing(x):
    """Row 0 raises once the four other threads are busy. They end after it."""
    if x[0] == 0:
        while len(list(Path().glob("started*"))) < 4:
            time.sleep(0.01)
        Path("raised").touch()
        raise OSError("no licence")
    Path(f"started{x[0]}").touch()
    wait_for("raised")
    time.sleep(0.5)
    return [x[0]]


def struck(x):
    if x[0] == 2:
        os.kill(SCRIPT, signal.SIGINT)
    return [x[0]]


def values(model, design, *errors):
    runner = ModelRunner(model, ot.Normal())
    with suppress(*errors):
        runner.run(design, executor=executor)
    return runner.finished()[1].ravel().tolist()


def message(model):
    try:
        values(model, DESIGN[:1])
    except Exception as error:
        return str(error)


def stop_without_workers():
    def stop():
        if algo.getInputSample().getSize() >= 4 and worker.poll() is None:
            worker.kill()
            worker.wait()
            return False
        return worker.poll() is not None

    model = ot.PythonFunction(1, 1, lambda x: time.sleep(0.2) or [x[0]])
    algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(), 40)
    algo.setExecutor(executor)
    algo.setStopCallback(stop)
    algo.run()
    return algo.getResult().isStopped()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    SCALE, OFFSETS, SCRIPT = 1000.0, {"load": 5.0}, os.getpid()
    DATABASE = sqlite3.connect(":memory:")
    options = {"host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--nthreads=5", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        worker = subprocess.Popen([*command, "--dashboard-address=127.0.0.1:0"])
        try:
            client.wait_for_workers(1, timeout=60)
            executor = client.get_executor()
            found = {
                "global": values(ot.PythonFunction(1, 1, scaled), DESIGN[:3]),
                "class": values(Shifted(1, 1), DESIGN[:3]),
                "connection": message(ot.PythonFunction(1, 1, lambda x: [DATABASE.total_changes])),
                "error": values(ot.PythonFunction(1, 1, failing), DESIGN, RuntimeError),
                "started": sorted(float(path.name[7:]) for path in Path().glob("started*")),
            }
            try:
                runner = ModelRunner(ot.PythonFunction(1, 1, struck), ot.Normal())
                runner.run(DESIGN[:3], executor=executor)
            except KeyboardInterrupt:
                found["interrupted"] = runner.finished_rows()
            found["stopped"] = stop_without_workers()
            found["sums"] = map_tasks(abs, [-1, -2], executor)
            print(json.dumps(found))
        finally:
            worker.kill()
