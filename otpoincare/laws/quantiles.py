"""Quantiles that lie on the support of their law."""

from contextlib import suppress

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.laws.kinds import PYTHON, atoms_of, class_name, python_law_lacks

#: OpenTURNS takes points within 1e-14 of an atom for the atom.
_BEFORE_ATOM = 1e-13
#: The laws with atoms whose conditional quantiles OpenTURNS knows. It guesses those of the others.
_INVERTED_WITH_ATOMS = {
    *(
        "MixedHistogramFiniteDiscreteDistribution",
        "MultivariateHypergeometric",
        "MultivariatePolya",
    ),
    # OpenTURNS 1.27 conditions this one on the wrong probability.
    *(() if ot.__version__.startswith("1.27") else ("Multinomial",)),
}
#: How far the conditional CDF of a conditional quantile may be from its level.
_LEVEL_TOLERANCE = 0.01


def quantiles(marginal: ot.Distribution, levels: Array) -> Array:
    """The quantiles of a law of one variable."""
    found = np.ravel(marginal.computeQuantile(ot.Point(levels.tolist())))
    # OpenTURNS searches for those of a mixture or of a Python law, and stops next to an atom.
    if class_name(marginal) not in ("Mixture", PYTHON) or not len(atoms := atoms_of(marginal)):
        return found
    nearest = atoms[np.searchsorted((atoms[:-1] + atoms[1:]) / 2, found)]
    if marginal.isDiscrete():
        return nearest
    before = nearest - _BEFORE_ATOM * (1 + np.abs(nearest))
    lower, upper = (np.ravel(marginal.computeCDF(edge[:, None])) for edge in (before, nearest))
    return np.where((lower < levels) & (levels <= upper), nearest, found)


def conditional_quantiles(law: ot.Distribution, levels: Array) -> Array | None:
    """The inverse Rosenblatt transform of levels (n, d), or None if OpenTURNS does not have it.

    For a law without a density, it returns points off the support and raises nothing.
    """
    if class_name(law) in _INVERTED_WITH_ATOMS:
        return np.array([law.computeSequentialConditionalQuantile(level) for level in levels])
    if not law.isContinuous() or _takes_nested_integrals(law):
        return None
    points = np.empty_like(levels)
    with suppress(RuntimeError, TypeError, ValueError):
        for point, level in zip(points, levels, strict=True):
            point[:] = law.computeSequentialConditionalQuantile(level)
            if not np.allclose(
                law.computeSequentialConditionalCDF(point), level, 0, _LEVEL_TOLERANCE
            ):
                return None
        return points
    return None


def _takes_nested_integrals(law: ot.Distribution) -> bool:
    """Those take from seconds to hours for each point."""
    return (
        class_name(law) in ("Wishart", "InverseWishart")
        or python_law_lacks(law, "computePDF")
        or (law.getDimension() > 2 and python_law_lacks(law, "getMarginal"))
    )
