"""The table of candidates, and what the user's settings leave of it.

A new candidate is a `Method` in a module of its own, and one row of `TABLE`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from otpoincare.core.limits import check_terms
from otpoincare.core.profile import Profile
from otpoincare.core.runs import Runs
from otpoincare.features.linear import AllInputs, LinearFeatures
from otpoincare.features.polynomial.adaptive import AdaptivePolynomialFeatures
from otpoincare.features.polynomial.polynomial_space import PolynomialFeatures
from otpoincare.features.space import FeatureSpace
from otpoincare.models.model import Method
from otpoincare.models.recipe import Recipe
from otpoincare.models.training import linear_rank
from otpoincare.profiles.chaos.chaos_profile import ChaosProfile
from otpoincare.profiles.kernel.kernel_ridge import KernelRidgeProfile
from otpoincare.profiles.kernel.kriging import KrigingProfile, WarpedKrigingProfile
from otpoincare.selection.cross_validation import Family

_PROFILES = (KrigingProfile(), ChaosProfile(), KernelRidgeProfile())
#: The most nonlinear features tried for one output.
_MAX_NONLINEAR = 5
#: The most linear features tried, or twice that where the gradients have exactly that rank.
_MAX_LINEAR = 12
#: Linear features suffice when they leave this share of E‖∇u‖².
_NEGLIGIBLE_LOSS = 1e-3
_ROUND_OFF = 1e-12
#: With gradients, kriging on all the inputs is tried up to this many; the active ones serve beyond.
_MAX_KRIGED = 100
#: With more inputs, a polynomial fit takes minutes: it is skipped where linear features are exact.
_MAX_ALWAYS_POLYNOMIAL = 200


@dataclass(frozen=True)
class Settings:
    """What the user has set. None leaves the choice to validation."""

    dimension: int | None = None
    space: FeatureSpace | None = None
    refinement: str | None = None
    profile: Profile | None = None
    max_dimension: int | None = None

    def check(self, input_names: tuple[str, ...]) -> None:
        """Refuse settings that contradict each other or the inputs."""
        allowed = (self.space or LinearFeatures()).dimensions(input_names)
        if self.dimension is not None and self.dimension not in allowed:
            raise ValueError(
                f"The feature dimension must be from {allowed[0]} to {allowed[-1]} for these "
                f"{len(input_names)} inputs and this feature space, got {self.dimension}."
            )
        if self.space and self.refinement and self.refinement not in self.space.refinements():
            raise ValueError(
                f"{type(self.space).__name__} supports the refinements "
                f"{', '.join(self.space.refinements())}; got {self.refinement!r}."
            )
        if self.profile and self.dimension:
            self.profile.check_dimension(self.dimension)
        # A refinement that is left open is tried too.
        if self.space and self.dimension and self.refinement != "None":
            unknowns = self.space.least_terms(len(input_names)) * self.dimension
            check_terms(unknowns, f"Refining {self.dimension} features together")


@dataclass(frozen=True)
class Row:
    """A method, the values of m at which it competes, and the runs that it suits.

    Other models may fall back on a cautious one.
    """

    method: Method
    dimensions: Callable[[Runs], Sequence[int]]
    suits: Callable[[Runs], bool] = lambda runs: True
    is_cautious: bool = False


def _up_to(count: int, runs: Runs) -> range:
    return range(1, count + min(runs.output_dimension, 4))


def _one_for_each_output(runs: Runs) -> list[int]:
    return [min(runs.output_dimension, runs.dimension)]


def _all_inputs(runs: Runs) -> list[int]:
    return [runs.dimension]


def _linear_dimensions(runs: Runs) -> list[int]:
    """1, 2, as many as hold nearly all of the gradient, and as many as kriging can bear."""
    largest = min(runs.dimension, _MAX_LINEAR)
    if not runs.has_gradient.any():
        return sorted({1, min(2, largest), min(4, largest)})
    # An input whose derivative is never known may need a feature of its own.
    hidden = int(np.sum(~runs.is_known.any(axis=(0, 1))))
    rank, enough = (linear_rank(runs, share) + hidden for share in (_ROUND_OFF, _NEGLIGIBLE_LOSS))
    if rank < min(runs.dimension, runs.has_gradient.sum(), 2 * _MAX_LINEAR):
        largest = rank
    elif enough > largest / 2:
        largest = min(enough, largest)
    return sorted({1, min(2, largest), *([enough] if enough <= largest / 2 else []), largest})


def _lacks_gradients(runs: Runs) -> bool:
    return not runs.is_known.all()


def _may_be_nonlinear(runs: Runs) -> bool:
    if runs.dimension <= _MAX_ALWAYS_POLYNOMIAL or _lacks_gradients(runs):
        return True
    return linear_rank(runs, _ROUND_OFF) > min(_MAX_LINEAR, len(runs) / 2)


def _has_values_only(runs: Runs) -> bool:
    return not runs.has_gradient.any()


def _can_be_kriged(runs: Runs) -> bool:
    has_most_derivatives = runs.is_known.mean(axis=(1, 2)).max() > 0.5
    return runs.dimension <= _MAX_KRIGED or not has_most_derivatives


_LINEAR, _ADAPTIVE, _KRIGING = LinearFeatures(), AdaptivePolynomialFeatures(), KrigingProfile()

# The simplest come first, so that a search that is stopped soon has a model.
# fmt: off
TABLE = [
    Row(Recipe(_LINEAR, "None", _KRIGING), _linear_dimensions),
    Row(Recipe(PolynomialFeatures(), "None", KernelRidgeProfile()), partial(_up_to, 1),
        _may_be_nonlinear),
    Row(Recipe(_ADAPTIVE, "Joint"), partial(_up_to, _MAX_NONLINEAR), _may_be_nonlinear),
    Row(Recipe(_ADAPTIVE, "Joint", is_affine=True), _one_for_each_output, _may_be_nonlinear),
    Row(Recipe(_ADAPTIVE, "Poincare", _KRIGING), partial(_up_to, 2), _may_be_nonlinear),
    # Projection pursuit: values alone seldom pin down more than a ridge.
    Row(Recipe(_LINEAR, "Joint"), partial(_up_to, 3), _lacks_gradients),
    Row(Recipe(AllInputs(), "None", _KRIGING), _all_inputs, _can_be_kriged, is_cautious=True),
    Row(Recipe(AllInputs(), "None", WarpedKrigingProfile()), _all_inputs, _has_values_only),
]
# fmt: on


def plan_families(settings: Settings, runs: Runs, input_names: tuple[str, ...]) -> list[Family]:
    """The rows that suit these runs, with the user's settings in place of their own."""
    families: dict[Method, Family] = {}
    for row in TABLE:
        method = obeying(row.method, settings)
        if method is None or not row.suits(runs):
            continue
        dimensions = _dimensions(row, method, settings, runs, input_names)
        methods = tuple(
            replace(method, dimension=m)
            for m in dimensions
            if settings.dimension in (None, m) and m <= (settings.max_dimension or m)
        )
        if methods:
            family = Family(methods, not _is_active_subspace(method), row.is_cautious)
            families.setdefault(method, family)
    return list(families.values())


