from importlib.util import find_spec

import numpy as np
import pytest

import otpoincare as otp
from benchmarks.cases import CASES
from benchmarks.gradient_check import AWKWARD, awkward_designs, refusal, sound_variants
from benchmarks.real_data import load_b777

X, Y, G = CASES["wing"].draw(40, 0)


def scaled(column, factor):
    return G * np.where(np.arange(10) == column, factor, 1.0)


FAULTS = {
    "every column .* wrong sign": -G,
    "every column .* about 100 times": 100 * G,
    r"column 7 \(X7\) seems to have the wrong sign": scaled(7, -1),
    r"column 2 \(X2\) seems to be about 0.01 times": scaled(2, 0.01),
    r"column 6 \(X6\) seems to be about 2 times": scaled(6, 2) * np.where(np.arange(10) == 7, 2, 1),
    r"column 9 \(X9\) seems (far too large|to be about)": scaled(9, 1000),
    "X2 is in the column of X7": G[:, [0, 1, 7, 3, 4, 5, 6, 2, 8, 9]],
    "reshaped instead of transposed": G.T.reshape(G.shape),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with pytest.raises(ValueError, match=message):
        otp.checkGradients(X, Y, FAULTS[message])


def test_one_bad_column_is_named_among_many(rng):
    points, slopes = rng.normal(size=(25, 40)), rng.uniform(1, 2, 40)
    gradients = np.tile(slopes, (25, 1))
    gradients[:, 17] *= 100
    with pytest.raises(ValueError, match=r"column 17 \(X17\) seems to be about 100 times"):
        otp.checkGradients(points, points @ slopes, gradients)


@pytest.mark.skipif(not find_spec("smt"), reason="The B777 runs come with smt.")
def test_faults_between_outputs_are_named():
    points, values, gradients = load_b777()
    otp.checkGradients(points, values, gradients)
    with pytest.raises(ValueError, match="in the place of those of y1"):
        otp.checkGradients(points, values, gradients[:, ::-1])
    with pytest.raises(ValueError, match=r"\(n, d, q\) instead of \(n, q, d\)"):
        otp.checkGradients(points, values, gradients.transpose(0, 2, 1).reshape(-1, 6))


def test_the_verdict_does_not_depend_on_units():
    units = 10.0 ** np.arange(-9, 11, 2)
    assert refusal(X * units, 1e-9 * Y, 1e-9 * scaled(7, -1) / units) == refusal(
        X, Y, scaled(7, -1)
    )


def test_run_checks_unless_told_not_to(fit):
    settings = {"FeatureDimension": 1, "FeatureSpace": otp.LinearFeatures(), "Refinement": "None"}
    with pytest.raises(ValueError, match=r"setCheckGradients\(False\)"):
        fit(X, Y, -G, **settings)
    result = fit(X, Y, -G, **settings, Profile=otp.ChaosProfile(), CheckGradients=False)
    assert result.getFeatureDimension() == 1


@pytest.mark.parametrize("name", ["sin_norm", "cos_sin", "robot", "ishigami", "borehole"])
def test_sound_gradients_of_the_cases_pass(name, rng):
    for size in (12, 30, 100):
        for design in sound_variants(CASES[name].draw(size, 7), rng).values():
            assert refusal(*design) == ""


@pytest.mark.parametrize("name", AWKWARD)
def test_correct_gradients_of_awkward_functions_pass(name, rng):
    for design in awkward_designs(AWKWARD[name], (1, 2, 6), rng):
        assert refusal(*design) == ""


def test_correct_gradients_of_a_ripple_pass_in_more_inputs(rng):
    for design in awkward_designs(AWKWARD["ripple"], (1, 6, 12), rng):
        assert refusal(*design) == ""


def test_a_derivative_missing_from_the_adjoint_is_named(rng):
    points = rng.uniform(-1, 1, (30, 3))
    gradients = np.column_stack([np.zeros(30), 2 * points[:, 1], np.zeros(30)])
    with pytest.raises(ValueError, match=r"all zero in column 0 \(X0\), on which"):
        otp.checkGradients(points, 3 * np.sin(points[:, 0]) + points[:, 1] ** 2, gradients)
