"""Measures of derivatives are means over the law, whatever the design and whatever is known."""

import re
from itertools import product

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose

import otpoincare as otp
from otpoincare.data.round_off import round_off_sized

CUBE = ot.JointDistribution([ot.Uniform()] * 3)


def plain(m, profile=None):
    """Settings that leave nothing to search for."""
    return {
        "FeatureSpace": otp.LinearFeatures(),
        "FeatureDimension": m,
        "Refinement": "None",
        "Profile": profile or otp.ChaosProfile(2),
    }


def quadratic(x):
    """a + b² + 2 a c. On the cube its variance is 13/15, and E[∇u ∇uᵀ] is diag(7, 4, 4) / 3."""
    a, b, c = x.T
    return a + b**2 + 2 * a * c, np.column_stack([1 + 2 * c, 2 * b, 2 * a])


def ends(interval):
    return np.array([interval.getLowerBound(), interval.getUpperBound()])


def test_a_refit_after_proposed_points_keeps_the_means_of_the_law(fit):
    def refit(x):
        gradients = np.column_stack([np.exp(x[:, 0]), np.full(len(x), 0.6)])
        values = np.exp(x[:, 0]) + 0.6 * x[:, 1]
        return fit(x, values, gradients, ot.Normal(2), **plain(2, otp.KrigingProfile()))

    x = np.array(ot.LHSExperiment(ot.Normal(2), 12).generate())
    x = np.vstack([x, otp.proposePoints(refit(x), 8)])
    assert np.mean(np.exp(2 * x[:, 0])) > 5 * np.e**2
    s = otp.PoincareSensitivity(refit(x))
    assert_allclose(s.getDGSM(), [np.e**2, 0.36], rtol=0.05)
    variance = np.e**2 - np.e + 0.36
    assert_allclose(s.getTotalIndexUpperBounds(), np.array([np.e**2, 0.36]) / variance, rtol=0.05)
    assert list(s.getFixableInputs(0.05)) == []


@pytest.mark.parametrize(
    ("design", "is_known"),
    [("grid", True), ("cluster", True), ("cluster", False), ("cluster", [True, False, True])],
    ids=["grid", "cluster", "values alone", "partial gradients"],
)
def test_every_measure_matches_its_closed_form(fit, rng, design, is_known):
    x = np.array(list(product([-1.0, 0.0, 1.0], repeat=3)))
    if design == "cluster":
        x = np.vstack([rng.uniform(-1, 1, (15, 3)), rng.uniform(0.8, 1, (15, 3))])
    values, gradients = quadratic(x)
    gradients = np.where(is_known, gradients, np.nan) if is_known else None
    result = fit(x, values, gradients, CUBE, **plain(3))
    s, dgsm = otp.PoincareSensitivity(result), np.array([7, 4, 4]) / 3
    assert_allclose([s.getDGSM(), s.getActivityScores()], [dgsm, dgsm], rtol=0.02)
    assert_allclose(s.getTotalIndexUpperBounds(), 4 / np.pi**2 * dgsm * 15 / 13, rtol=0.02)
    assert_allclose(np.array(result.computeSpectrum(bootstrapSize=2))[:, 1], dgsm, rtol=0.02)
    assert ("with no derivative in X1" in " ".join(str(result).split())) == (is_known == [1, 0, 1])


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_gradients_do_not_outweigh_an_exact_metamodel(fit, rng, count):
    """For a + b², the derivative in a is the same on all runs, and so has no sampling error."""
    x = rng.uniform(-1, 1, (20, 3))
    gradients = np.where(np.arange(20)[:, None] < count, x * [0, 2, 0] + [1, 0, 0], np.nan)
    result = fit(x, x[:, 0] + x[:, 1] ** 2, gradients, CUBE, **plain(3))
    spectrum = np.array(result.computeSpectrum(bootstrapSize=2))[:, 1]
    assert_allclose(spectrum, [4 / 3, 1, 0], atol=0.01)
    assert result.computeErrorByDimension()[1, 1] < 1e-6


