from itertools import product

import numpy as np
import openturns as ot
import pytest

from otpoincare.core.basis import BasisExpansion
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.numerics.polynomials.index_sets import hyperbolic_set, hyperbolic_size
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis

LAW = ot.JointDistribution([ot.Uniform(2, 10), ot.Normal(1, 3), ot.Beta(2, 5, 0, 1)])


@pytest.fixture
def coordinates():
    return standard_coordinates(LAW, np.array(LAW.getSample(20)))


@pytest.fixture
def basis(coordinates):
    return PolynomialBasis(coordinates.recurrences, hyperbolic_set(3, 4, 1.0))


@pytest.mark.parametrize(
    ("degree", "quasi_norm"), [(1, 1.0), (3, 1.0), (4, 0.8), (5, 0.5), (4, 0.9)]
)
def test_hyperbolic_sets_match_their_definition(degree, quasi_norm):
    expected = {
        index
        for index in product(range(degree + 1), repeat=4)
        if 0 < np.linalg.norm(index, quasi_norm) <= degree + 1e-9
    }
    assert set(map(tuple, hyperbolic_set(4, degree, quasi_norm))) == expected
    assert hyperbolic_size(4, degree, quasi_norm) == len(expected)


def test_orthonormality_and_stiffness_by_quadrature(basis, coordinates, differences):
    nodes, weights = ot.GaussProductExperiment(LAW, [6] * 3).generateWithWeights()
    points, weights = coordinates.values(np.array(nodes)), np.array(weights)
    values = basis.values(points)
    np.testing.assert_allclose(values * weights @ values.T, np.eye(len(basis)), atol=1e-9)
    slopes = differences(lambda t: basis.values(t).T, points)
    stiffness = np.einsum("n,nkd,nld->kl", weights, slopes, slopes)
    np.testing.assert_allclose(basis.stiffness().toarray(), stiffness, atol=1e-6)


def test_table_products_equal_those_of_differences(basis, rng, differences):
    basis = basis.take(rng.integers(len(basis), size=50))
    points, directions = rng.normal(size=(2, 7, 3))
    factors, metric = rng.normal(size=(50, 7)), np.array([1.0, 2.0, 0.5])
    table, slopes = basis.tabulate(points), differences(lambda t: basis.values(t).T, points)
    pairs = [
        (table.values, basis.values(points)),
        (table.jacobians(np.eye(50)), slopes),
        (table.along(directions), np.einsum("nkd,nd->kn", slopes, directions)),
        (table.squared_norms(metric), (slopes**2 @ metric).T),
        (
            table.gram(factors, metric),
            np.einsum("kn,nkd,d,ln,nld->kl", factors, slopes, metric, factors, slopes),
        ),
    ]
    for fast, plain in pairs:
        np.testing.assert_allclose(fast, plain, atol=1e-9 * np.abs(plain).max())


def test_native_expansion_has_the_same_values_and_gradients(basis, rng):
    expansion = BasisExpansion(basis, rng.normal(size=(len(basis), 2)))
    points, native = rng.normal(size=(4, 3)), expansion.native()
    np.testing.assert_allclose(native(points), expansion.values(points), rtol=1e-10)
    gradient = np.array(native.gradient(points[0])).T
    np.testing.assert_allclose(gradient, expansion.jacobians(points)[0], rtol=1e-10)
