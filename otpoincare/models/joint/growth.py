"""Growth of each feature's index set toward the terms that would cut the residual most."""

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.features.polynomial.margin import Margin, largest
from otpoincare.models.joint.estimate import Estimate
from otpoincare.models.joint.feature_prior import FeaturePrior
from otpoincare.models.joint.linearisation import Linearisation
from otpoincare.models.joint.unknowns import Terms
from otpoincare.poincare.tabulation import Tabulation

#: About this share of a new term is not already explained by the terms in use.
_NOVELTY = 0.3
#: A new term may turn out this many times larger than the trend expects, in variance.
_TREND_SLACK = 30.0
#: The weight of what the trend expects of a term, beside what the residual says of it.
_TREND_WEIGHT = 4.0
_LEAST_GAIN = 0.5
_LEAST_USE = 0.03
_LEAST_ADDED = 30


def grown_terms(
    terms: Terms, counts: Array, prior: FeaturePrior, estimate: Estimate, growth: Mask, limit: int
) -> Terms:
    """The terms with promising neighbours added and idle ones dropped, `limit` at most."""
    margin = Margin.around(terms.basis, terms.matrix(), estimate.slopes, _likely_misses(estimate))

    model, tabulation = Linearisation(estimate), Tabulation.build(margin.pool, estimate.runs)
    correlations = model.correlations(tabulation)
    curvatures = _NOVELTY * model.curvatures(tabulation)
    expected = prior.trend(margin.pool)
    guesses = correlations / (curvatures + 1 / (_TREND_SLACK * expected))
    gains = correlations * guesses + _TREND_WEIGHT * np.log1p(curvatures * expected)
    # A feature gains no term that it has, and none in an input that is closed to it.
    gains[margin.places, terms.owners] = 0.0
    gains[(margin.pool.exponents > 0) @ ~growth.T] = 0.0

    best = largest(gains, min(max(_LEAST_ADDED, len(terms)), limit // 3), _LEAST_GAIN)
    added, owners = np.unravel_index(best, gains.shape)
    kept = _worth_keeping(terms, counts, limit - len(added))
    merged = Terms(
        margin.grown(kept, added),
        np.concatenate([terms.owners[kept], owners]),
        np.concatenate([terms.coefficients[kept], np.zeros(len(added))]),
        np.concatenate([terms.variances[kept], (expected + guesses**2)[added, owners]]),
    )
    return merged.take(np.argsort(merged.owners, kind="stable"))


def _likely_misses(estimate: Estimate) -> Array:
    """The residuals of the gradients. An unknown one is in proportion to the model's derivative."""
    runs, residuals = estimate.runs, estimate.gradient_residuals
    if runs.is_known.all():
        return residuals
    own = estimate.slopes @ estimate.features.jacobians
    share = np.linalg.norm(residuals) / (np.linalg.norm(runs.gradients) or 1.0)
    return np.where(runs.is_known, residuals, (share or 1.0) * own)


def _worth_keeping(terms: Terms, counts: Array, limit: int) -> Indices:
    """The terms that stand out of their posterior deviation, or that the runs determine."""
    scores = terms.coefficients**2 / (terms.variances * np.maximum(1 - counts, 1e-15)) + counts
    for span in terms.spans:
        scores[span.start + scores[span].argmax()] = np.inf
    return np.sort(largest(scores, limit, _LEAST_USE))
