"""Inputs on which a fit could be badly wrong and say that all is well."""

import logging

import numpy as np
import openturns as ot
import pytest
from scipy.stats import qmc

import otpoincare as otp
from benchmarks.gate import functions
from otpoincare.features.linear import AllInputs

KRIGING = {"FeatureSpace": AllInputs(), "Refinement": "None", "Profile": otp.KrigingProfile()}


def errors(result, case):
    points, values = case.test_set
    values = values.reshape(len(points), -1)
    misses = np.array(result.getMetaModel()(points)) - values
    return np.sqrt(np.mean(misses**2, axis=0)) / values.std(axis=0)


def test_the_oscillator_does_not_run_away(fit):
    case = functions.oscillator
    data = *case.draw(60, 3), case.distribution
    result, (points, values, _) = fit(*data), case.draw(2000, 8)
    ours, kriging = (
        np.ravel(one.getMetaModel()(points)) - values for one in (result, fit(*data, **KRIGING))
    )
    assert np.linalg.norm(ours) < np.linalg.norm(kriging)
    assert np.abs(ours).max() < values.max()
    assert result.getRelativeError()[0] > ours.std() / values.std() / 3


def test_a_lucky_looking_design_gets_an_honest_error(fit):
    case = functions.bowl
    points = np.array(ot.LHSExperiment(case.distribution, 25, True, True).generate())
    result = fit(points, case.function(points), case.gradient(points), case.distribution)
    assert result.getRelativeError()[0] > errors(result, case)[0] / 3


@pytest.mark.parametrize("fault", [0.0, 1.0], ids=["a missing term", "noise"])
def test_faulty_gradients_do_no_harm(fit, rng, fault):
    case = functions.triple_product
    points, values, gradients = case.draw(24, 0)
    gradients *= 1 + 0.1 * (fault * rng.normal(size=(24, 3)) + (1 - fault) * points[:, ::-1])
    faulty, alone = (fit(points, values, slopes, case.distribution) for slopes in (gradients, None))
    assert errors(faulty, case) <= 1.25 * errors(alone, case)
    assert any("gradients of y0 were set aside" in note for note in faulty.getWarnings())
    sensitivity = otp.PoincareSensitivity(faulty)
    truth = np.mean(case.draw(20_000, 1).gradients ** 2, axis=0)
    np.testing.assert_allclose(sensitivity.getDGSM(), truth, rtol=0.03)
    assert str(sensitivity).endswith("from the metamodel")


def test_each_output_is_as_accurate_as_alone(fit, sample_model):
    model = ot.SymbolicFunction(["a", "b"], ["1e3 * exp(a * b)", "abs(a + b - 0.5)"])
    points, values, gradients, law = sample_model(
        model, ot.JointDistribution([ot.Uniform()] * 2), 14
    )
    probes = law.getSample(1000)
    together, truth = fit(points, values, gradients, law).getMetaModel()(probes), model(probes)
    alone = np.hstack(
        [fit(points, values[:, k], gradients[:, k], law).getMetaModel()(probes) for k in (0, 1)]
    )
    floors = 1e-6 * values.std(axis=0)
    assert (np.std(together - truth, 0) <= 1.25 * np.std(alone - np.array(truth), 0) + floors).all()


@pytest.mark.parametrize("seed", range(3))
def test_without_a_law_it_holds_just_beyond_the_runs(fit, seed):
    case = functions.beam
    points, values, _ = case.draw(25, seed)
    result = fit(points, values)
    beyond = points[[points[:, 0].argmax()]] * [1.2, 1, 1, 1]
    assert result.getMetaModel()(beyond)[0, 0] == pytest.approx(case.function(beyond)[0], rel=0.02)
    assert result.getRelativeError()[0] > min(errors(result, case)[0] / 3, 1e-5)


def test_a_two_level_factorial_fits(fit):
    points = 2 * np.array(ot.Box([0, 0, 0]).generate()) - 1
    a, b, c = points.T
    result = fit(points, a + a * b + 2 * c**2, None, ot.JointDistribution([ot.Uniform()] * 3))
    assert "as on a grid" in result.getWarnings()[0]
    assert result.getRelativeError()[0] > 0.3


def small_study(seed):
    """A random small design, with the kinds of degeneracy that users' tables have."""
    rng = np.random.default_rng(seed)
    size, dimension, outputs = rng.integers([3, 1, 1], [10, 5, 3])
    points = 2 * qmc.LatinHypercube(dimension, seed=seed).random(size) - 1
    points = [points, points.round(), points * (np.arange(dimension) > 0), np.sign(points)][
        seed % 4
    ]
    weights = rng.normal(size=(dimension, outputs)) * 10.0 ** rng.integers(-8, 9)
    ridge = points @ weights
    values = [ridge, ridge**2, 0 * ridge, rng.normal(size=ridge.shape), 1.0 * (ridge > 0)]
    slopes = [1 + 0 * ridge, 2 * ridge, 0 * ridge, rng.normal(size=ridge.shape), 0 * ridge]
    gradients = (slopes[seed % 5][:, :, None] * weights.T).reshape(size, -1)
    law = ot.JointDistribution([ot.Uniform()] * int(dimension))
    return points, values[seed % 5], gradients if seed % 3 else None, law if seed % 7 else None


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(20))
def test_run_returns_or_raises_a_message_of_ours(fit, caplog, seed):
    caplog.set_level(logging.ERROR)
    data = small_study(seed)
    try:
        result = fit(*data)
    except ValueError as refusal:
        assert type(refusal) is ValueError
        assert str(refusal).startswith(("inputSample", "outputSample", "gradientSample"))
        return
    assert np.isfinite(result.getRelativeError()).all()
    assert np.isfinite(result.computePredictionInterval(data[0] / 2)).all()
    assert np.isfinite(result.sampleMetaModels(1)[0](data[0] / 2)).all()
    assert "Relative error" in str(result)
