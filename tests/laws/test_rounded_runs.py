"""Runs on the bounds and the levels of a law, as a table prints them."""

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.api.preparation import Preparation
from otpoincare.data.campaign import read_campaign


def printed(form):
    return np.vectorize(lambda number: float(form % number))


def prepared(column, marginal, categorical=()):
    campaign = read_campaign(np.c_[column], np.arange(len(column)), None, None)
    return Preparation.build(campaign, ot.Distribution(marginal), categorical)


@pytest.mark.parametrize(
    ("bounds", "rounded"),
    [
        ((100.1, 100.3), np.float32),
        ((-np.pi, np.pi), printed("%.4g")),
        ((100.12, 100.38), printed("%.4g")),
        ((2 / 3 * 1e-9, 5 / 3 * 1e-9), printed("%.2e")),
        ((0.0123, 9.876), printed("%.2f")),
        ((1000 / 3, 1000.1 / 3), lambda grid: np.float32(printed("%.6g")(grid))),
    ],
)
def test_a_grid_on_rounded_bounds_is_kept_as_it_is(bounds, rounded):
    column = rounded(np.linspace(*bounds, 5)).astype(float)
    assert column[0] < bounds[0] or column[-1] > bounds[1]
    np.testing.assert_array_equal(
        prepared(column, ot.Uniform(*bounds)).campaign.runs.points[:, 0], column
    )


@pytest.mark.parametrize(
    ("marginal", "stray", "shown"),
    [
        (ot.Uniform(100.1, 100.3), 100.3004, r"\[100.1, 100.3\], got 100.3004 "),
        (ot.Uniform(100.1, 100.3), 100.0, r"got 100 "),
        (ot.Uniform(0.0, 0.95), 1.0, r"\[0, 0.95\], got 1 "),
        (ot.Uniform(1e6, 1e6 + 1), 1000001.5, r"\[1000000, 1000001\], got 1000001.5 "),
        (ot.LogUniform(-14.0, 0.0), -0.001, r"got -0.001 "),
    ],
)
def test_a_run_beyond_a_bound_is_refused_with_the_digits_that_differ(marginal, stray, shown):
    with pytest.raises(ValueError, match=shown + "at row 1"):
        prepared([marginal.getMean()[0], stray], marginal)


@pytest.mark.parametrize("categorical", [[], [0]])
@pytest.mark.parametrize("rounded", [np.float32, printed("%.4g"), printed("%.2f")])
def test_rounded_levels_are_restored(rounded, categorical):
    levels = np.array([-2 / 3, 0.0, 1 / 3, 2 / 3])
    marginal = ot.FiniteDiscreteDistribution(levels[:, None])
    runs = prepared(rounded(levels), marginal, categorical).campaign.runs
    np.testing.assert_array_equal(runs.points[:, 0], levels)


def test_a_single_precision_grid_is_fitted_and_lies_inside(fit):
    grid = np.stack(np.meshgrid(*[np.linspace(100.1, 100.3, 4)] * 2), axis=2).reshape(-1, 2)
    points, law = np.float32(grid), ot.JointDistribution([ot.Uniform(100.1, 100.3)] * 2)
    values = points.astype(float) @ [1.0, 2.0]
    settings = {"FeatureSpace": otp.LinearFeatures(), "FeatureDimension": 1, "Refinement": "None"}
    result = fit(points, values, [[1.0, 2.0]] * 16, law, Profile=otp.ChaosProfile(), **settings)
    assert result.getMetaModel()([100.15, 100.25])[0] == pytest.approx(300.65, abs=1e-4)
    assert not any(result.isOutside(points))
