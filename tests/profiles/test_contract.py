"""What every profile must do."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from otpoincare.profiles.chaos.chaos_profile import ChaosProfile
from otpoincare.profiles.kernel.kernel_ridge import KernelRidgeProfile
from otpoincare.profiles.kernel.kriging import KrigingProfile

KINDS = [KrigingProfile, ChaosProfile, KernelRidgeProfile]
PROFILES = [kind(useGradients=choice) for kind in KINDS for choice in (False, True)]
POINTS = np.random.default_rng(1).uniform(-1.8, 1.8, (40, 2))


@pytest.fixture(params=PROFILES, ids=repr)
def profile(request):
    return request.param


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def noisy(make_runs):
    runs, generator = make_runs(40, 2), np.random.default_rng(2)
    return replace(
        runs,
        values=runs.values + 0.02 * generator.normal(size=runs.values.shape),
        slopes=runs.slopes + 0.02 * generator.normal(size=runs.slopes.shape),
    )


def take(runs, rows):
    return type(runs)(*(part[rows] for part in vars(runs).values()))


def test_gradients_cut_the_error(kind, make_runs, error):
    runs = make_runs(30, 2)
    plain, chosen = (kind(useGradients=choice).fit(runs) for choice in (False, None))
    assert error(chosen, 2) < 0.1 * error(plain, 2) < 0.01
    assert chosen.describe().startswith("gradient-enhanced")
    assert "gradient" not in plain.describe()


def test_meaningless_gradients_do_little_harm(kind, make_runs, error, rng):
    runs = make_runs(60, 2)
    runs = replace(runs, slopes=rng.normal(size=runs.slopes.shape))
    assert error(kind().fit(runs), 2) < 3 * error(kind(useGradients=False).fit(runs), 2)


def test_jacobians_equal_differences(profile, noisy, differences):
    fit = profile.fit(noisy)
    assert_allclose(fit.jacobians(POINTS), differences(fit.values, POINTS, 1e-3), atol=1e-6)


def test_batch_equals_loop(profile, noisy):
    fit, points = profile.fit(noisy), np.tile(POINTS, (150, 1))
    for method in (fit.values, fit.jacobians, fit.variances):
        loop = np.concatenate([method(point[None]) for point in POINTS])
        assert_allclose(method(points)[-len(POINTS) :], loop, atol=1e-9)
        assert method(POINTS[:0]).shape == (0, *loop.shape[1:])


def test_native_function_agrees_even_on_the_runs(profile, noisy):
    fit, points = profile.fit(noisy), np.vstack([POINTS[:5], noisy.points[:5]])
    native = fit.native()
    assert_allclose(native(points), fit.values(points), atol=1e-8)
    gradients = [np.array(native.gradient(point)).T for point in points]
    assert_allclose(gradients, fit.jacobians(points), atol=1e-8)
    assert "FiniteDifference" not in repr(native.getGradient()).split("hessianImpl")[0]


def test_native_functions_reload_without_the_package(noisy, tmp_path):
    fits = [profile.fit(noisy) for profile in PROFILES]
    study = ot.Study(str(tmp_path / "study.xml"))
    study.add("all", ot.Function(ot.AggregatedFunction([fit.native() for fit in fits])))
    study.save()
    script = (
        "import sys; sys.modules['otpoincare'] = None; import openturns as ot;"
        "study = ot.Study('study.xml'); study.load(); f = ot.Function();"
        "study.fillObject('all', f); g = f.gradient([0.3, 0.4]);"
        "print(*f([0.3, 0.4]), *(g[1, k] for k in range(g.getNbColumns())))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    point = np.array([[0.3, 0.4]])
    expected = [fit.values(point)[0, 0] for fit in fits]
    expected += [fit.jacobians(point)[0, 0, 1] for fit in fits]
    assert_allclose(np.array(printed.split(), float), expected, atol=1e-8)


@pytest.mark.parametrize("settings", [KrigingProfile(useGradients=False), ChaosProfile()], ids=repr)
@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_native_result_predicts_the_same(settings, noisy, unit):
    runs = replace(noisy, points=noisy.points / unit, values=noisy.values * unit)
    fit = settings.fit(replace(runs, frames=runs.frames / unit, slopes=runs.slopes * unit))
    results = [fit.native_result(0)]
    if isinstance(settings, KrigingProfile):
        peer = ot.GaussianProcessRegression(results[0].getGaussianProcessFitterResult())
        peer.run()
        results.append(peer.getResult())
    for metamodel in (result.getMetaModel() for result in results):
        assert_allclose(metamodel(POINTS / unit), fit.values(POINTS / unit), atol=1e-7 * unit)
    with pytest.raises(ValueError, match="output must be"):
        fit.native_result(1)


def test_units_change_nothing(profile, noisy):
    units, shifts = np.array([1e9, 1e-9]), np.array([3e10, 0.0])
    converted = replace(
        noisy,
        points=noisy.points * units + shifts,
        values=noisy.values * 1e-7 + 1e-6,
        frames=noisy.frames * units,
        slopes=noisy.slopes * 1e-7,
    )
    fit, other = profile.fit(noisy), profile.fit(converted)
    points = POINTS * units + shifts
    assert_allclose(other.values(points) * 1e7 - 10, fit.values(POINTS), atol=1e-6)
    assert_allclose(other.variances(points) * 1e14, fit.variances(POINTS), rtol=1e-4)


def test_weights_equal_repetition_in_any_order(profile, noisy, rng):
    counts = rng.integers(1, 4, len(noisy))
    weighted = profile.fit(replace(noisy, weights=0.1 * counts))
    repeated = profile.fit(take(noisy, rng.permutation(np.repeat(np.arange(len(noisy)), counts))))
    assert_allclose(weighted.values(POINTS), repeated.values(POINTS), atol=1e-6)


def test_a_light_run_counts_little(profile, noisy, error):
    values, weights = noisy.values.copy(), noisy.weights.copy()
    values[7], weights[7] = 30.0, 1e-8
    assert error(profile.fit(replace(noisy, values=values, weights=weights)), 2) < 0.12


def test_each_output_is_fitted_on_its_own(profile, noisy):
    other = replace(
        noisy, values=1e8 * noisy.values**2, slopes=2e8 * noisy.values[..., None] * noisy.slopes
    )
    both = replace(
        noisy,
        values=np.hstack([other.values, noisy.values]),
        slopes=np.hstack([other.slopes, noisy.slopes]),
    )
    fit = profile.fit(both)
    for output, runs in enumerate([other, noisy]):
        alone = profile.fit(runs)
        assert_allclose(fit.values(POINTS)[:, [output]], alone.values(POINTS), rtol=1e-6)
        assert_allclose(fit.variances(POINTS)[:, [output]], alone.variances(POINTS), rtol=1e-6)
    assert fit.native_result(0).getOutputSample().getMax()[0] == pytest.approx(other.values.max())


def test_gradients_on_some_runs_or_none(kind, make_runs, error):
    runs, errors = make_runs(30, 2), []
    for share in (0, 2):
        mask = np.arange(30) % 3 < share
        keep = mask[:, None, None]
        partial = replace(
            runs, has_gradient=mask, frames=runs.frames * keep, slopes=runs.slopes * keep
        )
        errors.append(error(kind(useGradients=True).fit(partial), 2))
    assert errors[1] < 0.3 * errors[0] < 0.03


def test_equal_features_with_different_outputs(profile, make_runs, error):
    runs = take(make_runs(30, 1), np.repeat(np.arange(30), 2))
    fit = profile.fit(replace(runs, values=runs.values + np.tile([[0.1], [-0.1]], (30, 1))))
    assert error(fit, 1) < 0.06
    assert_allclose(np.sqrt(np.median(fit.variances(runs.points))), 0.1, rtol=0.5)


def test_constant_feature(profile, make_runs):
    runs = make_runs(30, 1)
    padded = replace(
        runs,
        points=np.column_stack([runs.points, np.full(30, 0.7)]),
        frames=np.pad(runs.frames, [(0, 0), (0, 1), (0, 1)]),
        slopes=np.pad(runs.slopes, [(0, 0), (0, 0), (0, 1)]),
    )
    fit = profile.fit(padded)
    assert_allclose(fit.values(padded.points), runs.values, atol=1e-4)
    assert_allclose(fit.native_result(0).getMetaModel()(padded.points), runs.values, atol=1e-3)


@pytest.mark.parametrize("level", [0.0, 0.1, -3e11])
def test_constant_output(profile, make_runs, level):
    runs = make_runs(12, 2)
    fit = profile.fit(replace(runs, values=np.full((12, 1), level), slopes=0 * runs.slopes))
    assert_allclose(fit.values(POINTS), level, rtol=1e-12)
    assert_allclose(fit.native()(POINTS), level, rtol=1e-12, atol=1e-300)
    assert_allclose(fit.native_result(0).getMetaModel()(POINTS), level, rtol=1e-9, atol=1e-300)
    assert np.all(fit.variances(POINTS) > 0)


@pytest.mark.parametrize("rows", [[0, 0], [0, 1], [0, 1, 2]])
@pytest.mark.parametrize("dimension", [1, 5])
def test_very_few_runs(profile, make_runs, rows, dimension):
    fit = profile.fit(take(make_runs(3, dimension), rows))
    points = make_runs(20, dimension, seed=1).points
    assert np.abs(fit.values(points)).max() < 50
    assert np.all(np.isfinite(fit.variances(points)) & (fit.variances(points) > 0))


def test_many_features(kind, make_runs, error):
    def ridge(points):
        phase = points.mean(axis=1)
        return np.exp(phase), np.exp(phase)[:, None] * np.ones_like(points) / points.shape[1]

    assert error(kind().fit(make_runs(40, 120, ridge, plain=True)), 120, ridge) < 0.9


def test_variances_match_the_errors(profile, make_runs, rng):
    runs, new = (make_runs(100, 2, seed=seed) for seed in (0, 1))
    fit = profile.fit(replace(runs, values=runs.values + 0.1 * rng.normal(size=(100, 1))))
    residuals = new.values + 0.1 * rng.normal(size=(100, 1)) - fit.values(new.points)
    assert 0.5 < np.mean(residuals**2 / fit.variances(new.points)) < 2


def test_pickles_stay_small(profile, noisy):
    fit = profile.fit(noisy)
    variances = fit.variances(POINTS)
    stored = pickle.dumps(fit)
    assert len(stored) < 30_000
    assert_array_equal(pickle.loads(stored).variances(POINTS), variances)


def test_settings_are_checked(kind):
    with pytest.raises(TypeError, match="useGradients must be True, False or None, got 'yes'"):
        kind(useGradients="yes")
