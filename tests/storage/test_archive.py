import io
import json
import os
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import stats

from otpoincare.core.maps import AffineMap
from otpoincare.core.record import Record
from otpoincare.core.runs import Runs
from otpoincare.selection.study import Study
from otpoincare.storage.archive import load, save


@dataclass(frozen=True, eq=False)
class Parcel(Record):
    content: object


@pytest.fixture
def path(tmp_path):
    return tmp_path / "résultat.otp"


def round_trip(content, path):
    save(Parcel(content), path)
    return load(path, Parcel).content


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    members["manifest.json"] = json.dumps(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)


def test_plain_values_come_back_with_their_types(path):
    content = (None, True, 3, 2**70, 0.1, -0.0, np.inf, -np.inf, np.nan, "σ<\0\ud800😀", ((), (1,)))
    assert repr(round_trip(content, path)) == repr(content)
    assert repr(round_trip((np.float64(0.1), np.intp(2), np.True_), path)) == "(0.1, 2, True)"


def test_arrays_and_shared_objects(path, rng):
    matrix = rng.normal(size=(3, 2)).T
    shared = AffineMap(matrix, np.array([np.nan, np.inf]))
    arrays = (np.array([True]), np.arange(3), np.empty((0, 2)))
    first, second, alias, copies = round_trip((shared, shared, matrix, arrays), path)
    assert first is second and alias is first.matrix
    assert_equal(vars(first), vars(shared))
    assert [repr(array) for array in copies] == [repr(array) for array in arrays]


CORRELATION = ot.CorrelationMatrix(2, [1, 1 / 3, 1 / 3, 1])
MARGINALS = [ot.LogNormal(26.0, 1 / 3, 2.0), ot.Beta(2.0, 3.0, 1e-9, 3e-9)]
LAWS = {
    "independent": lambda: ot.JointDistribution(MARGINALS),
    "normal copula": lambda: ot.JointDistribution(MARGINALS, ot.NormalCopula(CORRELATION)),
    "student copula": lambda: ot.StudentCopula(3.3, CORRELATION),
    "blocks": lambda: ot.BlockIndependentCopula([ot.ClaytonCopula(2.2), ot.IndependentCopula(3)]),
    "joint blocks": lambda: ot.BlockIndependentDistribution([ot.Normal(2), ot.Gumbel()]),
    "normal": lambda: ot.Normal([1.0, 2e11], [3e-9, 4.0], CORRELATION),
    "student": lambda: ot.Student(4.5, [1.0, 2.0], [3.0, 4.0], CORRELATION),
    "dirichlet": lambda: ot.Dirichlet([1.5, 2.0, 3.0]),
    "dirac": lambda: ot.Dirac(1 / 3),
    "atoms": lambda: ot.Distribution(ot.Binomial(7, 0.3)),
    "truncated": lambda: ot.TruncatedDistribution(ot.Gumbel(1013.0, 558.0), 0.0),
    "mixture": lambda: ot.Mixture([ot.Normal(), ot.Uniform(), ot.Gumbel()], [0.3, 1.1, 0.77]),
    "smoothed": lambda: ot.KernelSmoothing().build(ot.Normal(2).getSample(30)),
    "bounded": lambda: ot.KernelSmoothing(ot.Normal(), False, 0, True).build(
        ot.Uniform().getSample(30)
    ),
    "histogram": lambda: ot.HistogramFactory().build(ot.Normal().getSample(50)),
    "composite": lambda: ot.CompositeDistribution(ot.SymbolicFunction("x", "exp(x)"), ot.Normal()),
    "moments": lambda: ot.ParametrizedDistribution(ot.LogNormalMuSigma(3.0, 1.1)),
}


@pytest.mark.parametrize("name", LAWS)
def test_distributions_come_back(name, path, caplog):
    law = LAWS[name]()
    names = [f" Python σ<{index}>&" for index in range(law.getDimension())]
    law.setDescription(names)
    copy, points = round_trip(law, path), law.getSample(20)
    assert list(copy.getDescription()) == names
    assert copy.getRange() == law.getRange()
    # OpenTURNS normalises the weights of a mixture again, which may move their last bit.
    assert_allclose(copy.computePDF(points), law.computePDF(points), rtol=2e-15)
    assert not caplog.text


