"""The kernel algebra and the closed forms on it, against differences and plain refits."""

from dataclasses import replace

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose

from otpoincare.profiles.kernel.covariance import Covariance
from otpoincare.profiles.kernel.kernels import Gaussian, InverseMultiquadric, Matern
from otpoincare.profiles.kernel.posterior import Posterior, Prior
from otpoincare.profiles.observations import Observations

pytestmark = pytest.mark.parametrize("kernel", [Matern(2), InverseMultiquadric(), Gaussian()])


@pytest.fixture
def data(rng):
    """Seven runs in three features, of which five have two slopes."""
    shapes = [(7, 3), 7, (2, 5, 3), (2, 5)]
    return Observations(
        *(rng.normal(size=s) for s in shapes),
        np.ones(7),
        np.zeros(3),
        np.ones(3),
        0.0,
        1.0,
        np.zeros(3),
    )


def matrix(kernel, data, logs=0.0):
    scales = np.exp(0.5 * logs)
    lower = np.tril(Covariance(kernel, data.points * scales, data.frames * scales).lower_matrix())
    return lower + np.tril(lower, -1).T


def test_covariance_is_that_of_differences(kernel, data):
    step, sloped = 1e-4, data.points[:5]
    sites = np.vstack([data.points, *(sloped + step * data.frames), *(sloped - step * data.frames)])
    prior = np.array(kernel.native(np.ones(3)).discretize(ot.Sample(sites)))
    difference = np.zeros((17, 27))
    difference[:7, :7] = np.eye(7)
    difference[7:, 7:] = np.hstack([np.eye(10), -np.eye(10)]) / (2 * step)
    assert_allclose(matrix(kernel, data), difference @ prior @ difference.T, atol=1e-5)


@pytest.mark.parametrize("directions", [0, 2])
def test_likelihood_derivatives(kernel, data, directions, differences):
    data = data.take(np.arange(7), directions)
    noise = np.linspace(0.1, 0.2, data.size)

    def solve(logs):
        moved = replace(data, values=data.values + logs[4] * noise[:7])
        return Posterior(moved, Prior(kernel, np.exp(-0.5 * logs[:3]), np.exp(logs[3]) * noise))

    posterior = solve(np.zeros(5))
    gradient, _ = posterior.deviance_derivatives(
        np.eye(3), noise[:, None], noise * (np.arange(data.size) < 7)
    )
    expected = differences(lambda logs: [[solve(logs[0]).deviance]], np.zeros((1, 5)))
    assert_allclose(gradient, expected[0, 0], atol=1e-7)
    moves = differences(lambda logs: [matrix(kernel, data, logs[0]) @ noise], np.zeros((1, 3)))
    assert_allclose(posterior.covariance.derivatives_times(noise), moves[0], atol=1e-7)


def test_held_out_residuals_equal_refits(kernel, data):
    def solve(runs):
        return Posterior(runs, Prior(kernel, np.ones(3), np.full(runs.size, 0.01)))

    expected = []
    for run in range(7):
        rest = solve(data.take(np.delete(np.arange(7), run)))
        cross = rest.covariance.with_values_at(data.points[[run]])
        expected.append(data.values[run] - rest.mean - rest.coefficients @ cross[:, 0])
    assert_allclose(solve(data).held_out[:7], expected, atol=1e-10)


def test_an_unknown_slope_counts_as_if_it_were_not_there(kernel, data):
    def solve(runs):
        return Posterior(runs, Prior(kernel, np.ones(3), np.full(runs.size, 0.01)))

    is_known = np.arange(5) < 3
    masked = replace(data, frames=data.frames * is_known[:, None], slopes=data.slopes * is_known)
    cut = replace(data, frames=data.frames[:, :3], slopes=data.slopes[:, :3])
    found, expected = solve(masked), solve(cut)
    assert found.deviance == pytest.approx(expected.deviance)
    assert_allclose(found.held_out[masked.is_observed], expected.held_out)
    gradients = [
        one.deviance_derivatives(np.eye(3), np.ones((one.data.size, 1)), one.data.targets)[0]
        for one in (found, expected)
    ]
    assert_allclose(*gradients)
