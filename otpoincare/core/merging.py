"""Runs in an order of their own, so that the user's order and repetitions change nothing."""

from dataclasses import replace

import numpy as np

from otpoincare.core.arrays import Indices
from otpoincare.core.folds import location_keys
from otpoincare.core.runs import Runs


def merged(runs: Runs) -> tuple[Runs, Indices]:
    """Sorted runs where identical ones are a single heavier one, and where each given run went."""
    order = np.lexsort((*runs.values.T, *runs.points.T, location_keys(runs.points)))
    runs = runs.take(order)
    is_new = np.arange(len(runs)) == 0
    for field in (runs.points, runs.values, runs.gradients):
        is_new[1:] |= (field[1:] != field[:-1]).reshape(len(runs) - 1, field[0].size).any(axis=1)
    groups = np.cumsum(is_new) - 1
    places = np.empty_like(order)
    places[order] = groups
    weights = np.bincount(groups, runs.weights)
    return replace(runs.take(is_new), weights=weights / weights.mean()), places
