"""Fitting one recipe, features then profile, to one set of runs."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from otpoincare.core.maps import Composition
from otpoincare.core.profile import FittedProfile, Profile
from otpoincare.core.runs import Runs
from otpoincare.core.uncertainty import ProfileUncertainty, Uncertainty
from otpoincare.features.linear import AllInputs
from otpoincare.features.space import Features, FeatureSpace, FeatureTask
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.models.joint.refinement import JointModel, refine_jointly, resume_jointly
from otpoincare.poincare.loss import reduce_runs, squared_lengths
from otpoincare.poincare.subspace import active_subspace
from otpoincare.profiles.kernel.kriging import KrigingProfile


def never() -> bool:
    return False


@dataclass(frozen=True)
class Recipe:
    """One way to build a metamodel. Without a profile, the joint refinement's own is used."""

    space: FeatureSpace
    dimension: int
    refinement: str
    profile: Profile | None
    is_affine: bool = False

    @property
    def features(self) -> "Recipe":
        """What recipes that differ only in their profile have in common."""
        return replace(self, profile=None)

    def describe(self) -> str:
        own = "affine profile" if self.is_affine else "joint kriging profile"
        profile = own if self.profile is None else type(self.profile).__name__
        return f"{type(self.space).__name__}, refinement {self.refinement}, {profile}"


@dataclass(frozen=True)
class Model:
    """Fitted features and profile, with the joint refinement that gave them, if any."""

    features: Features
    profile: FittedProfile
    uncertainty: Uncertainty
    joint: JointModel | None = None

    @property
    def metamodel(self) -> Composition:
        return Composition(self.profile, self.features.map)


@dataclass(frozen=True)
class Context:
    """What every fit of one study shares. Only a local one has an executor or a way to stop."""

    coordinates: StandardCoordinates
    input_names: tuple[str, ...]
    seed: int
    executor: Executor | None = None
    stop: Callable[[], bool] = never

    def portable(self) -> "Context":
        return replace(self, executor=None, stop=never)


class Trainer:
    """Fits recipes to runs in standard coordinates, sharing features between profiles."""

    def __init__(self, runs: Runs, context: Context) -> None:
        self.runs = runs
        self._context = context
        self._fitted: dict[Recipe, tuple[Features, JointModel | None]] = {}

    def fit(self, recipe: Recipe, earlier: Model | None = None) -> Model:
        """The model of a recipe. A joint refinement goes on from an `earlier` one if given."""
        key = recipe.features
        if key not in self._fitted:
            self._fitted[key] = self._fit_features(recipe, earlier.joint if earlier else None)
        features, joint = self._fitted[key]
        if recipe.profile is None:
            assert joint is not None
            return Model(features, joint.extrapolated(joint.profile), joint.uncertainty, joint)
        profile = recipe.profile.fit(reduce_runs(features.map, self.runs))
        profile = joint.extrapolated(profile) if joint else profile
        return Model(
            features, profile, ProfileUncertainty(features.map, profile, self.runs.dimension), joint
        )

    def remember(self, recipe: Recipe, model: Model) -> None:
        """Take note of features that were fitted to these runs elsewhere."""
        self._fitted[recipe.features] = model.features, model.joint

    def task(self, dimension: int, refine: bool = False) -> FeatureTask:
        context = self._context
        return FeatureTask(
            self._gradient_runs,
            context.coordinates.recurrences,
            dimension,
            refine,
            context.input_names,
            context.seed,
            context.executor,
            context.coordinates,
            self._lacks_gradients,
        )

    def _fit_features(
        self, recipe: Recipe, earlier: JointModel | None
    ) -> tuple[Features, JointModel | None]:
        if recipe.refinement != "Joint":
            return recipe.space.fit(self.task(recipe.dimension, recipe.refinement != "None")), None
        if earlier is None:
            starts = recipe.space.joint_starts(self.task(recipe.dimension))
            joint = refine_jointly(self.runs, starts, recipe.is_affine, self._context.stop)
        else:
            joint = resume_jointly(self.runs, earlier, self._context.stop)
        return joint.features, joint

    @property
    def _lacks_gradients(self) -> bool:
        return bool(self.runs.has_gradient.sum() < min(len(self.runs) / 2, 5 * self.runs.dimension))

    @cached_property
    def _gradient_runs(self) -> Runs:
        """The runs as feature spaces want them: each with a gradient, and outputs of one size."""
        runs = self.runs
        if self._lacks_gradients:
            runs = _with_pilot_gradients(runs)
        elif not runs.has_gradient.all():
            runs = runs.take(runs.has_gradient)
        return balanced(runs)


def balanced(runs: Runs) -> Runs:
    """The runs with weights that sum to 1 and, for several outputs, gradients of one size."""
    runs = runs.weighted(runs.gradient_weights)
    if runs.output_dimension == 1:
        return runs
    sizes = np.sqrt(runs.weights @ squared_lengths(runs.gradients))
    return replace(runs, gradients=runs.gradients / np.where(sizes > 0, sizes, 1.0)[:, None])


def linear_rank(runs: Runs, share: float) -> int:
    """The least number of linear features that leave at most this share of E‖∇u‖²."""
    runs = balanced(runs)
    eigenvalues, _ = active_subspace(runs.gradients, runs.weights)
    losses = np.append(np.cumsum(eigenvalues[:0:-1])[::-1], 0.0)
    return 1 + int(np.argmax(losses <= share * eigenvalues.sum()))


def _with_pilot_gradients(runs: Runs) -> Runs:
    """Missing gradients are taken from kriging on all inputs. They only ever guide features."""
    pilot = KrigingProfile().fit(reduce_runs(AllInputs.identity(runs.dimension), runs))
    known = runs.has_gradient[:, None, None]
    gradients = np.where(known, runs.gradients, pilot.jacobians(runs.points))
    return replace(runs, gradients=gradients, has_gradient=np.ones(len(runs), bool))
