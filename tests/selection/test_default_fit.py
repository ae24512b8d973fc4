"""The default fit: what it chooses, and whether it tells the truth."""

import logging

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp


def cube(dimension):
    return ot.JointDistribution([ot.Uniform()] * dimension)


def symbolic(dimension, *formulas):
    return ot.SymbolicFunction([f"x{i}" for i in range(dimension)], list(formulas))


@pytest.fixture(scope="module")
def borehole(fit, sample_model):
    ot.RandomGenerator.SetSeed(0)
    case = otp.usecases.BoreholeModel()
    return case, fit(*sample_model(case.model, case.distribution, 50))


def test_borehole_is_accurate_and_its_error_is_honest(borehole, true_error):
    case, result = borehole
    error = true_error(result, case.model, case.distribution, 2000)[0]
    assert error < 3e-4
    assert error / 3 < result.getRelativeError()[0] < 10 * error
    assert result.getValidation().getOutputSample().getSize() == 50
    assert result.getWarnings() == []


def test_intervals_cover_and_widen_with_the_level(borehole):
    case, result = borehole
    points = case.distribution.getSample(2000)
    values = np.array(case.model(points))
    shares, widths = [], []
    for level in (0.5, 0.95, 0.999):
        lower, upper = map(np.array, result.computePredictionInterval(points, level))
        widths.append(np.mean(upper - lower))
        shares.append(np.mean((lower <= values) & (values <= upper)))
    assert 0.3 < shares[0] < 0.8
    assert 0.85 < shares[1] <= shares[2]
    assert widths[0] < widths[1] < widths[2]


@pytest.mark.sweep
def test_errors_and_intervals_are_honest_over_several_designs(fit, sample_model, true_error):
    case, ratios, shares = otp.usecases.BoreholeModel(), [], []
    points = case.distribution.getSample(2000)
    values = np.array(case.model(points))
    for _ in range(5):
        result = fit(*sample_model(case.model, case.distribution, 40))
        ratios.append(
            result.getRelativeError()[0] / true_error(result, case.model, case.distribution)
        )
        bounds = [
            np.array(result.computePredictionInterval(points, level)) for level in (0.5, 0.95)
        ]
        shares.append([np.mean((lower <= values) & (values <= upper)) for lower, upper in bounds])
    # A few tail points make the true error, so single designs scatter widely around the median.
    assert 1 / 3 < np.median(ratios) < 10
    assert min(ratios) > 0.1
    halves, most = np.transpose(shares)
    assert 0.3 < np.median(halves) < 0.8
    assert 0.85 < most.min() <= np.median(most) < 0.995


def test_candidates_span_the_families(borehole):
    candidates = borehole[1].getCandidates()
    listed = "\n".join(candidate.description for candidate in candidates)
    published = "PolynomialFeatures, refinement None, KernelRidgeProfile"
    for family in (published, "LinearFeatures", "affine", "AllInputs", "joint kriging", "Chaos"):
        assert family in listed
    assert sum(candidate.weight for candidate in candidates) == pytest.approx(1.0)


@pytest.mark.parametrize("formula", ["2 * x0 - x1 + 5", "x0 * x1 * x2", "sin(x0 + 2 * x1)"])
def test_trivial_functions_are_recovered_with_one_feature(fit, sample_model, true_error, formula):
    model = symbolic(3, formula)
    result = fit(*sample_model(model, cube(3), 25))
    assert result.getFeatureDimension() == 1
    assert true_error(result, model, cube(3)) < 1e-6


def test_pure_noise_is_called_poor(fit, rng, caplog):
    points = np.array(cube(3).getSample(50))
    with caplog.at_level(logging.WARNING):
        result = fit(points, rng.normal(size=50), rng.normal(size=(50, 3)), cube(3))
    assert result.getRelativeError()[0] > 0.95
    assert "poor" in caplog.text


def test_no_reduction_is_said_plainly(fit, sample_model):
    model = symbolic(2, "sin(3 * x0) * cos(2 * x1) + x0 * x1")
    result = fit(*sample_model(model, cube(2), 25), FeatureSpace=otp.LinearFeatures())
    assert result.getFeatureDimension() == 2
    assert "No reduction" in str(result)
    assert result.getWarnings() == []


@pytest.mark.parametrize(
    "profile", [otp.KrigingProfile(), otp.ChaosProfile(), otp.KernelRidgeProfile()], ids=str
)
def test_intervals_include_what_too_small_an_m_drops(fit, sample_model, profile):
    model = symbolic(3, "3 * x0 + sin(3 * x1) + x2^2")
    settings = {"FeatureSpace": otp.LinearFeatures(), "FeatureDimension": 1, "Refinement": "None"}
    result = fit(*sample_model(model, cube(3), 100), **settings, Profile=profile)
    points = cube(3).getSample(2000)
    lower, upper = map(np.array, result.computePredictionInterval(points))
    assert 0.88 < np.mean((lower <= model(points)) & (model(points) <= upper)) < 0.995


