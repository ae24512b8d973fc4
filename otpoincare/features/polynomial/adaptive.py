"""Polynomial features on an index set grown from the data."""

from dataclasses import dataclass, replace

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisExpansion
from otpoincare.core.folds import assign_folds
from otpoincare.features.linear import active_features
from otpoincare.features.polynomial.margin import Margin, largest
from otpoincare.features.polynomial.sparse_start import sparse_start
from otpoincare.features.polynomial.starts import additive_start, equation_count, nonlinear_start
from otpoincare.features.space import Features, FeatureSpace, FeatureTask, JointStart, fit_expansion
from otpoincare.poincare.descent import minimise_loss, residual_correlations, split_gradients
from otpoincare.poincare.loss import total_energy
from otpoincare.poincare.tabulation import Tabulation

_DESCRIPTION = "adaptive polynomial"
_MAX_ROUNDS = 20
#: Growth ends after this many rounds that do not cut the held-out loss by a tenth.
_PATIENCE = 3
_MAX_UNKNOWNS = 400
_MAX_RUNS = 5_000
_EXACT = 1e-24


@dataclass(frozen=True)
class AdaptivePolynomialFeatures(FeatureSpace):
    """Polynomial features whose terms are chosen from the data.

    The index set grows toward the neighbouring terms that would lower the loss most, and sheds
    those that do nothing. So it reaches many inputs, and high degrees in a few of them. With the
    ``"Joint"`` refinement each feature has its own set, under a sparsity prior. Otherwise the set
    grows until J stops falling on held-out runs, which can be at a false minimum.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b", "c"], ["cos(a^3 + b * c)"])
    >>> law = ot.JointDistribution([ot.Uniform()] * 3)
    >>> algo = otp.PoincareAlgorithm.FromModel(model, law, 60)
    >>> algo.setFeatureSpace(otp.AdaptivePolynomialFeatures())
    >>> algo.setFeatureDimension(1)
    >>> algo.run()
    >>> algo.getResult().getPoincareLoss() < 1e-8
    True
    """

    def fit(self, task: FeatureTask) -> Features:
        eigenvalues, linear = active_features(task)
        expansion = _grow(replace(task, runs=task.runs.thinned(_MAX_RUNS)), linear)
        description = f"{_DESCRIPTION}, {expansion.describe()}"
        if not task.refine:
            features = fit_expansion(task, expansion.basis, description)
            return replace(features, eigenvalues=eigenvalues)
        coefficients = minimise_loss(
            task.tabulate(expansion.basis), expansion.coefficients, steps=10
        )
        return Features(BasisExpansion(expansion.basis, coefficients), eigenvalues, description)

    def joint_starts(self, task: FeatureTask) -> list[JointStart]:
        eigenvalues, linear = active_features(task)
        growth = np.ones((task.dimension, task.runs.dimension), bool)
        maps = (linear, nonlinear_start(task), additive_start(task) if task.is_guessed else None)
        starts = [(start, 0.0) for start in maps if start]
        if sparse := sparse_start(task):
            starts.append(sparse)
        return [
            JointStart(Features(start, eigenvalues, _DESCRIPTION), growth=growth, search_cost=cost)
            for start, cost in starts
        ]


def _grow(task: FeatureTask, linear: BasisExpansion) -> BasisExpansion:
    """The features, fitted to four fifths of the runs, of least J on the other fifth."""
    is_held = assign_folds(task.runs.points, 5) == 2
    if not is_held.any():
        return linear
    training = replace(task, runs=task.runs.take(~is_held))
    held_out = task.runs.take(is_held)
    exact = _EXACT * total_energy(held_out)
    unknowns = max(_MAX_UNKNOWNS, 5 * task.runs.dimension * task.dimension)
    limit = int(min(unknowns, 0.6 * equation_count(training)) / task.dimension)

    def held_out_loss(expansion: BasisExpansion) -> float:
        return Tabulation.build(expansion.basis, held_out).loss(expansion.coefficients)

    starts = [start for start in (linear, nonlinear_start(training)) if start]
    best = current = min(starts, key=held_out_loss)
    least, failures = held_out_loss(best), 0
    for _ in range(_MAX_ROUNDS):
        if least <= exact or failures == _PATIENCE or limit <= task.dimension:
            break
        current = _enriched(training, current, limit)
        loss = held_out_loss(current)
        failures = 0 if loss < 0.9 * least else failures + 1
        if loss < least:
            best, least = current, loss
    return best


def _enriched(task: FeatureTask, expansion: BasisExpansion, limit: int) -> BasisExpansion:
    """One round: swap idle terms for promising ones, then lower J."""
    basis, runs = expansion.basis, task.runs
    _, slopes, residuals = split_gradients(expansion.jacobians(runs.points), runs)
    margin = Margin.around(basis, expansion.coefficients, slopes, residuals)
    correlations, curvatures = _loss_derivatives(task.tabulate(margin.pool), slopes, residuals)
    gains = (correlations**2 / curvatures).sum(axis=1)
    gains[margin.places] = 0.0
    added = largest(gains, min(max(10, len(basis) // 2), limit // 3 + 1), 0.0)

    noise = (residuals**2).sum() / equation_count(task)
    worths = (expansion.coefficients**2 * curvatures[margin.places]).sum(axis=1)
    kept_count = min(int(np.count_nonzero(worths > noise)), limit - len(added))
    kept = np.argsort(-worths)[: max(kept_count, task.dimension)]

    grown = margin.grown(kept, added)
    guess = np.pad(expansion.coefficients[kept], ((0, len(added)), (0, 0)))
    return BasisExpansion(
        grown, minimise_loss(task.tabulate(grown), guess, steps=4, tolerance=0.05)
    )


def _loss_derivatives(pool: Tabulation, slopes: Array, residuals: Array) -> tuple[Array, Array]:
    """Minus half the gradient of J in each term of each feature, and about half its curvature."""
    correlations = np.zeros((len(pool.basis), slopes.shape[2]))
    curvatures = np.full_like(correlations, 1e-300)
    for rows, table in pool.blocks():
        correlations += residual_correlations(table, slopes[rows], residuals[rows])
        curvatures += table.squared_norms(np.ones(residuals.shape[2])) @ (slopes[rows] ** 2).sum(1)
    return correlations, curvatures
