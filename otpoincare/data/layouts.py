"""The layouts in which gradients come."""

from dataclasses import dataclass

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.data.derivative_labels import match_derivatives
from otpoincare.data.inputs import Inputs
from otpoincare.data.names import Names
from otpoincare.data.tables import Table, import_hint


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read the user's gradients as an array (n, q, d), with NaN where not known."""

    gradients: Array
    description: str
    notes: tuple[str, ...] = ()


def gradient_readings(table: Table, inputs: Inputs, outputs: Names | None) -> list[Reading]:
    """Every reading that the shape and the labels leave open. The outputs may be unknown."""
    size, dimension = inputs.points.shape
    named = table.columns and match_derivatives(table.columns, inputs.spellings, outputs)
    if named:
        gradients = np.full((size, named.output_count, dimension), np.nan)
        gradients[:, named.outputs, named.inputs] = table.cells.reshape(size, -1)
        return [Reading(gradients, "by name", named.notes)]
    count = len(outputs) if outputs else max(table.cells[0].size // dimension, 1)
    readings, unchanged = _shape_readings(table, count, dimension), np.arange(dimension)
    if (inputs.order == unchanged).all():
        return readings
    return [
        Reading(reading.gradients[:, :, columns], f"{reading.description} in the order of {source}")
        for reading in readings
        for columns, source in ((inputs.order, "inputSample"), (unchanged, "the distribution"))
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
        hint = import_hint(cells, outputs * inputs)
        if cells[0].size < outputs * inputs:
            hint += " For only some derivatives, label them as d<output>/d<input>, or add NaN."
        raise ValueError(
            f"gradientSample must have shape {expected}, for {inputs} input(s) and {outputs} "
            f"output(s); got shape {cells.shape}.{hint}"
        )
    return readings
