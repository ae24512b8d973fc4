from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openturns as ot
import pytest
from scipy.spatial.distance import pdist

import otpoincare as otp
from otpoincare.design.enrichment import spread_maxima

LAW = ot.Normal(2)


class Simulator:
    """A ridge function that counts its runs, and may crash once or fail in a region."""

    def __init__(self, crash_at=None, fails_above=np.inf):
        self.points, self.crash_at, self.fails_above = [], crash_at, fails_above
        self.model = ot.PythonFunction(2, 1, self.value, gradient=self.gradient)

    def value(self, x):
        if len(self.points) == self.crash_at:
            self.crash_at = None
            raise OSError("no licence")
        self.points.append(tuple(x))
        ot.RandomGenerator.Generate()  # A model may draw too.
        return [np.nan if x[0] + x[1] > self.fails_above else np.sin(2 * (x[0] + x[1]))]

    def gradient(self, x):
        return [[2 * np.cos(2 * (x[0] + x[1]))]] * 2


def cheap(algo):
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(1)
    algo.setRefinement("None")
    algo.setProfile(otp.KrigingProfile())
    return algo


def sequential(simulator, budget=20, target=0.0, **settings):
    ot.RandomGenerator.SetSeed(0)
    algo = cheap(otp.SequentialPoincareAlgorithm(simulator.model, LAW, budget, target, 8))
    for name, value in settings.items():
        getattr(algo, f"set{name}")(value)
    return algo


@pytest.fixture(scope="module")
def reference():
    algo = sequential(Simulator())
    algo.run()
    return algo


def test_it_stops_once_new_runs_confirm_the_first_fit_that_meets_the_target(true_error):
    simulator, percents = Simulator(), []
    algo = sequential(simulator, 100, 1e-3, ProgressCallback=percents.append)
    algo.run()
    sizes, errors = np.array(algo.getHistory()).T
    assert algo.isTargetMet() and "was met" in algo.getStatus()
    assert errors[-2:].max() <= 1e-3 < errors[:-2].min()
    assert sizes[-1] - sizes[-2] == 8
    assert errors[-1] == algo.getResult().getRelativeError()[0]
    assert len(set(simulator.points)) == len(simulator.points) == sizes[-1] < 100
    assert percents == sorted(percents) and percents[-1] == 100
    assert true_error(algo.getResult(), simulator.model, LAW) < 3e-3


def test_it_beats_a_latin_hypercube_of_twice_the_size(reference, true_error):
    model = Simulator().model
    plain = cheap(otp.PoincareAlgorithm.FromModel(model, LAW, 40))
    plain.run()
    errors = [true_error(algo.getResult(), model, LAW, 5000) for algo in (reference, plain)]
    assert errors[0] < errors[1]


def test_a_missed_target_is_said_and_a_larger_budget_goes_on(caplog, reference):
    simulator = Simulator()
    algo = sequential(simulator, 12, 1e-30)
    algo.run()
    assert not algo.isTargetMet()
    assert "The budget is spent. The target of 1e-30 was not met" in caplog.text
    algo.setBudget(20)
    algo.run()
    assert len(simulator.points) == 20
    assert algo.getHistory() == reference.getHistory()


def test_a_restart_gives_the_same_design_and_repeats_no_run(tmp_path, reference):
    first, second = Simulator(crash_at=14), Simulator()
    algo = sequential(first, CheckpointPath=tmp_path / "runs")
    with pytest.raises(RuntimeError, match="no licence"):
        algo.run()
    assert algo.getOutputSample().getSize() == 14
    assert algo.getResult().getInputSample().getSize() == 12 and not algo.isTargetMet()
    with pytest.raises(ValueError, match="budget must be at least 16"):
        sequential(Simulator(), 12, CheckpointPath=tmp_path / "runs").run()
    sequential(second, CheckpointPath=tmp_path / "runs").run()
    check, *others = second.points
    assert check in first.points
    np.testing.assert_array_equal(first.points + others, reference.getInputSample())


def test_a_retry_that_fails_keeps_the_last_result():
    simulator = Simulator()
    algo = sequential(simulator)
    for _ in range(2):
        simulator.crash_at = 8
        with pytest.raises(RuntimeError, match="no licence"):
            algo.run()
        assert algo.getResult().getInputSample().getSize() == 8


def test_an_executor_changes_nothing(reference):
    with ThreadPoolExecutor(2) as executor:
        algo = sequential(Simulator(), Executor=executor)
        algo.run()
    np.testing.assert_array_equal(algo.getInputSample(), reference.getInputSample())


def test_a_stop_keeps_the_last_whole_fit_and_can_be_resumed(reference):
    simulator = Simulator()
    algo = sequential(simulator, StopCallback=lambda: len(simulator.points) >= 14)
    algo.run()
    assert "stopped" in algo.getStatus() and not algo.isTargetMet()
    assert algo.getResult().getInputSample().getSize() == 12 and algo.getResult().isStopped()
    algo.setStopCallback(None)
    algo.run()
    assert not algo.getResult().isStopped()
    np.testing.assert_array_equal(simulator.points, reference.getInputSample())


def test_a_fit_that_was_cut_short_never_meets_the_target():
    simulator = Simulator()
    algo = sequential(simulator, target=1e9, StopCallback=lambda: len(simulator.points) >= 6)
    algo.run()
    assert algo.getResult().isStopped() and not algo.isTargetMet()
    algo.setStopCallback(lambda: len(simulator.points) >= 7)
    algo.run()
    assert algo.getResult().getInputSample().getSize() == 7


