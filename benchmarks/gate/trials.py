"""The fits of the gate, in two halves. No setting of the product may be chosen on "report"."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import openturns as ot

from benchmarks.case import Case, FunctionCase, InexactCase
from benchmarks.cases import GROUPS
from benchmarks.gate import designs, functions
from benchmarks.gate.functions import published
from otpoincare.core.arrays import Array

_TEST_SIZE = 10_000
_GOOD_DESIGNS = (
    (designs.latin, 50),
    (designs.latin, 30),
    (designs.random, 50),
    (designs.sobol, 64),
)
#: A number after a name is the dimension of a function that has none of its own.
_PUBLISHED = {
    "tune": "CantileverBeam2D DampedOscillator Dette8D FourBranch Franke1 LimNonPoly McLainS2 "
    "RSSpeedReducerShaft Webster2D Welch20D GenzCornerPeak:6 GenzOscillatory:5 SobolG:4",
    "report": "Cheng2D DetteCurved DetteExp Flood Franke3 McLainS3 RSCircularPipeCrack "
    "RSDampedOscillator Sulfur UndampedOscillator BratleyA:5 GenzContinuous:3 GenzGaussian:4 "
    "SobolLevitan:6",
}


class Data(NamedTuple):
    """The arguments of ``PoincareAlgorithm``."""

    points: Array
    values: Array
    gradients: Array | None
    distribution: ot.Distribution | None


Fault = Callable[[Data], Data]


@dataclass(frozen=True)
class Trial:
    """One fit. Its kind is "plain", "bad design", "faulty gradients" or "trap"."""

    name: str
    seed: int
    kind: str
    case: Case
    layout: designs.Layout
    faults: tuple[Fault, ...] = ()

    def data(self) -> Data:
        case = self.case
        if isinstance(case, FunctionCase) and not isinstance(case, InexactCase):
            points = _quantiles(case, self.layout(case.distribution.getDimension(), self.seed))
            runs = points, case.function(points), case.gradient(points)
        else:
            runs = case.draw(len(self.layout(1, 0)), self.seed)
        data = Data(*runs, case.distribution)
        for fault in self.faults:
            data = fault(data)
        return data


@cache
def test_set(case: Case) -> tuple[Array, Array]:
    if not isinstance(case, FunctionCase):
        return case.test_set
    points = _quantiles(case, designs.latin(_TEST_SIZE)(case.distribution.getDimension(), 999))
    return points, case.function(points)


def _quantiles(case: Case, levels: Array) -> Array:
    marginals = map(case.distribution.getMarginal, range(levels.shape[1]))
    pairs = zip(marginals, levels.T.tolist(), strict=True)
    return np.hstack([law.computeQuantile(ot.Point(column)) for law, column in pairs])


def values_only(data: Data) -> Data:
    return data._replace(gradients=None)


def _without_law(data: Data) -> Data:
    return data._replace(distribution=None)


def _failure_code(data: Data) -> Data:
    return data._replace(values=np.where(np.arange(len(data.values)) == 7, -999.0, data.values))


def _times(factors: Callable[[Data], Array | float]) -> Fault:
    return lambda data: data._replace(gradients=data.gradients * factors(data))


_GRADIENT_FAULTS = {
    "one column 2% off": _times(lambda data: 1 + 0.02 * np.eye(data.points.shape[1])[0]),
    "scaled inputs": _times(lambda data: np.ptp(data.points, axis=0) / 2),
    "1,000 times too small": _times(lambda data: 1e-3),
    "one wild row": _times(
        lambda data: np.where(np.arange(len(data.points)) == 7, 1e3, 1)[:, None]
    ),
    "a missing term": _times(lambda data: 1 + 0.1 * np.tanh(_standard(data.points)[:, ::-1])),
    "5% of noise": _times(lambda data: np.random.default_rng(0).normal(1, 0.05, data.points.shape)),
}


def _standard(points: Array) -> Array:
    return (points - points.mean(axis=0)) / points.std(axis=0)


def _both(trial: Trial) -> list[Trial]:
    """With gradients, and without."""
    faults = (*trial.faults, values_only)
    return [trial, replace(trial, name=f"{trial.name}, values", faults=faults)]


def _plain(cases: dict[str, Case], count: int) -> Iterator[Trial]:
    for position, (name, case) in enumerate(cases.items()):
        for seed in range(count):
            layout, size = _GOOD_DESIGNS[(position * count + seed) % len(_GOOD_DESIGNS)]
            yield from _both(Trial(name, seed, "plain", case, layout(size)))


def _bad_designs(small: Case, larger: Case) -> Iterator[Trial]:
    for name, case, layout in [
        ("Gauss grid", small, designs.gauss_grid(5)),
        ("box", small, designs.box(6)),
        ("coarse box", larger, designs.box(2)),
        ("one at a time", larger, designs.one_at_a_time),
        ("frozen input", larger, designs.frozen),
        ("narrow", larger, designs.narrow),
        ("optimiser's path", larger, designs.path),
    ]:
        yield from _both(Trial(name, 0, "bad design", case, layout))


def _faulty_gradients(*cases: Case) -> Iterator[Trial]:
    for name, fault in _GRADIENT_FAULTS.items():
        for seed, case in enumerate(cases):
            yield Trial(
                name, seed, "faulty gradients", case, designs.latin(60 - 20 * seed), (fault,)
            )


def _traps(smooth: Case, skewed: Case, curve: Case) -> Iterator[Trial]:
    yield from _both(Trial("failure code", 0, "trap", smooth, designs.latin(40), (_failure_code,)))
    yield from _both(Trial("kinked curve", 0, "trap", curve, designs.latin(50)))
    for seed in range(3):
        yield Trial("no law", seed, "trap", skewed, designs.latin(25), (values_only, _without_law))


@cache
def published_cases(half: str) -> dict[str, FunctionCase]:
    """The functions of ``uqtestfuns`` in one half."""
    calls = (entry.split(":") for entry in _PUBLISHED[half].split())
    return {name: published(name, *map(int, dimension)) for name, *dimension in calls}


def _tuning() -> list[Trial]:
    known = GROUPS["standard"].cases | GROUPS["real"].cases | GROUPS["extra"].cases
    cases = published_cases("tune")
    oscillator = functions.oscillator
    return [
        *_plain(known | cases | {"bowl": functions.bowl}, 2),
        *(Trial("oscillator", seed, "trap", oscillator, designs.latin(60)) for seed in (3, 4, 5)),
        *_bad_designs(known["ishigami"], functions.interactions),
        *_faulty_gradients(functions.triple_product, known["otl"]),
        *_traps(functions.raised_bowl, functions.beam, functions.free_fall),
    ]


def _reporting() -> list[Trial]:
    cases = published_cases("report")
    return [
        *_plain(GROUPS["held_out"].cases | cases, 4),
        *_bad_designs(functions.damped_wave, functions.reactor),
        *_faulty_gradients(functions.damped_wave, functions.reactor),
        *_traps(functions.reactor, functions.pressure_drop, functions.tank),
        *_plain({"reactor": functions.reactor}, 4),
    ]


@cache
def trials(half: str) -> list[Trial]:
    return {"tune": _tuning, "report": _reporting}[half]()
