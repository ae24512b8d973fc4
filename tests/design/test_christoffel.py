import numpy as np
import openturns as ot
import pytest

from otpoincare.design import christoffel
from otpoincare.design.pool import resample
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.numerics.polynomials.index_sets import hyperbolic_set
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis


@pytest.fixture
def basis_and_points():
    law = ot.JointDistribution([ot.Uniform(), ot.Normal(), ot.Beta(2, 3, 0, 1)])
    pool = np.array(law.getSample(400))
    coordinates = standard_coordinates(law, pool)
    basis = PolynomialBasis(coordinates.recurrences, hyperbolic_set(3, 3, 1.0))
    return basis, coordinates.values(pool)


def test_gradient_density_is_the_plain_trace(basis_and_points, differences):
    basis, points = basis_and_points
    slopes = differences(lambda x: basis.values(x).T, points)
    grams = slopes @ slopes.mT
    traces = np.trace(np.linalg.solve(grams.mean(axis=0), grams), axis1=1, axis2=2)
    np.testing.assert_allclose(christoffel.gradient_densities(basis, points), traces, rtol=1e-7)


def test_total_degree_density_is_the_sum_over_the_listed_terms(basis_and_points):
    basis, points = basis_and_points
    densities = christoffel.total_degree_densities(basis.recurrences, 3, points)
    np.testing.assert_allclose(densities, 1 + (basis.values(points) ** 2).sum(axis=0))


def test_profile_density_is_the_leverage_of_the_monomials(rng):
    a, b = rng.normal(size=(2, 300))
    b += a**2
    monomials = np.column_stack([a**0, a, b, a * a, a * b, b * b])
    leverages = (np.linalg.qr(monomials)[0] ** 2).sum(axis=1)
    densities = christoffel.profile_densities(np.column_stack([1e9 * a, 5 + b]), 2)
    np.testing.assert_allclose(densities, 300 * leverages, rtol=1e-8)


def test_resampling_never_repeats_a_row_and_gives_each_its_weight_on_average():
    densities, totals = np.array([1, 2, 500, 3, 1, 40, 2, 3.0]), np.zeros(8)
    for _ in range(3000):
        rows, weights = resample(densities, np.arange(8.0)[:, None], 4)
        assert len(set(rows)) == 4
        totals[rows] += weights
    np.testing.assert_allclose(totals / 3000, 1 / 8, rtol=0.15)
