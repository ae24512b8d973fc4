"""Models that have no gradient of their own, or only a part of one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp


class Simulator:
    """exp(a/2) + b, whatever the other inputs. It counts its calls."""

    def __init__(self, dimension=2, has_gradient=False):
        self.calls, self.gradient_calls = [], 0
        self.law = ot.JointDistribution([ot.Uniform()] * dimension)
        gradient = self.gradient if has_gradient else None
        self.model = ot.PythonFunction(dimension, 1, self.value, gradient=gradient)

    def value(self, x):
        self.calls.append(tuple(x))
        return [np.exp(x[0] / 2) + x[1]]

    def gradient(self, x):
        self.gradient_calls += 1
        return [[np.exp(x[0] / 2) / 2], [1.0]]


def run(simulator, size, build=otp.PoincareAlgorithm.FromModel, **settings):
    ot.RandomGenerator.SetSeed(0)
    algo = build(simulator.model, simulator.law, size)
    cheap = {"FeatureSpace": otp.LinearFeatures(), "FeatureDimension": 2, "Refinement": "None"}
    for name, value in (cheap | {"Profile": otp.KrigingProfile()} | settings).items():
        getattr(algo, f"set{name}")(value)
    algo.run()
    return algo


def test_the_size_is_the_number_of_calls(true_error):
    simulator = Simulator(10)
    algo = run(simulator, 30)
    assert algo.getGradientSource() == "Auto"
    assert len(simulator.calls) == 30
    assert np.isnan(algo.getGradientSample()).all()
    assert true_error(algo.getResult(), simulator.model, simulator.law) < 0.1


def test_the_budget_is_the_number_of_calls_with_an_executor_and_a_checkpoint(tmp_path, true_error):
    simulator = Simulator()
    with ThreadPoolExecutor(2) as pool:
        settings = {"Executor": pool, "CheckpointPath": tmp_path / "runs"}
        algo = run(simulator, 24, otp.SequentialPoincareAlgorithm, **settings)
    assert len(simulator.calls) == len(set(simulator.calls)) == 24
    assert true_error(algo.getResult(), simulator.model, simulator.law) < 0.01


def test_none_declines_the_gradient_and_differences_replace_it():
    simulator = Simulator(has_gradient=True)
    algo = run(simulator, 8, GradientSource="None")
    assert len(simulator.calls) == 8
    algo.setGradientSource("Differences")
    algo.run()
    assert simulator.gradient_calls == 0
    assert all(simulator.calls.count(point) == 1 for point in simulator.calls[:8])
    exact = [np.ravel(simulator.gradient(point)) for point in algo.getInputSample()]
    np.testing.assert_allclose(algo.getGradientSample(), exact, rtol=1e-5)


def test_a_failed_run_on_values_alone_is_named_or_dropped():
    simulator = Simulator()
    simulator.model = ot.PythonFunction(2, 1, lambda x: [np.nan if x[0] > 0.8 else x[0] + x[1]])
    with pytest.raises(ValueError, match="1 of 10 runs failed"):
        run(simulator, 10)
    assert len(run(simulator, 10, DropFailedRuns=True).getResult().getDroppedRows()) == 1


def test_a_wrong_source_is_refused():
    simulator = Simulator()
    with pytest.raises(ValueError, match="one of 'Auto', 'Differences', 'None'; got None"):
        run(simulator, 8, GradientSource=None)
    points = simulator.law.getSample(5)
    with pytest.raises(ValueError, match="FromModel"):
        otp.PoincareAlgorithm(points, simulator.model(points)).setGradientSource("Differences")
