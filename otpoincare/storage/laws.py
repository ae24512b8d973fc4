"""Distributions as plain data.

In order of preference: the arguments of a constructor, which any version of OpenTURNS can use;
OpenTURNS' own XML; those of a stand-in, for a law that is defined by Python code.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.storage.entries import Refusal
from otpoincare.storage.openturns_xml import read_study, write_study
from otpoincare.storage.stand_ins import stand_in


def describe_law(law: ot.Distribution) -> dict[str, Any]:
    """The arguments of `build_law` that give back the law, or a stand-in for a Python law."""
    recipe, arguments = _recipe(law)
    return {"recipe": recipe, "arguments": arguments, "description": tuple(law.getDescription())}


def build_law(recipe: str, arguments: tuple[Any, ...], description: Sequence[str]) -> Any:
    """The distribution that a recipe makes of its arguments."""
    if recipe not in _BUILDERS:
        raise Refusal(f"holds a distribution of unknown recipe {recipe!r}. Upgrade otpoincare.")
    try:
        law = ot.Distribution(_BUILDERS[recipe](*_built(arguments)))
        law.setDescription(list(description))
    except Exception as error:
        raise Refusal(
            f"holds a distribution that OpenTURNS {ot.__version__} cannot rebuild: {error}"
        ) from error
    return law


def _recipe(law: ot.Distribution) -> tuple[str, tuple[Any, ...]]:
    implementation, description = law.getImplementation(), law.getDescription()
    name = type(implementation).__name__
    if name in _COMPOUNDS:
        return name, _stored(_COMPOUNDS[name](implementation))
    # Only a trial tells whether the parameters of a class say all about its instances.
    with suppress(Exception):
        parameters = name, np.array(law.getParameter())
        if _signature(build_law("parameters", parameters, description)) == _signature(law):
            return "parameters", parameters
    # OpenTURNS writes some laws that it cannot read, which must be known now and not in a year.
    with suppress(Exception):
        xml = write_study(law), *_fingerprint(law)
        build_law("xml", xml, description)
        return "xml", xml
    return _recipe(ot.Distribution(stand_in(law)))


def _stored(part: Any) -> Any:
    """Lists as tuples, and OpenTURNS' tables of numbers as arrays."""
    if isinstance(part, list):
        return tuple(map(_stored, part))
    return part if isinstance(part, float | ot.Distribution) else np.array(part, dtype=float)


def _built(part: Any) -> Any:
    """Numbers become reals, since a constructor would take an integer for a size."""
    if isinstance(part, tuple):
        return list(map(_built, part))
    return np.asarray(part, float).tolist() if isinstance(part, int | np.ndarray) else part


def _signature(law: ot.Distribution) -> tuple[Any, ...]:
    densities = _fingerprint(law)[1].tobytes() if law.getDimension() == 1 else None
    return repr(law), list(law.getParameter()), _interval_parts(law.getRange()), densities


def _interval_parts(interval: ot.Interval) -> list[list[float]]:
    return [
        list(interval.getLowerBound()),
        list(interval.getUpperBound()),
        list(interval.getFiniteLowerBound()),
        list(interval.getFiniteUpperBound()),
    ]


def _from_parameters(name: str, parameters: list[float]) -> Any:
    kind = getattr(ot, name, None)
    if not (isinstance(kind, type) and issubclass(kind, ot.DistributionImplementation)):
        raise ValueError(f"there is no distribution named {name!r}.")
    law = kind()
    law.setParameter(parameters)
    return law


def _fingerprint(law: ot.Distribution) -> tuple[Array, Array]:
    """A few points of the range, and the density there."""
    support = law.getRange()
    points = np.linspace(support.getLowerBound(), support.getUpperBound(), 8)[1:-1]
    return points, np.array(law.computePDF(points))


def _from_study(text: str, points: list[list[float]], densities: list[list[float]]) -> Any:
    law = read_study(text)
    # Another version of OpenTURNS may misread the XML without a word.
    if not np.allclose(law.computePDF(points), densities, rtol=1e-6, atol=1e-9 * np.max(densities)):
        raise ValueError("its XML does not give back the density that was saved.")
    return law


def _truncated(law: ot.Distribution, bounds: list[list[float]], threshold: float) -> Any:
    finite = ([bool(flag) for flag in flags] for flags in bounds[2:])
    return ot.TruncatedDistribution(law, ot.Interval(*bounds[:2], *finite), threshold)


#: The arguments of each recipe, read from a law of the class that has its name.
_COMPOUNDS: dict[str, Callable[[Any], list[Any]]] = {
    "JointDistribution": lambda law: [list(law.getDistributionCollection()), law.getCore()],
    "BlockIndependentCopula": lambda law: [list(law.getCopulaCollection())],
    "BlockIndependentDistribution": lambda law: [list(law.getDistributionCollection())],
    "IndependentCopula": lambda law: [float(law.getDimension())],
    "MinCopula": lambda law: [float(law.getDimension())],
    "EmpiricalBernsteinCopula": lambda law: [law.getCopulaSample(), float(law.getBinNumber())],
    "FiniteDiscreteDistribution": lambda law: [law.getX(), law.getP()],
    "NormalCopula": lambda law: [law.getShapeMatrix()],
    "Normal": lambda law: [law.getMu(), law.getSigma(), law.getR()],
    "StudentCopula": lambda law: [law.getNu(), law.getR()],
    "Student": lambda law: [law.getNu(), law.getMu(), law.getSigma(), law.getR()],
    "Mixture": lambda law: [list(law.getDistributionCollection()), law.getWeights()],
    "KernelMixture": lambda law: [law.getKernel(), law.getBandwidth(), law.getInternalSample()],
    "Histogram": lambda law: [law.getFirst(), law.getWidth(), law.getHeight()],
    "TruncatedDistribution": lambda law: [
        law.getDistribution(),
        np.array(_interval_parts(law.getBounds())),
        law.getThresholdRealization(),
    ],
}

_BUILDERS: dict[str, Callable[..., Any]] = {
    "JointDistribution": ot.JointDistribution,
    "BlockIndependentCopula": ot.BlockIndependentCopula,
    "BlockIndependentDistribution": ot.BlockIndependentDistribution,
    "IndependentCopula": lambda dimension: ot.IndependentCopula(round(dimension)),
    "MinCopula": lambda dimension: ot.MinCopula(round(dimension)),
    "EmpiricalBernsteinCopula": lambda ranks, bins: ot.EmpiricalBernsteinCopula(
        ranks, min(round(bins), len(ranks)), True
    ),
    "FiniteDiscreteDistribution": ot.FiniteDiscreteDistribution,
    "NormalCopula": lambda shape: ot.NormalCopula(ot.CorrelationMatrix(shape)),
    "Normal": lambda mean, sigma, shape: ot.Normal(mean, sigma, ot.CorrelationMatrix(shape)),
    "StudentCopula": lambda nu, shape: ot.StudentCopula(nu, ot.CorrelationMatrix(shape)),
    "Student": lambda nu, mu, sigma, shape: ot.Student(nu, mu, sigma, ot.CorrelationMatrix(shape)),
    "Mixture": ot.Mixture,
    "KernelMixture": ot.KernelMixture,
    "Histogram": ot.Histogram,
    "TruncatedDistribution": _truncated,
    "parameters": _from_parameters,
    "xml": _from_study,
}
