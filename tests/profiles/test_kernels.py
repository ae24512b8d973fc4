import numpy as np
import pytest
from numpy.testing import assert_allclose

from otpoincare.profiles.kernel.expansion import KernelExpansion
from otpoincare.profiles.kernel.kernels import Gaussian, InverseMultiquadric, Matern


@pytest.mark.parametrize(
    ("kernel", "rates"), [(Gaussian(), [0.5, 0.5]), (InverseMultiquadric(), [0.5, 1.5])]
)
def test_flat_terms_are_the_radial_ones_less_one_even_near_zero(kernel, rates):
    squares = np.array([0.01, 0.3, 5.0])
    assert_allclose(np.add(kernel.flat_terms(squares), 1), kernel.terms(squares.copy(), 2))
    assert_allclose(np.ravel(kernel.flat_terms(np.array([1e-30]))), -1e-30 * np.array(rates))


@pytest.mark.parametrize("kernel", [Matern(2), InverseMultiquadric(), Gaussian()])
@pytest.mark.parametrize("length", [1.0, 100.0])
def test_native_expansions_agree_on_centres_and_far_away(kernel, length, rng):
    centres, dipoles, points = rng.normal(size=(3, 9, 2))
    scales, weights = np.array([1.0, 2.0]) * length, rng.normal(size=9)
    centres /= length
    points[:2] = centres[0] * scales, 100 * scales
    expansion = KernelExpansion(kernel, np.zeros(2), scales, 3.0, centres, weights, dipoles)
    native = expansion.native()
    assert_allclose(native(points), expansion.values(points), rtol=1e-12)
    assert_allclose(native.gradient(points[0]), expansion.jacobians(points)[0].T, rtol=1e-9)
