"""Noise levels of a joint fit: what the model cannot explain in values and in gradients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.runs import Runs
from otpoincare.models.joint.estimate import Estimate, Precisions
from otpoincare.poincare.loss import squared_lengths

#: Errors below this share of the output's deviation are round-off.
PRECISION = 1e-11
#: Before any evidence, a value's error variance is this share of a derivative's.
_VALUE_SHARE = 0.1
#: That belief is worth this many runs.
_VALUE_SHARE_WEIGHT = 2.0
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
        energies = runs.gradient_weights @ (runs.gradients**2).mean(axis=2)
        variances = 0.01 * np.where(energies > 0, energies, 1.0)
        return cls(np.full_like(variances, 0.01), variances, np.ones(runs.dimension))

    @property
    def is_round_off(self) -> bool:
        return bool((self.values <= (3 * PRECISION) ** 2).all())

    def precisions(self, runs: Runs) -> Precisions:
        weights = runs.weights[:, None] * np.exp(-self.powers * _log_sizes(runs))
        gradients = weights * runs.has_gradient[:, None] * self.trust / self.gradients
        return Precisions(weights / self.values, gradients, self.metric)

    def updated(self, estimate: Estimate, leverages: Array, freedom: float) -> Self:
        """The levels that fit the residuals.

        The fit has used `freedom` degrees of freedom in all, `leverages` (q,) of them on values.
        """
        runs, known = estimate.runs, estimate.runs.has_gradient
        value_room = np.maximum(len(runs) - leverages, 0.02 * len(runs))
        if not known.any():
            variances = runs.weights @ estimate.value_residuals**2 / value_room
            return type(self)(np.maximum(variances, PRECISION**2), self.gradients, self.metric)

        squares, sizes = estimate.gradient_residuals**2, _log_sizes(runs)
        lengths = squares @ self.metric + PRECISION**2
        powers = np.clip((sizes * np.log(lengths)).sum(0) / ((sizes**2).sum(0) + 1), 0.0, 1.0)
        spreads = np.exp(powers * sizes)
        lengths /= spreads
        trust = np.minimum(_WILD * np.median(lengths[known], axis=0) / lengths, 1.0)
        weights = runs.weights[:, None] / spreads
        misfits = np.einsum("nq,nqd->qd", weights * trust * known[:, None], squares)
        metric = _metric((misfits / self.gradients[:, None]).sum(axis=0))

        count = known.sum() * runs.dimension
        room = max(count - (freedom - leverages.sum()) / len(leverages), 0.05 * count)
        gradients = np.maximum(misfits @ metric / room, PRECISION**2)
        value_misfits = (weights * estimate.value_residuals**2).sum(axis=0)
        expected = _VALUE_SHARE_WEIGHT * _VALUE_SHARE * gradients
        values = (value_misfits + expected) / (value_room + _VALUE_SHARE_WEIGHT)
        return type(self)(values, gradients, metric, powers, trust)


def _log_sizes(runs: Runs) -> Array:
    """Centred logarithms of ‖∇u‖², lifted off zero; 0 for runs without a gradient. (n, q)."""
    known = runs.has_gradient
    sizes = np.zeros_like(runs.values)
    if known.any():
        squares = squared_lengths(runs.gradients[known])
        lift = 0.3 * np.median(squares, axis=0) + 0.01 * squares.mean(axis=0) + 1e-300
        logarithms = np.log(squares + lift)
        sizes[known] = logarithms - logarithms.mean(axis=0)
    return sizes


def _metric(misfits: Array) -> Array:
    """Halfway to whitening the inputs: all the way, an overfitted input would feed on itself."""
    shares = misfits + 1e-6 * misfits.mean() + 1e-300
    shares /= shares.sum()
    return shares**-0.5 / np.sqrt(shares).sum()
