"""Where an algorithm's runs come from: stored samples, or a model that is run."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.api.arguments import check_type
from otpoincare.core.arrays import Array
from otpoincare.core.counts import checked_count
from otpoincare.core.limits import STUDY_COPIES, check_sample
from otpoincare.data.campaign import Campaign, read_campaign, snapshot
from otpoincare.data.names import Names, described_names, is_reordered, listing, numbered_names
from otpoincare.data.tables import Table, check_size
from otpoincare.design.runner import ModelRunner
from otpoincare.design.sampling import latin_hypercube

Path = str | os.PathLike[str]


def copied_distribution(distribution: Any) -> ot.Distribution | None:
    """A private copy, so that later changes to the caller's object change nothing."""
    if distribution is None:
        return None
    if not isinstance(distribution, ot.Distribution | ot.DistributionImplementation):
        raise TypeError(
            f"distribution must be an ot.Distribution or None, got {type(distribution).__name__}."
        )
    return ot.Distribution(distribution)


class StoredRuns:
    """The user's samples. Faults other than failed runs are refused at once."""

    def __init__(self, inputs: Any, outputs: Any, gradients: Any, distribution: Any) -> None:
        self.distribution = copied_distribution(distribution)
        check_size(inputs)
        self._tables = snapshot(inputs), snapshot(outputs), snapshot(gradients)
        self._campaign = read_campaign(*self._tables, self.distribution, drop_failed=True)
        self.input_names = self._campaign.input_names
        self.output_names = self._campaign.output_names
        self.shape = len(self._campaign.runs), len(self.input_names)

    def complete(self, **options: Any) -> None:
        """Stored runs need no work."""

    def campaign(self, weights: Any, drop_failed: bool) -> Campaign:
        if weights is None and (drop_failed or not len(self._campaign.failed_rows)):
            return self._campaign
        return read_campaign(
            *self._tables, self.distribution, weights=weights, drop_failed=drop_failed
        )

    def finished(self) -> tuple[Array, Array, Array]:
        runs = self._campaign.runs
        return runs.points, runs.values, runs.marked_gradients


class ModelRuns:
    """A model on a Latin hypercube. No point is evaluated twice, however often it is asked."""

    def __init__(self, model: Any, distribution: Any, size: int) -> None:
        if distribution is None:
            raise TypeError("distribution must be an ot.Distribution to draw runs from, got None.")
        if not isinstance(model, ot.Function):
            check_type(model, ot.FunctionImplementation, "model", "an ot.Function")
        self.distribution = ot.Distribution(copied_distribution(distribution))
        size = checked_count(size, "size", least=3)
        check_sample(
            size, self.distribution.getDimension(), model.getOutputDimension(), STUDY_COPIES
        )
        self.points = latin_hypercube(self.distribution, size)
        self.input_names = _input_names(model, self.distribution)
        self._runner = ModelRunner(model, self.distribution, self.input_names)
        self.output_names = tuple(model.getOutputDescription())
        self.distribution.setDescription(list(self.input_names))

    def complete(self, progress: Callable[[float], None], **options: Any) -> None:
        """Evaluate the points that are still missing, with the options of `ModelRunner.run`."""
        self._runner.run(self.points, progress=lambda percent: progress(percent / 100), **options)

    def campaign(self, weights: Any, drop_failed: bool, size: int | None = None) -> Campaign:
        """The finished runs, or the first `size` of them."""
        points, values, gradients = (part[:size] for part in self.finished())
        if len(points) < 3:
            raise RuntimeError(
                f"The run was stopped after {len(points)} model runs, too few for a metamodel. "
                "They are kept: call run() again to go on."
            )
        if weights is not None and len(points) < len(self.points):
            weights = weights.cells[self.finished_rows()]
        # Flat gradients have one reading, even with as many outputs as inputs.
        flat = None if np.isnan(gradients).all() else Table(gradients.reshape(len(points), -1))
        tables = Table(points, self.input_names), Table(values, self.output_names), flat
        read = read_campaign(*tables, self.distribution, weights=weights, drop_failed=drop_failed)
        return replace(read, notes=(*read.notes, *self._gradient_notes(size)))

    def _gradient_notes(self, size: int | None) -> list[str]:
        errors, finished = self._runner.gradient_errors(), self.finished_rows()[:size]
        if not (rows := [row for row in finished if row in errors]):
            return []
        return [
            f"The model's gradient raised an error in {len(rows)} of {len(finished)} runs, which "
            f"only have their values (rows {listing(rows)}). The first error: {errors[rows[0]]}"
        ]

    def finished(self) -> tuple[Array, Array, Array]:
        return self._runner.finished()

    def planned_points(self) -> Array:
        """`points`, and after them the batches that a checkpoint has planned."""
        return self._runner.planned_points

    def finished_rows(self) -> list[int]:
        """Where the finished runs stand among `points`. A stop may leave gaps."""
        return self._runner.finished_rows()


def _input_names(model: ot.Function, distribution: ot.Distribution) -> Names:
    """The model's names, or the distribution's if the model only has OpenTURNS' defaults."""
    of_model, of_law = tuple(model.getInputDescription()), described_names(distribution)
    if of_law is None:
        return of_model
    is_default = any(of_model == numbered_names(prefix, len(of_model)) for prefix in "xX")
    if is_default and sorted(of_model) != sorted(of_law):
        return of_law
    if is_reordered(of_model, of_law):
        raise ValueError(
            f"The model takes its inputs in the order {', '.join(of_model)}, but the distribution "
            f"gives them in the order {', '.join(of_law)}."
        )
    return of_model
