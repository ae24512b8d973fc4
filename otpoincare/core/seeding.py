"""Draws from OpenTURNS' generator that leave its state alone."""

from collections.abc import Iterator
from contextlib import contextmanager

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
