"""The file that keeps a campaign, one JSON object a line, and that users may edit by hand."""

import json
import os
import sys
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from otpoincare.data.names import Names

Entry = dict[str, Any]

_FORMAT = "otpoincare checkpoint"
_VERSION = 2
TAG_LENGTH = 8


class Checkpoint:
    """Entries are appended and synced, so a kill can only tear the last line."""

    def __init__(self, path: Path, input_names: Names, output_names: Names) -> None:
        self.path = path
        self._header = {
            "format": _FORMAT,
            "version": _VERSION,
            "inputs": len(input_names),
            "outputs": len(output_names),
            "input_names": list(input_names),
            "output_names": list(output_names),
        }
        #: A random name that ties inboxes to this file, whatever is edited in it.
        self.tag: str | None = None
        self._held: BinaryIO | None = None
        self._written: set[bytes] = set()
        #: The size of the file as we left it, or None if a write was cut short.
        self._size: int | None = 0
        #: The size without a torn last line.
        self._whole_size = 0
        #: What must come before the next entry: the header, or a line end that an editor took away.
        self._opening = b""

    @contextmanager
    def held(self) -> Iterator[dict[int, Entry]]:
        """Keep other scripts out, and give the entries by line number."""
        with self.path.open("a+b") as file:
            _lock(file, self.path)
            file.seek(0)
            entries = self._parse(file.read())
            self._held = file
            try:
                yield entries
            finally:
                self._held = None

    def append(self, entries: list[Entry]) -> None:
        # An entry comes twice when Ctrl-C leaves its caller unsure that it was written.
        lines = [line for line in map(_line, entries) if line not in self._written]
        if not lines:
            return
        # Closing any handle of the file would release the lock.
        with nullcontext(self._held) if self._held else self.path.open("ab") as file:
            size = self.path.stat().st_size if self.path.exists() else -1
            # This also stops a second script where the file system has no locks.
            if self._size not in (size, None):
                raise RuntimeError(
                    f"The checkpoint {self.path} was changed by another program while in use. "
                    "Give each script its own path. The runs are kept in memory: call run() again."
                )
            if self._size != self._whole_size:
                file.truncate(self._whole_size)
            content = self._opening + b"".join(lines)
            self._size = None
            file.write(content)
            file.flush()
            self._size = self._whole_size = self._whole_size + len(content)
            self._opening = b""
            self._written.update(lines)
            os.fsync(file.fileno())

    def tagged(self) -> str:
        """The tag, which the file is given when it first needs one."""
        if self.tag is None:
            self.tag = uuid.uuid4().hex[:TAG_LENGTH]
            self.append([{"inbox": self.tag}])
        return self.tag

    def damage(self, number: int) -> ValueError:
        return ValueError(
            f"Line {number} of the checkpoint {self.path} is damaged. "
            "If it held a run, delete the line and only that run is done again."
        )

    def _parse(self, content: bytes) -> dict[int, Entry]:
        whole = _without_torn_line(content)
        lines = enumerate(whole.splitlines(), start=1)
        texts = {number: line.decode("utf-8-sig", "replace").strip() for number, line in lines}
        entries = {number: _entry(text) for number, text in texts.items() if text}
        self._size, self._whole_size = len(content), len(whole)
        self._opening = b"" if whole.endswith(b"\n") or not whole else b"\n"
        start = _line({"format": _FORMAT})[:-2]
        torn = content[len(whole) :]
        if not entries and start.startswith(torn[: len(start)]):
            self._opening += _line(self._header)
        else:
            self._check_header(entries.pop(min(entries, default=0), {}))
        for number in [number for number, entry in entries.items() if "inbox" in entry]:
            self.tag = str(entries.pop(number)["inbox"])
        return entries

    def _check_header(self, found: Entry) -> None:
        if found.get("format") != _FORMAT:
            raise ValueError(
                f"{self.path} exists and is not a checkpoint: its first line should be "
                f"{json.dumps(self._header)}, in UTF-8. Choose another path."
            )
        if found.get("version") not in range(1, _VERSION + 1):
            raise ValueError(
                f"The checkpoint {self.path} has version {found.get('version')!r}, and this "
                f"otpoincare reads versions 1 to {_VERSION}."
            )
        # Version 1 has no names.
        for key in ("inputs", "outputs", "input_names", "output_names"):
            if key in found and _text(found[key]) != _text(self._header[key]):
                raise ValueError(
                    f'The checkpoint {self.path} comes from another model: it has "{key}": '
                    f"{found[key]}, and this model has {self._header[key]}. Choose another path."
                )


def _line(entry: Entry) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _text(value: Any) -> str:
    """An editor may spell an accented letter as two characters."""
    return unicodedata.normalize("NFC", json.dumps(value, ensure_ascii=False))


def _entry(text: str) -> Entry:
    """The object on a line, or an empty one."""
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}


def _without_torn_line(content: bytes) -> bytes:
    """A torn line opens an object and does not close it. An editor may have added a line end."""
    last = (content.rstrip().splitlines() or [b""])[-1]
    # A power cut may leave zeros in place of the line.
    is_torn = last.startswith((b"{", b"\0")) and b"}" not in last
    return content[: content.rindex(last)] if is_torn else content


def _lock(file: BinaryIO, path: Path) -> None:
    """Take a lock that ends with the process, and that forked workers do not inherit."""
    if sys.platform == "win32":
        return
    import fcntl

    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise ValueError(
            f"The checkpoint {path} is in use by another script. "
            "Wait for that one to end, or choose another path."
        ) from None
    except OSError:
        pass  # Cluster file systems often have no locks.
