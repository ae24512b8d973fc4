"""A user's own polynomial families, as recurrences in the standard coordinates."""

from dataclasses import replace

import numpy as np
import openturns as ot

from otpoincare.laws.marginals import standard_marginal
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
    recurrences = Recurrences.joined([_recurrences(family) for family in families])
    limits = np.minimum(like.degree_limits, recurrences.degree_limits).clip(max=degree)
    return replace(
        recurrences.moved(like.centres[0], like.spreads[0]),
        degree_limits=limits,
        owners=like.owners,
    )


def _recurrences(family: ot.OrthogonalUniVariatePolynomialFamily) -> Recurrences:
    """A family that OpenTURNS might integrate numerically is built again from its law."""
    if family.getImplementation().getClassName() in _CLOSED_FORMS:
        return Recurrences.of_family(family, MAX_DEGREE)
    return standard_marginal(family.getMeasure()).recurrences
