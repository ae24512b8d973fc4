"""sampleMetaModels and getReducedResult."""

import pickle

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp

LAW = ot.JointDistribution([ot.Uniform(1, 2), ot.LogNormal(0, 0.3), *[ot.Normal(0, 0.5)] * 3])
MODEL = ot.SymbolicFunction(list("abcde"), ["a * exp(c) + sin(b) + abs(d) + c * e"])


@pytest.fixture(scope="module")
def result(fit, sample_model):
    ot.RandomGenerator.SetSeed(0)
    return fit(*sample_model(MODEL, LAW, 40), FeatureSpace=otp.LinearFeatures(), Refinement="None")


def test_the_band_of_the_draws_is_the_interval_and_holds_the_model(result):
    points = LAW.getSample(300)
    draws = np.array([draw(points) for draw in result.sampleMetaModels(400)])
    lower, upper = map(np.array, result.computePredictionInterval(points))
    assert np.mean((lower <= draws) & (draws <= upper)) == pytest.approx(0.95, abs=0.02)
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    assert np.mean((low <= MODEL(points)) & (np.array(MODEL(points)) <= high)) > 0.85


def test_draws_are_named_functions_that_follow_the_seed(result, differences):
    points, draws = np.array(LAW.getSample(4)), []
    for seed in (1, 1, 2):
        ot.RandomGenerator.SetSeed(seed)
        draws += result.sampleMetaModels(1)
    assert draws[0](points) == draws[1](points) != draws[2](points)
    assert pickle.loads(pickle.dumps(draws[0]))(points) == draws[0](points)
    assert draws[0].getDescription() == result.getMetaModel().getDescription()
    slopes = differences(draws[0], points, 1e-3)[:, 0]
    np.testing.assert_allclose(draws[0].gradient(points), slopes, atol=1e-5)


def test_the_reduced_result_has_its_own_error_and_is_offered(result, true_error, tmp_path):
    reduced = result.getReducedResult()
    assert result.getFeatureDimension() > 3 >= reduced.getFeatureDimension()
    error = reduced.getRelativeError()[0]
    assert 0.5 < error / true_error(reduced, MODEL, LAW)[0] < 2
    assert error > result.getRelativeError()[0]
    assert f"with an error of {error:.2g}" in " ".join(str(result).split())
    assert f"error {error:.2g}" in result.drawProfile().getGraph(2, 0).getTitle()
    result.save(tmp_path / "result")
    assert str(otp.PoincareResult.Load(tmp_path / "result").getReducedResult()) == str(reduced)


def test_a_result_that_qualifies_is_its_own_reduction(result):
    assert result.getReducedResult(5) is result


@pytest.mark.parametrize("method", ["sampleMetaModels", "getReducedResult"])
def test_bad_counts_are_named(result, method):
    with pytest.raises(ValueError, match="must be at least 1"):
        getattr(result, method)(0)
