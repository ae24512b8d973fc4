"""The part of a sensitivity analysis that rests on derivatives."""

from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.analysis.constants import poincare_constant
from otpoincare.analysis.dependence import dependent_pair
from otpoincare.analysis.derivatives import Derivatives, TotalIndexBounds
from otpoincare.analysis.flat_outputs import flat_outputs
from otpoincare.analysis.gradient_moment import activity_scores
from otpoincare.analysis.index_graphs import Series, index_graph
from otpoincare.analysis.labels import graph_label
from otpoincare.api.arguments import checked_level, checked_position, drawn_seed
from otpoincare.api.feature_result import PoincareFeatureResult
from otpoincare.api.result import PoincareResult
from otpoincare.core.arrays import Array, Mask
from otpoincare.core.counts import checked_count
from otpoincare.data.round_off import round_off_sized


def computePoincareConstant(distribution: ot.Distribution) -> float:
    """Return the least C such that Var h(X) ≤ C E[h'(X)²] for every smooth h.

    It is a closed form where one is known, and else comes from a Neumann eigenproblem.

    Parameters
    ----------
    distribution : ot.Distribution
        The law of X, of dimension 1.

    Returns
    -------
    constant : float
        Infinite for a tail that is heavier than exponential, a gap in the support, or atoms.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> round(otp.computePoincareConstant(ot.TruncatedNormal(0.0, 1.0, -1.0, 1.0)), 6)
    0.333333
    >>> otp.computePoincareConstant(ot.LogNormal())
    inf
    """
    if not isinstance(distribution, ot.Distribution | ot.DistributionImplementation):
        raise TypeError(
            f"distribution must be an ot.Distribution, got {type(distribution).__name__}."
        )
    if distribution.getDimension() != 1:
        raise ValueError(
            f"distribution must have dimension 1, got {distribution.getDimension()}. "
            "Pass each getMarginal(i) in turn."
        )
    return poincare_constant(distribution.getMarginal(0))


