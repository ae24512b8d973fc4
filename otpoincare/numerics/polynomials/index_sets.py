"""Sets of multi-indices, as arrays of exponents (K, d) without the zero index."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, combinations_with_replacement, product

import numpy as np
from numpy.typing import NDArray

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.limits import check_terms

Exponents = NDArray[np.uint8]

_SLACK = 1e-9
#: A likely term has at most so many inputs, and a degree that exceeds their number by less than so.
_MOST_INPUTS, _MOST_EXCESS = 6, 12
#: What each input, and each further degree, takes off the logarithm of a class's probability.
_INPUT_COST, _DEGREE_COST = 0.7, 0.5


def hyperbolic_size(dimension: int, degree: int, quasi_norm: float) -> int:
    """How many α ≠ 0 have ‖α‖_p ≤ degree, counted without listing them."""
    if quasi_norm == 1:
        return math.comb(dimension + degree, degree) - 1

    def count(inputs: int, largest: int, budget: float) -> int:
        if largest == 1:
            return sum(math.comb(inputs, ones) for ones in range(int(budget) + 1))
        cost = largest**quasi_norm
        return sum(
            math.comb(inputs, repeats)
            * count(inputs - repeats, largest - 1, budget - repeats * cost)
            for repeats in range(min(int(budget / cost), inputs) + 1)
        )

    return count(dimension, degree, degree**quasi_norm + _SLACK) - 1


def check_hyperbolic_size(dimension: int, degree: int, quasi_norm: float) -> None:
    subject = f"The basis of degree {degree} and quasi-norm {quasi_norm:g} in {dimension} inputs"
    check_terms(hyperbolic_size(dimension, degree, quasi_norm), subject)


@lru_cache(maxsize=32)
def hyperbolic_set(dimension: int, degree: int, quasi_norm: float) -> Exponents:
    """Every α ≠ 0 with ‖α‖_p ≤ degree, by rising total degree. The array is read-only."""
    check_hyperbolic_size(dimension, degree, quasi_norm)
    patterns = sorted(_patterns(degree**quasi_norm + _SLACK, quasi_norm, dimension), key=sum)
    exponents = np.concatenate([_placed(pattern, dimension) for pattern in patterns])
    exponents.flags.writeable = False
    return exponents


def additive_set(dimension: int, degree: int) -> Exponents:
    """The powers of each input alone, by rising degree."""
    powers = np.arange(1, degree + 1, dtype=np.uint8)
    return np.kron(powers[:, None], np.eye(dimension, dtype=np.uint8))


@lru_cache(maxsize=8)
def likely_set(dimension: int, size: int) -> tuple[Exponents, Array]:
    """At most `size` multi-indices, and the logarithm of a prior probability for each.

    The terms with the same number of inputs and the same degree share one probability, which falls
    with both. The likeliest such classes are taken whole. The arrays are read-only.
    """
    classes = []
    for order, excess in product(range(1, min(dimension, _MOST_INPUTS) + 1), range(_MOST_EXCESS)):
        members = math.comb(dimension, order) * math.comb(excess + order - 1, excess)
        cost = math.log(members) + _INPUT_COST * order + _DEGREE_COST * excess
        classes.append((cost, order, excess, members))
    blocks = [np.empty((0, dimension), np.uint8)]
    costs: list[float] = []
    for cost, order, excess, members in sorted(classes):
        if len(costs) + members <= size:
            for raised in combinations_with_replacement(range(order), excess):
                pattern = np.bincount([*range(order), *raised])
                blocks.append(_placed(tuple(pattern), dimension))
            costs += [cost] * members
    exponents, odds = np.concatenate(blocks), -np.array(costs)
    odds -= np.logaddexp.reduce(odds)
    exponents.flags.writeable = odds.flags.writeable = False
    return exponents, odds


def distinct_rows(exponents: Exponents) -> tuple[Indices, Indices]:
    """Where each distinct multi-index first stands, and which of these each row is."""
    keys = np.ascontiguousarray(exponents).view(f"V{exponents.shape[1]}").ravel()
    _, firsts, labels = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, labels


def _placed(pattern: tuple[int, ...], dimension: int) -> Exponents:
    """The multi-indices whose positive exponents are these, in this order."""
    inputs = np.array(list(combinations(range(dimension), len(pattern))))
    block = np.zeros((len(inputs), dimension), np.uint8)
    np.put_along_axis(block, inputs, np.array(pattern), axis=1)
    return block


def _patterns(budget: float, quasi_norm: float, slots: int) -> Iterator[tuple[int, ...]]:
    """The sequences of at most `slots` positive exponents whose p-th powers fit the budget."""
    exponent = 1
    while slots and exponent**quasi_norm <= budget:
        yield (exponent,)
        for rest in _patterns(budget - exponent**quasi_norm, quasi_norm, slots - 1):
            yield (exponent, *rest)
        exponent += 1
