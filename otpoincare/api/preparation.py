"""From checked runs and their law to what the fitting layer works on."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import openturns as ot

from otpoincare.api.arguments import drawn_seed
from otpoincare.api.input_law import settle_law
from otpoincare.core.arrays import Array
from otpoincare.core.limits import check_sample
from otpoincare.core.profile import FittedProfile
from otpoincare.core.runs import Runs
from otpoincare.core.threads import one_blas_thread
from otpoincare.data.campaign import Campaign
from otpoincare.features.space import Features
from otpoincare.laws.coordinates import StandardCoordinates, standard_coordinates
from otpoincare.laws.levels import build_indicators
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
    def build(
        cls,
        campaign: Campaign,
        distribution: ot.Distribution | None,
        categorical: Sequence[int] = (),
    ) -> Self:
        check_sample(len(campaign.runs), campaign.runs.dimension)
        campaign, law = settle_law(campaign, distribution, categorical)
        runs = campaign.runs
        indicators = build_indicators(runs, law, campaign.categories, campaign.input_names)
        coordinates = standard_coordinates(law, runs.points, indicators)
        check_sample(len(runs), coordinates.dimension)
        return cls(campaign, law, distribution is not None, coordinates)

    @classmethod
    def behind(cls, reduction: Reduction) -> Self:
        law = reduction.distribution, reduction.is_distribution_given
        return cls(reduction.campaign, *law, reduction.coordinates)

    @property
    def coordinate_names(self) -> tuple[str, ...]:
        return self.coordinates.names(self.campaign.input_names)

    def standard_runs(self) -> Runs:
        return self.coordinates.standardise(self.campaign.runs)

    def fills_law(self) -> bool:
        points, is_given = (
            self.coordinates.values(self.campaign.runs.points),
            self.is_distribution_given,
        )
        probes = draw_probes(points, self.distribution, is_given, self.coordinates)
        return not design_notes(points, probes.of_design, self.coordinate_names, is_given)

    def context(self, executor: Executor | None, stop: Callable[[], bool]) -> Context:
        return Context(self.coordinates, self.coordinate_names, drawn_seed(), executor, stop)

    def adapted(self, settings: Settings) -> Settings:
        """The settings, which the user has made for the inputs, for the standard coordinates."""
        if settings.space and self.coordinates.indicators:
            owners = self.coordinates.owners.tolist()
            space = settings.space.on_coordinates(self.campaign.input_names, owners)
            settings = replace(settings, space=space)
            settings.check(self.coordinate_names)
        return settings

    def search(self, settings: Settings, context: Context, shares: Array | None = None) -> Search:
        settings, law = self.adapted(settings), (self.distribution, self.is_distribution_given)
        return Search(
            self.standard_runs(), settings, context, self.campaign.output_names, *law, shares
        )

    def study(self, found: Validated) -> Study:
        model, reduced = found.model, found.reduced and self.study(found.reduced)
        # Gradients that the fit has set aside are no evidence for any diagnostic either.
        runs = self.campaign.runs.without_derivatives(~found.uses_gradients[:, None])
        trusted = replace(self, campaign=replace(self.campaign, runs=runs))
        reduction = trusted.reduction(model.features)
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
