"""The method that fits features, refines them, and then fits a profile."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from otpoincare.core.profile import Profile
from otpoincare.core.uncertainty import MixedUncertainty, ProfileUncertainty, Uncertainty
from otpoincare.features.space import Features, FeatureSpace
from otpoincare.models.joint.refinement import JointModel, refine_jointly, resume_jointly
from otpoincare.models.model import Method, Model
from otpoincare.models.training import Training, fit_profile


class _State(NamedTuple):
    """Features, the joint refinement that gave them if any, and the number of their runs."""

    features: Features
    joint: JointModel | None
    size: int


@dataclass(frozen=True)
class Recipe(Method):
    """Without a profile, the joint refinement's own is used. Variants have the `other_profiles`."""

    space: FeatureSpace
    refinement: str
    profile: Profile | None = None
    is_affine: bool = False
    other_profiles: tuple[Profile, ...] = field(default=(), compare=False)

    @property
    def lineage(self) -> "Recipe":
        return replace(self, profile=None)

    def variants(self) -> tuple["Recipe", ...]:
        return tuple(replace(self, profile=profile) for profile in self.other_profiles)

    def describe(self) -> str:
        own = "affine profile" if self.is_affine else "joint kriging profile"
        profile = own if self.profile is None else type(self.profile).__name__
        return f"{type(self.space).__name__}, refinement {self.refinement}, {profile}"

    def fit(self, training: Training, start: Model | None = None) -> Model:
        runs = training.runs
        state = start.state if start and isinstance(start.state, _State) else None
        if state is None or state.size != len(runs):
            state = self._fit_features(training, state.joint if state else None)
        features, joint, _ = state
        if self.profile is None:
            assert joint is not None
            return Model(features, joint.extrapolated(joint.profile), joint.uncertainty, state)
        profile = fit_profile(self.profile, features.map, runs)
        profile = joint.extrapolated(profile) if joint else profile
        uncertainty: Uncertainty = ProfileUncertainty(features.map, profile, runs.dimension)
        if joint:
            # These features were fitted to the values, so a profile's residuals hide their error.
            uncertainty = MixedUncertainty((uncertainty, joint.uncertainty), np.ones((2, 1)))
        return Model(features, profile, uncertainty, state)

    def _fit_features(self, training: Training, earlier: JointModel | None) -> _State:
        runs, stop = training.runs, training.context.stop
        if self.refinement != "Joint":
            task = training.task(self.dimension, refine=self.refinement != "None")
            return _State(self.space.fit(task), None, len(runs))
        if earlier is None:
            task = replace(training.task(self.dimension), is_affine=self.is_affine)
            joint = refine_jointly(runs, self.space.joint_starts(task), self.is_affine, stop)
        else:
            joint = resume_jointly(runs, earlier, stop)
        return _State(joint.features, joint, len(runs))