def test_a_held_out_run_has_no_part_in_its_own_prediction(fit, sample_model):
    points, values, gradients, law = sample_model(symbolic(2, "exp(x0 + x1^2)"), cube(2), 20)
    settings = {"FeatureDimension": 1, "Refinement": "Joint", "Profile": otp.KrigingProfile()}

    def prediction():
        result = fit(
            points, values, gradients, law, FeatureSpace=otp.PolynomialFeatures(2), **settings
        )
        return result.getValidation().getMetamodelPredictions()[4, 0]

    before = prediction()
    values[4] += 1.0
    gradients[4] *= 2.0
    assert prediction() == pytest.approx(before, rel=1e-9)


def test_nor_does_it_win_its_own_prediction_through_selection(fit, sample_model):
    points, values, _, law = sample_model(symbolic(2, "exp(x0 + x1^2)"), cube(2), 20)
    truth = values[4, 0]
    values[4] += 1.0
    result = fit(points, values, None, law, CheckValues=False)
    assert len(result.getCandidates()) > 5
    assert result.getValidation().getMetamodelPredictions()[4, 0] == pytest.approx(truth, abs=0.05)


@pytest.mark.sweep
def test_the_worst_of_twenty_seeds_is_good(fit, sample_model, true_error):
    model, errors = symbolic(4, "cos(x0^2 + x1^2 + x2 * x3)"), []
    for seed in range(20):
        ot.RandomGenerator.SetSeed(seed)
        errors.append(true_error(fit(*sample_model(model, cube(4), 25)), model, cube(4)))
    assert np.max(errors) < 1e-3


def test_values_alone_find_a_ridge(fit, sample_model, true_error):
    model = symbolic(8, "sin(" + "+".join(f"x{i} / 2" for i in range(8)) + ")")
    points, values, _, law = sample_model(model, cube(8), 60)
    result = fit(points, values, None, law)
    assert true_error(result, model, law) < 1e-4
    assert np.isnan(result.getPoincareLoss())


def test_gradients_on_some_runs_are_used(fit, sample_model, true_error):
    model = symbolic(6, "exp((x0 * x1 + x2^2 - x3 * x4 + x5) / 2)")
    points, values, gradients, law = sample_model(model, cube(6), 24)
    gradients[::2] = np.nan
    partial, without = fit(points, values, gradients, law), fit(points, values, None, law)
    assert true_error(partial, model, law) < true_error(without, model, law) / 10


def test_outputs_of_any_sizes_share_features_and_permute(fit, sample_model, true_error):
    model = symbolic(4, "1e8 * sin(x0 + x1 * x2)", "exp(x3^2 - x0) / 1000")
    points, values, gradients, law = sample_model(model, cube(4), 40)
    result = fit(points, values, gradients, law)
    swapped = fit(points, values[:, ::-1], gradients[:, ::-1], law)
    assert result.getFeatureDimension() == 2
    assert (true_error(result, model, law) < 1e-4).all()
    probes = law.getSample(50)
    gaps = (
        np.array(result.getMetaModel()(probes)) - np.array(swapped.getMetaModel()(probes))[:, ::-1]
    )
    assert (np.abs(gaps) < 1e-3 * values.std(axis=0)).all()


def test_a_hinge_that_few_runs_reach_is_not_flattened(fit):
    ot.RandomGenerator.SetSeed(5)
    points = np.array(cube(3).getSample(40))
    values = np.maximum(points[:, 0] + points[:, 1] - 1, 0)
    result = fit(points, values, np.outer(values > 0, [1.0, 1.0, 0.0]), cube(3))
    assert result.getMetaModel()(points[values.argmax()])[0] == pytest.approx(values.max(), rel=0.2)


def test_a_constant_output_does_not_spoil_another(fit, sample_model, true_error):
    model = symbolic(3, "sin(x0 + x1 * x2) + 0.3 * x0^2")
    points, values, gradients, law = sample_model(model, cube(3), 20)
    result = fit(
        points, np.hstack([values, 0 * values + 2]), np.hstack([gradients, 0 * gradients]), law
    )
    probes = law.getSample(500)
    assert np.std(np.array(result.getMetaModel()(probes))[:, :1] - model(probes)) < 1e-3


def test_a_one_at_a_time_design_fits(fit):
    points = np.vstack([np.zeros(6), 0.5 * np.eye(6)])
    slopes = np.arange(1.0, 7)
    result = fit(points, points @ slopes, np.tile(slopes, (7, 1)), cube(6))
    assert result.getMetaModel()([0.1] * 6)[0] == pytest.approx(2.1, rel=1e-3)
