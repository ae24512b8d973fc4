"""Points that stand for the law of the inputs, and the share of it that each run stands for."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from otpoincare.analysis.replicates import Quantiles, scrambled_scores
from otpoincare.core.arrays import Array, count_levels
from otpoincare.core.runs import Runs
from otpoincare.core.seeding import seeded
from otpoincare.laws.draws import draw
from otpoincare.laws.levels import has_few_levels
from otpoincare.poincare.subspace import active_subspace
from otpoincare.selection.study import Reduction

#: The points come in blocks, whose scatter tells the error of a mean over them.
BLOCKS = 16
#: A fixed seed makes the points a quadrature rule, so that a result has one set of measures.
SEED = 69_621
#: With more inputs, a Sobol' sequence gains little, and its tables of quantiles are slow to make.
_SOBOL_INPUTS = 100
#: The chance of taking a random sample of the law for another design.
_FALSE_ALARMS = 1e-3
_TESTED_PROBES = 2_048
#: Distances between runs are measured along so many active directions.
_DIRECTIONS = 10


class LawPoints(NamedTuple):
    """Physical points (S, b, d) in blocks, and their shares (S, b) of the law."""

    points: Array
    shares: Array


def law_points(reduction: Reduction, size: int) -> LawPoints:
    """`size` points, a power of two. Where no law was given, the runs are all that shows it."""
    law = reduction.distribution
    if not reduction.is_distribution_given:
        return _runs_in_blocks(reduction.campaign.runs.thinned(size))
    if law.hasIndependentCopula() and law.getDimension() <= _SOBOL_INPUTS:
        scores = scrambled_scores(size, law.getDimension(), SEED)
        points = Quantiles.of(law).at(np.vstack(list(scores)))
    else:
        with seeded(SEED):
            points = draw(law, size)
    shape = BLOCKS, size // BLOCKS
    return LawPoints(points.reshape(*shape, -1), np.full(shape, 1 / size))


def law_weights(runs: Runs, probes: Array) -> tuple[Array, bool]:
    """Weights that sum to 1, and whether the runs pass for a random sample of the law.

    The runs and the law's probes are in standard coordinates. Runs whose own weights misrepresent
    the law get the share of it that is nearest to each.
    """
    weights = runs.weights / runs.weights.sum()
    if _is_unbalanced(runs.points, weights, probes[:_TESTED_PROBES]):
        return _cell_shares(runs, probes), False
    is_few, levels = has_few_levels(runs.points)
    is_grid = is_few & (2 * levels <= count_levels(probes[:_TESTED_PROBES]))
    return weights, not is_grid.any()


def _runs_in_blocks(runs: Runs) -> LawPoints:
    count = min(BLOCKS, len(runs))
    size = -(-len(runs) // count) * count
    # Repeats without weight fill the last places.
    rows = np.resize(np.random.default_rng(SEED).permutation(len(runs)), size)
    shares = runs.weights[rows] * (np.arange(size) < len(runs)) / runs.weights.sum()
    return LawPoints(runs.points[rows.reshape(-1, count).T], shares.reshape(-1, count).T)


def _is_unbalanced(points: Array, weights: Array, probes: Array) -> bool:
    """Whether the mean or the spread of some normal scores is further off than chance allows."""
    ordered = np.sort(probes, axis=0)
    seen, expected = _score_moments(points, ordered), _score_moments(probes, ordered)
    errors = expected.std(axis=0) * np.sqrt(weights @ weights + 1 / len(probes))
    gaps = np.abs(weights @ seen - expected.mean(axis=0))
    return bool((gaps > -ndtri(_FALSE_ALARMS / (2 * len(gaps))) * errors + 1e-9).any())


def _score_moments(points: Array, ordered: Array) -> Array:
    """z, |z| and z², for the normal score z of each input and as means over the inputs."""
    ranks = [
        np.searchsorted(law, column, "left") + np.searchsorted(law, column, "right")
        for law, column in zip(ordered.T, points.T, strict=True)
    ]
    scores = ndtri((np.column_stack(ranks) + 1) / (2 * len(ordered) + 2))
    moments = [scores, np.abs(scores), scores**2]
    return np.column_stack([*moments, *(moment.mean(axis=1) for moment in moments)])


def _cell_shares(runs: Runs, probes: Array) -> Array:
    """The masses of Voronoi cells, which are thin along the directions in which the model moves."""
    sizes = np.linalg.norm(runs.gradients, axis=(0, 2))
    gradients = runs.gradients / np.where(sizes > 0, sizes, 1.0)[:, None]
    eigenvalues, directions = active_subspace(gradients, runs.weights)
    metric = (directions * (eigenvalues + 1e-12) ** 0.25)[:, :_DIRECTIONS]
    cells = KDTree(runs.points @ metric).query(probes @ metric)[1]
    return np.bincount(cells, minlength=len(runs)) / len(probes)
