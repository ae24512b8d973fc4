"""Whether gradients agree with the values of the same runs.

A mismatch alone proves nothing, since a function may oscillate between its runs. Gradients are
only accused when a simple correction makes them explain the values, and they do not without it.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from otpoincare.core.arrays import Array, Indices, Mask, count_levels
from otpoincare.core.runs import Runs
from otpoincare.data.pairs import Pairs

_LEAST_RUNS = 12
#: Corrected gradients must leave less than this misfit, and the given ones so many times more.
_EXPLAINED, _CONTRAST = 0.25, 3.0
#: Steep functions mimic factors within this ratio of 1, which must explain nearly everything.
_MILD_RATIO, _NEARLY_EXACT = 8.0, 0.1
#: At this quantile of the pairs, a correction may leave twice its usual misfit.
_HIGH_LEVEL = 0.9
#: A misfit below this is within what inexact adjoints give.
_TOLERATED = 0.15
#: Factors within this ratio of 1 are not reported.
_HARMLESS_RATIO = 1.5
#: A factor this close to -1 is a wrong sign.
_REVERSED = 0.2
#: An oscillating slope has the same sign at both ends of about half the pairs, not of this share.
_STEADY_SHARE = 0.95
#: With fewer levels than this, a steep input cannot be told from a mislabelled one.
_LEAST_LEVELS = 5
#: Up to this many inputs, every exchange of two columns is tried.
_MAX_EXCHANGED = 30


class _Correction(NamedTuple):
    """A likely fault in words, the gradients that mending it gives, and the misfit to beat."""

    cause: str
    gradients: Array
    limit: float = _EXPLAINED
    may_be_jumps: bool = False


class Mismatch(NamedTuple):
    """The likeliest fault in the gradients of one output.

    Attributes
    ----------
    output, cause
    gradients : (n, d)
        With the fault mended.
    given, left
        The misfit before and after.
    may_be_jumps
        A staircase adds to the mean slope along its input, and no exact gradient shows it.
    """

    output: int
    cause: str
    gradients: Array
    given: float
    left: float
    may_be_jumps: bool


def clearly_best(candidates: Sequence[Runs]) -> Runs | None:
    """The one of several readings of the gradients that the values single out, if any."""
    pairs = Pairs.build(candidates[0]) if candidates[0].has_gradient.sum() > 1 else None
    if pairs is None or not len(pairs.steps):
        return None
    outputs = range(candidates[0].output_dimension)
    misfits = np.array(
        [[_misfit(pairs, _completed(runs, pairs, k), k) for k in outputs] for runs in candidates]
    )
    # Outputs may differ in size by any factor, and a wrong reading then ruins only the small one.
    worst = misfits.max(axis=1)
    best, second = np.argsort(worst)[:2]
    return candidates[best] if worst[best] < 0.5 * worst[second] else None


def find_mismatches(
    runs: Runs, input_names: Sequence[str], output_names: Sequence[str]
) -> Iterator[Mismatch]:
    """For each output, any strong evidence of a wrong sign, scale, layout or column order."""
    if runs.has_gradient.sum() < _LEAST_RUNS:
        return
    pairs = Pairs.build(runs)
    if len(pairs.steps) < _LEAST_RUNS:
        return
    for output in range(runs.output_dimension):
        is_known, gradients = runs.known_of(output), _completed(runs, pairs, output)
        given = _misfit(pairs, gradients, output)
        if given <= _TOLERATED or is_known.any(axis=1).sum() < _LEAST_RUNS:
            continue
        corrections = chain(
            _layout_corrections(runs, gradients, pairs, output, input_names, output_names),
            _scale_corrections(runs, gradients, pairs, output, input_names),
            _blank_corrections(runs, pairs, output, input_names),
        )
        best, misfit = None, np.inf
        for cause, mended, limit, may_be_jumps in corrections:
            # Whatever stands for an unknown derivative is fitted again, and never blamed.
            mended = pairs.completed(mended, ~is_known, output)
            left, high = _misfit(pairs, mended, output), _misfit(pairs, mended, output, _HIGH_LEVEL)
            # Later corrections have more freedom, so they must do clearly better.
            if left < min(given / _CONTRAST, misfit / 2) and max(left, high / 2) < limit:
                best, misfit = Mismatch(output, cause, mended, given, left, may_be_jumps), left
        if best:
            yield best


def _completed(runs: Runs, pairs: Pairs, output: int) -> Array:
    return pairs.completed(runs.gradients[:, output], ~runs.known_of(output), output)


def _misfit(pairs: Pairs, gradients: Array, output: int, level: float = 0.7) -> float:
    return float(pairs.misfit(pairs.claims(gradients).sum(axis=1), output, level))


def _layout_corrections(
    runs: Runs,
    gradients: Array,
    pairs: Pairs,
    output: int,
    names: Sequence[str],
    output_names: Sequence[str],
) -> Iterator[_Correction]:
    size, outputs, dimension = runs.gradients.shape
    reshaped = gradients.reshape(dimension, size).T
    before, after = (
        np.linalg.norm(pairs.claims(table).sum(axis=1) - pairs.changes[:, output])
        for table in (gradients, reshaped)
    )
    # Reshaping also gathers one rough column in a few runs, where quantiles overlook it.
    if 2 * after < before:
        cause = "the table seems to be a (d, n) one, reshaped instead of transposed"
        yield _Correction(cause, reshaped)
    if outputs > 1:
        layout = runs.gradients.reshape(size, dimension, outputs)[:, :, output]
        yield _Correction("the layout seems to be (n, d, q) instead of (n, q, d)", layout)
        for other in set(range(outputs)) - {output}:
            cause = f"they seem to be in the place of those of {output_names[other]}"
            yield _Correction(cause, runs.gradients[:, other])
    for order in _likely_orders(pairs, gradients, output):
        moves = [
            f"{names[i]} is in the column of {names[j]}" for i, j in enumerate(order) if i != j
        ]
        cause = f"the columns seem to be in another order ({', '.join(moves[:8])})"
        yield _Correction(cause, gradients[:, order])


def _scale_corrections(
    runs: Runs, gradients: Array, pairs: Pairs, output: int, names: Sequence[str]
) -> Iterator[_Correction]:
    """One factor for all columns, then one for each, then one for the likeliest column alone."""
    dimension, is_given = runs.dimension, np.asarray(runs.known_of(output).any(axis=0))
    is_resolved = is_given & (count_levels(runs.points[pairs.first]) >= _LEAST_LEVELS)
    if not is_resolved.any():
        return
    columns = np.arange(dimension)[:, None]
    groupings = [is_given[:, None]]
    if 1 < dimension <= min(runs.has_gradient.sum(), len(pairs.steps) / 3) / 2:
        groupings.append(columns == np.flatnonzero(is_resolved))
    misfits = np.where(is_resolved, _rescaled_misfits(pairs, gradients, output), np.inf)
    groupings.append(columns == misfits.argmin())
    for groups in groupings:
        factors = _factors(pairs, gradients, output, groups)
        if (factors != 1).any():
            is_mild = ((factors * _MILD_RATIO > 1) & (factors < _MILD_RATIO)).all()
            limit = _NEARLY_EXACT if is_mild else _EXPLAINED
            cause = _describe_factors(factors, names)
            # It would take a coincidence for jumps to reverse a slope and keep its size.
            is_reversed = (np.abs(factors[factors != 1] + 1) < _REVERSED).all()
            yield _Correction(cause, gradients * factors, limit, may_be_jumps=not is_reversed)


def _blank_corrections(
    runs: Runs, pairs: Pairs, output: int, names: Sequence[str]
) -> Iterator[_Correction]:
    """Columns of zeros, which no factor can mend, filled with the slopes that the values show."""
    is_known = runs.known_of(output)
    is_blank = runs.blank_columns(output) & pairs.steps.any(axis=0)
    if not 0 < is_blank.sum() <= runs.has_gradient.sum() / 4:
        return
    gradients = pairs.completed(runs.gradients[:, output], is_blank | ~is_known, output)
    effects = is_blank * np.abs(pairs.claims(gradients)).mean(axis=0)
    is_idle = is_blank & (effects < 0.2 * effects.max())
    active = np.flatnonzero(is_blank & ~is_idle).tolist()
    listed = ", ".join(f"column {index} ({names[index]})" for index in active[:10])
    cause = f"they are all zero in {listed}, on which the values depend"
    yield _Correction(cause, gradients * ~is_idle, may_be_jumps=True)


def _rescaled_misfits(pairs: Pairs, gradients: Array, output: int) -> Array:
    """The misfit that rescaling each column alone would leave."""
    claims = pairs.claims(gradients).T
    others = claims.sum(axis=0) - claims
    gaps = pairs.changes[:, output] - others
    ratios = np.divide(gaps, claims, out=np.ones(claims.shape), where=claims != 0)
    largest = np.argsort(np.abs(claims), axis=1)[:, claims.shape[1] // 2 :]
    factors = np.median(np.take_along_axis(ratios, largest, axis=1), axis=1, keepdims=True)
    return pairs.misfit(others + factors * claims, output)


def _likely_orders(pairs: Pairs, gradients: Array, output: int) -> Iterator[Indices]:
    """The order that matches the values' own slopes, then the best exchange of two columns."""
    slopes, changes = pairs.slopes(gradients), pairs.changes[:, output]
    dimension = slopes.shape[1]
    if not 1 < dimension <= min(_MAX_EXCHANGED, len(changes) / 4):
        return
    exchanges = np.array(list(combinations(range(dimension), 2))).T
    gaps = slopes[:, exchanges[0]] - slopes[:, exchanges[1]]
    shifts = gaps * (pairs.steps[:, exchanges[1]] - pairs.steps[:, exchanges[0]])
    best = exchanges[
        :, pairs.misfit((slopes * pairs.steps).sum(axis=1) + shifts.T, output).argmin()
    ]
    order = np.arange(dimension)
    order[best] = best[::-1]
    yield order
    spans = np.abs(pairs.steps).mean(axis=0) + 1e-300
    effects = np.linalg.lstsq(pairs.steps / spans, changes)[0]
    costs = ((slopes[:, None] * spans[:, None] - effects[:, None]) ** 2).mean(axis=0)
    yield linear_sum_assignment(costs)[1]


