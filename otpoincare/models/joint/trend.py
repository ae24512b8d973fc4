"""Prior variances of coefficients, learnt from the posterior.

A coefficient θ with prior variance τ and posterior variance s counts as γ = 1 − s/τ observations
of τ (MacKay 1992). The variances scatter around a log-linear trend in the terms' traits, so that
a coefficient that the runs do not determine takes its size from those like it.
"""

import numpy as np

from otpoincare.core.arrays import Array

_NEWTON_STEPS = 4


def fit_trend(
    traits: Array,
    squares: Array,
    counts: Array,
    start: Array,
    precisions: Array,
    tie: float,
) -> Array:
    """The weights w of the most likely trend log τ = traits w.

    Parameters
    ----------
    traits : (K, T)
    squares, counts : (K,)
        θ² and γ.
    start : (T,)
    precisions : (T,)
        Of a centred normal prior on the weights.
    tie
        How many observations the trend is worth for each variance. The fewer, the heavier the
        tails of the coefficients around it.
    """

    def cost(weights: Array) -> tuple[float, Array]:
        logarithms = traits @ weights
        totals = np.logaddexp(logarithms, scaled_squares)
        value = (tie + counts) @ totals - tie * logarithms.sum() + precisions @ weights**2
        return value, np.exp(scaled_squares - totals)

    scaled_squares = np.log(squares / tie + 1e-300)
    weights = start
    value, shares = cost(weights)
    for _ in range(_NEWTON_STEPS):
        gradient = traits.T @ (counts - (tie + counts) * shares) + 2 * precisions * weights
        curvatures = (tie + counts) * shares * (1 - shares) + 0.05 * counts
        hessian = (traits.T * curvatures) @ traits + np.diag(2 * precisions + 1e-6)
        step = -np.linalg.solve(hessian, gradient)
        for length in (1.0, 0.3, 0.1, 0.01):
            trial_value, trial_shares = cost(weights + length * step)
            if trial_value < value:
                weights, value, shares = weights + length * step, trial_value, trial_shares
                break
        else:
            break
    return weights
