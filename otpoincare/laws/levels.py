"""The levels of discrete inputs: in the law, and in the runs."""

from collections.abc import Mapping, Sequence

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, Mask, count_levels
from otpoincare.core.categories import MAX_LEVELS, Category
from otpoincare.core.rounding import find_levels, number_text
from otpoincare.core.runs import Runs
from otpoincare.laws.indicators import Indicators
from otpoincare.laws.law import discrete_inputs
from otpoincare.laws.quadrature import quadrature

#: A law with more atoms than this, unless they are integers, is a sample of a continuous input.
_FEW_ATOMS = 30
#: So many runs show whether an input keeps to a few levels.
_COUNTED_RUNS = 2_000


def has_few_levels(points: Array) -> tuple[Mask, Indices]:
    """Which columns have two distinct runs or more for each level, and their numbers of levels."""
    # A stride could fall in step with a grid.
    sample = points[np.random.default_rng(0).permutation(len(points))[:_COUNTED_RUNS]]
    levels = count_levels(sample)
    distinct = len(sample) if levels.max() == len(sample) else len(np.unique(sample, axis=0))
    return 2 * levels <= distinct, levels


def find_switches(runs: Runs) -> Mask:
    """The inputs (d,) that are discrete by the evidence of the runs alone.

    They keep to a few levels and have no slope. Either zeros were written for their derivatives,
    or their levels count up from 0 or 1 among inputs that are not all on a grid.
    """
    is_few, levels = has_few_levels(runs.points)
    is_grid, is_switch = is_few.all(), np.zeros(runs.dimension, bool)
    is_given = np.broadcast_to(runs.is_known.any(axis=(0, 1)), is_switch.shape)
    for index in np.flatnonzero(is_few & (levels > 1)):
        codes = np.unique(runs.points[:, index])
        is_count = codes[0] in (0, 1) and (np.diff(codes) == 1).all() and not is_grid
        is_switch[index] = not runs.gradients[..., index].any() and (is_given[index] or is_count)
    return is_switch


def without_level_derivatives(runs: Runs, distribution: ot.Distribution, marked: Mask) -> Runs:
    """The runs with no derivative in a discrete input, nor in those that are `marked`."""
    is_removed = discrete_inputs(distribution)
    for index in np.flatnonzero(is_removed & ~marked).tolist():
        atoms = law_levels(distribution, index)[0]
        is_sample = len(atoms) > _FEW_ATOMS and (atoms % 1).any()
        is_removed[index] = not (is_sample and runs.gradients[..., index].any())
    return runs.without_derivatives(is_removed | marked)


def law_levels(distribution: ot.Distribution, index: int) -> tuple[Array, Array]:
    """The levels of a discrete input in increasing order, and their positive probabilities."""
    atoms, weights = quadrature(distribution.getMarginal(index))
    levels, places = np.unique(atoms, return_inverse=True)
    return levels, np.bincount(places, weights).astype(float)


def on_levels(points: Array, distribution: ot.Distribution) -> Array:
    """The points, with every rounded level of a discrete input restored."""
    indices = np.flatnonzero(discrete_inputs(distribution)).tolist()
    points = points.copy() if indices else points
    for index in indices:
        levels = law_levels(distribution, index)[0]
        places = find_levels(points[:, index], levels)
        points[places >= 0, index] = levels[places[places >= 0]]
    return points


def law_category(
    distribution: ot.Distribution, index: int, name: str, labels: Mapping[float, str]
) -> Category:
    """A categorical input with all the levels of its law. `labels` gives the text of some codes."""
    if not distribution.getMarginal(index).isDiscrete():
        raise ValueError(
            f"The categorical input {name} needs a discrete marginal, such as an "
            "ot.FiniteDiscreteDistribution of its codes; its marginal is not discrete."
        )
    codes = law_levels(distribution, index)[0]
    if len(codes) > MAX_LEVELS:
        raise ValueError(
            f"The categorical input {name} has {len(codes):,} levels. The limit is {MAX_LEVELS}."
        )
    texts = tuple(labels.get(code, number_text(code)) for code in codes) if labels else ()
    return Category(index, codes, texts)


def build_indicators(
    runs: Runs, distribution: ot.Distribution, categories: Sequence[Category], names: Sequence[str]
) -> tuple[Indicators, ...]:
    """Those of each categorical input, the same for any codes and any order of the runs."""
    if not categories:
        return ()
    others = np.delete(runs.points, [category.index for category in categories], axis=1)
    points = runs.points[np.lexsort((*runs.values.T, *others.T))]
    return tuple(
        Indicators.build(
            names[one.index], one, law_levels(distribution, one.index)[1], points[:, one.index]
        )
        for one in categories
    )