def obeying(method: Method, settings: Settings) -> Method | None:
    """The method with the user's settings, or None where they leave nothing of it."""
    if not isinstance(method, Recipe):
        return None if settings.space or settings.refinement or settings.profile else method
    if settings.space and method.space == AllInputs():
        return None
    space = settings.space or method.space
    refinement = settings.refinement or method.refinement
    if refinement not in space.refinements():
        if settings.refinement:
            return None
        refinement = space.refinements()[-1]
    refinement = settings.refinement or space.effective_refinement(refinement)
    if method.is_affine and (settings.profile or refinement != "Joint"):
        return None
    if settings.profile:
        return Recipe(space, refinement, settings.profile)
    profile = _KRIGING if settings.space else method.profile or _KRIGING
    own = None if refinement == "Joint" else profile
    return Recipe(space, refinement, own, method.is_affine, _PROFILES)


def _is_active_subspace(method: Method) -> bool:
    return isinstance(method, Recipe) and method.space == _LINEAR and method.refinement != "Joint"


def _dimensions(
    row: Row, method: Method, settings: Settings, runs: Runs, input_names: tuple[str, ...]
) -> Sequence[int]:
    """The values of m for a row's method, once it obeys the settings."""
    if not isinstance(method, Recipe) or method.is_affine:
        dimensions = row.dimensions(runs)
    elif settings.dimension:
        dimensions = [settings.dimension]
    elif _is_active_subspace(method):
        dimensions = _linear_dimensions(runs)
    elif settings.space or settings.refinement:
        # What the user has chosen may go as far as the joint fit does.
        dimensions = method.space.dimensions(input_names)[: len(_up_to(_MAX_NONLINEAR, runs))]
    else:
        dimensions = row.dimensions(runs)
    space = method.space if isinstance(method, Recipe) else _LINEAR
    return [m for m in dimensions if m in space.dimensions(input_names)]
