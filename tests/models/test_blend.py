import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.api.preparation import Preparation
from otpoincare.data.campaign import read_campaign
from otpoincare.models.blend import blend_models
from otpoincare.models.training import Recipe, Trainer, never
from otpoincare.storage import archive

LAW = ot.JointDistribution([ot.Uniform()] * 4)
MODEL = ot.SymbolicFunction(["a", "b", "c", "d"], ["abs(a + b) + exp(c * d)"])


@pytest.mark.parametrize(("linear_dimension", "total"), [(1, 3), (3, 4)])
def test_a_blend_is_the_weighted_mean_and_still_f_of_g(
    sample_model, differences, tmp_path, linear_dimension, total
):
    prepared = Preparation.build(read_campaign(*sample_model(MODEL, LAW, 25)), LAW)
    trainer = Trainer(prepared.standard_runs(), prepared.context(None, never))
    quadratic = otp.PolynomialFeatures(2)
    recipes = [
        Recipe(quadratic, 1, "Joint", None),
        Recipe(quadratic, 1, "Joint", None, is_affine=True),
        Recipe(otp.LinearFeatures(), linear_dimension, "None", otp.KrigingProfile()),
    ]
    models, weights = [trainer.fit(recipe) for recipe in recipes], np.array([0.5, 0.3, 0.2])
    # Far enough out to reach the continuation of the joint profile.
    points = 2 * np.array(LAW.getSample(20))
    blend = blend_models(models, weights, points)
    expected = np.tensordot(weights, [model.metamodel.values(points) for model in models], 1)

    assert blend.features.map.values(points).shape[1] == total
    archive.save(blend.metamodel, tmp_path / "blend")
    metamodel = archive.load(tmp_path / "blend", type(blend.metamodel))
    np.testing.assert_allclose(metamodel.values(points), expected, rtol=1e-9)
    jacobians, native = metamodel.jacobians(points), metamodel.native()
    np.testing.assert_allclose(jacobians, differences(metamodel.values, points, 1e-5), atol=1e-6)
    np.testing.assert_allclose(native(points), expected, rtol=1e-8)
    np.testing.assert_allclose(
        [np.array(native.gradient(x)).T for x in points], jacobians, atol=1e-7
    )
