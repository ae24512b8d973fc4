"""Finite differences whose steps balance a solver's measured noise against its curvature.

Nothing here calls the model, except through the function that `measure_steps` is given.
Steps and derivatives are measured in the scale of each input.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import factorial

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.neighbourhood import Neighbourhood
from otpoincare.design.noise import Evaluate, measure_noise, typical

logger = logging.getLogger(__name__)

#: The solver is measured near this many runs, the fewest whose median ignores an odd one.
_PILOTS = 3
#: The moves that measure the first three derivatives, as shares of the room.
_PROBES = np.array([1.0, 0.62, 0.3])
#: Below this relative noise, a forward step may be far from the best one and still be good enough.
_FULL_PRECISION = 1e-14
#: An output is too noisy for differences when its noise is this share of its gradient.
_HOPELESS = 0.1
#: A second call for each input is not worth its cost if one gives this relative error.
_GOOD_ENOUGH = 1e-5
_LONGEST_STEP = 0.2
#: A difference is lost in the noise unless it is this many times its deviation.
_SIGNIFICANT = 4.0
#: A lost difference still shows that a derivative is small, if its deviation is this share of
#: the gradient or less.
_NEGLIGIBLE = 0.01
#: Two chords straddle a kink or a jump when their slopes differ by this share of the gradient.
_BROKEN = 0.5


@dataclass(frozen=True, eq=False)
class Stencil:
    """The m calls that give the gradient of one run.

    Attributes
    ----------
    around
    inputs, offsets : (m,)
        The input that each call moves, and by how much.
    weights : (m,)
        What the change of an output in each call adds to its derivative in that input.
    noise, sizes : (q,)
        The deviation of each output's noise, and the typical norm of its gradient.
    """

    around: Neighbourhood
    inputs: Indices
    offsets: Array
    weights: Array
    noise: Array
    sizes: Array

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def points(self) -> Array:
        return self.around.moved(self.inputs, self.offsets)

    def jacobian(self, value: Array, values: Array) -> Array:
        """The derivatives (q, d) from the run's value (q,) and those at `points`, or NaN."""
        changes = np.reshape(values, (len(self), len(value))) - value
        changes = np.where(np.isfinite(changes), changes, np.nan).T
        slopes = np.array([self._by_input(row) for row in changes * self.weights])
        gains = np.sqrt(self._by_input(self.weights**2) + self._by_input(self.weights) ** 2)
        errors = np.outer(self.noise, gains)
        lengths = np.maximum(self.around.spreads, self.around.scales)
        is_known = (np.abs(slopes) > _SIGNIFICANT * errors) | (
            errors * lengths <= _NEGLIGIBLE * self.sizes[:, None]
        )
        is_known &= (gains > 0) & ~self._is_broken(changes / self.offsets, slopes)
        return np.where(is_known, slopes, self.around.blank_jacobian(len(value)))

    def _is_broken(self, chords: Array, slopes: Array) -> Mask:
        """The derivatives (q, d) that the slopes (q, m) of their own chords contradict."""
        found, scales = slopes[:, self.inputs], self.around.scales[self.inputs]
        allowed = _BROKEN / 2 * np.maximum(np.abs(found), self.sizes[:, None] / scales)
        allowed += _SIGNIFICANT * self.noise[:, None] / np.abs(self.offsets)
        return np.array([self._by_input(row) > 0 for row in np.abs(chords - found) > allowed])

    def _by_input(self, terms: Array) -> Array:
        return np.bincount(self.inputs, terms, len(self.around.point)).astype(float)


@dataclass(frozen=True, eq=False)
class Steps:
    """What was learnt of a solver, which serves all the runs of a campaign.

    Attributes
    ----------
    lengths : (d,)
        The step of each input. It is zero where differences would tell nothing.
    is_centred : (d,)
    noise, sizes : (q,)
        As in `Stencil`. The noise is NaN for an output that gets no derivatives.
    """

    lengths: Array
    is_centred: Mask
    noise: Array
    sizes: Array

    def stencil(self, around: Neighbourhood) -> Stencil:
        """Next to a bound, a centred difference is lopsided or one-sided, of the same order."""
        steps = np.maximum(self.lengths * around.scales, 4 * np.spacing(np.abs(around.point)))
        inward = np.sign(around.widest) * np.minimum(steps, np.abs(around.widest) / 2)
        outward = -np.sign(around.widest) * np.minimum(around.below, around.above).clip(max=steps)
        second = np.where(3 * np.abs(outward) >= np.abs(inward), outward, 2 * inward)
        # The moves that floating-point numbers really make.
        first, second = (around.point + move - around.point for move in (inward, second))
        is_used = (self.lengths > 0) & (first != 0) & (second != 0) & (first != second)
        (singles,), (pairs,) = (np.nonzero(is_used & (self.is_centred == c)) for c in (False, True))
        near, far = first[pairs], second[pairs]
        # The slope of a chord is linear in its length: extrapolate to a length of zero.
        weights = 1 / first[singles], far / (far - near) / near, near / (near - far) / far
        return Stencil(
            around,
            np.concatenate([singles, pairs, pairs]),
            np.concatenate([first[singles], near, far]),
            np.concatenate(weights),
            self.noise,
            self.sizes,
        )


