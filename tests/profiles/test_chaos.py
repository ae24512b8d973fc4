from dataclasses import replace

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose

import otpoincare as otp
from otpoincare.profiles.chaos.chaos_profile import ChaosProfile


def cubic(points):
    x, y, z = points.T
    return x * y * z + x**2, np.column_stack([y * z + 2 * x, x * z, x * y])


@pytest.mark.parametrize(("size", "use_gradients"), [(40, False), (12, True)])
def test_a_polynomial_is_recovered_with_its_degree(make_runs, error, size, use_gradients):
    fit = ChaosProfile(useGradients=use_gradients).fit(make_runs(size, 3, cubic))
    assert fit.describe().endswith("degree 3")
    assert error(fit, 3, cubic) < 1e-11


def test_values_only_equals_openturns_least_squares(make_runs, rng):
    runs = replace(make_runs(50, 2), weights=rng.uniform(0.5, 2, 50))
    result = ChaosProfile(3, useGradients=False).fit(runs).native_result(0)
    law = result.getDistribution()
    basis = ot.OrthogonalProductPolynomialFactory([law.getMarginal(i) for i in range(2)])
    peer = ot.LeastSquaresExpansion(runs.points, runs.weights, runs.values, law, basis, 10, "QR")
    peer.run()
    assert_allclose(result.getCoefficients(), peer.getResult().getCoefficients(), atol=1e-10)


def test_degree_one_is_affine(make_runs):
    jacobians = ChaosProfile(1).fit(make_runs(30, 3)).jacobians(make_runs(5, 3, seed=1).points)
    assert_allclose(jacobians, jacobians[[0] * 5])


def test_features_on_a_curve_stay_sane_beside_it(make_runs):
    runs = make_runs(80, 1)
    points = np.hstack([runs.points, runs.points**2])
    runs = replace(make_runs(80, 2), points=points, values=runs.values)
    fit = ChaosProfile(useGradients=False).fit(runs)
    assert_allclose(fit.values(points), runs.values, atol=1e-6)
    assert_allclose(fit.values(points + 1e-3), runs.values, atol=1e-2)


def test_bad_degrees_are_refused(make_runs):
    with pytest.raises(ValueError, match="from 1 to 20, got 0"):
        ChaosProfile(0)
    with pytest.raises(TypeError, match=r"an integer, got 2\.5"):
        ChaosProfile(2.5)
    with pytest.raises(ValueError, match="has 184756 terms; the limit is 5000"):
        ChaosProfile(10).fit(make_runs(20, 10))


def test_a_chaos_that_is_too_large_is_refused_before_any_run():
    model = ot.PythonFunction(12, 1, lambda x: [sum(x)])
    algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(12), 20)
    algo.setFeatureDimension(12)
    algo.setProfile(otp.ChaosProfile(9))
    with pytest.raises(ValueError, match="the limit is 5000"):
        algo.run()
    assert model.getEvaluationCallsNumber() == 0
