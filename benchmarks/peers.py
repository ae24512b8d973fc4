"""The peers. Each takes a problem in standard coordinates and returns a predictor there."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import openturns as ot
import tensap
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from smt.design_space import DesignSpace
from smt.surrogate_models import GEKPLS
from tensap.poincare_learning.utils._sklearn_wrapper import PolynomialFeatureEstimator

from benchmarks.case import BatchFunction, Case, Design
from benchmarks.gradient_kriging import fit_gradient_kriging
from otpoincare.core.arrays import Array

_LARGEST_CHAOS_BASIS = 1400
_PUBLISHED_DEGREES = {0.8: [2, 3, 4, 5], 0.9: [2, 3, 4], 1.0: [1, 2, 3]}


class Problem(NamedTuple):
    """Runs whose inputs are each U(−1, 1) or N(0, 1), and the m to use."""

    design: Design
    is_uniform: list[bool]
    feature_dimension: int


Peer = Callable[[Problem], BatchFunction]


def standardise(case: Case, design: Design) -> tuple[Problem, BatchFunction]:
    """The problem in standard coordinates, and the map to them from physical points.

    Lognormal inputs go through their logarithm. Without a law, inputs are centred and reduced.
    """
    points, values, gradients = design
    if case.distribution is None:
        kinds = np.full(points.shape[1], "Normal")
        centres, scales = points.mean(axis=0), points.std(axis=0)
    else:
        marginals = map(case.distribution.getMarginal, range(points.shape[1]))
        kinds, centres, scales = map(np.array, zip(*map(_describe, marginals), strict=True))
    is_lognormal = kinds == "LogNormal"

    def to_standard(physical: Array) -> Array:
        return (np.log(physical, out=physical.copy(), where=is_lognormal) - centres) / scales

    gradients = gradients * scales * np.where(is_lognormal, points, 1.0)
    standard = Design(to_standard(points), values, gradients)
    return Problem(standard, list(kinds == "Uniform"), case.feature_dimension), to_standard


def _describe(marginal: ot.Distribution) -> tuple[str, float, float]:
    kind = marginal.getImplementation().getClassName()
    first, second, *_ = marginal.getParameter()
    if kind == "Uniform":
        return kind, (first + second) / 2, (second - first) / 2
    if kind in ("Normal", "LogNormal"):
        return kind, first, second
    raise ValueError(f"Expected a uniform, normal or lognormal marginal, got {kind}.")


def tensap_features(problem: Problem) -> BatchFunction:
    """tensap's published feature search. Past 10 inputs it can only afford degrees 1 and 2."""
    points, _, gradients = problem.design
    marginals = [
        tensap.UniformRandomVariable(-1, 1) if uniform else tensap.NormalRandomVariable(0, 1)
        for uniform in problem.is_uniform
    ]
    estimator = PolynomialFeatureEstimator(
        tensap.RandomVector(np.array(marginals, dtype=object)),
        p_norm=1,
        max_p_norm=1,
        innerp="h1_0",
        fit_method="surrogate_greedy",
        fit_parameters={"m_max": problem.feature_dimension, "tol": 1e-15},
    )
    degrees = _PUBLISHED_DEGREES if len(marginals) <= 10 else {1.0: [1, 2]}
    grid = [{"p_norm": [norm], "max_p_norm": bounds} for norm, bounds in degrees.items()]
    return GridSearchCV(estimator, grid).fit(points, gradients[:, None]).best_estimator_.g.eval


def tensap_published(problem: Problem) -> BatchFunction:
    """The published pipeline to the letter, with its 40 × 30 grid search: the one to time."""
    features = tensap_features(problem)
    grid = {"alpha": np.logspace(-11, -5, 40), "gamma": np.logspace(-6, -2, 30)}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=10, scoring="neg_mean_squared_error")
    search.fit(features(problem.design.points), problem.design.values)
    return lambda points: search.predict(features(points))


def tensap_wide(problem: Problem) -> BatchFunction:
    """The published pipeline with a coarser grid, wide enough for oscillating or noisy profiles."""
    features = tensap_features(problem)
    reduced, values = features(problem.design.points), problem.design.values
    ridges, bandwidths = np.logspace(-11, -0.5, 8), np.logspace(-6, 1, 12)
    distances = cdist(reduced, reduced, "sqeuclidean")
    errors = np.array([_ridge_errors(np.exp(-g * distances), values, ridges) for g in bandwidths])
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    profile = KernelRidge(kernel="rbf", gamma=bandwidths[row], alpha=ridges[column])
    profile.fit(reduced, values)
    return lambda points: profile.predict(features(points))


