"""A chosen model with its error and its calibration."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.core.uncertainty import MixedUncertainty, Uncertainty
from otpoincare.models.blend import stack_models
from otpoincare.models.model import Model
from otpoincare.selection.calibration import USUAL_LEVEL, Calibration
from otpoincare.selection.evidence import Evidence
from otpoincare.selection.validation import Candidate, Validation

#: Runs that hide part of a function also hide part of its variance: this factor makes up for it.
_HIDDEN_VARIANCE = 4.0


@dataclass(frozen=True)
class Outcome:
    """Errors and deviations are in the outputs' units, and rows are those of the merged runs.

    Attributes
    ----------
    model, dimension
    scores : (q,)
        By which outcomes on the same runs compare. Lower is better.
    rows : (v,)
    held_out_errors : (v, q)
    errors : (q,)
        Expected under the law.
    law_deviations : (q,)
        Of the model's predictions.
    calibration, candidates
    uses_gradients : (q,)
    reduced
        The best outcome with a few features, if this one has more.
    """

    model: Model
    dimension: int
    scores: Array
    rows: Indices
    held_out_errors: Array
    errors: Array
    law_deviations: Array
    calibration: Calibration
    candidates: tuple[Candidate, ...]
    uses_gradients: Mask
    reduced: "Outcome | None" = None

    @classmethod
    def assess(
        cls,
        model: Model,
        evidence: Evidence,
        rows: Indices,
        runs: Runs,
        candidates: tuple[Candidate, ...],
    ) -> Self:
        deviations, shares = weighted_moments(runs.values, runs.weights)[1], evidence.weights.probes
        least = evidence.least_factors(USUAL_LEVEL)
        ratios, weights = evidence.standard_errors(), evidence.weights.held_out
        spreads = np.sqrt(shares @ (evidence.predictions - shares @ evidence.predictions) ** 2)
        return cls(
            model,
            model.features.map.values(runs.points[:1]).shape[1],
            evidence.value_scores(),
            rows,
            evidence.errors * deviations,
            evidence.expected_error() * deviations,
            spreads * deviations,
            Calibration.fit(ratios, weights, least, deviations),
            candidates,
            np.full(runs.output_dimension, runs.has_gradient.any()),
        )

    @classmethod
    def stack(cls, parts: list[Self], runs: Runs, rivals: tuple[Candidate, ...]) -> Self:
        """One outcome from those of each output alone, which held out the same runs."""
        model = stack_models([part.model for part in parts], runs.dimension)
        calibration = replace(
            parts[0].calibration,
            scores=np.hstack([part.calibration.scores for part in parts]),
            least_radii=np.hstack([part.calibration.least_radii for part in parts]),
        )
        by_output = {
            name: np.hstack([getattr(part, name) for part in parts])
            for name in ("scores", "held_out_errors", "errors", "law_deviations", "uses_gradients")
        }
        dimension = model.features.map.values(runs.points[:1]).shape[1]
        rows, deviations = parts[0].rows, weighted_moments(runs.values, runs.weights)[1]
        squares = np.mean((by_output["held_out_errors"] / deviations) ** 2, axis=1)
        error = float(np.sqrt(np.average(squares, weights=runs.weights[rows])))
        winner = Candidate("Each output on its own features", dimension, error, len(rows), 1.0)
        losers = sorted((replace(one, weight=0.0) for one in rivals), key=lambda one: one.error)
        return cls(
            model,
            dimension,
            rows=rows,
            calibration=calibration,
            candidates=(winner, *losers),
            reduced=None,
            **by_output,
        )

    def widened(self, sceptic: Uncertainty, means: Array) -> Self:
        """With a variance added that the held-out runs have no say in, and its means (q,)."""
        added = np.sqrt(_HIDDEN_VARIANCE * means)
        weights = np.array([np.ones_like(added), _HIDDEN_VARIANCE / self.calibration.scales() ** 2])
        uncertainty = MixedUncertainty((self.model.uncertainty, sceptic), weights)
        return replace(
            self,
            model=replace(self.model, uncertainty=uncertainty),
            errors=np.hypot(self.errors, added),
            reduced=self.reduced and self.reduced.widened(sceptic, means),
        )

    def validation(
        self, runs: Runs, places: Indices, is_stopped: bool, notes: list[str]
    ) -> Validation:
        """For the user's runs, each of which is the merged run at its place."""
        positions = np.full(places.max() + 1, -1)
        positions[self.rows] = np.arange(len(self.rows))
        rows = np.flatnonzero(positions[places] >= 0)
        predictions = runs.values[rows] + self.held_out_errors[positions[places[rows]]]
        errors = self.errors / self._output_deviations(runs)
        return Validation(
            rows, predictions, errors, self.calibration, self.candidates, is_stopped, tuple(notes)
        )

    def _output_deviations(self, runs: Runs) -> Array:
        """Under the law: the model's own, with as much of its error as the runs bear out."""
        mean, of_runs = weighted_moments(runs.values, runs.weights)
        is_constant = np.abs(runs.values - mean).max(axis=0) < of_runs / 2
        with_error = np.minimum(np.hypot(self.law_deviations, self.errors), of_runs)
        return np.where(is_constant, of_runs, np.maximum(self.law_deviations, with_error))
