import pickle

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose

import otpoincare as otp
from otpoincare.core.maps import AffineMap
from otpoincare.core.uncertainty import ProfileUncertainty

MODEL = ot.SymbolicFunction(["a", "b", "c"], ["sin(a + b) + c^2 / 2", "exp((a + b) / 2) - c"])
LAW = ot.JointDistribution([ot.Uniform()] * 3)
PROBES = np.array([[0.2, -0.5, 0.4], [-0.7, 0.1, 0.8]])
POINTS = np.array([[0.3, -0.4], [-1.2, 1.1], [2.5, -2.5]])
SETTINGS = {"FeatureSpace": otp.LinearFeatures(), "FeatureDimension": 2, "Refinement": "None"}


def outcome(algorithm):
    algorithm.run()
    return algorithm.getResult()


def process(Z, Y):
    m = Z.getDimension()
    kernel, trend = ot.SquaredExponential([1.5] * m), ot.ConstantBasisFactory(m).build()
    fitter = ot.GaussianProcessFitter(Z, Y, kernel, trend)
    fitter.setOptimizeParameters(False)
    return outcome(ot.GaussianProcessRegression(outcome(fitter)))


def older_kriging(Z, Y):
    kernel, trend = ot.MaternModel([2.0, 2.0], 2.5), ot.LinearBasisFactory(2).build()
    algorithm = ot.KrigingAlgorithm(Z, Y, kernel, trend)
    algorithm.setOptimizeParameters(False)
    return outcome(algorithm)


def chaos(Z, Y):
    law = ot.Normal(Z.computeMean(), Z.computeStandardDeviation())
    basis = ot.OrthogonalProductPolynomialFactory([ot.HermiteFactory()] * Z.getDimension())
    return outcome(ot.LeastSquaresExpansion(Z, Y, law, basis, 15, "QR"))


def linear(Z, Y):
    return outcome(ot.LinearModelAlgorithm(Z, Y))


@pytest.fixture(scope="module")
def runs(make_runs):
    return make_runs(30, 2)


@pytest.fixture(scope="module", params=[process, older_kriging, chaos, linear])
def fitted(request, runs):
    own = request.param(ot.Sample(runs.points), ot.Sample(runs.values))
    return otp.OpenTURNSProfile(request.param).fit(runs), own


def test_the_profile_is_the_metamodel_with_its_derivatives(fitted, differences):
    profile, own = fitted
    assert_allclose(profile.values(POINTS), own.getMetaModel()(POINTS), rtol=1e-12)
    assert_allclose(profile.jacobians(POINTS), differences(profile.values, POINTS, 1e-2), atol=1e-5)
    hessians = [np.array(profile.native().hessian(point))[..., 0] for point in POINTS]
    expected = differences(lambda z: profile.jacobians(z)[:, 0], POINTS, 1e-2)
    assert_allclose(hessians, expected, atol=1e-3)
    for method in (profile.values, profile.jacobians, profile.variances):
        assert method(POINTS[:0]).shape == (0, *method(POINTS).shape[1:])


def test_variances_are_positive_and_draws_have_them(fitted, runs, rng):
    profile, _ = fitted
    assert np.all(profile.variances(runs.points) > 0)
    uncertainty = ProfileUncertainty(AffineMap(np.eye(2), np.zeros(2)), profile, 2)
    errors = [uncertainty.draw(rng).values(POINTS) for _ in range(400)]
    assert_allclose(np.mean(np.square(errors), axis=0), profile.variances(POINTS), rtol=0.25)


def test_a_process_keeps_its_conditional_variance(runs):
    profile = otp.OpenTURNSProfile(process).fit(runs)
    own = ot.GaussianProcessConditionalCovariance(profile.native_result(0))
    assert_allclose(
        profile.variances(POINTS), own.getConditionalMarginalVariance(POINTS), rtol=1e-4
    )


@pytest.mark.parametrize("function", [chaos, linear])
def test_variances_without_a_process_follow_the_errors(runs, make_runs, function):
    profile, new = otp.OpenTURNSProfile(function).fit(runs), make_runs(200, 2, seed=1)
    squares = (profile.values(new.points) - new.values) ** 2
    assert 0.5 < np.mean(squares / profile.variances(new.points)) < 2


@pytest.mark.parametrize("function", [process, chaos])
def test_a_result_holds_no_code_and_saves_whole(fit, sample_model, function, tmp_path):
    profile = otp.OpenTURNSProfile(lambda Z, Y: function(Z, Y))
    result = fit(*sample_model(MODEL, LAW, 30), **SETTINGS, Profile=profile)
    pickled = pickle.dumps(result)
    assert b"OpenTURNSProfile" not in pickled.replace(b"None, OpenTURNSProfile", b"")
    result.save(tmp_path / "result.otp")
    expected = np.array(result.getMetaModel()(PROBES))
    assert_allclose(expected, MODEL(PROBES), atol=0.02)
    for twin in (result, pickle.loads(pickled), otp.PoincareResult.Load(tmp_path / "result.otp")):
        assert_allclose(twin.getMetaModel()(PROBES), expected, atol=1e-9)
        assert_allclose(twin.getNativeMetaModel()(PROBES), expected, atol=1e-9)
        upper = twin.computePredictionInterval(PROBES)[1]
        assert_allclose(upper, result.computePredictionInterval(PROBES)[1], atol=1e-8)
        own, features = twin.getProfileResult(1), twin.getFeatureMap()(PROBES)
        assert type(own) is type(function(own.getInputSample(), own.getOutputSample()))
        assert_allclose(own.getMetaModel()(features), expected[:, 1:], atol=1e-9)
        own.setMetaModel(ot.SymbolicFunction(["x", "y"], ["0"]))
        assert_allclose(twin.getMetaModel()(PROBES), expected, atol=1e-9)


def test_python_code_in_the_metamodel_is_not_saved(fit, sample_model, tmp_path):
    def in_python(Z, Y):
        return ot.MetaModelResult(Z, Y, ot.PythonFunction(2, 1, lambda z: [z[0]]))

    result = fit(*sample_model(MODEL, LAW, 10), **SETTINGS, Profile=otp.OpenTURNSProfile(in_python))
    with pytest.raises(ValueError, match="OpenTURNSProfile cannot be saved: it holds Python code"):
        result.save(tmp_path / "result.otp")


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda Z, Y: 1 / 0, ValueError, "size 30 and dimension 2, with ZeroDivisionError"),
        (lambda Z: None, ValueError, "takes 1 positional argument"),
        (ot.LinearModelAlgorithm, TypeError, "getResult.* got LinearModelAlgorithm"),
        (lambda Z, Y: linear(Z[:, 0], Y), ValueError, "from dimension 2.* got one from 1 to 1"),
        (lambda Z, Y: ot.FunctionalChaosResult(), ValueError, r"Was algo.run\(\) called"),
        (
            lambda Z, Y: ot.MetaModelResult(Z, Y, ot.SymbolicFunction(["x", "y"], ["log(x)"])),
            ValueError,
            "OpenTURNSProfile.* on its own runs",
        ),
    ],
)
def test_a_faulty_fit_is_named(runs, function, kind, message):
    with pytest.raises(kind, match=message):
        otp.OpenTURNSProfile(function).fit(runs)


def test_fit_must_be_callable():
    with pytest.raises(TypeError, match=r"function of two ot\.Sample, got str"):
        otp.OpenTURNSProfile("kriging")
