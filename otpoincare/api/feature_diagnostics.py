"""The diagnostics that need no outputs, which both results inherit."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.analysis.certificate import error_bounds
from otpoincare.analysis.coverage import extrapolation
from otpoincare.analysis.dimensions import errors_by_dimension
from otpoincare.analysis.evidence import WEIGHING_SIZE, Evidence
from otpoincare.analysis.feature_graphs import dimension_graph, level_set_graph, spectrum_graph
from otpoincare.analysis.feature_law import feature_distribution
from otpoincare.analysis.formula import feature_formula, formula_variables
from otpoincare.analysis.gradient_moment import GradientMoment
from otpoincare.analysis.level_sets import sample_level_set
from otpoincare.analysis.shares import feature_shares
from otpoincare.analysis.spectrum import bootstrap_spectrum
from otpoincare.analysis.terms import Term, leading_terms
from otpoincare.api.arguments import check_type, checked_level, checked_position, drawn_seed
from otpoincare.api.functions import labelled_sample
from otpoincare.core.counts import checked_count
from otpoincare.data.points import read_points
from otpoincare.selection.study import Reduction

_SPECTRUM_COLUMNS = (
    "m",
    *("eigenvalue", "eigenvalue lower", "eigenvalue upper"),
    *("distance", "distance lower", "distance upper"),
)


class FeatureDiagnostics:
    """What the features are, and how far the runs support them."""

    _reduction: Reduction

    def computeSpectrum(
        self, level: float = 0.95, bootstrapSize: int = 200, executor: Executor | None = None
    ) -> ot.Sample:
        """Return the leading eigenvalues of E[∇u ∇uᵀ], with bootstrap intervals.

        The matrix is a mean over the law in standard coordinates, whatever the design and the
        class of the features. It comes from the runs' gradients and the metamodel, or from the
        metamodel alone after a fit to values. The name of the sample says which.

        Parameters
        ----------
        level : float
            Of the intervals, in (0, 1).
        bootstrapSize : int
            How many times the runs are resampled.
        executor : concurrent.futures.Executor, optional
            Shares out the resamples. It does not change the result.

        Returns
        -------
        ot.Sample
            A row for each m up to 20: m; the eigenvalue and its bounds; the mean distance from
            the active subspace of dimension m to that of a resample, and its bounds. A distance
            is the sine of the largest angle, so 1 means that the subspace is not determined.
        """
        level, size = checked_level(level), checked_count(bootstrapSize, "bootstrapSize", least=2)
        check_type(executor, Executor, "executor", "a concurrent.futures.Executor")
        evidence = self._evidence()
        spectrum = bootstrap_spectrum(GradientMoment.of(evidence), size, drawn_seed(), executor)
        table = labelled_sample(spectrum.table(level), _SPECTRUM_COLUMNS)
        table.setName(f"Spectrum from {evidence.source}")
        return table

    def computeErrorByDimension(self) -> ot.Sample:
        """Return m and the square root of the relative loss of m linear features, out of fold."""
        table = errors_by_dimension(self._evidence())
        return labelled_sample(table[:, :2], ("m", "root linear loss"))

    def computeErrorBound(self) -> ot.Point:
        """Return, for each output and in its units, a bound on the RMS of u − E[u | g(X)].

        That is the error of the best profile on these features, so the error of the fitted
        profile comes on top. The bound is √(C J): the constant C is proved, and J is estimated
        under the law. Where no run has some derivative, it is at least the metamodel's error.

        Raises
        ------
        ValueError
            With the reason, unless the features are linear and the given law has a known C.
        """
        return ot.Point(error_bounds(self._evidence()).tolist())

    def getLeadingTerms(self, featureIndex: int | str = 0, count: int = 10) -> list[Term]:
        """Return the largest terms of one feature, by input name.

        Features without terms, such as flows, give each input's share of E‖∇g‖² instead.
        """
        count = checked_count(count, "count")
        return leading_terms(self._reduction, self._feature(featureIndex))[:count]

    def getFormula(self, featureIndex: int | str = 0, count: int | None = None) -> str:
        """Return one polynomial feature, or its `count` leading terms, in the physical inputs.

        ``ot.SymbolicFunction(result.getFormulaVariables(), [formula])`` evaluates it. OpenTURNS
        keeps six digits when it differentiates a formula: take gradients from `getFeatureMap`.

        Raises
        ------
        ValueError
            If the feature, or the standard coordinate of one of its inputs, has no closed form.
        """
        count = None if count is None else checked_count(count, "count")
        return feature_formula(self._reduction, self._feature(featureIndex), count)

    def getFormulaVariables(self) -> ot.Description:
        """Return the inputs' names in formulas: their own if OpenTURNS can read it, else x<i>."""
        return ot.Description(formula_variables(self._reduction.campaign.input_names))

    def computeFeatureDistribution(self, size: int = 10_000) -> ot.Distribution:
        """Return the law of Z = g(X), smoothed from `size` draws of X.

        If no distribution was given, the runs stand for the draws.
        """
        return feature_distribution(self._reduction, checked_count(size, "size", least=2))

    def sampleLevelSet(self, z: Any, size: int) -> ot.Sample:
        """Return `size` inputs x with g(x) = z, drawn from the law of X given g(X) = z.

        They lie on the level set and in the support of `getDistribution`. Their law is that of a
        short Metropolis walk from a close start, so it is approximate far in the tails of Z.
        """
        reduction, size = self._reduction, checked_count(size, "size")
        levels = read_points(z, reduction.feature_names, "z")
        if len(levels) != 1:
            raise ValueError(f"z must be one value of the features, got {len(levels)}.")
        points = sample_level_set(
            reduction.feature_map, reduction.distribution, levels[0], size, drawn_seed()
        )
        return labelled_sample(points, reduction.campaign.input_names)

    def computeRemoteness(self, X: Any) -> ot.Sample:
        """Return how far each point is from the runs, in the inputs and in the features.

        1 is as far as the most isolated run is from the others or, with at least 20 runs for each
        feature, the end of a feature's range. A point that leaves the support of the given law, or
        moves an input that the runs hold constant, gets infinity.
        """
        points = self._reduction.campaign.read_points(X, "X")
        return labelled_sample(extrapolation(self._reduction, points), ("inputs", "features"))

    def isOutside(self, X: Any) -> list[bool]:
        """Return, for each point, whether either figure of `computeRemoteness` exceeds 1."""
        return (np.max(self.computeRemoteness(X), axis=1) > 1).tolist()

    def drawSpectrum(
        self, level: float = 0.95, bootstrapSize: int = 200, executor: Executor | None = None
    ) -> ot.GridLayout:
        """Draw the eigenvalues and subspace distances of `computeSpectrum`, with intervals."""
        table = self.computeSpectrum(level, bootstrapSize, executor)
        layout = spectrum_graph(np.array(table), level)
        layout.setTitle(table.getName())
        return layout

    def drawErrorByDimension(self) -> ot.Graph:
        """Draw `computeErrorByDimension`, with the root of these features' own loss."""
        reduction = self._reduction
        table, loss = errors_by_dimension(self._evidence()), np.sqrt(reduction.loss)
        return dimension_graph(table, reduction.dimension, loss, "√loss of this result")

    def drawLevelSets(
        self,
        first: int | str | None = None,
        second: int | str | None = None,
        featureIndex: int | str = 0,
    ) -> ot.Graph:
        """Draw one feature over two inputs, with the others at their medians over the runs.

        Inputs are given by index or name. By default they are those that move the feature most.
        """
        names, feature = self._reduction.campaign.input_names, self._feature(featureIndex)
        asked = {"first": first, "second": second}
        given = [None if v is None else checked_position(v, names, k) for k, v in asked.items()]
        if given[0] == given[1] is not None:
            raise ValueError(f"first and second must be two inputs, got {first!r} and {second!r}.")
        order = np.argsort(-feature_shares(self._reduction)[feature], kind="stable").tolist()
        spare = (index for index in order if index not in given)
        inputs = [next(spare, None) if index is None else index for index in given]
        return level_set_graph(self._reduction, feature, [i for i in inputs if i is not None])

    def _evidence(self) -> Evidence:
        return Evidence(self._reduction, None, WEIGHING_SIZE)

    def _feature(self, index: Any) -> int:
        return checked_position(index, self._reduction.feature_names, "featureIndex")
