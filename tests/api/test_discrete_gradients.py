"""The gradient column of a discrete input says nothing, with a law or without."""

import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.api.preparation import Preparation
from otpoincare.data.campaign import read_campaign

SIZE = 30
A, B = np.random.default_rng(0).uniform(-1, 1, (2, SIZE))
SWITCH, BOLTS = np.arange(SIZE) % 2.0, np.resize([2.0, 4.0, 8.0], SIZE)
BOLT_LAW = ot.FiniteDiscreteDistribution([[2.0], [4.0], [8.0]])
KRIGING = {
    "FeatureSpace": otp.LinearFeatures(),
    "FeatureDimension": 3,
    "Refinement": "None",
    "Profile": otp.KrigingProfile(),
}


def data(levels, marginal, column):
    """exp(a) + 0.3 b + 2 s, with any gradient column for s."""
    law = marginal and ot.JointDistribution([ot.Uniform(), ot.Uniform(), marginal])
    gradients = np.c_[np.exp(A), np.full(SIZE, 0.3), np.broadcast_to(column, SIZE)]
    return np.c_[A, B, levels], np.exp(A) + 0.3 * B + 2 * levels, gradients, law


def prepared(points, values, gradients, law):
    return Preparation.build(read_campaign(points, values, gradients, law), law)


def known_columns(*arguments):
    runs = prepared(*arguments).campaign.runs
    return np.broadcast_to(runs.is_known.any(axis=(0, 1)), runs.dimension).tolist()


@pytest.mark.parametrize("marginal", [ot.Bernoulli(), None])
def test_zeros_for_a_switch_do_not_hide_it(fit, marginal):
    result = fit(*data(SWITCH, marginal, 0.0), **KRIGING)
    flipped = result.getMetaModel()(np.c_[A, B, 1 - SWITCH])
    np.testing.assert_allclose(np.ravel(flipped), np.exp(A) + 0.3 * B + 2 - 2 * SWITCH, atol=1e-2)
    assert result.getWarnings() == []
    a, b, s = np.array(result.getDistribution().getSample(50_000)).T
    assert set(s) == {0, 1}
    share = np.var(2 * s) / np.var(np.exp(a) + 0.3 * b + 2 * s)
    assert otp.PoincareSensitivity(result).getTotalOrderIndices()[2] == pytest.approx(share, 0.03)


@pytest.mark.parametrize("column", [0.0, -7e5, 1e3 * A])
@pytest.mark.parametrize(
    ("levels", "marginal"),
    [(SWITCH, ot.Bernoulli()), (BOLTS, BOLT_LAW), (950.0 + np.arange(SIZE), ot.Poisson(1000.0))],
)
def test_the_column_of_a_discrete_input_is_ignored_whatever_it_holds(levels, marginal, column):
    assert known_columns(*data(levels, marginal, column)) == [True, True, False]
    otp.checkGradients(*data(levels, marginal, column))


def test_a_sample_of_a_continuous_input_keeps_its_true_derivatives():
    atoms = np.linspace(0.0, 1.0, 60)
    marginal = ot.FiniteDiscreteDistribution(np.c_[atoms])
    assert known_columns(*data(atoms[::2], marginal, 2.0)) == [True, True, True]
    assert known_columns(*data(atoms[::2], marginal, 0.0)) == [True, True, False]


GRID = np.indices((3, 3, 2)).reshape(3, -1).T.astype(float)


@pytest.mark.parametrize(
    ("points", "slopes", "expected"),
    [
        (np.c_[A, B, BOLTS], [1.0, 1.0, 0.0], [False, False, True]),
        (np.c_[A, B, SWITCH], None, [False, False, True]),
        (GRID, [1.0, 1.0, 0.0], [False, False, True]),
        (np.c_[A, B, SWITCH], [1.0, 0.0, 1.0], [False, False, False]),
        (np.c_[A, B, BOLTS], None, [False, False, False]),
        (GRID, [1.0, 1.0, 1.0], [False, False, False]),
        (GRID, None, [False, False, False]),
    ],
)
def test_without_a_law_a_switch_is_told_from_a_grid(points, slopes, expected):
    gradients = slopes and [slopes] * len(points)
    law = prepared(points, points.sum(axis=1), gradients, None).distribution
    assert [law.getMarginal(index).isDiscrete() for index in range(3)] == expected


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 2),
        ({"CategoricalInputs": [2], "FeatureDimension": 3}, 3),
        ({"FeatureSpace": otp.CollectiveFeatures([2], otp.LinearFeatures())}, 2),
    ],
)
def test_features_without_values_keep_a_discrete_input(fit, settings, count):
    points, _, _, law = data(BOLTS, BOLT_LAW, 0.0)
    arguments = points, np.outer(BOLTS, [1.0, 2.0, 0.0]), law
    features = fit(*arguments, algorithm=otp.PoincareFeatureAlgorithm, **settings).getFeatureMap()
    z = np.array(features([[0.4, 0.0, 2.0], [0.0, 0.2, 2.0], [0.0, 0.2, 4.0], [0.0, 0.2, 8.0]]))
    assert z.shape[1] == count
    assert features([0.4, 0.0, 2.0]) != features([0.0, 0.0, 2.0])
    np.testing.assert_allclose(z[0], z[1], atol=1e-8)
    assert len(np.unique(z.round(6), axis=0)) == 3


def test_features_without_values_need_room_and_a_derivative(fit):
    points, _, gradients, law = data(SWITCH, ot.Bernoulli(), 0.0)
    with pytest.raises(ValueError, match=r"more than 1, got 1: .* X2 stays a feature"):
        fit(points, gradients, law, algorithm=otp.PoincareFeatureAlgorithm, FeatureDimension=1)
    with pytest.raises(ValueError, match="no derivative but in discrete inputs"):
        fit(SWITCH, np.c_[SWITCH], ot.Bernoulli(), algorithm=otp.PoincareFeatureAlgorithm)
