"""The Poincaré constant of a law on the line: the least C with Var h(X) ≤ C E[h'(X)²].

1/C is the bottom of the non-zero spectrum of −(p h')'/p with Neumann ends. That is either an
eigenvalue, found on a wide interval, or the edge a²/4 of the continuous spectrum that a tail
exp(−a|x|) brings, which no interval approaches quickly.
"""

import math
from collections.abc import Callable

import numpy as np
import openturns as ot
from scipy.linalg import eigvalsh_tridiagonal
from scipy.special import jn_zeros

from otpoincare.core.arrays import Array
from otpoincare.laws.kinds import class_name
from otpoincare.laws.law import support_bounds

#: The interval ends where the logarithm of the density is this far below its peak.
_DEPTH = 600.0
#: Elements between two knots of the coarser mesh.
_ELEMENTS = 24


def _gamma(shape: float, rate: float, location: float) -> float:
    return (4 if shape <= 1 else (shape + 1) ** 2 / shape) / rate**2


def _triangular(low: float, mode: float, high: float) -> float | None:
    is_symmetric = math.isclose(mode - low, high - mode, rel_tol=1e-12)
    return ((high - low) / (2 * jn_zeros(0, 1)[0])) ** 2 if is_symmetric else None


#: By class name, from the native parameters. None leaves the law to the eigenproblem.
_CLOSED_FORMS: dict[str, Callable[..., float | None]] = {
    "Dirac": lambda value: 0.0,
    "Exponential": lambda rate, location: 4 / rate**2,
    "Gamma": _gamma,
    "Gumbel": lambda scale, location: 4 * scale**2,
    "Laplace": lambda mean, rate: 4 / rate**2,
    "Logistic": lambda mean, scale: 4 * scale**2,
    "LogNormal": lambda *parameters: math.inf,
    "Normal": lambda mean, deviation: deviation**2,
    "Student": lambda *parameters: math.inf,
    "Triangular": _triangular,
    "Uniform": lambda low, high: ((high - low) / math.pi) ** 2,
}


def poincare_constant(marginal: ot.Distribution) -> float:
    """C, or infinity for a law with a heavy tail, a gap or an atom."""
    law = ot.Distribution(marginal)
    closed_form = _CLOSED_FORMS.get(class_name(law))
    constant = closed_form(*law.getParameter()) if closed_form else None
    return numerical_constant(law) if constant is None else float(constant)


def numerical_constant(law: ot.Distribution) -> float:
    """C from the density alone."""
    if not law.isContinuous():
        return math.inf
    density = _StandardDensity(law)
    rate = min(density.tail_rate(-1), density.tail_rate(1))
    if rate == 0:
        return math.inf
    knots = density.knots()
    coarse, fine = (_discrete_constant(density, knots, k * _ELEMENTS) for k in (1, 2))
    # Where the density touches zero between two masses, the constant grows with each refinement.
    if math.isinf(fine) or fine > 1.01 * coarse:
        return math.inf
    return float(density.spread**2 * max((4 * fine - coarse) / 3, 4 / rate**2))


def has_connected_density(law: ot.Distribution) -> bool:
    """Whether the law has a density with no gap."""
    if not law.isContinuous():
        return False
    density = _StandardDensity(law)
    return bool(np.isfinite(density.logarithm(_elements(density.knots(), _ELEMENTS)[0])).all())


