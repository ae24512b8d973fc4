"""Kriging, on values alone or on values and slopes."""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from otpoincare.core.profile import FittedProfile
from otpoincare.profiles.kernel.kernel_fit import complete_fit
from otpoincare.profiles.kernel.kernels import Gaussian, InverseMultiquadric, Kernel, Matern
from otpoincare.profiles.kernel.likelihood import Family, Trial, noise_shapes
from otpoincare.profiles.kernel.newton import descend
from otpoincare.profiles.kernel.warping import POWER, WarpedFit, warp
from otpoincare.profiles.observations import Observations
from otpoincare.profiles.outputs import OutputwiseProfile

_ROUGH = Matern(2)
_KERNELS: tuple[Kernel, ...] = (_ROUGH, InverseMultiquadric(), Gaussian())
#: Observations in the small and the large sample, and the runs that each keeps at least.
_SMALL_SIZES, _SMALL_RUNS = (200, 500), 30
_LARGE_SIZE, _LARGE_RUNS = 1800, (60, 150)
#: The lengths of the features are poorly tuned on less than this share of the slopes' directions.
_DIRECTION_SHARE = 2 / 3
#: A skew under which a warp gains little and slows the search.
_MILD_SKEW = 0.5
_COST = attrgetter("cost")


@dataclass(frozen=True, kw_only=True)
class KrigingProfile(OutputwiseProfile):
    """A Gaussian process on the features, with a length for each and fitted noise.

    The kernel is the likeliest of Gaussian, inverse multiquadric and Matérn 5/2. With gradients, a
    skewed output is straightened first.

    Parameters
    ----------
    useGradients : bool, optional
        False fits the values alone. Otherwise the gradients are used too, with a noise level of
        their own, so that poor gradients count for little.

    Examples
    --------
    >>> KrigingProfile()
    KrigingProfile(useGradients=None)
    """

    def _fit_output(self, data: Observations) -> FittedProfile:
        best = _tune(Family.suited_to(data, self._may_warp(data)), data)
        variances = np.exp(best.parameters[best.family.noises])
        warped, _ = warp(data, best.curvature)
        fit = complete_fit(
            "kriging", best.posterior, warped, lambda runs: noise_shapes(runs) @ variances
        )
        curvature = best.curvature / data.deviation
        return WarpedFit(fit, data.mean, curvature, POWER) if curvature else fit

    def _may_warp(self, data: Observations) -> bool:
        # Values alone stay unwarped, so that their fit is one of OpenTURNS' own.
        return bool(data.slopes.size)


@dataclass(frozen=True, kw_only=True)
class WarpedKrigingProfile(KrigingProfile):
    """Kriging that straightens a skewed output even without gradients."""

    def _may_warp(self, data: Observations) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class SlopeKrigingProfile(KrigingProfile):
    """Kriging of the slopes alone, which gives a function up to a constant."""

    def _fit_output(self, data: Observations) -> FittedProfile:
        return super()._fit_output(replace(data, has_values=False))


def _tune(family: Family, data: Observations) -> Trial:
    """Many steps with each kernel on a small sample, then a few with the best on a large one."""
    sample = data.thinned(int(np.clip(data.size // 3, *_SMALL_SIZES)), _SMALL_RUNS)
    trials = [_rough_fit(family, sample, kernel) for kernel in _KERNELS]
    if sample.size < data.size:
        trials = [_on_large_sample(trial, data) for trial in trials]
    trials.sort(key=_COST)
    # Until it is polished, a smooth kernel pays more than the rough one for a noise set too low.
    rivals = 2 if trials[0].kernel == _ROUGH and sample.size < data.size else 1
    return min(map(_polish, trials[:rivals]), key=_COST)


def _rough_fit(family: Family, sample: Observations, kernel: Kernel) -> Trial:
    # The likelihood has a false optimum where all is noise, so scan the overall length first.
    starts = family.start + np.outer([-2, 0, 2, 4], np.eye(len(family.start))[0])
    trials = (Trial(family, sample, kernel, start) for start in starts)
    trial = descend(min(trials, key=_COST), 10)
    return trial.unwarped() if abs(trial.parameters[-1]) < _MILD_SKEW else trial


def _on_large_sample(trial: Trial, data: Observations) -> Trial:
    runs = np.clip(_LARGE_SIZE / (1 + _DIRECTION_SHARE * len(data.slopes)), *_LARGE_RUNS)
    return replace(trial, data=data.thinned(_LARGE_SIZE, int(runs)))


def _polish(trial: Trial) -> Trial:
    """A few more steps: more of them where they are cheap."""
    return descend(trial, int(np.clip(3000 // trial.data.size, 3, 8)))