class DerivativeSensitivity:
    """Means over the law, from the runs' gradients and from the metamodel."""

    def __init__(self, result: PoincareFeatureResult) -> None:
        if not isinstance(result, PoincareFeatureResult):
            raise TypeError(
                "result must be a PoincareResult or a PoincareFeatureResult, from getResult(); "
                f"got {type(result).__name__}."
            )
        self._result = result
        self._reduction = result._reduction
        self._campaign = result._reduction.campaign
        self._level = 0.95
        # Drawn once, so that no answer depends on the questions asked before it.
        self._seed = drawn_seed()

    def __repr__(self) -> str:
        source = self._derivatives.evidence.source
        return f"{type(self).__name__}, with DGSM, bounds and activity scores from {source}"

    def setConfidenceLevel(self, level: float) -> None:
        """Set the level of all the intervals. It is 0.95 by default."""
        self._level = checked_level(level)

    def getConfidenceLevel(self) -> float:
        """Return the level of the intervals."""
        return self._level

    def getDGSM(self, marginalIndex: int | str = 0) -> ot.Point:
        """Return the mean square of each derivative under the law, in physical units.

        The runs' derivatives and the metamodel's are weighed by their precisions. A derivative
        that no run has is the metamodel's, or NaN if there is none.
        """
        return self._described(self._derivatives.dgsm(self._output(marginalIndex)).value)

    def getDGSMInterval(self, marginalIndex: int | str = 0) -> ot.Interval:
        """Return intervals on the DGSM, with the errors of the runs' mean and of the metamodel."""
        dgsm = self._derivatives.dgsm(self._output(marginalIndex))
        return ot.Interval(*dgsm.interval(self._level))

    def getTotalIndexUpperBounds(self, marginalIndex: int | str = 0) -> ot.Point:
        """Return Cᵢ DGSMᵢ / Var u, which bounds the total Sobol' index of each input.

        Cᵢ is the marginal's Poincaré constant. A marginal with a heavy tail has none and is bounded
        in its normal coordinate; one with a gap or atoms has an infinite bound. No bound is below
        that of the metamodel itself, which may have found a jump in the values. Both means are
        estimates: see :meth:`getTotalIndexUpperBoundsInterval`.
        """
        return self._described(self._bounds(marginalIndex).value)

    def getTotalIndexUpperBoundsInterval(self, marginalIndex: int | str = 0) -> ot.Interval:
        """Return intervals on the bounds, whose upper ends allow for the metamodel's error."""
        return ot.Interval(*self._bounds(marginalIndex).interval(self._level))

    def getActivityScores(self, marginalIndex: int | str = 0, m: int | None = None) -> ot.Point:
        """Return Σⱼ λⱼ wᵢⱼ² over the m leading eigenpairs of E[∇u ∇uᵀ], in standard coordinates.

        By default m is the number of features. From the number of inputs on, the scores are the
        DGSM in standard coordinates.
        """
        m = self._reduction.dimension if m is None else checked_count(m, "m")
        evidence, output = self._derivatives.evidence, self._output(marginalIndex)
        return self._described(activity_scores(evidence, output, m))

    def getFixableInputs(self, threshold: float = 0.01) -> ot.Description:
        """Return the names of the inputs that can be fixed together, the least active first.

        For every output, the upper confidence ends of their bounds sum to at most `threshold`,
        which thus bounds the share of the variance that involves any of them. What the metamodel
        does not explain may be a jump in any input, so its error counts against the threshold too.
        """
        if not isinstance(threshold, Real) or not 0 <= threshold < 1:
            raise ValueError(f"threshold must be a share from 0 to below 1, got {threshold!r}.")
        self._check_bounds()
        bounds = [self._bounds(output) for output in self._varying_outputs()]
        ends = np.max([one.interval(self._level)[1] for one in bounds], axis=0)
        order = np.argsort(ends, kind="stable")
        totals = np.max([one.running_totals(order, self._level) for one in bounds], axis=0)
        fixable = order[totals <= threshold]
        return ot.Description([self._campaign.input_names[index] for index in fixable])

    def drawTotalIndexUpperBounds(self, marginalIndex: int | str = 0) -> ot.Graph:
        """Draw the largest upper bounds, cut at 1, with their intervals."""
        bounds = self._bounds(marginalIndex)
        bars = Series("Poincaré bound", bounds.value, *bounds.interval(self._level))
        title = self._title("Bounds on the total indices", marginalIndex)
        title += f"\nfrom {self._derivatives.evidence.source}"
        return index_graph(title, self._campaign.input_names, [bars])

    @cached_property
    def _derivatives(self) -> Derivatives:
        return Derivatives(self._result._evidence(), self._seed)

    def _bounds(self, key: int | str) -> TotalIndexBounds:
        result, output = self._check_bounds(), self._varying_output(key)
        return self._derivatives.bounds(output, result.getRelativeError()[output])

    @cached_property
    def _is_flat(self) -> Mask:
        is_flat = round_off_sized(self._campaign.runs.values)
        # Only an output under suspicion makes a validation that was put off worth its time.
        if is_flat.any() and isinstance(self._result, PoincareResult):
            return flat_outputs(self._result._study)
        return np.zeros_like(is_flat)

    def _varying_output(self, key: Any) -> int:
        output = self._output(key)
        if self._is_flat[output]:
            values = self._campaign.runs.values[:, output]
            spread = np.ptp(values)
            raise ValueError(
                f"The output {self._campaign.output_names[output]} has no indices: it is constant "
                f"at {np.median(values):g}"
                + (f", but for a round-off of {spread:.2g}." if spread else " on all the runs.")
            )
        return output

    def _varying_outputs(self) -> list[int]:
        """Those that have indices. If none has, the first is refused with the reason."""
        return np.flatnonzero(~self._is_flat).tolist() or [self._varying_output(0)]

    @cached_property
    def _dependence(self) -> str | None:
        """Why the inputs cannot be taken as independent, if they cannot."""
        if self._reduction.is_distribution_given:
            is_independent = self._reduction.distribution.hasIndependentCopula()
            return None if is_independent else "the distribution has a dependent copula"
        if pair := dependent_pair(self._campaign.runs):
            first, second = (self._campaign.input_names[index] for index in pair)
            return f"{first} and {second} are clearly dependent in inputSample"
        return None

    def _check_independence(self, subject: str) -> None:
        if self._dependence:
            raise ValueError(
                f"{subject} assume independent inputs, but {self._dependence}. "
                "Use getShapleyEffects(), which allows for dependence."
            )

    def _check_bounds(self) -> PoincareResult:
        result = self._metamodel_result("Bounds on total indices need the variance of the output")
        self._check_independence("Bounds on total indices")
        return result

    def _metamodel_result(self, need: str) -> PoincareResult:
        if not isinstance(self._result, PoincareResult):
            raise ValueError(
                f"{need}, which a PoincareFeatureResult lacks. Fit a PoincareAlgorithm, or use "
                "getDGSM() or getActivityScores()."
            )
        return self._result

    def _output(self, key: Any) -> int:
        return checked_position(key, self._campaign.output_names, "marginalIndex")

    def _title(self, subject: str, output: int | str) -> str:
        return f"{subject} of {graph_label(self._campaign.output_names[self._output(output)])}"

    def _described(self, values: Array) -> ot.Point:
        # No constructor takes the values in both OpenTURNS 1.27 and 1.28.
        point = ot.PointWithDescription(len(values))
        point[:] = values.tolist()
        point.setDescription(list(self._campaign.input_names))
        return point
