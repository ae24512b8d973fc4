"""Designs as levels of the marginals in (0, 1): good ones, and those that miss most of the law."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.stats import qmc

from otpoincare.core.arrays import Array

#: From the dimension and a seed to the levels (n, d).
Layout = Callable[[int, int], Array]


def latin(size: int) -> Layout:
    return lambda dimension, seed: qmc.LatinHypercube(dimension, seed=seed).random(size)


def random(size: int) -> Layout:
    return lambda dimension, seed: np.random.default_rng(seed).random((size, dimension))


def sobol(size: int) -> Layout:
    return lambda dimension, seed: qmc.Sobol(dimension, seed=seed).random(size)


def grid(levels: Array) -> Layout:
    return lambda dimension, seed: np.array(list(product(levels, repeat=dimension)))


def gauss_grid(count: int) -> Layout:
    return grid((1 + np.polynomial.legendre.leggauss(count)[0]) / 2)


def box(count: int) -> Layout:
    return grid(np.linspace(0, 1, count))


def one_at_a_time(dimension: int, seed: int) -> Array:
    moves = np.array([-4, -3, -2, -1, 1, 2, 3, 4]) / 8
    return 0.5 + np.vstack([np.zeros(dimension), np.kron(np.eye(dimension), moves[:, None])])


def frozen(dimension: int, seed: int) -> Array:
    """The last input stays at its median."""
    return np.column_stack([latin(33)(dimension - 1, seed), np.full(33, 0.5)])


def narrow(dimension: int, seed: int) -> Array:
    return 0.35 + 0.3 * latin(33)(dimension, seed)


def path(dimension: int, seed: int) -> Array:
    """As an optimiser leaves it: ever shorter steps toward one point."""
    generator = np.random.default_rng(seed)
    start, end = generator.uniform(0.1, 0.9, (2, dimension))
    noise = 0.1 * generator.uniform(-1, 1, (33, dimension))
    return end + 0.88 ** np.arange(33)[:, None] * (start - end + noise)
