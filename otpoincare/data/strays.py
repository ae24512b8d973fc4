"""Columns whose labels match no name. Only their values can show that they are in order."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from otpoincare.core.arrays import Array, Mask

_REMEDY = "Rename the columns, or pass a plain array in the expected order."
#: The bulk of a column lies between these quantiles.
_BULK = (0.1, 0.9)
#: A column is not an input if it juts out of that input's span by this much more than of its own.
_CLEAR_EXCESS = 0.25


def check_order_fits(points: Array, span: Array, assumption: str) -> None:
    """Refuse columns (n, k), if one lies mostly well outside the span (2, k) of its input."""
    is_far = np.abs(points - span.mean(axis=0)) > np.ptp(span, axis=0)
    if (is_far.sum(axis=0) > len(points) / 2).any():
        raise ValueError(f"{assumption} Their values do not fit that order. {_REMEDY}")


def check_order_is_unique(
    points: Array, span: Array, assumption: str, is_possible: Mask | bool = True
) -> None:
    """Refuse columns that would fit their inputs about as well in another order.

    `is_possible` (k, k) may rule out some inputs for each column.
    """
    if not len(points):
        return
    low, high = np.quantile(points, _BULK, axis=0, method="nearest")[:, :, None]
    excess = np.maximum(span[0] - low, high - span[1]).clip(min=0)
    with np.errstate(divide="ignore"):  # Any excess over a constant input is infinite.
        np.divide(excess, np.ptp(span, axis=0), out=excess, where=excess > 0)
    could_be = is_possible & (excess <= excess.diagonal()[:, None] + _CLEAR_EXCESS)
    # Another order is a cycle of columns, each of which could be the input of the next.
    if connected_components(could_be, connection="strong")[0] < len(could_be):
        raise ValueError(f"{assumption} Their values would fit another order too. {_REMEDY}")
