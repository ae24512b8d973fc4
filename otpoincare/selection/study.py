"""What a result holds, and what a result file therefore stores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.map_algebra import Scaled, Sum
from otpoincare.core.maps import AffineMap, Composition, SmoothMap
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
        points = self.reduction.coordinates.values(self.reduction.campaign.runs.thinned(200).points)
        own = self.profile.variances(self.reduction.features.map.values(points))
        of_features = np.maximum(np.mean(self.uncertainty.variances(points) - own, axis=0), 0.0)
        variances = self.profile.variances(features) + of_features
        return self.validation.calibration.interval(self.profile.values(features), variances, level)

    def draw(self, generator: np.random.Generator) -> SmoothMap:
        """The metamodel plus one calibrated random error, of the physical inputs."""
        calibration, coordinates = self.validation.calibration, self.reduction.coordinates
        error = self.draw_error(generator)
        offsets = generator.uniform(-1, 1) * calibration.least_radii
        round_off = AffineMap(np.zeros((len(offsets), len(coordinates.factors))), offsets)
        mean = Composition(self.profile, self.reduction.features.map)
        return Composition(Sum((mean, error, round_off)), coordinates)

    def draw_error(self, generator: np.random.Generator) -> SmoothMap:
        """That error alone, of the standard coordinates."""
        error = self.uncertainty.draw(generator)
        return Scaled(error, self.validation.calibration.draw_scales(generator))

    def warnings(self) -> list[str]:
        """What a user must know before trusting this metamodel, in plain sentences."""
        campaign, validation = self.reduction.campaign, self.validation
        notes = []
        if validation.is_stopped:
            notes.append("The search was stopped early: this is the best model found so far.")
        notes += validation.notes
        for name, error in zip(campaign.output_names, validation.errors, strict=True):
            if not error <= POOR_ERROR:
                notes.append(f"The fit of {name} is poor: its relative error is {error:.2g}.")
        return notes + self.reduction.warnings()
