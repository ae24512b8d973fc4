"""The few terms of a large dictionary that explain some values: orthogonal least squares in a beam.

A subset is rated by minus twice its log posterior. Each orthogonal component of the values has a
variance of its own, so a decaying series is followed down to round-off.
"""

from dataclasses import dataclass
from math import lgamma
from typing import NamedTuple, Self

import numpy as np

from otpoincare.core.arrays import Array, Indices

#: At most this share of the values is spent on terms.
_SHARE = 0.7
#: The search ends after this many terms that bring no better subset.
_PATIENCE = 10
#: What a coefficient costs beside the choice of its term, since its size is not known either.
_SIZE_COST = 3.0
#: A term is dependent on those chosen when this share of its squared norm is left.
_DEPENDENT = 1e-6
_ROUND_OFF = 1e-26


class Subset(NamedTuple):
    cost: float
    terms: Indices


@dataclass(frozen=True)
class _Beam:
    """B subsets of k terms each.

    Attributes
    ----------
    terms : (B, k)
    axes : (B, k, n)
        Orthonormal, with the span of the terms.
    residuals : (B, n)
    norms : (B, K)
        The squared norm of every term outside that span.
    costs : (B,)
        Of the terms and their coefficients.
    """

    terms: Indices
    axes: Array
    residuals: Array
    norms: Array
    costs: Array

    def extended(self, table: Array, prices: Array, floors: Array, width: int) -> Self | None:
        """The best distinct subsets with one more term, if any term is left."""
        freedom = table.shape[1] - 2 - self.terms.shape[1]
        squares = np.vecdot(self.residuals, self.residuals)[:, None]
        is_free = self.norms > floors
        gains = (self.residuals @ table.T) ** 2 / np.where(is_free, self.norms, np.inf)
        costs = self.costs[:, None] + prices + np.log(np.maximum(gains, squares / freedom))
        totals = costs + freedom * np.log(np.maximum(squares - gains, 1e-13 * squares))
        totals = np.where(is_free, totals, np.inf).ravel()
        best = np.argpartition(totals, min(4 * width, len(totals) - 1))[: 4 * width]
        best = best[np.argsort(totals[best])][: int(is_free.sum())]
        if not len(best):
            return None
        parents, added = np.divmod(best, len(table))
        terms = np.column_stack([self.terms[parents], added])
        kept = np.sort(np.unique(np.sort(terms), axis=0, return_index=True)[1])[:width]
        parents, added = parents[kept], added[kept]
        axes, new, residuals = self.axes[parents], table[added][:, None], self.residuals[parents]
        for _ in range(2):
            new = new - new @ axes.mT @ axes
        new /= np.linalg.norm(new, axis=2, keepdims=True)
        return type(self)(
            terms[kept],
            np.concatenate([axes, new], axis=1),
            residuals - new[:, 0] * np.vecdot(new[:, 0], residuals)[:, None],
            self.norms[parents] - (new[:, 0] @ table.T) ** 2,
            costs[parents, added],
        )


def best_subset(table: Array, values: Array, odds: Array, width: int, most: int) -> Subset:
    """Search with `width` subsets at a time, of `most` terms at most.

    The table (K, n) and the values (n,) are rid of the constant already. `odds` (K,) holds the
    logarithm of each term's prior probability.
    """
    size, norms = len(values), np.vecdot(table, table)
    floor, prices = _ROUND_OFF * (values @ values), _SIZE_COST - 2 * odds
    beam = _Beam(
        np.empty((1, 0), np.intp), np.empty((1, 0, size)), values[None], norms[None], np.zeros(1)
    )
    best = Subset(np.inf, np.empty(0, np.intp))
    for length in range(1, 1 + int(min(_SHARE * size, size - 3, most))):
        longer = beam.extended(table, prices, _DEPENDENT * norms, width)
        if longer is None:
            break
        beam, freedom = longer, size - 1 - length
        squares = np.vecdot(beam.residuals, beam.residuals)
        # The terms of a subset could have come in any order.
        costs = beam.costs + freedom * np.log((squares + floor) / freedom) - 2 * lgamma(length + 1)
        if costs.min() < best.cost:
            best = Subset(float(costs.min()), beam.terms[costs.argmin()])
        if squares.min() < floor or length == len(best.terms) + _PATIENCE:
            break
    return best
