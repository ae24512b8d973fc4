"""The recipes that compete for a study, given what the user has set."""

from dataclasses import dataclass, replace

from otpoincare.core.limits import check_terms
from otpoincare.core.profile import Profile
from otpoincare.core.runs import Runs
from otpoincare.features.linear import AllInputs, LinearFeatures
from otpoincare.features.polynomial.adaptive import AdaptivePolynomialFeatures
from otpoincare.features.polynomial.polynomial_space import PolynomialFeatures
from otpoincare.features.space import FeatureSpace
from otpoincare.models.training import Recipe, linear_rank
from otpoincare.profiles.chaos.chaos_profile import ChaosProfile
from otpoincare.profiles.kernel.kernel_ridge import KernelRidgeProfile
from otpoincare.profiles.kernel.kriging import KrigingProfile

PROFILES: tuple[Profile, ...] = (KrigingProfile(), ChaosProfile(), KernelRidgeProfile())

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
        # A refinement that is left open is tried too.
        if self.space and self.dimension and self.refinement != "None":
            unknowns = self.space.least_terms(len(input_names)) * self.dimension
            check_terms(unknowns, f"Refining {self.dimension} features together")


@dataclass(frozen=True)
class Ladder:
    """Recipes that differ in m alone. A climb ends early once a larger m stops helping."""

    rungs: tuple[Recipe, ...]
    is_climbed: bool = True


def plan_ladders(settings: Settings, runs: Runs, input_names: tuple[str, ...]) -> list[Ladder]:
    """The default families with the user's settings in place of their own, cheapest first."""
    ladders: dict[Recipe, Ladder] = {}
    for family, count in _families(settings, runs):
        recipe = _overridden(family, settings)
        if recipe is None:
            continue
        allowed = recipe.space.dimensions(input_names)
        is_linear = recipe.space == LinearFeatures() and recipe.refinement != "Joint"
        if recipe.is_affine:
            dimensions = [min(runs.output_dimension, runs.dimension)]
        elif settings.dimension is not None:
            dimensions = [settings.dimension]
        elif is_linear:
            dimensions = _linear_dimensions(runs)
        else:
            is_alone = settings.space or settings.refinement
            extra = min(runs.output_dimension - 1, 3)
            dimensions = list(allowed[: (_MAX_NONLINEAR if is_alone else count) + extra])
        rungs = tuple(
            replace(recipe, dimension=dimension)
            for dimension in dimensions
            if dimension in allowed and settings.dimension in (None, dimension)
        )
        if rungs:
            ladders.setdefault(recipe, Ladder(rungs, not is_linear))
    return list(ladders.values())


def _families(settings: Settings, runs: Runs) -> list[tuple[Recipe, int]]:
    """Each default family, with how many values of m it may try."""
    adaptive, kriging = AdaptivePolynomialFeatures(), KrigingProfile()
    families = [
        (Recipe(LinearFeatures(), 0, "None", kriging), 0),
        (Recipe(adaptive, 0, "Joint", None), _MAX_NONLINEAR),
        (Recipe(adaptive, 0, "Joint", None, is_affine=True), 1),
        (Recipe(adaptive, 0, "Poincare", kriging), 2),
        (Recipe(PolynomialFeatures(), 0, "None", KernelRidgeProfile()), 1),
    ]
    if not runs.has_gradient.all():
        # Projection pursuit: values alone seldom pin down more than a ridge.
        families.insert(1, (Recipe(LinearFeatures(), 0, "Joint", None), 3))
    elif runs.dimension > _MAX_ALWAYS_POLYNOMIAL and linear_rank(runs, _ROUND_OFF) <= min(
        _MAX_LINEAR, len(runs) / 2
    ):
        families = families[:1]
    if settings.space is None and (runs.dimension <= _MAX_KRIGED or not runs.has_gradient.any()):
        families.append((Recipe(AllInputs(), 0, "None", kriging), 1))
    return families


def _overridden(recipe: Recipe, settings: Settings) -> Recipe | None:
    """The recipe with the user's settings, or None where they leave nothing of it."""
    space = settings.space or recipe.space
    refinement = settings.refinement or recipe.refinement
    if refinement not in space.refinements():
        if settings.refinement:
            return None
        refinement = space.refinements()[-1]
    refinement = settings.refinement or space.effective_refinement(refinement)
    if recipe.is_affine and (settings.profile or refinement != "Joint"):
        return None
    # Other profiles are tried later, on the best features only.
    profile = None if refinement == "Joint" else recipe.profile or KrigingProfile()
    if settings.space and profile:
        profile = KrigingProfile()
    return Recipe(space, 0, refinement, settings.profile or profile, recipe.is_affine)


def _linear_dimensions(runs: Runs) -> list[int]:
    """1, 2, as many as hold nearly all of the gradient, and as many as kriging can bear."""
    largest = min(runs.dimension, _MAX_LINEAR)
    if not runs.has_gradient.any():
        return sorted({1, min(2, largest), min(4, largest)})
    rank, enough = linear_rank(runs, _ROUND_OFF), linear_rank(runs, _NEGLIGIBLE_LOSS)
    if rank < min(runs.dimension, runs.has_gradient.sum(), 2 * _MAX_LINEAR):
        largest = rank
    elif enough > largest / 2:
        largest = min(enough, largest)
    return sorted({1, min(2, largest), *([enough] if enough <= largest / 2 else []), largest})
