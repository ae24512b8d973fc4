"""Polynomial chaos by least squares on values and slopes."""

from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from otpoincare.core.arrays import Array, chunks
from otpoincare.core.counts import checked_count
from otpoincare.core.profile import FittedProfile
from otpoincare.profiles.chaos.chaos_fit import ChaosFit
from otpoincare.profiles.chaos.legendre import LegendreBasis
from otpoincare.profiles.observations import Observations
from otpoincare.profiles.outputs import OutputwiseProfile

_MAX_DEGREE = 20
#: Terms of a chosen basis, and of an imposed one.
_CHOSEN_TERMS, _MAX_TERMS = 500, 5000
#: Observations that the choice of degree looks at.
_SELECTION_SIZE = 3000
#: Weights of the slopes, relative to the weight at which they count as much as the values.
_SLOPE_WEIGHTS = (1.0, 0.1)
#: Keeps the terms that the runs cannot tell apart at zero, as when features are dependent.
_DAMPING = 1e-8


class _Weighting(NamedTuple):
    """The weights of the slopes and of the penalty on coefficients, against that of the values."""

    slopes: float
    damping: float

    def used(self, data: Observations) -> Observations:
        return data if self.slopes else data.without_slopes()

    def penalty_rows(self, basis: LegendreBasis) -> Array:
        """They grow with the degree, so that among equal fits the lowest degrees win."""
        return np.eye(basis.size, basis.size + 1) * self.damping * basis.degrees[:, None]


class _Choice(NamedTuple):
    error: float
    degree: int
    weighting: _Weighting


@dataclass(frozen=True, repr=False)
class ChaosProfile(OutputwiseProfile):
    """A polynomial of the features, fitted by least squares.

    Parameters
    ----------
    degree : int, optional
        The total degree; 1 is the affine profile. By default it is chosen by leave-one-out.
    useGradients : bool, optional
        False fits the values alone, True the gradients too. By default they are used if that
        lowers the leave-one-out error.

    Examples
    --------
    >>> ChaosProfile(1)
    ChaosProfile(degree=1, useGradients=None)
    """

    degree: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.degree is not None:
            checked_count(self.degree, "degree", most=_MAX_DEGREE)

    def __repr__(self) -> str:
        return f"ChaosProfile(degree={self.degree}, useGradients={self.useGradients})"

    def check_dimension(self, dimension: int) -> None:
        size = 0 if self.degree is None else LegendreBasis(dimension, int(self.degree)).size
        if size > _MAX_TERMS:
            raise ValueError(
                f"A chaos of degree {self.degree} in {dimension} features has {size} terms; "
                f"the limit is {_MAX_TERMS}."
            )

    def _fit_output(self, data: Observations) -> FittedProfile:
        boxed = _in_unit_box(data)
        weights = _slope_weights(boxed)
        if not (weights and self.useGradients):
            weights.append(0.0)
        # With few runs for each feature, even the linear terms need shrinking.
        is_crowded = data.points.shape[1] > len(data) / 3
        dampings = [_DAMPING, 3.0, 10.0] if is_crowded else [_DAMPING]
        choices = [self._choose(boxed, _Weighting(*pair)) for pair in product(weights, dampings)]
        return _least_squares(boxed, min(choices, key=attrgetter("error")))

    def _choose(self, data: Observations, weighting: _Weighting) -> _Choice:
        sample = weighting.used(data).thinned(_SELECTION_SIZE, 150)
        degrees = self._degrees(sample)
        errors = _held_out_errors(sample, degrees, weighting)
        # Of the degrees that are about as good, the lowest strays least beyond the runs.
        best = int(np.argmax(errors <= 1.05 * errors.min() + 1e-22))
        return _Choice(errors[best], degrees[best], weighting)

    def _degrees(self, data: Observations) -> list[int]:
        dimension = data.points.shape[1]
        if self.degree is None:
            limit = min(_CHOSEN_TERMS, 3 * data.size)
            higher = range(2, _MAX_DEGREE + 1)
            return [
                1,
                *(degree for degree in higher if LegendreBasis(dimension, degree).size <= limit),
            ]
        self.check_dimension(dimension)
        return [int(self.degree)]


