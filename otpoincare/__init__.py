"""Metamodels u ≈ f(g(x)) from few runs with gradients, for OpenTURNS."""

from otpoincare import usecases
from otpoincare.analysis.terms import Term
from otpoincare.api.algorithm import PoincareAlgorithm
from otpoincare.api.derivative_sensitivity import computePoincareConstant
from otpoincare.api.experiments import CompositionExperiment, FeatureExperiment, ProfileExperiment
from otpoincare.api.feature_algorithm import PoincareFeatureAlgorithm
from otpoincare.api.feature_result import PoincareFeatureResult
from otpoincare.api.gradient_check import checkGradients
from otpoincare.api.proposals import proposePoints
from otpoincare.api.result import PoincareResult
from otpoincare.api.sensitivity import PoincareSensitivity
from otpoincare.api.sequential import SequentialPoincareAlgorithm
from otpoincare.features.fourier.fourier_space import FourierFeatures
from otpoincare.features.grouped.grouped_spaces import CollectiveFeatures, GroupedFeatures
from otpoincare.features.linear import LinearFeatures
from otpoincare.features.networks.spaces import FlowFeatures, LevelSetFeatures
from otpoincare.features.polynomial.adaptive import AdaptivePolynomialFeatures
from otpoincare.features.polynomial.polynomial_space import PolynomialFeatures
from otpoincare.features.user_features import BasisFeatures
from otpoincare.profiles.chaos.chaos_profile import ChaosProfile
from otpoincare.profiles.kernel.kernel_ridge import KernelRidgeProfile
from otpoincare.profiles.kernel.kriging import KrigingProfile
from otpoincare.profiles.openturns_profile import OpenTURNSProfile
from otpoincare.selection.validation import Candidate

__version__ = "0.1.0"

__all__ = [
    "AdaptivePolynomialFeatures",
    "BasisFeatures",
    "Candidate",
    "ChaosProfile",
    "CollectiveFeatures",
    "CompositionExperiment",
    "FeatureExperiment",
    "FlowFeatures",
    "FourierFeatures",
    "GroupedFeatures",
    "KernelRidgeProfile",
    "KrigingProfile",
    "LevelSetFeatures",
    "LinearFeatures",
    "OpenTURNSProfile",
    "PoincareAlgorithm",
    "PoincareFeatureAlgorithm",
    "PoincareFeatureResult",
    "PoincareResult",
    "PoincareSensitivity",
    "PolynomialFeatures",
    "ProfileExperiment",
    "SequentialPoincareAlgorithm",
    "Term",
    "checkGradients",
    "computePoincareConstant",
    "proposePoints",
    "usecases",
]
