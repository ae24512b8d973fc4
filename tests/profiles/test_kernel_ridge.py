from dataclasses import replace

import numpy as np
import pytest

from otpoincare.core.folds import assign_folds
from otpoincare.profiles.kernel.kernel_ridge import (
    RATES,
    RIDGES,
    KernelRidgeProfile,
    select_on_values,
)
from otpoincare.profiles.observations import observe


def plain_error(data, rate, ridge):
    """Cross-validation by one bordered solve for each fold."""
    kernel = np.exp(-rate * np.sum((data.points[:, None] - data.points) ** 2, axis=2))
    folds, total = assign_folds(data.points, 10), 0.0
    for fold in range(10):
        kept, left = folds != fold, folds == fold
        system = np.pad(
            kernel[kept][:, kept] + np.diag(ridge / data.weights[kept]), (0, 1), constant_values=1
        )
        system[-1, -1] = 0
        solution = np.linalg.solve(system, np.append(data.values[kept], 0))
        residuals = kernel[left][:, kept] @ solution[:-1] + solution[-1] - data.values[left]
        total += data.weights[left] @ residuals**2
    return total


def test_selection_equals_the_plain_grid_search(make_runs, rng):
    runs = make_runs(23, 2)
    runs = replace(
        runs, values=runs.values + 0.1 * rng.normal(size=(23, 1)), weights=rng.uniform(0.5, 2, 23)
    )
    data = observe(runs, 0, use_slopes=False)
    least = min(plain_error(data, rate, ridge) for rate in RATES for ridge in RIDGES)
    assert plain_error(data, *select_on_values(data)) == pytest.approx(least, rel=1e-6)


def test_an_oscillating_profile_is_within_the_grid(make_runs, error):
    def curve(points):
        return np.sin(8 * points[:, 0]), 8 * np.cos(8 * points)

    assert (
        error(KernelRidgeProfile(useGradients=False).fit(make_runs(150, 1, curve)), 1, curve) < 1e-5
    )
