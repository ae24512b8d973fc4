import io
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.api import monitor

LAW = ot.JointDistribution([ot.Uniform(1, 2), ot.Normal(0, 0.5), ot.LogNormal(0, 0.3)])
MODEL = ot.SymbolicFunction(["load", "tilt", "width"], ["load * exp(tilt) + sin(width)"])
MODEL.setOutputDescription(["stress"])
CHEAP = {
    "FeatureSpace": otp.PolynomialFeatures(2),
    "FeatureDimension": 1,
    "Refinement": "None",
    "Profile": otp.ChaosProfile(),
}
PROBES = [[1.2, 0.1, 0.9], [1.7, -0.4, 1.3]]


@pytest.fixture
def data(sample_model):
    return sample_model(MODEL, LAW, 20)


def configured(algo, **settings):
    for name, value in (CHEAP | settings).items():
        getattr(algo, f"set{name}")(value)
    return algo


def predictions(algo):
    algo.run()
    return np.array(algo.getResult().getMetaModel()(PROBES))


class CountedModel:
    def __init__(self, fails_at=None):
        self.values, self.gradients, self.fails_at = [], [], fails_at
        self.function = ot.PythonFunction(3, 1, self._value, gradient=self._gradient)

    def _value(self, point):
        if len(self.values) == self.fails_at:
            self.fails_at = None
            raise OSError("The licence server is down.")
        self.values.append(tuple(point))
        return MODEL(point)

    def _gradient(self, point):
        self.gradients.append(tuple(point))
        return np.array(MODEL.gradient(point))


def test_settings_have_getters_and_are_obeyed(data):
    algo = otp.PoincareAlgorithm(*data)
    assert [getattr(algo, f"get{name}")() for name in CHEAP] == [None] * 4
    configured(algo, FeatureDimension=2, Weights=[2.0] * 20).run()
    assert (algo.getFeatureSpace(), algo.getRefinement()) == (otp.PolynomialFeatures(2), "None")
    assert list(algo.getWeights()) == [2.0] * 20
    (candidate,) = algo.getResult().getCandidates()
    assert candidate.description == "PolynomialFeatures, refinement None, ChaosProfile"
    assert algo.getResult().getFeatureDimension() == 2


@pytest.mark.parametrize(
    ("name", "value", "word"),
    [
        ("FeatureDimension", 2, None),
        ("FeatureSpace", otp.LinearFeatures(), "LinearFeatures"),
        ("Refinement", "Poincare", "refinement Poincare"),
        ("Profile", otp.KernelRidgeProfile(), "KernelRidgeProfile"),
    ],
)
def test_one_setting_binds_every_candidate(fit, data, name, value, word):
    for candidate in fit(*data, **{name: value}).getCandidates():
        assert word in candidate.description if word else candidate.dimension == value


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("FeatureDimension", 0, ValueError, "at least 1"),
        ("FeatureDimension", 4, ValueError, "from 1 to 3"),
        ("FeatureDimension", 1.5, TypeError, "integer"),
        ("FeatureSpace", otp.LinearFeatures, TypeError, "the class LinearFeatures"),
        ("Refinement", "joint", ValueError, "'Joint'"),
        ("Profile", "kriging", TypeError, "KrigingProfile"),
        ("Executor", 4, TypeError, "Executor"),
        ("StopCallback", True, TypeError, "callable"),
        ("CheckpointPath", "runs.jsonl", ValueError, "FromModel"),
    ],
)
def test_bad_settings_name_the_cause(data, name, value, error, message):
    with pytest.raises(error, match=message):
        getattr(otp.PoincareAlgorithm(*data), f"set{name}")(value)


def test_result_before_run_is_an_error(data):
    points, _, gradients, law = data
    for algo in (
        otp.PoincareAlgorithm(*data),
        otp.PoincareFeatureAlgorithm(points, gradients, law),
    ):
        with pytest.raises(ValueError, match=r"call run\(\)"):
            algo.getResult()


