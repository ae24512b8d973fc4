"""Finite differences on solvers with few digits, noise, bounds and discrete inputs."""

import re
import zlib

import numpy as np
import openturns as ot
import pytest

from otpoincare.design.differences import measure_steps
from otpoincare.design.neighbourhoods import plan_neighbourhoods
from otpoincare.design.sampling import latin_hypercube

BOX = ot.JointDistribution([ot.Uniform(1.0, 2.0)] * 4)


def smooth(points):
    a, b, c, d = points.T
    return np.exp(a / 2 + 0.3 * b**2) + c * d / 2


def exact(function, points):
    """Gradients (n, d) by a complex step."""
    shifts = 1e-40j * np.eye(points.shape[1])
    return np.column_stack([function(points + shift).imag / 1e-40 for shift in shifts])


def printed(pattern):
    return np.vectorize(lambda value: float(pattern % value), otypes=[float])


def unconverged(values):
    """A relative error of 1e-5 that is the same each time."""
    errors = [np.random.default_rng(zlib.crc32(value.tobytes())).normal() for value in values]
    return values * (1 + 1e-5 * np.array(errors))


class Study:
    """The differences of a solver of batches, on a design or a Latin hypercube of that size."""

    def __init__(self, solver, law, design=20):
        self.design = latin_hypercube(law, design) if np.isscalar(design) else np.array(design)
        self.calls = np.empty((0, law.getDimension()))

        def evaluate(points):
            self.calls = np.vstack([self.calls, points])
            return np.atleast_2d(solver(points)).T

        values, arounds = evaluate(self.design), plan_neighbourhoods(law, self.design)
        self.steps = measure_steps(evaluate, arounds, values)
        stencils = [self.steps.stencil(around) for around in arounds]
        self.costs = {len(stencil) for stencil in stencils}
        self.jacobians = np.array(
            [s.jacobian(v, evaluate(s.points)) for s, v in zip(stencils, values, strict=True)]
        )

    def error(self, function, output=0):
        truth = exact(function, self.design)
        return np.linalg.norm(self.jacobians[:, output] - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize(
    ("spoil", "noise"),
    [
        (printed("%.4g"), 1e-3 / 12**0.5),
        (printed("%.5g"), 1e-4 / 12**0.5),
        (printed("%.6g"), 1e-5 / 12**0.5),
        (printed("%.8g"), 1e-7 / 12**0.5),
        (printed("%.2f"), 1e-2 / 12**0.5),
        (lambda values: values.astype(np.float32).astype(float), 2.0**-21 / 12**0.5),
        (unconverged, 5e-5),
    ],
)
def test_the_noise_is_measured_and_the_error_is_what_it_allows(spoil, noise):
    study = Study(lambda points: spoil(smooth(points)), BOX)
    assert noise / 3 < study.steps.noise[0] < 3 * noise
    assert study.error(smooth) < noise ** (2 / 3)
    assert study.costs == {8}
    assert len(np.unique(study.calls, axis=0)) <= 20 * 9 + 48 + 9 * 4


def test_a_precise_solver_costs_one_call_an_input_in_any_units():
    law = ot.JointDistribution([ot.Normal(2e11, 1e10), ot.Uniform(1e-9, 3e-9)])
    design = np.vstack([latin_hypercube(law, 8), [[2e11, 1e-9], [2e11, 3e-9]]])
    study = Study(lambda x: x[:, 0] / x[:, 1], law, design)
    x, y = design.T
    np.testing.assert_allclose(study.jacobians[:, 0].T, [1 / y, -x / y**2], rtol=1e-6)
    assert study.costs == {2}


@pytest.mark.parametrize(
    "marginal",
    [ot.LogUniform(-20.0, -5.0), ot.LogNormal(0.0, 1.0), ot.Pareto(1.0, 0.8), ot.Normal(1e4, 1.0)],
)
def test_steps_follow_wide_and_narrow_laws(marginal):
    study = Study(lambda x: [1 / x[:, 0], x[:, 0] ** 0.5], marginal, 40)
    expected = np.hstack([-1 / study.design**2, 0.5 / study.design**0.5])
    np.testing.assert_allclose(study.jacobians[:, :, 0], expected, rtol=1e-5)


def test_outputs_of_any_size_and_precision_share_the_steps():
    def solver(points):
        values = smooth(points)
        drowned = printed("%.4g")(1000 + values / 4)
        return [printed("%.5g")(1e9 * values), 1e-9 * values, drowned, 0 * values + 7]

    study = Study(solver, BOX)
    assert study.error(lambda x: 1e9 * smooth(x), 0) < 2e-3
    assert study.error(lambda x: 1e-9 * smooth(x), 1) < 2e-3
    assert np.isnan(study.jacobians[:, 2]).all()
    assert (study.jacobians[:, 3] == 0).all()


def test_a_difference_below_the_last_digit_is_unknown_and_not_zero():
    study = Study(lambda x: printed("%.4g")(100 + 5 * x[:, 0] + 0.3 * x[:, 1]), BOX)
    np.testing.assert_allclose(study.jacobians[:, 0, 0], 5, rtol=0.3)
    assert np.isnan(study.jacobians[:, 0, 1]).all()


def test_an_input_without_effect_gets_zero_when_the_digits_can_show_it():
    study = Study(lambda x: printed("%.6g")(np.exp(x[:, 0])), BOX)
    assert (study.jacobians[:, 0, 1:] == 0).all()


@pytest.mark.parametrize("grain", [0.25, 0.1, 0.03, 0.01])
def test_an_input_that_the_solver_rounds_is_not_called_inert(grain):
    study = Study(lambda x: np.exp(x[:, 0]) + grain * np.round(x[:, 1] / grain), BOX)
    assert (study.jacobians[:, 0, 1] != 0).all()
    np.testing.assert_allclose(study.jacobians[:, 0, 0], np.exp(study.design[:, 0]), rtol=1e-2)


def test_inputs_written_with_few_digits_count_as_noise():
    assert Study(lambda x: smooth(printed("%.5g")(x)), BOX).error(smooth) < 5e-3


def test_a_plateau_does_not_hide_the_noise():
    def overflow(points):
        excess = smooth(points) - 6.5
        return excess * (excess.real > 0)

    study = Study(lambda x: printed("%.4f")(overflow(x)), BOX, 30)
    errors = np.abs(study.jacobians[:, 0] - exact(overflow, study.design))
    assert np.quantile(errors, 0.9) < 5e-3


@pytest.mark.parametrize(
    "law",
    [
        ot.JointDistribution([ot.Uniform(0.0, 1.0), ot.Exponential()]),
        ot.JointDistribution([ot.Mixture([ot.Uniform(0.0, 1.0), ot.Uniform(1.2, 2.0)])] * 2),
        ot.Dirichlet([1.0, 1.0, 1.0]),
    ],
    ids=["bounds", "gap", "simplex"],
)
def test_every_call_is_inside_the_support(law):
    design = np.vstack([[[1e-9, 1 - 1e-3], [1 - 1e-3, 1e-9]], law.getSample(30)])
    study = Study(lambda x: printed("%.6g")(np.sin(x[:, 0]) + x[:, 1]), law, design)
    assert np.min(law.computePDF(study.calls)) > 0
    assert np.median(np.abs(study.jacobians[:, 0, 0] - np.cos(design[:, 0]))) < 1e-3


def test_a_difference_next_to_a_bound_keeps_its_order():
    design = np.vstack([latin_hypercube(BOX, 6), [[1, 2, 1.0001, 1.9999], [2, 1, 1.003, 1.997]]])
    study = Study(lambda x: printed("%.6g")(smooth(x)), BOX, design)
    np.testing.assert_allclose(study.jacobians[:, 0], exact(smooth, design), rtol=3e-3)


def test_calls_that_fail_leave_derivatives_unknown():
    design = np.vstack([[[1.95, 1.5, 1.5, 1.5], [1.8999, 1.5, 1.5, 1.5]], latin_hypercube(BOX, 5)])
    study = Study(
        lambda x: np.where(x[:, 0] > 1.9, np.nan, printed("%.6g")(smooth(x))), BOX, design
    )
    assert np.isnan(study.jacobians[0]).all()
    np.testing.assert_allclose(
        study.jacobians[1, 0], exact(smooth, design)[1] * [np.nan, 1, 1, 1], rtol=3e-3
    )


@pytest.mark.parametrize("switch", [ot.Bernoulli(0.5), ot.Poisson(3.0)])
def test_a_discrete_input_stays_at_its_levels(switch, model_gradients):
    law = ot.JointDistribution([ot.Uniform(), ot.Uniform(), switch, ot.Dirac(4.0)])
    table = {(float(level), 4.0): 2 * level for level in range(50)}
    model = ot.PythonFunction(4, 1, lambda x: [np.exp(x[0]) + 0.3 * x[1] + table[x[2], x[3]]])
    design = latin_hypercube(law, 8)
    expected = [[np.exp(a), 0.3, np.nan, 0.0] for a in design[:, 0]]
    gradients = model_gradients(model, law, design, "Differences")
    np.testing.assert_allclose(gradients[:, 0], expected, rtol=1e-5)


def test_inputs_that_are_all_discrete_cost_nothing():
    study = Study(smooth, ot.JointDistribution([ot.Binomial(3, 0.5)] * 4))
    assert len(study.calls) == 20
    assert np.isnan(study.jacobians).all()


@pytest.mark.parametrize("last", [6, -1], ids=["probe", "stencil"])
def test_an_error_names_the_point_of_the_call(last, model_gradients):
    calls, forbidden = [], []

    def solver(x):
        calls.append(list(x))
        return [1 / 0 if list(x) in forbidden else smooth(np.array(x))]

    model, design = ot.PythonFunction(4, 1, solver), latin_hypercube(BOX, 5)
    model_gradients(model, BOX, design, "Differences")
    forbidden.append(calls[last])
    with pytest.raises(RuntimeError, match=re.escape(str(forbidden[0]))):
        model_gradients(model, BOX, design, "Differences")


def test_a_difference_across_a_jump_or_a_kink_is_unknown():
    def broken(x):
        return x[:, 0] + 3 * (x[:, 1] > 1.7) + 2 * np.abs(x[:, 2] - 1.5)

    design = np.vstack([1.1 + 0.1 * np.eye(4), [[1.5, 1.6999, 1.5001, 1.5]]])
    study = Study(lambda x: printed("%.6g")(broken(x)), BOX, design)
    np.testing.assert_allclose(study.jacobians[-1, 0], [1, np.nan, np.nan, 0], atol=1e-2)
    np.testing.assert_allclose(study.jacobians[0, 0], [1, 0, -2, 0], atol=1e-2)
