"""Fits with "Differences" beside fits on the same runs' values, for solvers with few digits.

python -m benchmarks.differences [--size 30] [--designs 1] [--cases borehole piston]
"""

import argparse
import logging

import numpy as np
import openturns as ot
from scipy.stats import gmean

import otpoincare as otp
from benchmarks.case import FunctionCase, formula, uniforms
from benchmarks.cases import CASES
from benchmarks.gate.functions import published
from benchmarks.timing import fitted, print_table
from otpoincare.core.arrays import Array

DIGITS = (4, 6, 8)


@formula(uniforms(*[(1, 2)] * 4), 1)
def exponential(points: Array) -> Array:
    a, b, c, d = points.T
    return np.exp(a / 2 + 0.3 * b**2) + c * d / 2


MODELS = {
    "exponential": exponential,
    **{name: CASES[name] for name in ("borehole", "piston", "wing", "ishigami")},
    "Franke1": published("Franke1"),
    "Webster2D": published("Webster2D"),
    "GenzOscillatory": published("GenzOscillatory", 5),
    "SobolG": published("SobolG", 4),
}


def measure(case: FunctionCase, digits: int, size: int, seed: int) -> list[float]:
    """The calls a run, the gradients' error, and the fit's errors with them and without."""
    law = case.distribution

    def solver(point: ot.Point) -> list[float]:
        return [float(f"{case.function(np.array([point])).item():.{digits}g}")]

    ot.RandomGenerator.SetSeed(seed)
    model = ot.PythonFunction(law.getDimension(), 1, solver)
    algo = otp.PoincareAlgorithm.FromModel(model, law, size)
    algo.setGradientSource("Differences")
    algo.run()
    points = np.array(algo.getInputSample())
    alone = fitted(otp.PoincareAlgorithm, points, algo.getOutputSample(), None, law)
    truth = case.gradient(points)
    gaps = np.nan_to_num(np.array(algo.getGradientSample()) - truth)
    deviations = points.std(axis=0)
    return [
        model.getEvaluationCallsNumber() / size,
        np.linalg.norm(gaps * deviations) / np.linalg.norm(truth * deviations),
        *(case.error(fit.getMetaModel()(case.test_set[0])) for fit in (algo.getResult(), alone)),
    ]


def main(names: list[str], size: int, count: int) -> None:
    logging.disable(logging.WARNING)
    rows = []
    for name in names:
        for digits in DIGITS:
            figures = np.array([measure(MODELS[name], digits, size, s) for s in range(count)])
            calls, gradient, differenced, alone = gmean(figures)
            rows.append(
                {
                    "model": name,
                    "inputs": str(MODELS[name].distribution.getDimension()),
                    "digits": str(digits),
                    "calls a run": f"{calls:.1f}",
                    "gradient error": f"{gradient:.0e}",
                    "differences": f"{differenced:.1e}",
                    "values": f"{alone:.1e}",
                    "gain": f"{alone / differenced:.3g}",
                    "least gain": f"{np.min(figures[:, 3] / figures[:, 2]):.3g}",
                }
            )
    print_table(f"{size} runs: geometric means over {count} designs", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=30)
    parser.add_argument("--designs", type=int, default=1)
    parser.add_argument("--cases", nargs="+", choices=list(MODELS), default=list(MODELS))
    arguments = parser.parse_args()
    main(arguments.cases, arguments.size, arguments.designs)
