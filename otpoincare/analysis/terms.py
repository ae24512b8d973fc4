"""One feature as a sum of terms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from otpoincare.analysis.shares import feature_shares
from otpoincare.core.arrays import Array, Indices
from otpoincare.core.basis import Basis, BasisExpansion
from otpoincare.core.maps import AffineMap, Composition, SideBySide, SmoothMap
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import Recurrences
from otpoincare.selection.study import Reduction


class Term(NamedTuple):
    """One term of a feature.

    Attributes
    ----------
    label : str
        ``P2(a)*P1(b)`` is a product of orthonormal polynomials of degrees 2 and 1 in the standard
        coordinates of a and b, and ``P1(s=2)`` is in the indicator of a level of s. For a feature
        without terms, the name of an input.
    coefficient : float
        NaN for a feature without terms.
    share : float
        Its part of the terms' summed variances or, for a feature without terms, of E‖∇g‖².

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> algo = otp.PoincareFeatureAlgorithm(ot.Normal(2).getSample(10), [[3, 4]] * 10, ot.Normal(2))
    >>> algo.run()
    >>> for term in algo.getResult().getLeadingTerms():
    ...     print(f"{term.coefficient:.1f} {term.label} {term.share:.0%}")
    0.8 P1(X1) 64%
    0.6 P1(X0) 36%
    """

    label: str
    coefficient: float
    share: float


@dataclass(frozen=True)
class Expansion:
    """t ↦ constant + coefficients · Φ(t[columns])."""

    basis: Basis
    coefficients: Array
    columns: Indices
    constant: float = 0.0

    @property
    def is_linear(self) -> bool:
        if not isinstance(self.basis, PolynomialBasis):
            return False
        return bool((self.basis.exponents[self.coefficients != 0].sum(axis=1) == 1).all())

    def ranking(self, points: Array) -> tuple[Indices, Array]:
        """The terms that are not zero, largest first, and their shares of the variance."""
        variances = self.coefficients**2
        if not isinstance(self.basis, PolynomialBasis):  # Those are orthonormal.
            variances = variances * self.basis.values(points[:, self.columns]).var(axis=1)
        order = np.argsort(-variances, kind="stable")
        order = order[self.coefficients[order] != 0]
        return order, variances[order] / (variances.sum() or 1.0)


def leading_terms(reduction: Reduction, feature: int) -> list[Term]:
    """The terms of a feature, largest first; the inputs' shares of E‖∇g‖² if it has none."""
    names, expansion = reduction.campaign.input_names, feature_expansion(reduction, feature)
    if expansion is None:
        shares = feature_shares(reduction)[feature]
        return [Term(names[i], np.nan, float(shares[i])) for i in np.argsort(-shares)]
    names = reduction.coordinates.names(names)
    labels = expansion.basis.labels([names[column] for column in expansion.columns])
    order, shares = expansion.ranking(reduction.standard_runs.thinned(2_000).points)
    return [
        Term(labels[term], float(expansion.coefficients[term]), float(share))
        for term, share in zip(order, shares, strict=True)
    ]


def feature_expansion(reduction: Reduction, feature: int) -> Expansion | None:
    """The feature as an expansion in the standard coordinates, if it is one."""
    columns = np.arange(reduction.coordinates.dimension)
    return _expansion(reduction.features.map, feature, columns, reduction.coordinates.recurrences)


def _expansion(
    features: SmoothMap, feature: int, columns: Indices, recurrences: Recurrences
) -> Expansion | None:
    match features:
        case BasisExpansion(basis, coefficients):
            return Expansion(basis, coefficients[:, feature], columns)
        case AffineMap(matrix, offset):
            means, deviations = recurrences.centres[0, columns], recurrences.spreads[0, columns]
            exponents = np.eye(recurrences.dimension, dtype=np.uint8)[columns]
            return Expansion(
                PolynomialBasis(recurrences, exponents),
                matrix[feature] * deviations,
                np.arange(recurrences.dimension),
                float(offset[feature] + matrix[feature] @ means),
            )
        case Composition(outer, AffineMap() as inner) if _is_selection(inner):
            return _expansion(outer, feature, columns[inner.matrix.argmax(axis=1)], recurrences)
        case SideBySide(parts):
            for part in parts:
                count = part.values(recurrences.centres[:1, columns]).shape[1]
                if feature < count:
                    return _expansion(part, feature, columns, recurrences)
                feature -= count
    return None


def _is_selection(affine: AffineMap) -> bool:
    picks = np.eye(affine.matrix.shape[1])[affine.matrix.argmax(axis=1)]
    return np.array_equal(affine.matrix, picks) and not affine.offset.any()
