"""Polynomial features on a hyperbolic index set: the published method."""

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.counts import checked_count
from otpoincare.core.folds import assign_folds
from otpoincare.core.runs import Runs
from otpoincare.features.linear import active_coefficients
from otpoincare.features.space import Features, FeatureSpace, FeatureTask, fit_expansion
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.laws.families import factory_recurrences
from otpoincare.numerics.polynomials.index_sets import (
    check_hyperbolic_size,
    distinct_rows,
    hyperbolic_set,
    hyperbolic_size,
)
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import MAX_DEGREE
from otpoincare.poincare.loss import gradient_energy
from otpoincare.poincare.surrogate import Surrogate, leading_moments
from otpoincare.poincare.tabulation import Tabulation

#: The published search: the degrees tried for each quasi-norm.
_PUBLISHED_GRID = {1.0: (1, 2, 3), 0.9: (2, 3, 4), 0.8: (2, 3, 4, 5)}
_FOLD_COUNT = 5
#: The search leaves out larger bases, unless nothing else is allowed.
_SEARCH_TERMS = 2_000
#: Held-out losses closer than this share of E‖∇u‖² are a tie, which the smaller basis wins.
_TIE = 1e-18


@dataclass(frozen=True)
class PolynomialFeatures(FeatureSpace):
    """Features in the span of the orthonormal polynomials with ‖α‖_p ≤ k.

    Parameters
    ----------
    degree : int, optional
        k. By default it is chosen from 1 to 5 by 5-fold cross-validation of J.
    quasiNorm : float, optional
        p, in (0, 1]. Lower values drop interactions. By default it is 1 when the degree is given,
        and otherwise chosen with it among 0.8, 0.9 and 1.
    factory : ot.OrthogonalProductPolynomialFactory, optional
        Univariate families to use in place of those of the inputs' own laws. Each is moved to the
        mean and standard deviation of its standard coordinate.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b", "c"], ["sin(a * b + c)"])
    >>> algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(3), 30)
    >>> algo.setFeatureSpace(otp.PolynomialFeatures(degree=2))
    >>> algo.setFeatureDimension(1)
    >>> algo.setRefinement("None")
    >>> algo.run()
    >>> algo.getResult().getPoincareLoss() < 1e-12
    True
    """

    degree: int | None = None
    quasiNorm: float | None = None
    factory: ot.OrthogonalProductPolynomialFactory | None = field(
        default=None, repr=False, hash=False
    )

    def __post_init__(self) -> None:
        if self.degree is not None:
            checked_count(self.degree, "degree", most=MAX_DEGREE)
        if self.quasiNorm is not None:
            if not isinstance(self.quasiNorm, Real):
                raise TypeError(f"quasiNorm must be a number, got {self.quasiNorm!r}.")
            if not 0 < self.quasiNorm <= 1:
                raise ValueError(f"quasiNorm must be in (0, 1], got {self.quasiNorm}.")
        if not isinstance(self.factory, ot.OrthogonalProductPolynomialFactory | None):
            raise TypeError(
                "factory must be an ot.OrthogonalProductPolynomialFactory, "
                f"got {type(self.factory).__name__}."
            )

    def dimensions(self, input_names: tuple[str, ...]) -> range:
        check_hyperbolic_size(len(input_names), *self._grid(len(input_names))[0])
        return super().dimensions(input_names)

    def on_coordinates(self, input_names: tuple[str, ...], owners: list[int]) -> Self:
        if self.factory is None:
            return self
        # Any family serves an indicator, which has no degree but the first.
        added = [ot.LegendreFactory()] * (len(owners) - len(input_names))
        families = [*self.factory.getPolynomialFamilyCollection(), *added]
        return replace(self, factory=ot.OrthogonalProductPolynomialFactory(families))

    def rehearse(self, runs: Runs, coordinates: StandardCoordinates) -> None:
        if self.factory is not None:
            factory_recurrences(self.factory, coordinates.recurrences, 1)

    def least_terms(self, input_count: int) -> int:
        return hyperbolic_size(input_count, *self._grid(input_count)[0])

    def fit(self, task: FeatureTask) -> Features:
        grid = self._grid(task.runs.dimension)
        if self.factory is not None:
            recurrences = factory_recurrences(self.factory, task.recurrences, max(grid)[0])
            task = replace(task, recurrences=recurrences)
        bases = [
            PolynomialBasis.within_limits(
                task.recurrences, hyperbolic_set(task.runs.dimension, *shape)
            )
            for shape in grid
        ]
        best = _cross_validate(task, bases) if len(bases) > 1 else 0
        degree, quasi_norm = grid[best]
        description = f"polynomial, degree {degree}, quasi-norm {quasi_norm:g}"
        guesses = [active_coefficients(task, len(bases[best]))] if task.refine else []
        return fit_expansion(task, bases[best], description, *guesses)

    def _grid(self, dimension: int) -> list[tuple[int, float]]:
        """The (degree, quasi-norm) pairs to try, smallest basis first, one for each basis."""
        if self.degree is not None:
            return [(int(self.degree), float(self.quasiNorm or 1.0))]
        grid = _PUBLISHED_GRID if self.quasiNorm is None else {self.quasiNorm: (1, 2, 3, 4, 5)}
        shapes: dict[tuple[int, int], tuple[int, float]] = {}
        for quasi_norm, degrees in grid.items():
            for degree in degrees:
                size = hyperbolic_size(dimension, degree, quasi_norm)
                if degree == 1 or size <= _SEARCH_TERMS:
                    shapes.setdefault((size, degree), (degree, float(quasi_norm)))
        return [shapes[key] for key in sorted(shapes)]


def _cross_validate(task: FeatureTask, bases: list[PolynomialBasis]) -> int:
    """The position of the basis whose greedy features have the least held-out J."""
    runs = task.runs
    folds = assign_folds(runs.points, _FOLD_COUNT)
    held_out = [folds == fold for fold in range(folds.max() + 1)]
    if len(held_out) < 2:
        return 0
    union, places = _union(bases)
    shares = [
        leading_moments(Tabulation.build(union, runs.take(rows), task.executor), task.dimension)
        for rows in held_out
    ]
    surrogates = [Surrogate.build(task.tabulate(basis)) for basis in bases]
    losses = np.zeros(len(bases))
    total = sum(shares)
    for share, rows in zip(shares, held_out, strict=True):
        moments = _symmetric(total - share)
        for position, (surrogate, terms) in enumerate(zip(surrogates, places, strict=True)):
            tabulation = surrogate.tabulation
            training = replace(surrogate, tabulation=tabulation.weighted(runs.weights * ~rows))
            leading = moments.take(terms, axis=0).take(terms, axis=1)
            _, coefficients = training.greedy(task.dimension, leading)
            losses[position] += tabulation.weighted(runs.weights * rows).loss(coefficients)
    return int(np.argmax(losses <= (1 + 1e-6) * losses.min() + _TIE * gradient_energy(runs)))


def _union(bases: list[PolynomialBasis]) -> tuple[PolynomialBasis, list[Indices]]:
    """The basis of all their terms, and where each one's terms stand in it."""
    exponents = np.concatenate([basis.exponents for basis in bases])
    firsts, places = distinct_rows(exponents)
    ends = np.cumsum([len(basis) for basis in bases])
    return replace(bases[0], exponents=exponents[firsts]), np.split(places, ends[:-1])


def _symmetric(upper: Array) -> Array:
    return np.where(np.tri(len(upper), dtype=bool), upper.T, upper)
