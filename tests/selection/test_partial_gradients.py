"""Derivatives that are known for some inputs, runs or outputs, and those that miss a jump."""

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.api.preparation import Preparation
from otpoincare.data.campaign import read_campaign
from otpoincare.selection.screening.screen import Screening

NAMES = list("abcd")
LAW = ot.JointDistribution([ot.Uniform()] * 4)
MODEL = ot.SymbolicFunction(NAMES, ["exp(a/2 + 0.3*b^2) + c*d/2"])
PAIR = ot.SymbolicFunction(NAMES, ["sin(a + b/2 - c/3 + d)", "exp((a + b/2 - c/3 + d) / 2)"])
LINEAR = {"FeatureSpace": otp.LinearFeatures(), "Refinement": "None", "FeatureDimension": 4}
JOINT = {"FeatureSpace": otp.LinearFeatures(), "Refinement": "Joint", "FeatureDimension": 1}


def screened(points, values, gradients):
    law = ot.JointDistribution([ot.Uniform()] * points.shape[1])
    prepared = Preparation.build(read_campaign(points, values, gradients, None), law)
    return Screening().apply(prepared.campaign, prepared.coordinates)


def test_derivatives_for_two_of_four_inputs_are_used(fit, sample_model, true_error):
    points, values, gradients, _ = sample_model(MODEL, LAW, 30)
    gradients[:, :, [1, 3]] = np.nan
    partial, plain = (fit(points, values, given, LAW) for given in (gradients, None))
    assert true_error(partial, MODEL, LAW) < true_error(plain, MODEL, LAW) / 3
    assert not partial.getWarnings()


@pytest.mark.parametrize("profile", [otp.KrigingProfile(), otp.ChaosProfile()], ids=type)
@pytest.mark.parametrize("is_scattered", [False, True], ids=["columns", "scattered"])
def test_profiles_gain_from_any_derivatives(profile, is_scattered, fit, sample_model, true_error):
    points, values, gradients, _ = sample_model(MODEL, LAW, 30)
    shape = gradients.shape if is_scattered else gradients.shape[1:]
    gradients = np.where(np.random.default_rng(3).random(shape) < 0.5, np.nan, gradients)
    partial, plain = (
        fit(points, values, given, LAW, **LINEAR, Profile=profile) for given in (gradients, None)
    )
    assert true_error(partial, MODEL, LAW) < true_error(plain, MODEL, LAW) / 2


@pytest.mark.parametrize("settings", [{}, {"Profile": otp.KrigingProfile()}], ids=["own", "kriged"])
def test_each_output_may_have_its_own_derivatives(settings, fit, sample_model, true_error):
    points, values, gradients, _ = sample_model(PAIR, LAW, 20)
    gradients[:, 0, 2:] = gradients[:, 1] = gradients[:4] = np.nan
    result = fit(points, values, gradients, LAW, **JOINT, **settings)
    assert (true_error(result, PAIR, LAW) < 1e-2).all()


def test_a_wrong_factor_is_found_among_partial_derivatives(sample_model):
    points, values, gradients, _ = sample_model(MODEL, LAW, 40)
    gradients[:, :, 1] = np.nan
    assert not screened(points, values, gradients).notes
    (note,) = screened(points, values, gradients * [1.1, 1, 1, 1]).notes
    assert "column X0 held 1.1 times" in note
    with pytest.raises(ValueError, match="wrong sign"):
        otp.checkGradients(points, values, -gradients)


STAIRCASES = {
    "slope": (lambda a: np.floor(4 * a) + a, np.ones_like),
    "flat": (lambda a: np.floor(4 * a), np.zeros_like),
    "fine": (lambda a: np.round(a, 1) * 3 + a**2 / 4, lambda a: a / 2),
}


@pytest.mark.parametrize("name", STAIRCASES)
def test_exact_gradients_of_a_staircase_are_accepted(name, rng):
    function, derivative = STAIRCASES[name]
    for size in (12, 16, 25, 50, 150) * 2:
        a, b = (points := rng.uniform(-1, 1, (size, 2))).T
        gradients = np.column_stack([derivative(a), np.cos(b)])
        assert screened(points, function(a) + np.sin(b), gradients).runs.known_of(0)[:, 1].any()


@pytest.mark.parametrize("jump", ["step", "switch", "none"])
def test_only_a_zero_column_that_matters_is_set_aside(jump, rng):
    a, b, c, _ = (points := rng.uniform(-1, 1, (60, 4))).T
    height, slope = 3 * (c > 0) * (jump == "step"), 1 + (c > 0) * (jump == "switch")
    gradients = np.column_stack([slope, b, 0 * c, 0 * c])
    campaign = screened(points, slope * a + b**2 / 2 + height, gradients)
    assert campaign.runs.known_of(0).all(axis=0).tolist() == [True, True, jump == "none", True]
    assert ["change with X2 " in note for note in campaign.notes] == [True] * (jump != "none")


def test_the_loss_is_taken_in_the_known_derivatives(fit, sample_model):
    points, values, gradients, _ = sample_model(MODEL, LAW, 20)
    gradients[:, :, 3] = np.nan
    settings = LINEAR | {"FeatureDimension": 1, "Profile": otp.ChaosProfile(1)}
    result = fit(points, values, gradients, LAW, **settings)
    axis, known = np.ravel(result.getFeatureMap().gradient([0] * 4))[:3], gradients[:, 0, :3]
    expected = 1 - np.sum((known @ axis) ** 2) / (axis @ axis) / np.sum(known**2)
    assert result.getPoincareLoss() == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1.0, 1e-6])
def test_features_come_from_scattered_derivatives_without_values(unit, fit, rng):
    points, direction = rng.uniform(-1, 1, (60, 4)), np.array([0.4, 0.8, -0.4, 0.2])
    gradients = unit * np.cos(2.5 * points @ direction)[:, None] * direction
    gradients[rng.random(gradients.shape) < 0.5] = np.nan
    settings = {"algorithm": otp.PoincareFeatureAlgorithm, "FeatureSpace": otp.LinearFeatures()}
    (found,) = np.array(fit(points, gradients, LAW, **settings).getFeatureMap().gradient([0] * 4)).T
    assert abs(found @ direction) > 0.995 * np.linalg.norm(found)


def test_a_term_in_a_categorical_input_alone_is_refused(fit):
    points = np.column_stack([np.linspace(-1, 1, 12), np.arange(12) % 3])
    basis = ot.Basis([ot.SymbolicFunction(["a", "m"], [term]) for term in ("1", "a", "m^2")])
    with pytest.raises(ValueError, match="Term 2 of the basis changes only with a categorical"):
        fit(points, points.sum(axis=1), None, None, CategoricalInputs=[1], FeatureSpace=basis)
