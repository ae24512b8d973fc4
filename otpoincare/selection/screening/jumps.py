"""Columns of the gradients that miss how the values change, through a fault or through jumps.

The exact gradient of a model with jumps is right at every run and misleading between them. Such a
column is set aside, so that the values alone speak for its input. A fault is refused.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from otpoincare.core.arrays import Array, Mask
from otpoincare.core.runs import Runs
from otpoincare.data.consistency import Mismatch, find_mismatches
from otpoincare.profiles.kernel.kernels import squared_distances
from otpoincare.selection.screening.factors import with_free_factors
from otpoincare.selection.screening.pilot import LEAST_RUNS, MAX_RUNS, Excerpt, Pilot

#: A smooth function's values are predicted within this multiple of the error on its gradient.
_SMOOTH_RATIO = 1.0
#: A staircase leaves more than this share of the misfit that it causes, up to some 300 steps.
_FINEST_STAIRS = 0.003
#: The runs in the test of independence, and its chance of accusing some idle input.
_TESTED_RUNS, _LEVEL = 200, 0.002


def check_gradients(runs: Runs, input_names: Sequence[str], output_names: Sequence[str]) -> Mask:
    """Refuse gradients with a clear fault. Return the columns (q, d) that jumps may explain."""
    is_doubtful = np.zeros(runs.gradients.shape[1:], bool)
    for mismatch in find_mismatches(runs, input_names, output_names):
        output = mismatch.output
        is_changed = (mismatch.gradients != runs.gradients[:, output]) & runs.known_of(output)
        is_accused = is_changed.any(axis=0)
        if not mismatch.may_be_jumps or _is_smooth(runs, mismatch, is_accused):
            raise ValueError(
                f"gradientSample contradicts the values of {output_names[output]}: "
                f"{mismatch.cause}. As given, the gradients miss the changes between runs by "
                f"{mismatch.given:.0%}; so corrected, by {mismatch.left:.0%}. Put NaN in place of "
                "a derivative that is not known. If the gradients are right all the same, call "
                "setCheckGradients(False)."
            )
        is_doubtful[output] = is_accused
    return is_doubtful


def active_blank_columns(runs: Runs, output: int) -> Mask:
    """The inputs (d,) of standard runs on which the values depend, though the derivative is zero.

    Kriging is fitted without those inputs. If they are idle, its residuals are independent of them.
    """
    is_blank = runs.blank_columns(output) & (np.ptp(runs.points, axis=0) > 1e-6)
    if not is_blank.any():
        return is_blank
    runs = runs.take(runs.distinct_rows(np.ones(len(runs), bool), _TESTED_RUNS))
    others = Excerpt.build(
        replace(runs, points=runs.points * ~is_blank), np.arange(len(runs)), output
    )
    if len(runs) < LEAST_RUNS or np.ptp(others.values) <= 1:
        return np.zeros_like(is_blank)
    if not len(others.inputs):
        return is_blank
    pilot = Pilot.fit(others)
    values, gradients = pilot.residuals(others)
    # An input may shift the values, or change how the output depends on the other inputs.
    scaled = others.points / np.sqrt(len(others.inputs))
    nearness = np.exp(-squared_distances(scaled, scaled) / 2)
    slopes = gradients if gradients.any() else values[:, None]
    products = _centred(np.stack([np.outer(values, values), nearness * (slopes @ slopes.T)]))
    chances = np.ones(len(is_blank))
    chances[is_blank] = [_independence(products, column) for column in runs.points[:, is_blank].T]
    return chances < _LEVEL / is_blank.sum()


def _is_smooth(runs: Runs, mismatch: Mismatch, is_accused: Mask) -> bool:
    """Whether kriging with the mended gradients leaves too little of the values for any jump."""
    # Stairs in step with a grid leave its runs on a smooth curve.
    if all(map(_is_grid, runs.points[:, is_accused].T)):
        return False
    output = mismatch.output
    is_blank = runs.blank_columns(output)
    mended = replace(runs.of_output(output), gradients=mismatch.gradients[:, None])
    mended = mended.without_derivatives(is_blank | ~runs.known_of(output)[:, None])
    excerpt = Excerpt.build(mended, runs.distinct_rows(runs.has_gradient, MAX_RUNS), 0)
    pilot = Pilot.fit(excerpt)
    limit = _FINEST_STAIRS * mismatch.given
    # A blank column gives no derivative whose error could vouch for the values.
    if not (is_accused & is_blank).any():
        # Pairs of runs give the factors only roughly, which would leave a misfit of its own.
        pilot = with_free_factors(pilot)
        slope_misses = pilot.residuals(pilot.excerpt)[1]
        limit = max(limit, _SMOOTH_RATIO * np.median(np.linalg.norm(slope_misses, axis=1)))
    return bool(np.median(np.abs(pilot.value_residuals)) < limit)


def _is_grid(column: Array) -> bool:
    gaps = np.diff(np.unique(column))
    return bool(len(gaps) and np.ptp(gaps) < 0.01 * gaps.mean())


def _independence(products: Array, column: Array) -> float:
    """The least p-value of the correlation between an input's kernel and some others (k, n, n).

    The size times the unbiased correlation, plus 1, has a tail no heavier than a χ² with one degree
    of freedom (Shen and Vogelstein, "The chi-square test of distance correlation").
    """
    # The exponential kernel is rough, as the function of a step is.
    kernel = _centred(np.exp(-np.abs(column[:, None] - column) / (column.std() or 1.0)))
    correlations = np.tensordot(products, kernel)
    return float(chdtrc(1, max(len(column) * correlations.max() + 1, 0.0)))


def _centred(kernels: Array) -> Array:
    """With zeros on the diagonal, rows that sum to zero, and a unit norm."""
    size = kernels.shape[-1]
    off_diagonal = 1 - np.eye(size)
    means = (kernels * off_diagonal).sum(axis=-1, keepdims=True) / (size - 2)
    total = means.sum(axis=-2, keepdims=True) / (size - 1)
    kernels = (kernels - means - means.mT + total) * off_diagonal
    return kernels / (np.linalg.norm(kernels, axis=(-2, -1), keepdims=True) + 1e-300)
