"""Fits on 50 values alone, beside three peers, on the gate's functions of ``uqtestfuns``.

python -m benchmarks.values_only [--half report] [--designs 5]
"""

import argparse
import logging
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import openturns as ot
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import otpoincare as otp
from benchmarks.case import FunctionCase
from benchmarks.gate import designs
from benchmarks.gate.trials import Data, Trial, published_cases, test_set, values_only
from benchmarks.peers import gaussian_kriging, matern_process, sparse_chaos
from benchmarks.timing import fitted, print_table
from otpoincare.core.arrays import Array
from otpoincare.selection.cross_validation import NEGLIGIBLE_ERROR

SIZE = 50
PEERS = ("OpenTURNS kriging", "OpenTURNS chaos", "scikit-learn")


def peer_errors(case: FunctionCase, points: Array, values: Array) -> list[float]:
    """The peers get lognormal inputs by their logarithm, and the processes get them reduced."""
    tested, truth = test_set(case)
    marginals = [case.distribution.getMarginal(index) for index in range(points.shape[1])]
    points, tested = points.copy(), tested.copy()
    for index, law in enumerate(marginals):
        if law.getImplementation().getClassName() == "LogNormal":
            marginals[index] = ot.Normal(*law.getParameter()[:2])
            for table in (points, tested):
                table[:, index] = np.log(table[:, index])
    reduced, reduced_tested = ((x - points.mean(0)) / points.std(0) for x in (points, tested))
    predictions = (
        gaussian_kriging(reduced, values)(reduced_tested),
        sparse_chaos(points, values, marginals)(tested),
        matern_process(reduced, values)(reduced_tested),
    )
    return [_error(predicted, truth) for predicted in predictions]


def _error(predicted: Array, truth: Array) -> float:
    error = np.sqrt(np.mean((np.ravel(predicted) - truth) ** 2)) / truth.std()
    return max(float(error), NEGLIGIBLE_ERROR)


def design(case: FunctionCase, seed: int) -> Data:
    return Trial("", seed, "plain", case, designs.latin(SIZE)).data()


def our_error(case: FunctionCase, data: Data, seed: int) -> float:
    """That of the default fit."""
    ot.RandomGenerator.SetSeed(seed)
    tested, truth = test_set(case)
    result = fitted(otp.PoincareAlgorithm, *data, DropFailedRuns=True)
    return _error(result.getMetaModel()(tested), truth)


def errors_by_design(
    measure: Callable[[str, str, int], list[float]], half: str, count: int
) -> Array:
    """What `measure` gives for each function of one half and each design."""
    names = list(published_cases(half))
    jobs = [(half, name, seed) for name in names for seed in range(count)]
    with ProcessPoolExecutor(initializer=_quiet) as pool:
        errors = np.array(list(pool.map(measure, *zip(*jobs, strict=True))))
    return errors.reshape(len(names), count, -1)


def parse_arguments(description: str, designs: int) -> tuple[list[str], int]:
    """The halves to run, and the number of designs."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--half", choices=["tune", "report"])
    parser.add_argument("--designs", type=int, default=designs)
    arguments = parser.parse_args()
    return [arguments.half] if arguments.half else ["tune", "report"], arguments.designs


def _quiet() -> None:
    logging.disable(logging.WARNING)
    ot.Log.Show(ot.Log.NONE)
    threadpool_limits(1)


def _errors(half: str, name: str, seed: int) -> list[float]:
    """Ours, then the peers'."""
    case = published_cases(half)[name]
    data = values_only(design(case, seed))
    return [our_error(case, data, seed), *peer_errors(case, data.points, data.values)]


def main(halves: list[str], count: int) -> None:
    gains = {}
    for half in halves:
        names, errors = published_cases(half), gmean(errors_by_design(_errors, half, count), axis=1)
        gains[half] = errors[:, 1:].min(axis=1) / errors[:, 0]
        rows = [
            {"function": name}
            | {who: f"{error:.2g}" for who, error in zip(("ours", *PEERS), row, strict=True)}
            | {"gain": f"{gain:.3g}"}
            for name, row, gain in zip(names, errors, gains[half], strict=True)
        ]
        print_table(f"Half {half!r}: geometric mean errors over {count} designs", rows)
    gains["all"] = np.concatenate(list(gains.values()))
    rows = [
        {"functions": label, "median": f"{np.median(part):.3g}", "least": f"{part.min():.3g}"}
        for label, part in gains.items()
    ]
    print_table("The best peer's error over ours", rows)


if __name__ == "__main__":
    main(*parse_arguments(__doc__, designs=5))
