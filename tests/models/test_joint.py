from dataclasses import dataclass, replace

import numpy as np
import openturns as ot
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

import otpoincare as otp
from otpoincare.api.preparation import Preparation
from otpoincare.core.runs import Runs
from otpoincare.data.campaign import read_campaign
from otpoincare.features.linear import AllInputs
from otpoincare.features.space import FeatureSpace, JointStart
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.models.joint.estimate import FeatureValues, Precisions
from otpoincare.models.joint.laplace import Posterior
from otpoincare.models.joint.profile_prior import ProfilePrior
from otpoincare.models.joint.unknowns import Terms
from otpoincare.models.recipe import Recipe
from otpoincare.models.training import Training, never
from otpoincare.numerics.polynomials.index_sets import hyperbolic_set
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.poincare.tabulation import Tabulation

JOINT = {
    "FeatureSpace": otp.AdaptivePolynomialFeatures(),
    "Refinement": "Joint",
    "FeatureDimension": 1,
}


@pytest.fixture(
    params=[(None, 0.0), (np.array([0.3, -0.2]), 0.0), (None, 0.4)],
    ids=["stationary", "tilted", "partial"],
)
def posterior(request, rng):
    """Two features and two outputs, with arbitrary data, weights and coefficients."""
    tilts, unknown_share = request.param
    points = rng.normal(size=(15, 3))
    recurrences = standard_coordinates(ot.Normal(3), points).recurrences
    basis = PolynomialBasis(recurrences, hyperbolic_set(3, 2, 1.0)).take(np.r_[0:9, 2:7])
    terms = Terms(basis, np.repeat([0, 1], [9, 5]), rng.normal(size=14), rng.uniform(1, 2, 14))
    data = rng.normal(size=(15, 2)), rng.normal(size=(15, 2, 3))
    data[1][np.random.default_rng(1).random((15, 2, 3)) < unknown_share] = np.nan
    runs = Runs.build(points, *data, np.ones(15))
    tabulation = Tabulation.build(basis, runs)
    precisions = Precisions(*rng.uniform(1, 2, (2, 15, 2)), rng.uniform(1, 2, 3))
    prior = ProfilePrior(np.ones(2), np.array([0.05, 0.02]), tilts)
    estimate = prior.estimate(runs, FeatureValues.evaluate(tabulation, terms), precisions)
    return Posterior.build(estimate, tabulation, terms)


def whitened_residuals(posterior, unknowns):
    """Every term of the joint cost as a residual, written plainly."""
    terms, estimate = posterior.terms, posterior.estimate
    runs, precisions = estimate.runs, estimate.precisions
    features = replace(terms, coefficients=unknowns[: len(terms)]).expansion()
    profile = unknowns[len(terms) :].reshape(estimate.coefficients.shape)
    table = estimate.kernel.tabulate(features.values(runs.points), 1)
    gradients = (profile.T @ table.slopes).T @ features.jacobians(runs.points)
    parts = [
        (table.values.T @ profile - runs.values) * np.sqrt(precisions.values),
        (gradients - runs.gradients)
        * np.sqrt(precisions.gradients[:, :, None] * precisions.metric * runs.is_known),
        unknowns[: len(terms)] / np.sqrt(terms.variances),
        profile / np.sqrt(estimate.variances),
    ]
    return np.concatenate([part.ravel() for part in parts])


def test_structured_system_equals_plain_gauss_newton(posterior, differences):
    count, estimate = len(posterior.terms), posterior.estimate
    unknowns = np.concatenate([posterior.terms.coefficients, estimate.coefficients.ravel()])
    residuals = whitened_residuals(posterior, unknowns)
    jacobian = differences(lambda x: whitened_residuals(posterior, x[0])[None], unknowns[None])[0]
    covariance = np.linalg.inv(jacobian.T @ jacobian)

    assert residuals @ residuals == pytest.approx(estimate.cost + posterior.terms.cost())
    np.testing.assert_allclose((residuals @ jacobian)[count:], 0.0, atol=1e-6)
    step = -covariance @ (residuals @ jacobian)
    np.testing.assert_allclose(posterior.step(0.0), step[:count], rtol=1e-5)
    counts = 1 - covariance.diagonal()[:count] / posterior.terms.variances
    np.testing.assert_allclose(posterior.counts(), counts, rtol=1e-6)
    values = jacobian[:30] / np.sqrt(estimate.precisions.values).reshape(-1, 1)
    variances = posterior.value_variances(Tabulation.build(posterior.terms.basis, estimate.runs))
    np.testing.assert_allclose(
        variances.ravel(), np.diag(values @ covariance @ values.T), rtol=1e-6
    )


def test_stationary_terms_add_up_to_the_squared_exponential_kernel():
    points = np.linspace(-2.5, 2.5, 9)[:, None]
    runs = Runs.build(points, np.zeros((9, 1)), np.zeros((9, 1, 1)), np.ones(9))
    precisions = Precisions(np.full((9, 1), 1e12), np.ones((9, 1)), np.ones(1))
    features = FeatureValues(points, np.ones((9, 1, 1)))
    estimate = ProfilePrior(np.ones(1), np.array([0.3])).estimate(runs, features, precisions)
    terms = estimate.table.values[1:]
    kernel = terms.T @ (estimate.variances[1:] * terms)
    expected = np.exp(-((points - points.T) ** 2) * 0.3 / (2 * 0.7**2))
    np.testing.assert_allclose(kernel / kernel[4, 4], expected, atol=1e-9)


