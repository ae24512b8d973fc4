"""From the arguments of an algorithm to checked runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.categories import Category
from otpoincare.core.record import Record
from otpoincare.core.runs import Runs
from otpoincare.data.consistency import clearly_best
from otpoincare.data.inputs import Inputs, read_inputs
from otpoincare.data.layouts import Reading, gradient_readings
from otpoincare.data.levels import has_levels
from otpoincare.data.names import Names, listing, numbered_names
from otpoincare.data.points import Domain, read_points
from otpoincare.data.rows import align_rows
from otpoincare.data.tables import Table, as_columns, check_size, copy_table, open_table, read_table


@dataclass(frozen=True, eq=False)
class Campaign(Record):
    """The user's runs, checked.

    Attributes
    ----------
    runs
        In physical units and the user's row order. Inputs are in the distribution's order.
    rows
        The user's row of each run.
    failed_rows
        The user's rows that were dropped as failed.
    notes
        What was corrected or set aside in the runs, in plain sentences.
    categories
        The categorical inputs.
    """

    runs: Runs
    rows: Indices
    input_names: Names
    output_names: Names
    failed_rows: Indices
    notes: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()

    @cached_property
    def domain(self) -> Domain:
        points = self.runs.points
        return Domain(self.categories, np.array([points.min(axis=0), points.max(axis=0)]))

    def read_points(self, data: Any, argument: str) -> Array:
        """Other points of the same inputs, which may bear the same labels."""
        return read_points(data, self.input_names, argument, self.domain)


def snapshot(data: Any) -> Table | None:
    """A private copy of an argument, with its labels, that `read_campaign` accepts in its place."""
    return None if data is None else copy_table(data)


def read_campaign(
    inputs: Any,
    outputs: Any,
    gradients: Any,
    distribution: ot.Distribution | None,
    *,
    weights: Any = None,
    drop_failed: bool = False,
) -> Campaign:
    """Check and align the user's data. Either the outputs or the gradients may be None."""
    if outputs is None and gradients is None:
        raise ValueError("gradientSample is required when there is no outputSample; got None.")
    check_size(inputs)
    table = as_columns(open_table(inputs, "inputSample"), "inputSample")
    given = read_inputs(table, distribution)
    others = {"outputSample": outputs, "gradientSample": gradients, "weights": weights}
    tables = align_rows(
        table, {name: read_table(data, name) for name, data in others.items() if data is not None}
    )
    values, output_names, readings = _read_results(tables, given)
    readings = [_without_discrete(reading, given, distribution) for reading in readings]
    weights = _read_weights(tables["weights"]) if "weights" in tables else np.ones(len(values))
    runs = Runs.build(given.points, values, readings[0].gradients, weights)
    failed_values, failed_gradients = _find_failures(runs)
    is_failed = failed_values | failed_gradients
    rows = np.flatnonzero((runs.weights > 0) & ~is_failed)
    if not len(rows):
        raise ValueError(
            "Every run holds NaN or infinity in outputSample or gradientSample. That is the mark "
            "of a bad import: text, decimal commas, an empty column or the wrong separator."
        )
    if is_failed.any() and not drop_failed:
        raise ValueError(_describe_failures(failed_values, failed_gradients))
    runs = _choose_reading(runs, readings, rows)
    failed_rows, notes = np.flatnonzero(is_failed), given.notes + readings[0].notes
    return Campaign(runs, rows, given.names, output_names, failed_rows, notes, given.categories)


def _read_results(tables: dict[str, Table], inputs: Inputs) -> tuple[Array, Names, list[Reading]]:
    """The values, the names of the outputs, and the possible readings of the gradients."""
    size, dimension = inputs.points.shape
    if "outputSample" not in tables:
        readings = _read_gradients(tables["gradientSample"], inputs, None)
        count = readings[0].gradients.shape[1]
        return np.zeros((size, count)), numbered_names("y", count), readings
    outputs = as_columns(tables["outputSample"], "outputSample")
    names = outputs.columns or numbered_names("y", outputs.cells.shape[1])
    if "gradientSample" in tables:
        return outputs.cells, names, _read_gradients(tables["gradientSample"], inputs, names)
    return outputs.cells, names, [Reading(np.full((size, len(names), dimension), np.nan), "none")]


def _read_gradients(table: Table, inputs: Inputs, outputs: Names | None) -> list[Reading]:
    readings = gradient_readings(table, inputs, outputs)
    if np.isnan(table.cells).all():
        raise ValueError(
            "gradientSample holds only rows of NaN, the mark of a bad import. "
            "To fit on values only, pass gradientSample=None."
        )
    return readings


def _without_discrete(reading: Reading, inputs: Inputs, law: ot.Distribution | None) -> Reading:
    """Infinity fails a run, but not as the derivative in an input that has none."""
    is_discrete = np.zeros(len(inputs.names), bool)
    categorical = {category.index for category in inputs.categories}
    for index in np.flatnonzero(np.isinf(reading.gradients).any(axis=(0, 1))).tolist():
        is_discrete[index] = index in categorical or has_levels(law, index)
    if not is_discrete.any():
        return reading
    return replace(reading, gradients=np.where(is_discrete, np.nan, reading.gradients))


def _read_weights(table: Table) -> Array:
    cells = as_columns(table, "weights").cells
    if cells.shape[1] != 1:
        raise ValueError(f"weights must hold one number for each run; got shape {cells.shape}.")
    weights = cells[:, 0]
    rows = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(rows):
        raise ValueError(
            f"weights must be finite and not negative; got {listing(weights[rows].tolist())} "
            f"in rows {listing(rows)}."
        )
    if not weights.any():
        raise ValueError("weights must be positive for some runs; got only zeros.")
    return weights


def _find_failures(runs: Runs) -> tuple[Mask, Mask]:
    """The runs whose values failed, and the others whose gradients did."""
    is_used = runs.weights > 0
    has_values = np.isfinite(runs.values).all(axis=1)
    is_broken = np.isinf(runs.gradients).any(axis=(1, 2))
    return is_used & ~has_values, is_used & has_values & is_broken


def _describe_failures(values: Mask, gradients: Mask) -> str:
    places = [
        f"rows {listing(np.flatnonzero(is_failed), 50)} of {argument}"
        for is_failed, argument in ((values, "outputSample"), (gradients, "gradientSample"))
        if is_failed.any()
    ]
    return (
        f"{(values | gradients).sum()} of {len(values)} runs failed: NaN or infinity in "
        f"{' and '.join(places)}. Call setDropFailedRuns(True) to fit without them."
    )


def _choose_reading(runs: Runs, readings: list[Reading], rows: Indices) -> Runs:
    """The given rows of the runs, with the reading of the gradients that agrees with the values."""
    kept = rows if len(rows) < len(runs) else slice(None)
    points, values, weights = runs.points[kept], runs.values[kept], runs.weights[kept]
    gradients = [np.ascontiguousarray(reading.gradients[kept]) for reading in readings]
    candidates = [Runs.build(points, values, each, weights) for each in gradients]
    if all(np.array_equal(other, gradients[0], equal_nan=True) for other in gradients[1:]):
        return candidates[0]
    best = clearly_best(candidates)
    if best is None:
        raise ValueError(
            f"gradientSample can be read as {' or as '.join(r.description for r in readings)}, "
            "and the values do not decide. Pass it as (n, q*d), one output after the other, with "
            "its columns named or with inputSample in the order of the distribution."
        )
    return best
