"""Initial designs.

A checkpoint resumes by drawing its design again, so a seed must keep its points to the last bit.
"""

import numpy as np
import openturns as ot
from scipy.spatial import KDTree

from otpoincare.core.arrays import Array
from otpoincare.core.counts import checked_count
from otpoincare.design.pool import draw_pool
from otpoincare.laws.kinds import implementation, independent_blocks
from otpoincare.laws.quantiles import conditional_quantiles, quantiles


def latin_hypercube(distribution: ot.Distribution, size: int) -> Array:
    """`size` points (size, d) of the law, drawn from ``ot.RandomGenerator``.

    With a copula, the strata are those of each input given the earlier ones. Where the law has no
    such quantiles, they are cells of equal probability.
    """
    size = checked_count(size, "size")
    cube = ot.JointDistribution([ot.Uniform(0.0, 1.0)] * distribution.getDimension())
    return _points_at(distribution, np.array(ot.LHSExperiment(cube, size).generate()))


def _points_at(law: ot.Distribution, levels: Array) -> Array:
    if law.getDimension() == 1 or law.hasIndependentCopula():
        return _marginal_quantiles(law, levels)
    # A copula inverts in closed form, where the joint law that holds it would search for roots.
    if isinstance(implementation(law), ot.JointDistribution):
        return _marginal_quantiles(law, _points_at(law.getCopula(), levels))
    if (points := conditional_quantiles(law, levels)) is not None:
        return points
    if blocks := independent_blocks(law):
        parts = np.split(levels, np.cumsum([block.getDimension() for block in blocks])[:-1], axis=1)
        return np.hstack([_points_at(*pair) for pair in zip(blocks, parts, strict=True)])
    return _by_cells(law, levels[:, 0])


def _marginal_quantiles(distribution: ot.Distribution, levels: Array) -> Array:
    columns = enumerate(levels.T)
    return np.column_stack([quantiles(distribution.getMarginal(i), part) for i, part in columns])


def _by_cells(law: ot.Distribution, levels: Array) -> Array:
    """A systematic draw along a tree of the law's points, in the order of stratified levels.

    An atom is only repeated if it holds more than one stratum's probability.
    """
    if isinstance(implementation(law), ot.FiniteDiscreteDistribution):
        atoms, masses = np.array(law.getSupport()), np.array(law.getProbabilities())
    else:
        atoms, masses = np.unique(draw_pool(law, len(levels)), axis=0, return_counts=True)
    order = KDTree(atoms.argsort(axis=0).argsort(axis=0), leafsize=1).indices
    marks = levels.argsort().argsort() / len(levels) + levels.min()
    ends = np.cumsum(masses[order])[:-1] / masses.sum()
    return atoms[order[np.searchsorted(ends, marks, side="right")]]
