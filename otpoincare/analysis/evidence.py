"""What a result knows of the model's gradient and variance under the law of the inputs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from otpoincare.analysis.flat_outputs import flat_outputs
from otpoincare.analysis.law_points import BLOCKS, SEED, LawPoints, law_points, law_weights
from otpoincare.analysis.level_slopes import LevelSlopes
from otpoincare.analysis.mean_squares import MeanSquare, Modelled, Observed
from otpoincare.core.arrays import Array, Mask
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.runs import Runs, whole_gradients
from otpoincare.core.threads import one_blas_thread
from otpoincare.selection.study import Reduction, Study

#: The law's points hold about so many derivatives at most, but each block has a few points.
_MOST_NUMBERS, _LEAST_SIZE = 2**21, 16 * BLOCKS
#: Posterior draws are slower than the metamodel, and are evaluated at one point in so many.
_DRAW_PERIOD = 8
_LEAST_DRAWN = 16
#: So many points of the law are enough to weigh the runs, where no metamodel is integrated.
WEIGHING_SIZE = 2**12


@dataclass(frozen=True)
class Evidence:
    """The runs of a reduction and, if there is a `study`, its metamodel at `size` law points."""

    reduction: Reduction
    study: Study | None
    size: int = 2**14

    @cached_property
    def law(self) -> LawPoints:
        runs = self._runs
        affordable = _MOST_NUMBERS // (runs.dimension * runs.output_dimension)
        size = max(1 << affordable.bit_length() >> 1, _LEAST_SIZE)
        return law_points(self.reduction, min(size, self.size))

    @property
    def source(self) -> str:
        """Where the means of derivatives come from, in words."""
        has_gradients = self.reduction.campaign.runs.is_known.any()
        sources = ["the runs' gradients"] * int(has_gradients) + ["the metamodel"] * bool(
            self.study
        )
        return " and ".join(sources)

    @cached_property
    def is_flat(self) -> Mask:
        """The outputs (q,) that are constant but for round-off."""
        count = self._runs.output_dimension
        return flat_outputs(self.study) if self.study else np.zeros(count, bool)

    @cached_property
    def gradients(self) -> MeanSquare:
        """Of each derivative (q, D) in standard coordinates, or what `LevelSlopes` puts for it."""
        runs, (weights, is_sample) = self._runs, self._gradient_weights
        known = weights[:, None, None] * runs.is_known
        known /= np.where(known.any(axis=0), known.sum(axis=0), 1.0)
        return MeanSquare(Observed(runs.gradients, known, is_sample), self._modelled_gradients)

    @cached_property
    def variances(self) -> MeanSquare:
        """Of each output's distance (q,) from its mean."""
        runs, modelled = self._runs, self._modelled and self._modelled.part(np.s_[..., 0])
        weights, is_sample = self._weights(np.ones(len(runs), bool))
        if modelled:
            at_runs = modelled.at_runs - weights @ modelled.at_runs
            terms = modelled.terms - modelled.mean(modelled.terms)
            modelled = replace(modelled, at_runs=at_runs, terms=terms)
        centred = runs.values - weights @ runs.values
        return MeanSquare(Observed(centred, weights[:, None], is_sample), modelled)

    @property
    def weighted_runs(self) -> Runs:
        """The standard runs with their shares of the law, and the metamodel's unknown derivatives.

        Runs without any derivative have no share, unless no run has one.
        """
        return self._completed.weighted(self._gradient_weights[0])

    @cached_property
    def _runs(self) -> Runs:
        return self.reduction.standard_runs

    @cached_property
    def _completed(self) -> Runs:
        runs, modelled = self._runs, self._modelled_gradients
        if modelled is None:
            return runs
        gradients = np.where(runs.is_known, runs.gradients, modelled.at_runs)
        return replace(runs, gradients=gradients, is_known=whole_gradients(len(runs)))

    @cached_property
    def _probes(self) -> Array:
        """The law's points (S, b, D) in standard coordinates."""
        points = self.law.points
        return self.reduction.coordinates.values(np.concatenate(points)).reshape(
            *points.shape[:2], -1
        )

    @cached_property
    def _gradient_weights(self) -> tuple[Array, bool]:
        has_gradient = self._runs.has_gradient
        return self._weights(has_gradient | ~has_gradient.any())

    def _weights(self, is_used: Mask) -> tuple[Array, bool]:
        weights, is_sample = self._runs.weights * is_used, True
        if self.reduction.is_distribution_given:
            runs = self._completed.take(is_used)
            weights[is_used], is_sample = law_weights(runs, np.concatenate(self._probes))
        return weights / weights.sum(), is_sample

    @cached_property
    def _modelled_gradients(self) -> Modelled | None:
        return self._modelled and self._modelled.part(np.s_[..., 1:])

    @cached_property
    def _modelled(self) -> Modelled | None:
        """Each output's value, followed by its gradient."""
        if (study := self.study) is None:
            return None
        slopes, generator = LevelSlopes.of(self.reduction), np.random.default_rng(SEED)

        def read(function: SmoothMap, points: Array) -> Array:
            return np.dstack([function.values(points), slopes.gradients(function, points)])

        metamodel, probes = Composition(study.profile, self.reduction.features.map), self._probes
        drawn = probes[:, : max(probes.shape[1] // _DRAW_PERIOD, _LEAST_DRAWN)]
        with one_blas_thread():
            terms = np.array([read(metamodel, block) for block in probes])
            errors = np.array([read(study.draw_error(generator), block) for block in drawn])
            at_runs = read(metamodel, self._runs.points)
        # The reported error has more to go by than the posterior, so the draws are no smaller.
        reported = study.validation.errors * terms[..., 0].std(axis=(0, 1))
        sizes = np.sqrt(np.mean(errors[..., 0] ** 2, axis=(0, 1)))
        errors *= np.maximum(reported / np.where(sizes > 0, sizes, np.inf), 1.0)[:, None]
        return Modelled(at_runs, terms, self.law.shares, errors)