def _ridge_errors(kernel: Array, values: Array, ridges: Array) -> Array:
    """GridSearchCV's 10-fold criterion for each ridge, without its overhead."""
    errors = np.zeros(len(ridges))
    for train, test in KFold(10).split(values):
        matrices = kernel[np.ix_(train, train)] + ridges[:, None, None] * np.eye(len(train))
        predictions = np.linalg.solve(matrices, values[train]) @ kernel[np.ix_(train, test)]
        errors += ((predictions - values[test]) ** 2).mean(axis=1)
    return errors


def openturns_kriging(problem: Problem) -> BatchFunction:
    return gaussian_kriging(*problem.design[:2])


def gaussian_kriging(points: Array, values: Array) -> BatchFunction:
    """OpenTURNS' kriging of the values, with a Gaussian kernel and one length per input."""
    dimension, mean, deviation = points.shape[1], values.mean(), values.std()
    # With normalisation, Cobyla stops at its first steps when the bounds are this wide.
    key = "GaussianProcessFitter-OptimizationNormalization"
    previous = ot.ResourceMap.GetAsBool(key)
    ot.ResourceMap.SetAsBool(key, False)
    try:
        fitter = ot.GaussianProcessFitter(
            points,
            (values[:, None] - mean) / deviation,
            ot.SquaredExponential([2.0] * dimension),
            ot.ConstantBasisFactory(dimension).build(),
        )
        fitter.setOptimizationBounds(ot.Interval([0.05] * dimension, [200.0] * dimension))
        fitter.run()
    finally:
        ot.ResourceMap.SetAsBool(key, previous)
    regression = ot.GaussianProcessRegression(fitter.getResult())
    regression.run()
    metamodel = regression.getResult().getMetaModel()
    return lambda points: mean + deviation * np.ravel(metamodel(points))


def openturns_chaos(problem: Problem) -> BatchFunction:
    points, values, _ = problem.design
    marginals = [ot.Uniform(-1, 1) if uniform else ot.Normal() for uniform in problem.is_uniform]
    return sparse_chaos(points, values, marginals)


def sparse_chaos(points: Array, values: Array, marginals: list[ot.Distribution]) -> BatchFunction:
    """LARS chaos of the values, at the degree with the least corrected leave-one-out error."""
    basis = ot.OrthogonalProductPolynomialFactory(marginals)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    errors, metamodels = [], []
    for degree in range(1, 13):
        size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
        if size > _LARGEST_CHAOS_BASIS:
            break
        algorithm = ot.FunctionalChaosAlgorithm(
            points,
            values[:, None],
            ot.JointDistribution(marginals),
            ot.FixedStrategy(basis, size),
            ot.LeastSquaresStrategy(selection),
        )
        algorithm.run()
        errors.append(min(algorithm.getResult().getErrorHistory()))
        metamodels.append(algorithm.getResult().getMetaModel())
    best = metamodels[np.argmin(errors)]
    return lambda points: np.ravel(best(points))


def matern_process(points: Array, values: Array) -> BatchFunction:
    """scikit-learn's Matérn 5/2 process with a nugget, one length per input and four starts."""
    kernel = ConstantKernel(1.0, (1e-3, 1e7)) * Matern([2.0] * points.shape[1], (0.05, 1e3), nu=2.5)
    process = GaussianProcessRegressor(
        kernel + WhiteKernel(1e-6, (1e-12, 1.0)),
        normalize_y=True,
        n_restarts_optimizer=3,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return process.fit(points, values).predict


def smt_gekpls(problem: Problem) -> BatchFunction:
    """SMT's kriging with partial least squares on the gradients."""
    points, values, gradients = problem.design
    half_widths = np.where(problem.is_uniform, 1.0, 5.0)
    model = GEKPLS(
        design_space=DesignSpace(np.column_stack([-half_widths, half_widths])),
        n_comp=3,
        theta0=[1e-2] * 3,
        extra_points=1,
        n_start=3,
        print_global=False,
    )
    model.set_training_values(points, values)
    for index, derivatives in enumerate(gradients.T):
        model.set_training_derivatives(points, derivatives, index)
    model.train()
    return lambda points: model.predict_values(points)[:, 0]


PEERS: dict[str, Peer] = {
    "tensap": tensap_wide,
    "ot_kriging": openturns_kriging,
    "ot_chaos": openturns_chaos,
    "gekpls": smt_gekpls,
    "gek": lambda problem: fit_gradient_kriging(problem.design),
    "tensap_published": tensap_published,
}
