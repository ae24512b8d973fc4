"""Error against the number of features."""

import numpy as np

from otpoincare.analysis.spectrum import LEADING_COUNT, relative_linear_losses
from otpoincare.core.arrays import Array
from otpoincare.selection.study import Reduction
from otpoincare.selection.validation import Candidate


def errors_by_dimension(reduction: Reduction, candidates: tuple[Candidate, ...]) -> Array:
    """Rows of m, the root of the linear loss, and the least error of a candidate; NaN if none."""
    runs = reduction.standard_runs
    leading = range(1, min(LEADING_COUNT, runs.dimension) + 1)
    tried = {candidate.dimension for candidate in candidates}
    dimensions = np.array(sorted({*leading, *tried, reduction.dimension}))
    losses = np.full(runs.dimension, np.nan)
    if runs.has_gradient.sum() > 1:
        losses = relative_linear_losses(runs, dimensions[-1])
    errors = [
        min((rival.error for rival in candidates if rival.dimension == m), default=np.nan)
        for m in dimensions
    ]
    return np.column_stack([dimensions, np.sqrt(losses[dimensions - 1]), errors])
