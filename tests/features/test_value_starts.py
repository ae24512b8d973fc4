"""First features that the values alone give."""

from itertools import combinations

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.core.runs import Runs
from otpoincare.features.wave_start import wave_direction
from otpoincare.numerics.polynomials.index_sets import distinct_rows, likely_set
from otpoincare.numerics.subset_search import best_subset

JOINT = {"Refinement": "Joint", "FeatureDimension": 1}


def test_the_search_finds_the_best_of_all_subsets(rng):
    table = rng.normal(size=(14, 20)) + 2 * rng.normal(size=20)
    values = [3.0, -2.0, -1.0] @ table[[2, 7, 11]] + 0.01 * rng.normal(size=20)
    table, values = table - table.mean(axis=1, keepdims=True), values - values.mean()
    expected = min(
        combinations(range(14), 3), key=lambda rows: np.linalg.lstsq(table[rows, :].T, values)[1]
    )
    assert sorted(best_subset(table, values, np.full(14, -5.0), 8, 10).terms) == list(expected)


@pytest.mark.parametrize("dimension", [1, 3, 40])
def test_likely_terms_are_distinct_and_have_a_law(dimension):
    exponents, odds = likely_set(dimension, 1000)
    assert len(distinct_rows(exponents)[0]) == len(odds) <= 1000
    assert np.exp(odds).sum() == pytest.approx(1)
    assert (exponents[:dimension] == np.eye(dimension)).all()


@pytest.mark.parametrize("formula", ["a*b*e + d^3 - 2*f^2*c", "exp(2*a*b + d^3 - f)"])
def test_a_sparse_polynomial_is_found_from_few_values(formula, fit, sample_model, true_error):
    model, law = (
        ot.SymbolicFunction(list("abcdef"), [formula]),
        ot.JointDistribution([ot.Uniform()] * 6),
    )
    points, values, _, _ = sample_model(model, law, 30)
    result = fit(points, values, None, law, **JOINT, FeatureSpace=otp.AdaptivePolynomialFeatures())
    assert true_error(result, model, law) < 0.02


def test_a_wave_is_found_and_noise_is_none(rng):
    points, frequency = rng.uniform(-1, 1, (50, 4)), np.array([4.0, -2.0, 0.0, 3.0])

    def direction(values):
        gradients = np.full((50, 1, 4), np.nan)
        return wave_direction(Runs.build(points, values[:, None], gradients, np.ones(50)))

    cosine = direction(np.sin(points @ frequency + 1)) @ frequency / np.linalg.norm(frequency)
    assert abs(cosine) > 0.99
    assert direction(rng.normal(size=50)) is None
