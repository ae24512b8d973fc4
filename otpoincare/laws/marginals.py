"""How one marginal law becomes a standard coordinate with its orthonormal polynomials."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.laws.law import support_bounds
from otpoincare.laws.quadrature import lanczos, quadrature
from otpoincare.numerics.polynomials.recurrences import MAX_DEGREE

#: A law's reach is the distance from its median to this far quantile, in interquartile ranges.
_FAR_LEVEL = 1e-8
#: The normal law has a reach of 4.2. The exponential law, at 16, keeps its own polynomials.
_SHORT_REACH, _HEAVY_REACH = 4.0, 18.0
#: With long tails, higher degrees would depend on probabilities below OpenTURNS' resolution.
_SHORT_TAIL_DEGREE, _LONG_TAIL_DEGREE = 20, 10


@dataclass(frozen=True)
class Marginal:
    """t = (h(x) − centre) × factor, where h is x, log(x − origin) or the normal score of x.

    Attributes
    ----------
    centre, factor
    jacobi : (2, MAX_DEGREE + 1)
        Centres and spreads of the recurrence of the polynomials of t.
    degree_limit
    origin
        Set for a logarithm.
    scored_law
        Set for a normal score.
    """

    centre: float
    factor: float
    jacobi: Array
    degree_limit: int = MAX_DEGREE
    origin: float | None = None
    scored_law: ot.Distribution | None = None


def standard_marginal(law: ot.Distribution) -> Marginal:
    """The standard coordinate of a one-dimensional law."""
    match law.getImplementation().getClassName():
        case "Uniform":
            lower, upper = law.getParameter()
            return Marginal((lower + upper) / 2, 2 / (upper - lower), _legendre())
        case "Normal":
            mean, deviation = law.getParameter()
            return Marginal(mean, 1 / deviation, _hermite())
        case "LogNormal":
            mean, deviation, origin = law.getParameter()
            return Marginal(mean, 1 / deviation, _hermite(), origin=origin)
        case "LogUniform":
            lower, upper = law.getParameter()
            return Marginal((lower + upper) / 2, 2 / (upper - lower), _legendre(), origin=0.0)
    reach = _reach(law) if law.isContinuous() else _SHORT_REACH
    if reach > _HEAVY_REACH:
        return Marginal(0.0, 1.0, _hermite(), scored_law=law)
    is_short = reach < _SHORT_REACH and np.isfinite(support_bounds(law)).all()
    return _own_polynomials(law, _SHORT_TAIL_DEGREE if is_short else _LONG_TAIL_DEGREE)


def family_jacobi(family: ot.OrthogonalUniVariatePolynomialFamily) -> Array:
    """The recurrence of one of OpenTURNS' families, in the variable that it chooses."""
    rows = [list(family.getRecurrenceCoefficients(k)) for k in range(MAX_DEGREE + 1)]
    slopes, offsets, _ = np.array(rows).T
    return np.array([-offsets / slopes, 1 / slopes])


def moved(jacobi: Array, mean: float, deviation: float) -> Array:
    """The same recurrence, for a variable with this mean and deviation."""
    stretch = deviation / jacobi[1, 0]
    return np.array([mean + stretch * (jacobi[0] - jacobi[0, 0]), stretch * jacobi[1]])


@cache
def _legendre() -> Array:
    return moved(family_jacobi(ot.LegendreFactory()), 0.0, 3**-0.5)


@cache
def _hermite() -> Array:
    return moved(family_jacobi(ot.HermiteFactory()), 0.0, 1.0)


def _reach(law: ot.Distribution) -> float:
    low, first, median, third = (
        law.computeScalarQuantile(p) for p in (_FAR_LEVEL, 0.25, 0.5, 0.75)
    )
    high = law.computeScalarQuantile(_FAR_LEVEL, True)
    return float(max(high - median, median - low) / (third - first)) if third > first else np.inf


def _own_polynomials(law: ot.Distribution, degree: int) -> Marginal:
    nodes, weights = quadrature(law)
    if len(nodes) == 1:
        return Marginal(nodes[0], 0.0, _hermite(), degree_limit=1)
    degree = min(degree, len(nodes) - 1)
    mean = float(weights @ nodes)
    deviation = float(np.sqrt(weights @ (nodes - mean) ** 2))
    jacobi = lanczos((nodes - mean) / deviation, weights, degree)
    padded = np.pad(jacobi, ((0, 0), (0, MAX_DEGREE + 1 - degree)), mode="edge")
    return Marginal(mean, 1 / deviation, padded, degree)