@pytest.mark.parametrize("refinement", ["Poincare", "Joint", None])
@pytest.mark.parametrize("space", [otp.PolynomialFeatures(4), otp.FourierFeatures(10_625)], ids=str)
def test_too_large_a_refinement_is_refused_before_any_run(space, refinement):
    model = ot.SymbolicFunction([f"x{index}" for index in range(20)], ["x0"])
    algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(20), 10)
    algo.setFeatureSpace(space)
    algo.setFeatureDimension(2)
    algo.setRefinement(refinement)
    with pytest.raises(ValueError, match="Refining 2 features together has K = 21,250"):
        algo.run()
    assert model.getEvaluationCallsNumber() == 0


@pytest.mark.parametrize(
    "build",
    [
        otp.PolynomialFeatures,
        otp.FourierFeatures,
        otp.ChaosProfile,
        lambda count: otp.FlowFeatures(blocks=count),
    ],
)
def test_true_is_not_a_count(build):
    with pytest.raises(TypeError, match="must be an integer, got True"):
        build(True)


def test_points_outside_the_support_are_refused(fit, data):
    data[0][3, 0] = 2.5
    with pytest.raises(ValueError, match=r"column 0 .* must be in \[1, 2\], got 2.5 at row 3"):
        fit(*data)


def test_failed_runs_are_listed_and_can_be_dropped(fit, data, caplog):
    points, values, gradients, law = data
    values[2], gradients[7, 0, 1] = np.nan, np.inf
    with pytest.raises(ValueError, match=r"(?s)2.*7.*setDropFailedRuns"):
        fit(*data)
    result = fit(*data, **CHEAP, DropFailedRuns=True)
    assert list(result.getDroppedRows()) == [2, 7]
    assert "2 in all" in caplog.text
    kept = np.setdiff1d(np.arange(20), [2, 7])
    clean = fit(points[kept], values[kept], gradients[kept], law, **CHEAP)
    assert result.getMetaModel()(PROBES) == clean.getMetaModel()(PROBES)


def test_contradictory_gradients_are_refused_unless_the_check_is_off(fit, data):
    points, values, gradients, law = data
    with pytest.raises(ValueError, match="wrong sign"):
        fit(points, values, -gradients, law, **CHEAP)
    assert (
        fit(points, values, -gradients, law, **CHEAP, CheckGradients=False).getFeatureDimension()
        == 1
    )


def test_no_stale_state(data):
    fresh = predictions(configured(otp.PoincareAlgorithm(*data), FeatureDimension=2))
    algo = configured(otp.PoincareAlgorithm(*data))
    first = predictions(algo)
    earlier = algo.getResult()
    for array in data[:3]:
        array[:] = 0.0
    algo.setFeatureDimension(2)
    np.testing.assert_array_equal(predictions(algo), fresh)
    np.testing.assert_array_equal(earlier.getMetaModel()(PROBES), first)


def test_the_same_seed_gives_the_same_result_and_numpy_is_left_alone():
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    outcomes = []
    for seed in (3, 3, 4):
        ot.RandomGenerator.SetSeed(seed)
        algo = otp.PoincareAlgorithm.FromModel(MODEL, LAW, 12)
        outcomes.append([*predictions(algo).ravel(), *algo.getResult().getRelativeError()])
    assert outcomes[0] == outcomes[1] != outcomes[2]
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_executors_give_the_serial_result(fit, data):
    serial = fit(*data)
    for executor in (ThreadPoolExecutor(2), ProcessPoolExecutor(2, get_context("spawn"))):
        with executor:
            spread = fit(*data, Executor=executor)
        assert spread.getMetaModel()(PROBES) == serial.getMetaModel()(PROBES)
        assert (
            spread.getValidation().getResidualSample() == serial.getValidation().getResidualSample()
        )


def test_from_model_runs_each_point_once_and_keeps_runs_after_an_error():
    model = CountedModel(fails_at=6)
    algo = configured(otp.PoincareAlgorithm.FromModel(model.function, LAW, 15))
    with pytest.raises(RuntimeError, match="licence server"):
        algo.run()
    assert algo.getInputSample().getSize() == 6
    np.testing.assert_allclose(algo.getOutputSample(), MODEL(algo.getInputSample()))
    np.testing.assert_allclose(
        algo.getGradientSample()[0], np.ravel(MODEL.gradient(model.values[0]))
    )
    algo.run()
    algo.run()
    assert len(set(model.values)) == len(model.values) == 15
    assert model.gradients == model.values


