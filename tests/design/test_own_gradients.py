"""What counts as a gradient of the model's own, and the true gradients of formulas."""

import pickle

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.core.gradients import own_gradient, with_true_gradient
from otpoincare.core.shipping import Parcel
from otpoincare.design.sampling import latin_hypercube

LAW = ot.JointDistribution([ot.Normal(2e11, 1e10), ot.Uniform(1e-9, 3e-9)])
SQUARE = ot.JointDistribution([ot.Uniform(1.0, 2.0)] * 2)


def symbolic(formula, inputs="xy"):
    return ot.SymbolicFunction(list(inputs), [formula])


def frozen(function):
    return ot.ParametricFunction(function, [2], [1.0])


class Solver:
    """x / y, with or without an adjoint. It keeps the points at which it is called."""

    def __init__(self, has_adjoint):
        self.calls = []
        adjoint = (lambda x: [[1 / x[1]], [-x[0] / x[1] ** 2]]) if has_adjoint else None
        self.model = ot.PythonFunction(2, 1, self.value, gradient=adjoint)

    def value(self, x):
        self.calls.append(tuple(x))
        return [x[0] / x[1]]


def exact(function, points):
    """Gradients (n, d) by a complex step."""
    shifts = 1e-40j * np.eye(points.shape[1])
    return np.column_stack([function(*(points + shift).T).imag / 1e-40 for shift in shifts])


@pytest.mark.parametrize(
    ("formula", "function", "marginals"),
    [
        (
            "6.674e-11*x*y/z^2",
            lambda x, y, z: 6.674e-11 * x * y / z**2,
            [ot.Uniform(1e24, 2e24), ot.Uniform(1.0, 2.0), ot.Uniform(6e6, 7e6)],
        ),
        ("(x/2.1e11)^2", lambda x: (x / 2.1e11) ** 2, [ot.Normal(2.1e11, 1e10)]),
        (
            "x/(pi_*(y/2)^2)",
            lambda x, y: x / (np.pi * (y / 2) ** 2),
            [ot.Normal(1e4, 1e3), ot.Uniform(0.01, 0.03)],
        ),
        ("x^y^2", lambda x, y: x**y**2, [ot.Uniform(1.0, 2.0)] * 2),
        ("1.23456789*sin(9*x)", lambda x: 1.23456789 * np.sin(9 * x), [ot.Normal()]),
        ("1e-12*sqrt(x)", lambda x: 1e-12 * x**0.5, [ot.LogUniform(-20.0, 0.0)]),
        ("max(log(x), -99)", np.log, [ot.Normal(1.0, 0.3)]),
    ],
)
def test_a_formula_gets_its_true_gradient(formula, function, marginals, model_gradients):
    law = ot.JointDistribution(marginals)
    model, design = symbolic(formula, "xyz"[: len(marginals)]), latin_hypercube(law, 12)
    gradients = model_gradients(model, law, design)
    np.testing.assert_allclose(gradients[:, 0], exact(function, design), rtol=1e-9)
    assert model.getEvaluationCallsNumber() == 12


@pytest.mark.parametrize(
    "build",
    [
        lambda: symbolic("max(x / y, 0)"),
        lambda: symbolic("if(x > 0, x / y, 0)"),
        lambda: ot.SymbolicFunction(["x", "y"], ["z"], "var t := 1 / y; z := t * x"),
        lambda: ot.MemoizeFunction(symbolic("1e-12 * x / y / 1e-12")),
        lambda: ot.ComposedFunction(symbolic("1e-12 * u", "u"), symbolic("1e12 * x / y")),
        lambda: ot.AggregatedFunction([symbolic("max(x / y, 0)")]),
        lambda: ot.LinearCombinationFunction([symbolic("max(x / y, 0)")], [1.0]),
        lambda: symbolic("1e-12 * x") * symbolic("1e12 / y"),
        lambda: frozen(symbolic("max(x / y, z)", "xyz")),
    ],
)
def test_so_does_a_function_made_of_formulas_up_to_the_bounds(build, model_gradients, capfd):
    design = np.vstack([latin_hypercube(LAW, 4), [[2e11, 1e-9], [2e11, 3e-9]]])
    gradients = model_gradients(build(), LAW, design)
    np.testing.assert_allclose(gradients[:, 0], exact(np.divide, design), rtol=1e-10)
    assert not capfd.readouterr().err


