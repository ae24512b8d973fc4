"""The contract of profiles."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.gradients import centred_steps
from otpoincare.core.map_algebra import Product
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.runs import ReducedRuns


class FittedProfile(SmoothMap):
    """A profile f from m features to q outputs."""

    @abstractmethod
    def variances(self, points: Array) -> Array:
        """Positive predictive variances (n, q), noise included. Validation calibrates them."""

    def draw(
        self, generator: np.random.Generator, features: SmoothMap, noise: SmoothMap
    ) -> SmoothMap:
        """A random error of f∘`features`, with mean zero and the `variances`.

        `noise` is a random field of the same points as `features`, with q outputs of unit variance.
        It carries the part of the error that is no function of the features. A profile that knows
        nothing of its correlations leaves all the error to it.
        """
        return Product(Composition(_Deviation(self), features), noise)

    @abstractmethod
    def describe(self) -> str:
        """A few words for the summary, such as ``"gradient-enhanced kriging, Matérn 5/2"``."""

    def native_result(self, output: int) -> Any:
        """A new result of OpenTURNS for one output, whose metamodel is this profile."""
        raise ValueError(
            f"OpenTURNS has no result class for this profile ({self.describe()}). To get one, call "
            "setProfile with KrigingProfile(), ChaosProfile() or OpenTURNSProfile(fit)."
        )


@dataclass(frozen=True, eq=False)
class _Deviation(SmoothMap):
    """The predictive deviation. Variances come without derivatives, so these are differences."""

    profile: FittedProfile

    def values(self, points: Array) -> Array:
        return np.sqrt(self.profile.variances(points))

    def jacobians(self, points: Array) -> Array:
        steps, columns = centred_steps(points, np.ones(points.shape[1])), []
        for feature, unit in enumerate(np.eye(points.shape[1])):
            change = self.values(points + steps * unit) - self.values(points - steps * unit)
            columns.append(change / (2 * steps[:, [feature]]))
        return np.stack(columns, axis=2)


class Profile(ABC):
    """Frozen settings that fit a profile to reduced runs."""

    @abstractmethod
    def fit(self, runs: ReducedRuns) -> FittedProfile:
        """Fit f. The same runs give the same profile, whatever their units."""

    def check_dimension(self, dimension: int) -> None:
        """Refuse a number of features that these settings cannot fit, before any run is made."""
        return
