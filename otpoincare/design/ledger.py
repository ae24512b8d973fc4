"""The record of a campaign: its planned points and what the model gave at them."""

import threading
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.design.checkpoint import Checkpoint, Entry

#: Runs that finish after Ctrl-C are recorded from the executor's threads.
_WRITING = threading.RLock()

GRADIENT_SOURCES = ("Auto", "Differences", "None")

Key = tuple[float, ...]


class Outcome(NamedTuple):
    """What a run gave.

    Attributes
    ----------
    value : (q,)
    jacobian : (q, d)
        NaN where a derivative is unknown. None if no gradient was sought.
    source
        The gradient source that gave it. Checkpoints of version 1 do not say, and serve any.
    error
        What the model's gradient raised, if it did.
    """

    value: Array
    jacobian: Array | None = None
    source: str | None = None
    error: str | None = None

    @property
    def has_failed(self) -> bool:
        return not np.isfinite(self.value).all()

    @property
    def is_whole(self) -> bool:
        """Ctrl-C also kills outside solvers, so only a whole outcome is trusted after it."""
        has_lost_gradient = self.jacobian is not None and np.isnan(self.jacobian).all()
        return not (self.has_failed or has_lost_gradient)

    def lacks_gradient(self, source: str | None) -> bool:
        return not self.has_failed and (self.jacobian is None or self.source not in (source, None))


@dataclass(eq=False)
class Ledger:
    """What a campaign has planned and paid for. Each change goes to its checkpoint, if it has one.

    Attributes
    ----------
    points : (n, d)
        The design so far. It only grows.
    outcomes
        The runs that are finished, by row.
    replaced
        The runs with the model's own gradient that differences have replaced, by row.
    probes
        The values (q,) at other points, which finite differences have asked for.
    """

    points: Array
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    replaced: dict[int, Outcome] = field(default_factory=dict)
    probes: dict[Key, Array] = field(default_factory=dict)
    checkpoint: Checkpoint | None = None

    @classmethod
    def read(
        cls, checkpoint: Checkpoint, entries: dict[int, Entry], shape: tuple[int, int]
    ) -> Self:
        """Replay the entries of a checkpoint, for a model whose Jacobians have this shape."""
        ledger = cls(np.empty((0, shape[1])), checkpoint=checkpoint)
        for number, entry in sorted(entries.items(), key=lambda line: "points" not in line[1]):
            try:
                ledger._replay(entry, shape)
            except IndexError:
                raise ValueError(
                    f"Line {number} of the checkpoint {checkpoint.path} has a run at no planned "
                    'point. Put back the lines that hold "points", or delete that run.'
                ) from None
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                raise checkpoint.damage(number) from error
        return ledger

    def plan(self, points: Array) -> None:
        """Take in a design that starts with the known points, or that they start with."""
        self.check_design(points, "The earlier runs")
        start = len(self.points)
        if len(points) > start:
            self.points = np.concatenate([self.points, points[start:]])
            self._write([_plan_entry(self.points, start)])

    def check_design(self, points: Array, owner: str) -> None:
        size = min(len(points), len(self.points))
        # The last bits of a quantile may differ between the machines of a cluster, and older
        # checkpoints hold the atoms of a mixture only as near as a search for a root came.
        slack = 1e-10 * np.ptp(points, axis=0) if size else 0.0
        same = np.isclose(points[:size], self.points[:size], 8 * np.finfo(float).eps, slack)
        if not same.all():
            row, column = np.argwhere(~same)[0]
            raise ValueError(
                f"{owner} belong to another design: row {row}, column {column} was "
                f"{self.points[row, column]} and is now {points[row, column]}. To resume, use the "
                "same seed (ot.RandomGenerator.SetSeed), distribution and size; to start anew, use "
                "another path."
            )

    def record(self, outcomes: dict[int, Outcome]) -> None:
        for row, outcome in outcomes.items():
            self._set(row, outcome)
        self._write([_run_entry(row, outcome) for row, outcome in outcomes.items()])

    def record_probes(self, probes: dict[Key, Array]) -> None:
        self.probes.update(probes)
        self._write([{"probe": key, "value": value.tolist()} for key, value in probes.items()])

    def receive(self, key: Key, outcome: Outcome) -> None:
        """Record a call that is only known by its point, unless it tells nothing new."""
        (rows,) = np.nonzero((self.points == key).all(axis=1))
        if len(rows):
            self.record({row: outcome for row in rows.tolist() if self._gains(row, outcome)})
        elif key not in self.probes:
            self.record_probes({key: outcome.value})

    def unknown_among(self, values: dict[Key, Array]) -> tuple[Array, Array]:
        """The points (n, d) and values (n, q) that this ledger cannot vouch for."""
        known = self.values()
        news = {
            key: value
            for key, value in values.items()
            if key not in known or not np.array_equal(value, known[key], equal_nan=True)
        }
        return np.array(list(news)), np.array(list(news.values()))

    def merge(self, stored: Self) -> None:
        """Write what is known here to the ledger of a checkpoint, and carry on from that one."""
        with _WRITING:
            stored.plan(self.points)
            runs = self.outcomes.copy().items()
            stored.record({row: run for row, run in runs if stored._gains(row, run)})
            stored.record_probes(
                {key: self.probes[key] for key in {*self.probes} - {*stored.probes}}
            )
            self.points, self.checkpoint = stored.points, stored.checkpoint
            self.outcomes.update(stored.outcomes)
            self.replaced.update(stored.replaced)
            self.probes.update(stored.probes)

    def values(self) -> dict[Key, Array]:
        runs = self.outcomes.copy().items()
        return self.probes | {key_of(self.points[row]): run.value for row, run in runs}

    def _set(self, row: int, run: Outcome) -> None:
        if run.source != "Auto" and row in self.outcomes and self.outcomes[row].source == "Auto":
            self.replaced[row] = self.outcomes[row]
        self.outcomes[row] = run

    def _gains(self, row: int, run: Outcome) -> bool:
        known = self.outcomes.get(row)
        return known is None or (run.jacobian is not None and known.lacks_gradient(run.source))

    def _write(self, entries: list[Entry]) -> None:
        with _WRITING:
            if self.checkpoint is not None:
                self.checkpoint.append(entries)

    def _replay(self, entry: Entry, shape: tuple[int, int]) -> None:
        if "points" in entry:
            start = range(len(self.points) + 1).index(entry["start"])
            points = np.asarray_chkfinite(entry["points"], float)
            self.points = np.concatenate([self.points[:start], points])
            return
        value = np.array(entry["value"], float).reshape(shape[0])
        if "probe" in entry:
            self.probes[key_of(np.array(entry["probe"], float).reshape(shape[1]))] = value
            return
        if entry["row"] not in range(len(self.points)):
            raise IndexError(entry["row"])
        gradient = entry.get("gradient")
        jacobian = None if gradient is None else np.array(gradient, float).reshape(shape)
        source = entry.get("source") if entry.get("source") in GRADIENT_SOURCES else None
        self._set(int(entry["row"]), Outcome(value, jacobian, source, entry.get("error")))


def key_of(point: Array) -> Key:
    return tuple(point.tolist())


def _plan_entry(points: Array, start: int) -> Entry:
    return {"start": start, "points": points[start:].tolist()}


def _run_entry(row: int, outcome: Outcome) -> Entry:
    entry: Entry = {"row": row, "value": outcome.value.tolist()}
    if outcome.jacobian is None:
        return entry
    entry |= {"gradient": outcome.jacobian.tolist(), "source": outcome.source}
    return entry if outcome.error is None else entry | {"error": outcome.error}
