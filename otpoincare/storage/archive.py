"""The result file: a tree of records as a zip of JSON and .npy. See docs/storage.rst."""

import dataclasses
import io
import json
import math
import os
import uuid
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import openturns as ot

from otpoincare.core.record import Record
from otpoincare.storage.laws import StoredLaw, store_law
from otpoincare.storage.openturns_xml import read_study, write_study

R = TypeVar("R", bound=Record)

FORMAT = "otpoincare"
VERSION = 1
_MANIFEST = "manifest.json"
#: The public class that reads each kind of file, since users never see the records' names.
_READERS = {"Study": "PoincareResult", "Reduction": "PoincareFeatureResult"}


def save(record: Record, path: str | os.PathLike[str]) -> None:
    """Write a record. Whatever happens, `path` holds either its old content or all the new."""
    encoder = _Encoder()
    root = encoder.encode(record, type(record).__name__)
    manifest = {"format": FORMAT, "version": VERSION, "root": root, "objects": encoder.objects}
    members = {_MANIFEST: json.dumps(manifest, allow_nan=False).encode(), **encoder.members}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            # A ZipInfo has a fixed date, so equal records give equal files.
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
    _write_atomically(Path(path).resolve(), content.getvalue())


def load(path: str | os.PathLike[str], kind: type[R]) -> R:
    """Read a record of this kind. Nothing in the file is run."""
    content = Path(path).read_bytes()
    try:
        record = _decode(content)
    except _Refusal as refusal:
        raise ValueError(f"{path} {refusal}") from None
    except Exception as error:  # Damage shows as any error of zipfile, zlib, json or NumPy.
        raise ValueError(f"{path} is truncated or damaged, and cannot be read: {error}") from error
    if not isinstance(record, kind):
        if reader := _READERS.get(type(record).__name__):
            raise ValueError(f"{path} holds a {reader}: read it with {reader}.Load.")
        raise ValueError(f"{path}: expected {kind.__name__}, got {type(record).__name__}.")
    return record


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


class _Encoder:
    """Lists each array, distribution and record once, after the objects that it holds."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.members: dict[str, bytes] = {}
        # Holding each object keeps its id from being given to another.
        self._seen: dict[int, tuple[int, Any]] = {}

    def encode(self, value: Any, place: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, tuple):
            return [self.encode(item, place) for item in value]
        if id(value) not in self._seen:
            self.objects.append(self._describe(value, place))
            self._seen[id(value)] = len(self.objects) - 1, value
        return {"object": self._seen[id(value)][0]}

    def _describe(self, value: Any, place: str) -> dict[str, Any]:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            name, member = f"arrays/{len(self.members)}.npy", io.BytesIO()
            np.save(member, value, allow_pickle=False)
            self.members[name] = member.getvalue()
            return {"array": name}
        if isinstance(value, ot.Distribution | ot.DistributionImplementation):
            return {"distribution": self.encode(store_law(ot.Distribution(value)), place)}
        if isinstance(value, ot.Function):
            return {"function": _function_text(value)}
        kind = type(value).__name__
        if Record.kinds.get(kind) is not type(value) or not dataclasses.is_dataclass(value):
            raise TypeError(
                f"{place} cannot be saved: expected a number, text, a numerical array, a tuple, "
                f"a distribution or a record class with a name of its own, got a {kind}."
            )
        fields = {
            field.name: self.encode(getattr(value, field.name), f"{place}.{field.name}")
            for field in dataclasses.fields(value)
            if field.init
        }
        return {"record": kind, "fields": fields}


def _function_text(function: ot.Function) -> str:
    try:
        text = write_study(function)
        read_study(text, ot.Function)  # OpenTURNS writes some objects that it cannot read.
    except Exception as error:
        raise ValueError(
            f"A function of the basis cannot be saved: {error} Write it as an "
            "ot.SymbolicFunction, or pickle the result for your own use."
        ) from error
    return text


class _Refusal(Exception):
    """A sound file that is not for us. The message follows the path."""


def _decode(content: bytes) -> Any:
    if not b"PK".startswith(content[:2]):
        raise _Refusal("is not an otpoincare file.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise _Refusal("is not an otpoincare file.")
        if manifest["version"] > VERSION:
            raise _Refusal(
                f"has format version {manifest['version']}, newer than version {VERSION} "
                "that this release reads. Upgrade otpoincare."
            )
        objects: list[Any] = []
        for entry in manifest["objects"]:
            objects.append(_build(entry, objects, archive))
    return _value(manifest["root"], objects)


def _build(entry: dict[str, Any], objects: list[Any], archive: zipfile.ZipFile) -> Any:
    if "array" in entry:
        member = io.BytesIO(archive.read(entry["array"]))
        return np.lib.format.read_array(member, allow_pickle=False)
    if "distribution" in entry:
        return _build_law(_value(entry["distribution"], objects))
    if "function" in entry:
        return read_study(entry["function"], ot.Function)
    if entry["record"] not in Record.kinds:
        raise _Refusal(
            f"holds a record of unknown kind {entry['record']!r}. "
            "Upgrade otpoincare, or first import the module that defines it."
        )
    fields = {name: _value(field, objects) for name, field in entry["fields"].items()}
    return Record.kinds[entry["record"]](**fields)


def _build_law(law: StoredLaw) -> ot.Distribution:
    try:
        return law.build()
    except Exception as error:
        raise _Refusal(
            f"holds a distribution that OpenTURNS {ot.__version__} cannot rebuild: {error}"
        ) from error


def _value(encoded: Any, objects: list[Any]) -> Any:
    if isinstance(encoded, list):
        return tuple(_value(item, objects) for item in encoded)
    if isinstance(encoded, dict):
        return float(encoded["float"]) if "float" in encoded else objects[encoded["object"]]
    return encoded
