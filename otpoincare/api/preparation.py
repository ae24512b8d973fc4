"""From checked runs and their law to what the fitting layer works on."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Self

import numpy as np
import openturns as ot

from otpoincare.api.arguments import drawn_seed
from otpoincare.core.arrays import Array
from otpoincare.core.limits import check_sample
from otpoincare.core.runs import Runs
from otpoincare.data.campaign import Campaign
from otpoincare.features.space import Features
from otpoincare.laws.coordinates import StandardCoordinates, standard_coordinates
from otpoincare.laws.law import check_support, infer_distribution
from otpoincare.models.training import Context
from otpoincare.selection.study import Reduction

_PROBE_COUNT = 4_000


@dataclass(frozen=True)
class Preparation:
    """A campaign with its law and its standard coordinates."""

    campaign: Campaign
    distribution: ot.Distribution
    is_distribution_given: bool
    coordinates: StandardCoordinates

    @classmethod
    def build(cls, campaign: Campaign, distribution: ot.Distribution | None) -> Self:
        runs, names = campaign.runs, campaign.input_names
        check_sample(len(runs), runs.dimension)
        is_given = distribution is not None
        if is_given:
            check_support(runs.points, distribution, names, campaign.rows)
        else:
            distribution = infer_distribution(runs.points, runs.weights, names)
        return cls(
            campaign, distribution, is_given, standard_coordinates(distribution, runs.points)
        )

    def standard_runs(self) -> Runs:
        return self.coordinates.standardise(self.campaign.runs)

    def probes(self) -> Array | None:
        """Standard points drawn from the law of the inputs, if the user has stated it."""
        if not self.is_distribution_given:
            return None
        return self.coordinates.values(np.array(self.distribution.getSample(_PROBE_COUNT)))

    def context(self, executor: Executor | None, stop: Callable[[], bool]) -> Context:
        return Context(self.coordinates, self.campaign.input_names, drawn_seed(), executor, stop)

    def reduction(self, features: Features) -> Reduction:
        return Reduction(
            self.campaign, self.distribution, self.is_distribution_given, self.coordinates, features
        )