def test_a_kink_or_a_jump_next_to_a_run_does_not_blur_its_gradient(model_gradients):
    model = symbolic("max(x, 1.5)^2 + if(y < 1.5, 0, 7) + y^3")
    design = 1.5 + np.array([[1e-9, -1e-9], [-1e-4, 1e-4]])
    expected = np.column_stack([2 * design[:, 0] * [1, 0], 3 * design[:, 1] ** 2])
    np.testing.assert_allclose(model_gradients(model, SQUARE, design)[:, 0], expected, rtol=1e-10)


def test_a_smooth_formula_keeps_its_derivatives_under_a_discrete_law(model_gradients):
    design = np.array(SQUARE.getSample(5))
    law = ot.FiniteDiscreteDistribution(design)
    gradients = model_gradients(symbolic("1e-12 * x / y"), law, design)[:, 0]
    np.testing.assert_allclose(gradients, 1e-12 * exact(np.divide, design), rtol=1e-10)


@pytest.mark.parametrize("switch", ["rint(y)", "if(y > 0.5, 1, 0)", "(y == 1)", "sign(y - 0.5)"])
def test_a_formula_that_switches_has_no_derivative_in_a_discrete_input(switch, model_gradients):
    law = ot.JointDistribution([ot.Uniform(), ot.Bernoulli(0.5)])
    design = latin_hypercube(law, 6)
    gradients = model_gradients(symbolic(f"exp(x) + 2 * {switch}"), law, design)[:, 0]
    np.testing.assert_allclose(gradients[:, 0], np.exp(design[:, 0]), rtol=1e-10)
    assert np.isnan(gradients[:, 1]).all()


def test_a_formula_of_switches_alone_has_no_derivative(model_gradients):
    law = ot.JointDistribution([ot.Bernoulli(0.5)] * 2)
    assert np.isnan(model_gradients(symbolic("max(x, y)"), law, [[0.0, 1.0]])).all()


WRAPPERS = [
    ot.MemoizeFunction,
    lambda model: ot.ComposedFunction(symbolic("exp(log(u))", "u"), model),
    lambda model: ot.ComposedFunction(model, ot.SymbolicFunction(["x", "y"], ["x", "y"])),
    lambda model: ot.AggregatedFunction([model, symbolic("x")]),
    lambda model: ot.LinearCombinationFunction([model], [1.0]),
    lambda model: model * symbolic("1"),
    lambda model: ot.ComposedFunction(
        ot.PythonFunction(1, 2, lambda u: [0, u[0]], gradient=lambda u: [[0, 1]]), model
    ).getMarginal(1),
    lambda model: frozen(
        ot.ComposedFunction(model, ot.SymbolicFunction(["x", "y", "z"], ["x * z", "y"]))
    ),
]


@pytest.mark.parametrize("has_adjoint", [False, True])
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_wrapped_solver_keeps_its_adjoint_and_is_never_differenced(
    wrap, has_adjoint, model_gradients
):
    solver, design = Solver(has_adjoint), latin_hypercube(SQUARE, 4)
    gradients = model_gradients(wrap(solver.model), SQUARE, design)[:, 0]
    expected = exact(np.divide, design) * (1 if has_adjoint else np.nan)
    np.testing.assert_allclose(gradients, expected, rtol=1e-10)
    assert set(solver.calls) == set(map(tuple, design))


@pytest.mark.parametrize("is_hidden", [False, True])
@pytest.mark.parametrize(
    ("formula", "function"),
    [("1e-12 * u^2", lambda u: 1e-12 * u**2), ("max(u, 0)", lambda u: u)],
)
def test_a_faulty_formula_around_an_adjoint_is_mended_or_declined(
    formula, function, is_hidden, model_gradients, caplog
):
    solver, design = Solver(has_adjoint=True), latin_hypercube(SQUARE, 4)
    model = ot.ComposedFunction(symbolic(formula, "u"), solver.model)
    gradients = model_gradients(ot.MemoizeFunction(model) if is_hidden else model, SQUARE, design)
    if is_hidden or not hasattr(model, "getLeftFunction"):
        assert np.isnan(gradients).all()
        assert "cannot differentiate a formula" in caplog.text
    else:
        expected = exact(lambda x, y: function(x / y), design)
        np.testing.assert_allclose(gradients[:, 0], expected, rtol=1e-10)
    assert set(solver.calls) == set(map(tuple, design))


@pytest.mark.skipif(
    not hasattr(ot.ComposedFunction, "getLeftFunction"), reason="OpenTURNS hides the parts."
)
def test_a_formula_around_an_adjoint_costs_no_second_call(model_gradients):
    solver = Solver(has_adjoint=True)
    model = ot.ComposedFunction(symbolic("u^2", "u"), solver.model)
    np.testing.assert_allclose(model_gradients(model, SQUARE, [[1.0, 2.0]]), [[[0.5, -0.25]]])
    assert solver.calls == [(1.0, 2.0)]


