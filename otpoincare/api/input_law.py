"""Settling the law of the inputs, and what it says of the runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import openturns as ot

from otpoincare.core.categories import Category
from otpoincare.data.campaign import Campaign
from otpoincare.data.names import listing
from otpoincare.laws.law import check_support, infer_distribution
from otpoincare.laws.levels import (
    find_switches,
    law_category,
    on_levels,
    without_level_derivatives,
)


def settle_law(
    campaign: Campaign, distribution: ot.Distribution | None, categorical: Sequence[int]
) -> tuple[Campaign, ot.Distribution]:
    """The law, given or inferred, and the campaign with its discrete inputs as that law has them.

    `categorical` lists the inputs that the user has declared, besides those of the campaign.
    """
    runs, names = campaign.runs, campaign.input_names
    labels: dict[int, dict[float, str]] = {index: {} for index in categorical}
    for one in campaign.categories:
        labels[one.index] = dict(zip(one.codes.tolist(), one.labels, strict=False))
    is_categorical = np.isin(np.arange(runs.dimension), list(labels))
    is_given = distribution is not None
    if is_given:
        runs = replace(runs, points=on_levels(runs.points, distribution))
    else:
        is_discrete = is_categorical | find_switches(runs)
        distribution = infer_distribution(runs.points, runs.weights, names, is_discrete)
    categories = tuple(law_category(distribution, i, names[i], labels[i]) for i in sorted(labels))
    runs = without_level_derivatives(runs, distribution, is_categorical)
    campaign = replace(campaign, runs=runs, categories=categories)
    for category in categories:
        _check_codes(campaign, category)
    if is_given:
        check_support(runs.points, distribution, names, campaign.rows)
    return campaign, distribution


def _check_codes(campaign: Campaign, category: Category) -> None:
    column = campaign.runs.points[:, category.index]
    strays = np.flatnonzero(~np.isin(column, category.codes))
    if len(strays):
        refusal = category.refusal(campaign.input_names[category.index], column[strays[0]])
        raise ValueError(f"{refusal} at row {listing(campaign.rows[strays], 5)} of inputSample.")
