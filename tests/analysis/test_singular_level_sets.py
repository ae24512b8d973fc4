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
