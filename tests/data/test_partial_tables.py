import numpy as np
import pytest

from otpoincare.data.campaign import read_campaign

X = np.random.default_rng(0).uniform(size=(20, 4))
MATRIX = np.array([[1.0, 2.0, 3.0, 4.0], [-5.0, 6.0, -7.0, 8.0]])
Y, G = X @ MATRIX.T, np.tile(MATRIX, (20, 1, 1))

UNKNOWN = {
    "two inputs": np.array([False, True, False, True]),
    "one output": np.array([[True], [False]]),
    "scattered": np.random.default_rng(1).random(G.shape) < 0.4,
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_nan_is_an_unknown_derivative_and_no_failure(name):
    given = np.where(UNKNOWN[name], np.nan, G)
    campaign = read_campaign(X, Y, given, None)
    np.testing.assert_array_equal(campaign.runs.marked_gradients, given)
    np.testing.assert_array_equal(campaign.runs.gradients, np.nan_to_num(given))
    assert not len(campaign.failed_rows)
