"""What can fail without runs fails before the first, and what cannot fit in memory is refused."""

import subprocess
import sys

import numpy as np
import openturns as ot
import psutil
import pytest

import otpoincare as otp
from otpoincare.core import memory

CUBE = ot.JointDistribution([ot.Uniform()] * 2)


class Unsampled(ot.PythonDistribution):
    """Its quantiles are enough for a design, and no more."""

    def getRange(self):
        return ot.Interval(0.0, 1.0)

    def computeQuantile(self, level, tail=False):
        return [level]

    def computeScalarQuantile(self, level, tail=False):
        return 1 - level if tail else level


@pytest.mark.parametrize("build", [otp.PoincareAlgorithm, otp.SequentialPoincareAlgorithm])
@pytest.mark.parametrize(
    ("law", "space", "message"),
    [
        (ot.JointDistribution([ot.Distribution(Unsampled()), ot.Normal()]), None, "computeCDF"),
        (ot.JointDistribution([ot.Bernoulli(), ot.Dirac()]), None, "3 distinct points"),
        (CUBE, ot.Basis([ot.SymbolicFunction(["a", "b"], ["log(a)"])]), "Term 0 of the basis"),
        (
            CUBE,
            otp.PolynomialFeatures(factory=ot.OrthogonalProductPolynomialFactory([ot.Normal()])),
            "one family for each",
        ),
    ],
)
def test_no_run_is_spent_on_a_fit_that_must_fail(build, law, space, message):
    calls = []
    model = ot.PythonFunction(2, 1, lambda x: [calls.append(x) or 0.0])
    algorithm = build.FromModel(model, law, 10)
    algorithm.setFeatureSpace(space)
    with pytest.raises((ValueError, RuntimeError), match=message):
        algorithm.run()
    assert not calls


CAPPED = """
import resource, numpy as np, openturns as ot, otpoincare as otp
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
def model(d, q=1): return ot.PythonFunction(d, q, lambda x: [0.0] * q)
def cube(d): return ot.JointDistribution([ot.Uniform()] * d)
def large_basis():
    algorithm = otp.PoincareAlgorithm.FromModel(model(170), cube(170), 5)
    algorithm.setFeatureSpace(otp.PolynomialFeatures(2))
    algorithm.run()
for job in (
    lambda: otp.PoincareAlgorithm.FromModel(model(5000), cube(5000), 10**6),
    lambda: otp.PoincareAlgorithm.FromModel(model(100, 500), cube(100), 10**4),
    lambda: otp.SequentialPoincareAlgorithm(model(100), cube(100), 10**6),
    lambda: otp.PoincareAlgorithm(np.broadcast_to(0.0, (10**6, 5000)), np.zeros(10**6)),
    lambda: otp.FeatureExperiment(cube(30), 10**6),
    large_basis,
):
    try:
        job()
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux enforces RLIMIT_AS.")
def test_jobs_beyond_a_limit_on_the_process_are_refused():
    child = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, timeout=60)
    lines = child.stdout.decode().splitlines()
    needs = [float(line.partition("at least ")[2].partition(" GB")[0]) for line in lines]
    assert needs == [440, 16.1, 8.8, 80, 4.8, 3.46], child.stderr.decode()


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux has control groups.")
@pytest.mark.parametrize(
    ("membership", "limited"),
    [
        ("0::/job/step", "job/memory.max"),
        ("3:cpu:/\n2:memory:/job/step", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_a_control_group_counts(membership, limited, tmp_path, monkeypatch):
    files = {"cgroup": membership, "job/step/memory.max": "max\n", limited: "1000000000\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    with pytest.raises(ValueError, match=r"1\.6 GB .* container or job"):
        otp.PoincareAlgorithm(np.broadcast_to(0.0, (10**6, 100)), np.zeros(10**6))
