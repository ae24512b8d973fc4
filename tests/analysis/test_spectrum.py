from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openturns as ot
import pytest
from scipy.linalg import subspace_angles

import otpoincare as otp
from otpoincare.analysis.gradient_moment import GradientMoment
from otpoincare.analysis.spectrum import bootstrap_spectrum
from otpoincare.core.runs import Runs


def linear_result(gradients, law=None, m=1, points=None):
    law = law or ot.Normal(gradients.shape[-1])
    points = law.getSample(len(gradients)) if points is None else points
    algo = otp.PoincareFeatureAlgorithm(points, gradients, law)
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(m)
    algo.run()
    return algo.getResult()


@pytest.mark.parametrize(
    ("size", "dimension", "tolerance"), [(40, 6, 1e-9), (30, 150, 1e-9), (300, 200, 1e-3)]
)
def test_draws_equal_the_plain_bootstrap(rng, size, dimension, tolerance):
    gradients = rng.normal(size=(size, dimension)) / np.arange(1, dimension + 1)
    weights = rng.uniform(1, 2, size)
    runs = Runs.build(gradients, np.zeros((size, 1)), gradients[:, None], weights)
    spectrum = bootstrap_spectrum(GradientMoment.of_runs(runs), 3, 7, None)

    def solve(rows):
        moment = gradients[rows].T * weights[rows] @ gradients[rows] / weights[rows].sum()
        values, vectors = np.linalg.eigh(moment)
        return values[::-1], vectors[:, ::-1]

    directions = solve(np.arange(size))[1]
    for draw, seed in enumerate(np.random.SeedSequence(7).spawn(3)):
        values, vectors = solve(np.random.default_rng(seed).integers(size, size=size))
        sines = [np.sin(subspace_angles(directions[:, :m], vectors[:, :m])[0]) for m in range(1, 6)]
        np.testing.assert_allclose(spectrum.draws[draw, :5], values[:5], rtol=tolerance)
        np.testing.assert_allclose(spectrum.distances[draw, :5], sines, rtol=tolerance)


def test_intervals_cover_known_eigenvalues_and_distances_show_the_gap(rng):
    truth = np.array([9.0, 1.0, 1.0, 0.01])
    tables = np.array(
        [
            linear_result(rng.normal(size=(200, 4)) * truth**0.5).computeSpectrum(0.9, 100)
            for _ in range(30)
        ]
    )
    covers = (tables[:, :, 2] <= truth) & (truth <= tables[:, :, 3])
    assert 0.78 < covers[:, [0, 3]].mean() < 0.99
    first, second, third, last = tables[:, :, 4].mean(axis=0)
    assert max(first, third) < 0.05 and second > 0.3 and last == 0


def test_the_seed_decides_and_the_executor_does_not(rng):
    result = linear_result(rng.normal(size=(30, 5)))

    def spectrum(seed, executor=None):
        ot.RandomGenerator.SetSeed(seed)
        return np.array(result.computeSpectrum(bootstrapSize=60, executor=executor))

    with ThreadPoolExecutor(2) as executor:
        np.testing.assert_array_equal(spectrum(1), spectrum(1, executor))
    assert (spectrum(1) != spectrum(2)).any()


def test_the_linear_loss_matches_its_closed_form(rng):
    truth = np.array([16.0, 4.0, 1.0])
    table = linear_result(rng.normal(size=(4000, 3)) * truth**0.5).computeErrorByDimension()
    np.testing.assert_allclose(table, [[1, (5 / 21) ** 0.5], [2, 21**-0.5], [3, 0]], rtol=0.04)


def test_few_runs_do_not_fake_a_small_loss(rng):
    result = linear_result(rng.normal(size=(10, 100)), m=10)
    assert result.getPoincareLoss() < 1e-20
    assert result.computeErrorByDimension()[9, 1] > 0.9
    assert result.computeErrorBound()[0] > 9


@pytest.mark.parametrize("rho", [0.0, 0.6])
def test_the_bound_holds_and_is_sharp_for_gaussian_inputs(rho):
    """For u = 100 a + b², the error given a is that of b², whose terms are known."""
    correlation = ot.CorrelationMatrix([[1, rho], [rho, 1]])
    law = ot.Normal([0.0, 0.0], [1.0, 1.0], correlation)
    points = np.array(law.getSample(4000))
    gradients = np.column_stack([np.full(4000, 100.0), 2 * points[:, 1]])
    rest = 1 - rho**2
    error = np.sqrt(2 * rest**2 + 4 * rho**2 * rest)
    bound = linear_result(gradients, law, points=points).computeErrorBound()[0]
    assert bound > error
    assert bound == pytest.approx(2 * np.sqrt(rest), rel=0.04)


def test_the_bound_ignores_units_and_follows_a_lognormal_through_its_logarithm(rng):
    normal, gradients = rng.normal(size=(50, 2)), rng.normal(size=(50, 2)) * [3, 1]
    points = np.column_stack([5e9 + 1e9 * normal[:, 0], np.exp(1 + normal[:, 1] / 2)])
    law = ot.JointDistribution([ot.Normal(5e9, 1e9), ot.LogNormal(1, 0.5)])
    slopes = np.column_stack([np.full(50, 1e9), points[:, 1] / 2])
    physical = linear_result(gradients / slopes, law, points=points).computeErrorBound()
    standard = linear_result(gradients, points=normal).computeErrorBound()
    assert physical[0] == pytest.approx(standard[0])


def test_the_bound_for_a_truncated_normal_is_that_of_its_parent():
    """With slopes of ±1 in b, √(C J) is the deviation of the parent normal."""
    law = ot.JointDistribution([ot.Normal(), ot.TruncatedNormal(0, 3, -1, 5)])
    signs = np.resize([1.0, -1.0], 2000)
    gradients = np.column_stack([np.full(2000, 1e4), signs])
    assert linear_result(gradients, law).computeErrorBound()[0] == pytest.approx(3, rel=0.01)


def test_the_bound_for_uniform_inputs_comes_from_the_diameter():
    """For u = 100 a + cos(π b), the error given a is 1/√2, J is π²/2 and C is 8/π²."""
    law = ot.JointDistribution([ot.Uniform()] * 2)
    points = np.array(law.getSample(2000))
    gradients = np.column_stack([np.full(2000, 100.0), -np.pi * np.sin(np.pi * points[:, 1])])
    bound = linear_result(gradients, law, points=points).computeErrorBound()[0]
    assert bound == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize(
    ("law", "reason"),
    [
        (
            ot.JointDistribution([ot.Normal(), ot.Uniform()]),
            "X0 is Normal and that of X1 is Uniform",
        ),
        (ot.JointDistribution([ot.Normal()] * 2, ot.ClaytonCopula(2.0)), "copula"),
        (ot.Student(3.0, [0.0] * 2, [1.0] * 2, ot.CorrelationMatrix(2)), "copula"),
        (ot.JointDistribution([ot.Arcsine()] * 2), "Arcsine"),
    ],
)
def test_the_bound_is_refused_for_other_laws(rng, law, reason):
    with pytest.raises(ValueError, match=reason):
        linear_result(rng.normal(size=(20, 2)), law).computeErrorBound()


def test_the_bound_is_refused_for_curved_features_and_inferred_laws(rng):
    points = rng.normal(size=(30, 3))
    for law, reason in ((ot.Normal(3), "Z0 is not linear"), (None, "no distribution was given")):
        algo = otp.PoincareFeatureAlgorithm(points, points, law)
        algo.run()
        with pytest.raises(ValueError, match=reason):
            algo.getResult().computeErrorBound()
