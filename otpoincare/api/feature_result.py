"""The result of a search for features."""

from typing import Any, Self

import numpy as np
import openturns as ot

from otpoincare.analysis.summary import Summary, reduction_summary
from otpoincare.api.arguments import checked_position
from otpoincare.api.feature_diagnostics import FeatureDiagnostics
from otpoincare.api.functions import as_function, labelled_sample
from otpoincare.api.invertible_maps import InvertibleMaps
from otpoincare.api.sources import Path
from otpoincare.core.maps import SmoothMap
from otpoincare.core.runs import weighted_moments
from otpoincare.selection.study import Reduction
from otpoincare.storage import archive


class PoincareFeatureResult(FeatureDiagnostics, InvertibleMaps):
    """Features g of the inputs, from :class:`PoincareFeatureAlgorithm`. It is immutable.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> inputs = ot.Normal(2).getSample(10)
    >>> algo = otp.PoincareFeatureAlgorithm(inputs, [[3.0, 4.0]] * 10, ot.Normal(2))
    >>> algo.run()
    >>> print(algo.getResult().getFeatureMap()([1.0, 1.0]))
    [1.4]
    """

    def __init__(self, reduction: Reduction) -> None:
        vars(self)["_reduction"] = reduction

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A {type(self).__name__} is immutable.")

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    def getFeatureMap(self) -> ot.Function:
        """Return g, from the d physical inputs to the m features, with its exact gradient."""
        return self._function_of_inputs(self._reduction.feature_map, self._reduction.feature_names)

    def getFeatureDimension(self) -> int:
        """Return m, the number of features."""
        return self._reduction.dimension

    def getPoincareLoss(self) -> float:
        """Return J(g) / E‖∇u‖² on the runs, in standard coordinates; NaN without gradients.

        A small loss is no certificate of a small error: see
        :meth:`PoincareResult.getRelativeError`.
        """
        return self._reduction.loss

    def getEigenvalues(self) -> ot.Point:
        """Return the spectrum of the eigensolve that gave or started the features.

        For linear and adaptive features these are the d eigenvalues of E[∇u ∇uᵀ] in standard
        coordinates, largest first. For the quadratic surrogate on a fixed basis they are its m
        minima, one for each feature.
        """
        return ot.Point(self._reduction.features.eigenvalues.tolist())

    def getDistribution(self) -> ot.Distribution:
        """Return the law of the inputs: the one given, or the one taken from the sample."""
        return ot.Distribution(self._reduction.distribution)

    def getInputSample(self) -> ot.Sample:
        """Return the points of the runs that were used."""
        campaign = self._reduction.campaign
        return labelled_sample(campaign.runs.points, campaign.input_names)

    def getLevels(self, inputIndex: int | str) -> dict[str, float]:
        """Return the code of each level of a categorical input, by the level's label.

        Samples that a result returns hold these codes. A level without a label goes by its code.
        """
        campaign = self._reduction.campaign
        index = checked_position(inputIndex, campaign.input_names, "inputIndex")
        for category in campaign.categories:
            if category.index == index:
                return dict(zip(category.texts, category.codes.tolist(), strict=True))
        raise ValueError(f"{campaign.input_names[index]} is not a categorical input.")

    def getDroppedRows(self) -> ot.Indices:
        """Return the rows of the failed runs that were left out."""
        return ot.Indices(self._reduction.campaign.failed_rows.tolist())

    def save(self, path: Path) -> None:
        """Write the result to one versioned file, atomically."""
        archive.save(self._reduction, path)

    @classmethod
    def Load(cls, path: Path) -> Self:
        """Read a result that `save` wrote. No stored code is run."""
        return cls(archive.load(path, Reduction))

    def _summary(self) -> Summary:
        return reduction_summary(self._reduction)

    def _function_of_inputs(self, smooth_map: SmoothMap, outputs: tuple[str, ...]) -> ot.Function:
        campaign = self._reduction.campaign
        sample = campaign.runs.thinned(1_000)
        scales = weighted_moments(sample.points, np.ones(len(sample)))[1]
        scales[self._reduction.coordinates.categorical_inputs] = 0.0
        return as_function(smooth_map, campaign.input_names, outputs, scales, campaign.domain)
