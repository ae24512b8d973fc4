"""Training an invertible network on few runs. Importing this module imports JAX.

Weight decay starts strong and is relaxed in stages, for as long as J falls on held-out runs.
Several starts meet the first stage, and the best goes on. A last cycle then sees all the runs.
"""

import logging
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import attrgetter

import numpy as np

from otpoincare.core.arrays import Array, Mask
from otpoincare.core.folds import assign_folds, location_keys
from otpoincare.core.runs import Runs
from otpoincare.features.networks.adam import descend
from otpoincare.features.networks.architectures import Architecture
from otpoincare.features.networks.losses import Batch, Tuning
from otpoincare.features.networks.network import CouplingNetwork, linear_network
from otpoincare.poincare.loss import gradient_energy, relative_loss, run_losses

_log = logging.getLogger(__name__)

#: More runs than this are thinned: by then the network's size limits the accuracy.
MAX_RUNS = 2_048
#: One start for each weight of imitation. It suits a monotone profile and misleads otherwise.
_IMITATIONS = (0.0, 0.0, 1.0, 3.0)
_STAGES = 8
#: The first weight decay, times the number of gradient components that J measures.
_DECAY = 2.0
_SOFTNESS = 0.3
_RATE = 0.03
#: Each stage keeps this share of the decay and softness, and this share of the step.
_RELAXATION, _SLOWING = 0.3, 0.75
#: A network has learnt something when it leaves less than this share of the linear loss.
_LEARNT = 0.9
_GRID = 2.0**-24

_LOSS = attrgetter("held_out_loss")


def train(
    architecture: Architecture, loss: str, penalty: float, count: int, runs: Runs, seed: int
) -> CouplingNetwork | None:
    """The trained network, or None unless it clearly beats linear features on held-out runs."""
    runs = _canonical(runs)
    problem = _Problem(architecture, loss, count, runs, assign_folds(runs.points, 5) == 1)
    if not problem.is_held.any():
        return None
    decay = _DECAY * float(runs.weights @ runs.weights) / (runs.dimension - count)
    tunings = [Tuning(penalty, _SOFTNESS, weight, decay, _RATE) for weight in _IMITATIONS]
    generator = np.random.default_rng(seed)
    trials = [problem.advance(problem.start(generator, tuning)) for tuning in tunings]
    best = _relax(problem, min(trials, key=_LOSS), generator)
    return problem.finish(best) if problem.beats_linear(best) else None


@dataclass(frozen=True)
class _Trial:
    parameters: Array
    entry: Array
    tuning: Tuning
    held_out_loss: float = np.inf


