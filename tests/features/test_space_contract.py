"""What bases and structured spaces owe to the rest of the package."""

import pickle

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.core.maps import AffineMap
from otpoincare.features.fourier.fourier_basis import FourierBasis
from otpoincare.features.user_basis import UserBasis

NAMES = list("abcd")
LAW = ot.JointDistribution([ot.Uniform(0, 1), ot.Normal(1, 0.2), ot.Uniform(), ot.Uniform(1, 2)])
MODEL = ot.SymbolicFunction(NAMES, ["sin(a * b + c) + d", "100 * (a * b + c) * d"])
TERMS = ot.SymbolicFunction(NAMES, ["1", *NAMES, "a * b", "c * d", "exp(a)"])
SPACES = {
    "Fourier": otp.FourierFeatures(),
    "kernel subspace": otp.FourierFeatures(200, eigensolve="KernelSubspace"),
    "basis": otp.BasisFeatures(TERMS),
    "grouped": otp.GroupedFeatures([["a", "b", "c"]]),
    "tree": otp.GroupedFeatures([[["a", "b"], "c"], ["d"]], otp.PolynomialFeatures(2)),
    "collective": otp.CollectiveFeatures(["d"]),
    "collective Fourier": otp.CollectiveFeatures(["d"], otp.FourierFeatures()),
}
PROFILES = {
    "None": otp.KernelRidgeProfile(),
    "Poincare": otp.ChaosProfile(),
    "Joint": otp.KrigingProfile(),
}


def fit(space, refinement, inputs, weights=None):
    ot.RandomGenerator.SetSeed(1)
    algorithm = otp.PoincareAlgorithm(
        inputs, MODEL(inputs), [MODEL.gradient(x) for x in inputs], LAW
    )
    algorithm.setFeatureSpace(space)
    algorithm.setFeatureDimension(2)
    algorithm.setRefinement(refinement)
    algorithm.setProfile(PROFILES[refinement])
    algorithm.setWeights(weights)
    algorithm.run()
    return algorithm.getResult()


def sample(size):
    inputs = LAW.getSample(size)
    inputs.setDescription(NAMES)
    return inputs


@pytest.mark.parametrize("name", SPACES)
def test_settings_survive_an_executor(name):
    assert {SPACES[name]: 1}[pickle.loads(pickle.dumps(SPACES[name]))] == 1


@pytest.mark.parametrize(
    ("name", "refinement"),
    [(name, refinement) for name, space in SPACES.items() for refinement in space.refinements()],
)
def test_two_weighted_outputs_are_fitted(name, refinement, rng, differences):
    result = fit(SPACES[name], refinement, sample(40), rng.uniform(0.5, 2, 40))
    metamodel, points = result.getMetaModel(), np.array(sample(100))
    values = np.array(MODEL(points))
    errors = np.sqrt(np.mean((np.array(metamodel(points)) - values) ** 2, axis=0)) / values.std(
        axis=0
    )
    # The lifts alone only approximate the features, whatever the number of runs.
    assert errors.max() < (0.2 if (name, refinement) == ("kernel subspace", "None") else 0.02)
    features, points = result.getFeatureMap(), points[:3]
    jacobians = np.array([features.gradient(point) for point in points]).mT
    np.testing.assert_allclose(jacobians, differences(features, points), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["Fourier", "basis", "tree", "collective"])
def test_saved_and_native_forms_agree(name, tmp_path):
    space = otp.FourierFeatures(12, 1.0) if name == "Fourier" else SPACES[name]
    result, points = fit(space, "None", sample(20)), sample(5)
    result.save(tmp_path / "result")
    metamodel = result.getMetaModel()
    for other in (
        otp.PoincareResult.Load(tmp_path / "result").getMetaModel(),
        result.getNativeMetaModel(),
    ):
        np.testing.assert_allclose(other(points), metamodel(points), rtol=1e-6)
        np.testing.assert_allclose(
            other.gradient(points[0]), metamodel.gradient(points[0]), rtol=1e-5
        )


@pytest.mark.parametrize("kind", ["Fourier", "user"])
def test_tables_equal_the_plain_formulas(kind, rng, differences):
    if kind == "Fourier":
        basis = FourierBasis(None, rng.normal(size=(8, 4)), rng.uniform(0, 6, 8), 0.5)
    else:
        functions = tuple(TERMS.getMarginal(term) for term in range(8))
        physical = AffineMap(rng.normal(size=(4, 4)), rng.normal(size=4))
        basis = UserBasis(functions, physical, np.arange(8), *rng.uniform(1, 2, (2, 8)), np.eye(8))
    basis = basis.take(np.array([5, 2, 7, 5]))
    points, directions = rng.normal(size=(2, 6, 4))
    factors, metric, mixture = rng.normal(size=(4, 6)), rng.uniform(size=4), rng.normal(size=(4, 2))
    table, slopes = basis.tabulate(points), differences(lambda t: basis.values(t).T, points)
    by_run = rng.uniform(size=(6, 3))[:, [0, 1, 0, 2]]
    pairs = [
        (
            table.gram(factors, by_run),
            np.einsum("kn,ln,nkd,nld,nd->kl", factors, factors, slopes, slopes, by_run),
        ),
        (table.along(directions), np.einsum("nkd,nd->kn", slopes, directions)),
        (table.jacobians(mixture), mixture.T @ slopes),
        (table.squared_norms(metric), (slopes**2 @ metric).T),
        (table.gram(factors[0]), np.einsum("n,nkd,nld->kl", factors[0] ** 2, slopes, slopes)),
        (
            table.gram(factors, metric),
            np.einsum("kn,ln,nkd,nld,d->kl", factors, factors, slopes, slopes, metric),
        ),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-8)
    firsts, labels = basis.distinct()
    assert len(firsts) == 3
    np.testing.assert_array_equal(table.values[firsts][labels], table.values)
