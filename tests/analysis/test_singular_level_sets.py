import numpy as np
import openturns as ot
import pytest

from otpoincare.analysis.level_sets import sample_level_set
from otpoincare.core.maps import AffineMap


@pytest.mark.parametrize("copula", [ot.MinCopula(2), ot.MarshallOlkinCopula(0.5, 0.5)])
def test_a_copula_without_a_density_is_named(copula):
    law = ot.JointDistribution([ot.Uniform()] * 2, copula)
    with pytest.raises(ValueError, match="their copula has none"):
        sample_level_set(AffineMap(np.ones((1, 2)), np.zeros(1)), law, np.zeros(1), 5, seed=0)


def test_a_level_set_follows_a_switch_under_a_copula():
    shape = ot.CorrelationMatrix([[1, 0, 0.8], [0, 1, 0], [0.8, 0, 1]])
    law = ot.JointDistribution([ot.Normal(), ot.Normal(), ot.Bernoulli()], ot.NormalCopula(shape))
    ot.RandomGenerator.SetSeed(0)
    points = sample_level_set(AffineMap(np.eye(3)[[1]], np.zeros(1)), law, np.ones(1), 400, 0)
    first, signs = points[:, 0], 2 * points[:, 2] - 1
    assert abs(signs.mean()) < 0.15
    # Each sign of a normal score has a mean of √(2/π).
    assert np.mean(first * signs) == pytest.approx(0.8 * np.sqrt(2 / np.pi), abs=0.1)
    assert first.std() == pytest.approx(1.0, abs=0.1)
