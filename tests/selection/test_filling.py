"""Designs that do not fill the law."""

from itertools import product

import numpy as np
import openturns as ot
import pytest

from otpoincare.selection.filling import design_notes

CUBE = ot.JointDistribution([ot.Uniform()] * 4)
CUBE.setDescription(list("abcd"))
MODEL = ot.SymbolicFunction(list("abcd"), ["exp(a/2) + b^2 + c/2 + 2*a*b*d + sin(c*d)"])
RANDOM = np.random.default_rng(0).uniform(-1, 1, (33, 4))
STEPS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])[:, None] / 4
DESIGNS = {
    "one input moves at a time": np.vstack([np.zeros(4), np.kron(np.eye(4), STEPS)]),
    "hold d constant": RANDOM * [1, 1, 1, 0],
    "miss much of the range of a, b, c, d": 0.3 * RANDOM,
    "miss much of the range": 0.5 + 0.88 ** np.arange(33)[:, None] * (0.1 * RANDOM - 1),
    "leave out combinations": RANDOM[:, :1] + 0.01 * RANDOM * (1 - np.abs(RANDOM[:, :1])),
    "combinations of inputs": RANDOM[:, [0, 1, 2, 2]],
}


def assert_honest(result, error, cause):
    assert result.getRelativeError()[0] > error / 5
    assert cause in result.getWarnings()[0]


@pytest.mark.parametrize("cause", DESIGNS)
def test_the_error_grows_and_the_cause_is_named(fit, true_error, cause):
    result = fit(DESIGNS[cause], MODEL(DESIGNS[cause]), None, CUBE)
    assert_honest(result, true_error(result, MODEL, CUBE)[0], cause)


@pytest.mark.parametrize("has_law", [True, False])
@pytest.mark.parametrize("levels", [np.polynomial.legendre.leggauss(5)[0], np.linspace(-1, 1, 6)])
def test_a_grid_hides_nothing_between_its_levels(fit, true_error, levels, has_law):
    model = ot.SymbolicFunction(list("abc"), ["sin(a) + 7 * sin(b)^2 + 0.1 * c^4 * sin(a)"])
    law = ot.JointDistribution([ot.Uniform(-np.pi, np.pi)] * 3)
    points = np.pi * np.array(list(product(levels, repeat=3)))
    result = fit(points, model(points), None, law if has_law else None)
    assert_honest(result, true_error(result, model, law)[0], "as on a grid")


def test_exact_gradients_on_a_grid_are_not_blamed(fit, true_error, model_gradients):
    model = ot.SymbolicFunction(list("ab"), ["a + 3 * sin(3 * b)^2"])
    law = ot.JointDistribution([ot.Uniform()] * 2)
    points = np.array(list(product(np.linspace(-1, 1, 6), repeat=2)))
    result = fit(points, model(points), model_gradients(model, law, points), law)
    assert true_error(result, model, law) < 0.02
    assert not any("gradients" in note for note in result.getWarnings())


def test_runs_in_other_units_than_the_law(fit, true_error):
    model = ot.SymbolicFunction(list("ab"), ["sin(a) + b"])
    points = 1e-3 * np.array(ot.Normal(2).getSample(25))
    result = fit(points, model(points), None, ot.Normal(2))
    assert_honest(result, true_error(result, model, ot.Normal(2))[0], "check the units")


def test_noisy_repeats_are_no_grid(fit, rng):
    model, law = (
        ot.SymbolicFunction(list("ab"), ["a + b^2"]),
        ot.JointDistribution([ot.Uniform()] * 2),
    )
    points = np.repeat(ot.LHSExperiment(law, 12).generate(), 8, axis=0)
    result = fit(points, np.array(model(points)) + 1e-3 * rng.normal(size=(96, 1)), None, law)
    assert result.getWarnings() == []
    assert result.getRelativeError()[0] < 0.1


def test_without_a_law_a_switch_among_continuous_inputs_keeps_to_its_levels(fit, rng):
    points = np.column_stack([rng.uniform(-1, 1, (40, 2)), rng.integers(2, size=40)])
    result = fit(points, points[:, 0] * points[:, 1] + 2 * points[:, 2])
    assert result.getWarnings() == []
    assert result.getRelativeError()[0] < 1e-4


@pytest.mark.parametrize("dimension", [1, 2, 5, 40])
@pytest.mark.parametrize("size", [3, 8, 30, 400])
def test_random_designs_raise_no_alarm(rng, dimension, size):
    def draw(count):
        points = rng.normal(size=(count, dimension))
        points[:, 1::3] = rng.uniform(-1, 1, points[:, 1::3].shape)
        points[:, 2::3] = rng.integers(3, size=points[:, 2::3].shape)
        return points

    probes, names = draw(2000), list(map(str, range(dimension)))
    assert not any(design_notes(draw(size), probes, names, True) for _ in range(10))
