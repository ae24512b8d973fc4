"""The layouts in which gradients come."""

from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array, Indices
from otpoincare.data.names import Names, match_derivatives
from otpoincare.data.tables import Table, import_hint


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read the user's gradients as an array (n, q, d)."""

    gradients: Array
    description: str


def count_outputs(table: Table, dimension: int) -> int:
    """The number of outputs that gradients of this shape would have."""
    return max(int(np.prod(table.cells.shape[1:])) // dimension, 1)


def gradient_readings(table: Table, inputs: Names, outputs: Names, order: Indices) -> list[Reading]:
    """Every reading that the shape and the labels leave open.

    `order` holds the column of the user's input sample that each of `inputs` came from.
    """
    named = None
    readings = _shape_readings(table, len(outputs), len(inputs))
    if table.cells.ndim == 2:
        named = match_derivatives(table.columns, inputs, outputs, "gradientSample")
    if named is not None:
        cells = table.cells.take(named, axis=1)
        return [Reading(cells.reshape(readings[0].gradients.shape), "by name")]
    if (order == np.arange(len(inputs))).all():
        return readings
    return [
        Reading(reading.gradients[:, :, columns], f"{reading.description} in the order of {source}")
        for reading in readings
        for columns, source in ((order, "inputSample"), (np.arange(len(order)), "the distribution"))
    ]


def _shape_readings(table: Table, outputs: int, inputs: int) -> list[Reading]:
    cells = table.cells
    shape = cells.shape[1:] or (1,)
    if shape == (outputs * inputs,):
        return [Reading(cells.reshape(len(cells), outputs, inputs), "(n, q*d)")]
    readings = []
    if shape == (inputs, outputs):
        readings.append(Reading(cells.transpose(0, 2, 1), "(n, d, q)"))
    if shape == (outputs, inputs) and not (readings and table.holds_matrices):
        readings.append(Reading(cells, "(n, q, d)"))
    if not readings:
        size = len(cells)
        expected = f"({size}, {outputs * inputs})"
        if outputs > 1:
            expected = f"({size}, {outputs}, {inputs}) or {expected}"
        raise ValueError(
            f"gradientSample must have shape {expected}, for {inputs} input(s) and {outputs} "
            f"output(s); got shape {cells.shape}.{import_hint(cells, outputs * inputs)}"
        )
    return readings
