"""Methods fitted without one fold, and measured on it."""

import logging
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from otpoincare.core.arrays import Array, Indices
from otpoincare.core.folds import assign_folds
from otpoincare.core.record import forget_derived
from otpoincare.core.runs import Runs
from otpoincare.core.threads import one_blas_thread
from otpoincare.models.model import Method, Model
from otpoincare.models.training import Training
from otpoincare.poincare.loss import squared_lengths

_log = logging.getLogger(__name__)

FOLD_COUNT = 5
#: Relative errors below this are all the same to a user.
NEGLIGIBLE_ERROR = 2e-8
#: From this many runs, two folds tell enough, and a third screens candidates on a subsample.
_MANY_RUNS = 1_500
_SCREENING_RUNS, _MOST_HELD_OUT = 1_000, 4_000
#: A search for m goes on while one more feature lowers the typical error by this share.
_PROGRESS = 0.1
#: While the error is above this, a small m tells nothing of the next, and three are tried.
_UNEXPLAINED = 0.3
LEAST_VARIANCE = 1e-32


class Folds:
    """The split of the runs. The first fold holds neither the innermost run nor, often, a tail."""

    def __init__(self, runs: Runs) -> None:
        labels = assign_folds(runs.points, FOLD_COUNT)
        self.runs = runs
        self.is_large = len(runs) >= _MANY_RUNS
        self.count = min(3 if self.is_large else FOLD_COUNT, labels.max() + 1)
        self._labels = (labels - 1) % (labels.max() + 1)

    def rows(self, fold: int) -> Indices:
        rows = np.flatnonzero(self._labels == fold)
        return rows[:: -(-len(rows) // (_MOST_HELD_OUT if fold else _SCREENING_RUNS))]

    def training(self, fold: int) -> Runs:
        training = self.runs.take(self._labels != fold)
        return training.thinned(_SCREENING_RUNS) if self.is_large and not fold else training


@dataclass(frozen=True)
class FoldFit:
    """A model, and how it did on the n runs that it has not seen.

    Attributes
    ----------
    model
    errors, variances : (n, q)
        In units of each output's standard deviation. The variances are the model's own.
    losses : (n,)
        The logarithm of each run's error: half for its values and half for its gradient, if any.
    """

    model: Model
    errors: Array
    variances: Array
    losses: Array

    @classmethod
    def measure(cls, model: Model, runs: Runs, deviations: Array) -> "FoldFit":
        errors = (model.values(runs.points) - runs.values) / deviations
        variances = model.variances(runs.points) / deviations**2 + LEAST_VARIANCE
        losses, sloped = log_sizes(np.mean(errors**2, axis=1)), runs.take(runs.has_gradient)
        if len(sloped):
            misses = (model.jacobians(sloped.points) - sloped.gradients) / deviations[:, None]
            # A model can be exact in the known derivatives alone. Its values speak for the others.
            unknown = (1 - sloped.is_known.mean(axis=2)) * errors[runs.has_gradient] ** 2
            squares = squared_lengths(misses * sloped.is_known) + unknown
            of_gradients = log_sizes(squares.mean(axis=1))
            losses[runs.has_gradient] = (losses[runs.has_gradient] + of_gradients) / 2
        check_finite(losses, variances)
        # Every fit is kept, and the factor of one kriging can take 400 MB.
        forget_derived(model.profile)
        return cls(model, errors, variances, losses)


def log_sizes(squares: Array) -> Array:
    """The logarithms of errors, from their squares (n, ...).

    They stop at a hundredth of the root mean square, so that being exact where the output is flat
    does not make up for being wrong where it is not.
    """
    return np.log(squares + 1e-4 * squares.mean(axis=0) + LEAST_VARIANCE) / 2


def check_finite(*arrays: Array) -> None:
    if not all(np.isfinite(array).all() for array in arrays):
        raise FloatingPointError("its predictions are not finite.")


def failure(method: Method, error: Exception) -> str:
    """Log that a method drops out, and say why."""
    _log.debug("%s, m = %d, drops out.", method.describe(), method.dimension, exc_info=error)
    return f"{method.describe()}, with m = {method.dimension}, failed: {error}"


@dataclass(frozen=True)
class Family:
    """Methods that differ in m alone. If `stops_early`, the search ends once m stops helping."""

    methods: tuple[Method, ...]
    stops_early: bool = True
    is_cautious: bool = False


@dataclass(frozen=True)
class FoldTask:
    """Families on one fold: a piece of work that can go to an executor.

    `starts` holds, by lineage, models that are already fitted to these training runs.
    """

    families: list[Family]
    fold: int
    training: Training
    held_out: Runs
    deviations: Array
    starts: dict[Hashable, Model] = field(default_factory=dict)

    def run(self) -> list[list[FoldFit | str]]:
        """For each family, the fit of each method that was tried, or why it has none."""
        with one_blas_thread(), np.errstate(all="ignore"):
            return [list(self._search(family)) for family in self.families]

    def _search(self, family: Family) -> Iterator[FoldFit | str]:
        least = np.inf
        for step, method in enumerate(family.methods):
            if step and self.training.context.stop():
                return
            try:
                model = method.fit(self.training, self.starts.get(method.lineage))
                fit = FoldFit.measure(model, self.held_out, self.deviations)
            except Exception as error:
                yield failure(method, error)
                return
            self.starts[method.lineage] = model
            yield fit
            loss, size = fit.losses.mean(), np.sqrt(np.mean(fit.errors**2))
            goes_on = loss < least - _PROGRESS or (step < 2 and size > _UNEXPLAINED)
            if size < 10 * NEGLIGIBLE_ERROR or (family.stops_early and not goes_on):
                return
            least = min(least, loss)
