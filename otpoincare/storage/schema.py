"""File format 2: every kind of entry, its fields, and the classes that it stores.

The names on the left are the format, and never change. A class or an attribute that is renamed or
split only changes a row's class or paths. One kind may have several rows: loading takes the first
that the fields fit. A field added to a kind must be optional. See docs/storage.rst.
"""

import dataclasses
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.basis import Basis, BasisExpansion
from otpoincare.core.categories import Category
from otpoincare.core.maps import AffineMap, Composition, SideBySide, SmoothMap
from otpoincare.core.profile import FittedProfile
from otpoincare.core.record import Record
from otpoincare.core.runs import Runs
from otpoincare.core.uncertainty import (
    LevelUncertainty,
    MixedUncertainty,
    ProfileUncertainty,
    StackedUncertainty,
    Uncertainty,
)
from otpoincare.features.fourier.fourier_basis import FourierBasis
from otpoincare.features.networks.network import CouplingNetwork, InverseNetwork
from otpoincare.features.physical_inputs import PhysicalInputs
from otpoincare.features.space import Features
from otpoincare.features.user_basis import UserBasis
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.laws.deferred_runs import DeferredRuns
from otpoincare.laws.indicators import Indicators
from otpoincare.models.blend import BlendedProfile
from otpoincare.models.guard import GuardedProfile, GuardedUncertainty
from otpoincare.models.joint.eigenkernel import Eigenkernel
from otpoincare.models.joint.extrapolation import ExtrapolatedProfile
from otpoincare.models.joint.joint_profile import AffineProfile, JointProfile
from otpoincare.models.joint.joint_uncertainty import JointUncertainty
from otpoincare.models.joint.saturation import Saturation
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import Recurrences
from otpoincare.profiles.chaos.chaos_fit import ChaosFit
from otpoincare.profiles.kernel.expansion import KernelExpansion
from otpoincare.profiles.kernel.kernel_fit import KernelFit
from otpoincare.profiles.kernel.warping import WarpedFit
from otpoincare.profiles.openturns_profile import OpenTURNSFit
from otpoincare.profiles.outputs import ProfileStack
from otpoincare.selection.study import Reduction, Study
from otpoincare.selection.validation import Candidate
from otpoincare.storage.conversions import (
    ATTRIBUTE,
    KERNEL,
    LAYER,
    METAMODEL_RESULT,
    join_extension,
    join_function,
    split_extension,
    split_function,
    split_runs,
)
from otpoincare.storage.fields import Kind, instance, integers, listed, reals, under
from otpoincare.storage.laws import build_law, describe_law

REAL = instance(float | int | np.floating | np.integer, "a number")
INTEGER = instance(int | np.integer, "an integer")
FLAG = instance(bool | np.bool_, "true or false")
TEXT = instance(str, "text")
ANY = instance(object, "a value")
MAP = instance(SmoothMap, "a map")
PROFILE = instance(FittedProfile, "a profile")
VARIANCE = instance(Uncertainty, "a variance")
BASIS = instance(Basis, "a basis")
LAW = instance(ot.Distribution | ot.DistributionImplementation, "a 'distribution'")
COORDINATES = instance(StandardCoordinates, "a 'standardisation'")
RECURRENCES = instance(Recurrences, "a 'polynomials' without exponents").at("recurrences")
CATEGORY = instance(Category, "a 'category'")
HERMITE = instance(Eigenkernel, "a 'hermite_functions'")

