"""The gradient check, on its own."""

import logging
from typing import Any

import openturns as ot

from otpoincare.api.preparation import Preparation
from otpoincare.data.campaign import read_campaign
from otpoincare.data.magnitudes import check_magnitude
from otpoincare.selection.screening.jumps import check_gradients
from otpoincare.selection.screening.screen import with_indicators

_log = logging.getLogger(__name__)


def checkGradients(
    inputSample: Any,
    outputSample: Any,
    gradientSample: Any,
    distribution: ot.Distribution | None = None,
) -> None:
    """Check that gradients agree with the values, as :class:`PoincareAlgorithm` does first.

    The arguments are those of :class:`PoincareAlgorithm`. Failed runs are passed over.

    Raises
    ------
    ValueError
        On strong evidence of a wrong sign, scale, layout or column order. The message names the
        columns and the likely factor.

    Examples
    --------
    >>> import numpy as np
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> inputs = np.array(ot.Normal(2).getSample(30))
    >>> otp.checkGradients(inputs, inputs @ [1.0, 2.0], [[1.0, 200.0]] * 30)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ... column 1 (X1) seems to be about 100 times the true derivative...
    """
    if outputSample is None or gradientSample is None:
        raise TypeError("outputSample and gradientSample are both needed for the check, got None.")
    campaign = read_campaign(
        inputSample, outputSample, gradientSample, distribution, drop_failed=True
    )
    for note in campaign.notes:
        _log.warning(note)
    check_magnitude(campaign.runs.values, "outputSample", campaign.rows)
    prepared = Preparation.build(campaign, distribution)
    runs, names = prepared.campaign.runs, prepared.coordinate_names
    if campaign.categories:
        runs = with_indicators(runs, prepared.standard_runs(), prepared.coordinates)
    check_magnitude(runs.gradients, "gradientSample", campaign.rows)
    check_gradients(runs, names, campaign.output_names)
