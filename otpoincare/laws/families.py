"""A user's own polynomial families, as recurrences in the standard coordinates."""

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.laws.marginals import family_jacobi, moved, standard_marginal
from otpoincare.numerics.polynomials.recurrences import MAX_DEGREE, Recurrences

_CLOSED_FORMS = {
    f"{name}Factory" for name in ("Chebychev", "Hermite", "Jacobi", "Laguerre", "Legendre")
}


def factory_recurrences(
    factory: ot.OrthogonalProductPolynomialFactory, like: Recurrences, degree: int
) -> Recurrences:
    """The families up to a degree, each moved to its coordinate's mean and deviation.

    OpenTURNS' versions differ on the variable that a family takes. Matching moments settles that.
    """
    families = factory.getPolynomialFamilyCollection()
    if len(families) != like.dimension:
        raise ValueError(
            f"factory must have one family for each of the {like.dimension} inputs, "
            f"got {len(families)}."
        )
    jacobis, limits = zip(*map(_recurrence, families), strict=True)
    rows = zip(jacobis, like.centres[0], like.spreads[0], strict=True)
    centres, spreads = np.stack([moved(*row) for row in rows], axis=2)
    return Recurrences(centres, spreads, np.minimum(like.degree_limits, limits).clip(max=degree))


def _recurrence(family: ot.OrthogonalUniVariatePolynomialFamily) -> tuple[Array, int]:
    """The recurrence and its highest degree. A family that OpenTURNS integrates is rebuilt."""
    if family.getImplementation().getClassName() in _CLOSED_FORMS:
        return family_jacobi(family), MAX_DEGREE
    marginal = standard_marginal(family.getMeasure())
    return marginal.jacobi, marginal.degree_limit
