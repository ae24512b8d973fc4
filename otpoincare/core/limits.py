"""The largest problems accepted, checked before anything is allocated."""

from otpoincare.core.memory import check_memory

MAX_INPUTS = 5_000
MAX_RUNS = 10_000_000
#: Unknowns of one dense system: basis terms, times features when they are refined together.
MAX_TERMS = 15_000

#: Copies of the points and of the gradients that are held at once, from a model's design to its
#: fit, and by a fit alone. The peaks measured are higher, so nothing that would fit is refused.
STUDY_COPIES, FIT_COPIES = (7, 4), (2, 2)


def check_terms(count: int, subject: str) -> None:
    """Refuse a dense system that is too large, saying what it would need."""
    advice = "Lower the degree or the quasi-norm, or use AdaptivePolynomialFeatures()."
    if count > MAX_TERMS:
        raise ValueError(
            f"{subject} has K = {count:,} terms, and its moment matrix would need "
            f"{8e-9 * count**2:.3g} GB. The limit is {MAX_TERMS:,} terms. {advice}"
        )
    # The matrix and its factor.
    check_memory(16 * count**2, f"{subject} has K = {count:,} terms, which", advice)


def check_sample(
    size: int, dimension: int, outputs: int = 1, copies: tuple[int, int] = (1, 1)
) -> None:
    """Refuse too many runs or inputs, or more `copies` of them than the memory can take."""
    subject = f"{size:,} runs of {dimension:,} inputs"
    if dimension > MAX_INPUTS or size > MAX_RUNS:
        raise ValueError(
            f"{subject} would need at least "
            f"{8e-9 * dimension * (4 * size + 3 * dimension):.3g} GB. The limits are "
            f"{MAX_RUNS:,} runs and {MAX_INPUTS:,} inputs."
        )
    if outputs > 1:
        subject += f" and {outputs:,} outputs"
    check_memory(8 * size * dimension * (copies[0] + copies[1] * outputs), subject)
