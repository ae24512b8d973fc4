"""DGSM, and the bounds on total indices that Poincaré's inequality makes of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import openturns as ot
from scipy.special import ndtri

from otpoincare.analysis.bootstrap import Resampled
from otpoincare.analysis.constants import has_connected_density, poincare_constant
from otpoincare.analysis.evidence import Evidence
from otpoincare.analysis.mean_squares import MeanSquare
from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.laws.kinds import holds_python

#: A variance that resampling takes to zero is kept at this share of its value.
_LEAST_VARIANCE = 1e-16


@dataclass(frozen=True)
class TotalIndexBounds:
    """Upper bounds (d,) on the total indices of one output.

    Attributes
    ----------
    poincare
        From the derivatives, which holds for a continuous model.
    of_metamodel
        The same for the metamodel alone, which has learnt from the values too.
    error
        The metamodel's relative error.
    is_known
        The inputs whose derivative some run has.
    """

    poincare: Resampled
    of_metamodel: Array
    error: float
    is_known: Mask

    @property
    def value(self) -> Array:
        """Values outrank gradients: no derivative at a run sees a jump."""
        own = np.where(self.is_known, self.of_metamodel, self._with_error(self.of_metamodel))
        return np.maximum(self.poincare.value, own)

    def interval(self, level: float) -> tuple[Array, Array]:
        lower, upper = self.poincare.interval(level)
        return lower, np.maximum(upper, self._with_error(self.of_metamodel))

    def running_totals(self, order: Indices, level: float) -> Array:
        """Upper ends for the first input of this order, for the first two together, and so on."""
        ends = np.cumsum(self.poincare.interval(level)[1][order])
        return np.maximum(ends, self._with_error(np.cumsum(self.of_metamodel[order])))

    def _with_error(self, shares: Array) -> Array:
        """The root of a total effect is a seminorm, and all of the error may be that effect's."""
        return (np.sqrt(shares) + self.error) ** 2


@dataclass(frozen=True)
class Derivatives:
    """The measures of each input, in physical units. `seed` is that of the resampling."""

    evidence: Evidence
    seed: int

    def dgsm(self, output: int) -> Resampled:
        """E[(∂u/∂xᵢ)²]; for a categorical input, the mean variance over its levels."""
        squares = self._scaled(output, np.ones_like).resampled(self.seed)
        return Resampled(self._by_input(squares.value), self._by_input(squares.resamples))

    def bounds(self, output: int, error: float) -> TotalIndexBounds:
        """E[factorᵢ (∂u/∂xᵢ)²] / Var u, for the factors of `PoincareFactors`."""
        squares = self._scaled(output, self._factors.roots)
        assert squares.modelled, "Bounds need a metamodel."
        energies = squares.resampled(self.seed)
        variance = self.evidence.variances.part(np.s_[..., [output]]).resampled(self.seed)
        divisors = np.maximum(variance.resamples, _LEAST_VARIANCE * variance.value)
        missing = np.where(self._factors.is_bounded, 0.0, np.inf)
        poincare = Resampled(
            self._by_input(energies.value) / variance.value + missing,
            self._by_input(energies.resamples) / divisors + missing,
        )
        own = self._by_input(squares.modelled.square) / variance.value
        return TotalIndexBounds(poincare, own, error, squares.observed.is_known[: len(own)])

    def _by_input(self, squares: Array) -> Array:
        """Sums (..., d) over the coordinates (..., D) of each input."""
        owners = self.evidence.reduction.coordinates.owners
        sums = np.zeros((*squares.shape[:-1], owners.max() + 1))
        np.add.at(sums.T, owners, squares.T)
        return sums

    @cached_property
    def _factors(self) -> "PoincareFactors":
        return PoincareFactors.of(self.evidence.reduction.distribution)

    def _scaled(self, output: int, scales: Callable[[Array], Array]) -> MeanSquare:
        """That of the physical derivatives, each times a function (n, d) of the physical point."""
        squares = self.evidence.gradients.part(np.s_[..., output, :])
        runs, coordinates = (
            self.evidence.reduction.campaign.runs,
            self.evidence.reduction.coordinates,
        )
        terms = runs.gradients[:, output] * scales(runs.points)
        observed = replace(squares.observed, terms=terms[:, coordinates.owners])
        is_contrast = np.isin(coordinates.owners, coordinates.categorical_inputs)

        def factors(points: Array) -> Array:
            return scales(points)[:, coordinates.owners] * (
                coordinates.slopes(points) + is_contrast
            )

        if squares.modelled is None:
            return MeanSquare(observed, None)
        points = np.concatenate(self.evidence.law.points)
        return MeanSquare(observed, squares.modelled.scaled(factors(runs.points), factors(points)))


@dataclass(frozen=True)
class PoincareFactors:
    """Factors such that Var h(Xᵢ) ≤ E[factorᵢ h'(Xᵢ)²].

    Attributes
    ----------
    constants : (d,)
    heavy
        The marginals that have no constant, but whose normal scores have one.
    """

    constants: Array
    heavy: dict[int, ot.Distribution]

    @classmethod
    def of(cls, distribution: ot.Distribution) -> "PoincareFactors":
        known: dict[str, float] = {}
        constants, heavy = [], {}
        for index in range(distribution.getDimension()):
            marginal = distribution.getMarginal(index)
            marginal.setDescription(["x"])  # Equal marginals then share one eigenproblem.
            # The text of a Python law does not show its parameters.
            if (key := repr(marginal)) not in known or holds_python(marginal):
                known[key] = poincare_constant(marginal)
            constants.append(known[key])
            # Across a gap, x jumps with its normal score, and no derivative sees the jump.
            if np.isinf(known[key]) and has_connected_density(marginal):
                heavy[index] = marginal
        return cls(np.array(constants), heavy)

    @property
    def is_bounded(self) -> Mask:
        return np.isfinite(self.constants) | np.isin(range(len(self.constants)), list(self.heavy))

    def roots(self, points: Array) -> Array:
        """The square roots (n, d) of the factors; zero where there are none."""
        roots = np.tile(np.sqrt(self.constants), (len(points), 1))
        for index, marginal in self.heavy.items():
            roots[:, index] = _normal_slopes(marginal, points[:, index])
        return np.where(np.isfinite(roots), roots, 0.0)


def _normal_slopes(marginal: ot.Distribution, points: Array) -> Array:
    """dx/dz, for the normal score z. Its constant is 1, and the total index is that of x."""
    sample = ot.Sample(points[:, None].copy())
    tails = np.minimum(marginal.computeCDF(sample), marginal.computeComplementaryCDF(sample))
    scores = ndtri(np.maximum(tails.ravel(), 1e-300))
    logarithms = -(scores**2) / 2 - np.ravel(marginal.computeLogPDF(sample))
    with np.errstate(over="ignore"):
        return np.exp(logarithms) / np.sqrt(2 * np.pi)
