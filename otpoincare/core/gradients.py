"""Which OpenTURNS functions have a gradient of their own, and how to get it right.

OpenTURNS gives every function a gradient, but two kinds cannot be trusted. Its default differences
have a step of 1e-5 in any units. Its symbolic derivatives drop coefficients below 1e-10, round the
others to six digits, and misread some powers. The parts of a function only show in its text.
"""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.core.interrupts import interruptible_call, pass_interrupt
from otpoincare.core.neighbourhood import Neighbourhood, extrapolated_jacobian
from otpoincare.core.shipping import Parcel

logger = logging.getLogger(__name__)

_DEFAULT_STEP = 1e-5
_DIFFERENCES = re.compile(r"class=(\w+)FiniteDifferenceGradient .*?values=\[(.*?)\]")
_FORMULAS = re.compile(
    r"class=SymbolicGradient .*?inputVariablesNames=\[(.*?)\] outputVariablesNames=\[(.*?)\] "
    r"formulas=\[(.*?)\]",
    re.DOTALL,
)
#: The functions with a jump or a kink that OpenTURNS differentiates all the same.
_BREAKS = re.compile(r"\b(abs|sign|sgn|rint|round|floor|ceil|trunc|frac)\s*\(")
#: The evaluations that cost nothing beyond their parts.
_CHEAP = {
    *("Symbolic", "Identity", "Linear", "Quadratic", "Composed", "Aggregated", "Parametric"),
    *("Memoize", "Marginal", "Product", "LinearCombination", "DualLinearCombination"),
}
#: A derivative is refuted when it is this many error estimates away from the extrapolated one.
_MARGIN = 4.0
#: The relative error that is borne in a gradient that cannot be mended: that of six digits.
_TOLERANCE = 2e-5

#: A value (q,), and a way to the derivatives (q, d) there, with NaN for those that are unknown.
Evaluation = tuple[Array, Callable[[], Array]]


class OwnGradient(Protocol):
    """A way to a function's gradient. It holds no Python model, so it pickles."""

    @property
    def needs_room(self) -> bool:
        """Whether it reads more of a neighbourhood than the point."""

    def evaluate(self, model: ot.Function, around: Neighbourhood) -> Evaluation:
        """The value comes first, as an adjoint solver may reuse the state that it leaves."""


def value_at(model: ot.Function, point: Array) -> Array:
    """One call of a model that may be costly, which Ctrl-C can end."""
    with interruptible_call():
        return np.array(model(point))


def own_gradient(model: ot.Function) -> OwnGradient | None:
    """The model's gradient, or None if only differences of a costly part could give one.

    Differences count as a gradient when the user chose their step. The model is not called.
    """
    text = repr(model.getGradient())
    are_default = _default_steps(model)
    if _is_formula(model) and all(are_default) and "class=Python" not in text:
        is_smooth = _can_differentiate(text) and not _BREAKS.search(text)
        return _Checked(Parcel(model).sealed(), is_smooth)
    if "class=Symbolic" in text and (parts := _composed_parts(model)):
        outer, inner = map(own_gradient, parts)
        return _Chain(outer, inner) if outer and inner else None
    if "class=NoGradient" in text or any(are_default):
        return None
    if not (_can_differentiate(text) and all(map(_is_sound, _formulas(text)))):
        logger.warning(
            "The model's gradient is not used, since OpenTURNS cannot differentiate a formula "
            "in it rightly. Give that formula a gradient with setGradient."
        )
        return None
    return _Given()


