"""The contract of feature spaces."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Self

from otpoincare.core.arrays import Array, Mask
from otpoincare.core.basis import Basis, BasisExpansion
from otpoincare.core.maps import SmoothMap
from otpoincare.core.record import Record
from otpoincare.core.runs import Runs
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.numerics.polynomials.recurrences import Recurrences
from otpoincare.poincare.restarts import deepest_minimum
from otpoincare.poincare.surrogate import Surrogate
from otpoincare.poincare.tabulation import Tabulation

REFINEMENTS = ("None", "Poincare", "Joint")


@dataclass(frozen=True)
class FeatureTask:
    """What a feature space is asked to fit.

    Attributes
    ----------
    runs
        In standard coordinates with scaled outputs. All have a gradient; the weights sum to 1.
    recurrences
        The orthonormal polynomials of the standard coordinates.
    dimension
        m, the number of features.
    refine
        Whether to minimise J after the eigensolve.
    input_names
    seed
        For spaces that draw at random. It comes from ``ot.RandomGenerator``.
    executor
        For sums over very many runs.
    coordinates
        For spaces that are written in the physical inputs. A group or a node of a tree has none.
    is_guessed
        Whether the gradients are guesses from the values, and so poor guides.
    is_affine
        Whether the profile will be affine, so that it cannot undo a warp of the features.
    """

    runs: Runs
    recurrences: Recurrences
    dimension: int
    refine: bool = False
    input_names: tuple[str, ...] = ()
    seed: int = 0
    executor: Executor | None = None
    coordinates: StandardCoordinates | None = None
    is_guessed: bool = False
    is_affine: bool = False

    def tabulate(self, basis: Basis) -> Tabulation:
        return Tabulation.build(basis, self.runs, self.executor)


@dataclass(frozen=True, eq=False)
class Features(Record):
    """Fitted features of the standard coordinates, the spectrum behind them and a few words."""

    map: SmoothMap
    eigenvalues: Array
    description: str


@dataclass(frozen=True)
class JointStart:
    """Where a joint refinement may begin.

    Attributes
    ----------
    features
        Their map is a `BasisExpansion`.
    support : (K, m) or None
        Which terms each feature may use, if not all.
    growth : (m, d) or None
        For polynomials, the inputs in which each feature may gain terms.
    search_cost
        Minus twice the log prior of terms that were picked to fit the values. The evidence for a
        start takes its terms as given, and would favour such a one.
    """

    features: Features
    support: Mask | None = None
    growth: Mask | None = None
    search_cost: float = 0.0

    @property
    def expansion(self) -> BasisExpansion:
        """The map of the features. The joint refinement can only move an expansion's terms."""
        if not isinstance(self.features.map, BasisExpansion):
            raise ValueError(
                "The refinement 'Joint' needs features that are a BasisExpansion, but the feature "
                f"space gave {type(self.features.map).__name__} ({self.features.description!r}). "
                "Choose another refinement, or leave 'Joint' out of the space's refinements()."
            )
        return self.features.map


class TooManyFeatures(ValueError):
    """On these runs the space has no room for m features. A search for m stops below."""


class FeatureSpace(ABC):
    """Frozen settings that fit features to gradients."""

    @abstractmethod
    def fit(self, task: FeatureTask) -> Features:
        """Fit `task.dimension` features."""

    def dimensions(self, input_names: tuple[str, ...]) -> range:
        """The values of m that this space can fit. It refuses inputs that it cannot serve."""
        return range(1, len(input_names) + 1)

    def on_coordinates(self, input_names: tuple[str, ...], owners: list[int]) -> Self:
        """The same space where categorical inputs have added coordinates after the inputs.

        `owners` gives the input of each coordinate. Only a space that refers to inputs changes.
        """
        return self

    def rehearse(self, runs: Runs, coordinates: StandardCoordinates) -> None:  # noqa: B027
        """Raise what `fit` would at these points, whatever the outputs. Theirs are made up."""

    def least_terms(self, input_count: int) -> int:
        """K as far as the settings fix it before any run, or else 0."""
        return 0

    def refinements(self) -> tuple[str, ...]:
        """Those that this space supports. "Joint" needs `fit` to give a `BasisExpansion`."""
        return REFINEMENTS

    def effective_refinement(self, name: str) -> str:
        """One name for all the refinements that give the same features, so that one is fitted."""
        return name

    def joint_starts(self, task: FeatureTask) -> list[JointStart]:
        """One or more starts for a joint refinement, which tries each briefly."""
        return [JointStart(self.fit(replace(task, refine=True)))]


def fit_expansion(task: FeatureTask, basis: Basis, description: str, *guesses: Array) -> Features:
    """Features in the span of a basis: the eigensolve, then the descent if the task asks.

    The descent also starts from the guesses, each (K, m).
    """
    surrogate = Surrogate.build(task.tabulate(basis))
    eigenvalues, coefficients = surrogate.solve(task.dimension)
    if task.refine:
        coefficients = deepest_minimum(surrogate, [coefficients, *guesses])
    return Features(BasisExpansion(basis, coefficients), eigenvalues, description)
