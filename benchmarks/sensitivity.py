"""Accuracy and cost of the sensitivity analysis: python -m benchmarks.sensitivity."""

import argparse
import time
from functools import cache

import numpy as np
import openturns as ot
from scipy.stats import qmc

import otpoincare as otp
from benchmarks import peers
from benchmarks.case import Design
from benchmarks.cases import CASES
from otpoincare.analysis.replicates import Quantiles
from otpoincare.analysis.sobol import SobolAnalysis
from otpoincare.core.arrays import Array
from otpoincare.core.threads import one_blas_thread

BOREHOLE = CASES["borehole"]
DIMENSION = 8


def indices(designs: int) -> None:
    """The largest error of a total index, from 30 runs with gradients and from sparse chaos."""
    print("design  otpoincare, 30  chaos, 30  chaos, 90")
    errors = []
    for seed in range(designs):
        estimates = [
            np.array(otp.PoincareSensitivity(_fit(30, seed)).getTotalOrderIndices()),
            *(_chaos_totals(BOREHOLE.draw(size, seed)) for size in (30, 90)),
        ]
        errors.append(np.abs(estimates - _reference_totals()).max(axis=1))
        print("{:6} {:15.1e} {:10.1e} {:10.1e}".format(seed, *errors[-1]))
    print("median {:15.1e} {:10.1e} {:10.1e}".format(*np.median(errors, axis=0)))


def failure(designs: int) -> None:
    """The probability of exceeding the 0.999 quantile, on the same points as the reference."""
    points = _points(qmc.Sobol(DIMENSION, seed=1).random(2**20))
    threshold = np.quantile(BOREHOLE.function(points), 0.999)
    for seed in range(designs):
        probability = np.mean(_fit(100, seed)._metamodel.values(points) > threshold)
        print(f"design {seed}: P(flow > {threshold:.1f}) = {probability:.4e}, against 1e-3")


def cost(designs: int) -> None:
    """The time of all the indices, against that of the evaluations that they need."""
    for seed in range(designs):
        result = _fit(30, seed)
        sensitivity = otp.PoincareSensitivity(result)
        size = sensitivity.getSampleSize()
        start = time.process_time()
        sensitivity.getFirstOrderIndicesInterval()
        sensitivity.getTotalOrderIndicesInterval()
        sensitivity.getSecondOrderIndicesInterval()
        sensitivity.getDGSMInterval()
        sensitivity.getTotalIndexUpperBoundsInterval()
        sensitivity.getActivityScores()
        whole = time.process_time() - start
        batches = np.split(np.array(BOREHOLE.distribution.getSample(size)), 8)
        start = time.process_time()
        for batch in batches * (2 * DIMENSION + 2):
            result._metamodel.values(batch)
        bare = time.process_time() - start
        print(f"design {seed}: {whole:.2f} s against {bare:.2f} s, a ratio of {whole / bare:.2f}")


def _chaos_totals(design: Design) -> Array:
    """Integrated as the product's are, so that only the metamodels differ."""
    problem, to_standard = peers.standardise(BOREHOLE, design)
    chaos = peers.openturns_chaos(problem)
    quantiles = Quantiles.of(BOREHOLE.distribution)
    analysis = SobolAnalysis(lambda x: chaos(to_standard(x))[:, None], quantiles, 2**16, seed=0)
    return analysis.total_order.of(0).mean


@cache
def _fit(size: int, seed: int) -> otp.PoincareResult:
    ot.RandomGenerator.SetSeed(seed)
    algorithm = otp.PoincareAlgorithm(*BOREHOLE.draw(size, seed), BOREHOLE.distribution)
    algorithm.run()
    return algorithm.getResult()


@cache
def _reference_totals() -> Array:
    """Jansen's formula on the model itself, with none of the product's code."""
    levels = qmc.Sobol(2 * DIMENSION, seed=0).random(2**19)
    first, second = _points(levels[:, ::2]), _points(levels[:, 1::2])
    values = BOREHOLE.function(first)
    swaps = (np.where(mask, second, first) for mask in np.eye(DIMENSION, dtype=bool))
    squares = [np.mean((BOREHOLE.function(points) - values) ** 2) for points in swaps]
    return np.array(squares) / (2 * values.var())


def _points(levels: Array) -> Array:
    marginals = map(BOREHOLE.distribution.getMarginal, range(DIMENSION))
    columns = zip(marginals, levels.T + 2.0**-31, strict=True)
    return np.hstack([law.computeQuantile(ot.Point(column)) for law, column in columns])


def main() -> None:
    parts = {part.__name__: part for part in (indices, failure, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--designs", type=int, default=3)
    arguments = parser.parse_args()
    with one_blas_thread():
        for name in arguments.parts:
            print(parts[name].__doc__)
            parts[name](arguments.designs)


if __name__ == "__main__":
    main()