def test_an_adjoint_needs_nothing_of_the_law(model_gradients, monkeypatch):
    monkeypatch.delattr("otpoincare.design.runner.plan_neighbourhoods")
    gradients = model_gradients(Solver(has_adjoint=True).model, SQUARE, [[1.0, 2.0]])
    np.testing.assert_allclose(gradients, [[[0.5, -0.25]]])


@pytest.mark.parametrize(
    "model",
    [
        ot.SymbolicFunction(["x", "y"], ["u", "v"], "if (x > y) {u := x} else {u := y}; v := u*x;"),
        ot.SymbolicFunction(["x", "y"], ["u"], "var t := 1 / y; u := t * x // ratio"),
        ot.ComposedFunction(
            ot.SymbolicFunction(["u"], ["v"], "v := 2 * u"),
            ot.PythonFunction(2, 1, lambda x: [x[0]]),
        ),
        symbolic("var y0 := x; y0 * y"),
    ],
)
def test_a_formula_with_assignments_reaches_a_worker(model):
    points = [[1.0, 2.0], [5.0, 3.0]]
    assert pickle.loads(pickle.dumps(Parcel(model))).model(points) == model(points)


def test_a_table_has_no_gradient():
    assert own_gradient(ot.DatabaseFunction([[0.0], [1.0]], [[2.0], [3.0]])) is None


@pytest.mark.parametrize(
    ("kind", "step"),
    [
        (ot.CenteredFiniteDifferenceGradient, ot.ConstantStep([0.1, 0.1])),
        (ot.CenteredFiniteDifferenceGradient, ot.BlendedStep([1e-5, 1e-5], [0.0, 0.0])),
        (ot.NonCenteredFiniteDifferenceGradient, ot.ConstantStep([1e-5, 1e-5])),
    ],
)
@pytest.mark.parametrize(
    "cube", [ot.PythonFunction(3, 1, lambda x: [x[0] ** 3 * x[1]]), symbolic("x^3 * y", "xyz")]
)
def test_a_step_set_by_the_user_is_respected(cube, kind, step, caplog, model_gradients):
    model = ot.Function(frozen(cube))
    model.setGradient(kind(step, model.getEvaluation()))
    gradients = model_gradients(model, ot.Normal(2), [[1.0, 2.0]])
    assert (np.array(model.gradient([1.0, 2.0])) == gradients[0].T).all()
    assert not caplog.text


def test_only_the_runs_whose_gradient_raises_are_left_without(caplog, model_gradients):
    calls = []
    model = ot.PythonFunction(
        1,
        1,
        lambda x: calls.append(x[0]) or [x[0] ** 2],
        gradient=lambda x: [[2 * x[0] ** 2 / x[0]]],
    )
    gradients = model_gradients(model, ot.Normal(), [[1.0], [0.0], [2.0]])
    np.testing.assert_allclose(gradients.ravel(), [2, np.nan, 4], atol=1e-12)
    assert len(calls) == len(set(calls)) == 3
    assert "row 1" in caplog.text


def test_a_right_gradient_is_left_alone():
    function = symbolic("sin(x) * y")
    assert with_true_gradient(function, latin_hypercube(SQUARE, 9)) is function


def test_a_term_of_a_basis_gets_its_true_gradient():
    design = latin_hypercube(LAW, 12)
    feature = lambda x, y: (x / 2.1e11) ** 2 + 1e8 * y  # noqa: E731
    algo = otp.PoincareFeatureAlgorithm(design, exact(feature, design), LAW)
    algo.setFeatureSpace(otp.BasisFeatures([symbolic("(x/2.1e11)^2"), symbolic("y")]))
    algo.setFeatureDimension(1)
    algo.run()
    found = np.ravel(algo.getResult().getFeatureMap()(design))
    assert abs(np.corrcoef(found, feature(*design.T))[0, 1]) > 1 - 1e-12


def test_a_profile_made_of_a_formula_gets_its_true_gradient():
    def fit(Z, Y):
        return ot.MetaModelResult(Z, Y, symbolic("1e20 * ((u + 9) / 2.1e11)^2", "u"))

    algo = otp.PoincareAlgorithm.FromModel(symbolic("x + y"), SQUARE, 8)
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(1)
    algo.setRefinement("None")
    algo.setProfile(otp.OpenTURNSProfile(fit))
    algo.run()
    profile = algo.getResult().getProfile()
    chord = (profile([0.5001])[0] - profile([0.4999])[0]) / 2e-4
    assert profile.gradient([0.5])[0, 0] == pytest.approx(chord, rel=1e-6)
