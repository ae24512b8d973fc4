"""Smooth maps as OpenTURNS functions."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import openturns as ot
from numpy.typing import ArrayLike

from otpoincare.core.arrays import Array
from otpoincare.core.gradients import centred_steps
from otpoincare.core.maps import SmoothMap
from otpoincare.data.names import derivative_names
from otpoincare.data.points import Domain, arrange_points
from otpoincare.data.tables import is_labelled

#: From this many points on, the cost of OpenTURNS' tuples is worth avoiding.
_LEAST_DIRECT_POINTS = 1_000


def as_function(
    smooth_map: SmoothMap,
    input_names: Sequence[str],
    output_names: Sequence[str],
    scales: ArrayLike | None = None,
    domain: Domain | None = None,
) -> ot.Function:
    """A batch-evaluated function with the exact gradient of the map.

    Its Hessian is made of differences of that gradient. `scales` (d,) gives the typical spread of
    each input, from which the steps follow; it is 1 by default. An input with a scale of 0 is
    never moved.
    """
    callbacks = _Callbacks(smooth_map, input_names, output_names, scales)
    return MapFunction(callbacks, smooth_map, smooth_map, domain)


class LabelledFunction(ot.Function):
    """An ``ot.Function`` that reads the labels of the points with which Python calls it.

    OpenTURNS' own algorithms call the function inside it, which takes numbers by position.
    """

    def __init__(self, function: Any, domain: Domain | None = None) -> None:
        super().__init__(function)
        self._domain = domain or Domain()

    def __call__(self, *arguments: Any) -> Any:
        return self._evaluate(*self._arranged(arguments))

    def gradient(self, *arguments: Any) -> Any:
        """The gradient at a point, or one row of q × d derivatives for each point of a sample."""
        gradient = self._derive(*self._arranged(arguments))
        if isinstance(gradient, ot.Sample):
            names = derivative_names(self.getInputDescription(), self.getOutputDescription())
            gradient.setDescription(list(names))
        return gradient

    def hessian(self, *arguments: Any) -> Any:
        return super().hessian(*self._arranged(arguments))

    def getMarginal(self, *arguments: Any) -> "LabelledFunction":
        return LabelledFunction(super().getMarginal(*arguments), self._domain)

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelledFunction, (ot.Function(self), self._domain)

    def __deepcopy__(self, memo: Any) -> "LabelledFunction":
        return type(self)(self, self._domain)

    def _evaluate(self, *arguments: Any) -> Any:
        return super().__call__(*arguments)

    def _derive(self, *arguments: Any) -> Any:
        return super().gradient(*arguments)

    def _arranged(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        if not arguments or not self._has_labels(arguments[0]):
            return arguments
        names = tuple(self.getInputDescription())
        return arrange_points(arguments[0], names, "the points", self._domain), *arguments[1:]

    def _has_labels(self, points: Any) -> bool:
        if isinstance(points, ot.Sample) and points.getDescription() == self.getInputDescription():
            return False
        may_hold_text = self._domain.has_labels and isinstance(points, list | tuple | np.ndarray)
        return may_hold_text or is_labelled(points)


class NativeFunction(LabelledFunction):
    """A function of OpenTURNS objects. Its pickle is a plain function, which needs no plugin."""

    def __reduce__(self) -> tuple[Any, ...]:
        return ot.Function, (ot.Function(self),)


class MapFunction(LabelledFunction):
    """A function that hands samples straight to its map when Python calls it.

    OpenTURNS would first turn the whole sample into tuples, at 40 bytes a number and in about the
    time of the evaluation, and would take gradients point by point. Its own algorithms still do.
    Direct calls are counted by this object: the evaluation inside it has no way to be told.
    """

    def __init__(
        self,
        function: Any,
        evaluated: SmoothMap | None,
        derived: SmoothMap | None,
        domain: Domain | None = None,
    ) -> None:
        super().__init__(function, domain)
        self._evaluated, self._derived = evaluated, derived
        self._direct_calls = 0

    def _evaluate(self, *arguments: Any) -> Any:
        if self._evaluated is None or self._batch_size(*arguments) < _LEAST_DIRECT_POINTS:
            return super()._evaluate(*arguments)
        outputs = _as_sample(self._evaluated.values(np.asarray(arguments[0])))
        outputs.setDescription(self.getOutputDescription())
        self._direct_calls += len(outputs)
        return outputs

    def _derive(self, *arguments: Any) -> Any:
        if self._derived is None or not self._batch_size(*arguments):
            return super()._derive(*arguments)
        return _as_sample(self._derived.jacobians(np.asarray(arguments[0])))

    def __reduce__(self) -> tuple[Any, ...]:
        return MapFunction, (ot.Function(self), self._evaluated, self._derived, self._domain)

    def __deepcopy__(self, memo: Any) -> "MapFunction":
        return MapFunction(self, self._evaluated, self._derived, self._domain)

    def getCallsNumber(self) -> int:
        return super().getCallsNumber() + self._direct_calls

    def getEvaluationCallsNumber(self) -> int:
        return super().getEvaluationCallsNumber() + self._direct_calls

    def setEvaluation(self, evaluation: Any) -> None:
        super().setEvaluation(evaluation)
        self._evaluated, self._direct_calls = None, 0

    def setGradient(self, gradient: Any) -> None:
        super().setGradient(gradient)
        self._derived = None

    def _batch_size(self, points: Any = None, *_: Any) -> int:
        """Zero for anything but a sample or an array that the map can take as it is."""
        if isinstance(points, ot.Sample):
            size, dimension = points.getSize(), points.getDimension()
        elif isinstance(points, np.ndarray) and points.ndim == 2 and points.dtype == float:
            size, dimension = points.shape
        else:
            return 0
        return size if dimension == self.getInputDimension() else 0


def labelled_sample(values: Array, names: Sequence[str]) -> ot.Sample:
    sample = ot.Sample(values) if len(values) else ot.Sample(0, len(names))
    sample.setDescription(list(names))
    return sample


def _as_sample(rows: Array) -> ot.Sample:
    return ot.Sample(np.ascontiguousarray(rows).reshape(len(rows), -1))


class _Callbacks(ot.OpenTURNSPythonFunction):
    """The callbacks of OpenTURNS. They keep no state, so threads can share them."""

    def __init__(
        self,
        smooth_map: SmoothMap,
        input_names: Sequence[str],
        output_names: Sequence[str],
        scales: ArrayLike | None,
    ) -> None:
        super().__init__(len(input_names), len(output_names))
        self.setInputDescription(list(input_names))
        self.setOutputDescription(list(output_names))
        self._map = smooth_map
        self._scales = np.full(len(input_names), 1.0 if scales is None else scales, dtype=float)

    def _exec(self, point: ArrayLike) -> Array:
        return self._map.values(np.array(point, dtype=float, ndmin=2))[0]

    def _exec_sample(self, points: Sequence[Sequence[float]]) -> Array:
        # OpenTURNS hands over a tuple of tuples, which np.asarray would go through twice.
        numbers = np.fromiter(chain.from_iterable(points), float, len(points) * len(self._scales))
        return self._map.values(numbers.reshape(-1, len(self._scales)))

    def _gradient(self, point: ArrayLike) -> Array:
        return self._map.jacobians(np.array(point, dtype=float, ndmin=2))[0].T

    def _hessian(self, point: ArrayLike) -> Array:
        centre = np.array(point, dtype=float)
        is_moved = self._scales > 0
        shifts = np.diag(is_moved * centred_steps(centre, np.where(is_moved, self._scales, 1.0)))
        above, below = centre + shifts, centre - shifts
        after, before = np.split(self._map.jacobians(np.concatenate([above, below])), 2)
        widths = np.where(is_moved, np.diag(above - below), 1.0)
        hessian = (after - before).transpose(0, 2, 1) / widths[:, None, None]
        return (hessian + hessian.transpose(1, 0, 2)) / 2
