"""Whole studies of models whose gradients OpenTURNS would get wrong."""

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp


def study(model, marginals, source, size=20):
    algo = otp.PoincareAlgorithm.FromModel(model, ot.JointDistribution(marginals), size)
    algo.setGradientSource(source)
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(len(marginals))
    algo.setRefinement("None")
    algo.setProfile(otp.KrigingProfile())
    algo.run()
    return algo.getResult()


def total_indices(result):
    sensitivity = otp.PoincareSensitivity(result)
    return [
        sensitivity.getSobolTotalIndex(index)
        for index in range(result.getDistribution().getDimension())
    ]


@pytest.mark.parametrize("pattern", ["%.5g", "%.2f"])
def test_differences_of_a_printed_output_beat_its_values(pattern, true_error):
    exact = ot.SymbolicFunction(list("abcd"), ["exp(a / 2 + 0.3 * b^2) + c * d / 2"])
    model = ot.PythonFunction(4, 1, lambda x: [float(pattern % exact(x)[0])])
    law, errors = [ot.Uniform(1.0, 2.0)] * 4, []
    for source in ("Differences", "None"):
        ot.RandomGenerator.SetSeed(0)
        errors.append(true_error(study(model, law, source), exact, ot.JointDistribution(law)))
    assert errors[0] < errors[1]


@pytest.mark.parametrize("source", ["Differences", "Auto"])
def test_a_switch_keeps_its_share(source):
    model = ot.SymbolicFunction(list("abs"), ["exp(a) + 0.3 * b + 2 * rint(s)"])
    result = study(model, [ot.Uniform(0.0, 1.0)] * 2 + [ot.Bernoulli(0.5)], source)
    variances = np.array([(np.e**2 - 1) / 2 - (np.e - 1) ** 2, 0.09 / 12, 1.0])
    np.testing.assert_allclose(total_indices(result), variances / variances.sum(), atol=0.02)


def test_an_input_behind_a_small_coefficient_keeps_its_share():
    model = ot.SymbolicFunction(["E", "b"], ["(E / 2.1e11)^2 + b"])
    result = study(model, [ot.Uniform(0.0, 2.1e11), ot.Uniform(0.0, 1.0)], "Auto")
    variances = np.array([4 / 45, 1 / 12])
    np.testing.assert_allclose(total_indices(result), variances / variances.sum(), atol=0.02)
