"""An object as the XML of an ``ot.Study``, never with the pickles that this can embed."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import openturns as ot

_HOLDS_CODE = "it holds Python code, which is never saved or loaded."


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
    return root
