"""The setters and getters that the algorithms share."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, ClassVar

import openturns as ot

from otpoincare.api.arguments import check_type, checked_position
from otpoincare.api.sources import ModelRuns, StoredRuns
from otpoincare.core.counts import checked_count
from otpoincare.core.shipping import forks
from otpoincare.data.campaign import snapshot
from otpoincare.features.networks.spaces import NetworkFeatures
from otpoincare.features.space import REFINEMENTS, FeatureSpace
from otpoincare.features.user_features import BasisFeatures, NativeBasis
from otpoincare.laws.levels import law_category
from otpoincare.selection.candidates import Settings


class Configurable:
    """Settings of an algorithm. One that is left alone, or set to None, is chosen by validation."""

    _refinements: ClassVar[tuple[str, ...]] = REFINEMENTS
    _source: StoredRuns | ModelRuns

    def __init__(self, input_dimension: int) -> None:
        self._input_dimension = input_dimension
        self._settings = Settings()
        self._categorical: tuple[int, ...] = ()
        self._weights: Any = None
        self._drops_failed_runs = False
        self._executor: Executor | None = None
        self._progress_callback: Callable[[float], Any] | None = None
        self._stop_callback: Callable[[], Any] | None = None

    def setFeatureDimension(self, m: int | None) -> None:
        """Set the number of features, from 1 to the number of inputs."""
        if m is not None:
            m = checked_count(m, "The feature dimension")
            self._check_feature_dimension(m)
        self._settings = replace(self._settings, dimension=m)

    def _check_feature_dimension(self, m: int) -> None:
        if m > self._input_dimension:
            raise ValueError(
                f"The feature dimension must be from 1 to {self._input_dimension}, "
                f"the number of inputs; got {m}."
            )

    def getFeatureDimension(self) -> int | None:
        """Return the number of features that was set, or None."""
        return self._settings.dimension

    def setFeatureSpace(self, space: FeatureSpace | ot.Basis | None) -> None:
        """Set the class of features, such as ``PolynomialFeatures()``, or an ``ot.Basis``."""
        if isinstance(space, NativeBasis):
            space = BasisFeatures(space)
        check_type(space, FeatureSpace, "space", "a feature space such as PolynomialFeatures()")
        self._settings = replace(self._settings, space=space)

    def getFeatureSpace(self) -> FeatureSpace | None:
        """Return the class of features that was set, or None."""
        return self._settings.space

    def setRefinement(self, name: str | None) -> None:
        """Set what follows the eigensolve.

        Parameters
        ----------
        name : str
            ``"None"`` keeps the eigenvectors, ``"Poincare"`` then minimises J, and ``"Joint"``
            then fits f and g together to values and gradients.
        """
        if name is not None and name not in self._refinements:
            raise ValueError(
                f"The refinement of a {type(self).__name__} must be one of "
                f"{', '.join(map(repr, self._refinements))}; got {name!r}."
            )
        self._settings = replace(self._settings, refinement=name)

    def getRefinement(self) -> str | None:
        """Return the refinement that was set, or None."""
        return self._settings.refinement

    def setCategoricalInputs(self, inputs: Any) -> None:
        """Set the discrete inputs whose levels have no order, by name or index.

        Their codes then change nothing in the fit. Columns of text are categorical anyway.
        """
        names, distribution = self._source.input_names, self._source.distribution
        if isinstance(inputs, str) or not hasattr(inputs, "__len__"):
            inputs = [] if inputs is None else [inputs]
        indices = sorted({checked_position(one, names, "Each categorical input") for one in inputs})
        if distribution is not None:
            for index in indices:  # An unfit law must not wait for the last costly run.
                law_category(distribution, index, names[index], {})
        self._categorical = tuple(indices)

    def getCategoricalInputs(self) -> ot.Description:
        """Return the names of the inputs that were set as categorical."""
        return ot.Description([self._source.input_names[index] for index in self._categorical])

    def setWeights(self, weights: Any) -> None:
        """Set a non-negative weight for each run. A weight of 2 is the run given twice."""
        self._weights = snapshot(weights)

    def getWeights(self) -> ot.Point | None:
        """Return the weights that were set, or None."""
        return None if self._weights is None else ot.Point(self._weights.cells.ravel())

    def setDropFailedRuns(self, drop: bool) -> None:
        """Leave out the runs that hold NaN, infinity or a wild value, instead of refusing them."""
        self._drops_failed_runs = bool(drop)

    def getDropFailedRuns(self) -> bool:
        """Return whether failed runs are left out."""
        return self._drops_failed_runs

    def setExecutor(self, executor: Executor | None) -> None:
        """Spread model runs, folds and large sums over a ``concurrent.futures.Executor``."""
        check_type(executor, Executor, "executor", "a concurrent.futures.Executor")
        self._executor = executor

    def getExecutor(self) -> Executor | None:
        """Return the executor, or None."""
        return self._executor

    @property
    def _fit_executor(self) -> Executor | None:
        """JAX deadlocks in a forked process, so networks are then trained here, on its threads."""
        uses_jax = isinstance(self._settings.space, NetworkFeatures)
        return None if uses_jax and forks(self._executor) else self._executor

    def setProgressCallback(self, callback: Callable[[float], Any] | None) -> None:
        """Set a function that receives the percentage done. It replaces the progress bar."""
        self._progress_callback = _checked_callback(callback)

    def getProgressCallback(self) -> Callable[[float], Any] | None:
        """Return the progress callback, or None."""
        return self._progress_callback

    def setStopCallback(self, callback: Callable[[], Any] | None) -> None:
        """Set a function that returns True to end the run with the best model so far."""
        self._stop_callback = _checked_callback(callback)

    def getStopCallback(self) -> Callable[[], Any] | None:
        """Return the stop callback, or None."""
        return self._stop_callback


def _checked_callback(callback: Any) -> Any:
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be callable, got {type(callback).__name__}.")
    return callback
