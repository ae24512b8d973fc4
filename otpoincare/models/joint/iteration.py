"""One joint fit in progress: steps in g, then updates of noise, priors and index sets."""

from dataclasses import dataclass, replace

import numpy as np

from otpoincare.core.arrays import Array, Mask
from otpoincare.core.runs import Runs
from otpoincare.models.joint.estimate import Estimate, FeatureValues
from otpoincare.models.joint.feature_prior import FeaturePrior
from otpoincare.models.joint.growth import grown_terms
from otpoincare.models.joint.laplace import Posterior
from otpoincare.models.joint.noise import Noise
from otpoincare.models.joint.profile_prior import ProfilePrior, growth_rates
from otpoincare.models.joint.unknowns import Terms
from otpoincare.numerics.levenberg_marquardt import DampingSearch
from otpoincare.poincare.tabulation import Tabulation

#: The eigenvalue ratios, from smooth to wiggly, among which f starts.
_STARTING_RATIOS = (0.03, 0.2, 0.5)
_SEARCH = DampingSearch(factor=30.0, least=1e-7, trials=6, negligible=1e-9)


@dataclass(frozen=True)
class JointState:
    """All that a joint fit has learnt. It can go on from here, on the same runs or on more.

    Attributes
    ----------
    terms, feature_prior, noise
    growth : (m, d) or None
        The inputs in which each feature may gain terms.
    profile_priors
        The one in use, then its rival of the other kind, stationary or tilted.
    """

    terms: Terms
    growth: Mask | None
    noise: Noise
    profile_priors: tuple[ProfilePrior, ...]
    feature_prior: FeaturePrior


class JointFit:
    """The iteration, on runs with standardised outputs and weights of mean 1."""

    def __init__(self, runs: Runs, state: JointState) -> None:
        self.runs = runs
        self.state = replace(state, noise=replace(state.noise, trust=1.0))
        #: Minus twice the log-evidence, before the last step.
        self.deviance = np.inf
        #: The variance of each output's error at a new point, by leaving one value out.
        self.error_variances: Array = state.noise.values
        #: The root mean square of such errors. It stays large if the fit meets every value.
        self.misfits: Array
        self.estimate: Estimate
        self._damping = 0.0
        self._counts = np.ones(len(state.terms))
        self._tabulate()

    @classmethod
    def begin(cls, runs: Runs, terms: Terms, growth: Mask | None, is_affine: bool) -> "JointFit":
        """The fit from these features, with the f and the noise that suit them best."""
        fits = []
        for ratio in (0.0,) if is_affine else _STARTING_RATIOS:
            prior = ProfilePrior(np.ones(runs.output_dimension), np.full(len(terms.spans), ratio))
            fit = cls(
                runs, JointState(terms, growth, Noise.initial(runs), (prior,), FeaturePrior())
            )
            fit.settle()
            fit.settle()
            fits.append(fit)
        fit = min(fits, key=lambda fit: fit.estimate.deviance)
        fit.challenge_profile()
        return fit

    @property
    def observation_count(self) -> int:
        runs = self.runs
        return runs.values.size + int(runs.known_entries.sum())

    def settle(self) -> None:
        """Fit the noise and the prior of f to the features as they are."""
        self._update(self.estimate, np.zeros(self.runs.output_dimension), 0.0)

    def posterior(self) -> Posterior:
        return Posterior.build(self.estimate, self._tabulation, self.state.terms)

    def step(self) -> None:
        """One Levenberg-Marquardt step, then new noise levels and priors."""
        posterior = self.posterior()
        self.deviance, self._counts = posterior.deviance(), posterior.counts()
        precisions = self.estimate.precisions.values
        leverages = posterior.value_variances(self._tabulation) * precisions
        self.misfits = np.sqrt(np.mean(1 / (precisions * np.maximum(1 - leverages, 1e-12)), axis=0))
        leverages = np.minimum(leverages, 0.999)
        terms, estimate = self._descend(posterior)
        feature_prior, prior_variances = self.state.feature_prior.updated(terms, self._counts)
        terms = replace(terms, variances=prior_variances)
        self.state = replace(self.state, terms=terms, feature_prior=feature_prior)
        self._update(estimate, leverages.sum(axis=0), self._counts.sum())
        spreads = 1 / (estimate.precisions.values * (1 - leverages))
        self.error_variances = np.exp(np.log(spreads).mean(axis=0))

    def grow(self, limit: int) -> None:
        """Add and drop terms, if they may change. This follows a step."""
        state = self.state
        if state.growth is not None:
            terms = grown_terms(
                state.terms, self._counts, state.feature_prior, self.estimate, state.growth, limit
            )
            self.state = replace(state, terms=terms)
            self._tabulate()

    def challenge_profile(self) -> None:
        """Let the stationary and the tilted prior of f compete on evidence."""
        current = self.state.profile_priors[0]
        if current.is_affine:
            return
        priors = {prior.tilts is None: prior for prior in self.state.profile_priors}
        tilted = replace(priors.get(False, current), tilts=growth_rates(self.estimate))
        best = current
        for prior in (tilted,) if current.tilts is None else (tilted, priors[True]):
            for _ in range(2):
                estimate = self._estimate(prior, self.estimate.features)
                if estimate.deviance < self.estimate.deviance:
                    best, self.estimate = prior, estimate
                prior = priors[prior.tilts is None] = prior.updated(estimate)
        self.state = replace(self.state, profile_priors=(best, priors[best.tilts is not None]))

    def _descend(self, posterior: Posterior) -> tuple[Terms, Estimate]:
        def descent(damping: float) -> tuple[tuple[Terms, Estimate], float]:
            terms = posterior.terms.moved(posterior.step(damping))
            features = FeatureValues.evaluate(self._tabulation, terms)
            estimate = replace(self.estimate, features=features)
            cost = estimate.cost + terms.cost() if estimate.is_in_range() else np.inf
            return (terms, estimate), cost

        step = _SEARCH.step(descent, self.estimate.cost + posterior.terms.cost(), self._damping)
        self._damping = step.damping if step else 0.0
        return step.point if step else (posterior.terms, self.estimate)

    def _update(self, estimate: Estimate, leverages: Array, freedom: float) -> None:
        current, *rivals = self.state.profile_priors
        noise = self.state.noise.updated(estimate, leverages, freedom + estimate.counts.sum())
        current = current.updated(estimate)
        self.state = replace(self.state, noise=noise, profile_priors=(current, *rivals))
        self.estimate = self._estimate(current, estimate.features)

    def _tabulate(self) -> None:
        self._tabulation = Tabulation.build(self.state.terms.basis, self.runs)
        features = FeatureValues.evaluate(self._tabulation, self.state.terms)
        self.estimate = self._estimate(self.state.profile_priors[0], features)

    def _estimate(self, prior: ProfilePrior, features: FeatureValues) -> Estimate:
        return prior.estimate(self.runs, features, self.state.noise.precisions(self.runs))
