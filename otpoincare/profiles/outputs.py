"""Profiles that fit each output on its own."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.map_algebra import Columns
from otpoincare.core.maps import Composition, SideBySide, SmoothMap
from otpoincare.core.profile import FittedProfile, Profile
from otpoincare.core.runs import ReducedRuns
from otpoincare.profiles.observations import Observations, observe


@dataclass(frozen=True, kw_only=True)
class OutputwiseProfile(Profile):
    """Settings that give each output its own hyperparameters."""

    useGradients: bool | None = None

    def __post_init__(self) -> None:
        if not (self.useGradients is None or isinstance(self.useGradients, bool)):
            raise TypeError(f"useGradients must be True, False or None, got {self.useGradients!r}.")

    def fit(self, runs: ReducedRuns) -> FittedProfile:
        parts = tuple(
            self._fit_output(observe(runs, output, self.useGradients is not False))
            for output in range(runs.values.shape[1])
        )
        return parts[0] if len(parts) == 1 else ProfileStack(parts)

    @abstractmethod
    def _fit_output(self, data: Observations) -> FittedProfile:
        """The profile of one output, in the units of the runs."""


@dataclass(frozen=True, eq=False)
class ProfileStack(SideBySide, FittedProfile):
    """One fitted profile for each output."""

    parts: tuple[FittedProfile, ...]

    def variances(self, points: Array) -> Array:
        return np.concatenate([part.variances(points) for part in self.parts], axis=1)

    def draw(
        self, generator: np.random.Generator, features: SmoothMap, noise: SmoothMap
    ) -> SmoothMap:
        return SideBySide(
            tuple(
                part.draw(generator, features, Composition(Columns(output, output + 1), noise))
                for output, part in enumerate(self.parts)
            )
        )

    def describe(self) -> str:
        return "; ".join(dict.fromkeys(part.describe() for part in self.parts))

    def native_result(self, output: int) -> Any:
        check_output(output, len(self.parts))
        return self.parts[output].native_result(0)


def check_output(output: int, count: int) -> None:
    if not 0 <= output < count:
        raise ValueError(f"output must be an index from 0 to {count - 1}, got {output}.")
