from dataclasses import replace

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose

from otpoincare.features.linear import LinearFeatures
from otpoincare.profiles.kernel import inducing, kernel_fit, kriging
from otpoincare.profiles.kernel.kernel_ridge import KernelRidgeProfile
from otpoincare.profiles.kernel.kernels import Gaussian, Matern
from otpoincare.profiles.kernel.kriging import KrigingProfile


def skewed(points):
    values = np.exp(points[:, 0] + np.sin(points[:, 1]) + 0.3 * points[:, 2])
    rates = np.column_stack([np.ones(len(points)), np.cos(points[:, 1]), np.full(len(points), 0.3)])
    return values, values[:, None] * rates


@pytest.mark.parametrize("rate", [0.3, 2, 10])
@pytest.mark.parametrize("use_gradients", [False, True])
def test_smooth_curves_are_recovered_on_every_design(make_runs, error, rate, use_gradients):
    def curve(points):
        return np.sin(rate * points[:, 0]), rate * np.cos(rate * points)

    profile = KrigingProfile(useGradients=use_gradients)
    fits = [profile.fit(make_runs(100, 1, curve, seed=seed)) for seed in range(5)]
    assert max(error(fit, 1, curve) for fit in fits) < (1e-7 if use_gradients else 1e-4)


def test_a_kink_gets_the_rough_kernel(make_runs, error):
    def kink(points):
        return np.abs(points[:, 0]) ** 2.5 + points[:, 1], np.column_stack(
            [2.5 * points[:, 0] * np.abs(points[:, 0]) ** 0.5, np.ones(len(points))]
        )

    fit = KrigingProfile().fit(make_runs(60, 2, kink))
    assert "Matérn 5/2" in fit.describe()
    assert error(fit, 2, kink) < 1e-3


def creases(points):
    return np.sum(np.abs(points) ** 1.5, axis=1), 1.5 * np.sign(points) * np.abs(points) ** 0.5


def peak(points):
    heights = 1 / (1 + np.sum(points**2, axis=1))
    return heights, -2 * points * heights[:, None] ** 2


def test_a_function_with_complex_poles_gets_the_multiquadric(make_runs, error, monkeypatch):
    runs = make_runs(40, 2, peak)
    fit = KrigingProfile().fit(runs)
    assert "inverse multiquadric" in fit.describe()
    monkeypatch.setattr(kriging, "_KERNELS", (Matern(2), Gaussian()))
    assert error(fit, 2, peak) < 0.5 * error(KrigingProfile().fit(runs), 2, peak)


@pytest.mark.parametrize(("function", "kernel"), [(creases, "Matérn 5/2"), (peak, "multiquadric")])
def test_the_native_kernel_agrees_even_on_the_runs(make_runs, function, kernel):
    runs = make_runs(60, 2, function)
    fit, points = KrigingProfile().fit(runs), np.vstack([runs.points[:3], [[0.1, 0.2]]])
    assert kernel in fit.describe()
    assert_allclose(fit.native()(points), fit.values(points), atol=1e-8)
    gradients = [np.array(fit.native().gradient(point)).T for point in points]
    assert_allclose(gradients, fit.jacobians(points), atol=1e-8)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_output_is_warped(make_runs, error, sign):
    def function(points):
        return tuple(sign * part for part in skewed(points))

    runs = make_runs(30, 3, function)
    fit = KrigingProfile().fit(runs)
    assert fit.describe().endswith("warped output")
    assert error(fit, 3, function) < 0.1 * error(KernelRidgeProfile().fit(runs), 3, function)
    outputs = np.sort(np.ravel(fit.native_result(0).getOutputSample()))
    assert_allclose(outputs, np.sort(runs.values[:, 0]))


def test_a_warped_fit_is_consistent(make_runs, differences, rng):
    runs, new = (make_runs(size, 3, skewed, seed=size) for size in (80, 200))
    fit = KrigingProfile().fit(
        replace(
            runs,
            values=runs.values * rng.normal(1, 0.02, (80, 1)),
            slopes=runs.slopes * rng.normal(1, 0.02, (80, 1, 3)),
        )
    )
    points = new.points[:10]
    assert fit.describe().endswith("warped output")
    assert_allclose(fit.jacobians(points), differences(fit.values, points, 1e-2), atol=1e-6)
    assert_allclose(fit.native()(points), fit.values(points), atol=1e-8)
    gradients = [np.array(fit.native().gradient(point)).T for point in points]
    assert_allclose(gradients, fit.jacobians(points), atol=1e-8)
    residuals = new.values * rng.normal(1, 0.02, (200, 1)) - fit.values(new.points)
    assert 0.5 < np.mean(residuals**2 / fit.variances(new.points)) < 2


@pytest.mark.parametrize("factor", [30, -1, 0])
def test_a_few_wild_gradients_are_set_aside(make_runs, error, fit, factor):
    runs, law = make_runs(60, 4, plain=True), ot.JointDistribution([ot.Uniform(-2, 2)] * 4)
    slopes = runs.slopes.copy()
    slopes[:2] *= factor
    settings = {"FeatureSpace": LinearFeatures(), "FeatureDimension": 4, "Refinement": "None"}
    clean, spoilt = (
        fit(runs.points, runs.values, given, law, **settings, Profile=KrigingProfile())._metamodel
        for given in (runs.slopes, slopes)
    )
    assert error(spoilt, 4) < 3 * error(clean, 4)


def test_the_default_fit_sets_wild_gradients_aside(make_runs, error, fit):
    runs, law = make_runs(60, 4, plain=True), ot.JointDistribution([ot.Uniform(-2, 2)] * 4)
    slopes = runs.slopes * np.r_[30, -1, 0, np.ones(57)][:, None, None]
    result = fit(runs.points, runs.values, slopes, law)
    assert error(result._metamodel, 4) < 3 * error(KrigingProfile().fit(runs), 4)


def test_variances_are_those_of_openturns(make_runs, rng):
    runs = make_runs(40, 2)
    runs = replace(runs, values=runs.values + 0.05 * rng.normal(size=(40, 1)))
    fit, points = KrigingProfile(useGradients=False).fit(runs), rng.normal(size=(10, 2))
    result = fit.native_result(0)
    latent = ot.GaussianProcessConditionalCovariance(result).getConditionalMarginalVariance(points)
    assert_allclose(
        fit.variances(points), np.array(latent) + fit.variance * fit.noise[0], rtol=1e-6
    )


@pytest.mark.parametrize("profile", [KrigingProfile(), KernelRidgeProfile()], ids=repr)
def test_many_runs_use_few_centres(make_runs, error, monkeypatch, profile):
    monkeypatch.setattr(kernel_fit, "_EXACT_RUNS", 100)
    monkeypatch.setattr(inducing, "_CENTRES", (150, 150))
    monkeypatch.setattr(inducing, "_SLOPES", 1000)
    fit, points = profile.fit(make_runs(1000, 2)), np.array([[0.1, 0.2]])
    assert len(getattr(fit, "inner", fit).expansion.centres) <= 150
    assert error(fit, 2) < 1e-6
    assert_allclose(fit.native()(points), fit.values(points), atol=1e-6)
    assert 0 < fit.variances(points)[0, 0] < 1e-8