def test_joint_fit_is_far_better_than_the_published_method(fit, sample_model, true_error):
    case = otp.usecases.ExpMeanModel()
    data = sample_model(case.model, case.distribution, 40)
    published = {"FeatureSpace": otp.PolynomialFeatures(), "Refinement": "None"}
    rival = fit(*data, **published, FeatureDimension=1, Profile=otp.KernelRidgeProfile())
    assert true_error(fit(*data, **JOINT), case.model, case.distribution) < 1e-4
    assert true_error(rival, case.model, case.distribution) > 1e-2


def test_a_few_wild_gradients_do_not_ruin_the_fit(fit, sample_model, true_error, rng):
    model, law = (
        ot.SymbolicFunction(["a", "b", "c", "d"], ["sin(a + b * c + d^2)"]),
        ot.JointDistribution([ot.Uniform()] * 4),
    )
    points, values, gradients, _ = sample_model(model, law, 60)
    gradients[:3] = 30 * rng.normal(size=(3, 1, 4))
    assert true_error(fit(points, values, gradients, law, **JOINT), model, law) < 1e-3


def test_exact_values_are_trusted_over_inexact_gradients(fit, sample_model, true_error, rng):
    model, law = (
        ot.SymbolicFunction(["a", "b", "c"], ["exp(a + b * c)"]),
        ot.JointDistribution([ot.Uniform()] * 3),
    )
    points, values, gradients, _ = sample_model(model, law, 60)
    gradients *= 1 + 0.1 * rng.normal(size=gradients.shape)
    assert true_error(fit(points, values, gradients, law, **JOINT), model, law) < 2e-3


def test_profile_stays_sane_far_beyond_the_runs(fit, sample_model, differences):
    model = ot.SymbolicFunction(["a", "b"], ["tanh(a + b) + abs(a) / 10"])
    result = fit(*sample_model(model, ot.Normal(2), 40), **JOINT)
    runs = np.array(result.getFeatureMap()(result.getInputSample()))
    far = runs.mean() + np.ptp(runs) * np.array(
        [[-1e6], [-30], [-1], [-0.6], [0.6], [1], [30], [1e6]]
    )
    profile = result.getProfile()
    assert np.abs(profile(far)).max() < 5
    slopes = [profile.gradient(point)[0, 0] for point in far]
    np.testing.assert_allclose(slopes, differences(profile, far, 1e-3).ravel(), atol=1e-6)


@dataclass(frozen=True)
class PlainMap(FeatureSpace):
    def fit(self, task):
        return AllInputs().fit(task)


class GrowingWaves(otp.FourierFeatures):
    def joint_starts(self, task):
        return [JointStart(self.fit(task), growth=np.ones((2, 2), bool))]


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        (PlainMap(), "'Joint' needs features that are a BasisExpansion.*gave AffineMap"),
        (GrowingWaves(6, 1.0), "Only a polynomial basis can gain terms, got FourierBasis"),
    ],
)
def test_features_that_cannot_be_refined_are_named(sample_model, space, cause):
    model, law = ot.SymbolicFunction(["a", "b"], ["abs(a) + cos(3 * b)"]), ot.Normal(2)
    prepared = Preparation.build(read_campaign(*sample_model(model, law, 12)), law)
    training = Training(prepared.standard_runs(), prepared.context(None, never))
    with pytest.raises(ValueError, match=cause):
        Recipe(space, "Joint", dimension=2).fit(training)


def test_a_sparse_chaos_does_not_run_away_in_the_tails(sample_model):
    model, law = ot.SymbolicFunction(["a", "b"], ["abs(a) + cos(3 * b)"]), ot.Normal(2)
    prepared = Preparation.build(read_campaign(*sample_model(model, law, 40)), law)
    recipe = Recipe(otp.AdaptivePolynomialFeatures(), "Joint", is_affine=True, dimension=1)
    fitted = recipe.fit(Training(prepared.standard_runs(), prepared.context(None, never)))
    assert np.abs(fitted.metamodel.values(5 * np.array([[1.0, 0], [0, 1], [-1, -1]]))).max() < 15


@pytest.mark.parametrize("seed", [1, 3])
def test_passing_through_every_value_earns_no_extrapolation(seed, fit):
    def inputs(normals):
        return np.column_stack([np.exp(normals[:, :2] * [0.5, 0.15]), 1 + ndtr(normals[:, 2])])

    def drag(x):
        return x[:, 0] ** 2 * x[:, 2] / x[:, 1] ** 3

    points = inputs(ndtri(qmc.LatinHypercube(3, seed=seed).random(25)))
    tested = inputs(np.random.default_rng(9).normal(size=(5000, 3)))
    result = fit(points, drag(points), **JOINT, CheckValues=False)
    assert np.abs(result.getMetaModel()(tested)).max() < 3 * drag(tested).max()
