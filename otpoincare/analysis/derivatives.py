"""Measures of sensitivity that are means over the runs' own gradients."""

from dataclasses import dataclass

import numpy as np
import openturns as ot
from scipy.special import ndtri

from otpoincare.analysis.constants import has_connected_density, poincare_constant
from otpoincare.core.arrays import Array
from otpoincare.core.runs import Runs
from otpoincare.laws.kinds import holds_python
from otpoincare.poincare.subspace import active_subspace

RESAMPLES = 2_000
#: More runs than this are resampled in random groups, which have the same spread of sums.
_GROUPS = 1_000


@dataclass(frozen=True)
class Resampled:
    """A statistic (d,) of the runs, and its values (B, d) on bootstrap samples of them."""

    value: Array
    resamples: Array

    def interval(self, level: float) -> tuple[Array, Array]:
        """The percentile interval."""
        tails = [(1 - level) / 2, (1 + level) / 2]
        lower, upper = np.quantile(self.resamples, tails, axis=0, method="inverted_cdf")
        return lower, upper


def dgsm(runs: Runs, output: int, seed: int) -> Resampled:
    """E[(∂u/∂xᵢ)²], with studentised resamples: squares are too skewed for plain percentiles."""
    squares, weights = runs.gradients[:, output] ** 2, runs.gradient_weights
    mean = weights @ squares
    counts, masses, sums = _resample(squares - mean, weights, seed)
    totals = counts @ masses
    with np.errstate(divide="ignore", invalid="ignore"):
        shifts = counts @ sums / totals
        spreads = counts @ sums**2 - 2 * shifts * (counts @ (sums * masses))
        errors = np.sqrt(spreads + shifts**2 * (counts @ masses**2)) / totals
        # A sample of equal terms has no error to divide by, and is left as it is.
        ratios = np.where(errors > 1e-6 * errors[0], errors[0] / errors, 1.0)
    return Resampled(mean, _resampled(np.maximum(mean - shifts * ratios, 0.0)).resamples)


def total_index_bounds(runs: Runs, output: int, factors: Array, seed: int) -> Resampled:
    """E[factorᵢ (∂u/∂xᵢ)²] / Var u, for the factors (n, d) of `poincare_factors`."""
    values = runs.values[:, output]
    if not np.ptp(values):
        raise ValueError("This output is the same on all the runs: it has no indices.")
    is_bounded = np.isfinite(factors[runs.has_gradient]).all(axis=0)
    terms = np.where(np.isfinite(factors), factors, 0.0) * runs.gradients[:, output] ** 2
    centred = values - np.average(values, weights=runs.weights)
    first, second = _means(np.column_stack([centred, centred**2]), runs.weights, seed).T
    variances = np.maximum(second - first**2, 1e-16 * second[0])
    bounds = _means(terms, runs.gradient_weights, seed) / variances[:, None]
    return _resampled(np.where(is_bounded, bounds, np.inf))


def poincare_factors(distribution: ot.Distribution, points: Array) -> Array:
    """Factors (n, d) such that Var h(Xᵢ) ≤ E[factorᵢ h'(Xᵢ)²]; infinite where there are none."""
    constants: dict[str, float] = {}
    columns = []
    for index, column in enumerate(points.T):
        marginal = distribution.getMarginal(index)
        marginal.setDescription(["x"])  # Equal marginals then share one eigenproblem.
        # The text of a Python law does not show its parameters.
        if (key := repr(marginal)) not in constants or holds_python(marginal):
            constants[key] = poincare_constant(marginal)
        # Across a gap, x jumps with its normal score, and no derivative sees the jump.
        if np.isinf(constants[key]) and has_connected_density(marginal):
            columns.append(_normal_slopes(marginal, column) ** 2)
        else:
            columns.append(np.full(len(column), constants[key]))
    return np.column_stack(columns)


def activity_scores(runs: Runs, output: int, dimension: int) -> Array:
    """Σⱼ λⱼ wᵢⱼ² over the leading eigenpairs of E[∇u ∇uᵀ]."""
    eigenvalues, directions = active_subspace(runs.gradients[:, [output]], runs.gradient_weights)
    leading = directions[:, :dimension]
    return leading**2 @ eigenvalues[: leading.shape[1]]


def _normal_slopes(marginal: ot.Distribution, points: Array) -> Array:
    """dx/dz, for the normal score z. Its constant is 1, and the total index is that of x."""
    sample = ot.Sample(points[:, None].copy())
    tails = np.minimum(marginal.computeCDF(sample), marginal.computeComplementaryCDF(sample))
    scores = ndtri(np.maximum(tails.ravel(), 1e-300))
    logarithms = -(scores**2) / 2 - np.ravel(marginal.computeLogPDF(sample))
    with np.errstate(over="ignore"):
        return np.exp(logarithms) / np.sqrt(2 * np.pi)


def _resample(terms: Array, weights: Array, seed: int) -> tuple[Array, Array, Array]:
    """Counts (1 + B, g) of groups of runs, their weights (g, 1) and their weighted terms (g, k).

    The first counts are the runs themselves. The others depend on the seed and n alone.
    """
    generator = np.random.default_rng(seed)
    size = min(len(terms), _GROUPS)
    counts = generator.multinomial(size, np.full(size, 1 / size), RESAMPLES)
    weighted = np.column_stack([weights, weights[:, None] * terms])
    starts = np.arange(size) * len(terms) // size
    groups = np.add.reduceat(weighted[generator.permutation(len(terms))], starts)
    return np.vstack([np.ones(size), counts]), groups[:, :1], groups[:, 1:]


def _means(terms: Array, weights: Array, seed: int) -> Array:
    """Weighted means (1 + B, k). A sample that draws no weight at all gives NaN."""
    counts, masses, sums = _resample(terms, weights, seed)
    with np.errstate(invalid="ignore"):
        return counts @ sums / (counts @ masses)


def _resampled(statistics: Array) -> Resampled:
    resamples = statistics[1:]
    return Resampled(statistics[0], resamples[~np.isnan(resamples).any(axis=1)])
