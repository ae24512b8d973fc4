"""Weighted optimal designs, in the style of ``ot.WeightedExperiment``."""

from abc import ABC, abstractmethod
from math import comb
from typing import Any

import openturns as ot

from otpoincare.api.feature_result import PoincareFeatureResult
from otpoincare.api.functions import labelled_sample
from otpoincare.api.sources import copied_distribution
from otpoincare.core.arrays import Array
from otpoincare.core.counts import checked_count
from otpoincare.core.limits import check_sample
from otpoincare.core.threads import one_blas_thread
from otpoincare.design import christoffel
from otpoincare.design.pool import POOL_COPIES, draw_pool, resample
from otpoincare.features.polynomial.polynomial_space import PolynomialFeatures
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.numerics.polynomials.index_sets import check_hyperbolic_size, hyperbolic_set
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import MAX_DEGREE

#: A pool cannot tell the Gram matrix of more polynomials in the features than this.
_MAX_PROFILE_TERMS = 2_000
_USUAL_PROFILE_DEGREE = 8


class _WeightedDesign(ABC):
    """Points drawn from the law times a density, and weighted by its inverse."""

    def __init__(self, distribution: Any, size: int) -> None:
        if distribution is None:
            raise TypeError("distribution must be an ot.Distribution to draw runs from, got None.")
        self._distribution: ot.Distribution = copied_distribution(distribution)
        self.setSize(size)

    def setSize(self, size: int) -> None:
        """Set the number of points."""
        size = checked_count(size, "size")
        check_sample(size, self._distribution.getDimension(), copies=POOL_COPIES)
        self._size = size

    def getSize(self) -> int:
        """Return the number of points."""
        return self._size

    def getDistribution(self) -> ot.Distribution:
        """Return the law that the weighted points stand for."""
        return ot.Distribution(self._distribution)

    def generate(self) -> ot.Sample:
        """Return new points. Without their weights, they do not follow the law."""
        return self.generateWithWeights()[0]

    def generateWithWeights(self) -> tuple[ot.Sample, ot.Point]:
        """Return new distinct points, and weights for ``setWeights``.

        A weighted sum over the points is an unbiased estimate of a mean under the law. So the
        weights sum to 1 on average.
        """
        pool = draw_pool(self._distribution, self._size)
        with one_blas_thread():
            rows, weights = resample(*self._survey(pool), self._size)
        names = self._distribution.getDescription()
        return labelled_sample(pool[rows], names), ot.Point(weights.tolist())

    @abstractmethod
    def _survey(self, pool: Array) -> tuple[Array, Array]:
        """The density at physical points, up to a factor, and the places to spread them in."""


class FeatureExperiment(_WeightedDesign):
    """The optimal design for polynomial features g = GᵀΦ.

    Its density with respect to the law is trace(R⁻¹∇Φᵀ∇Φ)/K, where R = E[∇Φᵀ∇Φ].

    Parameters
    ----------
    distribution : ot.Distribution
        With or without a copula.
    size : int
    degree, quasiNorm : optional
        Those of :class:`PolynomialFeatures`.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> inputs, weights = otp.FeatureExperiment(ot.Normal(3), 50).generateWithWeights()
    >>> inputs.getSize(), round(sum(weights), 1)
    (50, 1.0)
    """

    def __init__(
        self, distribution: ot.Distribution, size: int, degree: int = 3, quasiNorm: float = 1.0
    ) -> None:
        super().__init__(distribution, size)
        space = PolynomialFeatures(_checked_degree(degree), quasiNorm)
        self._shape = self._distribution.getDimension(), int(degree), float(space.quasiNorm or 1)
        check_hyperbolic_size(*self._shape)

    def _survey(self, pool: Array) -> tuple[Array, Array]:
        coordinates = standard_coordinates(self._distribution, pool)
        basis = PolynomialBasis.within_limits(coordinates.recurrences, hyperbolic_set(*self._shape))
        points = coordinates.values(pool)
        return christoffel.gradient_densities(basis, points), points


class ProfileExperiment(_WeightedDesign):
    """The optimal design for the profile f, once the features g are known.

    Its density is the inverse Christoffel function of the polynomials in Z = g(X).

    Parameters
    ----------
    result : PoincareFeatureResult or PoincareResult
        It gives g and the law of the inputs.
    size : int
    degree : int, optional
        The total degree in Z. By default the highest, from 1 to 8, with two points for each term.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> law = ot.Normal(2)
    >>> algo = otp.PoincareFeatureAlgorithm(law.getSample(10), [[3.0, 4.0]] * 10, law)
    >>> algo.run()
    >>> inputs = otp.ProfileExperiment(algo.getResult(), 20).generate()
    >>> algo.getResult().getFeatureMap()(inputs).computeStandardDeviation()[0] > 1.5
    True
    """

    def __init__(self, result: PoincareFeatureResult, size: int, degree: int | None = None) -> None:
        if not isinstance(result, PoincareFeatureResult):
            raise TypeError(
                "result must be a PoincareResult or a PoincareFeatureResult, "
                f"got {type(result).__name__}."
            )
        super().__init__(result.getDistribution(), size)
        self._distribution.setDescription(result.getInputSample().getDescription())
        self._reduction = result._reduction
        self._degree = None if degree is None else _checked_degree(degree)
        if self._term_count(self._degree or 1) > _MAX_PROFILE_TERMS:
            raise ValueError(
                f"degree {self._degree or 1} in {self._reduction.dimension} features gives "
                f"{self._term_count(self._degree or 1):,} terms. "
                f"The limit is {_MAX_PROFILE_TERMS:,}."
            )

    def _term_count(self, degree: int) -> int:
        return comb(self._reduction.dimension + degree, degree)

    def _survey(self, pool: Array) -> tuple[Array, Array]:
        most = min(self._size / 2, _MAX_PROFILE_TERMS)
        fitting = [k for k in range(1, _USUAL_PROFILE_DEGREE + 1) if self._term_count(k) <= most]
        features = self._reduction.feature_map.values(pool)
        degree = self._degree or max(fitting, default=1)
        return christoffel.profile_densities(features, degree), features


class CompositionExperiment(_WeightedDesign):
    """The optimal design for the profile f, before the features g are known.

    Every polynomial f∘g lies in the polynomials of the inputs whose total degree is the product
    of the degrees of f and g. The density is the inverse Christoffel function of that space. Its
    terms are never listed, so their number does not matter.

    Parameters
    ----------
    distribution : ot.Distribution
        With a copula the weights stay unbiased, but the density is that of independent inputs.
    size : int
    degree : int, optional
        The total degree of f∘g.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> distribution = ot.JointDistribution([ot.Uniform(-1.0, 1.0)] * 4)
    >>> inputs = otp.CompositionExperiment(distribution, 100).generate()
    >>> min(inputs.computeVariance()) > 1 / 3
    True
    """

    def __init__(self, distribution: ot.Distribution, size: int, degree: int = 6) -> None:
        super().__init__(distribution, size)
        self._degree = _checked_degree(degree)

    def _survey(self, pool: Array) -> tuple[Array, Array]:
        coordinates = standard_coordinates(self._distribution, pool)
        points = coordinates.values(pool)
        recurrences = coordinates.recurrences
        return christoffel.total_degree_densities(recurrences, self._degree, points), points


def _checked_degree(degree: Any) -> int:
    if checked_count(degree, "degree") > MAX_DEGREE:
        raise ValueError(f"degree must be from 1 to {MAX_DEGREE}, got {degree}.")
    return int(degree)
