"""First features from the values alone: a sparse polynomial of the output, or of a warp of it."""

from collections.abc import Iterator
from math import lgamma

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisExpansion
from otpoincare.features.space import FeatureTask
from otpoincare.numerics.polynomials.index_sets import likely_set
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.subset_search import best_subset

_MAX_RUNS, _DICTIONARY_SIZE = 300, 3_000
#: The terms of the quick searches that choose a warp, and of the last one.
_TRIAL_TERMS, _MOST_TERMS = 35, 150
#: The runs, summed over the subsets that are followed at a time. Few runs need the wider search.
_BEAM_RUNS = 500
#: The logarithm of the ratio between the slopes of a warp at the two ends of the values.
_SKEW = 3.0


def sparse_start(task: FeatureTask) -> tuple[BasisExpansion, float] | None:
    """One feature for one output, and the cost of its search. The profile is to undo any warp."""
    runs = task.runs.thinned(_MAX_RUNS)
    values, roots = runs.values[:, 0], np.sqrt(runs.weights / runs.weights.sum())
    if task.dimension > 1 or runs.output_dimension > 1 or not np.ptp(values):
        return None
    exponents, odds = likely_set(runs.dimension, _DICTIONARY_SIZE)
    is_allowed = (exponents <= task.recurrences.degree_limits).all(axis=1)
    basis, odds = PolynomialBasis(task.recurrences, exponents[is_allowed]), odds[is_allowed]
    if not len(basis):
        return None

    def centred(rows: Array) -> Array:
        return (rows - (rows @ roots**2)[..., None]) * roots

    table = centred(basis.values(runs.points))
    if not task.is_affine:
        warps = [centred(warp) for warp in _warps(values)]
        targets = min(warps, key=lambda warp: best_subset(table, warp, odds, 1, _TRIAL_TERMS).cost)
    else:
        targets = centred(values)
    terms = best_subset(table, targets, odds, _BEAM_RUNS // max(len(runs), 50), _MOST_TERMS).terms
    if not len(terms):
        return None
    coefficients = np.linalg.lstsq(table[terms].T, targets)[0] / np.sqrt(targets @ targets)
    cost = -2 * (odds[terms].sum() + lgamma(len(terms) + 1))
    return BasisExpansion(basis.take(terms), coefficients[:, None]), float(cost)


def _warps(values: Array) -> Iterator[Array]:
    """The values, and logarithms from several origins. All have slopes of geometric mean 1."""
    yield values
    low, high = values.min(), values.max()
    margin = (high - low) / np.expm1(_SKEW)
    for origin in (low - margin, high + margin, *[0.0] * bool(low > 0 or high < 0)):
        logarithms = np.log(np.abs(values - origin))
        yield logarithms * np.exp(logarithms.mean())
