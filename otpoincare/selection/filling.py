"""Whether the runs fill the law of the inputs, and how little is known where they do not.

Held-out runs only test a model where the runs are. On a grid or along a path, every candidate can
be exact on all of them and wrong everywhere else, and agree with the others.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from otpoincare.core.arrays import Array
from otpoincare.core.runs import ReducedRuns, Runs, weighted_moments
from otpoincare.core.uncertainty import ProfileUncertainty, Uncertainty
from otpoincare.data.names import listing
from otpoincare.features.linear import AllInputs
from otpoincare.profiles.kernel.kernel_fit import exact_fit
from otpoincare.profiles.kernel.kernels import Matern
from otpoincare.profiles.kernel.posterior import Posterior, Prior
from otpoincare.profiles.observations import observe
from otpoincare.profiles.outputs import ProfileStack

#: A hole counts if half as many random runs would leave it less often than this.
_CHANCE = 1e-3
#: Nor does one count that holds less than this share of an input's law.
_LEAST_HOLE = 0.05
#: So many runs at one value of a continuous input are no accident.
_LEAST_PIVOT = 3
#: The runs and the probes that the joint test looks at, and its number of random designs.
_TESTED_RUNS, _TESTED_PROBES, _RANDOM_DESIGNS = 200, 500, 8
#: With more inputs, that test has no power.
_TESTED_INPUTS = 100
_MOST_RUNS = 5_000
#: A design may leave this share of a smooth function's variance, and so many times a random one's.
_HARMLESS_VARIANCE, _EXCESS = 0.005, 1.5
_FLAT_SHARE = 0.1
_SCEPTIC_RUNS, _SCEPTIC_SIZE = 1_000, 1_500
_ADVICE = (
    "The reported error and the intervals are widened for what the runs cannot show. Add runs "
    "drawn from the law of the inputs"
)


def design_notes(
    points: Array, probes: Array, names: Sequence[str], is_law_given: bool
) -> list[str]:
    """A sentence on why the runs do not fill the law, or nothing if they do."""
    # Repeats of a run tell nothing of where the runs are. A stride could keep step with a grid.
    points = np.unique(
        points[np.random.default_rng(0).permutation(len(points))[:_MOST_RUNS]], axis=0
    )
    causes: dict[str, list[str]] = {}
    chance = _CHANCE / len(names)
    for name, column, law in zip(names, points.T, probes.T, strict=True):
        if cause := _marginal_cause(column, law, chance, is_law_given):
            causes.setdefault(cause, []).append(name)
    found = [cause.format(listing(inputs)) for cause, inputs in causes.items()]
    is_testable = is_law_given and len(names) <= _TESTED_INPUTS
    if not found and is_testable and _leaves_combinations(points, probes):
        found = ["they leave out combinations of inputs that the law allows"]
    if not found:
        return []
    ending = "." if is_law_given else ", or give that law if the inputs are discrete."
    return [f"The runs do not fill the law of the inputs: {'; '.join(found)}. {_ADVICE}{ending}"]


def sceptical_uncertainty(runs: Runs, probes: Array) -> Uncertainty:
    """That of a rough process on all the inputs, whose lengths cannot outgrow the law.

    A fitted kriging would learn from such runs that what they never vary does not matter.
    """
    # One run at each point, or the process would grow to take in the noise between repeats.
    runs = runs.take(runs.distinct_rows(np.ones(len(runs), bool), _SCEPTIC_RUNS))
    dimension = runs.dimension
    longest, parts = _spreads(probes) * dimension**0.5, []
    for output in range(runs.output_dimension):
        data = observe(_on_all_inputs(runs.of_output(output)), 0, use_slopes=True)
        data = data.thinned(_SCEPTIC_SIZE, _SCEPTIC_RUNS // 4)
        priors = [
            Prior(Matern(2), share * longest / data.spread, np.full(data.size, noise))
            for share, noise in product((1.0, 0.5, 0.25), (1e-8, 1e-3))
        ]
        likeliest = min((Posterior(data, prior) for prior in priors), key=lambda one: one.deviance)
        parts.append(exact_fit("kriging", likeliest))
    return ProfileUncertainty(AllInputs.identity(dimension), ProfileStack(tuple(parts)), dimension)


def _on_all_inputs(runs: Runs) -> ReducedRuns:
    """With the derivatives that all the gradients hold, so that one frame serves every run."""
    is_common = runs.known_of(0)[runs.has_gradient].all(axis=0)
    frames = np.broadcast_to(np.diag(1.0 * is_common), (len(runs), runs.dimension, runs.dimension))
    slopes = runs.gradients * is_common
    return ReducedRuns(runs.points, runs.values, frames, slopes, runs.has_gradient, runs.weights)


def _marginal_cause(column: Array, law: Array, chance: float, is_law_given: bool) -> str:
    """Why the runs leave a hole in one input's law, with a place for its name; or nothing."""
    (levels, counts), law = np.unique(column, return_counts=True), np.sort(law)
    # Only what lies strictly between two runs is missed, so a discrete input's own levels are not.
    slack = 1e-9 * (1 + np.abs(levels))
    below, up_to = (np.searchsorted(law, levels + side * slack) / len(law) for side in (-1, 1))
    holes = np.append(below, 1.0) - np.append(0.0, up_to)
    is_pivot = (counts >= max(len(column) / 2, _LEAST_PIVOT)) & (up_to - below < _LEAST_HOLE)
    if is_pivot.any() and len(levels) > 2:
        return "most of them share one value of {}, as when one input moves at a time"
    hole, half = max(holes.max(), holes[0] + holes[-1]), len(column) / 2
    if hole < _LEAST_HOLE or (half + 1) * (1 - hole) ** max(half - 1, 1) > chance:
        return ""
    if len(levels) == 1:
        return "they hold {} constant"
    if len(levels) <= half:
        return "they keep to a few levels of {}, as on a grid"
    # An inferred law says too little of its own shape for any other hole to count.
    return "they miss much of the range of {} (check the units)" if is_law_given else ""


