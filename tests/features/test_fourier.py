import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.core.runs import Runs
from otpoincare.features.fourier.fourier_basis import FourierBasis
from otpoincare.features.fourier.kernel_subspace import leading_lifts, lifted_gradients
from otpoincare.laws.coordinates import standard_coordinates

RADIAL = ot.SymbolicFunction(list("abcd"), ["sin(a^2 + b^2 + c^2 + d^2)"])
CUBE = ot.JointDistribution([ot.Uniform()] * 4)


@pytest.fixture
def basis(rng):
    law = ot.JointDistribution([ot.Uniform(), ot.Normal()])
    recurrences = standard_coordinates(law, np.array(law.getSample(20))).recurrences
    return FourierBasis(recurrences, rng.normal(size=(9, 2)), rng.uniform(0, 6, 9), 0.5)


def features(space, inputs, refinement="None"):
    algorithm = otp.PoincareFeatureAlgorithm(inputs, [RADIAL.gradient(x) for x in inputs], CUBE)
    algorithm.setFeatureSpace(space)
    algorithm.setFeatureDimension(1)
    algorithm.setRefinement(refinement)
    algorithm.run()
    return algorithm.getResult().getFeatureMap()


def loss_on_new_points(feature_map):
    points = CUBE.getSample(200)
    u, g = (np.array([f.gradient(x) for x in points])[:, :, 0] for f in (RADIAL, feature_map))
    return 1 - np.sum((u * g).sum(axis=1) ** 2 / (g * g).sum(axis=1)) / np.sum(u * u)


def test_stiffness_equals_a_fine_quadrature(basis, differences):
    (first, first_weights), (second, second_weights) = (
        np.polynomial.legendre.leggauss(40),
        np.polynomial.hermite_e.hermegauss(80),
    )
    points = np.stack(np.meshgrid(first, second, indexing="ij"), axis=2).reshape(-1, 2)
    weights = np.outer(first_weights, second_weights).ravel()
    slopes = differences(lambda t: basis.values(t).T, points)
    expected = np.einsum("n,nkd,nld->kl", weights / weights.sum(), slopes, slopes)
    np.testing.assert_allclose(basis.stiffness(), expected, atol=1e-8)


@pytest.mark.parametrize("size", [3, 30])
def test_kernel_subspace_equals_the_published_formula(basis, rng, differences, size):
    points, gradients = rng.normal(size=(size, 2)), rng.normal(size=(size, 2, 2))
    weights = rng.uniform(size=size)
    runs = Runs.build(points, np.zeros((size, 2)), gradients, weights)
    lifts = gradients @ np.linalg.pinv(differences(lambda t: basis.values(t).T, points))
    values, vectors = np.linalg.eigh(np.einsum("n,nqk,nql->kl", weights, lifts, lifts))
    found_values, found = leading_lifts(lifted_gradients(basis, runs), weights, 2)
    np.testing.assert_allclose(found_values, values[:-3:-1], rtol=1e-8)
    np.testing.assert_allclose(np.abs(found.T @ vectors[:, :-3:-1]), np.eye(2), atol=1e-7)


@pytest.mark.parametrize(
    ("eigensolve", "refinement", "factor"),
    [
        ("KernelSubspace", "None", 10),
        ("KernelSubspace", "Poincare", 100),
        ("Surrogate", "None", 1e4),
    ],
)
def test_beats_linear_features_on_a_radial_function(eigensolve, refinement, factor):
    inputs = CUBE.getSample(100)
    fourier = features(otp.FourierFeatures(eigensolve=eigensolve), inputs, refinement)
    linear = features(otp.LinearFeatures(), inputs)
    assert factor * loss_on_new_points(fourier) < loss_on_new_points(linear)


def test_the_draw_follows_the_seed():
    inputs, values = CUBE.getSample(30), []
    for seed in (1, 1, 2):
        ot.RandomGenerator.SetSeed(seed)
        values.append(features(otp.FourierFeatures(20, 1.0), inputs)(inputs[0])[0])
    assert values[0] == values[1] != values[2]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"size": 2.5}, TypeError),
        ({"size": 10**6}, ValueError),
        ({"size": 3}, ValueError),
        ({"frequency": "high"}, TypeError),
        ({"frequency": float("nan")}, ValueError),
        ({"eigensolve": "KAS"}, ValueError),
    ],
)
def test_bad_settings_are_named(settings, error):
    with pytest.raises(error, match=next(iter(settings))):
        features(otp.FourierFeatures(**settings), CUBE.getSample(5))
