"""The algorithm that finds features alone."""

import logging
from typing import Any

import openturns as ot

from otpoincare.api.feature_result import PoincareFeatureResult
from otpoincare.api.monitor import monitored
from otpoincare.api.preparation import Preparation
from otpoincare.api.settings import Configurable
from otpoincare.api.sources import StoredRuns
from otpoincare.core.threads import one_blas_thread
from otpoincare.data.magnitudes import check_magnitude
from otpoincare.laws.deferred_runs import frugally_standardised
from otpoincare.selection.kept_coordinates import features_with_kept_coordinates

_log = logging.getLogger(__name__)


class PoincareFeatureAlgorithm(Configurable):
    """Find features g whose gradients span those of the model. No outputs are needed.

    Settings that are left alone are chosen by the loss J on held-out runs. The number of features
    is then the least that leaves under 1% of E‖∇u‖². With a nonlinear feature space only its four
    smallest values are tried, usually 1 to 4, and a warning is logged if none suffices. A search
    that the stop callback ends is logged too. An input with no derivative, such as a discrete one,
    is kept among the features.

    Parameters
    ----------
    inputSample : 2-d sequence of float
        The n points, (n, d).
    gradientSample : sequence of float
        The gradients in physical units, in any layout of :class:`PoincareAlgorithm`.
    distribution : ot.Distribution, optional
        The law of the inputs. Without it, independent marginals are taken from the sample.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b", "c"], ["cos(a^2 + b^2 + c^2)"])
    >>> inputs = ot.Normal(3).getSample(20)
    >>> gradients = [model.gradient(point) for point in inputs]
    >>> algo = otp.PoincareFeatureAlgorithm(inputs, gradients, ot.Normal(3))
    >>> algo.run()
    >>> result = algo.getResult()
    >>> result.getFeatureDimension(), result.getPoincareLoss() < 1e-12
    (1, True)
    """

    _refinements = ("None", "Poincare")

    def __init__(
        self, inputSample: Any, gradientSample: Any, distribution: ot.Distribution | None = None
    ) -> None:
        self._source = StoredRuns(inputSample, None, gradientSample, distribution)
        super().__init__(len(self._source.input_names))
        self._result: PoincareFeatureResult | None = None

    def run(self) -> None:
        """Fit the features."""
        self._result = None
        campaign = self._source.campaign(self._weights, self._drops_failed_runs)
        with monitored(self._progress_callback, self._stop_callback) as monitor, one_blas_thread():
            prepared = Preparation.build(campaign, self._source.distribution, self._categorical)
            settings = prepared.adapted(self._settings)
            settings.check(prepared.coordinate_names)
            check_magnitude(prepared.campaign.runs.gradients, "gradientSample", campaign.rows)
            runs = frugally_standardised(prepared.campaign.runs, prepared.coordinates)
            if runs.has_gradient.any() and not runs.has_gradient.all():
                runs = runs.take(runs.has_gradient)
            context = prepared.context(self._fit_executor, monitor.should_stop)
            features = features_with_kept_coordinates(
                runs, settings, context, monitor.phase(0.0, 100.0)
            )
        reduction = prepared.reduction(features)
        self._result = PoincareFeatureResult(reduction)
        for note in reduction.warnings():
            _log.warning(note)

    def getResult(self) -> PoincareFeatureResult:
        """Return the result of the last `run`."""
        if self._result is None:
            raise ValueError("There is no result yet: call run() before getResult().")
        return self._result

    def _check_feature_dimension(self, m: int) -> None:
        """Indicators count in m, and there may be more of them than inputs. `run` counts them."""
        if not (self._categorical or self._source.campaign(None, drop_failed=True).categories):
            super()._check_feature_dimension(m)
