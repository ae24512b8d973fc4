"""The memory that this process can still take, and the refusal of what would not fit in it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
#: By the controllers of a line of `_MEMBERSHIPS`: the folder of its groups, and their limit's file.
_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}
#: Less than this is not worth reading the system's files for.
_NEGLIGIBLE = 2**24


def check_memory(needed: float, subject: str, advice: str = "") -> None:
    """Refuse to take `needed` more bytes, if the machine or a limit on the process forbids it."""
    if needed < _NEGLIGIBLE:
        return
    room, cause = min(_rooms())
    if needed > room:
        raise ValueError(
            f"{subject} would need at least {needed / 1e9:.3g} GB of memory, and {cause} leaves "
            f"{max(room, 0) / 1e9:.3g} GB. {advice}".strip()
        )


def _rooms() -> Iterator[tuple[int, str]]:
    process = psutil.Process()
    used = process.memory_info()
    yield psutil.virtual_memory().total - used.rss, "this machine"
    if psutil.LINUX:
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            yield limit - used.vms, "the limit on this process (ulimit -v)"
        for limit in _group_limits():
            yield limit - used.rss, "the limit on this container or job (cgroup)"


def _group_limits() -> Iterator[int]:
    """Those of the process's control group and of its ancestors, where they can be read."""
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in _LIMIT_FILES:
                folder, name = _LIMIT_FILES[controllers]
                for place in Path(group, name).relative_to("/").parents:
                    with suppress(OSError, ValueError):  # No limit is written "max".
                        yield int((_GROUPS / folder / place / name).read_text())
