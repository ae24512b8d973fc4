"""What the random errors of every kind of model must do."""

import pickle
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from otpoincare.core.maps import AffineMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.runs import Runs
from otpoincare.core.uncertainty import MixedUncertainty, ProfileUncertainty
from otpoincare.features.polynomial.polynomial_space import PolynomialFeatures
from otpoincare.features.space import FeatureTask
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.models.joint.extrapolation import ExtrapolatedProfile
from otpoincare.models.joint.refinement import refine_jointly
from otpoincare.models.joint.saturation import Saturation
from otpoincare.poincare.loss import reduce_runs
from otpoincare.profiles.chaos.chaos_profile import ChaosProfile
from otpoincare.profiles.kernel.kernel_fit import exact_fit
from otpoincare.profiles.kernel.kernel_ridge import KernelRidgeProfile
from otpoincare.profiles.kernel.kernels import Gaussian, InverseMultiquadric, Matern
from otpoincare.profiles.kernel.kriging import KrigingProfile
from otpoincare.profiles.kernel.pathwise import draw_prior
from otpoincare.profiles.kernel.posterior import Posterior, Prior
from otpoincare.profiles.kernel.warping import WarpedFit
from otpoincare.profiles.observations import observe

KERNELS = [Gaussian(), InverseMultiquadric(), Matern(2)]
FEATURES = AffineMap(np.array([[1.0, 0.3, 0.0], [-0.2, 0.9, 0.0]]), np.array([0.5, -1.0]))
#: Points among the runs, then far beyond them.
POINTS = np.random.default_rng(1).uniform(-1, 1, (12, 3)) * np.repeat([1.5, 9.0], 6)[:, None]


@cache
def runs(outputs=1):
    """Two outputs of unlike sizes, in which the features miss a little of the third input."""
    points = np.random.default_rng(0).uniform(-1.7, 1.7, (25, 3))
    a, b, c = points.T
    values = np.column_stack([np.exp(a / 2 + b / 3) + 0.01 * np.sin(3 * c), 50 * np.sin(a) * b])
    first = [np.exp(a / 2 + b / 3) / 2, np.exp(a / 2 + b / 3) / 3, 0.03 * np.cos(3 * c)]
    gradients = np.array([first, [50 * np.cos(a) * b, 50 * np.sin(a), 0 * c]]).transpose(2, 0, 1)
    return Runs.build(points, values[:, :outputs], gradients[:, :outputs], np.ones(25))


def process(kernel, length, use_slopes=True, noise=0.0):
    data = observe(reduce_runs(FEATURES, runs()), 0, use_slopes)
    prior = Prior(kernel, length * np.array([1.0, 1.5]), np.full(data.size, noise))
    return exact_fit("kriging", Posterior(data, prior))


def fitted(profile, outputs=1):
    return profile.fit(reduce_runs(FEATURES, runs(outputs)))


@cache
def joint(is_affine):
    data = runs(2)
    recurrences = standard_coordinates(ot.Normal(3), data.points).recurrences
    task = FeatureTask(data.weighted(data.gradient_weights), recurrences, 2, False, tuple("abc"), 0)
    return refine_jointly(data, PolynomialFeatures(2).joint_starts(task), is_affine, lambda: False)


@dataclass(frozen=True, eq=False)
class UsersProfile(FittedProfile):
    def values(self, points):
        return points**2

    def jacobians(self, points):
        return 2 * points[:, None] * np.eye(2)

    def variances(self, points):
        return 1 + points**2 * [1, 100]

    def describe(self):
        return "squares"


def extrapolated():
    saturation = Saturation(2.0 * np.vstack([-np.eye(2), np.eye(2)]), np.full(2, 4.0))
    return ExtrapolatedProfile.build(fitted(ChaosProfile(2), 2), saturation)


def on_features(profile):
    return ProfileUncertainty(FEATURES, profile, 3)


def mixed(weights):
    parts = on_features(fitted(ChaosProfile(1), 2)), on_features(UsersProfile())
    return MixedUncertainty(parts, np.array(weights))


