"""Blends, stacks and guards keep the contract of a model."""

from dataclasses import replace

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.api.preparation import Preparation
from otpoincare.data.campaign import read_campaign
from otpoincare.models.blend import blend_models, stack_models
from otpoincare.models.guard import guard_model
from otpoincare.models.recipe import Recipe
from otpoincare.models.training import Training, never
from otpoincare.storage import archive

LAW = ot.JointDistribution([ot.Uniform()] * 4)
MODEL = ot.SymbolicFunction(["a", "b", "c", "d"], ["abs(a + b) + exp(c * d)"])
#: Far enough out to reach the continuation of the joint profile.
POINTS = np.random.default_rng(0).uniform(-2, 2, (20, 4))
WEIGHTS, THRESHOLD = np.array([0.5, 0.3, 0.2]), 0.5


@pytest.fixture(scope="module")
def parts(sample_model):
    ot.RandomGenerator.SetSeed(0)
    prepared = Preparation.build(read_campaign(*sample_model(MODEL, LAW, 25)), LAW)
    training = Training(prepared.standard_runs(), prepared.context(None, never))
    joint = Recipe(otp.PolynomialFeatures(2), "Joint", dimension=1)
    linear = Recipe(otp.LinearFeatures(), "None", otp.KrigingProfile(), dimension=1)
    recipes = joint, replace(joint, is_affine=True), linear, replace(linear, dimension=3)
    models = [recipe.fit(training) for recipe in recipes]
    return [*models, replace(joint, profile=otp.ChaosProfile()).fit(training, models[0])]


def blend(*chosen):
    def build(parts, values):
        model = blend_models([parts[index] for index in chosen], WEIGHTS, 4)
        return model, np.tensordot(WEIGHTS, values[list(chosen)], 1)

    return build


def stack(parts, values):
    return stack_models(parts[1:3], 4), np.hstack(values[1:3])


def guard(parts, values):
    gaps = values[1] - values[3]
    assert np.abs(gaps).min() < THRESHOLD < np.abs(gaps).max()
    model = guard_model(parts[1], parts[3], np.array([THRESHOLD]), 4)
    return model, values[3] + gaps / (1 + (gaps / THRESHOLD) ** 4)


@pytest.mark.parametrize(
    ("build", "dimension"),
    [(blend(0, 1, 2), 3), (blend(0, 1, 3), 4), (blend(0, 4, 2), 2), (stack, 2), (guard, 4)],
    ids=["side by side", "all inputs", "shared features", "stack", "guard"],
)
def test_a_combination_is_its_formula_and_still_f_of_g(
    parts, differences, tmp_path, rng, build, dimension
):
    model, expected = build(parts, np.array([part.values(POINTS) for part in parts]))
    assert model.features.map.values(POINTS).shape[1] == dimension
    archive.save(model.metamodel, tmp_path / "model")
    metamodel = archive.load(tmp_path / "model", type(model.metamodel))
    np.testing.assert_allclose(metamodel.values(POINTS), expected, rtol=1e-9)
    jacobians, native = metamodel.jacobians(POINTS), metamodel.native()
    np.testing.assert_allclose(jacobians, differences(metamodel.values, POINTS, 1e-5), atol=1e-6)
    np.testing.assert_allclose(native(POINTS), expected, rtol=1e-8)
    np.testing.assert_allclose(
        [np.array(native.gradient(x)).T for x in POINTS], jacobians, atol=1e-7
    )

    draws = [model.draw(rng) for _ in range(200)]
    ratios = np.mean([draw.values(POINTS) ** 2 for draw in draws], 0) / model.variances(POINTS)
    assert 0.8 < np.median(ratios) < 1.25
    slopes = differences(draws[0].values, POINTS, 1e-5)
    np.testing.assert_allclose(draws[0].jacobians(POINTS), slopes, atol=1e-5)
