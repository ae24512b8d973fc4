"""A profile that OpenTURNS fits, by an algorithm of the user's choice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, by_chunks
from otpoincare.core.gradients import with_true_gradient
from otpoincare.core.map_algebra import Scaled, Sum
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.core.profile import FittedProfile, Profile
from otpoincare.core.runs import ReducedRuns
from otpoincare.profiles.kernel.kriging import KrigingProfile
from otpoincare.profiles.outputs import ProfileStack, check_output

_PROCESS_RESULTS = ("GaussianProcessRegressionResult", "KrigingResult")
#: The least variance, as a share of the mean squared output. Rounding hides anything smaller.
_LEAST_VARIANCE = 1e-28
#: The step of a differenced Hessian, in deviations of each feature. OpenTURNS' own is so short that
#: the rounding of a kriging predictor swamps it.
_HESSIAN_STEP = 5e-3


@dataclass(frozen=True, init=False, repr=False)
class OpenTURNSProfile(Profile):
    """A profile that OpenTURNS fits to the values, by any of its metamodel algorithms.

    Parameters
    ----------
    fit : callable
        ``fit(Z, Y)`` takes the features and one output as two ``ot.Sample``, and returns a
        metamodel result, such as an ``ot.GaussianProcessRegressionResult`` or an
        ``ot.FunctionalChaosResult``. It is called for each output, on each fold and each candidate.
        :meth:`PoincareResult.getProfileResult` hands back the final result.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> def regress(Z, Y):
    ...     algo = ot.LinearModelAlgorithm(Z, Y)
    ...     algo.run()
    ...     return algo.getResult()
    >>> model = ot.SymbolicFunction(["a", "b"], ["3 * a - b"])
    >>> algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(2), 20)
    >>> algo.setFeatureSpace(otp.LinearFeatures())
    >>> algo.setProfile(otp.OpenTURNSProfile(regress))
    >>> algo.run()
    >>> round(algo.getResult().getProfileResult().getRSquared(), 6)
    1.0
    """

    function: Callable[[ot.Sample, ot.Sample], ot.MetaModelResult]

    def __init__(self, fit: Callable[[ot.Sample, ot.Sample], ot.MetaModelResult]) -> None:
        if not callable(fit):
            raise TypeError(f"fit must be a function of two ot.Sample, got {type(fit).__name__}.")
        object.__setattr__(self, "function", fit)

    def __repr__(self) -> str:
        return f"OpenTURNSProfile({getattr(self.function, '__name__', self.function)})"

    def fit(self, runs: ReducedRuns) -> FittedProfile:
        parts = tuple(
            self._fit_output(replace(runs, values=runs.values[:, [k]], slopes=runs.slopes[:, [k]]))
            for k in range(runs.values.shape[1])
        )
        return parts[0] if len(parts) == 1 else ProfileStack(parts)

    def _fit_output(self, runs: ReducedRuns) -> FittedProfile:
        spreads = runs.points.std(axis=0)
        fit = OpenTURNSFit(self._result(runs), np.where(spreads > 0, spreads, 1.0), 0.0, None)
        try:
            residuals = np.asarray_chkfinite(fit.values(runs.points)) - runs.values
        except Exception as error:
            raise ValueError(f"The metamodel of {self!r} fails on its own runs: {error}") from error
        if type(fit.result).__name__ in _PROCESS_RESULTS:
            least = _LEAST_VARIANCE * (np.mean(runs.values**2) or 1.0)
            return replace(fit, noise=float(np.mean(residuals**2) + least))
        return replace(fit, reference=KrigingProfile(useGradients=False).fit(runs))

    def _result(self, runs: ReducedRuns) -> ot.MetaModelResult:
        size, dimension = runs.points.shape
        try:
            result = self.function(_sample(runs.points), _sample(runs.values))
        except Exception as error:
            raise ValueError(
                f"{self!r} failed on a sample Z of size {size} and dimension {dimension}, with "
                f"{type(error).__name__}: {error}"
            ) from error
        if not isinstance(result, ot.MetaModelResult):
            raise TypeError(
                f"{self!r} must return a metamodel result of OpenTURNS, as algo.getResult() does "
                f"after algo.run(); got {type(result).__name__}."
            )
        metamodel = result.getMetaModel()
        found = metamodel.getInputDimension(), metamodel.getOutputDimension()
        if found != (dimension, 1):
            raise ValueError(
                f"{self!r} must return a metamodel from dimension {dimension}, that of Z, to 1; "
                f"got one from {found[0]} to {found[1]}. Was algo.run() called?"
            )
        # A copy in OpenTURNS' own class, since a user's subclass would bring Python code along.
        own = next(cls for cls in type(result).__mro__ if cls.__module__.startswith("openturns."))
        return own(result)


@dataclass(frozen=True, eq=False)
class OpenTURNSFit(FittedProfile):
    """The metamodel of a result of OpenTURNS, for one output.

    Attributes
    ----------
    result
    spreads : (m,)
        The deviations of the features over the runs.
    noise
        What is added to the conditional variance of a Gaussian process.
    reference
        For any other result, kriging on the same values. The variance is then the mean squared
        error of the metamodel under that posterior.
    """

    result: ot.MetaModelResult
    spreads: Array
    noise: float
    reference: FittedProfile | None

    def values(self, points: Array) -> Array:
        return _column(self.result.getMetaModel(), points)

    def jacobians(self, points: Array) -> Array:
        # OpenTURNS 1.27 has no gradient of a batch.
        gradients = [np.asarray(self._metamodel.gradient(point)) for point in points.tolist()]
        return np.reshape(gradients, (len(points), 1, points.shape[1]))

    def variances(self, points: Array) -> Array:
        if self.reference is not None:
            gaps = self.reference.values(points) - self.values(points)
            return self.reference.variances(points) + gaps**2
        return by_chunks(self._conditional, points, self.result.getInputSample().getSize())

    def _conditional(self, points: Array) -> Array:
        process = self.result
        if isinstance(process, ot.GaussianProcessRegressionResult):
            process = ot.GaussianProcessConditionalCovariance(process)
        variances = _column(process.getConditionalMarginalVariance, points)
        # They are differences from the prior variance, whose rounding may leave them at zero.
        rounding = np.finfo(float).eps * self.result.getCovarianceModel().getAmplitude()[0] ** 2
        return np.maximum(variances, rounding) + self.noise

    def draw(
        self, generator: np.random.Generator, features: SmoothMap, noise: SmoothMap
    ) -> SmoothMap:
        if self.reference is None:
            return super().draw(generator, features, noise)
        gap = Composition(Sum((self.reference, Scaled(self, -1.0))), features)
        error = self.reference.draw(generator, features, noise)
        return Sum((error, Scaled(gap, generator.normal())))

    def describe(self) -> str:
        return f"OpenTURNS' {type(self.result).__name__}"

    def native(self) -> ot.Function:
        function = ot.Function(self._metamodel)
        if "FiniteDifferenceHessian" in repr(function.getHessian()):
            steps = _HESSIAN_STEP * self.spreads
            function.setHessian(ot.CenteredFiniteDifferenceHessian(steps, function.getEvaluation()))
        return function

    def native_result(self, output: int) -> ot.MetaModelResult:
        check_output(output, 1)
        return type(self.result)(self.result)

    @cached_property
    def _metamodel(self) -> ot.Function:
        points = np.array(self.result.getInputSample())
        return with_true_gradient(self.result.getMetaModel(), points)


def _sample(rows: Array) -> ot.Sample:
    return ot.Sample(np.ascontiguousarray(rows))


def _column(function: Callable[[ot.Sample], ot.Sample], points: Array) -> Array:
    """A function's values, (n, 1). OpenTURNS' kriging crashes on an empty sample."""
    return np.array(function(_sample(points)) if len(points) else []).reshape(-1, 1)