# Fields that several rows share.
_RUNS = {
    "points": reals("n d"),
    "values": reals("n q"),
    "gradients": reals("n q d"),
    "weights": reals("n"),
}
_REDUCTION = {
    "runs": instance(Runs, "a 'runs'").at("campaign.runs"),
    "rows": integers("n").at("campaign.rows"),
    "failed_rows": integers("f").at("campaign.failed_rows"),
    "input_names": listed(TEXT).at("campaign.input_names"),
    "output_names": listed(TEXT).at("campaign.output_names"),
    "run_notes": listed(TEXT).at("campaign.notes").optional(()),
    "categories": listed(CATEGORY).at("campaign.categories").optional(()),
    "distribution": LAW,
    "is_distribution_given": FLAG,
    "coordinates": COORDINATES,
    "features": instance(Features, "a 'features'"),
}
_VALIDATION = {
    "held_out_rows": integers("v").at("rows"),
    "held_out_predictions": reals("v q").at("predictions"),
    "errors": reals("q"),
    "scores": reals("s q").at("calibration.scores"),
    "score_weights": reals("s").at("calibration.weights"),
    "tail_degrees": REAL.at("calibration.tail_degrees"),
    "least_radii": reals("q").at("calibration.least_radii"),
    "candidates": listed(instance(Candidate, "a 'candidate'")),
    "is_stopped": FLAG,
    "notes": listed(TEXT).optional(()),
}
_AFFINE = {"matrix": reals("q d"), "offset": reals("q")}
_RECURRENCES = {
    "centres": reals("p d"),
    "spreads": reals("p d"),
    "degree_limits": integers("d"),
    "owners": integers("d").optional(),
}
_SATURATION = {
    "anchors": reals("2m m"),
    "ranges": reals("m"),
    "width": REAL,
    "tail": REAL,
    "slope_error": REAL,
    "slope_error_growth": REAL,
}
_RADIAL = {
    "kernel": KERNEL,
    "origin": reals("m"),
    "scales": reals("m"),
    "mean": REAL,
    "centres": reals("c m"),
    "coefficients": reals("c"),
    "dipoles": reals("c m").optional(),
}

