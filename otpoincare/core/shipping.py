"""Sending a model to other processes, with the variables that it reads."""

import pickle
import re
import threading
from concurrent.futures import Executor
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

import dill
import openturns as ot

#: The settings of dill are the whole process's.
_SETTINGS_LOCK = threading.Lock()


class Parcel:
    """A model that takes the script's global variables along if it is pickled.

    OpenTURNS pickles a Python function without them, so a worker would read its own, or find none.
    """

    def __init__(self, model: ot.Function, is_inherited: bool = False) -> None:
        self.model = model
        self._is_inherited = is_inherited

    def sealed(self) -> "Parcel":
        """A parcel with a copy of the model."""
        return _Sealed(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Sealed, (self._content,)

    @cached_property
    def _content(self) -> bytes:
        try:
            return _pickled_with_globals(self.model)
        except Exception as error:
            if self._is_inherited:
                return _pickled(self.model)
            raise pickle.PicklingError(
                "The model cannot be sent to the workers with the global variables that it reads. "
                "Create the object at fault inside the model's function, or define that function "
                f"in a module that the workers can import. The cause: {error}"
            ) from error


class _Sealed(Parcel):
    """A parcel on its way. Dask's scheduler unpickles each task, but must not load the model."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    @cached_property
    def model(self) -> ot.Function:
        model = ot.Function()
        model.__setstate__(pickle.loads(self._content))
        return model


def forks(executor: Executor | None) -> bool:
    """Whether the workers are copies of this process, with its variables but not its threads."""
    context = getattr(executor, "_mp_context", None)
    return context is not None and context.get_start_method() == "fork"


def _pickled_with_globals(model: ot.Function) -> bytes:
    with _SETTINGS_LOCK:
        settings = dict(dill.settings)
        # In its default mode, dill would empty a log file that the script has open for writing.
        dill.settings.update(recurse=True, fmode=dill.CONTENTS_FMODE)
        try:
            return _pickled(model)
        finally:
            dill.settings.update(settings)


def _pickled(model: ot.Function) -> bytes:
    state = ot.Function(model).__getstate__()
    if b":=" in state["xmldata"]:
        state["xmldata"] = _without_programs(state["xmldata"])
    return pickle.dumps(state)


def _without_programs(xml: bytes) -> bytes:
    """OpenTURNS cannot load a formula that assigns its outputs, so give each output its own."""
    root = ElementTree.fromstring(xml)
    objects = {item.get("id"): item for item in root}
    for evaluation in root.findall("*[@class='SymbolicEvaluation']"):
        members = {member.get("member"): objects[member.get("id")] for member in evaluation}
        formulas = members["formulas_"]
        inputs, outputs, (program, *others) = (
            [text.text or "" for text in members[name]]
            for name in ("inputVariablesNames_", "outputVariablesNames_", "formulas_")
        )
        declared = {*inputs, *re.findall(r"\bvar\s+(\w+)", program)}
        assigned = set(re.findall(r"(\w+)\s*:=", program)) - declared
        if others or assigned.isdisjoint(outputs):
            continue
        opening = "".join(f"var {name} := 0; " for name in outputs)
        formulas.remove(formulas[0])
        formulas.set("size", str(len(outputs)))
        for index, name in enumerate(outputs):
            formula = ElementTree.SubElement(formulas, "string", index=str(index))
            formula.text = f"{opening}~{{{program}\n}}; {name}"
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
