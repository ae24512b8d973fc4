"""The result file: a zip of a JSON manifest and of arrays. See docs/storage.rst."""

import io
import json
import os
import uuid
import zipfile
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from otpoincare.core.record import Record
from otpoincare.selection.study import Reduction, Study
from otpoincare.storage import version1
from otpoincare.storage.codec import decode, encode
from otpoincare.storage.entries import Entry, Refusal, flatten, link

R = TypeVar("R", bound=Record)

FORMAT = "otpoincare"
VERSION = 2
_MANIFEST = "manifest.json"
#: From the manifest and the arrays of each version to today's entries.
_VERSIONS = {1: version1.migrate, VERSION: link}
#: The public class that reads each kind of file, since users never see the records' names.
_READERS: dict[type, str] = {Study: "PoincareResult", Reduction: "PoincareFeatureResult"}


def save(record: Record, path: str | os.PathLike[str]) -> None:
    """Write a record. Whatever happens, `path` holds either its old content or all the new."""
    _write_atomically(Path(path).resolve(), _pack(encode(record)))


def load(path: str | os.PathLike[str], kind: type[R]) -> R:
    """Read a record of this kind. Nothing in the file is run."""
    content = Path(path).read_bytes()
    try:
        record = decode(_unpack(content))
    except Refusal as refusal:
        raise ValueError(f"{path} {refusal}") from refusal.__cause__
    except Exception as error:  # Damage shows as any error of zipfile, zlib, json or NumPy.
        raise ValueError(f"{path} is truncated or damaged, and cannot be read: {error}") from error
    if not isinstance(record, kind):
        if reader := _READERS.get(type(record)):
            raise ValueError(f"{path} holds a {reader}: read it with {reader}.Load.")
        raise ValueError(f"{path}: expected {kind.__name__}, got {type(record).__name__}.")
    return record


def _pack(root: Entry) -> bytes:
    manifest, arrays = flatten(root)
    text = json.dumps({"format": FORMAT, "version": VERSION, **manifest}, allow_nan=False)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # A ZipInfo has a fixed date, so equal records give equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            member = io.BytesIO()
            np.save(member, array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(name), member.getvalue(), zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _unpack(content: bytes) -> Entry:
    if not b"PK".startswith(content[:2]):
        raise Refusal("is not an otpoincare file.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise Refusal("is not an otpoincare file.")
        if manifest["version"] > VERSION:
            raise Refusal(
                f"has format version {manifest['version']}, newer than version {VERSION} "
                "that this release reads. Upgrade otpoincare."
            )

        @cache
        def array(name: str) -> np.ndarray:
            return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)

        return _VERSIONS[manifest["version"]](manifest, array)


def _write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".otpoincare-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
