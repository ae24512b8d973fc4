"""Laws of plain data that stand for those that a file cannot hold, such as Python laws."""

import logging

import numpy as np
import openturns as ot
from scipy.special import ndtr

from otpoincare.core.arrays import Array
from otpoincare.core.seeding import seeded
from otpoincare.laws.draws import draw
from otpoincare.laws.quantiles import quantiles

logger = logging.getLogger(__name__)

#: The normal scores of a histogram's first ticks, which resolve the tails too.
_SCORES = np.linspace(-6, 6, 4097)
_TOLERANCE = 1e-5
#: A bin is halved this often at most, to find the edges of a gap.
_HALVINGS = 20
_COPULA_DRAWS = 5_000


def stand_in(law: ot.Distribution) -> ot.Distribution:
    """The same law if it is discrete, and otherwise a close one, with a warning."""
    dimension = law.getDimension()
    if law.isDiscrete():
        return ot.FiniteDiscreteDistribution(law.getSupport(), law.getProbabilities())
    if not law.isContinuous():
        raise _refusal(law, "no table can hold both its atoms and its density")
    if dimension == 1:
        return _histogram(law)
    copula = ot.IndependentCopula(dimension) if law.hasIndependentCopula() else _copula(law)
    if law.isCopula():
        return copula
    return ot.JointDistribution([law.getMarginal(index) for index in range(dimension)], copula)


def _histogram(law: ot.Distribution) -> ot.Distribution:
    support, ticks = law.getRange(), quantiles(law, ndtr(_SCORES)).copy()
    if support.getFiniteLowerBound()[0]:
        ticks[0] = support.getLowerBound()[0]
    if support.getFiniteUpperBound()[0]:
        ticks[-1] = support.getUpperBound()[0]
    ticks = np.unique(ticks)
    levels = _cdf(law, ticks)
    starts = np.arange(len(ticks) - 1)
    for _ in range(_HALVINGS):
        middles = (ticks[starts] + ticks[starts + 1]) / 2
        found = _cdf(law, middles)
        errors = np.abs(found - (levels[starts] + levels[starts + 1]) / 2)
        is_off = ~(errors <= _TOLERANCE)
        if not is_off.any():
            logger.warning(
                "%s. It is saved as a histogram whose CDF is within %.0e of it.",
                *(_cause(law), _TOLERANCE),
            )
            widths = np.diff(ticks)
            return ot.Histogram(ticks[0], widths, np.maximum(np.diff(levels), 0) / widths)
        places = starts[is_off] + 1
        ticks = np.insert(ticks, places, middles[is_off])
        levels = np.insert(levels, places, found[is_off])
        starts = ((places + np.arange(len(places)))[:, None] - [1, 0]).ravel()
    raise _refusal(law, f"as a table, its CDF would be off by {errors.max():.1e}")


def _copula(law: ot.Distribution) -> ot.Distribution:
    with seeded(0):
        sample = draw(law, _COPULA_DRAWS)
    logger.warning(
        "%s. Its dependence is saved as the smoothed empirical copula of %d draws.",
        *(_cause(law), _COPULA_DRAWS),
    )
    return ot.EmpiricalBernsteinCopula(sample, _COPULA_DRAWS)


def _cdf(law: ot.Distribution, positions: Array) -> Array:
    return np.array(law.computeCDF(positions[:, None]))[:, 0]


def _cause(law: ot.Distribution) -> str:
    return (
        f"The distribution of {', '.join(law.getDescription())} is defined by Python code, "
        "or is one that a result file cannot hold"
    )


def _refusal(law: ot.Distribution, reason: str) -> ValueError:
    return ValueError(
        f"{_cause(law)}; {reason}. Build it from OpenTURNS' usual distributions, or keep the "
        "result with pickle."
    )
