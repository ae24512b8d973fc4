"""Keeping Ctrl-C a KeyboardInterrupt while OpenTURNS runs Python code.

For the length of each call, OpenTURNS installs a SIGINT handler that throws a C++ exception. Thrown
through a Python model, that exception ends the process. Calls that overlap in threads even leave
the handler in place for good. So we give the signal back to Python: as soon as OpenTURNS enters
Python code, and at short intervals for the calls that this code makes in its turn.
"""

import ctypes
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

#: Seconds between two renewals of Python's handler.
_PERIOD = 0.01
_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)


@contextmanager
def interruptible() -> Iterator[None]:
    """Within this block, in any thread, Ctrl-C does what the script's handler says."""
    has_ended = threading.Event()
    threading.Thread(target=_renew_until, args=(has_ended,), daemon=True).start()
    try:
        yield
    except Exception as error:
        pass_interrupt(error)
        raise
    finally:
        _reclaim()
        has_ended.set()


@contextmanager
def interruptible_call() -> Iterator[None]:
    """The same around one call of a model, which is then covered from its first line."""
    with interruptible():
        try:
            if sys.getprofile() is None:
                sys.setprofile(_reclaim_on_entry)
            yield
        finally:
            if sys.getprofile() is _reclaim_on_entry:
                sys.setprofile(None)


def pass_interrupt(error: Exception) -> None:
    """OpenTURNS' own handler, and version 1.27, turn Ctrl-C into an error that only names it."""
    if "KeyboardInterrupt" in str(error).splitlines() or "InterruptionException" in str(error):
        raise KeyboardInterrupt from error


def _renew_until(has_ended: threading.Event) -> None:
    while not has_ended.wait(_PERIOD):
        _reclaim()


def _reclaim_on_entry(frame: FrameType, event: str, argument: object) -> None:
    """A profile hook that acts once, so that it does not slow the model."""
    if event == "call" and _is_openturns(frame.f_back) and not _is_openturns(frame):
        _reclaim()
        sys.setprofile(None)


def _is_openturns(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__package__") == "openturns"


def _reclaim() -> None:
    handler = signal.getsignal(signal.SIGINT)
    if handler is None:  # A program that embeds Python owns the signal.
        return
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)
    else:
        # Other threads need the C interface. This function of it hands a signal to `handler`.
        action = ctypes.pythonapi.PyErr_SetInterruptEx if callable(handler) else int(handler)
        _set_handler(signal.SIGINT, action)
