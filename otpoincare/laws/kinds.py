"""What kind of law an ``ot.Distribution`` holds. OpenTURNS hides the object of a Python law."""

from typing import Any

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array

PYTHON = "PythonDistribution"


def implementation(law: ot.Distribution) -> Any:
    """The object behind a law, to match on. That of a Python law has no methods."""
    return ot.Distribution(law).getImplementation()


def class_name(law: ot.Distribution) -> str:
    """OpenTURNS' name for the class of a law, which is `PYTHON` for those of SciPy too."""
    held = implementation(law)
    return held.getClassName() if isinstance(held, ot.DistributionImplementation) else PYTHON


def holds_python(law: ot.Distribution) -> bool:
    """Whether Python code takes part in a law, at any depth."""
    return "class=Python" in repr(law)


def independent_blocks(law: ot.Distribution) -> list[ot.Distribution]:
    """The blocks of a law that is made of blocks, and otherwise none."""
    match implementation(law):
        case ot.BlockIndependentDistribution() as blocks:
            return list(blocks.getDistributionCollection())
        case ot.BlockIndependentCopula() as blocks:
            return list(blocks.getCopulaCollection())
    return []


def python_law_lacks(law: ot.Distribution, *methods: str) -> bool:
    """Whether this is a Python law whose class leaves all these methods to OpenTURNS."""
    if class_name(law) != PYTHON:
        return False
    classes = [ot.PythonDistribution]
    for parent in classes:
        classes += parent.__subclasses__()
    # A law is named after its class. A class that was defined again comes last.
    named = [cls for cls in classes if cls.__name__ == law.getName()]
    return bool(named) and not set(methods) & set(dir(named[-1]))


def atoms_of(marginal: ot.Distribution) -> Array:
    """The values of one variable that have a probability of their own, in order."""
    if marginal.isDiscrete():
        return np.sort(np.ravel(marginal.getSupport()))
    if isinstance(mixture := implementation(marginal), ot.Mixture):
        return np.unique(np.hstack(list(map(atoms_of, mixture.getDistributionCollection()))))
    return np.empty(0)
