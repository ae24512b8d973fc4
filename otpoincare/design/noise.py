"""The noise of a solver: the part of its output that is not smooth along a short line.

This is the idea of Moré and Wild's difference table. The points are unevenly spaced and a
polynomial is fitted to them, since evenly spaced values can all be rounded by the same amount.
"""

from collections.abc import Callable, Sequence

import numpy as np

from otpoincare.core.arrays import Array, Mask
from otpoincare.core.neighbourhood import Neighbourhood

#: Calls the model at points (m, d), and returns its values (m, q).
Evaluate = Callable[[Array], Array]

_POSITIONS = np.array([0.0, 0.071, 0.193, 0.347, 0.509, 0.673, 0.811, 0.937, 1.0])
_DEGREE = 5
#: The lengths of a line, as shares of the room. A line that is too short hides the noise, which is
#: the worse mistake, so the short one is only for outputs that proved smooth along the usual one.
_USUAL, _SHORT = 0.2, 0.005
#: What a polynomial leaves is still smooth if its last degree divided the residual by this much.
_STILL_SMOOTH = 3.0


def measure_noise(
    evaluate: Evaluate, arounds: Sequence[Neighbourhood], values: Array, others: Array
) -> Array:
    """The deviation (q,) of each output's noise, near a few runs with these values (p, q).

    The values (n, q) of other runs show the rounding of an output that never changes near these.
    """
    changes = _along_lines(evaluate, arounds, values, _USUAL)
    noise, is_flat = _residuals(changes, _DEGREE), _is_flat(changes)
    is_smooth = (_residuals(changes, _DEGREE - 1) > _STILL_SMOOTH * noise) & ~is_flat
    if is_smooth.any():
        finer = _along_lines(evaluate, arounds, values, _SHORT)
        is_seen = is_smooth & ~_is_flat(finer)
        noise = np.where(is_seen, np.fmin(_residuals(finer, _DEGREE), noise), noise)
    jumps = _least_jump(np.diff(changes, axis=1).reshape(-1, values.shape[1]))
    jumps = np.where(jumps > 0, jumps, _least_jump(np.diff(np.sort(others, axis=0), axis=0)))
    rounding = np.finfo(float).eps * typical(np.abs(values))
    return np.where(is_flat, jumps / np.sqrt(12), np.maximum(noise, rounding))


def typical(measures: Array) -> Array:
    """The median over the first axis, so that a kink or a failed call near one run is ignored."""
    return np.asarray(np.ma.median(np.ma.masked_invalid(measures), axis=0).filled(np.nan))


def _along_lines(
    evaluate: Evaluate, arounds: Sequence[Neighbourhood], values: Array, length: float
) -> Array:
    """The changes (p, m, q) of the outputs along a line from each run. All the inputs move."""
    points = []
    for around in arounds:
        count = around.can_move.sum()
        # A mean of moves that are allowed one by one cannot leave a convex support.
        end = around.widest * min(length / np.sqrt(count), 1 / count)
        points.append(around.point + np.outer(_POSITIONS[1:], end))
    changes = evaluate(np.vstack(points)).reshape(len(arounds), -1, values.shape[1])
    changes = np.where(np.isfinite(changes), changes, np.nan) - values[:, None]
    return np.pad(changes, ((0, 0), (1, 0), (0, 0)))


def _is_flat(changes: Array) -> Mask:
    """The outputs that mostly repeat themselves along the lines, so that their noise is hidden."""
    return np.asarray(np.mean(np.diff(changes, axis=1) == 0, axis=(0, 1)) > 0.5)


def _least_jump(jumps: Array) -> Array:
    """The least size in each column but zero, or zero if there is none."""
    sizes = np.ma.masked_where(~(np.abs(jumps) > 0), np.abs(jumps))
    return np.asarray(sizes.min(axis=0).filled(0.0))


def _residuals(changes: Array, degree: int) -> Array:
    """The typical deviation (q,) of a line of values from a polynomial."""
    basis = np.linalg.qr(np.vander(_POSITIONS, degree + 1, increasing=True), mode="complete")[0]
    return typical(np.sqrt(np.mean((basis[:, degree + 1 :].T @ changes) ** 2, axis=1)))
