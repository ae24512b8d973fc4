"""Real signals, process pools and a Dask cluster, each in a child process."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import openturns as ot
import pytest

import otpoincare as otp

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="These tests fork and signal.")

HERE = Path(__file__).parent
#: The values in the checkpoint, or what else the script prints. A thread cannot be interrupted.
ENDINGS = {
    "serial": [0, 1, 2],
    "gradient": [0, 1, 2],
    "adjoint in a formula": [0, 1, 2],
    "composed": [0, 1, 2],
    "nested": [0, 1, 2],
    "threads": [0, 1, 2, 3],
    "processes": [0, 1, 2],
    "outside solver": [0, 1, 2],
    "afterwards": True,
    "fit": 8,
    "own handler": [1, 6],
    "second script": [True, 0],
}


def printed(folder, script):
    """The JSON objects that a script prints, merged."""
    paths = [str(HERE.parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, script]
    process = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, timeout=200
    )
    return {k: v for line in process.stdout.splitlines() for k, v in json.loads(line).items()}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return printed(tmp_path_factory.mktemp("signalled"), HERE / "signalled.py")


def test_ctrl_c_is_a_keyboard_interrupt_that_keeps_the_finished_runs(found):
    assert {name: found.get(name) for name in ENDINGS} == ENDINGS


def test_a_killed_script_repeats_no_finished_run(found):
    code, calls, error = found["killed"]
    assert code == -signal.SIGKILL
    # Five runs are missing, and one is repeated as a check.
    assert calls == 6 and error < 1e-15


def test_a_pool_that_is_used_again_sees_the_present_globals(found):
    assert found["reused pool"] == {"1": 2, "1000": 2000, "inherited": 2}


def test_a_dask_cluster_survives_a_killed_worker(found):
    pytest.importorskip("distributed")
    study, rows = found["killed dask worker"], list(range(10))
    assert study["draws"] == 4
    assert study["runs"] == [rows, [x**2 for x in rows], [2 * x for x in rows]]
    assert study["was killed"]
    # Only a result still on its way out of the killed worker may be computed again.
    assert sorted(set(study["calls"])) == rows
    assert len(study["calls"]) <= 11


def test_campaigns_that_end_at_a_random_moment_resume(found):
    pytest.importorskip("distributed")
    assert found["SIGINT threads"] == found["exception processes"] == [0, 0, False]
    for case in ("SIGKILL processes", "lost worker processes"):
        # A kill may catch each of the two workers before it has written its answer.
        assert found[case][0] <= 2 and found[case][1:] == [0, False]


@pytest.mark.parametrize("space", [otp.FlowFeatures(), otp.LevelSetFeatures()])
def test_networks_are_not_trained_in_a_forked_pool(space, true_error):
    """JAX would deadlock there. The model runs in the pool, and is one that needs no training."""
    pytest.importorskip("jax")

    class Pool(ProcessPoolExecutor):
        calls = 0

        def submit(self, call):
            self.calls += 1
            return super().submit(call)

    model = ot.SymbolicFunction(["a", "b"], ["(a + b)^2"])
    algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(2), 10)
    algo.setFeatureSpace(space)
    algo.setFeatureDimension(1)
    algo.setProfile(otp.ChaosProfile(2))
    with Pool(1, get_context("fork")) as pool:
        algo.setExecutor(pool)
        algo.run()
    assert pool.calls == 10
    assert true_error(algo.getResult(), model, ot.Normal(2)) < 1e-6


def test_a_dask_cluster_whose_workers_lack_the_script(tmp_path):
    pytest.importorskip("distributed")
    found = printed(tmp_path, HERE / "clustered.py")
    assert found["global"] == [0, 1000, 2000]
    assert found["class"] == [5, 1005, 2005]
    assert "cannot be sent to the workers" in found["connection"]
    assert "sqlite3.Connection" in found["connection"]
    assert found["error"] == found["started"]
    assert 4 <= len(found["started"]) < 11
    assert found["interrupted"] == [0, 1, 2]
    assert found["stopped"]
    assert found["sums"] == [1, 2]
