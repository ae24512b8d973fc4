"""The next points to run, for a simulator that is run by hand."""

from typing import Any

import numpy as np
import openturns as ot

from otpoincare.api.functions import labelled_sample
from otpoincare.api.result import PoincareResult
from otpoincare.core.counts import checked_count
from otpoincare.core.threads import one_blas_thread
from otpoincare.design.enrichment import Guide, check_batch


def proposePoints(result: PoincareResult, size: int, avoid: Any = None) -> ot.Sample:
    """Return the points where new runs would help a metamodel most, the best first.

    They have a large predictive variance and lie apart from each other. A categorical input comes
    as its code.

    Parameters
    ----------
    result : PoincareResult
    size : int
    avoid : 2-d sequence of float, optional
        Points whose runs failed or are still under way. Their neighbourhoods are left out.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b"], ["exp(a - b)"])
    >>> algo = otp.PoincareAlgorithm.FromModel(model, ot.Normal(2), 10)
    >>> algo.run()
    >>> points = otp.proposePoints(algo.getResult(), 4)
    >>> points.getSize(), list(points.getDescription())
    (4, ['a', 'b'])
    """
    if not isinstance(result, PoincareResult):
        raise TypeError(f"result must be a PoincareResult, got {type(result).__name__}.")
    size, campaign = checked_count(size, "size"), result._reduction.campaign
    check_batch(size)
    names = campaign.input_names
    is_empty = avoid is None or np.size(avoid) == 0
    avoided = np.empty((0, len(names))) if is_empty else campaign.read_points(avoid, "avoid")
    with one_blas_thread():
        return labelled_sample(guide_of(result).propose(size, campaign.runs.points, avoided), names)


def guide_of(result: PoincareResult) -> Guide:
    reduction = result._reduction
    parts = reduction.features.map, result._profile, result._study.uncertainty
    return Guide(reduction.distribution, reduction.coordinates, *parts)
