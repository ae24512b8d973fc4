"""Distributions as plain data.

In order of preference: the arguments of a constructor, which any version of OpenTURNS can use;
OpenTURNS' own XML; a table, for a law of one variable that is defined by Python code.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array
from otpoincare.storage.entries import Refusal
from otpoincare.storage.openturns_xml import read_study, write_study

logger = logging.getLogger(__name__)

_TABLE_TOLERANCE = 1e-5


def describe_law(law: ot.Distribution) -> dict[str, Any]:
    """The arguments of `build_law` that give back the law, or a close table of a Python law."""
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
    return "Histogram", _tabulate(law)


def _stored(part: Any) -> Any:
    """Lists as tuples, and OpenTURNS' tables of numbers as arrays."""
    if isinstance(part, list):
        return tuple(map(_stored, part))
    return part if isinstance(part, float | ot.Distribution) else np.array(part, dtype=float)


def _built(part: Any) -> Any:
    if isinstance(part, tuple):
        return list(map(_built, part))
    return part.tolist() if isinstance(part, np.ndarray) else part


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


def _tabulate(law: ot.Distribution) -> tuple[float, Array, Array]:
    """A histogram whose bins are evenly spaced in normal score, so the tails are resolved too."""
    cause = (
        f"The distribution of {', '.join(law.getDescription())} is defined by Python code, "
        "or is one that OpenTURNS cannot reload"
    )
    advice = "Build it from OpenTURNS' usual distributions, or keep the result with pickle."
    if law.getDimension() != 1 or not law.isContinuous():
        raise ValueError(f"{cause}; only a continuous marginal can be saved as a table. {advice}")
    support = law.getRange()
    levels = np.asarray(ot.Normal().computeCDF(np.linspace(-6, 6, 4097)[:, None]))[:, 0]
    ticks = np.asarray(law.computeQuantile(levels.tolist()))[:, 0].copy()
    if support.getFiniteLowerBound()[0]:
        ticks[0] = support.getLowerBound()[0]
    if support.getFiniteUpperBound()[0]:
        ticks[-1] = support.getUpperBound()[0]
    ticks = np.unique(ticks)
    widths = np.diff(ticks)
    heights = np.maximum(np.diff(_cdf(law, ticks)), 0) / widths
    table = float(ticks[0]), widths, heights
    middles = ticks[:-1] + widths / 2
    error = np.abs(_cdf(ot.Histogram(*table), middles) - _cdf(law, middles)).max()
    if not error <= _TABLE_TOLERANCE:
        raise ValueError(f"{cause}; as a table, its CDF would be off by {error:.1e}. {advice}")
    logger.warning("%s. It is saved as a histogram whose CDF is within %.0e of it.", cause, error)
    return table


def _cdf(law: ot.Distribution, positions: Array) -> Array:
    return np.array(law.computeCDF(positions[:, None]))[:, 0]


#: The arguments of each recipe, read from a law of the class that has its name.
_COMPOUNDS: dict[str, Callable[[Any], list[Any]]] = {
    "JointDistribution": lambda law: [list(law.getDistributionCollection()), law.getCore()],
    "BlockIndependentCopula": lambda law: [list(law.getCopulaCollection())],
    "BlockIndependentDistribution": lambda law: [list(law.getDistributionCollection())],
    "IndependentCopula": lambda law: [float(law.getDimension())],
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
    "IndependentCopula": lambda dimension: ot.IndependentCopula(int(dimension)),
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
