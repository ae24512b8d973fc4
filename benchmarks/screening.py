"""How often the screening alters sound runs, and how often it finds faulty ones.

Run as ``python -m benchmarks.screening [sound] [faulty]``.
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import openturns as ot

from benchmarks import hard_cases
from benchmarks.case import Case, Design, FunctionCase, InexactCase, formula
from benchmarks.cases import GROUPS
from benchmarks.gradient_check import AWKWARD
from otpoincare.api.preparation import Preparation
from otpoincare.core.arrays import Array
from otpoincare.data.campaign import read_campaign
from otpoincare.selection.screening.screen import Screening

_CUBE, _NORMAL = [ot.Uniform(-1, 1)], [ot.Normal()]


def _past(excess: Array) -> Array:
    return excess * (excess.real > 0)


#: The benchmark cases, all with exact gradients.
CASES = {
    name: FunctionCase(case.distribution, 1, case.function, case.gradient)
    for name, case in (GROUPS["standard"].cases | hard_cases.EXTRA).items()
}
AWKWARD_CASES = {
    f"{name}, d = {dimension}": formula(_CUBE * dimension, 1)(function)
    for (name, function), dimension in product(AWKWARD.items(), (2, 5))
}
#: Functions whose largest values are rare and true.
EXTREME_CASES = {
    "exp(3x)": formula(_NORMAL * 3, 1)(lambda x: np.exp(3 * x[:, 0]) + x[:, 1]),
    "corner peak": formula(_CUBE * 6, 1)(lambda x: (7 + x.sum(axis=1)) ** -7),
    "resonance": formula(_CUBE * 3, 1)(lambda x: ((x[:, 0] + 0.3 * x[:, 1]) ** 2 + 1e-4) ** -0.5),
    "lognormal ratio": formula(_NORMAL * 4, 1)(lambda x: np.exp(x[:, 0]) / (0.1 + x[:, 1] ** 2)),
    "ramp": formula(_NORMAL * 3, 1)(
        lambda x: x[:, 0] + x[:, 1] ** 2 / 2 + x[:, 2] + 100 * _past(x[:, 0] + x[:, 1] - 2.5)
    ),
    "exceedance": formula(_NORMAL * 3, 1)(lambda x: _past(x.sum(axis=1) - 3)),
    "rare jump": formula(_CUBE * 4, 1)(
        lambda x: x[:, 0] + x[:, 1] ** 2 + 20 * (x[:, 2].real > 0.95)
    ),
    "narrow peak": formula(_CUBE * 2, 1)(
        lambda x: x[:, 0] + 10 * np.exp(-100 * (x**2).sum(axis=1))
    ),
}


class Outcome(NamedTuple):
    """The rows dropped, the rows that lost their gradient, and the gradients that are left."""

    failed: set[int]
    stripped: set[int]
    gradients: Array
    notes: str


def screen(case: Case, points: Array, values: Array, gradients: Array | None) -> Outcome | None:
    """What the screening makes of these runs. None if the gradients are refused."""
    given = read_campaign(points, values, gradients, case.distribution)
    coordinates = Preparation.build(given, case.distribution).coordinates
    try:
        campaign = Screening(drops_failed_runs=True).apply(given, coordinates)
    except ValueError:
        return None
    stripped = campaign.rows[given.runs.has_gradient[campaign.rows] & ~campaign.runs.has_gradient]
    left = np.zeros_like(points)
    left[campaign.rows] = campaign.runs.gradients[:, 0]
    return Outcome(set(campaign.failed_rows), set(stripped), left, " ".join(campaign.notes))


def count_false_alarms(title: str, cases: dict[str, Case], designs: int) -> None:
    alarms, start = defaultdict(Counter), time.process_time()
    draws = list(product(cases, (20, 50, 150), range(designs)))
    for name, size, seed in draws:
        points, values, gradients = cases[name].draw(size, 300 + seed)
        for kind, given in (("with gradients", gradients), ("values only", None)):
            outcome = screen(cases[name], points, values, given)
            if outcome is None:
                alarms["gradients refused"][name] += 1
                continue
            alarms[f"value taken as failed, {kind}"][name] += bool(outcome.failed)
            alarms[f"value named and kept, {kind}"][name] += "were kept" in outcome.notes
            alarms["gradient left out"][name] += bool(outcome.stripped)
            alarms["gradients called too small"][name] += "too small" in outcome.notes
            alarms["factor applied"][name] += "constant factor" in outcome.notes
    print(f"{title}: {len(draws)} designs in {time.process_time() - start:.0f} s")
    for alarm, counts in alarms.items():
        print(f"  {alarm}: {counts.total()} {dict(+counts)}")


def detections(case: FunctionCase, size: int, seed: int) -> Iterator[tuple[str, str]]:
    """Each fault, and what became of it."""
    design = case.draw(size, seed)
    yield from _value_detections(case, design)
    points, values, gradients = design
    scales = Preparation.build(read_campaign(*design, None), case.distribution).coordinates.factors
    is_strongest = np.arange(len(scales)) == np.abs(gradients / scales).mean(axis=0).argmax()
    for fault, factors in {
        "strongest column 2% too large": 1 + 0.02 * is_strongest,
        "all 1,000 times too small": 1e-3,
        "per standard coordinate": 1 / scales,
    }.items():
        if np.allclose(factors, 1):
            continue
        outcome = screen(case, points, values, gradients * factors)
        if outcome is None:
            yield fault, "refused"
        else:
            verdict = "named" if "too small" in outcome.notes else "missed"
            yield fault, "corrected" if "constant factor" in outcome.notes else verdict
    wild = gradients.copy()
    wild[3] = 1e3 * np.abs(gradients).mean(axis=0)
    outcome = screen(case, points, values, wild)
    yield "one gradient 1,000 times the mean", str(outcome and outcome.stripped == {3})
    inexact = InexactCase(case.distribution, 1, case.function, case.gradient).draw(size, seed)
    outcome = screen(case, *inexact)
    is_wild = (np.abs(inexact.gradients - gradients) > np.abs(gradients)).any(axis=1)
    for row in range(size):
        kind = "wild" if is_wild[row] else "ordinary"
        yield f"inexact adjoint, {kind} row left out", str(outcome and row in outcome.stripped)


def _value_detections(case: Case, design: Design) -> Iterator[tuple[str, str]]:
    """Failure codes among values of mean 5 and deviation 1/2."""
    scale = 0.5 / design.values.std()
    for code, rows in ((1e30, {3}), (-999, {3}), (-999, {3, 8, 9}), (0, {3})):
        values = 5 + scale * (design.values - design.values.mean())
        values[list(rows)] = code
        for kind, given in (("with gradients", scale * design.gradients), ("values only", None)):
            outcome = screen(case, design.points, values, given)
            verdict = "named" if outcome and "were kept" in outcome.notes else "missed"
            is_found = outcome and outcome.failed == rows
            yield f"{len(rows)} of {code:g}, {kind}", "failed" if is_found else verdict


def main(parts: list[str]) -> None:
    if "sound" in parts:
        count_false_alarms("Benchmark cases", CASES, 4)
        count_false_alarms("Awkward functions", AWKWARD_CASES, 3)
        count_false_alarms("Rare extremes", EXTREME_CASES, 6)
    if "faulty" in parts:
        verdicts = defaultdict(Counter)
        for case, size in product(CASES.values(), (50, 150)):
            for fault, verdict in detections(case, size, size):
                verdicts[fault][verdict] += 1
        for fault, counts in verdicts.items():
            print(f"{fault}: {dict(counts)}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["sound", "faulty"])