def test_features_alone_leave_out_a_derivative_that_no_run_has(fit, rng):
    settings = {"FeatureSpace": otp.LinearFeatures(), "FeatureDimension": 2}
    x, gradients = rng.uniform(-1, 1, (20, 3)), [[3.0, 4.0, np.nan]] * 20
    result = fit(x, gradients, CUBE, algorithm=otp.PoincareFeatureAlgorithm, **settings)
    assert_allclose(otp.PoincareSensitivity(result).getDGSM(), [9, 16, np.nan])
    assert result.computeSpectrum(bootstrapSize=2)[0, 1] == pytest.approx(25)
    assert "no derivative in X2" in str(result)
    with pytest.raises(ValueError, match="known on no run"):
        result.computeErrorBound()


def test_the_certificate_is_a_mean_over_the_law_and_holds_on_values_alone(fit, rng):
    """For u = 100 a + b², the error given a is √2, and √(C J) is 2."""
    x = rng.normal(size=(300, 2))
    x[:100, 1] = rng.choice([-3.0, 3.0], 100) + 0.1 * x[:100, 1]
    values, gradients = x @ [100, 0] + x[:, 1] ** 2, x * [0, 2] + [100, 0]
    result = fit(x, values, gradients, ot.Normal(2), **plain(1))
    assert result.computeErrorBound()[0] == pytest.approx(2, rel=0.15)
    assert result.computeErrorByDimension()[0, 1] == pytest.approx(0.02, rel=0.15)
    alone = fit(x[100:], values[100:], None, ot.Normal(2), **plain(1))
    assert 2**0.5 < alone.computeErrorBound()[0] < 5


def test_features_alone_weigh_their_runs_by_the_law(fit, rng):
    x = np.vstack([rng.uniform(-1, 1, (200, 3)), rng.uniform(0.8, 1, (200, 3))])
    settings = {"FeatureSpace": otp.LinearFeatures(), "FeatureDimension": 1}
    result = fit(x, quadratic(x)[1], CUBE, algorithm=otp.PoincareFeatureAlgorithm, **settings)
    assert_allclose(otp.PoincareSensitivity(result).getDGSM(), np.array([7, 4, 4]) / 3, rtol=0.1)


def test_the_runs_speak_where_the_metamodel_is_poor(fit, rng):
    """Of 50 inputs, the first 20 act through waves that ten runs cannot resolve."""
    sizes, x = 1.0 * (np.arange(50) < 20), rng.uniform(-np.pi, np.pi, (10, 50))
    law = ot.JointDistribution([ot.Uniform(-np.pi, np.pi)] * 50)
    result = fit(x, np.sin(2 * x) @ sizes, 2 * np.cos(2 * x) * sizes, law, **plain(1))
    assert result.getRelativeError()[0] > 0.5
    s = otp.PoincareSensitivity(result)
    dgsm, (lower, upper) = np.array(s.getDGSM()), ends(s.getDGSMInterval())
    assert dgsm[:20].mean() == pytest.approx(2, rel=0.15) and dgsm[20:].max() < 1e-12
    assert np.mean((lower[:20] < 2) & (upper[:20] > 2)) >= 0.85
    # Any of the others could hide a jump in what the metamodel leaves unexplained.
    assert list(s.getFixableInputs()) == []


@pytest.mark.parametrize(
    ("slope", "is_checked"), [(0.0, True), (0.01, False)], ids=["zero", "small and unchecked"]
)
def test_an_input_that_acts_through_a_jump_is_not_fixable(fit, rng, slope, is_checked):
    x = rng.uniform(-1, 1, (60, 3))
    values = x[:, 0] + x[:, 1] ** 2 / 2 + 3 * (x[:, 2] > 0) + slope * x[:, 2]
    gradients = x * [0, 1, 0] + [1, 0, slope]
    settings = plain(3, otp.ChaosProfile(5)) | {"CheckGradients": is_checked}
    s = otp.PoincareSensitivity(fit(x, values, gradients, CUBE, **settings))
    s.setSampleSize(2**11)
    assert "X2" not in s.getFixableInputs(0.5)
    assert ends(s.getTotalIndexUpperBoundsInterval())[1, 2] > 0.86
    if is_checked:
        assert s.getSobolTotalIndex(2) == pytest.approx(0.86, abs=0.06)
        assert s.getTotalIndexUpperBounds()[2] > 0.86


