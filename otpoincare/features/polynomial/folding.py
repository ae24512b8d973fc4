"""Telling good features from folded ones.

A rich basis spans nearly every function of the true features, and J cannot tell these apart. But
some of them fold: they take the same value where u does not. Near a fold the slope a = (∇g)⁺∇u
that a profile would need grows without bound, which gives it away.
"""

from functools import partial

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisTable
from otpoincare.core.runs import Runs
from otpoincare.poincare.descent import split_gradients
from otpoincare.poincare.loss import total_energy
from otpoincare.poincare.tabulation import Tabulation

#: Features are taken to fold when they are this many times steeper than a rival ...
_STEEP = 4.0
#: ... that leaves under this share of E‖∇u‖².
_GOOD_LOSS = 1e-3


def steepness(tabulation: Tabulation, coefficients: Array) -> float:
    """E‖a‖², once the features are mixed so that their gradients are orthonormal on average."""
    slopes, gram = tabulation.total(partial(_moments, coefficients))
    return float(np.sum(slopes * gram))


def unfolded_losses(rivals: list[tuple[float, float]], runs: Runs) -> Array:
    """From the loss and steepness of each rival: its loss, or infinity if it seems to fold."""
    losses, steepnesses = np.transpose(rivals)
    is_good = losses <= _GOOD_LOSS * total_energy(runs)
    return np.where(
        steepnesses <= _STEEP * steepnesses[is_good].min(initial=np.inf), losses, np.inf
    )


def _moments(coefficients: Array, table: BasisTable, runs: Runs) -> Array:
    jacobians = table.jacobians(coefficients)
    slopes = split_gradients(jacobians, runs)[1]
    gram = np.tensordot(runs.weights, jacobians @ jacobians.mT, 1)
    return np.array([(slopes.mT @ slopes).sum(axis=0), gram])
