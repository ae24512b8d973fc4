import math

import matplotlib
import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose
from openturns.viewer import View

import otpoincare as otp

matplotlib.use("Agg")

NAMES = ["a", "b", "c"]
MODEL = ot.SymbolicFunction(NAMES, ["3 * a + 4 * b + 2 * a * b", "a + c / 1000"])
SUM = ot.SymbolicFunction(NAMES, ["a + c"])
CORRELATED = ot.Normal([0.0] * 3, ot.CorrelationMatrix([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]]))


def gradients_of(model, inputs):
    return np.array([np.array(model.gradient(point)).T for point in inputs])


def study(model, law, size=30, *, names=NAMES, given=True, gradients=True, m=1):
    inputs = law.getSample(size)
    inputs.setDescription(names)
    slopes = gradients_of(model, inputs) if gradients else None
    algo = otp.PoincareAlgorithm(inputs, model(inputs), slopes, law if given else None)
    algo.setFeatureDimension(m)
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setRefinement("None")
    algo.setProfile(otp.ChaosProfile())
    algo.run()
    sensitivity = otp.PoincareSensitivity(algo.getResult())
    sensitivity.setSampleSize(2**13)
    return sensitivity, np.array(inputs)


@pytest.fixture(scope="module")
def two_outputs():
    ot.RandomGenerator.SetSeed(0)
    return study(MODEL, ot.Normal(3), 60, m=3)[0]


def test_indices_by_name_index_and_output_match_closed_forms(two_outputs):
    s = two_outputs
    assert_allclose(s.getFirstOrderIndices(), np.array([9, 16, 0]) / 29, atol=5e-3)
    assert_allclose(s.getTotalOrderIndices(), np.array([13, 20, 0]) / 29, atol=5e-3)
    assert_allclose(s.getTotalOrderIndices("y1"), [1, 0, 1e-6], rtol=0.01, atol=1e-9)
    assert_allclose(s.getAggregatedFirstOrderIndices(), np.array([10, 16, 0]) / 30, atol=5e-3)
    assert_allclose(s.getAggregatedTotalOrderIndices(), np.array([14, 20, 0]) / 30, atol=5e-3)
    assert list(s.getTotalOrderIndices().getDescription()) == NAMES
    assert s.getSobolIndex("b") == s.getSobolIndex(np.int64(1)) == s.getFirstOrderIndices()[1]
    assert s.getSobolIndex(ot.Indices([0, 1])) == s.getSecondOrderIndices()[1, 0]
    assert s.getSobolIndex(["a", "b"]) == pytest.approx(4 / 29, abs=5e-3)
    assert s.getSobolTotalIndex(["a", "b"]) == pytest.approx(4 / 29, abs=5e-3)
    assert s.getSobolIndex(NAMES) == pytest.approx(0, abs=1e-6)
    assert_allclose(s.getShapleyEffects(), np.array([11, 18, 0]) / 29, atol=0.015)


def test_intervals_surround_the_estimates_and_follow_the_settings(two_outputs):
    s = otp.PoincareSensitivity(two_outputs._result)

    def width():
        interval = s.getTotalOrderIndicesInterval()
        assert interval.contains(s.getTotalOrderIndices())
        return interval.getUpperBound()[0] - interval.getLowerBound()[0]

    s.setSampleSize(200)
    assert s.getSampleSize() == 256
    coarse = width()
    s.setConfidenceLevel(0.5)
    assert width() == pytest.approx(coarse * 0.711142 / 2.364624, rel=1e-5)
    s.setConfidenceLevel(0.95)
    s.setSampleSize(2**13)
    assert width() < coarse / 4
    assert s.getFirstOrderIndicesInterval().contains(s.getFirstOrderIndices())
    assert s.getShapleyEffectsInterval().contains(s.getShapleyEffects())
    lower, upper = s.getSecondOrderIndicesInterval()
    assert lower[0, 1] < s.getSobolIndex([0, 1]) < upper[0, 1]


def test_the_seed_decides_and_the_order_of_questions_does_not(two_outputs):
    def answers(seed, order):
        ot.RandomGenerator.SetSeed(seed)
        s = otp.PoincareSensitivity(two_outputs._result)
        s.setSampleSize(256)
        getters = ["getShapleyEffects", "getTotalOrderIndices", "getDGSMInterval"]
        return {name: repr(getattr(s, name)()) for name in getters[::order]}

    assert answers(1, 1) == answers(1, -1) != answers(2, 1)


def test_weighted_measures_of_features_alone_match_their_plain_formulas(fit, rng):
    law = ot.JointDistribution([ot.Uniform(1, 3), ot.LogNormal(0, 0.5), ot.Normal(0, 2)])
    model, weights = ot.SymbolicFunction(NAMES, ["a * c + log(b)"]), rng.uniform(0.5, 2, 30)
    x = np.array(law.getSample(30))
    slopes = gradients_of(model, x)[:, 0]
    settings = {"FeatureSpace": otp.LinearFeatures(), "FeatureDimension": 1, "Weights": weights}
    result = fit(x, slopes, law, algorithm=otp.PoincareFeatureAlgorithm, **settings)
    s = otp.PoincareSensitivity(result)
    assert_allclose(s.getDGSM(), np.average(slopes**2, axis=0, weights=weights))
    # log b is half its normal score.
    standard = slopes * [1, 0, 2] + [0, 0.5, 0]
    eigenvalues, vectors = np.linalg.eigh(standard.T * weights @ standard / weights.sum())
    assert_allclose(s.getActivityScores(), eigenvalues[-1] * vectors[:, -1] ** 2)
    assert_allclose(s.getActivityScores(m=3), np.average(standard**2, axis=0, weights=weights))


