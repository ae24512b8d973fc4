"""Level-set learning and coupling flows: the settings that users see."""

from abc import abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from math import inf
from numbers import Real
from typing import ClassVar

from otpoincare.core.counts import checked_count
from otpoincare.features.networks.architectures import Architecture, Flow, Leapfrog
from otpoincare.features.networks.network import linear_network
from otpoincare.features.space import Features, FeatureSpace, FeatureTask
from otpoincare.poincare.loss import relative_loss
from otpoincare.poincare.subspace import active_subspace

#: The most inputs for each loss. The level-set loss carries a d × d matrix for each run.
_MAX_INPUTS = {"Poincare": 200, "Directional": 200, "LevelSet": 32}
_MAX_BLOCKS = 100
_MAX_AUGMENTATION = 50
_WIDTH = 16
#: Linear features that leave less than this share of E‖∇u‖² leave a network nothing to learn.
_EXACT_LOSS = 1e-12


@dataclass(frozen=True, kw_only=True)
class NetworkFeatures(FeatureSpace):
    """The first m outputs of an invertible network, trained on a loss of the gradients."""

    _NAME: ClassVar[str]
    _LOSSES: ClassVar[tuple[str, ...]]

    loss: str = "Poincare"

    def __post_init__(self) -> None:
        if self.loss not in self._LOSSES:
            raise ValueError(f"loss must be one of {self._LOSSES}, got {self.loss!r}.")

    @abstractmethod
    def _architecture(self, dimension: int) -> Architecture:
        """The network for d inputs."""

    @abstractmethod
    def _penalty(self) -> float:
        """λ."""

    def dimensions(self, input_names: tuple[str, ...]) -> range:
        self._check(len(input_names))
        return super().dimensions(input_names)

    def refinements(self) -> tuple[str, ...]:
        """Both train the network on its own loss. There is no joint refinement."""
        return ("None", "Poincare")

    def effective_refinement(self, name: str) -> str:
        return "Poincare"

    def fit(self, task: FeatureTask) -> Features:
        runs, count = task.runs, task.dimension
        self._check(runs.dimension)
        architecture = self._architecture(runs.dimension)
        eigenvalues, _ = active_subspace(runs.gradients, runs.weights)
        linear = linear_network(runs, architecture.dimension, count)
        if relative_loss(linear, runs) > _EXACT_LOSS:
            from otpoincare.features.networks.optimisation import train

            if network := train(architecture, self.loss, self._penalty(), count, runs, task.seed):
                return Features(network, eigenvalues, f"{self._NAME}, loss {self.loss}")
        return Features(linear, eigenvalues, f"{self._NAME}, left linear")

    def _check(self, dimension: int) -> None:
        name, limit = type(self).__name__, _MAX_INPUTS[self.loss]
        if not (find_spec("jax") and find_spec("optax")):
            raise ModuleNotFoundError(
                f"{name} needs JAX and Optax. Install them with "
                '`pip install ".[flow]"` in your clone of otpoincare.'
            )
        if dimension > limit:
            raise ValueError(
                f"{name} with the loss {self.loss!r} takes at most {limit} inputs, got "
                f"{dimension}. Use AdaptivePolynomialFeatures() or LinearFeatures()."
            )


@dataclass(frozen=True, kw_only=True)
class LevelSetFeatures(NetworkFeatures):
    """Level-set learning (Zhang, Zhang and Hinkle): a reversible network that preserves volumes.

    On the halves (a, b) of the inputs, a layer does b += h K₁ᵀ tanh(K₁ a + c₁), then
    a −= h K₂ᵀ tanh(K₂ b + c₂), with h = 1. It needs the extra ``flow``.

    Parameters
    ----------
    loss : {"Poincare", "LevelSet"}
        J, or the published loss: the squared products of ∇u with the inactive unit columns of the
        inverse Jacobian, plus (det − 1)² of those columns. J is faster and more accurate.
    layers : int

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> inputs = ot.Normal(2).getSample(60)
    >>> gradients = [[3.0, point[1]] for point in inputs]
    >>> algo = otp.PoincareFeatureAlgorithm(inputs, gradients, ot.Normal(2))
    >>> algo.setFeatureSpace(otp.LevelSetFeatures(layers=3))
    >>> algo.setFeatureDimension(1)
    >>> algo.run()
    >>> result = algo.getResult()
    >>> print(result.getInverseMap()(result.getInvertibleMap()([0.5, 1.5])))
    [0.5,1.5]
    """

    _NAME = "level-set network"
    _LOSSES = ("Poincare", "LevelSet")

    layers: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_count(self.layers, "layers", 1, _MAX_BLOCKS // 2)

    def _architecture(self, dimension: int) -> Architecture:
        return Leapfrog(dimension, 2 * int(self.layers), max(dimension, 8))

    def _penalty(self) -> float:
        return 1.0


@dataclass(frozen=True, kw_only=True)
class FlowFeatures(NetworkFeatures):
    """Coupling flows (Verdière, Prieur and Zahm): g is the first m outputs of an invertible ψ.

    On the halves (a, b) of the inputs, a block maps b to b·exp(s(a)) + t(a), with tanh networks s
    and t, then rotates the pairs (aᵢ, bᵢ). It needs the extra ``flow``.

    Parameters
    ----------
    loss : {"Poincare", "Directional"}
        J, or the mean square of the inactive derivatives of u∘ψ⁻¹ with a penalty.
    penalty : float
        In the directional loss, the weight of E[‖ψ‖²/2 − log det ∇ψ] beside E‖∇u‖² = 1. It stops
        stretching from faking a small loss.
    augmentation : int
        The number of coordinates added to the inputs, and held at zero. Without any, a level set of
        g cannot be closed: use m of them if the model has a peak or a trough in the domain.
    blocks : int

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> inputs = ot.Normal(3).getSample(60)
    >>> algo = otp.PoincareFeatureAlgorithm(inputs, 2.0 * inputs, ot.Normal(3))
    >>> algo.setFeatureSpace(otp.FlowFeatures(augmentation=1))
    >>> algo.setFeatureDimension(1)
    >>> algo.run()
    >>> algo.getResult().getPoincareLoss() < 0.01
    True
    """

    _NAME = "coupling flow"
    _LOSSES = ("Poincare", "Directional")

    penalty: float = 1e-4
    augmentation: int = 0
    blocks: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.penalty, Real):
            raise TypeError(f"penalty must be a number, got {self.penalty!r}.")
        if not 0 <= self.penalty < inf:
            raise ValueError(f"penalty must be finite and not negative, got {self.penalty}.")
        checked_count(self.augmentation, "augmentation", 0, _MAX_AUGMENTATION)
        checked_count(self.blocks, "blocks", 1, _MAX_BLOCKS)

    def _architecture(self, dimension: int) -> Architecture:
        return Flow(dimension + int(self.augmentation), int(self.blocks), _WIDTH)

    def _penalty(self) -> float:
        return float(self.penalty)
