"""The screening, on runs whose faults are known because the tests put them there."""

import re

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from benchmarks.case import InexactCase, formula, uniforms
from benchmarks.screening import AWKWARD_CASES, CASES, EXTREME_CASES, screen
from otpoincare.api.preparation import Preparation
from otpoincare.data.campaign import read_campaign
from otpoincare.data.gaps import gap_floor
from otpoincare.selection.screening.screen import Screening

CUBE = [ot.Uniform(-1, 1)]
CHEAP = {
    "FeatureDimension": 1,
    "FeatureSpace": otp.LinearFeatures(),
    "Refinement": "None",
    "Profile": otp.ChaosProfile(),
}


@formula(CUBE * 3, 1)
def product(x):
    return (2 + x[:, 0]) * np.log(5 + 2 * x[:, 1] + x[:, 0]) * (3 + x[:, 2])


@formula(CUBE * 4, 1)
def bowl(x):
    return np.exp(x[:, 0] / 2 + 0.3 * x[:, 1] ** 2) + x[:, 2] * x[:, 3] / 2 + 5


@formula(uniforms((1e3, 2e3), (2, 3), (0.1, 0.15)), 1)
def beam(x):
    return 3 + 1e-7 * x[:, 0] * x[:, 1] ** 3 / x[:, 2] ** 2


def put(array, rows, value):
    array = array.copy()
    array[rows] = value
    return array


def screened(points, values, gradients, law, weights=None, **options):
    campaign = read_campaign(points, values, gradients, law, weights=weights, drop_failed=True)
    coordinates = Preparation.build(campaign, law).coordinates
    return Screening(drops_failed_runs=True, **options).apply(campaign, coordinates)


@pytest.mark.parametrize(
    ("case", "factors", "message", "tolerance"),
    [
        (product, [1.02, 1, 1], "column X0 held 1.02 times", 2e-6),
        (beam, [1, 0.95, 1.1], "column X1 held 0.95 times.*column X2 held 1.1 times", 1e-4),
        (bowl, [1.05] * 4, "columns X0, X1, X2, X3 held 1.05 times", 1e-4),
        (CASES["ishigami"], [1e-3] * 3, "held 0.001 times", 1e-12),
        (CASES["ishigami"], [np.pi] * 3, "held 3.142 times", 1e-12),
    ],
)
def test_constant_factors_are_corrected_and_named(case, factors, message, tolerance):
    points, values, gradients = case.draw(60, 0)
    campaign = screened(points, values, gradients * factors, case.distribution)
    np.testing.assert_allclose(campaign.runs.gradients[:, 0], gradients, rtol=tolerance)
    (note,) = campaign.notes
    assert re.search(message, note)


def test_each_output_has_factors_of_its_own():
    points, values, gradients = product.draw(40, 1)
    both = np.stack([gradients, 2 * values[:, None] * gradients], axis=1)
    faulty = both * [[1, 1, 1], [1, 1.05, 1]]
    campaign = screened(points, np.c_[values, values**2], faulty, product.distribution)
    np.testing.assert_array_equal(campaign.runs.gradients[:, 0], gradients)
    np.testing.assert_allclose(campaign.runs.gradients, both, rtol=1e-4)
    assert "of y1 " in campaign.notes[0]


def test_a_factor_that_all_examined_outputs_share_corrects_the_others():
    points, values, gradients = product.draw(25, 1)
    powers = np.linspace(0.5, 1.5, 14)
    exact = (powers * values[:, None] ** (powers - 1))[:, :, None] * gradients[:, None]
    campaign = screened(
        points, values[:, None] ** powers, exact * [1, 1, 1.1], product.distribution
    )
    np.testing.assert_allclose(campaign.runs.gradients, exact, rtol=1e-3)


def test_gradients_too_small_for_the_values_are_named_where_no_factor_can_be_learnt():
    case = CASES["sin_norm"]
    points, values, gradients = case.draw(40, 0)
    assert "far too small" in screen(case, points, values, gradients / 1000).notes


def test_a_default_fit_reaches_the_accuracy_of_exact_gradients_despite_a_factor():
    points, values, gradients = product.draw(60, 0)
    gradients = gradients * [1.02, 1, 1]
    algo = otp.PoincareAlgorithm(points, values, gradients, product.distribution)
    algo.run()
    result = algo.getResult()
    assert product.error(np.array(result.getMetaModel()(product.test_set[0]))) < 1e-5
    assert any("column X0 held 1.02" in note for note in result.getWarnings())
    np.testing.assert_array_equal(algo.getGradientSample(), gradients)


