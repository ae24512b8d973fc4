"""Inputs whose levels have no order."""

from dataclasses import dataclass

from otpoincare.core.arrays import Array
from otpoincare.core.record import Record
from otpoincare.core.rounding import number_text

#: Each level is a coordinate of the fit, and needs runs of its own.
MAX_LEVELS = 100


@dataclass(frozen=True, eq=False)
class Category(Record):
    """A categorical input.

    Attributes
    ----------
    index
        Its place among the inputs.
    codes : (L,)
        The numbers that stand for its levels in samples and in the law, in increasing order.
    labels
        The text of each level, if the user's table held text.
    """

    index: int
    codes: Array
    labels: tuple[str, ...] = ()

    @property
    def texts(self) -> tuple[str, ...]:
        """What to call each level: its label, or else its code."""
        return self.labels or tuple(map(number_text, self.codes))

    def refusal(self, name: str, code: float) -> str:
        """Why a code of the input with this name is refused."""
        levels = list(map(number_text, self.codes))
        if self.labels:
            levels = [f"{x} ({label})" for x, label in zip(levels, self.labels, strict=True)]
        return (
            f"The categorical input {name} must be one of {', '.join(levels)}; "
            f"got {number_text(code)}"
        )
