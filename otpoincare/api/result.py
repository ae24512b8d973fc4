"""The result of a metamodel fit."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import openturns as ot

from otpoincare.analysis.dimensions import errors_by_dimension
from otpoincare.analysis.evidence import Evidence
from otpoincare.analysis.feature_graphs import dimension_graph
from otpoincare.analysis.profile_graphs import profile_graph, validation_graph
from otpoincare.analysis.summary import Summary, study_summary
from otpoincare.api.arguments import checked_level, checked_position, drawn_seed
from otpoincare.api.feature_result import PoincareFeatureResult
from otpoincare.api.functions import NativeFunction, as_function, labelled_sample
from otpoincare.api.preparation import PendingStudy, Preparation
from otpoincare.api.sources import Path
from otpoincare.core.counts import checked_count
from otpoincare.core.maps import Composition
from otpoincare.core.profile import FittedProfile
from otpoincare.core.threads import one_blas_thread
from otpoincare.models.training import Context
from otpoincare.selection.candidates import Settings
from otpoincare.selection.elimination import FEW_FEATURES
from otpoincare.selection.study import Study
from otpoincare.selection.validation import Candidate
from otpoincare.storage import archive


class PoincareResult(PoincareFeatureResult):
    """A metamodel f∘g with its validation, from :class:`PoincareAlgorithm`. It is immutable.

    When all four settings were given there was nothing to choose, and the cross-validation is only
    computed when something first needs it.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b"], ["a * b"])
    >>> algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(2), 20)
    >>> algo.run()
    >>> result = algo.getResult()
    >>> result.getRelativeError()[0] < 1e-6
    True
    >>> lower, upper = result.computePredictionInterval([[1.0, 0.5]])
    >>> round(lower[0, 0], 4), round(upper[0, 0], 4)
    (0.5, 0.5)
    """

    _found: Study | PendingStudy
    _profile: FittedProfile
    _reduced_results: dict[int, Self]

    def __init__(self, study: Study | PendingStudy) -> None:
        super().__init__(study.reduction)
        vars(self).update(_found=study, _profile=study.profile, _reduced_results={})

    @cached_property
    def _study(self) -> Study:
        return self._found.validated() if isinstance(self._found, PendingStudy) else self._found

    @property
    def _metamodel(self) -> Composition:
        return Composition(self._profile, self._reduction.feature_map)

    @property
    def _output_names(self) -> tuple[str, ...]:
        return self._reduction.campaign.output_names

    def getMetaModel(self) -> ot.Function:
        """Return f∘g, with its exact gradient and the names of the inputs and outputs."""
        return self._function_of_inputs(self._metamodel, self._output_names)

    def sampleMetaModels(self, size: int) -> list[ot.Function]:
        """Return functions that the model could be, given the runs.

        Each is the metamodel plus a random error, drawn as a whole from the posterior and scaled to
        the held-out errors. At any point, 95% of them lie in the 95% prediction interval. They
        follow ``ot.RandomGenerator``, have exact gradients, and cost a few times the metamodel.
        """
        size, generator = checked_count(size, "size"), np.random.default_rng(drawn_seed())
        with one_blas_thread():
            draws = [self._study.draw(generator) for _ in range(size)]
        return [self._function_of_inputs(draw, self._output_names) for draw in draws]

    def getReducedResult(self, maxDimension: int = FEW_FEATURES) -> Self:
        """Return the best result with at most `maxDimension` features, with its own error.

        It is this result if that has so few. The best with up to three features is usually known
        from the fit. Any other is searched for among the default candidates, on the first call.
        """
        most = checked_count(maxDimension, "maxDimension")
        if self._reduction.dimension <= most:
            return self
        if most not in self._reduced_results:
            self._reduced_results[most] = type(self)(self._reduced_study(most))
        return self._reduced_results[most]

    def getProfile(self) -> ot.Function:
        """Return f, from the m features to the outputs."""
        return as_function(self._profile, self._reduction.feature_names, self._output_names)

    def getNativeMetaModel(self) -> ot.Function:
        """Return f∘g made of OpenTURNS objects, which ``ot.Study`` reloads without this package."""
        function = self._metamodel.native()
        function.setInputDescription(list(self._reduction.campaign.input_names))
        function.setOutputDescription(list(self._output_names))
        return NativeFunction(function, self._reduction.campaign.domain)

    def getProfileResult(self, marginalIndex: int | str = 0) -> Any:
        """Return OpenTURNS' own result for the profile of one output.

        It is an ``ot.GaussianProcessRegressionResult`` for a :class:`KrigingProfile`, an
        ``ot.FunctionalChaosResult`` for a :class:`ChaosProfile`, and what its ``fit`` returned for
        an :class:`OpenTURNSProfile`. Its metamodel is `getProfile`. Its inputs are the features,
        which are dependent: its moments and Sobol' indices are not those of the model.

        OpenTURNS' kriging takes no gradients, so its conditional covariance is that of the values
        alone. `computePredictionInterval` gives the uncertainty of the metamodel.
        """
        return self._profile.native_result(self._output(marginalIndex))

    def getOutputSample(self) -> ot.Sample:
        """Return the values of the runs that were used."""
        return labelled_sample(self._reduction.campaign.runs.values, self._output_names)

    def getRelativeError(self) -> ot.Point:
        """Return, for each output, the estimated RMSE on new points over its standard deviation.

        It is an estimate under the law of the inputs, whatever the design. It comes from the
        model's own variance, scaled to the held-out errors, and from its distance to the models of
        the folds. :meth:`getValidation` holds the held-out predictions as they are.
        """
        return ot.Point(self._study.validation.errors.tolist())

    def getValidation(self) -> ot.MetaModelValidation:
        """Return the out-of-fold predictions beside the observed values."""
        validation = self._study.validation
        observed = self._reduction.campaign.runs.values[validation.rows]
        return ot.MetaModelValidation(
            labelled_sample(observed, self._output_names),
            labelled_sample(validation.predictions, self._output_names),
        )

    def computePredictionInterval(self, X: Any, level: float = 0.95) -> tuple[ot.Sample, ot.Sample]:
        """Return bounds that hold the model's value at a share `level` of new points.

        The width follows the profile's predictive deviation, scaled to the out-of-fold errors, so
        it includes what the reduction drops.

        Parameters
        ----------
        X : 2-d sequence of float
            The points, (n, d).
        level : float
            In (0, 1).

        Returns
        -------
        lower, upper : ot.Sample
        """
        level = checked_level(level)
        points = self._reduction.campaign.read_points(X, "X")
        lower, upper = self._study.interval_at_inputs(points, level)
        return labelled_sample(lower, self._output_names), labelled_sample(
            upper, self._output_names
        )

    def getCandidates(self) -> list[Candidate]:
        """Return the models that competed: the chosen ones first, then by error."""
        return list(self._study.validation.candidates)

    def computeErrorByDimension(self) -> ot.Sample:
        """Return m, the root of the held-out loss of m linear features, and the validated error.

        The error is the least among the candidates with m features, and NaN where none was tried.
        """
        table = errors_by_dimension(self._evidence())
        return labelled_sample(table, ("m", "root linear loss", "error"))

    def drawErrorByDimension(self) -> ot.Graph:
        """Draw `computeErrorByDimension`, with this metamodel's own error."""
        table = np.array(self.computeErrorByDimension())
        error = np.sqrt(np.mean(self._study.validation.errors**2))
        return dimension_graph(table, self._reduction.dimension, error, "error of this result")

    def drawProfile(self, marginalIndex: int | str = 0, level: float = 0.95) -> ot.GridLayout:
        """Draw one output against the features, with the profile and its prediction band.

        With several features there are four panels on the two that matter most: maps of the
        profile and of the band's half-width, and a cut along each. The features that a panel does
        not show follow those that it does by linear regression.

        With more than three features, a last row shows the profile of `getReducedResult`, if the
        fit or an earlier call has found it.
        """
        output, level = self._output(marginalIndex), checked_level(level)
        fitted = self._reduced_results.get(FEW_FEATURES)
        reduced = fitted._study if fitted else self._study.reduced
        return profile_graph(self._study, reduced, output, level)

    def drawValidation(self, marginalIndex: int | str = 0) -> ot.GridLayout:
        """Draw one output's out-of-fold predictions, and their errors, against observed values."""
        return validation_graph(self._study, self._output(marginalIndex))

    def getWarnings(self) -> list[str]:
        """Return plain sentences on a poor fit, a poor design, an early stop or faulty runs."""
        return self._study.warnings()

    def isStopped(self) -> bool:
        """Return whether the stop callback ended the search early."""
        return isinstance(self._found, Study) and self._found.validation.is_stopped

    def save(self, path: Path) -> None:
        """Write the result, with its runs and its validation, to one versioned file, atomically."""
        archive.save(self._study, path)

    @classmethod
    def Load(cls, path: Path) -> Self:
        """Read a result that `save` wrote. No stored code is run."""
        return cls(archive.load(path, Study))

    def _reduced_study(self, most: int) -> Study:
        known = self._study.reduced
        if known and known.reduction.dimension <= most <= FEW_FEATURES:
            return known
        prepared = Preparation.behind(self._reduction)
        # A fixed seed, so that asking again, or asking a copy, gives the same answer.
        context = Context(prepared.coordinates, prepared.coordinate_names, seed=0)
        search = prepared.search(Settings(max_dimension=most), context)
        with one_blas_thread():
            return prepared.study(search.run(lambda share: None))

    def _output(self, index: Any) -> int:
        return checked_position(index, self._output_names, "marginalIndex")

    def _evidence(self) -> Evidence:
        return Evidence(self._reduction, self._study)

    def _summary(self) -> Summary:
        return study_summary(self._study)

    def _known_warnings(self) -> list[str]:
        """The warnings that cost nothing to find."""
        if isinstance(self._found, PendingStudy):
            return self._reduction.warnings()
        return self.getWarnings()