def test_gradients_that_the_user_vouches_for_are_left_alone():
    points, values, gradients = product.draw(40, 0)
    gradients = put(gradients * [1.02, 1, 1], 3, 1e4)
    campaign = screened(points, values, gradients, product.distribution, checks_gradients=False)
    np.testing.assert_array_equal(campaign.runs.gradients[:, 0], gradients)
    assert not campaign.notes


@pytest.mark.parametrize("name", [*EXTREME_CASES, "two_bars", "fatigue", "sin_norm", "drag_rise"])
def test_true_extremes_and_exact_gradients_are_kept(name):
    case = (EXTREME_CASES | CASES)[name]
    for size in (30, 80):
        points, values, gradients = case.draw(size, 3)
        outcome = screen(case, points, values, gradients)
        np.testing.assert_array_equal(outcome.gradients, gradients)
        assert not outcome.failed


@pytest.mark.parametrize("name", ["step", "stairs", "ripple", "front", "pole", "root"])
def test_exact_gradients_at_jumps_and_singularities_are_kept(name):
    case = AWKWARD_CASES[f"{name}, d = 2"]
    points, values, gradients = case.draw(60, 1)
    np.testing.assert_array_equal(screen(case, points, values, gradients).gradients, gradients)


@pytest.mark.parametrize("name", ["exp(3x)", "corner peak", "resonance", "exceedance", "rare jump"])
def test_true_extremes_are_kept_without_gradients(name):
    case = EXTREME_CASES[name]
    for seed in range(5):
        assert not screen(case, *case.draw(50, seed)[:2], None).failed


@pytest.mark.parametrize("size", [1e3, 1e200, 1e308])
def test_a_wild_gradient_is_named_and_left_out_of_the_dgsm(fit, size):
    points, values, gradients = bowl.draw(40, 0)
    wild, absent = (
        fit(points, values, put(gradients, 7, value), bowl.distribution, **CHEAP)
        for value in (size, np.nan)
    )
    assert any("gradient in row 7 " in note for note in wild.getWarnings())
    assert wild.getMetaModel()(points) == absent.getMetaModel()(points)
    assert otp.PoincareSensitivity(wild).getDGSM() == otp.PoincareSensitivity(absent).getDGSM()


@pytest.mark.parametrize("factor", [30, -1, 0])
def test_gradients_of_ordinary_size_can_be_wild_too(factor):
    points, values, gradients = beam.draw(60, 0)
    gradients[[4, 9]] *= factor
    assert screen(beam, points, values, gradients).stripped == {4, 9}


def test_wild_rows_are_found_among_inexact_ones():
    exact = CASES["borehole"]
    design = InexactCase(exact.distribution, 1, exact.function, exact.gradient).draw(100, 0)
    is_wild = np.abs(design.gradients / exact.gradient(design.points) - 1).max(axis=1) > 1
    assert screen(exact, *design).stripped == set(np.flatnonzero(is_wild))


def test_a_wild_gradient_does_not_hide_a_factor():
    points, values, gradients = product.draw(60, 2)
    outcome = screen(product, points, values, put(gradients * [1, 1.02, 1], 5, -gradients[5]))
    np.testing.assert_allclose(outcome.gradients, put(gradients, 5, 0.0), rtol=1e-5)


@pytest.mark.parametrize("case", [bowl, beam])
@pytest.mark.parametrize("has_gradients", [True, False])
@pytest.mark.parametrize(
    "codes", [[-999], [1e30], [1e200], [-999] * 9, [-999, 1e30, -1.7e308], [-1], [0, 0, 0]]
)
def test_failure_codes_are_found(case, has_gradients, codes):
    points, values, gradients = case.draw(40, 0)
    rows = np.argsort(np.linalg.norm((points - points.mean(0)) / points.std(0), axis=1))[10:]
    rows = rows[: len(codes)]
    outcome = screen(case, points, put(values, rows, codes), gradients if has_gradients else None)
    assert outcome.failed == set(rows)


def test_a_code_in_the_gradient_too_does_not_support_the_value():
    points, values, gradients = bowl.draw(40, 0)
    assert screen(bowl, points, put(values, 7, -999), put(gradients, 7, -999)).failed == {7}