def measure_steps(evaluate: Evaluate, arounds: Sequence[Neighbourhood], values: Array) -> Steps:
    """Choose the steps for runs with these values (n, q), by calls near a few of them.

    The same values lead to the same calls. The last calls are the stencils of those few runs.
    """
    dimension, outputs = len(arounds[0].point), values.shape[1]
    can_move = np.array([around.can_move.any() for around in arounds])
    is_good = np.isfinite(values).all(axis=1) & can_move
    if not is_good.any():
        return Steps(np.zeros(dimension), np.zeros(dimension, bool), *np.zeros((2, outputs)))
    rows = np.flatnonzero(is_good)[_pilots(values[is_good])]
    pilots, centres = [arounds[row] for row in rows], values[rows]
    noise = measure_noise(evaluate, pilots, centres, values[is_good])
    is_precise = np.all(noise <= _FULL_PRECISION * np.ptp(values[is_good], axis=0))
    derivatives = _derivatives(evaluate, pilots, centres, _PROBES[:1] if is_precise else _PROBES)
    steps = _balanced(noise, np.nan_to_num(derivatives))
    is_stepped = _stepped_inputs(evaluate, pilots, centres, steps, derivatives[:, 0])
    steps = replace(steps, lengths=np.where(is_stepped, 0.0, steps.lengths))
    logger.info("Measured noise: %s. Steps, in each input's scale: %s.", noise, steps.lengths)
    return steps


def _pilots(values: Array) -> Indices:
    """The first runs, but for those whose values are shared, since they may lie on a plateau."""
    ties = np.zeros(len(values))
    for column in values.T:
        _, groups, counts = np.unique(column, return_inverse=True, return_counts=True)
        ties += counts[groups] > 1
    return np.argsort(ties, kind="stable")[:_PILOTS]


def _derivatives(
    evaluate: Evaluate, pilots: Sequence[Neighbourhood], centres: Array, shares: Array
) -> Array:
    """The sizes (p, k, d, q) of the first k derivatives in each input, from k long moves."""
    inputs = [np.flatnonzero(pilot.can_move) for pilot in pilots]
    points = [
        pilot.moved(np.repeat(moving, len(shares)), np.outer(pilot.widest[moving], shares).ravel())
        for pilot, moving in zip(pilots, inputs, strict=True)
    ]
    orders = np.arange(1, len(shares) + 1)[:, None]
    to_derivatives = factorial(orders) * np.linalg.inv(shares[:, None] ** orders.T)
    to_derivatives[0] = shares == 1  # The longest chord gives the slope with the least noise.
    sizes = np.full((len(pilots), len(shares), len(pilots[0].point), centres.shape[1]), np.nan)
    for size, pilot, moving, changes in zip(
        sizes, pilots, inputs, _changes(evaluate, points, centres), strict=True
    ):
        in_rooms = to_derivatives @ changes.reshape(len(moving), len(shares), -1)
        rooms = pilot.widest[moving] / pilot.scales[moving]
        size[:, moving] = np.abs(in_rooms.swapaxes(0, 1) / (rooms**orders)[..., None])
    return sizes


def _balanced(noise: Array, derivatives: Array) -> Steps:
    """The steps with the least sum of squared relative errors over the outputs."""
    sizes = typical(np.linalg.norm(derivatives[:, 0], axis=1))
    is_useful = noise < _HOPELESS * sizes
    # A function that is straight near the pilot runs may still bend over its scale elsewhere.
    largest = np.maximum.accumulate(derivatives.max(axis=0))
    bends = largest[[min(1, len(largest) - 1), -1]]
    second, third = np.linalg.norm(bends[..., is_useful] / sizes[is_useful], axis=2)
    level = np.linalg.norm(noise[is_useful] / sizes[is_useful])
    if not is_useful.any():
        nothing = np.zeros(len(second))
        return Steps(nothing, nothing > 0, noise, sizes)
    # Nothing is known of an input that had no effect, so it is given the step of a weak one.
    second, third = np.maximum(second, _NEGLIGIBLE), np.maximum(third, _NEGLIGIBLE)
    forward = 8**0.25 * np.sqrt(level / second)
    is_centred = 2 * level / forward > _GOOD_ENOUGH
    lengths = np.where(is_centred, np.cbrt(3 * level / third), forward)
    is_constant = (sizes == 0) & (noise == 0)
    noise = np.where(is_useful | is_constant, noise, np.nan)
    return Steps(np.minimum(lengths, _LONGEST_STEP), is_centred, noise, sizes)


def _stepped_inputs(
    evaluate: Evaluate, pilots: Sequence[Neighbourhood], centres: Array, steps: Steps, slopes: Array
) -> Mask:
    """The inputs that the solver rounds: a long move changes its output, but a step does not."""
    stencils = [steps.stencil(pilot) for pilot in pilots]
    changes = _changes(evaluate, [stencil.points for stencil in stencils], centres)
    votes = np.zeros(len(steps.lengths))
    for stencil, change, slope in zip(stencils, changes, slopes, strict=True):
        is_due = (slope * steps.lengths[:, None] > 2 * _SIGNIFICANT * steps.noise).any(axis=1)
        is_due[stencil.inputs[change.any(axis=1)]] = False
        votes += is_due
    return votes > len(pilots) / 2


def _changes(evaluate: Evaluate, points: Sequence[Array], centres: Array) -> list[Array]:
    """The changes of the outputs at the points of each pilot run, from one batch of calls."""
    ends = np.cumsum([len(part) for part in points])
    values = evaluate(np.vstack(points)) if ends[-1] else centres[:0]
    parts = np.split(np.where(np.isfinite(values), values, np.nan), ends[:-1])
    return [part - centre for part, centre in zip(parts, centres, strict=True)]
