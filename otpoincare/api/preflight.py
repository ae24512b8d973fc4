"""What can fail without a model's runs is tried on its design, before the first run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.api.preparation import Preparation
from otpoincare.core.arrays import Array
from otpoincare.data.campaign import read_campaign
from otpoincare.data.tables import Table
from otpoincare.selection.candidates import Settings


def rehearse(
    points: Array,
    names: tuple[str, ...],
    distribution: ot.Distribution,
    settings: Settings,
    weights: Any,
    categorical: Sequence[int],
) -> None:
    """Prepare the fit, with made-up outputs. ``ot.RandomGenerator`` is left as it was."""
    made_up = np.arange(float(len(points))), np.ones(points.shape)
    campaign = read_campaign(Table(points, names), *made_up, distribution, weights=weights)
    if (distinct := len(np.unique(campaign.runs.points, axis=0))) < 3:
        raise ValueError(
            f"A metamodel needs 3 distinct points, and this design of {len(points)} points of the "
            f"distribution has {distinct}."
        )
    prepared = Preparation.build(campaign, distribution, categorical)
    runs, space = prepared.standard_runs(), prepared.adapted(settings).space
    if not (is_finite := np.isfinite(runs.points).all(axis=0)).all():
        raise ValueError(
            f"The distribution of {prepared.coordinate_names[is_finite.argmin()]} gives quantiles "
            "or moments that are not finite."
        )
    prepared.fills_law()
    if space:
        space.rehearse(runs, prepared.coordinates)
