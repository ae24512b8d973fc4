"""Which inputs matter."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import openturns as ot

from otpoincare.analysis.copulas import AtomBlock, Block, GeneralBlock, copula_blocks
from otpoincare.analysis.dependence import normal_shape
from otpoincare.analysis.index_graphs import Series, index_graph
from otpoincare.analysis.latent_scores import LatentBlock
from otpoincare.analysis.replicates import Estimate, Quantiles, Shares, default_size, design_size
from otpoincare.analysis.shapley import shapley_effects
from otpoincare.analysis.sobol import SobolAnalysis
from otpoincare.api.arguments import checked_position
from otpoincare.api.derivative_sensitivity import DerivativeSensitivity
from otpoincare.core.arrays import Array
from otpoincare.core.counts import checked_count

#: A group of k inputs costs 2^k evaluations for each point of the design.
LARGEST_GROUP = 6
#: Points times inputs. The outputs of a design this large take 2 GB for each output.
LARGEST_DESIGN = 2**28
#: The default size where each conditional draw is a search or a walk.
_GENERAL_COPULA_SIZE = 2**13


class PoincareSensitivity(DerivativeSensitivity):
    """Sensitivity indices of the original inputs.

    Sobol' indices and Shapley effects are those of the metamodel under the law of the inputs. They
    are computed when first asked for, and their intervals hold the error of that integration, not
    the metamodel's own. DGSM, upper bounds and activity scores are means over the law too. They
    come from the runs' gradients and the metamodel, or from the metamodel alone after a fit to
    values. An output that is constant but for round-off has no indices.

    Inputs, and the output `marginalIndex`, are given by index or by name.

    Parameters
    ----------
    result : PoincareResult or PoincareFeatureResult
        The latter has no outputs, so it gives only DGSM and activity scores.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b", "c"], ["3 * a + 4 * b"])
    >>> algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(3), 20)
    >>> algo.run()
    >>> sensitivity = otp.PoincareSensitivity(algo.getResult())
    >>> round(sensitivity.getSobolTotalIndex("b"), 2)
    0.64
    >>> [round(measure, 3) for measure in sensitivity.getDGSM()]
    [9.0, 16.0, 0.0]
    >>> print(sensitivity.getFixableInputs())
    [c]
    """

    _size: int | None = None

    def setSampleSize(self, size: int | None) -> None:
        """Set the number of points N of the design, which is rounded up to a power of two.

        Sobol' indices take N (d + 2) evaluations of the metamodel, those of second order N d more,
        and Shapley effects N (d + 1). None restores the default, about a million evaluations.
        """
        if size is not None:
            size = design_size(checked_count(size, "size"))
            largest = LARGEST_DESIGN // self._campaign.runs.dimension
            if size > largest:
                raise ValueError(f"size must be at most {largest:,}, got {size:,} once rounded.")
        self._size = size
        for cached in ("_sobol", "_shapley"):
            vars(self).pop(cached, None)

    def getSampleSize(self) -> int:
        """Return the number of points of the design."""
        if self._size:
            return self._size
        size = default_size(self._campaign.runs.dimension)
        is_slow = self._dependence and any(
            isinstance(b, GeneralBlock | AtomBlock | LatentBlock) for b in self._blocks
        )
        return min(size, _GENERAL_COPULA_SIZE) if is_slow else size

    def getSobolIndex(self, variable: Any, marginalIndex: int | str = 0) -> float:
        """Return the first-order index of an input, or the interaction index of a list of them."""
        group, output = self._group(variable), self._varying_output(marginalIndex)
        if len(group) > 2:
            return float(self._sobol.interaction(group)[0].of(output).mean)
        shares = self._sobol.first_order if len(group) == 1 else self._sobol.second_order
        return float(shares.of(output).mean[group])

    def getSobolTotalIndex(self, variable: Any, marginalIndex: int | str = 0) -> float:
        """Return the share of the variance in the terms that hold an input, or all of a list."""
        group, output = self._group(variable), self._varying_output(marginalIndex)
        if len(group) > 1:
            return float(self._sobol.interaction(group)[1].of(output).mean)
        return float(self._sobol.total_order.of(output).mean[group])

    def getFirstOrderIndices(self, marginalIndex: int | str = 0) -> ot.Point:
        """Return the first-order Sobol' index of each input."""
        return self._described(self._first(marginalIndex).mean)

    def getTotalOrderIndices(self, marginalIndex: int | str = 0) -> ot.Point:
        """Return the total Sobol' index of each input."""
        return self._described(self._total(marginalIndex).mean)

    def getSecondOrderIndices(self, marginalIndex: int | str = 0) -> ot.SymmetricMatrix:
        """Return the interaction index of each pair of inputs."""
        return ot.SymmetricMatrix(self._second(marginalIndex).mean.tolist())

    def getFirstOrderIndicesInterval(self, marginalIndex: int | str = 0) -> ot.Interval:
        """Return confidence intervals on the metamodel's first-order indices."""
        return ot.Interval(*self._first(marginalIndex).interval(self._level))

    def getTotalOrderIndicesInterval(self, marginalIndex: int | str = 0) -> ot.Interval:
        """Return confidence intervals on the metamodel's total indices."""
        return ot.Interval(*self._total(marginalIndex).interval(self._level))

    def getSecondOrderIndicesInterval(
        self, marginalIndex: int | str = 0
    ) -> tuple[ot.SymmetricMatrix, ot.SymmetricMatrix]:
        """Return the lower and the upper confidence ends of the second-order indices."""
        lower, upper = self._second(marginalIndex).interval(self._level)
        return ot.SymmetricMatrix(lower.tolist()), ot.SymmetricMatrix(upper.tolist())

    def getAggregatedFirstOrderIndices(self) -> ot.Point:
        """Return the first-order indices averaged over the outputs, weighted by their variances."""
        return self._described(self._aggregated(self._sobol.first_order))

    def getAggregatedTotalOrderIndices(self) -> ot.Point:
        """Return the total indices averaged over the outputs, weighted by their variances."""
        return self._described(self._aggregated(self._sobol.total_order))

    def getShapleyEffects(self, marginalIndex: int | str = 0) -> ot.Point:
        """Return each input's share of the variance, dependence included. The shares sum to 1.

        If no distribution was given and the runs are clearly dependent, the dependence is taken
        to be the normal copula that fits them.
        """
        return self._described(self._effects(marginalIndex).mean)

    def getShapleyEffectsInterval(self, marginalIndex: int | str = 0) -> ot.Interval:
        """Return confidence intervals on the metamodel's Shapley effects."""
        return ot.Interval(*self._effects(marginalIndex).interval(self._level))

    def drawSobolIndices(self, marginalIndex: int | str = 0) -> ot.Graph:
        """Draw the leading indices with their intervals, and the upper bounds."""
        bars = [
            self._series("Total", self._total(marginalIndex)),
            self._series("First order", self._first(marginalIndex)),
        ]
        bounds = self._bounds(marginalIndex).value
        title = self._title("Sobol' indices", marginalIndex)
        return index_graph(title, self._campaign.input_names, bars, bounds)

    def drawShapleyEffects(self, marginalIndex: int | str = 0) -> ot.Graph:
        """Draw the leading Shapley effects with their intervals."""
        bars = [self._series("Shapley effect", self._effects(marginalIndex))]
        title = self._title("Shapley effects", marginalIndex)
        return index_graph(title, self._campaign.input_names, bars)

    @cached_property
    def _quantiles(self) -> Quantiles:
        return Quantiles.of(self._reduction.distribution)

    @cached_property
    def _blocks(self) -> list[Block]:
        is_guessed = self._dependence and not self._reduction.is_distribution_given
        shape = normal_shape(self._campaign.runs) if is_guessed else None
        return copula_blocks(self._reduction.distribution, shape)

    @cached_property
    def _sobol(self) -> SobolAnalysis:
        function = self._metamodel_result("Sobol' indices need a metamodel")._metamodel.values
        self._check_independence("Sobol' indices")
        return SobolAnalysis(function, self._quantiles, self.getSampleSize(), self._seed)

    @cached_property
    def _shapley(self) -> Shares:
        function = self._metamodel_result("Shapley effects need a metamodel")._metamodel.values
        blocks, size = self._blocks, self.getSampleSize()
        return shapley_effects(function, self._quantiles, blocks, size, self._seed)

    def _first(self, key: int | str) -> Estimate:
        output = self._varying_output(key)
        return self._sobol.first_order.of(output)

    def _total(self, key: int | str) -> Estimate:
        output = self._varying_output(key)
        return self._sobol.total_order.of(output)

    def _second(self, key: int | str) -> Estimate:
        output = self._varying_output(key)
        return self._sobol.second_order.of(output)

    def _effects(self, key: int | str) -> Estimate:
        output = self._varying_output(key)
        return self._shapley.of(output)

    def _aggregated(self, shares: Shares) -> Array:
        """Round-off on a large constant could outweigh the variance of a small output."""
        outputs = self._varying_outputs()
        return Shares(shares.parts[:, outputs], shares.variances[:, outputs]).of(None).mean

    def _group(self, variable: Any) -> tuple[int, ...]:
        is_list = isinstance(variable, Iterable | ot.Indices | ot.Description)
        keys = list(variable) if is_list and not isinstance(variable, str) else [variable]
        group = tuple(checked_position(key, self._campaign.input_names, "variable") for key in keys)
        if not 0 < len(group) <= LARGEST_GROUP or len(set(group)) < len(group):
            raise ValueError(
                f"variable must list from 1 to {LARGEST_GROUP} different inputs, got {keys!r}."
            )
        return group

    def _series(self, legend: str, estimate: Estimate) -> Series:
        return Series(legend, estimate.mean, *estimate.interval(self._level))
