"""Sending a model to other processes, with the variables that it reads."""

import pickle
import threading
from concurrent.futures import Executor
from functools import cached_property
from typing import Any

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

    def __reduce__(self) -> tuple[Any, ...]:
        return _Sealed, (self._content,)

    @cached_property
    def _content(self) -> bytes:
        try:
            return _pickled_with_globals(self.model)
        except Exception as error:
            if self._is_inherited:
                return pickle.dumps(self.model)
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
        return pickle.loads(self._content)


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
            return pickle.dumps(model)
        finally:
            dill.settings.update(settings)
