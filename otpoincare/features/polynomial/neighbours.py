"""The multi-indices next to a set, among which it may grow."""

from dataclasses import replace

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.numerics.polynomials.index_sets import additive_set, distinct_rows
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis

#: Moves in one input. A step of two crosses the gaps that even and odd functions leave.
_STEPS = np.array([1, 2, -1])
_STEP_ODDS = np.array([1.0, 0.1, 1.0])
_POOL_SIZE = 3_000


def neighbours(basis: PolynomialBasis, sizes: Array, activity: Array) -> PolynomialBasis:
    """The likeliest neighbours of the terms, with the terms themselves and low powers.

    A neighbour is likely when it comes from a term of large size (K,) by a move in an input of
    high activity (d,), more so if the term already depends on that input.
    """
    exponents = basis.exponents
    dimension = exponents.shape[1]
    by_input = np.sqrt(activity / (activity.sum() or 1.0)) + 1e-6
    present = exponents > 0
    odds = (sizes[:, None] * np.where(present, np.sqrt(by_input), by_input))[:, :, None]
    targets = exponents[:, :, None] + _STEPS
    is_valid = (targets >= 0) & (targets <= basis.recurrences.degree_limits[:, None])
    odds = np.where(is_valid, (odds + 1e-300) * _STEP_ODDS, 0.0).ravel()
    count = min(_POOL_SIZE, int(np.count_nonzero(odds)))
    moves = np.argpartition(odds, -count)[len(odds) - count :]
    parents, inputs, _ = np.unravel_index(moves, targets.shape)
    children = exponents[parents]
    children[np.arange(count), inputs] = targets.ravel()[moves]
    powers = PolynomialBasis.within_limits(basis.recurrences, additive_set(dimension, 2))
    pool = np.concatenate([powers.exponents, exponents, children[children.any(axis=1)]])
    return replace(basis, exponents=pool[distinct_rows(pool)[0]])
