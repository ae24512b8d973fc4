"""From runs and settings to the final model and its validation."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, Mask
from otpoincare.core.folds import assign_folds
from otpoincare.core.merging import merged
from otpoincare.core.runs import Runs
from otpoincare.data.names import listing
from otpoincare.models.blend import blend_models
from otpoincare.models.model import Model
from otpoincare.models.training import Context, Training
from otpoincare.selection import combination
from otpoincare.selection.candidates import Settings, plan_families
from otpoincare.selection.cross_validation import NEGLIGIBLE_ERROR, log_sizes
from otpoincare.selection.elimination import (
    FEW_FEATURES,
    Elimination,
    NoCandidateLeft,
    Progress,
    is_behind,
)
from otpoincare.selection.filling import design_notes, sceptical_uncertainty
from otpoincare.selection.finalists import Finalist, find_finalists
from otpoincare.selection.outcome import Outcome
from otpoincare.selection.probes import Probes, draw_probes
from otpoincare.selection.validation import Validation

_LEAST_RUNS = 3
_SCEPTIC_PROBES = 1_000
#: Up to this many outputs are also fitted one by one.
_MOST_ALONE = 12
#: With more inputs, values alone are slow to fit, and tell little until the runs outnumber them.
_FEW_INPUTS = 100
#: Under this score, no other search is worth its time.
_ACCURATE = 1e-5


class Validated(NamedTuple):
    """A model, its validation, and the same for the best model with a few features if need be."""

    model: Model
    validation: Validation
    reduced: "Validated | None"
    uses_gradients: Mask


@dataclass(frozen=True)
class Search:
    """The search for a metamodel of runs in standard coordinates.

    Attributes
    ----------
    runs, settings, context, output_names
    distribution, is_distribution_given
        The law of the physical inputs, and whether it is the user's or inferred from the runs.
    shares : (n,) or None
        For runs that were chosen to fill the law: the part of it that each stands for.
    """

    runs: Runs
    settings: Settings
    context: Context
    output_names: tuple[str, ...]
    distribution: ot.Distribution
    is_distribution_given: bool
    shares: Array | None = None

    def settled_model(self) -> Model | None:
        """The model, if the settings leave nothing to choose."""
        runs = self._merged[0]
        if self.settings.profile is None:
            return None
        families = plan_families(self.settings, runs, self.context.input_names)
        methods = [method for family in families for method in family.methods]
        return methods[0].fit(Training(runs, self.context)) if len(methods) == 1 else None

    def run(self, progress: Progress, settled: Model | None = None) -> Validated:
        """Choose a model, unless it is `settled`, and validate it."""
        runs, context = self._merged[0], self.context
        is_given = self.is_distribution_given
        probes = draw_probes(runs.points, self.distribution, is_given, context.coordinates)
        shares, notes = runs.weights, []
        if self.shares is None:
            notes = design_notes(runs.points, probes.of_design, context.input_names, is_given)
        else:
            shares = np.bincount(self._merged[1], self.shares).astype(float)
        selection = _Selection(self.settings, context, probes, shares, fills_law=not notes)
        with np.errstate(all="ignore"):
            outcome = selection.best(runs, progress, settled)
        if notes:
            sceptic = sceptical_uncertainty(runs, probes.of_design)
            variances = sceptic.variances(probes.of_models[:_SCEPTIC_PROBES])
            outcome = outcome.widened(sceptic, variances.mean(axis=0))
        if probes.untried:
            outcome = outcome.widened(*probes.untried.uncertainty(runs, outcome.model.metamodel))
            notes.append(probes.untried.note(context.input_names, context.coordinates))
        if runs.has_gradient.any() and not outcome.uses_gradients.all():
            names = listing(list(compress(self.output_names, ~outcome.uses_gradients)))
            notes.append(
                f"The gradients of {names} were set aside, since the values alone give a better "
                "metamodel. Unless the model has kinks, check them with checkGradients."
            )
        return self._validated(outcome, notes)

    @cached_property
    def _merged(self) -> tuple[Runs, Indices]:
        runs, places = merged(self.runs)
        if assign_folds(runs.points, _LEAST_RUNS).max() + 1 < _LEAST_RUNS:
            raise ValueError(
                f"inputSample must hold at least {_LEAST_RUNS} distinct points, so that the "
                f"metamodel can be validated; got {len(np.unique(runs.points, axis=0))}."
            )
        return runs, places

    def _validated(self, outcome: Outcome, notes: list[str]) -> Validated:
        runs = self.runs if self.shares is None else self.runs.weighted(self.shares)
        validation = outcome.validation(runs, self._merged[1], self.context.stop(), notes)
        reduced = self._validated(outcome.reduced, notes) if outcome.reduced else None
        return Validated(outcome.model, validation, reduced, outcome.uses_gradients)


@dataclass(frozen=True)
class _Selection:
    """The choice among candidates, for the runs or for a part of what they hold."""

    settings: Settings
    context: Context
    probes: Probes
    shares: Array
    fills_law: bool

    def best(self, runs: Runs, progress: Progress, settled: Model | None = None) -> Outcome:
        """With features that the outputs share, unless one of them does clearly better alone."""
        count = runs.output_dimension
        tries_alone = self._may_combine and 1 < count <= _MOST_ALONE
        stages = _stages(progress, [1.0] * (1 + count * tries_alone))
        shared = self._with_or_without_gradients(runs, stages[0], settled)
        if not tries_alone or shared.scores.max() < _ACCURATE:
            return shared
        parts = []
        for output, stage in enumerate(stages[1:]):
            alone = runs.of_output(output)
            if not self.context.stop():
                with suppress(NoCandidateLeft):
                    parts.append(self._with_or_without_gradients(alone, stage))
        if len(parts) < count or self.context.stop():
            return shared
        stack = Outcome.stack(parts, runs, shared.candidates)
        if (shared.scores <= combination.TIE * stack.scores + NEGLIGIBLE_ERROR).all():
            return shared
        reduced = shared if shared.dimension <= FEW_FEATURES else shared.reduced
        return replace(stack, reduced=reduced if stack.dimension > FEW_FEATURES else None)

    def _with_or_without_gradients(
        self, runs: Runs, progress: Progress, settled: Model | None = None
    ) -> Outcome:
        """The values alone compete too, so that faulty gradients can do no harm.

        They cannot where the runs do not fill the law: only the gradients see between the runs.
        """
        stages, settings = _stages(progress, [4.0, 4.0, 1.0, 1.0]), self.settings
        elimination = self._opened(runs, stages[0])
        outcome = self._finished(elimination, stages[1], settled)
        is_set = settings.space or settings.refinement or settings.profile
        is_done = self.context.stop() or outcome.scores.max() < _ACCURATE
        can_compete = self.fills_law and runs.dimension <= max(_FEW_INPUTS, len(runs) / 2)
        if is_set or is_done or not (can_compete and runs.has_gradient.any()):
            return outcome
        rival = self._opened(runs.without_gradients(runs.has_gradient), stages[2])
        with suppress(NoCandidateLeft):
            if rival.fits and not _is_outdone(rival, elimination):
                plain = self._finished(rival, stages[3])
                if np.log(plain.scores / outcome.scores).mean() < 0 and not self.context.stop():
                    return plain
        return outcome

    def _opened(self, runs: Runs, progress: Progress) -> Elimination:
        families = plan_families(self.settings, runs, self.context.input_names)
        elimination = Elimination(runs, families, self.context)
        elimination.open(progress)
        return elimination

    def _finished(
        self, elimination: Elimination, progress: Progress, settled: Model | None = None
    ) -> Outcome:
        training = Training(elimination.folds.runs, self.context)
        finalists, rows = find_finalists(
            elimination, training, self.probes, self.shares, progress, settled
        )
        small = [finalist for finalist in finalists if finalist.dimension <= FEW_FEATURES]
        cautious = next((one for one in finalists if one.method == elimination.cautious), None)
        if self._may_combine and cautious and self.probes.are_trusted:
            finalists = [
                combination.guarded(f, cautious, elimination.deviations) for f in finalists
            ]
        outcome = _combined(finalists, self._may_combine, rows, elimination)
        if outcome.dimension <= FEW_FEATURES or not small:
            return outcome
        return replace(outcome, reduced=_combined(small, False, rows, elimination))

    @property
    def _may_combine(self) -> bool:
        """A combination of models would not be what the user has set."""
        return self.settings == Settings()


def _combined(
    finalists: list[Finalist], may_blend: bool, rows: Indices, elimination: Elimination
) -> Outcome:
    runs, weights = elimination.folds.runs, combination.choose(finalists, may_blend)
    evidence = combination.combined_evidence(finalists, weights, may_blend)
    members = [finalists[index] for index in np.flatnonzero(weights)]
    weights = weights[weights > 0]
    model = blend_models([member.model for member in members], weights, runs.dimension)
    shares = dict(zip([member.method for member in members], weights.tolist(), strict=True))
    return Outcome.assess(model, evidence, rows, runs, elimination.candidates(shares))


def _is_outdone(rival: Elimination, leader: Elimination) -> bool:
    """Whether the rival is clearly behind the leader's survivors on the first fold's values."""
    runs = leader.folds.runs
    theirs, ours = (
        min((log_sizes(np.mean(one.fits[m][0].errors ** 2, axis=1)) for m in methods), key=sum)
        for one, methods in ((rival, list(rival.fits)), (leader, leader.survivors))
    )
    return is_behind(theirs, ours, runs.weights[leader.folds.rows(0)], len(runs))


def _stages(progress: Progress, lengths: list[float]) -> list[Progress]:
    """Callbacks for successive parts of some work."""
    ends = np.cumsum([0.0, *lengths]) / sum(lengths)

    def stage(start: float, end: float) -> Progress:
        return lambda share: progress(start + share * (end - start))

    return list(map(stage, ends[:-1].tolist(), ends[1:].tolist()))
