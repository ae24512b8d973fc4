"""Categorical inputs beside integer codes: ``python -m benchmarks.categorical``.

Each model is fitted three times on the same runs: with its levels declared categorical, with codes
in the order of the levels' mean outputs, and with shuffled codes.
"""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np
import openturns as ot
from scipy.stats import gmean, qmc

import otpoincare as otp
from otpoincare.core.arrays import Array, Indices

#: Each takes three uniform inputs, and two properties of the level, in (−1, 1), that no fit sees.
Model = Callable[..., Array]
MODELS: dict[str, Model] = {
    "shift": lambda a, b, c, p, q: np.exp(a / 2 + 0.3 * b**2) + 0.5 * a * c + p,
    "beam": lambda a, b, c, p, q: (3 + a) * (5 + b) ** 3 / ((2 + p) * (4 + c)),
    "ridge": lambda a, b, c, p, q: np.sin(a + 0.7 * b - 0.4 * c + p),
    "modes": lambda a, b, c, p, q: (1.5 + p) * np.cos(a + q) + q * b + 0.3 * c**2,
}
_TEST_SIZE, _STEP = 2_000, 1e-30


def error(
    model: Model, levels: int, size: int, seed: int, has_gradients: bool, coding: str
) -> float:
    """The relative error on new points of one fit."""
    generator = np.random.default_rng([seed, levels])
    properties = 2 * qmc.LatinHypercube(2, seed=generator).random(levels) - 1
    points = 2 * qmc.LatinHypercube(3, seed=generator).random(size) - 1
    tests = generator.uniform(-1, 1, (_TEST_SIZE, 3))
    places, test_places = generator.permutation(size) % levels, np.arange(_TEST_SIZE) % levels

    def outputs(x: Array, at: Indices) -> Array:
        return model(*x.T, *properties[at].T)

    truth = outputs(tests, test_places)
    ranks = np.bincount(test_places, truth).argsort().argsort()
    codes = ranks if coding == "sorted" else generator.permutation(levels)
    slopes = [outputs(points + 1j * step, places).imag / _STEP for step in _STEP * np.eye(3)]
    gradients = np.column_stack([*slopes, np.zeros(size)]) if has_gradients else None
    marginal = ot.FiniteDiscreteDistribution(np.arange(float(levels))[:, None])
    law = ot.JointDistribution([ot.Uniform()] * 3 + [marginal])
    ot.RandomGenerator.SetSeed(seed)
    runs = np.c_[points, codes[places]], outputs(points, places), gradients
    algorithm = otp.PoincareAlgorithm(*runs, law)
    algorithm.setCategoricalInputs([3] if coding == "categorical" else [])
    algorithm.run()
    predicted = np.ravel(algorithm.getResult().getMetaModel()(np.c_[tests, codes[test_places]]))
    return float(np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--size", type=int, default=48)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--gradients", action="store_true")
    options = parser.parse_args()
    codings = ("categorical", "sorted", "shuffled")
    print(f"{'model':8}{'levels':>7}", *(f"{coding:>12}" for coding in codings))
    for (name, model), levels in product(MODELS.items(), options.levels):
        errors = [
            [error(model, levels, options.size, seed, options.gradients, one) for one in codings]
            for seed in range(options.seeds)
        ]
        print(f"{name:8}{levels:7}", *(f"{mean:12.1e}" for mean in gmean(errors)), flush=True)


if __name__ == "__main__":
    main()
