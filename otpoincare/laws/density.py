"""The density of a law, with discrete inputs under a copula too."""

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.laws.kinds import implementation
from otpoincare.laws.law import discrete_inputs

#: The points at which a copula's density is averaged over the steps of the discrete inputs.
_NODES = 16


def log_density(law: ot.Distribution, points: Array) -> Array:
    """The logarithm (n,) of the density, in which a discrete input counts by its probability.

    OpenTURNS takes the copula at the top of each step, so it gives the highest level no density.
    """
    is_joint = isinstance(implementation(law), ot.JointDistribution)
    if not is_joint or law.hasIndependentCopula() or not discrete_inputs(law).any():
        return _log_pdf(law, points)
    pairs = [(law.getMarginal(index), points[:, [index]]) for index in range(points.shape[1])]
    of_marginals = np.column_stack([_log_pdf(*pair) for pair in pairs])
    tops = np.hstack([marginal.computeCDF(column) for marginal, column in pairs])
    steps = np.where(discrete_inputs(law), np.exp(of_marginals), 0.0)
    middles = np.tile((np.arange(_NODES) + 0.5) / _NODES, (len(pairs), 1))
    nodes = np.random.default_rng(0).permuted(middles, axis=1).T
    copula = law.getCopula()
    of_copula = [_log_pdf(copula, tops - node * steps) for node in nodes]
    return of_marginals.sum(axis=1) + np.logaddexp.reduce(of_copula) - np.log(_NODES)


def _log_pdf(law: ot.Distribution, points: Array) -> Array:
    values = np.ravel(law.computeLogPDF(ot.Sample(points)))
    # OpenTURNS writes the logarithm of 0 as the lowest float.
    return np.where(values < -1e300, -np.inf, values)
