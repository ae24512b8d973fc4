"""What a result file may ask of its reader, checked before anything is built. See docs/limits.rst.

A few bytes can stand for gigabytes: by compression, by references, or by a number that is a size.
So a file has an allowance that grows with its own size.
"""

import zipfile
from math import comb
from typing import Any

import numpy as np

from otpoincare.core.limits import MAX_INPUTS
from otpoincare.core.memory import check_memory
from otpoincare.storage.entries import Entry, Refusal

_LEAST_ALLOWANCE, _ALLOWANCE_RATIO = 64e6, 100
#: The bytes that one value of the manifest counts for, as a Python object.
_VALUE_BYTES = 100
MAX_DEPTH = 100
_MAX_DEGREE = 1_000
#: The largest number in a field of this name, in any kind of entry.
_CEILINGS = {
    **dict.fromkeys(["degree", "degrees", "exponents", "power"], _MAX_DEGREE),
    **dict.fromkeys(["dimension", "count"], MAX_INPUTS),
}


class PastLimit(Refusal):
    """A file that is whole, but asks too much."""

    def __init__(self, excess: str) -> None:
        super().__init__(f"is past the limits of a result file: {excess}.")


TOO_DEEP = f"its content is nested more than {MAX_DEPTH} deep"


def check_members(archive: zipfile.ZipFile, file_size: int) -> None:
    """Refuse an archive that would unpack to too much, from its directory alone."""
    members = archive.infolist()
    # The other methods cannot be stopped at the size that a member declares.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise PastLimit("it is compressed by another method than deflate")
    unpacked = sum(member.file_size for member in members)
    _check_allowance(unpacked, file_size, "it unpacks to")
    try:
        check_memory(unpacked, "reading it")
    except ValueError as error:
        raise Refusal(f"is too large: {error}") from None


def check_manifest(text: bytes, file_size: int) -> None:
    """Refuse a manifest of too many values, without parsing it."""
    values = sum(map(text.count, (b",", b"[", b"{")))
    _check_allowance(_VALUE_BYTES * values, file_size, "its manifest parses to")


def check_entries(root: Entry, file_size: int) -> None:
    """Refuse content that is too deep, or too large once each reference is counted as a copy."""
    known: dict[Entry, tuple[float, int]] = {}

    def measure(value: Any, depth: int) -> tuple[float, int]:
        """Its bytes, and the levels below it."""
        if depth > MAX_DEPTH:
            raise PastLimit(TOO_DEEP)
        if isinstance(value, Entry):
            if value not in known:
                size, height = measure(tuple(value.fields.values()), depth)
                _check_numbers(value)
                known[value] = size + _implied_bytes(value), height
            return known[value]
        if isinstance(value, tuple):
            sizes, heights = zip((0, 0), *(measure(part, depth + 1) for part in value), strict=True)
            return _VALUE_BYTES + sum(sizes), 1 + max(heights)
        if isinstance(value, np.ndarray):
            # An array without columns still has rows to list.
            return 8 * np.prod(np.maximum(value.shape, 1), dtype=float), 0
        return _VALUE_BYTES + (len(value) if isinstance(value, str) else 0), 0

    size, height = measure(root, 0)
    if height > MAX_DEPTH:
        raise PastLimit(TOO_DEEP)
    _check_allowance(size, file_size, "its content, with every repeat, comes to")


def _check_allowance(size: float, file_size: int, subject: str) -> None:
    allowance = _LEAST_ALLOWANCE + _ALLOWANCE_RATIO * file_size
    if not size <= allowance:
        raise PastLimit(
            f"{subject} {size / 1e6:,.0f} MB, and a file of {file_size / 1e6:.3g} MB may hold "
            f"{allowance / 1e6:,.0f} MB"
        )


def _check_numbers(entry: Entry) -> None:
    """Those that say how much to build. The schema checks their types later."""
    bounded = [(name, entry.fields.get(name), most) for name, most in _CEILINGS.items()]
    match entry.fields:
        case {"kernel": ("matern", smoothness)}:
            bounded.append(("smoothness", smoothness, _MAX_DEGREE))
        case {"recipe": "IndependentCopula" | "MinCopula", "arguments": (dimension,)}:
            bounded.append(("dimension", dimension, MAX_INPUTS))
        case {
            "recipe": "parameters",
            "arguments": ("KPermutationsDistribution" | "CombinationsDistribution", sizes),
        }:
            bounded.append(("dimension", sizes[0], MAX_INPUTS))
    for name, value, most in bounded:
        numbers = np.asarray(value)
        if numbers.dtype.kind in "fiu" and (largest := numbers.max(initial=0)) > most:
            raise PastLimit(f"a {entry.kind!r} has {name} {largest:,.0f}, and the most is {most:,}")


def _implied_bytes(entry: Entry) -> float:
    """The size of a table that an entry's numbers make its reader build."""
    match entry.fields:
        case {
            "recipe": "parameters",
            "arguments": ("Hypergeometric" | "ZipfMandelbrot", parameters),
        }:
            return 8 * abs(float(parameters[0]))
        case {"degree": int(degree), "origin": np.ndarray(size=features)} if degree > 0:
            return min(8 * features * comb(features + degree, degree), 2**63)
    return 0
