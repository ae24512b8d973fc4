"""Optimal and sequential designs against Latin hypercubes: python -m benchmarks.sampling.

Every arm fits adaptive polynomial features with the joint refinement and the case's m.
"""

import argparse
import logging

import numpy as np
import openturns as ot

import otpoincare as otp
from benchmarks.case import FunctionCase
from benchmarks.cases import CASES
from otpoincare.core.arrays import Array
from otpoincare.core.maps import Composition
from otpoincare.core.runs import Runs
from otpoincare.core.threads import one_blas_thread
from otpoincare.design.enrichment import Guide, batch_size, drawn_rows
from otpoincare.design.sampling import latin_hypercube
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.models.recipe import Recipe
from otpoincare.models.training import Context, Training

SIZE, INITIAL_SIZE = 60, 20


def _fit(case: FunctionCase, points: Array, weights: Array | None = None) -> Guide:
    """Without the cross-validation, which a fixed budget does not need."""
    size, dimension = points.shape
    coordinates = standard_coordinates(case.distribution, points)
    values, gradients = case.function(points)[:, None], case.gradient(points)[:, None]
    weights = np.ones(size) if weights is None else weights / weights.mean()
    runs = coordinates.standardise(Runs.build(points, values, gradients, weights))
    context = Context(coordinates, tuple(f"x{index}" for index in range(dimension)), seed=0)
    recipe = Recipe(otp.AdaptivePolynomialFeatures(), "Joint", dimension=case.feature_dimension)
    model = recipe.fit(Training(runs, context))
    return Guide(
        case.distribution, coordinates, model.features.map, model.profile, model.uncertainty
    )


def _sequential(case: FunctionCase) -> Guide:
    points = latin_hypercube(case.distribution, INITIAL_SIZE)
    while len(points) < SIZE:
        size = min(len(points) + batch_size(len(points)), SIZE)
        is_drawn = drawn_rows(size, INITIAL_SIZE)[len(points) :]
        batch = _fit(case, points).next_batch(is_drawn, points, points[:0])
        points = np.concatenate([points, batch])
    return _fit(case, points)


def _weighted(case: FunctionCase, experiment: type) -> Guide:
    return _fit(case, *map(np.array, experiment(case.distribution, SIZE).generateWithWeights()))


ARMS = {
    "lhs": lambda case: _fit(case, latin_hypercube(case.distribution, SIZE)),
    "lhs_double": lambda case: _fit(case, latin_hypercube(case.distribution, 2 * SIZE)),
    "sequential": _sequential,
    "feature": lambda case: _weighted(case, otp.FeatureExperiment),
    "composition": lambda case: _weighted(case, otp.CompositionExperiment),
}


def errors(name: str, seeds: int, arms: list[str]) -> None:
    """The median and the worst true error of each design."""
    case, cells = CASES[name], []
    for arm in arms:
        found = []
        for seed in range(seeds):
            ot.RandomGenerator.SetSeed(seed)
            guide = ARMS[arm](case)
            metamodel = Composition(guide.metamodel, guide.coordinates)
            found.append(case.error(metamodel.values(case.test_set[0])))
        cells.append(f"{arm} {np.median(found):.1e} ({max(found):.1e})")
    print(f"{name:10}", *cells, sep="  ", flush=True)


def stopping(name: str, seeds: int, target: float) -> None:
    """The error that the public algorithm reports when it stops, against the true one."""
    case = CASES[name]
    model = ot.PythonFunction(
        case.distribution.getDimension(),
        1,
        lambda point: case.function(np.array([point])),
        gradient=lambda point: case.gradient(np.array([point])).T,
    )
    for seed in range(seeds):
        ot.RandomGenerator.SetSeed(seed)
        algo = otp.SequentialPoincareAlgorithm(model, case.distribution, SIZE, target)
        algo.setFeatureSpace(otp.AdaptivePolynomialFeatures())
        algo.setFeatureDimension(case.feature_dimension)
        algo.setRefinement("Joint")
        algo.run()
        size, reported = algo.getHistory()[-1]
        true = case.error(np.array(algo.getResult().getMetaModel()(case.test_set[0])))
        print(
            f"{name:10} seed {seed}: {size:.0f} runs, met {algo.isTargetMet()}, "
            f"reported {reported:.1e}, true {true:.1e}, ratio {reported / true:.2f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [name for name, case in CASES.items() if type(case) is FunctionCase]
    parser.add_argument("cases", nargs="+", choices=names)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--target", type=float, help="test the stopping rule at this error instead")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with one_blas_thread():
        for name in arguments.cases:
            if arguments.target is None:
                errors(name, arguments.seeds, arguments.arms)
            else:
                stopping(name, arguments.seeds, arguments.target)


if __name__ == "__main__":
    main()
