"""Objects whose stored form is not their own attributes: the way there, and the way back."""

import dataclasses
from typing import Any

import openturns as ot

from otpoincare.core.record import Record
from otpoincare.core.runs import Runs
from otpoincare.profiles.kernel.kernels import Gaussian, InverseMultiquadric, Kernel, Matern
from otpoincare.storage.entries import Refusal
from otpoincare.storage.fields import Field, Sizes, reals
from otpoincare.storage.openturns_xml import read_study, write_study


def split_runs(runs: Runs) -> dict[str, Any]:
    return {
        "points": runs.points,
        "values": runs.values,
        "gradients": runs.marked_gradients,
        "weights": runs.weights,
    }


def split_function(function: ot.Function) -> dict[str, Any]:
    try:
        text = write_study(function)
        join_function(text)  # OpenTURNS writes some objects that it cannot read.
    except Exception as error:
        raise ValueError(
            f"A function of the basis cannot be saved: {error} Write it as an "
            "ot.SymbolicFunction without loops, or pickle the result for your own use."
        ) from error
    return {"xml": text}


def join_function(xml: str) -> ot.Function:
    try:
        return read_study(xml, ot.Function)
    except ValueError as error:
        raise Refusal(f"holds a function that cannot be loaded: {error}") from error


def _is_result(stored: Any, _: Sizes) -> bool:
    return isinstance(stored, tuple) and [type(part) for part in stored] == [str, str]


def _write_result(result: ot.MetaModelResult) -> tuple[str, str]:
    try:
        stored = type(result).__name__, write_study(result)
        _read_result(stored)
    except Exception as error:
        raise ValueError(
            f"The result of OpenTURNSProfile cannot be saved: {error} Build it from OpenTURNS' "
            "own functions and laws, or pickle the result for your own use."
        ) from error
    return stored


def _read_result(stored: tuple[str, str]) -> ot.MetaModelResult:
    name, xml = stored
    cls = getattr(ot, name, None)
    if not (isinstance(cls, type) and issubclass(cls, ot.MetaModelResult)):
        raise Refusal(
            f"holds a {name!r}, which is no metamodel result of OpenTURNS {ot.__version__}."
        )
    return read_study(xml, cls)


def split_extension(record: Any) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(record) if field.init]
    attributes = tuple((name, getattr(record, name)) for name in names)
    return {"name": type(record).__name__, "attributes": attributes}


def join_extension(name: str, attributes: tuple[tuple[str, Any], ...]) -> Record:
    if name not in Record.extensions:
        raise Refusal(f"holds a record of class {name!r}: first import the module that defines it.")
    try:
        return Record.extensions[name](**dict(attributes))
    except TypeError as error:
        raise Refusal(f"holds a record that does not fit the class {name!r}: {error}") from error


def _is_attribute(pair: Any, _: Sizes) -> bool:
    return isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str)


def _is_layer(layer: Any, sizes: Sizes) -> bool:
    """Weights, biases, shifts, stretches if any, and mixing. Each layer has its own width."""
    if not (isinstance(layer, tuple) and len(layer) == 5):
        return False
    own, shapes = dict(sizes), ("H a", "H", "b H", "b H", "D D")
    return all(
        reals(axes).accepts(part, own) or (place == 3 and part is None)
        for place, (axes, part) in enumerate(zip(shapes, layer, strict=True))
    )


_PLAIN_KERNELS: dict[str, type[Kernel]] = {
    "gaussian": Gaussian,
    "inverse_multiquadric": InverseMultiquadric,
}


def _is_kernel(stored: Any, _: Sizes) -> bool:
    match stored:
        case (str(name),):
            return name in _PLAIN_KERNELS
        case ("matern", float(nu)):
            return nu >= 2.5 and nu % 1 == 0.5
    return False


def _write_kernel(kernel: Kernel) -> tuple[Any, ...]:
    if isinstance(kernel, Matern):
        return "matern", kernel.order + 0.5
    return ({known: name for name, known in _PLAIN_KERNELS.items()}[type(kernel)],)


def _read_kernel(stored: tuple[Any, ...]) -> Kernel:
    return Matern(int(stored[1])) if stored[0] == "matern" else _PLAIN_KERNELS[stored[0]]()


KERNEL = Field("a kernel's name and parameters", _is_kernel).converted(_write_kernel, _read_kernel)
LAYER = Field("a coupling layer", _is_layer)
ATTRIBUTE = Field("a name and a value", _is_attribute)
METAMODEL_RESULT = Field("a class of OpenTURNS and its XML", _is_result).converted(
    _write_result, _read_result
)