def _factors(pairs: Pairs, gradients: Array, output: int, groups: Mask) -> Array:
    """What to multiply each column by, a factor to a group (d, G); 1 without strong evidence."""
    all_claims, changes = pairs.claims(gradients), pairs.changes[:, output]
    claims = all_claims @ groups
    targets = changes - all_claims[:, ~groups.any(axis=1)].sum(axis=1)
    sizes = np.quantile(np.abs(claims), 0.7, axis=0) + 1e-300
    weights = 1 / np.maximum(np.abs(claims / sizes).max(axis=1, initial=0.0), 1.0)
    for _ in range(5):  # Reweighted, so that wild rows and long steps do not decide.
        effects = np.linalg.lstsq(claims / sizes * weights[:, None], targets * weights)[0]
        errors = np.abs(targets - claims / sizes @ effects)
        error = np.quantile(errors, 0.7) + 1e-300
        weights = 1 / np.maximum(errors / error, 1.0)
    factors = effects / sizes
    is_visible = np.abs(effects) > 2.5 * error
    is_off = (factors * _HARMLESS_RATIO < 1) | (factors > _HARMLESS_RATIO)
    # A steep but honest slope is off by no more than its leeway.
    leeways = pairs.leeways(gradients) @ groups
    beyond = (np.abs(claims * (factors - 1)) > leeways).mean(axis=0)
    is_wrong = is_visible & is_off & (beyond > 0.5)
    # A column that claims much and explains nothing is wrong by an unknown factor, or oscillates.
    # It takes a steady sign, or other wrong columns, to tell.
    is_idle = ~is_visible & (sizes * np.abs(factors - 1) > 2.5 * error)
    is_absurd = is_idle & (is_wrong.any() | (beyond > _STEADY_SHARE))
    return 1 + groups @ np.select([is_wrong, is_absurd], [factors - 1, -1.0], 0.0)


def _describe_factors(factors: Array, names: Sequence[str]) -> str:
    def fault(factor: float) -> str:
        if factor == 0:
            return "far too large"
        if abs(factor + 1) < _REVERSED:
            return "to have the wrong sign (a factor of -1)"
        return f"to be about {float(f'{1 / factor:.2g}'):g} times the true derivative"

    if (factors == factors[0]).all():
        listed = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
        return f"every column ({listed}) seems {fault(factors[0])}"
    wrong = np.flatnonzero(factors != 1)[:10]
    return "; ".join(f"column {i} ({names[i]}) seems {fault(factors[i])}" for i in wrong)
