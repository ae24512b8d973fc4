"""Every kind of profile as objects of OpenTURNS: its Hessian, and its result."""

import pickle

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose

from otpoincare.api.functions import as_function
from otpoincare.models.joint.eigenkernel import Eigenkernel
from otpoincare.models.joint.extrapolation import ExtrapolatedProfile
from otpoincare.models.joint.joint_profile import AffineProfile, JointProfile
from otpoincare.models.joint.saturation import Saturation
from otpoincare.profiles.chaos.chaos_profile import ChaosProfile
from otpoincare.profiles.kernel import inducing, kernel_fit
from otpoincare.profiles.kernel.kernel_ridge import KernelRidgeProfile
from otpoincare.profiles.kernel.kernels import Gaussian, InverseMultiquadric, Matern
from otpoincare.profiles.kernel.kriging import KrigingProfile
from otpoincare.profiles.kernel.posterior import Posterior, Prior
from otpoincare.profiles.kernel.warping import WarpedFit
from otpoincare.profiles.observations import observe
from otpoincare.profiles.outputs import ProfileStack

#: Among the runs, then beyond the bounds of `extrapolated` in one feature and in both.
POINTS = np.array([[0.3, -0.4], [-1.2, 1.1], [2.05, 0.2], [-2.6, 3.0]])


def process(runs, kernel, length, use_slopes=True):
    data = observe(runs, 0, use_slopes)
    prior = Prior(kernel, length * np.array([1.0, 1.5]), np.full(data.size, 1e-9))
    return kernel_fit.exact_fit("kriging", Posterior(data, prior))


def extrapolated(inner):
    saturation = Saturation(2.0 * np.vstack([-np.eye(2), np.eye(2)]), np.full(2, 4.0))
    return ExtrapolatedProfile.build(inner, saturation)


def joint_profile(runs):
    degrees = np.array([[1, 0], [0, 1], [2, 1], [0, 3]])
    kernel = Eigenkernel(*np.array([[0.1, -0.2], [1.5, 0.8], [0.3, 0.0], [0.02, 0.05]]), degrees)
    return JointProfile(kernel, runs.points[:5], np.ones((2, 5, 5)), np.ones(2))


def on_few_centres(runs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel_fit, "_EXACT_RUNS", 10)
        patch.setattr(inducing, "_CENTRES", (20, 20))
        data = observe(runs, 0, True)
        sample = data.take(np.arange(0, len(data), 3))
        tuned = Posterior(sample, Prior(Gaussian(), np.full(2, 2.0), np.full(sample.size, 1e-8)))
        return kernel_fit.complete_fit("kriging", tuned, data, lambda d: np.full(d.size, 1e-8))


WITH_RESULT = {
    "kriging": KrigingProfile().fit,
    "kernel ridge": KernelRidgeProfile().fit,
    "chaos": ChaosProfile().fit,
    "warped": lambda runs: WarpedFit(process(runs, Matern(2), 2.0), 0.3, 0.7, 5),
    "few centres": on_few_centres,
    "extrapolated stack": lambda runs: extrapolated(
        ProfileStack((ChaosProfile(3).fit(runs), process(runs, InverseMultiquadric(), 1.0)))
    ),
}
WITHOUT_RESULT = {
    "joint": joint_profile,
    "extrapolated joint": lambda runs: extrapolated(joint_profile(runs)),
    "affine": lambda runs: AffineProfile(runs.points[:1], np.ones(1), np.ones(1)),
}


@pytest.fixture(scope="module")
def runs(make_runs):
    return make_runs(25, 2)


def check_hessians(fit, runs, differences):
    """Against differences of the exact Jacobians, and those that `getMetaModel` takes."""
    points = np.vstack([POINTS, runs.points[:2]])
    native = pickle.loads(pickle.dumps(fit.native()))
    found = np.array([native.hessian(point) for point in points])
    expected = differences(lambda z: fit.jacobians(z).reshape(len(z), -1), points, 2e-4)
    expected = np.moveaxis(expected.reshape(len(points), -1, 2, 2), 1, 3)
    assert_allclose(found, expected, atol=1e-3)
    function = as_function(fit, ["a", "b"], [f"y{k}" for k in range(found.shape[3])])
    assert_allclose(found, [function.hessian(point) for point in points], atol=1e-2)


@pytest.mark.parametrize(
    "kernel", [Gaussian(), InverseMultiquadric(), Matern(2), Matern(3)], ids=repr
)
@pytest.mark.parametrize("length", [0.7, 10.0], ids=["narrow", "flat"])
@pytest.mark.parametrize("use_slopes", [False, True])
def test_hessians_of_kernels(runs, differences, kernel, length, use_slopes):
    check_hessians(process(runs, kernel, length, use_slopes), runs, differences)


@pytest.mark.parametrize("kind", WITH_RESULT | WITHOUT_RESULT)
def test_hessians_of_profiles(runs, differences, kind):
    check_hessians((WITH_RESULT | WITHOUT_RESULT)[kind](runs), runs, differences)


@pytest.mark.parametrize("kind", WITH_RESULT)
def test_the_result_is_the_profile(runs, kind):
    fit = WITH_RESULT[kind](runs)
    for output, expected in enumerate(fit.values(POINTS).T):
        result = pickle.loads(pickle.dumps(fit.native_result(output)))
        assert_allclose(np.ravel(result.getMetaModel()(POINTS)), expected, atol=1e-6)
        if isinstance(result, ot.GaussianProcessRegressionResult):
            means = ot.GaussianProcessConditionalCovariance(result).getConditionalMean(POINTS)
            assert_allclose(np.ravel(means), expected, atol=1e-6)


@pytest.mark.parametrize("kind", WITHOUT_RESULT)
def test_a_profile_without_a_result_says_what_to_set(runs, kind):
    with pytest.raises(ValueError, match=r"no result class .* setProfile with KrigingProfile"):
        WITHOUT_RESULT[kind](runs).native_result(0)
