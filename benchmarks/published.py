"""Rerun the five published experiments with our default beside them, and draw the figures.

Fits already in benchmarks/results/ are not repeated.
"""

import argparse
import time
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import openturns as ot
from threadpoolctl import threadpool_limits

import otpoincare as otp
from benchmarks import records
from benchmarks.case import Design
from benchmarks.cases import CASES
from benchmarks.published_methods import METHODS
from benchmarks.published_report import Measures, draw, print_tables
from benchmarks.records import Job, Record
from benchmarks.timing import fitted
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.runs import Runs
from otpoincare.features.space import FeatureTask
from otpoincare.laws.coordinates import StandardCoordinates, standard_coordinates
from otpoincare.poincare.loss import reduce_runs, relative_loss

SIZES = (50, 75, 100, 125, 150, 250, 500)
REPETITIONS = 20


class Experiment(NamedTuple):
    """A case, and the m told to the published methods."""

    case: str
    dimension: int

    def file(self, method: str) -> str:
        """The default chooses its own m, so one fit serves every experiment on a case."""
        return f"experiments_{method}" + ("" if method == "default" else f"_m{self.dimension}")


EXPERIMENTS = (
    Experiment("sin_norm", 1),
    Experiment("exp_mean", 1),
    Experiment("borehole", 1),
    Experiment("exp_mean", 2),
    Experiment("cos_sin", 2),
)


def standard_runs(design: Design, coordinates: StandardCoordinates) -> Runs:
    points, values, gradients = design
    size = len(points)
    weights = np.full(size, 1 / size)
    runs = Runs.build(points, values[:, None], gradients[:, None], weights)
    return coordinates.standardise(runs)


@cache
def held_out_design(name: str) -> Design:
    case = CASES[name]
    points, values = case.test_set
    return Design(points, values, case.gradient(points))


def fit_published(method: str, task: FeatureTask) -> tuple[SmoothMap, SmoothMap]:
    features = METHODS[method].fit(task)
    profile = otp.KernelRidgeProfile(useGradients=False).fit(reduce_runs(features, task.runs))
    return features, profile


def fit_default(design: Design, distribution: ot.Distribution) -> tuple[SmoothMap, SmoothMap]:
    """The public call. Its maps are read directly, as an ot.Function has no batch gradient."""
    result = fitted(otp.PoincareAlgorithm, *design, distribution)
    return result._reduction.features.map, result._profile


def measure(method: str, job: Job, dimension: int) -> Record:
    """J over E‖∇u‖², and RMSE over the output's deviation, on the runs and on new points."""
    case = CASES[job.case]
    design = case.draw(job.size, job.seed)
    coordinates = standard_coordinates(case.distribution, design.points)
    train = standard_runs(design, coordinates)
    test = standard_runs(held_out_design(job.case), coordinates)
    ot.RandomGenerator.SetSeed(job.seed)
    start = time.process_time()
    if method == "default":
        features, profile = fit_default(design, case.distribution)
    else:
        task = FeatureTask(train, coordinates.recurrences, dimension)
        features, profile = fit_published(method, task)
    record = {"seconds": time.process_time() - start}
    record["feature_dimension"] = features.values(train.points).shape[1]
    for name, runs in {"train": train, "test": test}.items():
        residuals = Composition(profile, features).values(runs.points) - runs.values
        record[f"{name}_loss"] = relative_loss(features, runs)
        record[f"{name}_error"] = float(np.sqrt(np.mean(residuals**2)) / runs.values.std())
    return record


def run(method: str, repetitions: int) -> None:
    """Design 0 of everything first, so that a partial run already covers every figure."""
    for seed, experiment in product(range(repetitions), EXPERIMENTS):
        done = records.load(experiment.file(method))
        for job in (Job(experiment.case, size, seed) for size in SIZES):
            if job not in done:
                record = measure(method, job, experiment.dimension)
                records.append(experiment.file(method), job, record)
                print(method, *job, record, flush=True)


def collect(experiment: Experiment, repetitions: dict[str, int]) -> Measures:
    measures = {}
    for method, count in repetitions.items():
        done = records.load(experiment.file(method))
        if count:
            measures[method] = {
                size: [done[Job(experiment.case, size, seed)] for seed in range(count)]
                for size in SIZES
            }
    return measures


def parse_repetitions() -> dict[str, int]:
    parser = argparse.ArgumentParser("python -m benchmarks.published", description=__doc__)
    parser.add_argument(
        "--repetitions",
        type=int,
        default=REPETITIONS,
        choices=range(1, 101),
        metavar="COUNT",
        help="designs of each size for the published methods (%(default)s)",
    )
    parser.add_argument(
        "--default-repetitions",
        type=int,
        default=7,
        choices=range(101),
        metavar="COUNT",
        help="the same for our default, which costs more (%(default)s)",
    )
    arguments = parser.parse_args()
    published = dict.fromkeys(METHODS, arguments.repetitions)
    return published | {"default": arguments.default_repetitions}


def main() -> None:
    repetitions = parse_repetitions()
    with threadpool_limits(1):
        for method, count in repetitions.items():
            run(method, count)
    for experiment in EXPERIMENTS:
        measures = collect(experiment, repetitions)
        print_tables(*experiment, measures)
        draw(*experiment, measures)


if __name__ == "__main__":
    main()
