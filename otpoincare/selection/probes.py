"""Points of the inputs' law, on which models are compared where no run can judge them."""

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.seeding import seeded
from otpoincare.laws.coordinates import StandardCoordinates

#: The most probes, unless they would hold more than so many numbers; and the fewest.
_MOST_PROBES, _MOST_NUMBERS, _FEWEST_PROBES = 20_000, 2_000_000, 1_500
#: Variances are costly, so they are taken where models differ most, where their predictions are
#: most extreme, and at a share of the other probes.
_DISPUTED, _EXTREME, _ORDINARY = 300, 50, 1_000
_SMOOTHED_RUNS = 2_000
#: A fixed seed makes the probes a quadrature rule, and an unusual one keeps them off users' runs.
_SEED = 48_271


def draw_probes(distribution: ot.Distribution, coordinates: StandardCoordinates) -> Array:
    """In standard coordinates."""
    count = np.clip(_MOST_NUMBERS // distribution.getDimension(), _FEWEST_PROBES, _MOST_PROBES)
    with seeded(_SEED):
        return coordinates.values(np.array(distribution.getSample(int(count))))


def smoothed_runs(points: Array, marginal_probes: Array) -> Array:
    """Probes for runs without a stated law, which keep the runs' dependence.

    They are drawn from a kernel density estimate with the runs' covariance, so they reach a little
    beyond the runs, though not beyond the probes of the inferred marginals.
    """
    size, dimension = points.shape
    generator, mean = np.random.default_rng(_SEED), points.mean(axis=0)
    sample = points[:: 1 + size // _SMOOTHED_RUNS] - mean
    root = np.linalg.qr(sample, mode="r") / np.sqrt(len(sample))
    bandwidth = size ** (-1 / (dimension + 4))
    probes = generator.standard_normal((len(marginal_probes), len(root))) @ (bandwidth * root)
    probes += points[generator.integers(size, size=len(probes))] - mean
    probes = mean + probes / np.hypot(1, bandwidth)
    return np.clip(probes, marginal_probes.min(axis=0), marginal_probes.max(axis=0))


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
