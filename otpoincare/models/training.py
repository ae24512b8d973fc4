"""The runs that methods fit, with what they share."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from otpoincare.core.maps import SmoothMap
from otpoincare.core.profile import FittedProfile, Profile
from otpoincare.core.runs import Runs, whole_gradients
from otpoincare.features.linear import AllInputs
from otpoincare.features.space import FeatureTask
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.poincare.loss import reduce_runs, squared_lengths
from otpoincare.profiles.kernel.kriging import KrigingProfile, SlopeKrigingProfile
from otpoincare.profiles.outputs import ProfileStack

#: Kriging of very many runs needs their values.
_SLOPE_PILOT_RUNS = 1_000


def never() -> bool:
    return False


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


@dataclass(frozen=True, eq=False)
class Training:
    """Runs in standard coordinates. What is derived from them serves every method."""

    runs: Runs
    context: Context
    has_values: bool = True

    def task(self, dimension: int, refine: bool = False) -> FeatureTask:
        context = self.context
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

    @property
    def _lacks_gradients(self) -> bool:
        count = self.runs.has_whole_gradient.sum()
        return bool(count < min(len(self.runs) / 2, 5 * self.runs.dimension))

    @cached_property
    def _gradient_runs(self) -> Runs:
        """The runs as feature spaces want them: each with a gradient, and outputs of one size."""
        runs = self.runs
        if self._lacks_gradients:
            runs = _with_pilot_gradients(runs, self.has_values)
        elif not runs.is_known.all():
            runs = runs.take(runs.has_whole_gradient)
        return balanced(runs)


def fit_profile(profile: Profile, features: SmoothMap, runs: Runs) -> FittedProfile:
    """Outputs whose known derivatives differ see different slopes, so they are fitted apart."""
    if runs.outputs_share_mask:
        return profile.fit(reduce_runs(features, runs))
    outputs = map(runs.of_output, range(runs.output_dimension))
    return ProfileStack(tuple(profile.fit(reduce_runs(features, one)) for one in outputs))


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
    rows = (runs.gradients * np.sqrt(runs.weights)[:, None, None]).reshape(-1, runs.dimension)
    # The smaller Gram matrix has the same nonzero eigenvalues.
    gram = rows @ rows.T if len(rows) < runs.dimension else rows.T @ rows
    eigenvalues = np.maximum(np.linalg.eigvalsh(gram)[::-1], 0.0)
    losses = np.append(np.cumsum(eigenvalues[:0:-1])[::-1], 0.0)
    return 1 + int(np.argmax(losses <= share * eigenvalues.sum()))


def _with_pilot_gradients(runs: Runs, has_values: bool) -> Runs:
    """Unknown derivatives are taken from kriging on all inputs. They only ever guide features."""
    profile, sample = KrigingProfile(), runs
    if not has_values:
        profile, sample = SlopeKrigingProfile(), runs.thinned(_SLOPE_PILOT_RUNS)
    pilot = fit_profile(profile, AllInputs.identity(runs.dimension), sample)
    gradients = np.where(runs.is_known, runs.gradients, pilot.jacobians(runs.points))
    return replace(runs, gradients=gradients, is_known=whole_gradients(len(runs)))
