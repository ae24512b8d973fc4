"""The schedule of a joint refinement, from its starts to features and a profile."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.limits import check_terms
from otpoincare.core.profile import FittedProfile
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.features.space import Features, JointStart
from otpoincare.models.joint.extrapolation import ExtrapolatedProfile
from otpoincare.models.joint.iteration import JointFit, JointState
from otpoincare.models.joint.joint_profile import AffineProfile, JointProfile
from otpoincare.models.joint.joint_uncertainty import JointUncertainty
from otpoincare.models.joint.saturation import Saturation
from otpoincare.models.joint.unknowns import Terms

#: Rounds, each of two steps and a growth: for every start, for the best one, and on more runs.
TRIAL_ROUNDS, MAIN_ROUNDS, RESUMED_ROUNDS = 2, 5, 3
#: The most coefficients of g while candidates compete, and in the fit that is returned.
TERM_LIMIT, FINAL_TERM_LIMIT = 600, 800
#: A round that lowers the deviance by less than this for each observation has stalled.
_STALL = 0.02
#: Beyond this many runs, a thousand coefficients have nothing more to learn.
_MAX_RUNS = 20_000


@dataclass(frozen=True)
class JointModel:
    """The outcome of a joint refinement, which `resume_jointly` can take up on more runs."""

    features: Features
    profile: FittedProfile
    uncertainty: JointUncertainty
    state: JointState
    start: Features
    mean: Array
    deviation: Array

    def extrapolated(self, profile: FittedProfile) -> FittedProfile:
        """A profile on these features, continued along its tangent beyond the trusted range."""
        return ExtrapolatedProfile.build(profile, self.uncertainty.saturation)


def refine_jointly(
    runs: Runs, starts: list[JointStart], is_affine: bool, stop: Callable[[], bool]
) -> JointModel:
    """Try each start briefly, and carry on with the one of greatest evidence."""
    mean, deviation = weighted_moments(runs.values, runs.weights)
    standard = _standardised(runs, mean, deviation)
    trials = []
    for start in starts:
        terms = Terms.from_start(start)
        check_terms(len(terms), "The joint refinement")
        fit = JointFit.begin(standard, terms, start.growth, is_affine)
        trials.append((_advance(fit, TRIAL_ROUNDS, TERM_LIMIT, stop), start))
    fit, start = min(trials, key=lambda trial: trial[0].deviance + trial[1].search_cost)
    fit = _advance(fit, MAIN_ROUNDS, TERM_LIMIT, stop)
    return _conclude(fit, start.features, mean, deviation)


def resume_jointly(runs: Runs, earlier: JointModel, stop: Callable[[], bool]) -> JointModel:
    """Carry on from a fit to some of these runs."""
    fit = JointFit(_standardised(runs, earlier.mean, earlier.deviation), earlier.state)
    fit.settle()
    fit.step()
    fit = _advance(fit, RESUMED_ROUNDS, FINAL_TERM_LIMIT, stop)
    return _conclude(fit, earlier.start, earlier.mean, earlier.deviation)


def _advance(fit: JointFit, rounds: int, limit: int, stop: Callable[[], bool]) -> JointFit:
    """The fit at the round of greatest evidence, since new terms can do harm."""
    runs = fit.runs
    observations = fit.observation_count
    # Every feature must have room for two powers of every input.
    least = 2 * runs.dimension * len(fit.state.terms.spans) + limit // 3
    limit = max(min(limit, 3 * observations), least)
    if not np.isfinite(fit.deviance):
        fit.step()
        fit.step()
    stalls, best = 0, copy(fit)
    for _ in range(rounds):
        if stop() or fit.state.noise.is_round_off or stalls == 2:
            break
        before = fit.deviance
        fit.grow(limit)
        fit.step()
        fit.challenge_profile()
        fit.step()
        stalls = stalls + 1 if before - fit.deviance < _STALL * observations else 0
        best = min(copy(fit), best, key=lambda one: one.deviance)
    return best


def _conclude(fit: JointFit, start: Features, mean: Array, deviation: Array) -> JointModel:
    fit.step()
    expansion = fit.state.terms.expansion()
    description = start.description
    if fit.state.growth is not None:
        description = f"{description}, {expansion.describe()}"
    saturation = Saturation.where_trusted(fit.estimate, fit.misfits)
    kind = AffineProfile if fit.estimate.kernel.is_affine else JointProfile
    profile = kind.build(fit.estimate, fit.error_variances, mean, deviation)
    uncertainty = JointUncertainty.build(fit.posterior(), saturation, deviation, fit.runs.dimension)
    features = Features(expansion, start.eigenvalues, description)
    return JointModel(features, profile, uncertainty, fit.state, start, mean, deviation)


def _standardised(runs: Runs, mean: Array, deviation: Array) -> Runs:
    runs = runs.thinned(_MAX_RUNS)
    return replace(
        runs,
        values=(runs.values - mean) / deviation,
        gradients=runs.gradients / deviation[:, None],
        weights=runs.weights / runs.weights.mean(),
    )
