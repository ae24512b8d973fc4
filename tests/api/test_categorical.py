"""Categorical inputs: whatever their codes, and through everything that a result offers."""

import pickle

import numpy as np
import openturns as ot
import pandas as pd
import pytest

import otpoincare as otp

NAMES = ["a", "material", "b"]
GAINS, SHIFTS = np.array([1.0, 2.5, 0.4, 1.7]), np.array([0.0, -1.0, 2.0, 0.5])
CODES = np.array([7.0, -2.0, 30.0, 0.1])
CHANCES = np.array([0.25, 0.25, 0.3, 0.2])
#: OpenTURNS 1.27 passes on the message of an error in a function, but not its type.
REFUSALS = (ValueError, RuntimeError)
#: These hold the model exactly.
QUADRATIC = {
    "CategoricalInputs": ["material"],
    "FeatureSpace": otp.PolynomialFeatures(2),
    "FeatureDimension": 1,
    "Refinement": "Joint",
}
KRIGING = QUADRATIC | {
    "FeatureSpace": otp.LinearFeatures(),
    "FeatureDimension": 3,
    "Refinement": "None",
    "Profile": otp.KrigingProfile(),
}


def law_of(codes=CODES, chances=CHANCES):
    levels = ot.FiniteDiscreteDistribution(np.c_[codes], chances)
    law = ot.JointDistribution([ot.Uniform(), levels, ot.Uniform()])
    law.setDescription(NAMES)
    return law


def runs(size, codes=CODES, seed=0):
    """Points and values, with the same levels under any codes."""
    a, b = np.random.default_rng(seed).uniform(-1, 1, (2, size))
    levels = np.arange(size) % len(codes)
    return np.c_[a, codes[levels], b], GAINS[levels] * a + b**2 + SHIFTS[levels]


TESTS, TRUTH = runs(200, seed=1)


def predicted(result, points=TESTS):
    return np.ravel(result.getMetaModel()(points))


@pytest.fixture(scope="module")
def result(fit):
    ot.RandomGenerator.SetSeed(0)
    return fit(*runs(28), None, law_of(), **QUADRATIC)


def test_the_levels_are_learnt(result):
    np.testing.assert_allclose(predicted(result), TRUTH, atol=1e-4)
    assert result.getWarnings() == []


@pytest.mark.parametrize("has_law", [True, False])
def test_neither_the_codes_nor_the_order_of_the_runs_changes_the_fit(fit, has_law):
    found = []
    for codes, rows in [(np.arange(4.0), slice(None)), (CODES, slice(None, None, -1))]:
        ot.RandomGenerator.SetSeed(0)
        (points, values), tests = runs(20, codes), runs(20, codes, seed=1)[0]
        frame, law = pd.DataFrame(points[rows], columns=NAMES), law_of(codes) if has_law else None
        one = fit(frame, values[rows], None, law, **KRIGING)
        upper = np.ravel(one.computePredictionInterval(tests)[1])
        found.append([*predicted(one, tests), *upper, *one.getRelativeError()])
    np.testing.assert_allclose(*found, rtol=1e-4)


def test_a_pandas_categorical_is_fitted_as_its_codes_are(fit):
    points, values = runs(20, np.arange(4.0))
    frame = pd.DataFrame(points, columns=NAMES)
    coded = fit(frame, values, None, None, **KRIGING)
    frame["material"] = pd.Categorical(np.resize(["steel", "oak", "tin", "glass"], 20))
    labelled = fit(frame, values, None, None, **(KRIGING | {"CategoricalInputs": None}))
    np.testing.assert_allclose(predicted(labelled, frame), predicted(coded, points), atol=1e-9)
    assert labelled.getLevels("material") == {"glass": 0, "oak": 1, "steel": 2, "tin": 3}
    assert any("material=" in term.label for term in labelled.getLeadingTerms())
    with pytest.raises(REFUSALS, match=r"material must be one of 0 \(glass\), 1 \(oak\)"):
        labelled.getMetaModel()([0.0, 9.0, 0.0])


