"""Checkpoints: whose runs they hold, and what editors and older versions leave in them."""

import json
import shutil
from pathlib import Path

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose, assert_equal

import otpoincare as otp
from otpoincare.design.repeatability import is_repeatable, typical_row
from otpoincare.design.runner import ModelRunner

LAW = ot.JointDistribution([ot.Uniform()] * 2)
DESIGN = np.column_stack([np.linspace(-0.9, 0.8, 6), np.cos(np.arange(1.0, 7))])


def smooth(a, b):
    return np.exp(a / 2) + b


class Script:
    """A fresh process, as far as a checkpoint can tell. It counts the calls of its model."""

    def __init__(self, formula=smooth, gradient=None):
        self.calls = []
        self.model = ot.PythonFunction(
            2, 1, lambda x: self.calls.append(tuple(x)) or [formula(*x)], gradient=gradient
        )
        self.runner = ModelRunner(self.model, LAW)

    def run(self, path, design=DESIGN, **options):
        self.runner.run(design, checkpoint=path, **options)
        return self.runner.finished()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.jsonl"


def algorithm(model, path, size=8, build=otp.PoincareAlgorithm.FromModel, **settings):
    ot.RandomGenerator.SetSeed(0)
    algo = build(model, LAW, size)
    cheap = {"FeatureSpace": otp.LinearFeatures(), "FeatureDimension": 2, "Refinement": "None"}
    cheap |= {"Profile": otp.ChaosProfile(1), "CheckpointPath": path}
    for name, value in (cheap | settings).items():
        getattr(algo, f"set{name}")(value)
    return algo


@pytest.mark.parametrize(
    ("inputs", "output", "formula", "words"),
    [
        (["E", "F"], "y", "100 * exp(E)", "input_names"),
        (["a", "b"], "stress", "a + b", "output_names"),
        (["a", "b"], "y", "a + 1.001 * b", "at x = .*setVerifyCheckpoint"),
    ],
)
def test_another_model_is_refused_and_changes_nothing(path, inputs, output, formula, words):
    algorithm(ot.SymbolicFunction(["a", "b"], ["y"], "y := a + b"), path).run()
    content = path.read_bytes()
    other = algorithm(ot.SymbolicFunction(inputs, [output], f"{output} := {formula}"), path)
    with pytest.raises(ValueError, match=f"another model.*{words}"):
        other.run()
    assert other.getOutputSample().getSize() == 0
    assert path.read_bytes() == content


def test_one_run_is_repeated_unless_told_not_to(path):
    Script().run(path, DESIGN[:4])
    script = Script()
    script.run(path, DESIGN[:5])
    script.run(path, DESIGN[:5])
    assert len(script.calls) == 2
    script = Script(lambda a, b: 7.0)
    assert script.run(path, verifies=False)[1][-1] == 7.0
    assert len(script.calls) == 1


def test_a_model_that_shares_a_plateau_is_told_apart_in_two_calls(path):
    Script(lambda a, b: max(0.0, a - 0.7)).run(path)
    script = Script(lambda a, b: max(0.0, 2 * (a - 0.7)))
    with pytest.raises(ValueError, match="another model"):
        script.run(path)
    assert len(script.calls) == 2


def test_runs_made_without_the_checkpoint_are_not_mixed_into_it(path):
    Script().run(path, DESIGN[:4])
    script = Script(lambda a, b: a)
    script.run(None)
    with pytest.raises(ValueError, match="another model"):
        script.run(path)


@pytest.mark.parametrize("digits", [17, 4])
def test_noise_is_allowed_for_but_hides_no_real_change(rng, digits):
    def solver(value):
        return np.array([float(f"{value + 1e-3 * rng.normal():.{digits}g}")])

    def is_accepted(change):
        truth = 1 + rng.random(10)
        values = np.array([solver(value) for value in truth])
        row = typical_row(values)
        return is_repeatable(values, row, lambda: solver(truth[row] + change))

    assert all(is_accepted(0.0) for _ in range(300))
    assert sum(is_accepted(0.1) for _ in range(100)) == 0


def test_round_off_from_another_machine_is_allowed_for(path):
    Script().run(path)
    script = Script(lambda a, b: smooth(a, b) * (1 + 1e-9))
    script.run(path)
    assert len(script.calls) == 1


def test_two_scripts_that_no_lock_keeps_apart_do_not_mix_their_runs(path):
    def overtaken(a, b):
        Script().run(path, DESIGN[:3])
        return 7.0

    with pytest.raises(RuntimeError, match="changed by another program"):
        Script(overtaken).run(path)
    assert_equal(Script().run(path)[1][:, 0], smooth(*DESIGN.T))