@pytest.mark.parametrize("codes", [[0.0, 1.0, 2.0], [40.0, -3.0, 7.0]])
def test_discrete_and_categorical_inputs_get_one_entry_each(fit, rng, codes):
    """u = a + 2 s + (0, 3, 1)[material], whose parts have the variances 1/3, 1 and 14/9."""
    materials = ot.FiniteDiscreteDistribution([[code] for code in codes])
    law = ot.JointDistribution([ot.Uniform(), materials, ot.Bernoulli(0.5)])
    a, material, switch = rng.uniform(-1, 1, 30), np.arange(30) % 3, np.arange(30) % 2
    x = np.column_stack([a, np.take(codes, material), switch])
    values, gradients = a + np.take([0, 3, 1], material) + 2 * switch, [[1.0, 0.0, 0.0]] * 30
    result = fit(x, values, gradients, law, CategoricalInputs=[1], **plain(3, otp.ChaosProfile(1)))
    s, parts = otp.PoincareSensitivity(result), np.array([1 / 3, 14 / 9, 1])
    s.setSampleSize(2**12)
    assert_allclose(s.getTotalOrderIndices(), parts / parts.sum(), atol=0.01)
    assert_allclose(s.getDGSM(), [1, 14 / 9, 4], rtol=0.01)
    assert s.getActivityScores().getSize() == s.getDGSMInterval().getDimension() == 3
    assert list(s.getTotalIndexUpperBounds())[1:] == [np.inf] * 2
    assert list(s.getFixableInputs(0.1)) == []
    shares = dict(re.findall(r"(X\d) ([\d.]+)%", str(result)))
    assert_allclose([float(shares[f"X{i}"]) for i in range(3)], 100 * parts / parts.sum(), atol=0.5)
    for graph in (s.drawSobolIndices(), s.drawTotalIndexUpperBounds()):
        assert sorted(graph.getDrawables()[-1].getTextAnnotations()) == ["X0", "X1", "X2"]


ROUND_OFF = {
    "double": lambda a, b: 1e20 * (np.sin(a) ** 2 + np.cos(a) ** 2) * (b + 3) / (b + 3),
    "single": lambda a, b: np.sin(np.float32(a + b)) ** 2 + np.cos(np.float32(a + b)) ** 2,
    "around zero": lambda a, b: (a + 3) * b - a * b - 3 * b,
}


@pytest.mark.parametrize("noise", ROUND_OFF.values(), ids=ROUND_OFF)
def test_round_off_has_no_indices_and_leaves_other_outputs_alone(fit, rng, noise):
    x = rng.uniform(-1, 1, (30, 3))
    values = np.column_stack([x @ [3, 4, 0], noise(x[:, 0], x[:, 1])])
    assert np.ptp(values[:, 1]) > 0
    result = fit(x, values, None, CUBE, **plain(3))
    s = otp.PoincareSensitivity(result)
    s.setSampleSize(2**12)
    for getter in (s.getTotalOrderIndices, s.getShapleyEffects, s.getTotalIndexUpperBounds):
        with pytest.raises(ValueError, match=r"y1 has no indices: it is constant.*round-off"):
            getter("y1")
    assert_allclose(s.getAggregatedTotalOrderIndices(), [0.36, 0.64, 0], atol=0.01)
    assert list(s.getFixableInputs()) == ["X2"]
    assert result.computeSpectrum(bootstrapSize=2)[1, 1] < 1e-6
    assert "y1: constant but for round-off" in str(result)


@pytest.mark.parametrize(("offset", "kind"), [(1e13, np.float64), (2e6, np.float32)])
def test_a_small_variation_on_a_large_offset_keeps_its_indices(fit, rng, offset, kind):
    x = rng.uniform(-1, 1, (40, 3))
    values = kind(offset + x @ [1.5, 2, 0]).astype(float)
    assert round_off_sized(values[:, None])[0]
    s = otp.PoincareSensitivity(fit(x, values, None, CUBE, **plain(1, otp.ChaosProfile(1))))
    s.setSampleSize(2**12)
    assert_allclose(s.getTotalOrderIndices(), [0.36, 0.64, 0], atol=0.03)
