import pickle
from dataclasses import replace

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.core.runs import Runs
from otpoincare.laws import deferred_runs
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.poincare import tabulation

LAW = ot.JointDistribution([ot.LogNormal(0, 0.3), ot.Uniform(2, 5), ot.Gumbel()])


@pytest.fixture
def physical():
    points = np.array(LAW.getSample(80))
    gradients = np.cos(points.sum(axis=1))[:, None] * points + np.sin(points)
    return Runs.build(points, np.zeros((80, 1)), gradients[:, None], np.ones(80))


def test_parts_equal_those_of_the_converted_runs(physical):
    coordinates = standard_coordinates(LAW, physical.points)
    deferred = deferred_runs.DeferredRuns.of(physical, coordinates)
    converted = coordinates.standardise(physical)
    for change in (
        lambda runs: runs.take(slice(5, 9)),
        lambda runs: runs.weighted(np.arange(80.0)).take([7, 3]),
        lambda runs: pickle.loads(pickle.dumps(runs)).thinned(10),
        lambda runs: replace(runs, gradients=2 * runs.gradients).take([7, 3]),
    ):
        for field in ("points", "gradients", "weights", "dimension"):
            np.testing.assert_array_equal(
                getattr(change(deferred), field), getattr(change(converted), field)
            )


@pytest.mark.parametrize(
    "space", [otp.LinearFeatures(), otp.PolynomialFeatures(), otp.AdaptivePolynomialFeatures()]
)
def test_deferring_changes_no_feature(physical, space, monkeypatch):
    def features():
        algo = otp.PoincareFeatureAlgorithm(physical.points, physical.gradients[:, 0], LAW)
        algo.setFeatureSpace(space)
        algo.setFeatureDimension(1)
        algo.run()
        return np.array(algo.getResult().getFeatureMap()(physical.points))

    monkeypatch.setattr(tabulation, "_KEPT_SIZE", 0)
    expected = features()
    monkeypatch.setattr(deferred_runs, "BLOCK_SIZE", 0)
    np.testing.assert_allclose(features(), expected, atol=1e-9)
