"""Files that released versions wrote must open, whole, in every later one.

Each folder of ``files`` is a format version. Beside its results, ``figures.json`` holds what the
writing version computed from them. Never write these files again. ``write_files.py`` adds new ones.
"""

import inspect
import json
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import otpoincare as otp
from otpoincare.storage import version1
from otpoincare.storage.archive import VERSION
from tests.storage import extensions
from tests.storage.figures import figures, load
from tests.storage.write_files import lacking

FILES = sorted((Path(__file__).parent / "files").glob("*/*.otp"))
FIRST = Path(__file__).parent / "files/version1"
FIRST_EXPECTED = json.loads((FIRST / "expected.json").read_text())
each_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}/{p.stem}")


def objects(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))["objects"]


def test_there_are_files():
    assert {path.parent.name for path in FILES} == {"version1", "version2"}


@pytest.mark.parametrize("folder", list(FIRST.parent.glob(f"version{VERSION}")))
def test_the_files_use_every_row_of_the_schema(folder):
    assert not lacking(map(load, folder.glob("*.otp")))


def test_the_files_hold_every_record_of_version_1():
    held = {entry.get("record") for path in FIRST.glob("*.otp") for entry in objects(path)}
    # Only millions of derivatives are deferred. Their record has the fields of plain runs.
    assert version1._RECORDS.keys() - held == {"DeferredRuns"}


@each_file
def test_a_released_file_offers_what_it_did(path):
    expected = json.loads((path.parent / "figures.json").read_text())[path.stem]
    result = load(path)
    found = figures(result)
    for name, value in expected.items():
        if np.array(value).dtype.kind == "U":
            assert found[name] == value
        else:
            np.testing.assert_allclose(found[name], value, rtol=1e-6, atol=1e-13, err_msg=name)
    assert result._reduction.features.description in " ".join(str(result).split())


@each_file
def test_a_released_file_is_saved_again_whole_and_names_no_class(path, tmp_path):
    result, copy = load(path), tmp_path / path.name
    result.save(copy)
    np.testing.assert_equal(figures(load(copy)), figures(result))
    assert str(load(copy)) == str(result)

    modules = [module for name, module in sys.modules.items() if name.startswith("otpoincare.")]
    classes = {item for m in modules for item in vars(m).values() if inspect.isclass(item)}
    ours = {cls.__name__ for cls in classes if cls.__module__.startswith("otpoincare.")}
    entries = objects(copy)
    for entry in entries:
        if entry["kind"] == "extension":
            assert getattr(extensions, entry["fields"].pop("name"))
    assert "AffineMap" in ours
    assert not ours & set(re.findall(r'"(\w+)"', json.dumps(entries)))


@pytest.mark.parametrize("name", FIRST_EXPECTED)
def test_a_released_file_opens_whole(name):
    expected = FIRST_EXPECTED[name]
    result, points = otp.PoincareResult.Load(FIRST / f"{name}.otp"), expected["points"]
    metamodel = result.getMetaModel()
    found = {
        "values": metamodel(points),
        "gradient": metamodel.gradient(points[0]),
        "upper": result.computePredictionInterval(points)[1],
        "error": result.getRelativeError(),
        "mean": result.getDistribution().getMean(),
    }
    for label, value in found.items():
        np.testing.assert_allclose(value, expected[label], rtol=1e-6, err_msg=label)
    assert list(metamodel.getInputDescription()) == expected["names"]
    assert result.getValidation().getOutputSample().getSize() == expected["size"]


def test_the_wrong_class_names_the_right_one(tmp_path):
    path = FIRST / "affine.otp"
    with pytest.raises(ValueError, match=r"with PoincareResult\.Load"):
        otp.PoincareFeatureResult.Load(path)
    otp.PoincareFeatureResult.save(otp.PoincareResult.Load(path), tmp_path / "features")
    with pytest.raises(ValueError, match=r"with PoincareFeatureResult\.Load"):
        otp.PoincareResult.Load(tmp_path / "features")
