"""Points of the inputs' law, on which models are compared where no run can judge them."""

from typing import NamedTuple

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, count_levels
from otpoincare.core.seeding import seeded
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.laws.draws import draw
from otpoincare.laws.law import discrete_inputs
from otpoincare.selection.untried_levels import UntriedLevels

#: The most probes, unless they would hold more than so many numbers; and the fewest.
_MOST_PROBES, _MOST_NUMBERS, _FEWEST_PROBES = 20_000, 2_000_000, 1_500
#: Variances are costly, so they are taken where models differ most, where their predictions are
#: most extreme, and at a share of the other probes.
_DISPUTED, _EXTREME, _ORDINARY = 300, 50, 1_000
_SMOOTHED_RUNS = 2_000
#: So many runs show their own law better than a density estimate does.
_ENOUGH_RUNS = 100
#: A fixed seed makes the probes a quadrature rule, and an unusual one keeps them off users' runs.
_SEED = 48_271


class Probes(NamedTuple):
    """Standard points on which a design is tested, and those on which models are.

    They only differ without a stated law: the first then follow the inferred marginals, and the
    second the runs. Runs often lie on curved sets that probes fall off, so without a stated law
    the probes are only trusted while the runs are few. A design is not tested on the `untried`
    levels, which are accounted for on their own.
    """

    of_design: Array
    of_models: Array
    are_trusted: bool
    untried: UntriedLevels


def draw_probes(
    points: Array, distribution: ot.Distribution, is_given: bool, coordinates: StandardCoordinates
) -> Probes:
    """For runs at these standard points."""
    count = np.clip(_MOST_NUMBERS // coordinates.dimension, _FEWEST_PROBES, _MOST_PROBES)
    with seeded(_SEED):
        drawn = coordinates.values(_drawn_whatever_the_codes(distribution, coordinates, int(count)))
    untried = UntriedLevels.find(points, distribution, coordinates)
    if is_given:
        tried = drawn[~untried.holds(drawn)]
        return Probes(np.resize(tried, drawn.shape) if len(tried) else drawn, drawn, True, untried)
    generator = np.random.default_rng(_SEED)
    resampled = points[generator.integers(len(points), size=len(drawn))]
    smoothed = np.clip(_smoothed(points, resampled, generator), drawn.min(0), drawn.max(0))
    # Inputs that keep to a few levels are switches, unless they all do: that is a grid.
    sample = np.unique(resampled[:_SMOOTHED_RUNS], axis=0)
    levels = count_levels(sample)
    is_switch = (2 * levels <= len(sample)) & (2 * levels.max() > len(sample))
    is_switch |= discrete_inputs(distribution)[coordinates.owners]
    drawn, smoothed = (np.where(is_switch, resampled, probes) for probes in (drawn, smoothed))
    return Probes(drawn, smoothed, len(points) < _ENOUGH_RUNS, untried)


def _drawn_whatever_the_codes(
    distribution: ot.Distribution, coordinates: StandardCoordinates, count: int
) -> Array:
    """Physical points of the law. OpenTURNS would deal out the levels in the order of the codes."""
    categorical = coordinates.categorical_inputs
    if not categorical or not distribution.hasIndependentCopula():
        return draw(distribution, count)
    marginals = [
        ot.Uniform(0.0, 1.0) if index in categorical else distribution.getMarginal(index)
        for index in range(distribution.getDimension())
    ]
    points = draw(ot.JointDistribution(marginals), count)
    for index, one in zip(categorical, coordinates.indicators, strict=True):
        points[:, index] = one.quantiles(points[:, index])
    return points


def _smoothed(points: Array, resampled: Array, generator: np.random.Generator) -> Array:
    """Draws from a kernel density estimate with the runs' covariance. Some lie beyond the runs."""
    size, dimension = points.shape
    mean, bandwidth = points.mean(axis=0), size ** (-1 / (dimension + 4))
    sample = points[:: 1 + size // _SMOOTHED_RUNS] - mean
    root = np.linalg.qr(sample, mode="r") / np.sqrt(len(sample))
    noise = generator.standard_normal((len(resampled), len(root))) @ (bandwidth * root)
    return mean + (resampled - mean + noise) / np.hypot(1, bandwidth)


def disputed_sample(predictions: Array) -> tuple[Indices, Array]:
    """Some probes and the share of the law of each, from several models' predictions (k, P, q)."""
    count = predictions.shape[1]
    extremes = np.square(predictions - np.median(predictions, axis=1, keepdims=True)).max(axis=0)
    # NaN sorts last, so a prediction that is not finite is taken.
    orders = [np.argsort(sizes.sum(axis=1)) for sizes in (predictions.var(axis=0), extremes)]
    disputed = np.union1d(orders[0][-_DISPUTED:], orders[1][-_EXTREME:])
    ordinary = np.setdiff1d(np.arange(count), disputed)[:_ORDINARY]
    stands_for = (count - len(disputed)) / len(ordinary)
    shares = np.repeat([1.0, stands_for], [len(disputed), len(ordinary)]) / count
    return np.concatenate([disputed, ordinary]), shares
