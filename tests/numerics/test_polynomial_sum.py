import tracemalloc

import numpy as np
import openturns as ot
import pytest
from numpy.polynomial import hermite_e
from numpy.testing import assert_allclose
from scipy.special import factorial

from otpoincare.core.basis import BasisExpansion
from otpoincare.core.maps import AffineMap, Composition
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.models.joint.eigenkernel import Eigenkernel, leading_degrees
from otpoincare.models.joint.extrapolation import ExtrapolatedProfile
from otpoincare.models.joint.joint_profile import JointProfile
from otpoincare.models.joint.saturation import Saturation
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.polynomial_sum import PolynomialSum

LAW = ot.JointDistribution([ot.Uniform(), ot.Normal(), ot.Exponential(), ot.Beta(2, 5, 0, 1)])


@pytest.fixture(scope="module")
def standard():
    """The recurrences of symmetric and skewed laws, and points drawn from these laws."""
    ot.RandomGenerator.SetSeed(0)
    points = np.array(LAW.getSample(5000))
    coordinates = standard_coordinates(LAW, points)
    return coordinates.recurrences, coordinates.values(points)


def assert_close(found, expected):
    assert_allclose(found, expected, rtol=1e-12, atol=1e-12 * np.abs(expected).mean())


@pytest.mark.parametrize(
    "exponents",
    [
        np.random.default_rng(0).geometric(0.45, (300, 4)).clip(max=10) - 1,
        [[0, 20, 0, 0], [1, 1, 0, 0], [20, 0, 0, 1], [1, 1, 0, 0]],
        [[0, 0, 3, 0]],
        [[0, 0, 0, 0]],
    ],
    ids=["many", "repeated", "one input", "constant"],
)
def test_the_sum_equals_that_of_the_products(standard, exponents, rng):
    recurrences, points = standard
    exponents = np.array(exponents, np.uint8)
    coefficients = rng.normal(size=(len(exponents), 3))
    terms = recurrences.tabulate(points, 20)[0][exponents, range(4)].prod(axis=1)
    found = PolynomialSum.build(recurrences, exponents).values(points, coefficients)
    assert_close(found, terms.T @ coefficients)


@pytest.mark.parametrize("degree", [0, 1, 2, 20])
def test_one_point_is_tabulated_as_in_a_batch(standard, degree):
    recurrences, points = standard
    table = recurrences.tabulate(points[:1], degree, order=2)
    assert_allclose(table, recurrences.tabulate(points[:2], degree, order=2)[..., :1], rtol=1e-11)
    for order in range(3):
        series = hermite_e.hermeder(np.eye(degree + 1)[-1], order) / np.sqrt(factorial(degree))
        assert_allclose(table[order, -1, 1], hermite_e.hermeval(points[0, 1], series), rtol=1e-11)


def test_an_extrapolated_profile_in_a_batch_equals_a_loop(rng):
    degrees = leading_degrees(np.array([0.6, 0.4]), 1e-8, 150)
    kernel = Eigenkernel(*np.array([[0.1, -0.2], [0.9, 1.2], [0.0, 0.3], [0.2, 0.1]]), degrees)
    coefficients = rng.normal(size=(len(kernel), 2))
    inner = JointProfile(kernel, coefficients, np.empty(0), np.ones(2))
    points = rng.normal(size=(800, 2))
    assert_close(inner.values(points), kernel.tabulate(points, order=0).values.T @ coefficients)
    saturation = Saturation(np.vstack([-np.eye(2), np.eye(2)]), np.full(2, 2.0))
    whole = ExtrapolatedProfile.build(inner, saturation)
    assert_close(whole.values(points)[:40], np.vstack([whole.values(z[None]) for z in points[:40]]))


def test_a_composition_holds_no_copy_of_a_large_batch(standard, rng):
    basis = PolynomialBasis(standard[0], rng.integers(3, size=(40, 4), dtype=np.uint8))
    expansion = BasisExpansion(basis, rng.normal(size=(40, 1)))
    inner = Composition(AffineMap(np.eye(4, 50), np.zeros(4)), AffineMap(np.eye(50), np.ones(50)))
    points = rng.uniform(-1, 0, size=(100_000, 50))
    tracemalloc.start()
    values = Composition(expansion, inner).values(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < points.nbytes / 3
    assert_close(values[::1000], basis.values(points[::1000, :4] + 1).T @ expansion.coefficients)