@pytest.mark.parametrize("size", [400, 5000])
def test_features_alone_give_dgsm_with_the_standard_error_of_a_mean(size, rng):
    x = rng.normal(size=(size, 2))
    slopes = np.where(np.arange(size)[:, None] % 4, x, np.nan)
    algo = otp.PoincareFeatureAlgorithm(x, slopes, ot.Normal(2))
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(1)
    algo.run()
    s = otp.PoincareSensitivity(algo.getResult())
    assert_allclose(s.getDGSM(), np.nanmean(slopes**2, axis=0))
    interval = s.getDGSMInterval()
    error = np.nanstd(slopes**2, axis=0) / math.sqrt(0.75 * size)
    assert_allclose(interval.getUpperBound() - interval.getLowerBound(), 3.92 * error, rtol=0.1)
    for getter in (s.getTotalOrderIndices, s.getShapleyEffects, s.getFixableInputs):
        with pytest.raises(ValueError, match="PoincareFeatureResult lacks"):
            getter()


def test_fixable_inputs_suit_every_output_and_share_the_threshold(two_outputs):
    assert list(two_outputs.getFixableInputs()) == ["c"]
    assert list(two_outputs.getFixableInputs(1e-7)) == []
    s, _ = study(ot.SymbolicFunction(NAMES, ["a + b / 10 + c / 11"]), ot.Normal(3))
    ends = s.getTotalIndexUpperBoundsInterval().getUpperBound()
    assert list(s.getFixableInputs(1.01 * ends[1])) == ["c"]
    assert list(s.getFixableInputs(1.01 * (ends[1] + ends[2]))) == ["c", "b"]
    assert list(s.getFixableInputs(s.getTotalIndexUpperBounds()[2])) == []


def test_an_input_that_can_jump_is_never_called_fixable():
    gapped = ot.Mixture([ot.Uniform(-2, -1), ot.Uniform(1, 2)])
    s, _ = study(SUM, ot.JointDistribution([ot.Normal(), gapped, ot.Normal()]))
    assert s.getTotalIndexUpperBounds()[1] == math.inf
    assert list(s.getFixableInputs()) == []


@pytest.mark.parametrize(("given", "reason"), [(True, "copula"), (False, "a and b are clearly")])
def test_dependent_inputs_get_shapley_effects_instead(given, reason):
    s, _ = study(SUM, CORRELATED, 400, given=given)
    for getter in (s.getFirstOrderIndices, s.getTotalIndexUpperBounds, s.getFixableInputs):
        with pytest.raises(ValueError, match=f"{reason}.*getShapleyEffects"):
            getter()
    assert_allclose(s.getShapleyEffects(), [0.34, 0.16, 0.5], atol=0.01 if given else 0.06)
    assert_allclose(s.getDGSM(), [1, 0, 1])
    assert_allclose(s.getDGSMInterval().getUpperBound(), [1, 0, 1])


def test_values_only_give_every_measure_from_the_metamodel():
    s, _ = study(SUM, ot.Normal(3), gradients=False)
    assert_allclose(s.getTotalOrderIndices(), [0.5, 0, 0.5], atol=5e-3)
    assert_allclose(s.getTotalIndexUpperBounds(), [0.5, 0, 0.5], atol=5e-3)
    assert_allclose([s.getDGSM(), s.getActivityScores()], [[1, 0, 1]] * 2, atol=5e-3)
    assert list(s.getFixableInputs()) == ["b"]
    assert "Bound on the total" in s.drawSobolIndices().getLegends()
    for text in (str(s), s.drawTotalIndexUpperBounds().getTitle()):
        assert text.endswith("from the metamodel")


def test_graphs_rank_the_inputs_and_draw_their_names_as_text(tmp_path):
    names = [r"$\bad{$", "<b>&\n", "cost $"]
    s, _ = study(ot.SymbolicFunction(NAMES, ["2 * a + b + 3 * c"]), ot.Normal(3), names=names)
    for draw in (s.drawSobolIndices, s.drawShapleyEffects, s.drawTotalIndexUpperBounds):
        view = View(draw())
        view.save(str(tmp_path / "graph.png"))
        labels = [text.get_text() for text in view.getAxes()[0].texts]
        view.close()
        assert labels == [r"cost \$", r"\$\bad{\$", "<b>&"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda s: s.getSobolIndex("d"), ValueError, "a, b, c.*'d'"),
        (lambda s: s.getSobolTotalIndex(-1), ValueError, "variable must be from 0 to 2"),
        (lambda s: s.getSobolIndex([0, "a"]), ValueError, "different inputs"),
        (lambda s: s.getDGSM(2), ValueError, "marginalIndex"),
        (lambda s: s.setSampleSize(1.5), TypeError, "size"),
        (lambda s: s.setSampleSize(10**12), ValueError, "at most"),
        (lambda s: s.setConfidenceLevel(95), ValueError, "level"),
        (lambda s: s.getFixableInputs(5), ValueError, "threshold"),
        (lambda s: otp.PoincareSensitivity(MODEL), TypeError, "getResult"),
        (lambda s: otp.computePoincareConstant(ot.Normal(2)), ValueError, "dimension 1"),
        (lambda s: otp.computePoincareConstant(1.0), TypeError, "ot.Distribution"),
    ],
)
def test_bad_arguments_are_named(two_outputs, call, error, message):
    with pytest.raises(error, match=message):
        call(two_outputs)
