"""The schema against the classes that it stores."""

import dataclasses
import re
from pathlib import Path
from typing import get_type_hints

import pytest

from otpoincare.core.basis import Basis
from otpoincare.core.maps import SmoothMap
from otpoincare.core.uncertainty import Uncertainty
from otpoincare.storage.schema import KINDS

ROWS = [kind for kind in KINDS if not kind.join]
#: The maps that only posterior draws are made of. Draws are never saved.
DRAW_PARTS = {"Columns", "FourierField", "Product", "Scaled", "Sum"}
DRAW_PARTS |= {"_Deviation", "_FeaturesAndNoise", "_FirstOrderChange", "_Miss", "_UnwarpedError"}
DRAW_PARTS |= {"_SharpShare"}


def descendants(cls):
    return {cls}.union(*map(descendants, cls.__subclasses__()))


def unstored(cls, paths):
    """The attributes of a dataclass, or of those nested in it, that these paths leave out."""
    for field in dataclasses.fields(cls):
        prefix = f"{field.name}."
        if nested := {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}:
            yield from unstored(get_type_hints(cls)[field.name], nested)
        elif field.init and field.name not in paths:
            yield f"{cls.__name__}.{field.name}"


@pytest.mark.parametrize("kind", ROWS, ids=lambda kind: kind.cls.__name__)
def test_a_row_stores_every_attribute(kind):
    assert not list(unstored(kind.cls, set(kind.paths.values())))


def test_every_map_basis_and_variance_has_a_row():
    classes = descendants(SmoothMap) | descendants(Basis) | descendants(Uncertainty)
    ours = {cls for cls in classes if cls.__module__.startswith("otpoincare.")}
    without_row = set(filter(dataclasses.is_dataclass, ours)) - {kind.cls for kind in KINDS}
    assert {cls.__name__ for cls in without_row} == DRAW_PARTS


def test_the_manual_names_every_kind_and_field():
    manual = (Path(__file__).parents[2] / "docs/storage.rst").read_text()
    sections = dict(re.findall(r"^``(\w+)``\n((?: {4}.*\n|\n)+)", manual, re.MULTILINE))
    assert sections.keys() == {kind.name for kind in KINDS}
    for kind in KINDS:
        assert not kind.fields.keys() - set(re.findall(r"``(\w+)``", sections[kind.name]))
