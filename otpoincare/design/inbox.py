"""A folder beside a checkpoint, where workers leave outcomes that may never reach the script."""

import glob
import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.design.checkpoint import TAG_LENGTH, Checkpoint
from otpoincare.design.ledger import Key, Outcome, key_of


@dataclass(frozen=True)
class Inbox:
    """One file for each finished call that is not yet in the checkpoint.

    Each run of a script has a folder of its own, which workers never create. So a worker that
    outlives its script cannot slip the values of an older model into the next one.
    """

    #: These paths are text, since a worker may have another system.
    checkpoint: str
    folder: str

    @classmethod
    def create(cls, checkpoint: Checkpoint) -> Self:
        folder = f"{checkpoint.path}.{checkpoint.tagged()}-{uuid.uuid4().hex[:TAG_LENGTH]}.inbox"
        with suppress(OSError):
            Path(folder).mkdir()
        return cls(str(checkpoint.path), folder)

    @classmethod
    def left_beside(cls, checkpoint: Checkpoint) -> list[Self]:
        """The inboxes of this checkpoint, and of any other that has had its path."""
        path, tag = checkpoint.path, "[0-9a-f]" * TAG_LENGTH
        folders = path.parent.glob(f"{glob.escape(path.name)}.{tag}-{tag}.inbox")
        return [cls(str(path), str(folder)) for folder in folders]

    def put(self, point: Array, outcome: Outcome) -> None:
        """A worker that cannot reach the folder goes on without it."""
        gradient = None if outcome.jacobian is None else outcome.jacobian.tolist()
        with suppress(OSError):
            self._file(point).write_text(
                json.dumps([point.tolist(), outcome.value.tolist(), gradient]), "utf-8"
            )

    def get(self, point: Array) -> Outcome | None:
        return _read(self._file(point)).get(key_of(point))

    def read(self, checkpoint: Checkpoint) -> dict[Key, Outcome]:
        """The outcomes that are waiting for this very checkpoint."""
        if not self.folder.startswith(f"{self.checkpoint}.{checkpoint.tag}-"):
            return {}
        files = [file for file in Path(self.folder).glob("*") if file.suffix in ("", self._stamp())]
        return {key: outcome for file in files for key, outcome in _read(file).items()}

    @contextmanager
    def taking(self, point: Array) -> Iterator[None]:
        """Remove the file of a call once this block has written it to the checkpoint.

        Meanwhile the file bears the checkpoint's date, and only counts while that date holds. So if
        a kill comes in between, the run is neither lost nor brought back after the user deletes it.
        """
        file = self._file(point)
        with suppress(OSError):
            file = file.replace(file.with_suffix(self._stamp()))
        yield
        with suppress(OSError):
            file.unlink()

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _file(self, point: Array) -> Path:
        return Path(self.folder, hashlib.sha256(point.tobytes()).hexdigest()[:32])

    def _stamp(self) -> str:
        return f".{Path(self.checkpoint).stat().st_mtime_ns}"


def _read(file: Path) -> dict[Key, Outcome]:
    """Nothing if the file is out of reach, or if a kill has torn it."""
    try:
        point, value, gradient = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    rest = () if gradient is None else (np.array(gradient), "Auto")
    return {tuple(point): Outcome(np.array(value), *rest)}
