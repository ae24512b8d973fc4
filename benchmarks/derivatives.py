"""DGSM and bounds against their true values, on many designs: python -m benchmarks.derivatives."""

import argparse
from dataclasses import dataclass
from functools import cache

import numpy as np
import openturns as ot
from scipy.stats import qmc

import otpoincare as otp
from benchmarks.case import formula
from benchmarks.cases import CASES
from benchmarks.gate import designs
from benchmarks.gate.designs import Layout
from benchmarks.gate.functions import bowl
from otpoincare.analysis.derivatives import PoincareFactors
from otpoincare.core.arrays import Array
from otpoincare.core.threads import one_blas_thread


@formula([ot.Normal()] * 3, 2)
def steep(points: Array) -> Array:
    return np.exp(points[:, 0]) + 0.6 * points[:, 1] + 0.3 * np.sin(2 * points[:, 2])


@formula([ot.Uniform(-1.0, 1.0)] * 50, 3)
def waves(points: Array) -> Array:
    return np.sin(3 * points + 1) @ 0.85 ** np.arange(50)


FUNCTIONS = CASES | {"bowl": bowl, "steep": steep, "waves": waves}


def clustered(dimension: int, seed: int) -> Array:
    """A Latin hypercube of 15 runs, and as many in one corner."""
    corner = 0.8 + 0.15 * designs.random(15)(dimension, seed)
    return np.vstack([designs.latin(15)(dimension, seed), corner])


@dataclass(frozen=True)
class Trial:
    """A function and its design. Derivatives are given for a `known` share of the inputs."""

    function: str
    layout: Layout
    known: float = 1.0
    proposed: int = 0

    def fit(self, seed: int) -> otp.PoincareResult:
        ot.RandomGenerator.SetSeed(seed)
        dimension = FUNCTIONS[self.function].distribution.getDimension()
        points = _points(self.function, self.layout(dimension, seed))
        if self.proposed:
            points = np.vstack([points, otp.proposePoints(self._fit(points), self.proposed)])
        return self._fit(points)

    def _fit(self, points: Array) -> otp.PoincareResult:
        case = FUNCTIONS[self.function]
        gradients = case.gradient(points) if self.known else None
        if self.known:
            gradients[:, int(self.known * points.shape[1]) :] = np.nan
        algorithm = otp.PoincareAlgorithm(
            points, case.function(points), gradients, case.distribution
        )
        algorithm.run()
        return algorithm.getResult()


TRIALS = {
    "borehole, 30 random runs": Trial("borehole", designs.random(30)),
    "borehole, half the derivatives": Trial("borehole", designs.random(30), known=0.5),
    "borehole, 30 values": Trial("borehole", designs.random(30), known=0.0),
    "Ishigami, 20 random runs": Trial("ishigami", designs.random(20)),
    "Ishigami, 50 values": Trial("ishigami", designs.latin(50), known=0.0),
    "steep, 12 runs and 8 proposed": Trial("steep", designs.latin(12), proposed=8),
    "bowl, half in one corner": Trial("bowl", clustered),
    "bowl, grid of 3 levels": Trial("bowl", designs.box(3)),
    "waves, 10 runs in 50 inputs": Trial("waves", designs.random(10)),
}


def measure(trial: Trial, result: otp.PoincareResult) -> Array:
    """The figures of one row. Errors of DGSM are in each input's own variance, over their sum."""
    dgsm, bounds, variances = _truth(trial.function)
    sensitivity = otp.PoincareSensitivity(result)
    slopes = FUNCTIONS[trial.function].gradient(np.array(result.getInputSample()))
    estimates = np.array([sensitivity.getDGSM(), np.mean(slopes**2, axis=0)])
    ours, plain = np.abs(estimates - dgsm) @ variances / (dgsm @ variances)
    interval = sensitivity.getDGSMInterval()
    lower, upper = np.array(interval.getLowerBound()), np.array(interval.getUpperBound())
    ends = np.array(sensitivity.getTotalIndexUpperBoundsInterval().getUpperBound())
    is_held = (lower <= dgsm * (1 + 1e-6)) & (dgsm <= upper * (1 + 1e-6))
    error = result.getRelativeError()[0]
    return np.array([error, ours, plain, is_held.mean(), np.mean(bounds <= ends)])


@cache
def _truth(function: str) -> tuple[Array, Array, Array]:
    """The DGSM, the bounds and the inputs' variances, from the function itself."""
    case = FUNCTIONS[function]
    dimension = case.distribution.getDimension()
    levels = qmc.Sobol(dimension, seed=0).random(2**18 if dimension < 10 else 2**12)
    points = _points(function, levels + 2.0**-31)
    squares = case.gradient(points) ** 2
    factors = PoincareFactors.of(case.distribution).roots(points) ** 2
    bounds = np.mean(factors * squares, axis=0) / case.function(points).var()
    return squares.mean(axis=0), bounds, points.var(axis=0)


def _points(function: str, levels: Array) -> Array:
    marginals = map(FUNCTIONS[function].distribution.getMarginal, range(levels.shape[1]))
    columns = zip(marginals, levels.T, strict=True)
    return np.hstack([law.computeQuantile(ot.Point(column)) for law, column in columns])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=3)
    seeds = range(parser.parse_args().designs)
    print(f"{'':32} metamodel      DGSM  runs' mean  DGSM held  bound held")
    with one_blas_thread():
        for name, trial in TRIALS.items():
            rows = np.array([measure(trial, trial.fit(seed)) for seed in seeds])
            figures = *np.median(rows[:, :3], axis=0), *rows[:, 3:].mean(axis=0)
            print("{:32} {:9.1e} {:9.1e} {:11.1e} {:10.0%} {:11.0%}".format(name, *figures))


if __name__ == "__main__":
    main()
