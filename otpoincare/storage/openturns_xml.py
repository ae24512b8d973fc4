"""An object as the XML of an ``ot.Study``, never with the pickles that this can embed."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import openturns as ot

from otpoincare.core.limits import MAX_INPUTS
from otpoincare.storage.limits import MAX_DEPTH

_HOLDS_CODE = "it holds Python code, which is never saved or loaded."
#: A loop of the formula language, or the declaration of a vector.
_UNBOUNDED = re.compile(r"(?<![a-z_])(?:(?:for|while|repeat)\b|var\b[^;=]{0,200}\[)", re.IGNORECASE)
#: The attributes by which OpenTURNS allocates, before it reads what they count.
_SIZES = {"size", "size_", "dimension_", "nbRows_", "nbColumns_"}
#: Objects with their repeats may outnumber the elements of the XML by this factor.
_REPEAT_RATIO = 100


def write_study(content: ot.Distribution | ot.Function | ot.MetaModelResult) -> str:
    """The XML of an object. ValueError if Python code takes part in it."""
    if "class=Python" in repr(content):
        raise ValueError(_HOLDS_CODE)
    with TemporaryDirectory() as folder:
        path = Path(folder, "law.xml")
        study = _study(path)
        study.add(_label(content), content)
        study.save()
        return ElementTree.tostring(_checked(ElementTree.parse(path).getroot()), encoding="unicode")


def read_study(text: str, kind: type = ot.Distribution) -> Any:
    """The object that this XML holds. ValueError if Python code takes part in it."""
    if "<!DOCTYPE" in text:
        raise ValueError("its XML declares entities, which OpenTURNS never writes.")
    root = _checked(ElementTree.fromstring(text))
    # OpenTURNS refuses all that a later version wrote, though most classes have not changed.
    major, minor = map(int, re.findall(r"\d+", ot.__version__)[:2])
    root.set("version", str(min(int(root.attrib["version"]), 100_000 * major + 100 * minor)))
    content = kind()
    with TemporaryDirectory() as folder:
        path = Path(folder, "law.xml")
        # OpenTURNS reads the tree that was checked, not the text that it came from.
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
        study = _study(path)
        study.load()
        study.fillObject(_label(content), content)
    return content


def _label(content: Any) -> str:
    if isinstance(content, ot.MetaModelResult):
        return "result"
    return "function" if isinstance(content, ot.Function) else "distribution"


def _study(path: Path) -> ot.Study:
    study = ot.Study()
    study.setStorageManager(ot.XMLStorageManager(str(path)))
    return study


def _checked(root: ElementTree.Element) -> ElementTree.Element:
    for element in root.iter():
        # By local name, so that an XML namespace hides nothing.
        attributes = [(name.rpartition("}")[2], value) for name, value in element.attrib.items()]
        if any(
            name == "pyInstance_" or (name == "class" and "Python" in value)
            for name, value in attributes
        ):
            raise ValueError(_HOLDS_CODE)
    _check_limits(root)
    _check_formulas(root)
    return root


def _check_limits(root: ElementTree.Element) -> None:
    """Refuse sizes that the XML cannot fill, and references that multiply or nest its objects."""
    elements = sum(1 for _ in root.iter())
    sizes = (int(size) for part in root.iter() for name, size in part.items() if name in _SIZES)
    if (largest := max(map(abs, sizes), default=0)) > max(elements, MAX_INPUTS):
        raise ValueError(
            f"its XML declares a size of {largest:,}, past the limit of what it holds."
        )
    known: dict[int, tuple[int, int]] = {}
    for item in root:
        parts = [known.get(int(part.get("id", -1)), (1, 0)) for part in item]
        count, depth = 1 + sum(n for n, _ in parts), 1 + max((d for _, d in parts), default=0)
        if count > _REPEAT_RATIO * elements or depth > MAX_DEPTH:
            raise ValueError(
                f"its XML is past the limit of {_REPEAT_RATIO} repeats or of {MAX_DEPTH} levels."
            )
        known[int(item.attrib["id"])] = count, depth


def _check_formulas(root: ElementTree.Element) -> None:
    """Nothing could interrupt a formula, and loading a law evaluates it."""
    lists = {int(part.attrib["id"]) for part in root.iter() if "formula" in part.get("member", "")}
    for item in root:
        if int(item.attrib["id"]) in lists and _UNBOUNDED.search(" ".join(item.itertext())):
            raise ValueError("a formula with a loop or a vector is past the limits of a file.")
