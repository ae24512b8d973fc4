import numpy as np
import openturns as ot
import pytest

from otpoincare.core.runs import Runs
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.numerics.polynomials.index_sets import hyperbolic_set
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis


@pytest.fixture
def problem(rng):
    """A cubic basis in 4 inputs, weighted runs with arbitrary gradients, and ∇Φ (n, K, d)."""

    def build(outputs=1, size=60):
        law = ot.JointDistribution([ot.Uniform(), ot.Normal(), ot.Uniform(), ot.Normal()])
        points = np.array(law.getSample(size))
        recurrences = standard_coordinates(law, points).recurrences
        basis = PolynomialBasis(recurrences, hyperbolic_set(4, 3, 1.0))
        gradients = rng.normal(size=(size, outputs, 4)) + 3 * points[:, None]
        weights = rng.dirichlet(np.full(size, 5.0))
        runs = Runs.build(points, np.zeros((size, outputs)), gradients, weights)
        return basis, runs, basis.tabulate(points).jacobians(np.eye(len(basis)))

    return build