def test_there_is_one_sobol_index_for_each_input(result):
    mean_gain, mean_shift = CHANCES @ GAINS, CHANCES @ SHIFTS
    first = np.array([mean_gain**2 / 3, CHANCES @ (SHIFTS - mean_shift) ** 2, 4 / 45])
    shared = CHANCES @ (GAINS - mean_gain) ** 2 / 3
    sensitivity, variance = otp.PoincareSensitivity(result), first.sum() + shared
    np.testing.assert_allclose(sensitivity.getFirstOrderIndices(), first / variance, atol=0.01)
    totals = (first + shared * np.array([1, 1, 0])) / variance
    np.testing.assert_allclose(sensitivity.getTotalOrderIndices(), totals, atol=0.01)


def test_derivatives_never_leave_the_levels(result):
    for function in (result.getMetaModel(), result.getNativeMetaModel()):
        point = [0.3, CODES[3], -0.4]
        np.testing.assert_allclose(function(TESTS), np.c_[TRUTH], atol=1e-4)
        np.testing.assert_allclose(function.gradient(point), [[1.7], [0.0], [-0.8]], atol=1e-3)
        hessian = np.array(function.hessian(point))[..., 0]
        np.testing.assert_allclose(hessian, np.diag([0.0, 0.0, 2.0]), atol=1e-2)


def test_the_formula_is_the_feature(result):
    formula = ot.SymbolicFunction(result.getFormulaVariables(), [result.getFormula()])
    np.testing.assert_allclose(formula(TESTS), result.getFeatureMap()(TESTS), atol=1e-10)
    assert all(term.label.count("material") <= 1 for term in result.getLeadingTerms(0, 100))


def test_a_copy_is_the_same_result(result, tmp_path):
    result.save(tmp_path / "result")
    for copy in (otp.PoincareResult.Load(tmp_path / "result"), pickle.loads(pickle.dumps(result))):
        np.testing.assert_array_equal(predicted(copy), predicted(result))
        assert str(copy) == str(result)


def test_new_points_are_on_the_levels(result):
    for points in (
        otp.proposePoints(result, 8),
        otp.ProfileExperiment(result, 8).generate(),
        result.sampleLevelSet(result.getFeatureMap()(TESTS[0]), 8),
    ):
        assert np.isin(np.array(points)[:, 1], CODES).all()


def test_a_graph_has_a_curve_for_each_level(result):
    legends = result.drawLevelSets("material", "a").getLegends()
    assert list(legends) == [f"material = {code}" for code in ("-2", "0.1", "7", "30")]
    assert result.drawLevelSets("a", "b").getXTitle() == "a"


def test_a_code_that_is_no_level_is_refused_by_name(result, fit):
    stray, message = [0.0, 3.5, 0.0], "material must be one of -2, 0.1, 7, 30; got 3.5"
    for call in (result.getMetaModel(), result.computePredictionInterval):
        with pytest.raises(REFUSALS, match=message):
            call([stray])
    with pytest.raises(RuntimeError):
        result.getNativeMetaModel()(stray)
    assert result.isOutside([stray]) == [True]
    points, values = runs(12)
    points[5] = stray
    with pytest.raises(ValueError, match=f"{message} at row 5"):
        fit(points, values, None, law_of(), **KRIGING)


def test_the_setting_is_checked_before_any_run():
    model = ot.SymbolicFunction(NAMES, ["a + b"])
    algorithm = otp.PoincareAlgorithm.FromModel(model, law_of(), 10)
    assert not list(algorithm.getCategoricalInputs())
    algorithm.setCategoricalInputs(np.array([1]))
    for inputs, message in [(["b"], "b needs a discrete marginal"), ("steel", "got 'steel'")]:
        with pytest.raises(ValueError, match=message):
            algorithm.setCategoricalInputs(inputs)
    assert list(algorithm.getCategoricalInputs()) == ["material"]
    many = otp.PoincareAlgorithm.FromModel(model, law_of(np.arange(101.0), np.ones(101)), 10)
    with pytest.raises(ValueError, match=r"material has 101 levels\. The limit is 100"):
        many.setCategoricalInputs(["material"])