KINDS = {
    "Gaussian": lambda: on_features(process(Gaussian(), 0.7, use_slopes=False, noise=1e-3)),
    "flat Gaussian": lambda: on_features(process(Gaussian(), 8.0)),
    "multiquadric": lambda: on_features(process(InverseMultiquadric(), 1.0)),
    "flat multiquadric": lambda: on_features(process(InverseMultiquadric(), 15.0)),
    "Matérn": lambda: on_features(process(Matern(2), 1.0, use_slopes=False)),
    "flat Matérn": lambda: on_features(process(Matern(2), 100.0)),
    "warped": lambda: on_features(WarpedFit(process(Matern(2), 2.0, noise=1e-4), 1.0, 0.5, 5)),
    "kriging": lambda: on_features(fitted(KrigingProfile(), 2)),
    "kernel ridge": lambda: on_features(fitted(KernelRidgeProfile())),
    "chaos": lambda: on_features(fitted(ChaosProfile())),
    "extrapolated": lambda: on_features(extrapolated()),
    "a user's": lambda: on_features(UsersProfile()),
    "joint profile": lambda: ProfileUncertainty(joint(False).features.map, joint(False).profile, 3),
    "affine profile": lambda: ProfileUncertainty(joint(True).features.map, joint(True).profile, 3),
    "joint": lambda: joint(False).uncertainty,
    "joint, affine": lambda: joint(True).uncertainty,
    "mixed": lambda: mixed([[0.3], [0.7]]),
    "mixed by output": lambda: mixed([[0.999, 0.0], [0.001, 1.0]]),
}


@pytest.fixture(scope="module", params=KINDS)
def uncertainty(request):
    return KINDS[request.param]()


def sample(uncertainty, points, size):
    generator = np.random.default_rng(0)
    return np.array([uncertainty.draw(generator).values(points) for _ in range(size)])


def test_draws_are_centred_and_have_the_variances(uncertainty):
    scores = sample(uncertainty, POINTS, 500) / np.sqrt(uncertainty.variances(POINTS))
    assert_allclose(scores.mean(axis=0), 0, atol=0.2)
    assert_allclose(np.mean(scores**2, axis=0), 1, atol=0.3)
    assert np.mean(scores**2) == pytest.approx(1, abs=0.15)
    # The variance does not come from a few huge draws.
    assert np.median(np.abs(scores)) == pytest.approx(0.674, abs=0.12)


def test_jacobians_equal_differences(uncertainty, differences, rng):
    draw = uncertainty.draw(rng)
    sizes = np.sqrt(uncertainty.variances(POINTS))[..., None]
    # Where the deviation is 1e-7 of the prior's, rounding shows, and differences need long steps.
    rounding = np.abs((draw.values(POINTS + 1e-11) - draw.values(POINTS))[..., None] / sizes).max()
    assert rounding < 0.1
    step = max(1e-3, 0.2 * rounding ** (1 / 3))
    expected = differences(draw.values, POINTS, step)
    assert_allclose(
        draw.jacobians(POINTS) / sizes, expected / sizes, atol=1e-3 + 3 * rounding / step
    )


def test_a_draw_is_one_function_that_pickles(uncertainty, rng):
    draw = uncertainty.draw(rng)
    values, sizes = draw.values(POINTS), np.sqrt(uncertainty.variances(POINTS))
    assert_array_equal(pickle.loads(pickle.dumps(draw)).values(POINTS), values)
    batch = draw.values(np.tile(POINTS, (500, 1)))[-len(POINTS) :]
    assert_allclose(batch / sizes, values / sizes, atol=0.05)
    assert draw.values(POINTS[:0]).shape == (0, values.shape[1])


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_prior_has_the_kernel_as_covariance(kernel, rng):
    points = np.outer([0, 0.3, 1, 3], [0.6, 0.0, -0.8])
    fields = [draw_prior(rng, kernel, 3) for _ in range(400)]
    found = [f.amplitudes[:, 0] ** 2 @ np.cos(f.frequencies @ points.T) / 2 for f in fields]
    model = kernel.native(np.ones(3))
    assert_allclose(np.mean(found, axis=0), [model(point)[0, 0] for point in points], atol=0.06)


def test_correlations_are_those_of_openturns():
    fit, points = process(Matern(2), 1.0, use_slopes=False), POINTS[0] + 0.25 * POINTS[:6]
    conditional = ot.GaussianProcessConditionalCovariance(fit.native_result(0))
    expected = np.array(conditional.getConditionalCovariance(FEATURES.values(points)))
    sizes = np.sqrt(expected.diagonal())
    scores = sample(on_features(fit), points, 1000)[..., 0] / sizes
    assert_allclose(scores.T @ scores / 1000, expected / np.outer(sizes, sizes), atol=0.13)


def test_the_noise_is_smooth_in_the_inputs_that_the_features_miss():
    fit = fitted(ChaosProfile(1))
    uncertainty = on_features(replace(fit, uncertainty=0 * fit.uncertainty))
    errors = sample(uncertainty, np.outer([0, 0.01, 3], [0, 0, 1]), 300)[..., 0]
    _, near, far = np.corrcoef(errors.T)[0]
    assert near > 0.999
    assert abs(far) < 0.2