def test_a_region_that_fails_does_not_swallow_the_budget():
    algo = sequential(Simulator(fails_above=1.5), 40, BatchSize=4)
    with pytest.raises(ValueError, match="setDropFailedRuns"):
        algo.run()
    algo.setDropFailedRuns(True)
    algo.run()
    assert 0 < len(algo.getResult().getDroppedRows()) < 12


def test_runs_in_the_tails_do_not_inflate_the_deviation():
    model = ot.SymbolicFunction(["a", "b", "c"], ["(a + b)^3 + c^2"])
    algo = cheap(otp.SequentialPoincareAlgorithm(model, ot.Normal(3), 48))
    algo.run()
    truth, points = np.sqrt(15 * 2**3 + 2), ot.Normal(3).getSample(20_000)
    assert np.std(algo.getOutputSample()) > 2 * truth
    error = np.sqrt(np.mean(np.square(algo.getResult().getMetaModel()(points) - model(points))))
    assert 0.4 < error / algo.getResult().getRelativeError()[0] / truth < 1.5


@pytest.mark.parametrize("kink", ["10 * max(0, a + b - 2.5)", "20 * max(0, -c - 2)"])
def test_a_rare_regime_keeps_the_target_from_being_met(true_error, kink):
    ot.RandomGenerator.SetSeed(1)
    model = ot.SymbolicFunction(["a", "b", "c"], [f"a + b^2 / 2 + c + {kink}"])
    algo = otp.SequentialPoincareAlgorithm(model, ot.Normal(3), 28, 0.01)
    algo.run()
    assert true_error(algo.getResult(), model, ot.Normal(3), 5000) > 0.02
    assert not algo.isTargetMet()


def test_runs_that_fail_confirm_nothing():
    simulator = Simulator()
    algo = sequential(simulator, 8, 10.0, DropFailedRuns=True)
    algo.run()
    simulator.fails_above = -np.inf
    algo.setBudget(16)
    algo.run()
    assert len(algo.getResult().getDroppedRows()) == 8 and not algo.isTargetMet()


def test_a_confirming_batch_that_the_budget_cuts_short_still_counts():
    algo = sequential(Simulator(), 20, 10.0, BatchSize=32)
    algo.run()
    assert algo.isTargetMet()


def test_an_unconfirmed_error_is_said_and_a_restart_repeats_no_confirmation(tmp_path):
    algo = sequential(Simulator(), 8, 10.0)
    algo.run()
    assert not algo.isTargetMet() and "before new runs could confirm" in algo.getStatus()
    for simulator, calls in ((Simulator(), 16), (Simulator(), 0)):
        algo = sequential(simulator, 40, 10.0, CheckpointPath=tmp_path / "runs")
        algo.setVerifyCheckpoint(False)
        algo.run()
        assert algo.isTargetMet() and len(simulator.points) == calls


def test_runs_in_the_tails_do_not_bias_the_sensitivity():
    model = ot.SymbolicFunction(["a", "b"], ["exp(a) + 0.35 * b"])
    algo = cheap(otp.SequentialPoincareAlgorithm(model, LAW, 60))
    algo.setFeatureDimension(2)
    algo.setProfile(otp.ChaosProfile(3))
    algo.run()
    result = algo.getResult()
    sensitivity, dgsm = otp.PoincareSensitivity(result), np.e**2
    assert np.mean(np.array(algo.getGradientSample())[:, 0] ** 2) > 5 * dgsm
    assert 0.5 < sensitivity.getDGSM()[0] / dgsm < 2
    assert 0.5 < result.computeSpectrum(bootstrapSize=2)[0, 1] / dgsm < 2
    index = 0.35**2 / (np.e**2 - np.e + 0.35**2)
    assert 0.5 < sensitivity.getTotalIndexUpperBounds()[1] / index < 2
    assert not list(sensitivity.getFixableInputs())


def test_proposals_are_uncertain_apart_and_keep_off_avoided_points(reference):
    result = reference.getResult()

    def widths(points):
        return np.ptp([np.ravel(bound) for bound in result.computePredictionInterval(points)], 0)

    points = np.array(otp.proposePoints(result, 6))
    assert widths(points[:1])[0] > np.quantile(widths(LAW.getSample(1000)), 0.99)
    assert pdist(points).min() > 0.3
    others = np.array(otp.proposePoints(result, 6, avoid=points))
    assert pdist(np.vstack([points, others])).min() > 0.1


def test_a_batch_visits_both_peaks_of_the_variance():
    places = np.linspace(-3, 3, 601)[:, None]
    variances = np.exp(-9 * (places[:, 0] - 2) ** 2) + 0.5 * np.exp(-9 * (places[:, 0] + 2) ** 2)
    np.testing.assert_allclose(places[spread_maxima(variances, places, 2), 0], [2, -2])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda algo: algo.setBudget(10), ValueError, "budget must be at least 20"),
        (lambda algo: algo.setTargetError(np.nan), ValueError, "targetError"),
        (lambda algo: algo.setTargetError("1%"), TypeError, "targetError"),
        (lambda algo: algo.setBatchSize(0), ValueError, "size"),
        (lambda algo: algo.setWeights([1.0] * 20), ValueError, "weights"),
        (lambda algo: otp.proposePoints(algo, 3), TypeError, "result"),
        (lambda algo: otp.proposePoints(algo.getResult(), 10**6), ValueError, "at most"),
        (lambda algo: otp.proposePoints(algo.getResult(), 3, [[1.0] * 3]), ValueError, "avoid"),
    ],
)
def test_bad_arguments_are_named(reference, call, error, words):
    with pytest.raises(error, match=words):
        call(reference)
