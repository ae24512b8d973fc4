"""From the arguments of an algorithm to checked runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.categories import Category
from otpoincare.core.record import Record
from otpoincare.core.runs import Runs
from otpoincare.data.consistency import clearly_best
from otpoincare.data.layouts import Reading, count_outputs, gradient_readings
from otpoincare.data.names import Names, described_names, listing, match_columns, numbered_names
from otpoincare.data.points import check_finite
from otpoincare.data.rows import align_rows, check_same_order
from otpoincare.data.tables import Table, check_size, copy_table, import_hint, read_table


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
    table = _read_columns(inputs, "inputSample")
    points, input_names, order = _order_inputs(table, distribution)
    check_finite(points, input_names, "inputSample")
    size, dimension = points.shape
    slopes = None
    if gradients is not None:
        slopes = align_rows(read_table(gradients, "gradientSample"), table, "gradientSample")
    if slopes is not None and outputs is None:
        results = Table(np.zeros((size, count_outputs(slopes, dimension))))
    else:
        results = align_rows(_read_columns(outputs, "outputSample"), table, "outputSample")
    if slopes is not None and table.index is None:
        check_same_order(results, slopes)
    values = results.cells
    output_names = results.columns or numbered_names("y", values.shape[1])
    if slopes is None:
        readings = [Reading(np.full((*values.shape, dimension), np.nan), "values only")]
    else:
        readings = gradient_readings(slopes, input_names, output_names, order)
        _check_some_known(slopes)
    runs = Runs.build(points, values, readings[0].gradients, _read_weights(weights, table))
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
    return Campaign(runs, rows, input_names, output_names, np.flatnonzero(is_failed))


def _read_columns(data: Any, argument: str) -> Table:
    table = read_table(data, argument)
    cells = table.cells[:, None] if table.cells.ndim == 1 else table.cells
    if cells.ndim != 2 or not cells.size:
        raise ValueError(
            f"{argument} must have a row for each run and at least one column; "
            f"got shape {table.cells.shape}."
        )
    return replace(table, cells=cells)


def _order_inputs(table: Table, distribution: Any) -> tuple[Array, Names, Indices]:
    """The points in the distribution's order, their names, and the user's column of each."""
    points, dimension = table.cells, table.cells.shape[1]
    unchanged = np.arange(dimension)
    if distribution is None:
        return points, table.columns or numbered_names("X", dimension), unchanged
    if not isinstance(distribution, ot.Distribution | ot.DistributionImplementation):
        raise TypeError(
            f"distribution must be an ot.Distribution or None; got {type(distribution).__name__}."
        )
    expected = distribution.getDimension()
    if dimension != expected:
        raise ValueError(
            f"inputSample must have {expected} columns, the dimension of the distribution; "
            f"got shape {points.shape}.{import_hint(points, expected)}"
        )
    names = described_names(distribution)
    if names is None:
        names = numbered_names("X", dimension)
        if table.columns and set(table.columns) != set(names):
            return points, table.columns, unchanged
    order = match_columns(table.columns, names, "inputSample")
    if order is None or (order == unchanged).all():
        return points, table.columns or names, unchanged
    return points.take(order, axis=1), names, order


def _read_weights(data: Any, inputs: Table) -> Array:
    if data is None:
        return np.ones(len(inputs.cells))
    cells = align_rows(_read_columns(data, "weights"), inputs, "weights").cells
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


def _check_some_known(gradients: Table) -> None:
    if np.isnan(gradients.cells).all():
        raise ValueError(
            "gradientSample holds only rows of NaN, the mark of a bad import. "
            "To fit on values only, pass gradientSample=None."
        )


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
