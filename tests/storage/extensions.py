"""A user's own feature space and profile, as docs/extending.rst describes them.

Stored files hold these records, so their names and fields never change.
"""

from dataclasses import dataclass

import numpy as np

import otpoincare as otp
from otpoincare.core.maps import SmoothMap
from otpoincare.core.profile import FittedProfile, Profile
from otpoincare.features.networks.network import InverseNetwork, linear_network
from otpoincare.features.space import Features, FeatureSpace


@dataclass(frozen=True, eq=False)
class Squashed(SmoothMap):
    """tanh of other features. `kept` holds what a feature space may keep of its task."""

    inner: Features
    kept: tuple

    def values(self, points):
        return np.tanh(self.inner.map.values(points))

    def jacobians(self, points):
        return (1 - self.values(points) ** 2)[:, :, None] * self.inner.map.jacobians(points)


@dataclass(frozen=True)
class SquashedFeatures(FeatureSpace):
    def fit(self, task):
        linear = otp.LinearFeatures().fit(task)
        network = linear_network(task.runs, task.runs.dimension, task.dimension)
        kept = task.runs, task.recurrences, task.coordinates, InverseNetwork(network), None, np.inf
        return Features(Squashed(linear, kept), linear.eigenvalues, "squashed")

    def refinements(self):
        return ("None",)


@dataclass(frozen=True, eq=False)
class Calibration(FittedProfile):
    """A profile with wider variances. The package took this class name after version 1."""

    inner: FittedProfile
    factor: float

    def values(self, points):
        return self.inner.values(points)

    def jacobians(self, points):
        return self.inner.jacobians(points)

    def variances(self, points):
        return self.factor * self.inner.variances(points)

    def describe(self):
        return "widened"


@dataclass(frozen=True)
class WidenedProfile(Profile):
    def fit(self, runs):
        return Calibration(otp.ChaosProfile(2).fit(runs), 2.0)