def with_true_gradient(function: ot.Function, points: Array) -> ot.Function:
    """A cheap function, or a copy with scaled differences if its gradient fails on the points."""
    centre = np.median(points, axis=0)
    spreads = np.median(np.abs(points - centre), axis=0)
    scales = Neighbourhood.free(centre, np.where(spreads > 0, spreads, abs(points).max(0))).scales
    if _is_right(function, points[:: len(points) // 4 + 1], scales):
        return function
    steps = centred_steps(centre, scales).tolist()
    copy = ot.Function(function)
    copy.setGradient(ot.CenteredFiniteDifferenceGradient(steps, function.getEvaluation()))
    return copy


def centred_steps(points: Array, scales: Array) -> Array:
    """Steps that balance truncation against rounding, for functions that vary over `scales`."""
    resolution = np.finfo(float).eps * np.maximum(np.abs(points), scales)
    return np.maximum(scales * np.cbrt(resolution / scales), 4 * resolution)


class _Given:
    """A gradient that may be costly, and so is taken on trust."""

    needs_room = False

    def evaluate(self, model: ot.Function, around: Neighbourhood) -> Evaluation:
        def jacobian() -> Array:
            with interruptible_call():
                return _native_jacobian(model, around.point)

        return value_at(model, around.point), jacobian


@dataclass(frozen=True)
class _Checked:
    """A formula's extrapolated derivatives, or its symbolic ones where the two agree."""

    #: Unlike a deep copy, a pickled one shares neither the count of calls nor the cache.
    copy: Parcel
    is_smooth: bool
    needs_room = True

    def evaluate(self, model: ot.Function, around: Neighbourhood) -> Evaluation:
        return value_at(model, around.point), partial(self._jacobian, model, around)

    def _jacobian(self, model: ot.Function, around: Neighbourhood) -> Array:
        values = partial(_values, self.copy.model)
        if not self.is_smooth:
            return extrapolated_jacobian(values, around)[0]
        # A smooth formula costs nothing and makes sense between the levels of a discrete input.
        jacobian, errors = extrapolated_jacobian(values, around.between_levels())
        symbolic = _symbolic_jacobian(model, around.point)
        return np.where(np.abs(symbolic - jacobian) <= _MARGIN * errors, symbolic, jacobian)


@dataclass(frozen=True)
class _Chain:
    """The chain rule, which lets a formula be checked apart from the costly model that it wraps."""

    outer: OwnGradient
    inner: OwnGradient

    @property
    def needs_room(self) -> bool:
        return self.inner.needs_room

    def evaluate(self, model: ot.Function, around: Neighbourhood) -> Evaluation:
        outer, inner = _composed_parts(model)
        between, right = self.inner.evaluate(inner, around)
        value, left = self.outer.evaluate(outer, Neighbourhood.free(between))
        return value, lambda: left() @ right()


def _composed_parts(model: ot.Function) -> tuple[ot.Function, ...]:
    """The outer and inner functions of a composition, which OpenTURNS 1.27 does not give."""
    function = model.getImplementation()
    is_chained = repr(model.getGradient()).startswith("class=ComposedGradient")
    if is_chained and hasattr(function, "getLeftFunction"):
        return function.getLeftFunction(), function.getRightFunction()
    return ()


def _is_formula(model: ot.Function) -> bool:
    kinds = set(re.findall(r"class=(\w*)Evaluation", repr(model.getEvaluation())))
    return "Symbolic" in kinds and kinds <= _CHEAP


def _default_steps(model: ot.Function) -> list[bool]:
    """For each part that has finite differences, whether they are OpenTURNS' default ones."""
    gradient = model.getGradient()
    text = repr(gradient)
    are_default = [
        kind == "Centered" and all(float(step) == _DEFAULT_STEP for step in steps.split(","))
        for kind, steps in _DIFFERENCES.findall(text)
    ]
    if not _DIFFERENCES.match(text):
        return are_default
    # Differences of the whole function leave the gradients of its parts unused.
    step = repr(gradient.getImplementation().getFiniteDifferenceStep())
    return [are_default[0] and "class=ConstantStep" in step]


def _formulas(text: str) -> list[ot.Function]:
    """The formulas that a gradient with this text differentiates."""
    if _DIFFERENCES.match(text):
        return []
    formulas = []
    for inputs, outputs, expressions in dict.fromkeys(_FORMULAS.findall(text)):
        # Any other comma is in a call such as max(a, b), which has no symbolic derivative.
        if expressions.count(",") != outputs.count(","):
            raise ValueError(f"OpenTURNS cannot differentiate {expressions}.")
        formulas.append(ot.SymbolicFunction(inputs.split(","), expressions.split(",")))
    return formulas


def _can_differentiate(text: str) -> bool:
    """False if a formula would fall back to the default differences when it is called."""
    try:
        for formula in _formulas(text):
            formula.getGradient().getImplementation().getFormula(0, 0)
    except Exception as error:  # OpenTURNS raises several types.
        pass_interrupt(error)
        return False
    return True


def _is_sound(formula: ot.Function) -> bool:
    """Try a symbolic derivative whose true arguments are hidden, at points of all sizes."""
    exponents = np.random.default_rng(0).uniform(-1, 1, (32, formula.getInputDimension()))
    trials, faults = np.zeros((2, formula.getOutputDimension(), formula.getInputDimension()))
    for point in 10 ** (exponents * np.linspace(0.5, 12, len(exponents))[:, None]):
        slopes, errors = extrapolated_jacobian(partial(_values, formula), Neighbourhood.free(point))
        allowed = _TOLERANCE * np.abs(slopes)
        is_sharp = _MARGIN * errors < allowed
        is_right = np.abs(_symbolic_jacobian(formula, point) - slopes) <= allowed
        trials, faults = trials + is_sharp, faults + (is_sharp & ~is_right)
    # A wrong derivative is wrong nearly everywhere. Cancellation at an extreme point is rare.
    return bool(np.all(4 * faults <= trials))


def _is_right(function: ot.Function, points: Array, scales: Array) -> bool:
    """Whether OpenTURNS' gradient of a cheap function can be used at these few points."""
    text = repr(function.getGradient())
    if "class=NoGradient" in text or any(_default_steps(function)) or not _can_differentiate(text):
        return False
    if not (_is_formula(function) and _formulas(text)):
        return all(map(_is_sound, _formulas(text)))
    for point in points:
        around = Neighbourhood.free(point, scales)
        slopes, errors = extrapolated_jacobian(partial(_values, function), around)
        gaps = np.abs(_symbolic_jacobian(function, point) - slopes)
        if np.any(gaps > _MARGIN * errors + _TOLERANCE * np.abs(slopes)):
            return False
    return True


def _native_jacobian(function: ot.Function, point: Array) -> Array:
    # Not function.gradient, which hides an error behind the default differences.
    return np.array(function.getGradient().gradient(point)).T


def _symbolic_jacobian(function: ot.Function, point: Array) -> Array:
    """NaN where OpenTURNS cannot evaluate its derivatives."""
    try:
        return _native_jacobian(function, point)
    except Exception as error:
        pass_interrupt(error)
        return np.full((function.getOutputDimension(), len(point)), np.nan)


def _values(function: ot.Function, points: Array) -> Array:
    """NaN outside the function's domain, where a formula raises for its whole batch."""
    try:
        return np.array(function(points))
    except Exception as error:
        pass_interrupt(error)
        if len(points) == 1:
            return np.full((1, function.getOutputDimension()), np.nan)
        return np.vstack([_values(function, half) for half in np.array_split(points, 2)])
