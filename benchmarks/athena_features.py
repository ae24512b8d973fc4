"""Level-set learning and kernel active subspaces, beside ATHENA's.

    python -m benchmarks.athena_features PATH/TO/ATHENA/bin/python

Both sides get the same scaled runs and the same m, and are timed on one thread in a new process,
so our times include importing JAX and compiling. The same kriging is then fitted to each one's
features, with their Jacobians.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import openturns as ot

import otpoincare as otp
from benchmarks.case import Case, formula, uniforms
from benchmarks.cases import CASES
from otpoincare.core.arrays import Array
from otpoincare.core.runs import ReducedRuns
from otpoincare.features.space import FeatureSpace
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.poincare.loss import orthonormal_axes
from otpoincare.profiles.kernel.kriging import KrigingProfile

SIZE = 150
#: For each of ATHENA's methods, ours by default and ours as published. None is refined.
RIVALS = {
    "level_sets": (otp.LevelSetFeatures(), otp.LevelSetFeatures(loss="LevelSet")),
    "kernel_subspaces": (otp.FourierFeatures(), otp.FourierFeatures(eigensolve="KernelSubspace")),
}

Arrays = Mapping[str, Array]


@formula(uniforms(*[(-1, 1)] * 8), feature_dimension=1)
def radial(points: Array) -> Array:
    return np.exp(-(points**2).sum(axis=1) / 4)


COMPARED = {"radial": radial} | {
    name: CASES[name] for name in ("sin_norm", "exp_mean", "borehole", "cos_sin")
}


def scaled_problem(case: Case, seed: int) -> Arrays:
    """Runs in standard coordinates, with outputs of variance 1."""
    points, values, gradients = case.draw(SIZE, seed)
    coordinates = standard_coordinates(case.distribution, points)
    test_points, test_values = case.test_set
    return {
        "points": coordinates.values(points),
        "values": (values - values.mean()) / values.std(),
        "gradients": gradients / coordinates.slopes(points) / values.std(),
        "test_points": coordinates.values(test_points),
        "test_values": (test_values - values.mean()) / values.std(),
        "count": np.array(case.feature_dimension),
    }


def peer_features(python: str, method: str, problem: Arrays, target: Path) -> Arrays:
    if not target.exists():
        source = target.with_suffix(".problem.npz")
        np.savez(source, **problem)
        script = Path(__file__).with_name("athena_peer.py")
        command = [python, "-W", "ignore", script, method, source, target]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return np.load(target)


def our_features(space: FeatureSpace, problem: Arrays) -> Arrays:
    points = problem["points"]
    # A normal law leaves the scaled inputs as they are, which is how ATHENA sees them.
    algorithm = otp.PoincareFeatureAlgorithm(
        points, problem["gradients"], ot.Normal(points.shape[1])
    )
    algorithm.setFeatureSpace(space)
    algorithm.setFeatureDimension(int(problem["count"]))
    algorithm.setRefinement("None")
    start = time.process_time()
    algorithm.run()
    seconds = time.process_time() - start
    features = algorithm.getResult().getFeatureMap()
    return {
        "seconds": np.array(seconds),
        "values": np.array(features(points)),
        "jacobians": np.array([features.gradient(point) for point in points]).mT,
        "test_values": np.array(features(problem["test_points"])),
    }


def kriging_error(problem: Arrays, features: Arrays) -> float:
    """The relative test error of kriging on these features."""
    axes, everywhere = orthonormal_axes(features["jacobians"]), np.ones(SIZE, bool)
    runs = ReducedRuns(
        features["values"],
        problem["values"][:, None],
        axes @ features["jacobians"].mT,
        problem["gradients"][:, None] @ axes.mT,
        everywhere,
        np.ones(SIZE),
    )
    errors = KrigingProfile().fit(runs).values(features["test_values"])[:, 0]
    errors = errors - problem["test_values"]
    return float(np.sqrt(np.mean(errors**2)) / problem["test_values"].std())


def compare(python: str, method: str, name: str, seed: int, folder: Path) -> None:
    problem = scaled_problem(COMPARED[name], seed)
    theirs = peer_features(python, method, problem, folder / f"{method}-{name}-{seed}.npz")

    def report(label: object, features: Arrays) -> None:
        error, seconds = kriging_error(problem, features), features["seconds"]
        figures = f"error {error:.2e}, {seconds:5.2f} s, speed {theirs['seconds'] / seconds:5.1f}"
        print(f"{name:8} design {seed}: {figures}  {label}", flush=True)

    report(f"ATHENA {method}", theirs)
    for space in RIVALS[method]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            report(space, pool.submit(our_features, space, problem).result())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", help="an interpreter that has athena-mathlab, torch and GPy")
    parser.add_argument("--methods", nargs="+", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--cases", nargs="+", choices=COMPARED, default=list(COMPARED))
    parser.add_argument("--designs", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder that keeps ATHENA's fits for reuse")
    options = parser.parse_args()
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for method in options.methods:
            for name in options.cases:
                for seed in range(options.designs):
                    compare(options.python, method, name, seed, folder)


if __name__ == "__main__":
    main()
