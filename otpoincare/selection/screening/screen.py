"""The screening of a campaign: which tests run, in what order, and what the user is told."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.runs import Runs
from otpoincare.data.campaign import Campaign
from otpoincare.data.extremes import Verdict, extreme_gradients, extreme_values
from otpoincare.data.findings import (
    with_factors,
    with_flat_outputs,
    without_columns,
    without_gradients,
    without_values,
)
from otpoincare.data.magnitudes import check_magnitude, check_steepness, too_flat
from otpoincare.data.round_off import round_off_sized
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.profiles.observations import evenly_spaced
from otpoincare.selection.screening.contradictions import (
    contradicted_gradients,
    contradicted_values,
)
from otpoincare.selection.screening.factors import learn_factors
from otpoincare.selection.screening.jumps import active_blank_columns, check_gradients
from otpoincare.selection.screening.pilot import LEAST_RUNS, MAX_RUNS, Excerpt, Pilot

#: The outputs that kriging looks at.
_MAX_OUTPUTS = 10
#: Outputs share a factor if their estimates of it differ by less than this share.
_AGREEMENT = 0.01
#: Differences and distances of numbers up to this size are finite.
_CAP = 1e290


@dataclass(frozen=True)
class Screening:
    """What is checked before the fit.

    Attributes
    ----------
    checks_values, checks_gradients
        False where the user vouches for them.
    drops_failed_runs
        Whether a run with a wild value is dropped or refused.
    uses_kriging
        False leaves out the search for contradicted runs and for factors.
    """

    checks_values: bool = True
    checks_gradients: bool = True
    drops_failed_runs: bool = False
    uses_kriging: bool = True

    def apply(self, campaign: Campaign, coordinates: StandardCoordinates) -> Campaign:
        """The campaign without its wild values and gradients, and with its columns corrected."""
        runs = _standardised(campaign, coordinates)
        if self.checks_values:
            is_wild, is_doubtful = self._judge_values(campaign, runs)
            campaign = without_values(campaign, is_wild, is_doubtful, self.drops_failed_runs)
            runs = runs.take(np.flatnonzero(~is_wild.any(axis=1))) if is_wild.any() else runs
        check_magnitude(runs.values, "outputSample", campaign.rows)
        if self.checks_gradients and runs.has_gradient.any():
            return self._screen_gradients(campaign, runs, coordinates)
        check_steepness(runs, campaign.rows)
        return campaign

    def _judge_values(self, campaign: Campaign, runs: Runs) -> tuple[Mask, Mask]:
        """The values (n, q) that are wild, and those that are doubtful."""
        # A solver may write its failure code in the gradient too, which is then no evidence.
        is_filled = campaign.runs.gradients[:, 0, 0] == campaign.runs.values[:, 0]
        if np.average(is_filled, weights=runs.weights) < 0.5:
            runs = runs.without_gradients(is_filled)
        verdicts = [extreme_values(runs, output) for output in range(runs.output_dimension)]
        is_wild, is_doubtful = np.stack(verdicts, axis=2)
        if self.uses_kriging:
            kept = np.flatnonzero(~is_wild.any(axis=1))
            runs = runs.take(kept) if len(kept) < len(runs) else runs
            check_magnitude(runs.values, "outputSample", campaign.rows[kept])
            for output, verdict in _krige_values(runs):
                is_wild[kept, output] |= verdict.is_wild
                is_doubtful[kept, output] |= verdict.is_doubtful
        return is_wild, is_doubtful

    def _screen_gradients(
        self, campaign: Campaign, runs: Runs, coordinates: StandardCoordinates
    ) -> Campaign:
        outputs = range(runs.output_dimension)
        is_wild = np.any([extreme_gradients(runs, output) for output in outputs], axis=0)
        runs = runs.without_gradients(is_wild)
        check_steepness(runs, campaign.rows)
        physical = with_indicators(campaign.runs.without_gradients(is_wild), runs, coordinates)
        names, inputs = coordinates.names(campaign.input_names), slice(campaign.runs.dimension)
        is_aside = check_gradients(physical, names, campaign.output_names)
        runs = runs.without_derivatives(is_aside)
        is_aside |= _active_blank_columns(runs)
        runs = runs.without_derivatives(is_aside)
        campaign = without_columns(campaign, is_aside[:, inputs])
        is_flat = too_flat(runs)
        if self.uses_kriging:
            factors, is_contradicted = _krige_gradients(runs, coordinates.factors)
            campaign = with_factors(campaign, factors[:, inputs])
            is_wild, is_flat = is_wild | is_contradicted, is_flat & (factors == 1).all(axis=1)
        return with_flat_outputs(without_gradients(campaign, is_wild), is_flat)


def _standardised(campaign: Campaign, coordinates: StandardCoordinates) -> Runs:
    """Numbers are capped, so that a wild one can be measured without overflow."""
    with np.errstate(over="ignore"):
        runs = coordinates.standardise(campaign.runs)
    np.clip(runs.gradients, -_CAP, _CAP, out=runs.gradients)
    return replace(runs, values=runs.values.clip(-_CAP, _CAP))


def with_indicators(physical: Runs, standard: Runs, coordinates: StandardCoordinates) -> Runs:
    """The physical runs with indicators for the codes, which must not sway a verdict."""
    if not coordinates.indicators:
        return physical
    ordered = np.setdiff1d(np.arange(physical.dimension), coordinates.categorical_inputs)
    points, gradients = standard.points.copy(), np.zeros_like(standard.gradients)
    points[:, ordered] = physical.points[:, ordered]
    gradients[..., ordered] = physical.gradients[..., ordered]
    return replace(standard, points=points, gradients=gradients)


def _examined(runs: Runs) -> Indices:
    return evenly_spaced(runs.output_dimension, _MAX_OUTPUTS)


def _active_blank_columns(runs: Runs) -> Mask:
    """(q, d). What holds for one of the examined outputs is taken to hold for all the others."""
    is_active = np.array([runs.blank_columns(k) for k in range(runs.output_dimension)])
    is_active &= ~round_off_sized(runs.values)[:, None]
    outputs = np.flatnonzero(is_active.any(axis=1))
    examined = outputs[evenly_spaced(len(outputs), _MAX_OUTPUTS)] if len(outputs) else outputs
    for output in examined:
        is_active[output] = active_blank_columns(runs, output)
    return is_active & is_active[examined].any(axis=0)


def _krige_values(runs: Runs) -> Iterator[tuple[int, Verdict]]:
    """Outputs, each with the verdict on its values."""
    rows = runs.distinct_rows(np.ones(len(runs), dtype=bool), MAX_RUNS)
    if len(rows) < LEAST_RUNS:
        return
    for output in _examined(runs):
        excerpt = Excerpt.build(runs, rows, output)
        if excerpt.varies:
            yield output, contradicted_values(runs, output, excerpt)


def _krige_gradients(runs: Runs, scales: Array) -> tuple[Array, Mask]:
    """The factors (q, d) that correct the gradients, and the runs whose gradient is wild."""
    factors = np.ones(runs.gradients.shape[1:])
    is_wild = np.zeros(len(runs), dtype=bool)
    rows, outputs = runs.distinct_rows(runs.has_gradient, MAX_RUNS), _examined(runs)
    for output in outputs:
        rows = rows[~is_wild[rows]]
        if len(rows) < LEAST_RUNS:
            break
        excerpt = Excerpt.build(runs, rows, output)
        if excerpt.varies and excerpt.gradients.any():
            factors[output, excerpt.inputs], wild = _krige_output(excerpt, scales[excerpt.inputs])
            is_wild |= runs.copies(wild)
    # A factor that every examined output has is taken to hold for the others.
    shared = np.median(factors[outputs], axis=0)
    is_shared = np.ptp(factors[outputs], axis=0) < _AGREEMENT * np.abs(shared)
    factors[np.setdiff1d(np.arange(len(factors)), outputs)] = np.where(is_shared, shared, 1.0)
    return factors, is_wild


def _krige_output(runs: Excerpt, scales: Array) -> tuple[Array, Indices]:
    """Wild gradients hide a factor, so it is sought again once they are out."""
    pilot = Pilot.fit(runs)
    factors = learn_factors(runs, pilot, scales)
    corrected = runs.scaled(factors)
    wild = contradicted_gradients(
        corrected, pilot if (factors == 1).all() else Pilot.fit(corrected)
    )
    if len(wild):
        runs = runs.take(~np.isin(runs.rows, wild))
        factors = learn_factors(runs, Pilot.fit(runs), scales)
    return factors, wild
