"""Seeded draws that leave the generators' states alone."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import openturns as ot


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draws that depend neither on when they are made nor on what else has drawn."""
    state = ot.RandomGenerator.GetState()
    ot.RandomGenerator.SetSeed(seed)
    try:
        yield
    finally:
        ot.RandomGenerator.SetState(state)


@contextmanager
def python_generators_seeded() -> Iterator[None]:
    """OpenTURNS' generator seeds the global ones of NumPy and Python, which users' laws draw on."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    (seed,) = ot.RandomGenerator.IntegerGenerate(1, 2**31)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
