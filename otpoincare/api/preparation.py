"""From checked runs and their law to what the fitting layer works on."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import openturns as ot

from otpoincare.api.arguments import drawn_seed
from otpoincare.core.arrays import Array
from otpoincare.core.limits import check_sample
from otpoincare.core.profile import FittedProfile
from otpoincare.core.runs import Runs
from otpoincare.core.threads import one_blas_thread
from otpoincare.data.campaign import Campaign
from otpoincare.features.space import Features
from otpoincare.laws.coordinates import StandardCoordinates, standard_coordinates
from otpoincare.laws.law import check_support, infer_distribution
from otpoincare.models.model import Model
from otpoincare.models.training import Context
from otpoincare.selection.candidates import Settings
from otpoincare.selection.filling import design_notes
from otpoincare.selection.probes import draw_probes
from otpoincare.selection.search import Search, Validated
from otpoincare.selection.study import Reduction, Study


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

    @classmethod
    def behind(cls, reduction: Reduction) -> Self:
        law = reduction.distribution, reduction.is_distribution_given
        return cls(reduction.campaign, *law, reduction.coordinates)

    def standard_runs(self) -> Runs:
        return self.coordinates.standardise(self.campaign.runs)

    def fills_law(self) -> bool:
        points, is_given = (
            self.coordinates.values(self.campaign.runs.points),
            self.is_distribution_given,
        )
        probes = draw_probes(points, self.distribution, is_given, self.coordinates)
        return not design_notes(points, probes.of_design, self.campaign.input_names, is_given)

    def context(self, executor: Executor | None, stop: Callable[[], bool]) -> Context:
        return Context(self.coordinates, self.campaign.input_names, drawn_seed(), executor, stop)

    def search(self, settings: Settings, context: Context, shares: Array | None = None) -> Search:
        law = self.distribution, self.is_distribution_given
        return Search(
            self.standard_runs(), settings, context, self.campaign.output_names, *law, shares
        )

    def study(self, found: Validated) -> Study:
        model, reduced = found.model, found.reduced and self.study(found.reduced)
        reduction = self.reduction(model.features)
        return Study(reduction, model.profile, model.uncertainty, found.validation, reduced)

    def reduction(self, features: Features) -> Reduction:
        return Reduction(
            self.campaign, self.distribution, self.is_distribution_given, self.coordinates, features
        )


@dataclass(frozen=True)
class PendingStudy:
    """A model that left nothing to choose. Its validation waits until something needs it."""

    prepared: Preparation
    search: Search
    model: Model

    @cached_property
    def reduction(self) -> Reduction:
        return self.prepared.reduction(self.model.features)

    @property
    def profile(self) -> FittedProfile:
        return self.model.profile

    def validated(self) -> Study:
        with one_blas_thread():
            return self.prepared.study(self.search.run(lambda share: None, self.model))
