"""Progress and stop callbacks, and the progress bar of long fits."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from otpoincare.core.interrupts import interruptible

#: Seconds before the bar appears, so that short fits stay silent.
_BAR_DELAY = 2.0


class Monitor:
    """Turns the shares of successive phases into one rising percentage, and remembers a stop."""

    def __init__(self, report: Callable[[float], Any], ask_stop: Callable[[], Any] | None) -> None:
        self._report = report
        self._ask_stop = ask_stop
        self._percent = 0.0
        self._is_stopped = False

    def phase(self, start: float, end: float) -> Callable[[float], None]:
        """A callback that takes the share, from 0 to 1, of the work between two percentages."""
        return lambda share: self.reach(start + (end - start) * share)

    def reach(self, percent: float) -> None:
        if percent > self._percent:
            self._percent = percent
            self._report(percent)

    def should_stop(self) -> bool:
        self._is_stopped = self._is_stopped or bool(self._ask_stop and self._ask_stop())
        return self._is_stopped


@contextmanager
def monitored(
    progress: Callable[[float], Any] | None, stop: Callable[[], Any] | None
) -> Iterator[Monitor]:
    """A monitor for one run, which Ctrl-C can end."""
    with interruptible(), _monitor(progress, stop) as monitor:
        yield monitor


@contextmanager
def _monitor(
    progress: Callable[[float], Any] | None, stop: Callable[[], Any] | None
) -> Iterator[Monitor]:
    """Without a progress callback, a watching user gets a bar."""
    if progress or not _is_watched():
        monitor = Monitor(progress or (lambda percent: None), stop)
        yield monitor
        monitor.reach(100.0)
        return
    from tqdm import tqdm

    layout = "otpoincare {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=100.0, delay=_BAR_DELAY, leave=False, bar_format=layout) as bar:
        yield Monitor(lambda percent: bar.update(percent - bar.n), stop)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