def _leaves_combinations(points: Array, probes: Array) -> bool:
    """Whether they tell less of a smooth function than half as many random ones, or are flat."""
    scales = _spreads(probes) * np.sqrt(2 * probes.shape[1])
    points = points[:: 1 + (len(points) - 1) // _TESTED_RUNS] / scales
    tested, half = probes[:_TESTED_PROBES] / scales, len(points) // 2
    drawn = probes[_TESTED_PROBES:][: _RANDOM_DESIGNS * half] / scales
    usual = np.mean([_variance_left(one, tested) for one in np.split(drawn, _RANDOM_DESIGNS)])
    is_sparse = _variance_left(points, tested) > _EXCESS * usual + _HARMLESS_VARIANCE
    return bool(is_sparse) or _is_flat(points, tested)


def _is_flat(points: Array, probes: Array) -> bool:
    """Whether the runs barely move in some direction in which the law does."""
    size, dimension = points.shape
    if size < 2 * dimension + 2:
        return False
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(probes.T)))
    is_free = variances > 1e-10 * variances.max()
    whitened = (points - points.mean(axis=0)) @ (axes[:, is_free] / np.sqrt(variances[is_free]))
    least = np.linalg.svd(whitened, compute_uv=False).min(initial=np.inf) / np.sqrt(size)
    # Random runs have a deviation of about 1 − √(d/n) in their thinnest direction.
    return bool(least < _FLAT_SHARE * (1 - np.sqrt(dimension / size)))


def _variance_left(design: Array, points: Array) -> float:
    """The mean variance of a Gaussian process of unit length, given its values on the design."""
    kernels = np.exp(-cdist(design, np.vstack([design, points]), "sqeuclidean") / 2)
    factor = cholesky(kernels[:, : len(design)] + 1e-6 * np.eye(len(design)), lower=True)
    explained = solve_triangular(factor, kernels[:, len(design) :], lower=True)
    return float(1 - np.sum(explained**2) / len(points))


def _spreads(probes: Array) -> Array:
    return weighted_moments(probes, np.ones(len(probes)))[1]