def _in_unit_box(data: Observations) -> Observations:
    low, high = data.points.min(axis=0), data.points.max(axis=0)
    middle, half = (low + high) / 2, np.where(high - low > 1e-3, (high - low) / 2, 1.0)
    return replace(
        data,
        points=(data.points - middle) / half,
        frames=data.frames / half,
        centre=data.centre + data.spread * middle,
        spread=data.spread * half,
    )


def _slope_weights(data: Observations) -> list[float]:
    if not data.slopes.size:
        return []
    size = np.sqrt(np.mean(np.sum(data.slopes**2, axis=0))) or 1.0
    return [weight / size for weight in _SLOPE_WEIGHTS]


def _weighted_rows(data: Observations, basis: LegendreBasis, slope_weight: float) -> Array:
    """The equations of each run, as (n, 1 + r, K + 1) with the target in the last column."""
    r, g = data.slopes.shape
    rows = np.zeros((len(data), 1 + r, basis.size + 1))
    rows[:, 0, :-1], rows[:, 0, -1] = basis.values(data.points).T, data.values
    if r:
        rows[:g, 1:, :-1] = basis.slopes(data.points[:g], slope_weight * data.frames).swapaxes(0, 1)
        rows[:g, 1:, -1] = slope_weight * data.slopes.T
    return rows * np.sqrt(data.weights)[:, None, None]


def _held_out_errors(data: Observations, degrees: list[int], weighting: _Weighting) -> Array:
    """For each degree, the corrected mean squared error on values with their whole run left out.

    The bases are nested, so one QR factorisation serves them all.
    """
    dimension = data.points.shape[1]
    basis = LegendreBasis(dimension, degrees[-1])
    rows = _weighted_rows(data, basis, weighting.slopes)
    system = np.vstack([rows.reshape(-1, basis.size + 1), weighting.penalty_rows(basis)])
    modes = qr(system[:, :-1], mode="economic", check_finite=False)[0]
    amounts = system[:, -1] @ modes
    modes = modes[: -basis.size].reshape(*rows.shape[:2], -1)
    residuals, slack = rows[..., -1], np.eye(rows.shape[1]) * (1 + 1e-13)
    errors, start, freedom = [], 0, data.size
    for degree in degrees:
        stop = LegendreBasis(dimension, degree).size
        added = modes[..., start:stop]
        residuals, slack = residuals - added @ amounts[start:stop], slack - added @ added.mT
        freedom -= np.sum(added**2)
        gains = np.linalg.inv(slack)[:, 0]
        error = np.mean(np.vecdot(gains, residuals) ** 2) * data.size / max(freedom, 1)
        # A run that alone decides a term has a residual of pure rounding, which proves nothing.
        errors.append(error if np.abs(gains).max() < 1e11 else np.inf)
        start = stop
    return np.array(errors)


def _least_squares(data: Observations, choice: _Choice) -> ChaosFit:
    """Fit all the runs, by a QR factorisation that takes them in by chunks."""
    basis = LegendreBasis(data.points.shape[1], choice.degree)
    data, triangle = choice.weighting.used(data), choice.weighting.penalty_rows(basis)
    for chunk in chunks(len(data), (1 + len(data.slopes)) * basis.size):
        rows = _weighted_rows(
            data.take(np.arange(len(data))[chunk]), basis, choice.weighting.slopes
        )
        system = np.vstack([triangle, rows.reshape(-1, basis.size + 1)])
        triangle = qr(system, mode="raw", check_finite=False)[1]
    inverse = solve_triangular(triangle[:-1, :-1], np.eye(basis.size))
    coefficients = data.deviation * solve_triangular(triangle[:-1, :-1], triangle[:-1, -1])
    coefficients[0] += data.mean
    noise = data.deviation**2 * (max(choice.error, 1e-32) if choice.error < np.inf else 1.0)
    return ChaosFit(
        choice.degree,
        data.centre,
        data.spread,
        coefficients,
        np.sqrt(noise) * inverse,
        noise,
        bool(data.slopes.size),
        data.centre + data.spread * data.points,
        data.mean + data.deviation * data.values,
    )