def test_xml_of_a_later_openturns_is_read_and_checked(path):
    def edit(old, new):
        def change(manifest, members):
            text = json.dumps(manifest)
            assert old in text
            manifest.update(json.loads(text.replace(old, new)))

        rewrite(path, change)

    save(Parcel(LAWS["composite"]()), path)
    edit('study version=\\"1', 'study version=\\"9')
    assert load(path, Parcel).content.computeCDF(1.0) == pytest.approx(0.5)
    edit("exp(x)", "exp(x/2)")
    with pytest.raises(ValueError, match="does not give back"):
        load(path, Parcel)
    edit('class=\\"SymbolicEvaluation', 'class=\\"PythonEvaluation')
    with pytest.raises(ValueError, match="Python code"):
        load(path, Parcel)


def test_python_marginals_are_tabulated(path, caplog):
    cubic = ot.CompositeDistribution(
        ot.PythonFunction(1, 1, lambda x: [x[0] ** 3 + x[0]]), ot.Uniform()
    )
    marginals = [ot.Distribution(ot.SciPyDistribution(stats.expon())), cubic]
    copy = round_trip(ot.JointDistribution(marginals, ot.ClaytonCopula(2.0)), path)
    for index, marginal in enumerate(marginals):
        points = marginal.getSample(50)
        assert_allclose(
            copy.getMarginal(index).computeCDF(points), marginal.computeCDF(points), atol=1e-6
        )
    assert list(copy.getCopula().getParameter()) == [2.0]
    assert caplog.text.count("saved as a histogram") == 2
    assert b"Python" not in zipfile.ZipFile(path).read("manifest.json")


class Censored(ot.PythonDistribution):
    def getRange(self):
        return ot.Interval(1)

    def computeCDF(self, point):
        return (point[0] >= 0) * min((1 + point[0]) / 2, 1.0)

    def isContinuous(self):
        return False


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: ot.Distribution(Censored()), ValueError, "Python code"),
        (lambda: len, TypeError, "Parcel.content"),
        (lambda: np.array([None]), TypeError, "Parcel.content"),
    ],
)
def test_code_is_refused_before_the_file_is_touched(build, error, message, path):
    path.write_text("old")
    with pytest.raises(error, match=message):
        save(Parcel(build()), path)
    assert path.read_text() == "old"


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    save(Parcel(1), path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        save(Parcel(2), path)
    assert load(path, Parcel).content == 1
    assert list(path.parent.iterdir()) == [path]


def test_damage_anywhere_is_refused_or_harmless(path):
    save(Parcel(np.arange(5.0)), path)
    content = path.read_bytes()
    for index in range(0, len(content), 3):
        path.write_bytes(content[:index])
        with pytest.raises(ValueError, match="truncated"):
            load(path, Parcel)
        path.write_bytes(content[:index] + bytes([content[index] ^ 16]) + content[index + 1 :])
        try:
            assert_equal(load(path, Parcel).content, np.arange(5.0))
        except ValueError as error:
            assert str(path) in str(error)


def pickled_array(manifest, members):
    member = io.BytesIO()
    np.save(member, np.array([None]))
    members["arrays/0.npy"] = member.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(version=3), "version 3, newer"),
        (lambda manifest, _: manifest.update(format="other"), "not an otpoincare file"),
        (
            lambda manifest, _: manifest["objects"][-1].update(kind="later"),
            "unknown kind 'later'",
        ),
        (pickled_array, "allow_pickle"),
    ],
)
def test_other_archives_are_refused(change, message, path):
    save(Parcel(np.ones(1)), path)
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        load(path, Parcel)


