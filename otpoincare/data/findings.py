"""Applying what the screening has found to a campaign, and telling the user."""

from dataclasses import replace

import numpy as np

from otpoincare.core.arrays import Array, Mask
from otpoincare.data.campaign import Campaign
from otpoincare.data.names import listing

_VALUES_ARE_RIGHT = "If the values are right, call setCheckValues(False)."
_GRADIENTS_ARE_RIGHT = "If the gradients are right, call setCheckGradients(False)."


def without_values(campaign: Campaign, is_wild: Mask, is_doubtful: Mask, drop: bool) -> Campaign:
    """Refuse or drop the runs with a wild value, and name the doubtful ones. Masks are (n, q)."""
    is_failed = np.asarray(is_wild.any(axis=1))
    is_doubtful = is_doubtful & ~is_failed[:, None]
    if is_doubtful.any():
        campaign = _noted(
            campaign,
            f"Some values are far from what the other runs suggest, and were kept: "
            f"{_describe_values(campaign, is_doubtful)}. If such a run has failed, put NaN in its "
            "place and call setDropFailedRuns(True).",
        )
    if not is_failed.any():
        return campaign
    cause = f"the other runs contradict {_describe_values(campaign, is_wild)}"
    if not drop:
        raise ValueError(
            f"{is_failed.sum()} of {len(is_failed)} runs failed: {cause} of outputSample. "
            f"Call setDropFailedRuns(True) to fit without them. {_VALUES_ARE_RIGHT}"
        )
    return replace(
        _noted(campaign, f"Runs were taken as failed because {cause}. {_VALUES_ARE_RIGHT}"),
        runs=campaign.runs.take(~is_failed),
        rows=campaign.rows[~is_failed],
        failed_rows=np.union1d(campaign.failed_rows, campaign.rows[is_failed]),
    )


def without_gradients(campaign: Campaign, is_wild: Mask) -> Campaign:
    """Keep only the values of these runs."""
    if not is_wild.any():
        return campaign
    rows = campaign.rows[is_wild]
    return _noted(
        replace(campaign, runs=campaign.runs.without_gradients(is_wild)),
        f"The other runs contradict the gradient in row{'s' * (len(rows) > 1)} {listing(rows)} of "
        "gradientSample. Such a gradient is left out of every fit and every mean, and the run's "
        f"value is kept. {_GRADIENTS_ARE_RIGHT}",
    )


def without_columns(campaign: Campaign, is_aside: Mask) -> Campaign:
    """Take these derivatives (q, d) as unknown in every run."""
    if not is_aside.any():
        return campaign
    inputs = [campaign.input_names[index] for index in np.flatnonzero(is_aside.any(axis=0))]
    outputs = [campaign.output_names[index] for index in np.flatnonzero(is_aside.any(axis=1))]
    return _noted(
        replace(campaign, runs=campaign.runs.without_derivatives(is_aside)),
        f"The values of {listing(outputs, 5)} change with {listing(inputs)} in a way that the "
        "derivatives do not show, so these derivatives were set aside. That is as it should be if "
        "the model has jumps; otherwise check those columns of gradientSample.",
    )


def with_factors(campaign: Campaign, factors: Array) -> Campaign:
    """Multiply the gradients by factors (q, d)."""
    if (factors == 1).all():
        return campaign
    outputs: dict[str, list[str]] = {}
    for name, row in zip(campaign.output_names, factors, strict=True):
        if (row != 1).any():
            outputs.setdefault(_describe_factors(row, campaign), []).append(name)
    notes = [
        f"The gradients of {listing(names, 5)} disagree with the values by a constant factor, and "
        f"were corrected: {change}. {_GRADIENTS_ARE_RIGHT}"
        for change, names in outputs.items()
    ]
    runs = replace(campaign.runs, gradients=campaign.runs.gradients * factors)
    return _noted(replace(campaign, runs=runs), *notes)


def with_flat_outputs(campaign: Campaign, is_flat: Mask) -> Campaign:
    """Name the outputs whose gradients are too small, by a factor that could not be learnt."""
    names = [campaign.output_names[output] for output in np.flatnonzero(is_flat)]
    if not names:
        return campaign
    return _noted(
        campaign,
        f"The gradients of {listing(names, 5)} are far too small, in every column, for the "
        "variation of the values. Check their unit, unless the model has jumps or noise.",
    )


def _noted(campaign: Campaign, *notes: str) -> Campaign:
    return replace(campaign, notes=(*campaign.notes, *notes))


def _describe_values(campaign: Campaign, is_named: Mask) -> str:
    runs = np.flatnonzero(is_named.any(axis=1))
    first = runs[0], is_named[runs[0]].argmax()
    example = f"{campaign.output_names[first[1]]} = {campaign.runs.values[first]:.6g}"
    if len(runs) == 1:
        return f"{example} in row {campaign.rows[runs[0]]}"
    return f"values such as {example} in rows {listing(campaign.rows[runs], 50)}"


def _describe_factors(factors: Array, campaign: Campaign) -> str:
    columns: dict[str, list[str]] = {}
    for index in np.flatnonzero(factors != 1):
        ratio = f"{1 / factors[index]:.4g}" if factors[index] else "infinitely many"
        columns.setdefault(ratio, []).append(campaign.input_names[index])
    return "; ".join(
        f"column{'s' * (len(names) > 1)} {listing(names)} held {ratio} times the derivative"
        for ratio, names in columns.items()
    )
