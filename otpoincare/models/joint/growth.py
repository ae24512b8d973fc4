"""Growth of each feature's index set toward the terms that would cut the residual most."""

from dataclasses import replace

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.features.polynomial.neighbours import neighbours
from otpoincare.models.joint.estimate import Estimate
from otpoincare.models.joint.feature_prior import FeaturePrior
from otpoincare.models.joint.linearisation import Linearisation
from otpoincare.models.joint.unknowns import Terms
from otpoincare.numerics.polynomials.index_sets import distinct_rows
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.poincare.tabulation import Tabulation

#: About this share of a new term is not already explained by the terms in use.
_NOVELTY = 0.3
#: A new term may turn out this many times larger than the trend expects, in variance.
_TREND_MARGIN = 30.0
#: The weight of what the trend expects of a term, beside what the residual says of it.
_TREND_WEIGHT = 4.0
_LEAST_GAIN = 0.5
_LEAST_USE = 0.03
_LEAST_ADDED = 30


def grown_terms(
    terms: Terms, counts: Array, prior: FeaturePrior, estimate: Estimate, growth: Mask, limit: int
) -> Terms:
    """The terms with promising neighbours added and idle ones dropped, `limit` at most."""
    basis = terms.basis
    assert isinstance(basis, PolynomialBasis)
    influences = np.sqrt((estimate.slopes**2).sum(axis=(0, 1)))
    sizes = np.abs(terms.coefficients) * influences[terms.owners]
    pool = neighbours(basis, sizes, _activity(estimate))

    model, tabulation = Linearisation(estimate), Tabulation.build(pool, estimate.runs)
    stiffnesses, pulls = _NOVELTY * model.stiffnesses(tabulation), model.pulls(tabulation)
    expected = prior.trend(pool)
    guesses = pulls / (stiffnesses + 1 / (_TREND_MARGIN * expected))
    gains = pulls * guesses + _TREND_WEIGHT * np.log1p(stiffnesses * expected)
    gains[~_is_open(pool, basis, terms.owners, growth)] = 0.0

    count = min(max(_LEAST_ADDED, len(terms)), limit // 3, int((gains > _LEAST_GAIN).sum()))
    chosen, owners = np.unravel_index(np.argsort(-gains, axis=None)[:count], gains.shape)
    kept = _worth_keeping(terms, counts, limit - count)
    merged = Terms(
        replace(basis, exponents=np.concatenate([basis.exponents[kept], pool.exponents[chosen]])),
        np.concatenate([terms.owners[kept], owners]),
        np.concatenate([terms.coefficients[kept], np.zeros(count)]),
        np.concatenate([terms.variances[kept], (expected + guesses**2)[chosen, owners]]),
    )
    return merged.take(np.argsort(merged.owners, kind="stable"))


def _activity(estimate: Estimate) -> Array:
    """Where the residual gradient lies; without gradients, where the model's own does."""
    known = estimate.runs.has_gradient
    return (estimate.gradient_residuals[known if known.any() else ~known] ** 2).sum(axis=(0, 1))


def _is_open(pool: PolynomialBasis, basis: PolynomialBasis, owners: Indices, growth: Mask) -> Mask:
    """Whether each feature may still gain each term of the pool, (C, m)."""
    labels = distinct_rows(np.concatenate([pool.exponents, basis.exponents]))[1]
    is_used = np.zeros((len(labels), len(growth)), bool)
    is_used[labels[len(pool) :], owners] = True
    return ~is_used[labels[: len(pool)]] & ~((pool.exponents > 0) @ ~growth.T)


def _worth_keeping(terms: Terms, counts: Array, limit: int) -> Indices:
    """The terms that stand out of their posterior deviation, or that the runs determine."""
    scores = terms.coefficients**2 / (terms.variances * np.maximum(1 - counts, 1e-15)) + counts
    for span in terms.spans:
        scores[span.start + scores[span].argmax()] = np.inf
    kept = np.argsort(-scores)[:limit]
    return np.sort(kept[scores[kept] > _LEAST_USE])