def fields(manifest):
    return manifest["objects"][0]["fields"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.pop("offset"), "invalid 'affine': field 'offset' is missing. It is damaged"),
        (lambda f: f.update(colour=1), "field 'colour' is unknown.*a later otpoincare"),
        (lambda f: f.update(offset="a"), r"'offset' must be an array of reals \(q\), got 'a'"),
        (lambda f: f.update(offset=f["matrix"]), r"'offset' must be .* got float64 \(2, 3\)"),
        (lambda f: f.update(offset={"array": "arrays/2.npy"}), r"\(5,\) where q = 2"),
        (lambda f: f.update(offset={"object": 0}), "no number, array or earlier object"),
        (lambda f: f.update(offset={"object": -1}), "no number, array or earlier object"),
    ],
)
def test_wrong_fields_are_named(change, message, path):
    save(Parcel((AffineMap(np.ones((2, 3)), np.ones(2)), np.ones(5))), path)
    rewrite(path, lambda manifest, _: change(fields(manifest)))
    with pytest.raises(ValueError, match=message):
        load(path, Parcel)


def test_what_could_not_be_loaded_is_not_saved(path):
    with pytest.raises(TypeError, match=r"Parcel\.content cannot be saved: field 'offset' must be"):
        save(Parcel(AffineMap(np.ones((2, 3)), np.ones(3))), path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "Absent"}, "class 'Absent': first import the module"),
        ({"attributes": [["cargo", 1]]}, "does not fit the class 'Parcel'.*cargo"),
    ],
)
def test_an_extension_needs_its_class(change, message, path):
    save(Parcel(1), path)
    rewrite(path, lambda manifest, _: fields(manifest).update(change))
    with pytest.raises(ValueError, match=message):
        load(path, Parcel)


def test_a_users_subclass_of_a_map_keeps_its_class(path):
    @dataclass(frozen=True, eq=False)
    class Labelled(AffineMap):
        name: str

    copy = round_trip(Labelled(np.eye(2), np.ones(2), "mine"), path)
    assert type(copy) is Labelled and copy.name == "mine"


def test_unknown_derivatives_are_stored_as_nan(path):
    gradients = np.array([[[1.0, 2.0]], [[np.nan, np.nan]], [[0.0, 0.0]]])
    runs = Runs.build(np.eye(3, 2), np.ones((3, 1)), gradients, np.ones(3))
    assert_equal(vars(round_trip(runs, path)), vars(runs))

    def forget_one(manifest, members):
        name, member = fields(manifest)["gradients"]["array"], io.BytesIO()
        stored = np.load(io.BytesIO(members[name]))
        assert_equal(stored[:, 0], [[1, 2], [np.nan, np.nan], [0, 0]])
        stored[0, 0, 1] = np.nan
        np.save(member, stored)
        members[name] = member.getvalue()

    rewrite(path, forget_one)
    loaded = load(path, Parcel).content
    assert_equal(loaded.is_known[:, 0], [[True, False], [False, False], [True, True]])
    assert_equal(loaded.gradients[:, 0], [[1, 0], [0, 0], [0, 0]])


def test_optional_fields_are_written_only_when_used(path):
    def manifest():
        return json.loads(zipfile.ZipFile(path).read("manifest.json"))["objects"]

    plain = load(Path(__file__).parent / "files/version1/missing_runs.otp", Study)
    save(plain, path)
    before = manifest()
    assert not {"reduced", "notes", "run_notes"} & before[-1]["fields"].keys()
    campaign = replace(plain.reduction.campaign, notes=("A run was wild.",))
    reduction = replace(plain.reduction, campaign=campaign)
    validation = replace(plain.validation, notes=("The design is a grid.",))
    copy = round_trip(
        replace(plain, reduction=reduction, validation=validation, reduced=plain), path
    )
    assert copy.reduction.campaign.notes == campaign.notes
    assert copy.validation.notes == validation.notes
    assert copy.reduced.reduced is None and copy.reduced.validation.notes == ()
    assert copy.reduced.reduction.campaign.runs is copy.reduction.campaign.runs


def test_other_files_and_kinds_are_refused(path):
    save(Parcel(1), path)
    with pytest.raises(ValueError, match="expected AffineMap, got Parcel"):
        load(path, AffineMap)
    path.write_text("x,y\n")
    with pytest.raises(ValueError, match="not an otpoincare file"):
        load(path, Parcel)