@dataclass(frozen=True)
class _Problem:
    architecture: Architecture
    loss: str
    count: int
    runs: Runs
    is_held: Mask

    @cached_property
    def held_out(self) -> Runs:
        return self.runs.take(self.is_held)

    @cached_property
    def linear(self) -> CouplingNetwork:
        return linear_network(
            self.runs.take(~self.is_held), self.architecture.dimension, self.count
        )

    @cached_property
    def linear_loss(self) -> float:
        return relative_loss(self.linear, self.held_out)

    def start(self, generator: np.random.Generator, tuning: Tuning) -> _Trial:
        """Random parameters, with the entry that the mixings turn into the active directions."""
        parameters = self.architecture.draw(generator)
        mixing = reduce(np.matmul, self.architecture.blocks(parameters).mixing[::-1])
        entry = self.linear.entry
        slopes = entry[:, : self.runs.dimension] @ (self.runs.weights @ self.runs.gradients[:, 0])
        uphill = np.where(slopes < 0, -1.0, 1.0)[:, None] * entry
        return _Trial(parameters, mixing.T @ uphill, tuning)

    def advance(self, trial: _Trial) -> _Trial:
        """One cycle without the held-out runs, then J on them."""
        trial = self._cycle(trial, trial.tuning, self.runs.weights * ~self.is_held)
        if not np.isfinite(trial.parameters).all():
            return trial
        loss = relative_loss(self._network(trial), self.held_out)
        _log.debug("Weight decay %.1e: held-out loss %.2e", trial.tuning.decay, loss)
        return replace(trial, held_out_loss=loss)

    def beats_linear(self, trial: _Trial) -> bool:
        """Whether it halves J or gains two standard errors: the best of many gains by luck too."""
        if not self.linear_loss / 2 <= trial.held_out_loss < self.linear_loss:
            return trial.held_out_loss < self.linear_loss
        runs, weights = self.held_out, self.held_out.gradient_weights
        before, after = (
            run_losses(runs.gradients, network.jacobians(runs.points))
            for network in (self.linear, self._network(trial))
        )
        gain = weights @ (before - after)
        return bool(gain > 2 * np.linalg.norm(weights * (before - after - gain)))

    def finish(self, trial: _Trial) -> CouplingNetwork:
        """The network after a gentle cycle on all the runs, if that lowers J on them."""
        tuning = trial.tuning._replace(rate=trial.tuning.rate / 2)
        networks = map(self._network, (trial, self._cycle(trial, tuning, self.runs.weights)))
        return min(networks, key=lambda network: relative_loss(network, self.runs))

    def _cycle(self, trial: _Trial, tuning: Tuning, weights: Array) -> _Trial:
        batch = self._batch(trial.entry, weights / weights.sum())
        parameters = descend(
            self.architecture, self.loss, self.count, trial.parameters, batch, tuning
        )
        return _Trial(parameters, trial.entry, tuning)

    def _batch(self, entry: Array, weights: Array) -> Batch:
        """Padded with weightless runs to one of few sizes, so that folds share a compilation."""
        size, (embedding, augmented) = len(weights), np.split(entry, [self.runs.dimension], axis=1)
        padding = -size % max(32, 2 ** (size.bit_length() - 3))
        padded = self.runs.take(np.arange(size + padding) % size)
        points = (padded.points - self.linear.centre)[:, None] @ embedding.T
        gradients = padded.gradients @ embedding.T
        return Batch(points.T, gradients.T, np.pad(weights, (0, padding)), augmented)

    def _network(self, trial: _Trial) -> CouplingNetwork:
        layers = self.architecture.blocks(trial.parameters).unstacked()
        return CouplingNetwork(self.linear.centre, trial.entry, layers, self.count)


def _relax(problem: _Problem, start: _Trial, generator: np.random.Generator) -> _Trial:
    """The best of the stages, which end after three failures in a row."""
    best, latest, failures = start, start, 0
    for _ in range(_STAGES):
        if latest.held_out_loss < _LEARNT * problem.linear_loss:
            latest = problem.advance(replace(latest, tuning=_relaxed(latest.tuning)))
            failures = 0 if latest.held_out_loss < best.held_out_loss else failures + 1
        else:
            # The decay may have put the parameters to zero, a saddle that they never leave.
            tuning = latest.tuning._replace(decay=_RELAXATION * latest.tuning.decay)
            latest = problem.advance(problem.start(generator, tuning))
        best = min(best, latest, key=_LOSS)
        if failures == 3:
            break
    return best


def _relaxed(tuning: Tuning) -> Tuning:
    return tuning._replace(
        softness=_RELAXATION * tuning.softness,
        imitation=0.0,
        decay=_RELAXATION * tuning.decay,
        rate=_SLOWING * tuning.rate,
    )


def _canonical(runs: Runs) -> Runs:
    """The runs sorted, with rising outputs and E‖∇u‖² = 1, rounded far below what matters.

    Training amplifies rounding errors, so units and the order of the runs must leave no trace.
    """
    runs = runs.take(np.argsort(location_keys(runs.points), kind="stable")).thinned(MAX_RUNS)
    weights = np.maximum(_rounded(runs.weights / runs.weights.mean()), _GRID)
    signs = np.where(np.tensordot(weights, runs.gradients, 1).sum(axis=1) < 0, -1.0, 1.0)
    return replace(
        runs,
        points=_rounded(runs.points),
        gradients=_rounded(signs[:, None] * runs.gradients / (gradient_energy(runs) or 1.0) ** 0.5),
        weights=weights / weights.sum(),
    )


def _rounded(array: Array) -> Array:
    return _GRID * np.round(array / _GRID)
