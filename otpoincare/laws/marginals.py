"""How one marginal law becomes a standard coordinate with its orthonormal polynomials."""

from dataclasses import dataclass, replace

import numpy as np
import openturns as ot
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from otpoincare.core.arrays import Array
from otpoincare.core.seeding import seeded
from otpoincare.laws.draws import draw
from otpoincare.laws.kinds import class_name, holds_python
from otpoincare.laws.law import support_bounds
from otpoincare.laws.quadrature import lanczos, quadrature
from otpoincare.laws.quantiles import quantiles
from otpoincare.numerics.polynomials.recurrences import Recurrences

#: A law's reach is the distance from its median to this far quantile, in interquartile ranges.
_FAR_LEVEL = 1e-8
#: The normal law has a reach of 4.2. The exponential law, at 16, keeps its own polynomials.
_SHORT_REACH, _HEAVY_REACH = 4.0, 18.0
#: With long tails, higher degrees would depend on probabilities below OpenTURNS' resolution.
_SHORT_TAIL_DEGREE, _LONG_TAIL_DEGREE = 20, 10
#: The normal scores of a rule for a heavy tail, and the degrees of freedom that may match one.
_SCORES, _FREEDOMS = np.linspace(-7.0, 7.0, 141), np.geomspace(20.0, 0.2, 200)
#: The draws that stand for a law whose density is out of reach, and their histogram's bins.
_DRAWS, _BINS = 10_000, 50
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
    name = class_name(law)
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
        case "MarginalDistribution" if law.isContinuous():
            return _of_rule(_stand_in_draws(law), np.full(_DRAWS, 1 / _DRAWS), _LONG_TAIL_DEGREE)
    reach = _reach(_landmarks(law)) if law.isContinuous() else _SHORT_REACH
    if reach > _HEAVY_REACH:
        return _tamed(law) if holds_python(law) else Marginal(0.0, 1.0, hermite, scored_law=law)
    is_short = reach < _SHORT_REACH and np.isfinite(support_bounds(law)).all()
    degree = _SHORT_TAIL_DEGREE if is_short else _LONG_TAIL_DEGREE
    if law.isDiscrete():
        degree = min(degree, len(quadrature(law)[0]) - 1)
    if degree < 1:
        # OpenTURNS 1.27 lists no atom for a geometric law that cannot vary.
        (atom,) = atoms if len(atoms := quadrature(law)[0]) else law.getMean()
        return Marginal(float(atom), 0.0, Recurrences.hermite(1, 1))
    if degree == 1:
        return two_level_marginal(*quadrature(law))
    return (
        _classical(law, degree) if name in _CLASSICAL_LAWS else _of_rule(*quadrature(law), degree)
    )


def two_level_marginal(levels: Array, probabilities: Array) -> Marginal:
    """The levels lie as far apart as the bounds of a uniform input.

    Measured in standard deviations, a rare level would be too remote for any fit to reach.
    """
    spread = 2 * np.sqrt(probabilities.prod())
    recurrences = Recurrences.hermite(1, 1).moved(0.0, spread)
    return Marginal(float(probabilities @ levels), float(2 / np.ptp(levels)), recurrences)


def quick_marginal(distribution: ot.Distribution, index: int) -> ot.Distribution:
    """A marginal law, or a histogram of it if its density is out of reach."""
    law = distribution.getMarginal(index)
    if class_name(law) != "MarginalDistribution" or not law.isContinuous():
        return law
    ticks, bounds = np.quantile(_stand_in_draws(law), np.linspace(0, 1, _BINS + 1)), law.getRange()
    ticks[0], ticks[-1] = bounds.getLowerBound()[0], bounds.getUpperBound()[0]
    widths = np.diff(np.unique(ticks))
    return ot.Distribution(ot.Histogram(ticks[0], widths, 1 / widths))


def _stand_in_draws(law: ot.Distribution) -> Array:
    """For a MarginalDistribution, where each density takes an integral over the other inputs."""
    with seeded(0):
        return draw(law, _DRAWS)[:, 0]


def _landmarks(law: ot.Distribution) -> Array:
    """The three quartiles, between the two far quantiles."""
    lower = [law.computeScalarQuantile(p) for p in (_FAR_LEVEL, 0.25, 0.5, 0.75)]
    return np.array([*lower, law.computeScalarQuantile(_FAR_LEVEL, True)])


def _reach(landmarks: Array) -> float:
    low, first, median, third, high = landmarks
    return float(max(high - median, median - low) / (third - first)) if third > first else np.inf


def _tamed(law: ot.Distribution) -> Marginal:
    """A logarithm, or else the normal score under a Student law of the same reach.

    A Python law's own normal score would be slow, and no file could hold it.
    """
    landmarks, ((origin,), _) = _landmarks(law), support_bounds(law)
    nodes, weights = quantiles(law, ndtr(_SCORES)), np.exp(-(_SCORES**2) / 2)
    if -np.inf < origin < landmarks[0] and _reach(np.log(landmarks - origin)) <= _HEAVY_REACH:
        is_above = nodes > origin
        rule = np.log(nodes[is_above] - origin), weights[is_above] / weights[is_above].sum()
        return replace(_of_rule(*rule, _LONG_TAIL_DEGREE), origin=float(origin))
    reaches = stdtrit(_FREEDOMS, _FAR_LEVEL) / (2 * stdtrit(_FREEDOMS, 0.25))
    freedom = float(np.interp(_reach(landmarks), reaches, _FREEDOMS))
    scale = (landmarks[3] - landmarks[1]) / (2 * stdtrit(freedom, 0.75))
    tails = stdtr(freedom, -np.abs(nodes - landmarks[2]) / scale)
    scores = np.copysign(ndtri(tails), nodes - landmarks[2])
    family = Recurrences.of_one_input(*lanczos(scores, weights / weights.sum(), _LONG_TAIL_DEGREE))
    student = ot.Distribution(ot.Student(freedom, landmarks[2], scale))
    return Marginal(0.0, 1.0, family, scored_law=student)


def _classical(law: ot.Distribution, degree: int) -> Marginal:
    """OpenTURNS picks the family, since its versions read a family's own arguments differently."""
    # It would integrate these two numerically, though they are other laws shifted or scaled.
    match class_name(law):
        case "ChiSquare":
            measure = ot.Gamma(law.getParameter()[0] / 2, 1.0)
        case "Geometric":
            measure = ot.Polya(1.0, 1 - law.getParameter()[0])
        case _:
            measure = law
    family = ot.OrthogonalProductPolynomialFactory([measure]).getPolynomialFamilyCollection()[0]
    recurrences = Recurrences.of_family(family, degree).moved(0.0, 1.0)
    return Marginal(law.getMean()[0], 1 / law.getStandardDeviation()[0], recurrences)


def _of_rule(nodes: Array, weights: Array, degree: int) -> Marginal:
    mean = float(weights @ nodes)
    deviation = float(np.sqrt(weights @ (nodes - mean) ** 2))
    centres, spreads = lanczos((nodes - mean) / deviation, weights, min(degree, len(nodes) - 1))
    return Marginal(mean, 1 / deviation, Recurrences.of_one_input(centres, spreads))
