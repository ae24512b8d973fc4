"""The sparsity prior on the coefficients of g."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import Basis
from otpoincare.models.joint.trend import fit_trend
from otpoincare.models.joint.unknowns import Terms

#: The trend is worth this many observations of each variance.
_TIE = 2.0
#: Prior precisions of the trend's weights: its level, its first traits, and all the others.
_LEVEL_PRECISION, _MAIN_PRECISION, _OTHER_PRECISION = 1e-4, 0.02, 0.15


@dataclass(frozen=True)
class FeaturePrior:
    """For each feature, the weights (m, T + 1) of a log-linear trend in the terms' traits."""

    weights: Array | None = None

    def trend(self, basis: Basis) -> Array:
        """The variance that each feature expects of each term, (K, m)."""
        assert self.weights is not None
        return np.exp(np.clip(_regressors(basis) @ self.weights.T, -200.0, 50.0))

    def updated(self, terms: Terms, counts: Array) -> tuple[Self, Array]:
        """The prior that suits the posterior, and each coefficient's new variance."""
        regressors = _regressors(terms.basis)
        precisions = np.full(regressors.shape[1], _OTHER_PRECISION)
        precisions[0], precisions[1:4] = _LEVEL_PRECISION, _MAIN_PRECISION
        squares = terms.coefficients**2
        weights = []
        for feature, span in enumerate(terms.spans):
            traits = regressors[span]
            if self.weights is None:
                sizes = np.log(squares[span] + (1 - counts[span]) * terms.variances[span] + 1e-100)
                start = np.linalg.solve(
                    traits.T @ traits + np.diag(10 * precisions), sizes @ traits
                )
            else:
                start = self.weights[feature]
            weights.append(fit_trend(traits, squares[span], counts[span], start, precisions, _TIE))
        prior = type(self)(np.array(weights))
        trend = prior.trend(terms.basis)[np.arange(len(terms)), terms.owners]
        return prior, (squares + _TIE * trend) / (counts + _TIE)


def _regressors(basis: Basis) -> Array:
    return np.column_stack([np.ones(len(basis)), basis.traits()])
