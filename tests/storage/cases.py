"""Small results to store, by file name."""

from dataclasses import replace

import numpy as np
import openturns as ot

import otpoincare as otp
from otpoincare.models.guard import guard_model
from otpoincare.models.model import Model
from tests.storage.extensions import SquashedFeatures, WidenedProfile

NAMES = ["load", "tilt", "width"]
MODEL = ot.SymbolicFunction(NAMES, ["load * exp(tilt / 4) + sin(width)"])


def runs(size, *marginals):
    """Points, values, gradients and their law."""
    ot.RandomGenerator.SetSeed(0)
    law = ot.JointDistribution(marginals or [ot.Uniform(1, 2), ot.Normal(), ot.LogNormal(0, 0.3)])
    law.setDescription(NAMES)
    points = np.array(law.getSample(size))
    gradients = np.array([np.ravel(MODEL.gradient(point)) for point in points])
    return points, np.array(MODEL(points)), gradients, law


def fit(algorithm, **settings):
    for name, value in settings.items():
        getattr(algorithm, f"set{name}")(value)
    algorithm.run()
    return algorithm.getResult()


def fit_two_features(algorithm, space, profile, **settings):
    fixed = {"FeatureSpace": space, "FeatureDimension": 2, "Refinement": "None", "Profile": profile}
    return fit(algorithm, **fixed, **settings)


def features_alone():
    """One input becomes a normal score, one a logarithm, and one has a law that needs XML."""
    composite = ot.CompositeDistribution(ot.SymbolicFunction("x", "2 * x + 3"), ot.Uniform())
    points, _, gradients, law = runs(12, composite, ot.Student(3.0), ot.LogNormal(0, 1.2))
    algorithm = otp.PoincareFeatureAlgorithm(points, gradients, law)
    return fit(algorithm, FeatureSpace=otp.PolynomialFeatures(2), FeatureDimension=1)


def extension():
    return fit_two_features(otp.PoincareAlgorithm(*runs(12)), SquashedFeatures(), WidenedProfile())


def missing_runs():
    """A failed run, runs without a gradient, and weights."""
    points, values, gradients, law = runs(14)
    values[3], gradients[5:9] = np.nan, np.nan
    return fit_two_features(
        otp.PoincareAlgorithm(points, values, gradients, law),
        otp.LinearFeatures(),
        otp.KrigingProfile(),
        DropFailedRuns=True,
        Weights=np.linspace(1, 2, len(points)),
    )


def values_only():
    points, values, _, _ = runs(12)
    return fit(otp.PoincareAlgorithm(points, values, None))


def openturns_profile():
    def regress(features, values):
        return fit(ot.LinearModelAlgorithm(features, values))

    profile = otp.OpenTURNSProfile(regress)
    return fit_two_features(otp.PoincareAlgorithm(*runs(12)), otp.LinearFeatures(), profile)


def outputs_alone():
    """Each output has its own features, so there is a reduced result too."""
    ot.RandomGenerator.SetSeed(0)
    model = ot.SymbolicFunction(
        list("abcde"), ["exp(a * b)", "sin(b + c)", "c * d", "cos(e^2 - a)"]
    )
    return fit(otp.PoincareAlgorithm.FromModel(model, ot.JointDistribution([ot.Uniform()] * 5), 14))


def guarded():
    """Selection seldom needs a guard on so few runs, so this one is put together by hand."""
    algorithm = otp.PoincareAlgorithm(*runs(12))
    studies = [
        fit_two_features(algorithm, space, profile)._study
        for space, profile in [
            (otp.PolynomialFeatures(2), otp.ChaosProfile()),
            (otp.LinearFeatures(), otp.KrigingProfile()),
        ]
    ]
    models = [Model(one.reduction.features, one.profile, one.uncertainty) for one in studies]
    model = guard_model(*models, np.array([0.1]), 3)
    reduction = replace(studies[0].reduction, features=model.features)
    parts = {"profile": model.profile, "uncertainty": model.uncertainty, "reduced": studies[1]}
    return otp.PoincareResult(replace(studies[0], reduction=reduction, **parts))


def categorical():
    """No run has the last level."""
    points, values, _, _ = runs(12)
    codes = np.resize([4.0, 1.5, 7.0], 12)
    levels = ot.FiniteDiscreteDistribution([[1.5], [4.0], [7.0], [9.0]])
    law = ot.JointDistribution([ot.Uniform(1, 2), levels])
    law.setDescription(["load", "material"])
    algorithm = otp.PoincareAlgorithm(np.c_[points[:, 0], codes], values[:, 0] + codes, None, law)
    space, profile = otp.LinearFeatures(), otp.KrigingProfile()
    return fit_two_features(algorithm, space, profile, CategoricalInputs=["material"])


CASES = {
    case.__name__: case
    for case in (
        features_alone,
        extension,
        missing_runs,
        values_only,
        openturns_profile,
        outputs_alone,
        guarded,
        categorical,
    )
}
