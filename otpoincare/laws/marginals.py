"""How one marginal law becomes a standard coordinate with its orthonormal polynomials."""

from dataclasses import dataclass

import numpy as np
import openturns as ot

from otpoincare.laws.law import support_bounds
from otpoincare.laws.quadrature import lanczos, quadrature
from otpoincare.numerics.polynomials.recurrences import Recurrences

#: A law's reach is the distance from its median to this far quantile, in interquartile ranges.
_FAR_LEVEL = 1e-8
#: The normal law has a reach of 4.2. The exponential law, at 16, keeps its own polynomials.
_SHORT_REACH, _HEAVY_REACH = 4.0, 18.0
#: With long tails, higher degrees would depend on probabilities below OpenTURNS' resolution.
_SHORT_TAIL_DEGREE, _LONG_TAIL_DEGREE = 20, 10
#: The other laws whose families OpenTURNS has in closed form.
_CLASSICAL_LAWS = {
    *("Arcsine", "Beta"),  # Jacobi
    *("ChiSquare", "Exponential", "Gamma"),  # Laguerre
    *("Bernoulli", "Binomial"),  # Krawtchouk
    *("Geometric", "Polya"),  # Meixner
    "Poisson",  # Charlier
}


@dataclass(frozen=True)
class Marginal:
    """t = (h(x) − centre) × factor, where h is x, log(x − origin) or the normal score of x.

    Attributes
    ----------
    centre, factor
    recurrences
        Those of the polynomials of t.
    origin
        Set for a logarithm.
    scored_law
        Set for a normal score.
    """

    centre: float
    factor: float
    recurrences: Recurrences
    origin: float | None = None
    scored_law: ot.Distribution | None = None


def standard_marginal(law: ot.Distribution) -> Marginal:
    """The standard coordinate of a one-dimensional law."""
    name = law.getImplementation().getClassName()
    legendre, hermite = Recurrences.legendre(1), Recurrences.hermite(1)
    match name:
        case "Uniform":
            lower, upper = law.getParameter()
            return Marginal((lower + upper) / 2, 2 / (upper - lower), legendre)
        case "Normal":
            mean, deviation = law.getParameter()
            return Marginal(mean, 1 / deviation, hermite)
        case "LogNormal":
            mean, deviation, origin = law.getParameter()
            return Marginal(mean, 1 / deviation, hermite, origin=origin)
        case "LogUniform":
            lower, upper = law.getParameter()
            return Marginal((lower + upper) / 2, 2 / (upper - lower), legendre, origin=0.0)
    reach = _reach(law) if law.isContinuous() else _SHORT_REACH
    if reach > _HEAVY_REACH:
        return Marginal(0.0, 1.0, hermite, scored_law=law)
    is_short = reach < _SHORT_REACH and np.isfinite(support_bounds(law)).all()
    degree = _SHORT_TAIL_DEGREE if is_short else _LONG_TAIL_DEGREE
    if law.isDiscrete():
        degree = min(degree, len(quadrature(law)[0]) - 1)
    if degree < 1:
        return Marginal(law.getMean()[0], 0.0, Recurrences.hermite(1, 1))
    return _classical(law, degree) if name in _CLASSICAL_LAWS else _by_quadrature(law, degree)


def _reach(law: ot.Distribution) -> float:
    low, first, median, third = (
        law.computeScalarQuantile(p) for p in (_FAR_LEVEL, 0.25, 0.5, 0.75)
    )
    high = law.computeScalarQuantile(_FAR_LEVEL, True)
    return float(max(high - median, median - low) / (third - first)) if third > first else np.inf


def _classical(law: ot.Distribution, degree: int) -> Marginal:
    """OpenTURNS picks the family, since its versions read a family's own arguments differently."""
    # It would integrate these two numerically, though they are other laws shifted or scaled.
    match law.getImplementation().getClassName():
        case "ChiSquare":
            measure = ot.Gamma(law.getParameter()[0] / 2, 1.0)
        case "Geometric":
            measure = ot.Polya(1.0, 1 - law.getParameter()[0])
        case _:
            measure = law
    family = ot.OrthogonalProductPolynomialFactory([measure]).getPolynomialFamilyCollection()[0]
    recurrences = Recurrences.of_family(family, degree).moved(0.0, 1.0)
    return Marginal(law.getMean()[0], 1 / law.getStandardDeviation()[0], recurrences)


def _by_quadrature(law: ot.Distribution, degree: int) -> Marginal:
    nodes, weights = quadrature(law)
    mean = float(weights @ nodes)
    deviation = float(np.sqrt(weights @ (nodes - mean) ** 2))
    centres, spreads = lanczos((nodes - mean) / deviation, weights, min(degree, len(nodes) - 1))
    return Marginal(mean, 1 / deviation, Recurrences.of_one_input(centres, spreads))
