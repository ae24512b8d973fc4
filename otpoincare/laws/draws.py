"""Draws from any law, which ``ot.RandomGenerator`` alone decides.

A law of SciPy draws from a generator of its own, which each copy of the law starts again. OpenTURNS
draws from a Python law without a sampler by nested integrals, at seconds or hours for each point.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
import openturns as ot
from scipy.special import ndtr, ndtri

from otpoincare.core.arrays import Array
from otpoincare.core.seeding import python_generators_seeded
from otpoincare.laws.kinds import holds_python, implementation, independent_blocks, python_law_lacks
from otpoincare.laws.quantiles import quantiles

#: Python computes one quantile at a time, so many draws share normal scores this far apart.
_SCORE_STEP = 1 / 128
#: A law that has only its CDF is taken as uniform within boxes of this probability.
_BOX_MASS = 1e-6
#: The probability of a box takes the CDF at each of its corners.
_MOST_CDF_INPUTS = 6


def draw(distribution: ot.Distribution, size: int) -> Array:
    """`size` independent points (size, d) of the law."""
    if not holds_python(distribution):
        return np.array(distribution.getSample(size))
    if blocks := independent_blocks(distribution):
        return np.hstack([draw(block, size) for block in blocks])
    dimension = distribution.getDimension()
    match implementation(distribution):
        case ot.JointDistribution() as joint:
            return _at_levels(joint.getDistributionCollection(), draw(joint.getCore(), size))
        case ot.Mixture() as mixture:
            return _mixed(mixture, size)
        case ot.MarginalDistribution() as part if _has_sampler(part.getDistribution()):
            return draw(part.getDistribution(), size)[:, list(part.getIndices())]
    if dimension > 1 and _has_sampler(distribution):
        with python_generators_seeded():
            return np.array(distribution.getSample(size))
    if dimension > 1 and not distribution.hasIndependentCopula():
        return _by_halving(distribution, size)
    marginals = map(distribution.getMarginal, range(dimension))
    return _at_levels(marginals, _uniforms(size, dimension))


def _has_sampler(law: ot.Distribution) -> bool:
    return not python_law_lacks(law, "getSample", "getRealization")


def _uniforms(size: int, dimension: int) -> Array:
    return np.reshape(ot.RandomGenerator.Generate(size * dimension), (size, dimension))


def _at_levels(marginals: Iterable[ot.Distribution], levels: Array) -> Array:
    return np.column_stack(list(map(_shared_quantiles, marginals, levels.T)))


def _mixed(mixture: ot.Mixture, size: int) -> Array:
    choices = np.searchsorted(np.cumsum(mixture.getWeights())[:-1], _uniforms(size, 1)[:, 0])
    points, parts = np.empty((size, mixture.getDimension())), mixture.getDistributionCollection()
    for choice, count in zip(*np.unique(choices, return_counts=True), strict=True):
        points[choices == choice] = draw(parts[int(choice)], int(count))
    return points


def _shared_quantiles(marginal: ot.Distribution, levels: Array) -> Array:
    if not holds_python(marginal):
        return quantiles(marginal, levels)
    # The offset keeps one call's values from being those of the next.
    offset = ot.RandomGenerator.Generate()
    steps, places = np.unique(np.round(ndtri(levels) / _SCORE_STEP - offset), return_inverse=True)
    return quantiles(marginal, ndtr((steps + offset) * _SCORE_STEP))[places]


def _by_halving(law: ot.Distribution, size: int) -> Array:
    """Each draw keeps one half of its box, by their probabilities, along each axis in turn."""
    dimension, bounds = law.getDimension(), law.getRange()
    if dimension > _MOST_CDF_INPUTS:
        raise ValueError(
            f"A Python distribution of more than {_MOST_CDF_INPUTS} inputs must define "
            f"getRealization or getSample, and {law.getName()} of {dimension} inputs has neither."
        )
    boxes = np.tile([bounds.getLowerBound(), bounds.getUpperBound()], (size, 1, 1))
    masses = np.ones(size)
    # A box around an atom keeps its probability, and ends with the digits of its bounds.
    for axis in list(range(dimension)) * np.finfo(float).nmant:
        rows = np.flatnonzero(masses > _BOX_MASS)
        if not len(rows):
            break
        halves = boxes[rows]
        halves[:, 1, axis] = middles = halves[:, :, axis].mean(axis=1)
        lower = _box_masses(law, halves)
        is_lower = _uniforms(len(rows), 1)[:, 0] * masses[rows] < lower
        boxes[rows, is_lower.astype(int), axis] = middles
        masses[rows] = np.where(is_lower, lower, masses[rows] - lower)
    return boxes[:, 0] + _uniforms(size, dimension) * (boxes[:, 1] - boxes[:, 0])


def _box_masses(law: ot.Distribution, boxes: Array) -> Array:
    """The probabilities of boxes (n, 2, d), by inclusion and exclusion."""
    dimension = boxes.shape[2]
    sides = np.array(list(product([0, 1], repeat=dimension)))
    corners = boxes[:, sides, np.arange(dimension)].reshape(-1, dimension)
    rows = np.ascontiguousarray(corners).view(f"V{8 * dimension}").ravel()
    _, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
    cumulated = np.ravel(law.computeCDF(corners[firsts]))[places].reshape(len(boxes), -1)
    return cumulated @ (-1.0) ** (dimension - sides.sum(axis=1))