def test_a_wild_value_is_a_failed_run(fit):
    points, values, gradients = bowl.draw(40, 0)
    values[2] = np.nan
    wild, absent = (put(values, 7, value) for value in (-999, np.nan))
    result = fit(points, wild, gradients, **CHEAP, DropFailedRuns=True)
    assert list(result.getDroppedRows()) == [2, 7]
    assert any("y0 = -999 in row 7" in note for note in result.getWarnings())
    clean = fit(points, absent, gradients, **CHEAP, DropFailedRuns=True)
    assert result.getMetaModel()(points) == clean.getMetaModel()(points)
    with pytest.raises(ValueError, match=r"row 4 .*setDropFailedRuns\(True\).*setCheckValues"):
        fit(points[3:], wild[3:], gradients[3:])


def test_values_that_the_user_vouches_for_are_kept(fit):
    points, values, _ = bowl.draw(40, 0)
    assert otp.PoincareAlgorithm(points, values).getCheckValues()
    result = fit(
        points, put(values, 7, 1e30), None, None, Profile=otp.ChaosProfile(), CheckValues=False
    )
    assert result.getOutputSample()[7, 0] == 1e30


def test_an_outlier_where_a_threshold_could_lie_is_kept_and_named():
    points, values, gradients = bowl.draw(40, 0)
    row = points[:, 2].argmax()
    outcome = screen(bowl, points, put(values, row, 25.0), gradients)
    assert not outcome.failed
    assert f"kept: y0 = 25 in row {row}." in outcome.notes


def test_numbers_that_would_overflow_get_a_message(fit):
    points, values, gradients = bowl.draw(20, 0)
    with pytest.raises(ValueError, match=r"outputSample is too large .* rows 7:"):
        fit(points, put(values, 7, 1e200), gradients, CheckValues=False)
    with pytest.raises(ValueError, match=r"gradientSample is too large .* rows 7:"):
        fit(points, values, put(gradients, 7, 1e50), CheckGradients=False)
    with pytest.raises(ValueError, match="outputSample is too large"):
        fit(points, 1e200 * values, 1e200 * gradients)
    with pytest.raises(ValueError, match="gradientSample is too large"):
        fit(points, 1e200 * gradients, algorithm=otp.PoincareFeatureAlgorithm)
    with pytest.raises(ValueError, match="outputSample is too large"):
        otp.checkGradients(points, 1e200 * values, gradients)


def test_the_outcome_depends_neither_on_order_nor_on_repeats_nor_on_units(rng):
    points, values, gradients = bowl.draw(40, 0)
    values[7], gradients[11] = 0.0, -gradients[11]
    gradients = gradients * [1.03, 1, 1, 1]
    counts = put(rng.integers(1, 4, 40), [7, 11], 2)
    weighted = screened(points, values, gradients, None, counts)
    assert list(weighted.failed_rows) == [7]
    assert list(weighted.rows[~weighted.runs.has_gradient]) == [11]
    assert "held 1.03 times" in " ".join(weighted.notes)
    rows, units = rng.permutation(np.repeat(np.arange(40), counts)), 10.0 ** np.array([9, 0, -9, 3])
    changed = screened(
        (points[rows] + 7) * units, (values[rows] + 3) * 1e-9, gradients[rows] * 1e-9 / units, None
    )
    assert list(rows[changed.failed_rows]) == [7, 7]
    places = np.searchsorted(weighted.rows, rows[changed.rows])
    np.testing.assert_allclose(
        changed.runs.gradients * units / 1e-9, weighted.runs.gradients[places], rtol=1e-6
    )


def test_a_fit_with_every_setting_given_does_no_kriging(fit, monkeypatch):
    monkeypatch.delattr("otpoincare.selection.screening.pilot.Pilot.fit")
    points, values, gradients = product.draw(40, 0)
    result = fit(points, values, gradients * [1.02, 1, 1], **CHEAP)
    assert not any("factor" in note for note in result.getWarnings())


@pytest.mark.parametrize("index", [0.3, 1.0, 3.0])
def test_gaps_in_a_power_law_tail_are_as_rare_as_their_p_value(index, rng):
    samples = rng.uniform(size=(2000, 60)) ** -(1 / index)
    assert np.mean([gap_floor(sizes, 1, 1.0, 0.01) < np.inf for sizes in samples]) < 0.03
    assert gap_floor(np.append(samples[0], 1e100), 1, 1.0, 0.01) == samples[0].max()