EDITS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "blank last line": lambda text: text + "\n",
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\t\n"),
    "no last newline": str.rstrip,
    "torn line": lambda text: text + '{"row": 4, "value": [1.2',
    "torn line, saved again": lambda text: (text + '{"row": 4, "val\n\n').replace("\n", "\r\n"),
    "zeros after a power cut": lambda text: text + "\0" * 40,
    "compact": lambda text: text.replace(": ", ":").replace(", ", ","),
    "reordered": lambda text: "\n".join(text.split("\n")[:1] + text.split("\n")[:0:-1]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_checkpoint_is_the_clean_one(path, edit):
    Script().run(path, DESIGN[:4])
    path.write_bytes(EDITS[edit](path.read_text()).encode())
    for new_runs in (2, 0):
        script = Script()
        assert_equal(script.run(path, verifies=False), Script().run(None))
        assert len(script.calls) == new_runs


def test_text_that_an_editor_has_respelt_costs_no_run(path):
    script = Script(gradient=lambda x: [[1.0], [1.0]])
    ModelRunner(script.model, LAW, ("débit", "b")).run(DESIGN, checkpoint=path)
    text = path.read_text().replace("\\u00e9", "e\u0301").replace('"Auto"', '"auto "')
    path.write_bytes(text.encode())
    ModelRunner(script.model, LAW, ("débit", "b")).run(DESIGN, checkpoint=path)
    assert len(script.calls) == len(DESIGN) + 1


def test_a_deleted_run_is_done_again_and_a_deleted_plan_is_named(path):
    Script().run(path)
    header, plan, *runs = path.read_text().splitlines(keepends=True)
    path.write_text("".join([header, plan, *runs[:2], *runs[3:]]))
    script = Script()
    script.run(path, verifies=False)
    assert script.calls == [tuple(DESIGN[2])]
    for lines, words in ([header, *runs], "Line 2 .*points"), ([plan, *runs], "first line"):
        path.write_text("".join(lines))
        with pytest.raises(ValueError, match=words):
            Script().run(path)


@pytest.mark.parametrize("source", ["Auto", "Differences"])
def test_a_checkpoint_of_version_1_resumes_whole(path, source):
    """Version 0.1.0 wrote it: 5 differenced runs, a failed one, and a value without a gradient."""
    shutil.copy(Path(__file__).parent / "files" / "version1.jsonl", path)
    stored = [json.loads(line) for line in path.read_text().splitlines()]
    script = Script()
    algo = algorithm(script.model, path, DropFailedRuns=True, GradientSource=source)
    algo.run()
    points = list(map(tuple, stored[1]["points"]))
    assert [points.index(call) for call in script.calls if call in points][1:] == [7]
    assert source == "Differences" or len(script.calls) == 2
    assert_equal(np.array(algo.getOutputSample())[:7], [run["value"] for run in stored[2:]])
    gradients = np.array(algo.getGradientSample())
    assert_equal(gradients[:6], [run["gradient"][0] for run in stored[2:8]])
    assert np.isnan(gradients[6:]).all() == (source == "Auto")
    assert list(algo.getResult().getDroppedRows()) == [5]
    with pytest.raises(ValueError, match="another model"):
        algorithm(Script(lambda a, b: a).model, path).run()


def test_a_partial_gradient_is_no_failure_and_survives(path):
    def gradient(x):
        return [[np.exp(x[0] / 2) / 2], [np.nan if x[0] > -0.5 else 1.0]]

    first, second = Script(gradient=gradient), Script(gradient=lambda x: [[9.0], [9.0]])
    algorithm(first.model, path).run()
    algo = algorithm(second.model, path, VerifyCheckpoint=False)
    algo.run()
    assert not second.calls and not algo.getVerifyCheckpoint()
    assert len(algo.getResult().getDroppedRows()) == 0
    expected = [np.ravel(gradient(point)) for point in algo.getInputSample()]
    assert_equal(np.array(algo.getGradientSample()), expected)


def test_a_gradient_that_always_raises_is_named_in_the_result(path):
    def unlicensed(x):
        raise OSError("no adjoint licence")

    for calls in (8, 1):
        script = Script(gradient=unlicensed)
        algo = algorithm(script.model, path)
        algo.run()
        (note,) = [note for note in algo.getResult().getWarnings() if "8 of 8 runs" in note]
        assert "gradient raised" in note and "no adjoint licence" in note
        assert len(script.calls) == calls


@pytest.mark.parametrize("is_restarted", [False, True])
def test_going_back_to_the_models_gradient_costs_no_call(path, is_restarted):
    script = Script(gradient=lambda x: [[9.0], [9.0]])
    script.run(path)
    script.run(path, gradient_source="Differences")
    if is_restarted:
        script = Script(gradient=lambda x: [[0.0], [0.0]])
    script.calls.clear()
    assert (script.run(path, verifies=False)[2] == 9).all()
    assert not script.calls


def test_a_change_of_source_is_obeyed(path):
    def wrong(x):
        return [[9.0], [9.0]]

    assert (Script(gradient=wrong).run(path)[2] == 9).all()
    assert np.isnan(Script(gradient=wrong).run(path, gradient_source="None")[2]).all()
    gradients = Script(gradient=wrong).run(path, gradient_source="Differences")[2]
    assert_allclose(gradients[:, 0, 1], 1.0, rtol=1e-5)


@pytest.mark.parametrize("patience", [10, 40, 10**6])
def test_no_call_of_the_differences_is_paid_twice(path, patience):
    def printed(a, b):
        return float(f"{smooth(a, b):.6g}")

    def campaign(script, path, **options):
        for size in (4, 6):
            runs = script.run(path, DESIGN[:size], gradient_source="Differences", **options)
        return runs

    whole, first, second = Script(printed), Script(printed), Script(printed)
    expected = campaign(whole, None)
    campaign(first, path, stop=lambda: len(first.calls) >= patience)
    assert_equal(campaign(second, path, verifies=False), expected)
    assert first.calls + second.calls == whole.calls


def test_the_cost_of_differences_is_announced_before_it_is_paid(caplog):
    def noted(a, b):
        announced.append("Finite differences will cost" in caplog.text)
        return smooth(a, b)

    announced = []
    Script(noted).run(None, gradient_source="Differences")
    assert f"cost {sum(announced)} more evaluations for 6 runs" in caplog.text
    assert any(announced)


def test_a_point_that_the_design_repeats_is_run_once(path):
    script, design = Script(), DESIGN[[0, 1, 0, 2, 1]]
    script.run(path, design[:3])
    assert_equal(script.run(path, design)[1][:, 0], smooth(*design.T))
    assert len(script.calls) == 3
