"""The algorithm that builds a metamodel."""

import logging
from dataclasses import replace
from typing import Any, Self

import openturns as ot

from otpoincare.api.arguments import check_type
from otpoincare.api.functions import labelled_sample
from otpoincare.api.monitor import Monitor, monitored
from otpoincare.api.preflight import rehearse
from otpoincare.api.preparation import PendingStudy, Preparation
from otpoincare.api.result import PoincareResult
from otpoincare.api.settings import Configurable
from otpoincare.api.sources import ModelRuns, Path, StoredRuns
from otpoincare.core.limits import FIT_COPIES, check_sample
from otpoincare.core.profile import Profile
from otpoincare.core.threads import one_blas_thread
from otpoincare.data.campaign import Campaign
from otpoincare.data.names import derivative_names
from otpoincare.design.ledger import GRADIENT_SOURCES
from otpoincare.profiles.kernel.kriging import KrigingProfile
from otpoincare.profiles.openturns_profile import OpenTURNSProfile
from otpoincare.selection.screening.screen import Screening

_log = logging.getLogger(__name__)


class PoincareAlgorithm(Configurable):
    """Build a metamodel u ≈ f(g(x)) from runs with gradients.

    With no settings, `run` chooses the number of features, their class, the refinement and the
    profile by cross-validation. Each setting that is made is obeyed.

    Parameters
    ----------
    inputSample : 2-d sequence of float
        The n points, (n, d): an ``ot.Sample``, an array, nested lists or a pandas frame.
    outputSample : sequence of float
        The values, (n,) or (n, q).
    gradientSample : sequence of float, optional
        The gradients in physical units: (n, d) for one output, else (n, q, d), (n, q*d) or a list
        of ``model.gradient(x)`` matrices. NaN is an unknown derivative, a labelled table may
        lack columns, and None means values only.
    distribution : ot.Distribution, optional
        The law of the inputs. Without it, independent marginals are taken from the sample.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b", "c"], ["sin(a^2 + b * c)"])
    >>> distribution = ot.JointDistribution([ot.Uniform(-1.0, 1.0)] * 3)
    >>> inputs = distribution.getSample(30)
    >>> gradients = [model.gradient(point) for point in inputs]
    >>> algo = otp.PoincareAlgorithm(inputs, model(inputs), gradients, distribution)
    >>> algo.run()
    >>> result = algo.getResult()
    >>> result.getFeatureDimension()
    1
    >>> round(result.getMetaModel()([0.5, 0.5, 0.5])[0], 5)
    0.47943
    """

    def __init__(
        self,
        inputSample: Any,
        outputSample: Any,
        gradientSample: Any = None,
        distribution: ot.Distribution | None = None,
    ) -> None:
        if outputSample is None:
            raise TypeError(
                "outputSample must hold the outputs, got None. For features from gradients alone, "
                "use PoincareFeatureAlgorithm."
            )
        self._start(StoredRuns(inputSample, outputSample, gradientSample, distribution))

    @classmethod
    def FromModel(cls, model: ot.Function, distribution: ot.Distribution, size: int) -> Self:
        """Make an algorithm that runs the model on a Latin hypercube.

        The design is drawn now, and `run` evaluates each of its points once.

        Parameters
        ----------
        model : ot.Function
            Without a gradient of its own, it is run on values alone: see `setGradientSource`.
        distribution : ot.Distribution
        size : int
            The number of runs.
        """
        algorithm = cls.__new__(cls)
        algorithm._start(ModelRuns(model, distribution, size))
        return algorithm

    def _start(self, source: StoredRuns | ModelRuns) -> None:
        super().__init__(len(source.input_names))
        self._source = source
        self._checks_gradients = True
        self._checks_values = True
        self._gradient_source = "Auto"
        self._checkpoint: Path | None = None
        self._verifies_checkpoint = True
        self._result: PoincareResult | None = None

    def setProfile(self, profile: Profile | None) -> None:
        """Set the kind of profile, such as ``KrigingProfile()``."""
        check_type(profile, Profile, "profile", "a profile such as KrigingProfile()")
        self._settings = replace(self._settings, profile=profile)

    def getProfile(self) -> Profile | None:
        """Return the kind of profile that was set, or None."""
        return self._settings.profile

    def setCheckGradients(self, check: bool) -> None:
        """Set whether gradients are checked against the values, as they are by default.

        The check refuses a wrong sign, layout or unit, corrects a constant factor on a column, and
        leaves out wild gradients. False says that the gradients are right.
        """
        self._checks_gradients = bool(check)

    def getCheckGradients(self) -> bool:
        """Return whether gradients are checked against the values."""
        return self._checks_gradients

    def setCheckValues(self, check: bool) -> None:
        """Set whether a value that the other runs contradict marks a failed run, as by default.

        False says that the values are right, however extreme.
        """
        self._checks_values = bool(check)

    def getCheckValues(self) -> bool:
        """Return whether wild values are looked for."""
        return self._checks_values

    def setGradientSource(self, name: str) -> None:
        """Set where the gradients of the model come from.

        Parameters
        ----------
        name : str
            ``"Auto"``, the default, takes the model's own gradient if it has one, and otherwise
            values alone. ``"Differences"`` takes finite differences, at the cost of more calls.
            ``"None"`` takes values alone.
        """
        if name not in GRADIENT_SOURCES:
            raise ValueError(
                f"The gradient source must be one of {', '.join(map(repr, GRADIENT_SOURCES))}; "
                f"got {name!r}."
            )
        if name != "Auto" and isinstance(self._source, StoredRuns):
            raise ValueError(
                "A gradient source says how to run a model, so it needs an algorithm FromModel. "
                "To fit stored runs on values alone, pass gradientSample=None."
            )
        self._gradient_source = name

    def getGradientSource(self) -> str:
        """Return where the gradients of the model come from."""
        return self._gradient_source

    def setCheckpointPath(self, path: Path | None) -> None:
        """Write each model run to this file as it finishes, and resume from it."""
        if path is not None and isinstance(self._source, StoredRuns):
            raise ValueError("A checkpoint keeps model runs, so it needs an algorithm FromModel.")
        self._checkpoint = path

    def getCheckpointPath(self) -> Path | None:
        """Return the path of the checkpoint, or None."""
        return self._checkpoint

    def setVerifyCheckpoint(self, verify: bool) -> None:
        """Set whether a stored run is repeated before a checkpoint is resumed, as by default.

        The repeat refuses the runs of another model. False saves that call.
        """
        self._verifies_checkpoint = bool(verify)

    def getVerifyCheckpoint(self) -> bool:
        """Return whether a stored run is repeated before a checkpoint is resumed."""
        return self._verifies_checkpoint

    def getInputSample(self) -> ot.Sample:
        """Return the points of the runs finished so far, after an interruption too."""
        return labelled_sample(self._source.finished()[0], self._source.input_names)

    def getOutputSample(self) -> ot.Sample:
        """Return the values of the runs finished so far."""
        return labelled_sample(self._source.finished()[1], self._source.output_names)

    def getGradientSample(self) -> ot.Sample:
        """Return the gradients of the runs finished so far, (n, q*d), with NaN where unknown."""
        source = self._source
        names = derivative_names(source.input_names, source.output_names)
        return labelled_sample(source.finished()[2].reshape(-1, len(names)), names)

    def run(self) -> None:
        """Run the model if there is one, then fit and validate the metamodel."""
        self._result = None
        with monitored(self._progress_callback, self._stop_callback) as monitor:
            self._check_plan()
            share = 50.0 * isinstance(self._source, ModelRuns)
            self._run_model(monitor, 0.0, share)
            self._result = self._fit(monitor, share, 100.0)
        self._announce()

    def getResult(self) -> PoincareResult:
        """Return the result of the last `run`."""
        if self._result is None:
            raise ValueError("There is no result yet: call run() before getResult().")
        return self._result

    def _check_plan(self) -> None:
        """Refuse now what would otherwise fail after the last costly run."""
        source = self._source
        self._settings.check(source.input_names)
        if isinstance(source, ModelRuns):
            design = source.points, source.input_names, source.distribution
            rehearse(*design, self._settings, self._weights, self._categorical)
        else:
            check_sample(*source.shape, len(source.output_names), FIT_COPIES)

    def _run_model(self, monitor: Monitor, start: float, end: float) -> None:
        self._source.complete(
            gradient_source=self._gradient_source,
            executor=self._executor,
            checkpoint=self._checkpoint,
            verifies=self._verifies_checkpoint,
            stop=monitor.should_stop,
            progress=monitor.phase(start, end),
        )

    def _fit(self, monitor: Monitor, start: float, end: float) -> PoincareResult:
        with one_blas_thread():
            prepared = self._prepared(self._source.campaign(self._weights, self._drops_failed_runs))
            context = prepared.context(self._fit_executor, monitor.should_stop)
            search = prepared.search(self._settings, context)
            model = search.settled_model()
            # An executor may be gone by the time that the validation is wanted, and a result must
            # not keep the user's code.
            holds_code = isinstance(self._settings.profile, OpenTURNSProfile)
            if model is None or self._executor or holds_code or context.stop():
                return PoincareResult(prepared.study(search.run(monitor.phase(start, end), model)))
        waiting = replace(search, context=context.portable())
        return PoincareResult(PendingStudy(prepared, waiting, model))

    def _prepared(self, campaign: Campaign) -> Preparation:
        """The screened runs with their law."""
        law, settings = self._source.distribution, self._settings
        prepared = Preparation.build(campaign, law, self._categorical)
        # A fit with every setting given takes less time than the kriging of the screening, unless
        # it is kriging too, which has no defence of its own against a wild gradient.
        has_choices = not (settings.dimension and settings.space and settings.refinement)
        uses_kriging = has_choices or isinstance(settings.profile, KrigingProfile | None)
        # On a grid or a path, kriging misreads the values, and would blame the gradients.
        uses_kriging = uses_kriging and prepared.fills_law()
        screening = Screening(
            self._checks_values, self._checks_gradients, self._drops_failed_runs, uses_kriging
        )
        campaign = screening.apply(prepared.campaign, prepared.coordinates)
        if len(campaign.runs) < len(prepared.campaign.runs):
            # An inferred law must not depend on the dropped runs.
            return Preparation.build(campaign, law)
        return replace(prepared, campaign=campaign)

    def _announce(self) -> None:
        for note in self.getResult()._known_warnings():
            _log.warning(note)