def test_from_model_resumes_from_its_checkpoint(tmp_path):
    def start(model, seed):
        ot.RandomGenerator.SetSeed(seed)
        algo = otp.PoincareAlgorithm.FromModel(model.function, LAW, 15)
        configured(algo, CheckpointPath=tmp_path / "runs").run()

    with pytest.raises(RuntimeError):
        start(CountedModel(fails_at=9), 0)
    start(resumed := CountedModel(), 0)
    # Six runs are missing, and one is repeated as a check.
    assert len(resumed.values) == 7
    with pytest.raises(ValueError, match="another design"):
        start(CountedModel(), 1)


def test_a_model_without_gradient_at_extreme_scales_gives_the_same_features():
    law = ot.JointDistribution([ot.Uniform(1e11, 3e11), ot.Uniform(1e-9, 2e-9)])
    exact = ot.SymbolicFunction(["a", "b"], ["1 / (a * b)"])
    features = []
    for model in (exact, ot.PythonFunction(2, 1, lambda x: [1 / (x[0] * x[1])])):
        ot.RandomGenerator.SetSeed(0)
        algo = configured(
            otp.PoincareAlgorithm.FromModel(model, law, 15), FeatureSpace=otp.LinearFeatures()
        )
        algo.setGradientSource("Auto" if model is exact else "Differences")
        algo.run()
        features.append(algo.getResult().getFeatureMap()(algo.getInputSample()))
    np.testing.assert_allclose(*features, atol=1e-7)


def test_progress_rises_to_100(fit, data):
    seen = []
    fit(*data, ProgressCallback=seen.append)
    assert len(seen) > 5
    assert seen == sorted(seen)
    assert seen[-1] == 100


@pytest.mark.parametrize("patience", [0, 10, 60])
def test_a_stopped_run_returns_the_best_so_far_and_says_so(fit, data, true_error, patience):
    answers = iter([False] * patience + [True])
    result = fit(*data, StopCallback=lambda: next(answers))
    assert result.isStopped()
    assert "stopped" in result.getWarnings()[0]
    assert true_error(result, MODEL, LAW) < 0.7
    assert np.isfinite(result.computePredictionInterval(PROBES)).all()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_bar_shows_only_in_a_terminal(fit, data, monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(monitor, "_BAR_DELAY", 0.0)
    fit(*data, **CHEAP)
    assert ("%|" in screen.getvalue()) == is_terminal


def test_importing_is_light_and_changes_no_setting():
    script = """
import os, sys, warnings, numpy, scipy.linalg, scipy.special, scipy.sparse, openturns as ot
def state():
    resources = {key: ot.ResourceMap.Get(key) for key in ot.ResourceMap.GetKeys()}
    return resources, ot.Log.Flags(), numpy.geterr(), dict(os.environ)
before = state()
import otpoincare
assert state() == before
assert not {"jax", "torch", "dask", "pandas", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_stop_among_the_model_runs_uses_and_validates_the_finished_ones():
    algo = otp.PoincareAlgorithm.FromModel(MODEL, LAW, 14)
    algo.setWeights(np.arange(1.0, 15))
    algo.setStopCallback(lambda: algo.getInputSample().getSize() >= 6)
    algo.run()
    assert algo.getResult().isStopped()
    assert algo.getResult().getValidation().getOutputSample().getSize() == 6


def test_bad_weights_are_refused_before_the_model_runs():
    model = CountedModel()
    algo = otp.PoincareAlgorithm.FromModel(model.function, LAW, 14)
    algo.setWeights(np.ones(5))
    with pytest.raises(ValueError, match="weights must have 14 rows"):
        algo.run()
    assert model.values == []


def test_an_executor_changes_no_error_when_there_is_nothing_to_choose(fit, data):
    settings = {
        "FeatureDimension": 1,
        "FeatureSpace": otp.LinearFeatures(),
        "Refinement": "None",
        "Profile": otp.KrigingProfile(),
    }
    with ThreadPoolExecutor(1) as executor:
        spread = fit(*data, **settings, Executor=executor)
    assert spread.getRelativeError() == fit(*data, **settings).getRelativeError()
