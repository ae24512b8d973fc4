"""Runs in an order of their own, so that the user's order and repetitions change nothing."""

from dataclasses import replace

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.folds import location_keys
from otpoincare.core.runs import Runs


def merged(runs: Runs) -> tuple[Runs, Indices]:
    """Sorted runs where identical ones are a single heavier one, and where each given run went."""
    rows, places = find_repeats(runs.points, runs.values, runs.gradients, runs.is_known)
    weights = np.bincount(places, runs.weights)
    return replace(runs.take(rows), weights=weights / weights.mean()), places


def find_repeats(points: Array, values: Array, *details: Array | Mask) -> tuple[Indices, Indices]:
    """The rows of the distinct runs, sorted by location, and which of these each run is.

    Runs with the same point and values stay apart if their `details` differ.
    """
    order = np.lexsort((*values.T, *points.T, location_keys(points)))
    is_new = np.arange(len(order)) == 0
    for field in (points, values, *details):
        cells = field[order].reshape(len(order), field[0].size)
        is_new[1:] |= (cells[1:] != cells[:-1]).any(axis=1)
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places
