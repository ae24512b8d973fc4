import numpy as np
import openturns as ot
import pytest

from otpoincare.design.sampling import latin_hypercube

LAW = ot.JointDistribution([ot.Normal(2e11, 1e10), ot.Uniform(1e-9, 3e-9)])


def ratio():
    return ot.PythonFunction(2, 1, lambda x: [x[0] / x[1]])


def symbolic(formula):
    return ot.SymbolicFunction(["x", "y"], [formula])


def raising_gradient():
    return ot.PythonFunction(2, 1, lambda x: [x[0] / x[1]], gradient=lambda x: 1 / 0)


def frozen(function):
    return ot.ParametricFunction(function, [2], [1.0])


@pytest.mark.parametrize(
    "build",
    [
        ratio,
        raising_gradient,
        lambda: symbolic("max(x / y, 0)"),
        lambda: symbolic("if(x > 0, x / y, 0)"),
        lambda: ot.MemoizeFunction(ratio()),
        lambda: ot.ComposedFunction(ot.SymbolicFunction("u", "u"), ratio()),
        lambda: ot.ComposedFunction(ratio(), ot.SymbolicFunction(["x", "y"], ["x", "y"])),
        lambda: ot.AggregatedFunction([symbolic("max(x / y, 0)")]),
        lambda: ot.LinearCombinationFunction([symbolic("max(x / y, 0)")], [1.0]),
        lambda: ot.LinearCombinationFunction([ratio()], [1.0]),
        lambda: ratio() * symbolic("1"),
        lambda: ot.PythonFunction(2, 2, lambda x: [0, x[0] / x[1]]).getMarginal(1),
        lambda: frozen(ot.PythonFunction(3, 1, lambda x: [x[0] / x[1]])),
        lambda: frozen(ot.SymbolicFunction(["x", "y", "z"], ["max(x / y, z)"])),
    ],
)
def test_models_without_a_gradient_get_good_ones_in_any_units(build, caplog, model_gradients):
    design = np.vstack([latin_hypercube(LAW, 8), [[2e11, 1e-9], [2e11, 3e-9]]])
    gradients = model_gradients(build(), LAW, design, "Differences")
    x, y = design.T
    np.testing.assert_allclose(gradients[:, 0], np.column_stack([1 / y, -x / y**2]), rtol=1e-8)
    assert "40 more evaluations for 10 runs" in caplog.text
    assert ot.ResourceMap.GetAsScalar("CenteredFiniteDifferenceGradient-DefaultEpsilon") == 1e-5


@pytest.mark.parametrize(
    "marginal",
    [ot.LogUniform(-20.0, -5.0), ot.LogNormal(0.0, 1.0), ot.Pareto(1.0, 0.8), ot.Normal(1e4, 1.0)],
)
def test_steps_follow_wide_and_narrow_laws(marginal, model_gradients):
    design = latin_hypercube(marginal, 40)
    model = ot.PythonFunction(1, 2, lambda x: [1 / x[0], x[0] ** 0.5])
    gradients = model_gradients(model, marginal, design, "Differences")
    expected = np.hstack([-1 / design**2, 0.5 / design**0.5])
    np.testing.assert_allclose(gradients[:, :, 0], expected, rtol=1e-7)


def test_differences_are_announced_then_batched_inside_the_support(caplog, model_gradients):
    law = ot.JointDistribution([ot.Uniform(0.0, 1.0), ot.Dirac(4.0), ot.Exponential()])
    batches = []

    def solver(points):
        assert len(points) == 1 or "12 more evaluations" in caplog.text
        batches.append(np.array(points))
        return np.exp(batches[-1]).sum(axis=1, keepdims=True)

    design = np.array([[0.0, 4, 0], [1, 4, 1e-9], [1 - 1e-7, 4, 2]])
    model = ot.PythonFunction(3, 1, func_sample=solver)
    gradients = model_gradients(model, law, design, "Differences")
    np.testing.assert_allclose(gradients[:, 0], np.exp(design) * [1, 0, 1], rtol=1e-7)
    assert [len(batch) for batch in batches] == [1] * 3 + [4] * 3
    assert all(law.getRange().contains(point) for point in np.vstack(batches))


@pytest.mark.parametrize(
    ("kind", "step"),
    [
        (ot.CenteredFiniteDifferenceGradient, ot.ConstantStep([0.1, 0.1])),
        (ot.CenteredFiniteDifferenceGradient, ot.BlendedStep([1e-5, 1e-5], [0.0, 0.0])),
        (ot.NonCenteredFiniteDifferenceGradient, ot.ConstantStep([1e-5, 1e-5])),
    ],
)
def test_a_step_set_by_the_user_is_respected(kind, step, caplog, model_gradients):
    model = ot.Function(frozen(ot.PythonFunction(3, 1, lambda x: [x[0] ** 3 * x[1]])))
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