class _StandardDensity:
    """The law of (X − median) / interquartile range."""

    def __init__(self, law: ot.Distribution) -> None:
        self._law = law
        quantiles = np.ravel(law.computeQuantile(np.linspace(0, 1, 33)[1:-1].tolist()))
        self._centre, self.spread = quantiles[15], quantiles[23] - quantiles[7]
        self._landmarks = self._standard(np.append(quantiles, law.getSingularities()))
        self._low, self._high = self._standard(np.concatenate(support_bounds(law)))

    def _standard(self, points: Array) -> Array:
        return (points - self._centre) / self.spread

    def logarithm(self, points: Array) -> Array:
        physical = ot.Sample(self._centre + self.spread * points[:, None])
        values = np.ravel(self._law.computeLogPDF(physical))
        # OpenTURNS writes the logarithm of zero as the lowest float.
        return np.where(values > -1e300, values + math.log(self.spread), -np.inf)

    def masses_outside(self, low: float, high: float) -> Array:
        """What a density that is infinite at a bound holds beyond the mesh."""
        below = self._law.computeCDF(self._centre + self.spread * low)
        above = self._law.computeComplementaryCDF(self._centre + self.spread * high)
        masses = np.array([below, above]) * np.isfinite([self._low, self._high])
        return np.where(masses > 1e-10, masses, 0.0)

    def tail_rate(self, side: int) -> float:
        """The limit of |p'/p| on one side: 0 for a heavy tail, infinity for none."""
        if math.isfinite(self._high if side > 0 else self._low):
            return math.inf
        distances = 2.0 ** np.arange(-3, 40, 0.5)
        logarithms = self.logarithm(side * distances)
        # Subnormal densities have lost their digits.
        physical = logarithms - math.log(self.spread)
        is_known = np.isfinite(logarithms) & ((physical > -700) | (physical < -746))
        rates = -np.diff(logarithms[is_known]) / np.diff(distances[is_known])
        if len(rates) < 3 or rates[-1] > 1.01 * rates[-2] > 0:
            return math.inf
        first, second, last = rates[-3:]
        if last > (1 - 1e-7) * second:
            return max(last, 0.0)
        # Aitken's limit is exact both for a + b/x and for a power of x, which falls to zero.
        bend = first - 2 * second + last
        limit = last - (last - second) ** 2 / bend if bend > 0 else 0.0
        return limit if limit > last / 2 else 0.0

    def knots(self) -> Array:
        """Points graded toward the median and the bounds, with the kinks of the density."""
        steps = 2.0 ** np.arange(-30, 40, 0.5)
        resolution = 64 * np.finfo(float).eps * abs(self._centre) / self.spread
        steps = steps[steps > resolution]
        wide, narrow = steps[steps > 0.1], steps[steps < 1]
        low, high = self._low + steps[0], self._high - steps[0]
        knots = np.hstack([self._landmarks, -wide, wide, self._low + narrow, self._high - narrow])
        knots = np.unique(knots[np.isfinite(knots) & (knots >= low) & (knots <= high)])
        logarithms = self.logarithm(knots)
        first, last = np.flatnonzero(logarithms > logarithms.max() - _DEPTH)[[0, -1]]
        # The next knot out may be far, so the ends are sought again on an even grid.
        even = np.linspace(knots[max(first - 1, 0)], knots[min(last + 1, len(knots) - 1)], 200)
        even = even[self.logarithm(even) > logarithms.max() - _DEPTH]
        knots = np.union1d(knots[first : last + 1], even)
        return knots[np.diff(knots, prepend=-np.inf) > 1e-12 * np.maximum(np.abs(knots), 1)]


def _elements(knots: Array, count: int) -> tuple[Array, Array]:
    """The middles and the widths of `count` equal elements between each two knots."""
    widths = np.diff(knots) / count
    middles = knots[:-1, None] + np.outer(widths, np.arange(count) + 0.5)
    return middles.ravel(), widths.repeat(count)


def _discrete_constant(density: _StandardDensity, knots: Array, elements: int) -> float:
    """C for linear elements with lumped masses, whose error is of second order."""
    middles, widths = _elements(knots, elements)
    logarithms = density.logarithm(middles)
    if not np.isfinite(logarithms).all():
        return math.inf
    with np.errstate(divide="ignore"):
        below, above = np.log(density.masses_outside(knots[0], knots[-1]))
    halves = logarithms + np.log(widths / 2)
    masses = np.logaddexp(np.append(below, halves), np.append(halves, above))
    stiffnesses = logarithms - np.log(widths)
    # The operator is BᵀB with B bidiagonal. Bisection on [[0, B], [Bᵀ, 0]] finds B's least singular
    # value to full relative accuracy, however graded the mesh.
    entries = np.exp(np.column_stack([stiffnesses - masses[:-1], stiffnesses - masses[1:]]) / 2)
    place = len(masses)
    (root,) = eigvalsh_tridiagonal(
        np.zeros(entries.size + 1), entries.ravel(), "i", (place, place), tol=1e-14
    )
    return root**-2 if root > 1e-10 else math.inf
