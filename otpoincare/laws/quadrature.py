"""A quadrature rule for a law that has no classical family, and the recurrence of its polynomials.

``ot.AdaptiveStieltjesAlgorithm`` works in physical units with absolute tolerances. It gives wrong
polynomials at a scale of 1e-9, refuses mixed laws, and its cost soars with the degree.
"""

import numpy as np
import openturns as ot
from numpy.polynomial.legendre import leggauss

from otpoincare.core.arrays import Array

#: The probability left out of each tail, as in OpenTURNS' numerical range.
_TAIL = 1e-14
#: The panels at first, and the pieces that one is cut into.
_PANEL_COUNT, _PIECES = 48, 6
_NODES, _WEIGHTS = leggauss(8)
#: A panel is cut while the mass that it misses, times its share of the range, exceeds this.
_TOLERANCE = 1e-14
#: Beyond this miss, a panel takes its mass from the CDF.
_MASS_TOLERANCE = 1e-11
#: These bound the work on a law whose CDF is itself inexact.
_MAX_ROUNDS, _MAX_CUT = 12, 100


def quadrature(law: ot.Distribution) -> tuple[Array, Array]:
    """Nodes and positive weights that integrate polynomials against the law."""
    if law.isDiscrete():
        nodes, weights = np.array(law.getSupport())[:, 0], np.array(law.getProbabilities())
    else:
        nodes, weights = _adaptive_rule(law)
    return nodes[weights > 0], weights[weights > 0] / weights.sum()


def lanczos(nodes: Array, weights: Array, degree: int) -> Array:
    """Centres and spreads (2, degree) of the polynomials that are orthonormal under a rule."""
    vectors, jacobi = np.zeros((degree + 1, len(nodes))), np.empty((2, degree))
    vectors[0] = np.sqrt(weights)
    for k in range(degree):
        following = nodes * vectors[k]
        centre = following @ vectors[k]
        for _ in range(2):
            following -= vectors @ following @ vectors
        jacobi[:, k] = centre, np.linalg.norm(following)
        vectors[k + 1] = following / jacobi[1, k]
    return jacobi


def _numerical_range(law: ot.Distribution) -> tuple[float, float]:
    """OpenTURNS' range, less the empty stretch before a bound such as "positive"."""
    bounds = law.getRange()
    lower, upper = bounds.getLowerBound()[0], bounds.getUpperBound()[0]
    low, high = law.computeScalarQuantile(_TAIL), law.computeScalarQuantile(_TAIL, True)
    margin = 0.1 * (high - low)
    return np.fmax(lower, low - margin), np.fmin(upper, high + margin)


def _adaptive_rule(law: ot.Distribution) -> tuple[Array, Array]:
    """Gauss panels, cut where they disagree with the CDF: at peaks, kinks, poles and atoms."""
    lower, upper = _numerical_range(law)
    span = upper - lower
    # The margin takes in an atom on the lower bound.
    start = np.nextafter(lower - 1e-12 * span, -np.inf)
    edges = np.linspace(start, upper, _PANEL_COUNT + 1)[None]
    parts = []
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        starts, ends = edges[:, :-1].ravel(), edges[:, 1:].ravel()
        nodes, weights, misses = _panels(law, edges)
        errors = misses * (ends - starts) / span
        worst = np.argsort(-errors)[: _MAX_CUT if rounds_left else 0]
        cut = worst[errors[worst] > _TOLERANCE]
        parts.append(np.delete([nodes, weights], cut, axis=1).reshape(2, -1))
        if not len(cut):
            break
        edges = np.linspace(starts[cut], ends[cut], _PIECES + 1, axis=1)
    nodes, weights = np.hstack(parts)
    return nodes, weights


def _panels(law: ot.Distribution, edges: Array) -> tuple[Array, Array, Array]:
    """The nodes and weights of each panel, and the mass by which the density misses the CDF."""
    starts, widths = edges[:, :-1].reshape(-1, 1), np.diff(edges).reshape(-1, 1)
    nodes = starts + widths * (1 + _NODES) / 2
    densities = np.zeros(nodes.shape)
    if law.isContinuous():  # A mixed law has only its CDF.
        densities = np.reshape(law.computePDF(nodes.reshape(-1, 1)), nodes.shape)
    weights = np.nan_to_num(densities, posinf=0.0).clip(0.0) * widths * _WEIGHTS / 2
    masses = np.diff(np.reshape(law.computeCDF(edges.reshape(-1, 1)), edges.shape)).ravel()
    sums = weights.sum(axis=1)
    misses = np.abs(masses - sums)
    # The density keeps its digits in the tails, where differences of the CDF lose them.
    is_off = misses > _MASS_TOLERANCE
    shapes = weights[is_off] + 1e-300 * _WEIGHTS
    weights[is_off] = shapes / shapes.sum(axis=1, keepdims=True) * masses[is_off, None]
    return nodes, weights, misses
