"""The three ways to find polynomial features that Nouy and Pasco compare (arXiv 2505.01807).

They are built on the internal layers, because the public calls do more than was published: "None"
sweeps over the greedy features, and "Poincare" restarts from several guesses.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisExpansion
from otpoincare.core.folds import assign_folds
from otpoincare.features.linear import active_coefficients
from otpoincare.features.space import FeatureTask
from otpoincare.numerics.polynomials.index_sets import hyperbolic_set
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.poincare.descent import minimise_loss
from otpoincare.poincare.loss import gradient_energy
from otpoincare.poincare.surrogate import Surrogate
from otpoincare.poincare.tabulation import Tabulation

#: The distinct bases of the published grid in 8 inputs, as (degree, quasi-norm), smallest first.
GRID = ((1, 1.0), (2, 0.9), (2, 1.0), (3, 0.9), (3, 1.0), (4, 0.9), (5, 0.8))
_FOLD_COUNT = 5
_STEPS, _TOLERANCE = 100, 1e-5
#: Within the folds, descents on large bases are cut short: they would take nearly all the time.
_LARGE_BASIS, _SHORT_STEPS = 100, 10
#: Below this share of E‖∇u‖², a held-out J is round-off that no larger basis can improve.
_EXACT = 1e-18


@dataclass(frozen=True)
class Method:
    """A first guess at the coefficients (K, m), and whether J is minimised from it."""

    start: Callable[[FeatureTask, Tabulation], Array]
    descends: bool

    def fit(self, task: FeatureTask) -> BasisExpansion:
        """The features on the basis where this method has the least cross-validated J."""
        best, least = None, inf
        for shape in GRID:
            basis = PolynomialBasis(task.recurrences, hyperbolic_set(task.runs.dimension, *shape))
            tabulation = task.tabulate(basis)
            loss = self._held_out_loss(task, tabulation)
            if loss < least:
                best, least = tabulation, loss
            if least <= _EXACT * gradient_energy(task.runs):
                break
        return BasisExpansion(best.basis, self._solve(task, best, _STEPS))

    def _held_out_loss(self, task: FeatureTask, tabulation: Tabulation) -> float:
        runs, loss = task.runs, 0.0
        folds = assign_folds(runs.points, _FOLD_COUNT)
        steps = _SHORT_STEPS if len(tabulation.basis) > _LARGE_BASIS else _STEPS
        for fold in range(_FOLD_COUNT):
            training = FeatureTask(runs.take(folds != fold), task.recurrences, task.dimension)
            table = training.tabulate(tabulation.basis)
            coefficients = self._solve(training, table, steps)
            loss += tabulation.weighted(runs.weights * (folds == fold)).loss(coefficients)
        return loss

    def _solve(self, task: FeatureTask, table: Tabulation, steps: int) -> Array:
        start = self.start(task, table)
        if not self.descends:
            return start
        return minimise_loss(table, start, steps=steps, tolerance=_TOLERANCE)


def _greedy_surrogate(task: FeatureTask, tabulation: Tabulation) -> Array:
    return Surrogate.build(tabulation).greedy(task.dimension)[1]


def _active_subspace(task: FeatureTask, tabulation: Tabulation) -> Array:
    return active_coefficients(task, len(tabulation.basis))


METHODS = {
    "surrogate": Method(_greedy_surrogate, descends=False),
    "from_surrogate": Method(_greedy_surrogate, descends=True),
    "from_subspace": Method(_active_subspace, descends=True),
}
