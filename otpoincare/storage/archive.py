"""The result file: a zip of a JSON manifest and of arrays. See docs/storage.rst."""

import io
import json
import os
import uuid
import zipfile
from functools import cache
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from otpoincare.core.record import Record
from otpoincare.selection.study import Reduction, Study
from otpoincare.storage import version1
from otpoincare.storage.codec import decode, encode
from otpoincare.storage.entries import Entry, Refusal, flatten, link
from otpoincare.storage.limits import (
    TOO_DEEP,
    PastLimit,
    check_entries,
    check_manifest,
    check_members,
)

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
    root = encode(record)
    # A file's allowance grows with its size, so content that compresses too well is left as it is.
    for compression in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
        content = _pack(root, compression)
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _read_manifest(archive, len(content))
            check_entries(root, len(content))
        except PastLimit as refusal:
            reason = refusal
        else:
            return _write_atomically(Path(path).resolve(), content)
    raise ValueError(f"The result is not saved, since it {reason} Keep it with pickle.")


def load(path: str | os.PathLike[str], kind: type[R]) -> R:
    """Read a record of this kind. Nothing in the file is run."""
    with Path(path).open("rb") as file:
        try:
            record = decode(_unpack(file))
        except Refusal as refusal:
            raise ValueError(f"{path} {refusal}") from refusal.__cause__
        except RecursionError:
            raise ValueError(f"{path} {PastLimit(TOO_DEEP)}") from None
        except Exception as error:  # Damage shows as any error of zipfile, zlib, json or NumPy.
            raise ValueError(
                f"{path} is truncated or damaged, and cannot be read: {error}"
            ) from error
    if not isinstance(record, kind):
        if reader := _READERS.get(type(record)):
            raise ValueError(f"{path} holds a {reader}: read it with {reader}.Load.")
        raise ValueError(f"{path}: expected {kind.__name__}, got {type(record).__name__}.")
    return record


def _pack(root: Entry, compression: int) -> bytes:
    manifest, arrays = flatten(root)
    text = json.dumps({"format": FORMAT, "version": VERSION, **manifest}, allow_nan=False)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # A ZipInfo has a fixed date, so equal records give equal files.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, compression)
        for name, array in arrays.items():
            member = io.BytesIO()
            np.save(member, array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(name), member.getvalue(), compression)
    return content.getvalue()


def _unpack(file: BinaryIO) -> Entry:
    if not b"PK".startswith(file.read(2)):
        raise Refusal("is not an otpoincare file.")
    file_size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        manifest = json.loads(_read_manifest(archive, file_size))
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise Refusal("is not an otpoincare file.")
        if manifest["version"] > VERSION:
            raise Refusal(
                f"has format version {manifest['version']}, newer than version {VERSION} "
                "that this release reads. Upgrade otpoincare."
            )

        @cache
        def array(name: str) -> np.ndarray:
            return np.lib.format.read_array(io.BytesIO(_read(archive, name)), allow_pickle=False)

        root = _VERSIONS[manifest["version"]](manifest, array)
    check_entries(root, file_size)
    return root


def _read_manifest(archive: zipfile.ZipFile, file_size: int) -> bytes:
    if _MANIFEST not in archive.namelist():
        raise Refusal("is not an otpoincare file.")
    check_members(archive, file_size)
    text = _read(archive, _MANIFEST)
    check_manifest(text, file_size)
    return text


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the size that the member declares. ``ZipFile.read`` would inflate it all."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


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
