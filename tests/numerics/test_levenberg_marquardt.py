from functools import partial

import numpy as np

from otpoincare.numerics.levenberg_marquardt import DampingSearch

SEARCH = DampingSearch(factor=10.0, least=1e-3, trials=10, negligible=1e-6)


def residuals(point):
    """Those of Rosenbrock's function, which vanish at (1, 1)."""
    return np.array([10 * (point[1] - point[0] ** 2), 1 - point[0]])


def descent(point, damping):
    jacobian = np.array([[-20 * point[0], 10.0], [-1.0, 0.0]])
    matrix = jacobian.T @ jacobian + damping * np.eye(2)
    trial = point - np.linalg.solve(matrix, jacobian.T @ residuals(point))
    return trial, np.sum(residuals(trial) ** 2)


def test_every_step_descends_and_the_last_is_the_minimum():
    point, damping = np.array([-1.2, 1.0]), 0.0
    cost = np.sum(residuals(point) ** 2)
    assert descent(point, 0.0)[1] > cost
    while step := SEARCH.step(partial(descent, point), cost, damping):
        assert step.cost < cost
        point, cost, damping = step.point, step.cost, step.damping
    np.testing.assert_allclose(point, 1.0, rtol=1e-12)


def test_a_cost_that_is_not_a_number_is_a_failure():
    assert SEARCH.step(lambda damping: (damping, np.nan), 1.0, 0.0) is None
