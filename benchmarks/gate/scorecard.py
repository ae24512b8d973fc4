"""The gate's figures, from the records of two commits."""

from collections import defaultdict

import numpy as np

from benchmarks.gate.measure import Record
from benchmarks.timing import print_table
from otpoincare.core.arrays import Array

#: Errors below the first are all the same, and only those above the second need an estimate.
_FLOOR, _ESTIMATED = 1e-6, 1e-5


def print_scorecard(title: str, old: list[Record], new: list[Record]) -> None:
    # Both commits meet the better of their two krigings.
    kriging = np.fmin(_errors(old, "kriging"), _errors(new, "kriging"))
    before, after = (_figures(records, _errors(old), kriging) for records in (old, new))
    print_table(
        title, [{"Measure": name, "Old": before[name], "New": after[name]} for name in after]
    )


def print_cases(old: list[Record], new: list[Record]) -> None:
    rows = [
        {
            "Case": f"{after['name']} ({after['seed']})",
            "Old": f"{before['error']:.1e}",
            **{key: f"{after.get(key, np.nan):.1e}" for key in ("error", "kriging", "reported")},
            "coverage": f"{after.get('coverage', np.nan):.0%}",
            "m": after.get("dimension", after.get("failure")),
        }
        for before, after in zip(old, new, strict=True)
    ]
    print_table("Each fit", rows)


def _figures(records: list[Record], old_errors: Array, kriging: Array) -> dict[str, str]:
    errors, kinds = _errors(records), np.array([record["kind"] for record in records])
    is_plain, changes, losses = kinds == "plain", errors / old_errors, errors / kriging
    by_case = defaultdict(list)
    for record, change in zip(records, changes, strict=True):
        by_case[record["name"]].append(change)
    worst = max(by_case, key=lambda name: np.median(by_case[name]))
    honesty = _column(records, "reported") / _column(records, "error")
    counted, on_bad = honesty[errors > _ESTIMATED], honesty[kinds == "bad design"]
    return {
        "Fits, and failures": f"{len(records)}, {np.isinf(errors).sum()}",
        "Error over the old, geometric mean": f"{_geometric_mean(changes):.2f}",
        "  on plain cases alone": f"{_geometric_mean(changes[is_plain]):.2f}",
        "  worst median of a case": f"{np.median(by_case[worst]):.2f} ({worst})",
        "Error over kriging's, worst": f"{np.nanmax(losses):.2f}",
        "  share above 1.25": f"{np.mean(losses > 1.25):.1%}",
        "Reported over true, within 1/3 to 3": f"{np.mean((counted > 1 / 3) & (counted < 3)):.1%}",
        "  share under 1/10": f"{np.mean(counted < 0.1):.1%}",
        "  least on bad designs": f"{on_bad.min():.2g}",
        "Intervals: median coverage; share under 85%": _coverage(_column(records, "coverage")),
        "Bands of draws: the same": _coverage(_column(records, "band coverage")),
        "Faulty gradients over values alone, worst": (
            f"{np.nanmax(errors / _errors(records, 'values alone')):.2f}"
        ),
        "Seconds for a fit, mean": f"{np.nanmean(_column(records, 'seconds')):.1f}",
    }


def _column(records: list[Record], key: str) -> Array:
    return np.array([record.get(key, np.nan) for record in records])


def _errors(records: list[Record], key: str = "error") -> Array:
    return np.maximum(_column(records, key), _FLOOR)


def _geometric_mean(ratios: Array) -> float:
    """Over the fits that both commits finished."""
    return float(np.exp(np.log(ratios[np.isfinite(ratios) & (ratios > 0)]).mean()))


def _coverage(shares: Array) -> str:
    if np.isnan(shares).all():
        return "none"
    return f"{np.nanmedian(shares):.1%}; {np.mean(shares < 0.85):.1%}"
