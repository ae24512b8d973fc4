"""What a result holds, and what a result file therefore stores."""

from dataclasses import dataclass
from functools import cached_property

import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.maps import Composition
from otpoincare.core.profile import FittedProfile
from otpoincare.core.record import Record
from otpoincare.core.runs import Runs
from otpoincare.core.uncertainty import Uncertainty
from otpoincare.data.campaign import Campaign
from otpoincare.features.space import Features
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.models.training import balanced
from otpoincare.poincare.loss import relative_loss
from otpoincare.selection.validation import Validation

#: Above this relative error a fit is called poor: it explains under 90% of the variance.
POOR_ERROR = 0.316


@dataclass(frozen=True, eq=False)
class Reduction(Record):
    """The user's runs, their law, and the features found.

    Attributes
    ----------
    campaign
    distribution
        The user's, or the independent one inferred from the runs.
    is_distribution_given
    coordinates
        From physical inputs to standard coordinates.
    features
        Of the standard coordinates.
    """

    campaign: Campaign
    distribution: ot.Distribution
    is_distribution_given: bool
    coordinates: StandardCoordinates
    features: Features

    @cached_property
    def feature_map(self) -> Composition:
        """g, of the physical inputs."""
        return Composition(self.features.map, self.coordinates)

    @cached_property
    def dimension(self) -> int:
        """m."""
        return self.feature_map.values(self.campaign.runs.points[:1]).shape[1]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(f"Z{feature}" for feature in range(self.dimension))

    @property
    def standard_runs(self) -> Runs:
        return self.coordinates.standardise(self.campaign.runs)

    @cached_property
    def loss(self) -> float:
        """J(g) / E‖∇u‖² on the runs, with several outputs brought to one size."""
        return relative_loss(self.features.map, balanced(self.standard_runs))

    def warnings(self) -> list[str]:
        count = len(self.campaign.failed_rows)
        dropped = [f"Failed runs were dropped: {count} in all."] if count else []
        return [*dropped, *self.campaign.notes]


@dataclass(frozen=True, eq=False)
class Study(Record):
    """A reduction, the profile on its features, and how well the two predict.

    `reduced` is the best study with a few features, where this one has more.
    """

    reduction: Reduction
    profile: FittedProfile
    uncertainty: Uncertainty
    validation: Validation
    reduced: "Study | None" = None

    @cached_property
    def metamodel(self) -> Composition:
        """f∘g, of the physical inputs."""
        return Composition(self.profile, self.reduction.feature_map)

    def interval_at_inputs(self, points: Array, level: float) -> tuple[Array, Array]:
        """Lower and upper bounds (n, q) on the outputs at physical points."""
        variances = self.uncertainty.variances(self.reduction.coordinates.values(points))
        return self.validation.calibration.interval(self.metamodel.values(points), variances, level)

    def interval(self, features: Array, level: float) -> tuple[Array, Array]:
        """The same for a typical point with these values of the features."""
        profile = self.profile
        return self.validation.calibration.interval(
            profile.values(features), profile.variances(features), level
        )

    def warnings(self) -> list[str]:
        """What a user must know before trusting this metamodel, in plain sentences."""
        campaign, validation = self.reduction.campaign, self.validation
        notes = []
        if validation.is_stopped:
            notes.append("The search was stopped early: this is the best model found so far.")
        if self.reduction.dimension == campaign.runs.dimension > 1:
            notes.append(f"No reduction: the metamodel uses all {self.reduction.dimension} inputs.")
        for name, error in zip(campaign.output_names, validation.errors, strict=True):
            if not error <= POOR_ERROR:
                notes.append(f"The fit of {name} is poor: its relative error is {error:.2g}.")
        return notes + self.reduction.warnings()
