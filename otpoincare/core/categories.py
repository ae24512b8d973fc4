"""Inputs whose levels have no order."""

from dataclasses import dataclass

from otpoincare.core.arrays import Array
from otpoincare.core.record import Record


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
