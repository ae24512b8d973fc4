"""Noise levels of a joint fit: what the model cannot explain in values and in gradients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array, Mask
from otpoincare.core.runs import Runs
from otpoincare.models.joint.estimate import Estimate, Precisions
from otpoincare.poincare.loss import squared_lengths

#: Errors below this share of the output's deviation are round-off.
PRECISION = 1e-11
#: Before any evidence, a value's error variance is this share of a derivative's.
_VALUE_SHARE = 0.1
#: That belief is worth this many runs.
_VALUE_SHARE_WEIGHT = 2.0
#: It gives way to values that prove far more precise: it stays within this multiple of their noise.
_DOUBT = 3.0
#: Derivatives in some inputs can be fitted exactly while the values are not. Below this share of
#: the values' variance, they would drown the values in the evidence and in round-off.
_LEAST_RATIO = 1e-4
#: A gradient is wild when its squared residual is this many times the median.
_WILD = 25.0


@dataclass(frozen=True)
class Noise:
    """The error variances of standardised outputs.

    Attributes
    ----------
    values, gradients : (q,)
        Of a value and of a derivative, on an ordinary run.
    metric : (d,)
        The relative precision of the derivatives in each input.
    powers : (q,)
        An error in g shows in proportion to the slope of f, so variances grow as a power, from
        0 to 1, of the squared length of the run's gradient.
    trust : (n, q)
        Below 1 for wild gradients.
    """

    values: Array
    gradients: Array
    metric: Array
    powers: Array | float = 0.0
    trust: Array | float = 1.0

    @classmethod
    def initial(cls, runs: Runs) -> Self:
        """Errors a tenth of the size of the values and of the derivatives."""
        counts = runs.weights @ runs.known_entries.sum(axis=2)
        energies = runs.weights @ squared_lengths(runs.gradients) / np.maximum(counts, 1e-300)
        variances = 0.01 * np.where(energies > 0, energies, 1.0)
        return cls(np.full_like(variances, 0.01), variances, np.ones(runs.dimension))

    @property
    def is_round_off(self) -> bool:
        return bool((self.values <= (3 * PRECISION) ** 2).all())

    def precisions(self, runs: Runs) -> Precisions:
        weights = runs.weights[:, None] * np.exp(-self.powers * _log_sizes(runs))
        gradients = weights * runs.is_known.any(axis=2) * self.trust / self.gradients
        return Precisions(weights / self.values, gradients, self.metric)

    def updated(self, estimate: Estimate, leverages: Array, freedom: float) -> Self:
        """The levels that fit the residuals.

        The fit has used `freedom` degrees of freedom in all, `leverages` (q,) of them on values.
        """
        runs, known = estimate.runs, estimate.runs.known_entries
        value_room = np.maximum(len(runs) - leverages, 0.02 * len(runs))
        # Values that the fit has used up say nothing of the noise, which would fall without end.
        carried = (value_room - (len(runs) - leverages)) * self.values
        if not known.any():
            variances = (runs.weights @ estimate.value_residuals**2 + carried) / value_room
            return type(self)(np.maximum(variances, PRECISION**2), self.gradients, self.metric)

        squares, sizes = estimate.gradient_residuals**2, _log_sizes(runs)
        shares = known.mean(axis=2)
        lengths = squares @ self.metric / np.maximum(shares, 1e-300) + PRECISION**2
        powers = np.clip((sizes * np.log(lengths)).sum(0) / ((sizes**2).sum(0) + 1), 0.0, 1.0)
        spreads = np.exp(powers * sizes)
        lengths /= spreads
        trust = np.minimum(_WILD * _medians(lengths, shares > 0) / lengths, 1.0)
        weights = runs.weights[:, None] / spreads
        misfits = np.einsum("nq,nqd->qd", weights * trust, squares)
        counts = known.sum(axis=0)
        metric = _metric((misfits / self.gradients[:, None]).sum(axis=0), counts.sum(axis=0))

        # The freedom that the values have not used is spread evenly over the derivatives.
        count = counts.sum(axis=1)
        room = count * max(1 - (freedom - leverages.sum()) / count.sum(), 0.05)
        gradients = np.maximum(misfits @ metric / np.maximum(room, 1e-300), PRECISION**2)
        value_misfits = (weights * estimate.value_residuals**2).sum(axis=0) + carried
        expected = np.minimum(_VALUE_SHARE * gradients, _DOUBT * self.values)
        belief = _VALUE_SHARE_WEIGHT * (count > 0)
        values = (value_misfits + belief * expected) / (value_room + belief)
        values = np.where(count > 0, values, np.maximum(values, PRECISION**2))
        gradients = np.maximum(gradients, _LEAST_RATIO * (1 - known.mean(axis=(0, 2))) * values)
        return type(self)(values, gradients, metric, powers, trust)


def _medians(numbers: Array, is_counted: Mask) -> Array:
    """Of the counted entries in each column, or 1 where there is none."""
    pairs = zip(numbers.T, is_counted.T, strict=True)
    return np.array([np.median(column[rows]) if rows.any() else 1.0 for column, rows in pairs])


def _log_sizes(runs: Runs) -> Array:
    """Centred logarithms of ‖∇u‖², lifted off zero; 0 for runs without a gradient. (n, q)."""
    shares = runs.is_known.mean(axis=2) * np.ones_like(runs.values)
    if not shares.any():
        return shares
    known, squares = shares > 0, squared_lengths(runs.gradients) / np.maximum(shares, 1e-300)
    counts = np.maximum(known.sum(axis=0), 1)
    lift = 0.3 * _medians(squares, known) + 0.01 * squares.sum(axis=0) / counts + 1e-300
    logarithms = known * np.log(squares + lift)
    return known * (logarithms - logarithms.sum(axis=0) / counts)


def _metric(misfits: Array, counts: Array) -> Array:
    """Halfway to whitening the inputs: all the way, an overfitted input would feed on itself."""
    metric, means = np.ones(len(counts)), misfits[counts > 0] / counts[counts > 0]
    shares = means + 1e-6 * means.mean() + 1e-300
    shares /= shares.sum()
    metric[counts > 0] = shares**-0.5 / np.sqrt(shares).sum()
    return metric
