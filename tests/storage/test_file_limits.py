"""Small edited files that would take gigabytes or never load, and the laws that need stand-ins."""

import io
import json
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openturns as ot
import psutil
import pytest
from numpy.testing import assert_allclose, assert_equal

from benchmarks.law_catalogue import LAWS, MARGINALS, Ramp
from otpoincare.core.record import Record
from otpoincare.storage.archive import load, save
from otpoincare.storage.openturns_xml import write_study

RESULT = Path(__file__).parent / "files/version2/affine.otp"
LOADER = """
import resource, sys, otpoincare as otp, psutil
room = psutil.Process().memory_info().vms + 300_000_000
resource.setrlimit(resource.RLIMIT_AS, (room, room))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        otp.PoincareResult.Load(path)
        print("loaded")
    except ValueError as error:
        print(repr(error))
"""


@dataclass(frozen=True, eq=False)
class Crate(Record):
    content: object


def entry(kind, **fields):
    return {"kind": kind, "fields": fields}


def law(recipe, *arguments):
    return entry("distribution", recipe=recipe, arguments=arguments, description=["x"])


def array(values):
    member = io.BytesIO()
    np.save(member, values)
    return member.getvalue()


def chain(count, width):
    """Mixtures that each hold the one before, `width` times."""
    links = [law("Mixture", [{"object": k}] * width, [1.0] * width) for k in range(count)]
    return [law("IndependentCopula", 1.0), *links]


def composite(old, new):
    text = write_study(ot.Distribution(MARGINALS["composite"]()))
    assert old in text
    return [law("xml", text.replace(old, new), [[0.5]], [[0.7]])]


def doubled_function():
    function = ot.Function(ot.SymbolicFunction("x", "x"))
    links = "".join(
        f'<object id="{k + 1}"><object id="{k}" /><object id="{k}" /></object>'
        for k in range(1000, 1050)
    )
    return [
        entry("function", xml=write_study(function).replace("</openturns", links + "</openturns"))
    ]


A = {"array": "a"}
#: For each edit: its entries, of which the last is the root; the array `A`; what the refusal says.
EDITS = {
    "compressed": lambda: ([law("Histogram", 0.0, A, A)], np.zeros(10**7), "unpacks to 80 MB"),
    "listed often": lambda: ([law("Histogram", *[A] * 300)], np.zeros(10**6), "every repeat"),
    "no columns": lambda: ([law("NormalCopula", A)], np.zeros((10**9, 0)), "every repeat"),
    "many values": lambda: ([law("Mixture", [[]] * 10**6)], 0, "manifest parses to"),
    "dimension": lambda: ([law("IndependentCopula", 3e7)], 0, "dimension 30,000,000"),
    "size as a matrix": lambda: ([law("NormalCopula", 30_000)], 0, "cannot rebuild"),
    "permutations": lambda: (
        [law("parameters", "KPermutationsDistribution", A)],
        [3e8, 3e8],
        "dimension 300,000,000",
    ),
    "table": lambda: ([law("parameters", "ZipfMandelbrot", A)], [1e9, 0, 1], "8,000 MB"),
    "doubling": lambda: (chain(25, 2), 0, "every repeat"),
    "deep entries": lambda: (chain(2000, 1), 0, "nested more than 100"),
    "degree": lambda: ([entry("polynomials", exponents=A)], [[10**9]], "exponents 1,000,000,000"),
    "chaos": lambda: ([entry("chaos", degree=40, origin=A)], np.zeros(30), "every repeat"),
    "while": lambda: (composite("x^2", "WHILE (1) {x}; x^2"), 0, "a loop"),
    "repeat": lambda: (composite("x^2", "repeat x until (0); x^2"), 0, "a loop"),
    "vector": lambda: (composite("x^2", "var v[900000000] := [1]; x^2"), 0, "a vector"),
    "xml size": lambda: (composite('size="3"', 'size="900000000"'), 0, "size of 900,000,000"),
    "xml repeats": lambda: (doubled_function(), 0, "100 repeats"),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    """What a child process, with its memory and time capped, makes of each file."""
    if not psutil.LINUX:
        pytest.skip("Only Linux enforces RLIMIT_AS.")
    folder, expected = tmp_path_factory.mktemp("edited"), {}
    for name, edit in EDITS.items():
        objects, values, expected[name] = edit()
        manifest = {"format": "otpoincare", "version": 2, "root": {"object": len(objects) - 1}}
        with zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("manifest.json", json.dumps(manifest | {"objects": objects}))
            archive.writestr("a", array(values))
    with zipfile.ZipFile(folder / "deep lists", "w") as archive:
        archive.writestr("manifest.json", "[" * 10**5)
    expected |= {"deep lists": "nested more than 100", RESULT: "loaded"}
    command = [sys.executable, "-c", LOADER, *(folder / name for name in expected)]
    lines = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.splitlines()
    return list(zip(expected.values(), lines, strict=True))


def test_files_past_the_limits_are_refused_by_name(refusals):
    assert [(reason, line) for reason, line in refusals if reason not in line] == []


def test_what_compresses_too_well_still_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr("otpoincare.storage.limits._LEAST_ALLOWANCE", 0)
    save(Crate(np.zeros(10**5)), tmp_path / "zeros.otp")
    assert_equal(load(tmp_path / "zeros.otp", Crate).content, np.zeros(10**5))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: (np.zeros(10**4),) * 10**4, "not saved.*every repeat"),
        (lambda: ot.IndependentCopula(6_000), "not saved.*dimension 6,000"),
        (lambda: ot.SymbolicFunction("x", "for (var i := 0; i < 2; i += 1) {x}"), "a loop"),
    ],
)
def test_what_would_be_refused_is_not_saved(build, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        save(Crate(build()), tmp_path / "result.otp")
    assert not list(tmp_path.iterdir())


def reloaded(distribution, folder):
    save(Crate(distribution), folder / "law.otp")
    return load(folder / "law.otp", Crate).content


@pytest.mark.parametrize("name", ["scipy poisson", "few atoms", "MinCopula", "Bernstein"])
def test_laws_that_come_back_exactly(name, tmp_path):
    original = LAWS[name]()
    points = original.getSample(10)
    copy = reloaded(original, tmp_path)
    assert_allclose(copy.computeCDF(points), original.computeCDF(points), atol=1e-13)


class Gapped(Ramp):
    """Uniform on (0, 0.2) and on (0.7, 1)."""

    def computeCDF(self, point):
        return 2 * (min(max(point[0], 0.0), 0.2) + min(max(point[0] - 0.7, 0.0), 0.3))


def test_a_python_law_with_a_gap_is_tabulated(tmp_path):
    original, points = ot.Distribution(Gapped(1)), np.linspace(0, 1, 999)[:, None]
    copy = reloaded(original, tmp_path)
    assert_allclose(copy.computeCDF(points), original.computeCDF(points), atol=2e-5)


def test_a_python_vector_keeps_its_marginals_and_its_dependence(tmp_path, caplog):
    copy = reloaded(LAWS["python sampler"](), tmp_path)
    assert copy.getMarginal(1).computeCDF(0.5) == pytest.approx(0.25, abs=1e-5)
    assert copy.computeCDF([0.3, 0.6]) == pytest.approx(0.27, abs=0.01)
    assert "empirical copula" in caplog.text