@pytest.mark.parametrize(
    ("count", "categorical", "named"),
    [(4, ["material"], "material=0.1"), (2, [], "the other level of material")],
)
def test_a_rare_level_without_a_run_is_not_predicted_confidently(fit, count, categorical, named):
    chances = np.append(np.ones(count - 1), 0.001)
    settings = KRIGING | {"CategoricalInputs": categorical}
    law = law_of(CODES[:count], chances)
    result = fit(*runs(24, CODES[: count - 1]), None, law, **settings)
    assert result.getWarnings()[0].startswith(f"No run has {named},")
    points, truth = runs(200, CODES[:count], seed=1)
    lower, upper = map(np.ravel, result.computePredictionInterval(points))
    is_untried = points[:, 1] == CODES[count - 1]
    assert np.mean(((lower < truth) & (truth < upper))[is_untried]) > 0.9
    assert np.median((upper - lower)[is_untried]) > 5 * np.median((upper - lower)[~is_untried])
    draws = [draw(points[count - 1])[0] for draw in result.sampleMetaModels(20)]
    assert np.std(draws) > (upper - lower)[count - 1] / 10
    shares = (chances / chances.sum())[np.arange(200) % count]
    error = np.sqrt(np.average((predicted(result, points) - truth) ** 2, weights=shares))
    assert result.getRelativeError()[0] > error / truth[~is_untried].std() / 2


BASIS = ["a", "b^2", "a * (material == 7)", "a * (material == -2)", "a * (material == 30)"]


@pytest.mark.parametrize(
    "space",
    [
        otp.CollectiveFeatures(["material"], otp.LinearFeatures()),
        otp.GroupedFeatures([["a", "material"], ["b"]], otp.LinearFeatures()),
        otp.PolynomialFeatures(2, factory=ot.OrthogonalProductPolynomialFactory([ot.Normal()] * 3)),
        ot.Basis([ot.SymbolicFunction(NAMES, [term]) for term in BASIS]),
    ],
    ids=["collective", "grouped", "factory", "basis"],
)
def test_a_space_that_refers_to_inputs_takes_a_categorical_one_whole(fit, space):
    count = 4 if isinstance(space, otp.CollectiveFeatures) else 2
    settings = {"FeatureSpace": space, "FeatureDimension": None if count > 3 else count}
    result = fit(*runs(20), None, law_of(), **(KRIGING | settings))
    np.testing.assert_allclose(
        result.getNativeMetaModel()(TESTS), np.c_[predicted(result)], atol=1e-6
    )
    moved = np.array(result.getFeatureMap()(np.c_[np.full(4, 0.5), CODES, np.full(4, 0.5)]))
    is_moved = np.ptp(moved, axis=0) > 0
    expected = {
        otp.CollectiveFeatures: [False] * (len(is_moved) - 3) + [True] * 3,
        otp.GroupedFeatures: [True, False],
    }
    assert is_moved.tolist() == expected.get(type(space), [True, True])


def test_a_sequential_design_only_runs_real_levels():
    table = dict(zip(CODES, SHIFTS, strict=True))
    model = ot.PythonFunction(3, 1, lambda x: [x[0] + x[2] + table[x[1]]])
    algorithm = otp.SequentialPoincareAlgorithm(model, law_of(), 20, initialSize=12)
    for name, value in KRIGING.items():
        getattr(algorithm, f"set{name}")(value)
    algorithm.run()
    expected = TESTS[:, 0] + TESTS[:, 2] + np.resize(SHIFTS, 200)
    assert algorithm.getInputSample().getSize() == 20
    np.testing.assert_allclose(predicted(algorithm.getResult()), expected, atol=0.05)


def test_a_finite_law_proposes_the_points_that_have_no_run(fit):
    law = ot.JointDistribution([ot.FiniteDiscreteDistribution(np.c_[CODES], CHANCES)] * 2)
    grid = np.array(law.getSupport())
    settings = KRIGING | {"CategoricalInputs": [0], "FeatureDimension": 2}
    is_run = np.arange(16) % 5 > 0
    result = fit(grid[is_run], np.sin(grid[is_run]).sum(axis=1), None, law, **settings)
    assert sorted(np.array(otp.proposePoints(result, 4)).tolist()) == sorted(grid[~is_run].tolist())
    assert otp.proposePoints(result, 20).getSize() == 20


def test_features_alone_may_outnumber_the_inputs_by_their_indicators():
    algo = otp.PoincareFeatureAlgorithm(runs(20)[0], [[1.0, np.nan, 2.0]] * 20, law_of())
    algo.setCategoricalInputs(["material"])
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(4)
    algo.run()
    assert algo.getResult().getFeatureDimension() == 4
    algo.setFeatureDimension(6)
    with pytest.raises(ValueError, match="from 1 to 5"):
        algo.run()