# fmt: off
KINDS = (
    # Results.
    Kind("result", Reduction, **_REDUCTION),
    Kind("result", Study, **under("reduction", _REDUCTION), **under("validation", _VALIDATION),
         profile=PROFILE, variance=VARIANCE.at("uncertainty"),
         reduced=instance(Study, "a 'result' with a profile").optional()),
    Kind("features", Features, map=MAP, eigenvalues=reals("e"), description=TEXT),
    Kind("candidate", Candidate, description=TEXT, dimension=INTEGER, error=REAL, size=INTEGER,
         weight=REAL),
    Kind("category", Category, index=INTEGER, codes=reals("L"), labels=listed(TEXT)),
    Kind("runs", Runs, split_runs, Runs.build, **_RUNS),
    Kind("runs", DeferredRuns, split_runs, Runs.build, **_RUNS),

    # Maps. With the fields that give predictive variances, a map is a profile.
    Kind("affine", AffineMap, **_AFFINE),
    Kind("affine", AffineProfile, **_AFFINE, noise=reals("q")),
    Kind("expansion", BasisExpansion, basis=BASIS, coefficients=reals("K q")),
    Kind("expansion", JointProfile, basis=HERMITE.at("kernel"), coefficients=reals("K q"),
         covariance_roots=reals("q K K"), noise=reals("q")),
    Kind("radial", KernelExpansion, **_RADIAL),
    Kind("radial", KernelFit, **under("expansion", _RADIAL), method=TEXT, points=reals("n m"),
         values=reals("n").at("outputs"), frames=reals("r g m"), noise=reals("N"), variance=REAL,
         jitter=REAL),
    Kind("chaos", ChaosFit, degree=INTEGER, origin=reals("m"), scales=reals("m"),
         coefficients=reals("K"), covariance_root=reals("K K").at("uncertainty"), noise=REAL,
         uses_slopes=FLAG, points=reals("n m"), values=reals("n").at("outputs")),
    Kind("openturns", OpenTURNSFit, result=METAMODEL_RESULT,
         spreads=reals("m"), noise=REAL, reference=PROFILE.optional()),
    Kind("standardisation", StandardCoordinates, centres=reals("d"), factors=reals("d"),
         logged=integers("l"), origins=reals("l"), log_reach=REAL, scored=integers("s"),
         scored_laws=listed(LAW), least_tail=REAL, polynomials=RECURRENCES,
         indicators=listed(instance(Indicators, "an 'indicators'")).optional(())),
    Kind("indicators", Indicators, name=TEXT, category=CATEGORY, order=integers("L"),
         probabilities=reals("L")),
    Kind("coupling_network", CouplingNetwork, centre=reals("d"), entry=reals("D D"),
         layers=listed(LAYER), count=INTEGER),
    Kind("saturation", Saturation, **_SATURATION),
    Kind("saturation", ExtrapolatedProfile, **under("saturation", _SATURATION),
         profile=PROFILE.at("inner"), tangents=reals("2m q")),
    Kind("warp", WarpedFit, profile=PROFILE.at("inner"), origin=REAL, curvature=REAL,
         power=INTEGER),

    # Combinations.
    Kind("composition", Composition, outer=MAP, inner=MAP),
    Kind("inverse", PhysicalInputs, map=COORDINATES.at("coordinates")),
    Kind("inverse", InverseNetwork,
         map=instance(CouplingNetwork, "a 'coupling_network'").at("network")),
    Kind("stack", ProfileStack, parts=listed(PROFILE)),
    Kind("stack", SideBySide, parts=listed(MAP)),
    Kind("stack", StackedUncertainty, parts=listed(VARIANCE)),
    Kind("guard", GuardedProfile, sharp=PROFILE, cautious=PROFILE, thresholds=reals("q")),
    Kind("guard", GuardedUncertainty, sharp=VARIANCE, cautious=VARIANCE,
         profile=instance(GuardedProfile, "a 'guard' of profiles")),
    Kind("mean", BlendedProfile, parts=listed(PROFILE).at("profiles"), weights=reals("p"),
         inputs=listed(MAP).at("selectors")),
    Kind("mean", MixedUncertainty, parts=listed(VARIANCE), weights=reals("p q")),

    # Variances of a whole metamodel.
    Kind("profile_variance", ProfileUncertainty, features=MAP, profile=PROFILE, dimension=INTEGER),
    Kind("level_variance", LevelUncertainty, deviations=reals("q"),
         indicators=instance(AffineMap, "an 'affine'")),
    Kind("linearised_variance", JointUncertainty, feature_basis=BASIS.at("basis"),
         feature_coefficients=reals("K m S"), profile_basis=HERMITE.at("kernel"),
         profile_coefficients=reals("M q S"), noise=reals("q"), dimension=INTEGER,
         saturation=instance(Saturation, "a 'saturation' without a profile")),

    # Bases.
    Kind("polynomials", Recurrences, **_RECURRENCES),
    Kind("polynomials", PolynomialBasis, **under("recurrences", _RECURRENCES),
         exponents=integers("K d")),
    Kind("hermite_functions", Eigenkernel, centres=reals("m"), scales=reals("m"), tilts=reals("m"),
         decays=reals("m"), degrees=integers("K m")),
    Kind("cosines", FourierBasis, frequencies=reals("K d"), phases=reals("K"), amplitude=REAL,
         polynomials=RECURRENCES),
    Kind("functions", UserBasis, functions=listed(instance(ot.Function, "a 'function'")),
         inputs=MAP.at("physical"), positions=integers("K"), centres=reals("K"), scales=reals("K"),
         gram=reals("K K")),

    # Objects of OpenTURNS and of users.
    Kind("distribution", ot.Distribution, describe_law, build_law, recipe=TEXT,
         arguments=listed(ANY), description=listed(TEXT)),
    Kind("function", ot.Function, split_function, join_function, xml=TEXT),
    Kind("extension", Record, split_extension, join_extension, name=TEXT,
         attributes=listed(ATTRIBUTE)),
)
# fmt: on

_BY_CLASS = {kind.cls: kind for kind in KINDS}


def kind_of(item: Any) -> Kind | None:
    """The row that stores this object. A subclass of a record never takes its parent's."""
    cls = type(item)
    if isinstance(item, ot.Function):
        return _BY_CLASS[ot.Function]
    if isinstance(item, ot.Distribution):
        return _BY_CLASS[ot.Distribution]
    is_extension = Record.extensions.get(cls.__name__) is cls and dataclasses.is_dataclass(cls)
    return _BY_CLASS.get(Record if is_extension else cls)
