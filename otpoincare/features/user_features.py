"""Features in the span of a user's functions."""

import logging
import uuid
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import openturns as ot

from otpoincare.core.arrays import Array, Indices, Mask, chunks
from otpoincare.core.gradients import with_true_gradient
from otpoincare.core.limits import MAX_TERMS
from otpoincare.core.runs import Runs
from otpoincare.features.physical_inputs import PhysicalInputs
from otpoincare.features.space import (
    Features,
    FeatureSpace,
    FeatureTask,
    TooManyFeatures,
    fit_expansion,
)
from otpoincare.features.user_basis import UserBasis
from otpoincare.laws.coordinates import StandardCoordinates
from otpoincare.poincare.loss import orthonormal_axes

_log = logging.getLogger(__name__)

NativeBasis = ot.Basis | ot.BasisImplementation | ot.OrthogonalBasis

#: A term is dependent when this little of its gradient is left beside those of earlier terms.
_DEPENDENT = 1e-7
#: A term is constant when its gradient is less than this share of its mean.
_CONSTANT = 1e-12


@dataclass(frozen=True)
class BasisFeatures(FeatureSpace):
    """Features in the span of your own functions of the physical inputs.

    Terms that are constant on the runs, or combinations of earlier terms, are left out. A term
    whose gradient is missing or wrong is differenced with steps scaled to each input.

    Parameters
    ----------
    basis : ot.Basis, sequence of ot.Function or ot.Function
        Functions of all d inputs, in their order. Each output is one term. A result that holds
        Python functions cannot be saved to a file.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b"], ["sin(log(a) + 2 / b)"])
    >>> terms = ot.SymbolicFunction(["a", "b"], ["a", "b", "log(a)", "log(b)", "1 / a", "1 / b"])
    >>> law = ot.JointDistribution([ot.Uniform(1.0, 5.0)] * 2)
    >>> algo = otp.PoincareAlgorithm.FromModel(model, law, 20)
    >>> algo.setFeatureSpace(otp.BasisFeatures(terms))
    >>> algo.setFeatureDimension(1)
    >>> algo.setRefinement("None")
    >>> algo.run()
    >>> algo.getResult().getPoincareLoss() < 1e-12
    True
    """

    basis: Any = field(repr=False, compare=False)
    #: Functions cannot be compared, and a copy that went through an executor must stay equal.
    _identity: uuid.UUID = field(default_factory=uuid.uuid4, init=False, repr=False)
    #: Those of the inputs, where they are fewer than the coordinates.
    _names: tuple[str, ...] = field(default=(), repr=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", _scalar_functions(self.basis))

    def on_coordinates(self, input_names: tuple[str, ...], owners: list[int]) -> Self:
        return replace(self, _names=input_names)

    def dimensions(self, input_names: tuple[str, ...]) -> range:
        input_names = self._names or input_names
        for position, function in enumerate(self.basis):
            if function.getInputDimension() != len(input_names):
                raise ValueError(
                    f"Term {position} of the basis must be a function of all {len(input_names)} "
                    f"inputs, got one of {function.getInputDimension()}."
                )
            names = tuple(function.getInputDescription())
            if names != input_names and sorted(names) == sorted(input_names):
                raise ValueError(
                    f"Term {position} of the basis must take the inputs in the order "
                    f"{list(input_names)}, got {list(names)}."
                )
        return range(1, min(len(input_names), len(self.basis)) + 1)

    def rehearse(self, runs: Runs, coordinates: StandardCoordinates) -> None:
        _independent_basis(self.basis, PhysicalInputs(coordinates), runs)

    def fit(self, task: FeatureTask) -> Features:
        assert task.coordinates is not None
        basis = _independent_basis(self.basis, PhysicalInputs(task.coordinates), task.runs)
        if len(basis) < task.dimension:
            raise TooManyFeatures(
                f"The basis must have at least {task.dimension} independent terms that vary on "
                f"the runs, one for each feature; got {len(basis)}."
            )
        return fit_expansion(task, basis, f"user's basis, {len(basis)} of {len(self.basis)} terms")


def _scalar_functions(basis: Any) -> tuple[ot.Function, ...]:
    if isinstance(basis, NativeBasis):
        if not basis.isFinite():
            raise ValueError(
                "basis must be finite: pass its first terms, [basis.build(k) for k in range(K)]."
            )
        basis = [basis.build(position) for position in range(basis.getSize())]
    elif isinstance(basis, ot.Function | ot.FunctionImplementation):
        basis = [basis]
    elif isinstance(basis, str) or not hasattr(basis, "__len__"):
        raise TypeError(
            f"basis must be an ot.Basis or a list of ot.Function, got {type(basis).__name__}."
        )
    functions: list[ot.Function] = []
    for position, given in enumerate(basis):
        if not isinstance(given, ot.Function | ot.FunctionImplementation):
            raise TypeError(
                f"basis[{position}] must be an ot.Function, got {type(given).__name__}."
            )
        function, outputs = ot.Function(given), given.getOutputDimension()
        functions += [function] if outputs == 1 else map(function.getMarginal, range(outputs))
    if not 1 <= len(functions) <= MAX_TERMS:
        raise ValueError(f"basis must have from 1 to {MAX_TERMS:,} terms, got {len(functions):,}.")
    return tuple(functions)


def _independent_basis(
    functions: tuple[ot.Function, ...], physical: PhysicalInputs, runs: Runs
) -> UserBasis:
    """The terms that add something to the earlier ones, centred and with gradients of size 1."""
    size, inputs = len(functions), physical.values(runs.points)
    is_constant = _constant_terms(functions, inputs)
    functions = tuple(with_true_gradient(function, inputs) for function in functions)
    raw = UserBasis(
        functions, physical, np.arange(size), np.zeros(size), np.ones(size), np.eye(size)
    )
    means, root = _moments(raw, runs)
    scales = np.linalg.norm(root, axis=0)
    varying = np.flatnonzero(scales > _CONSTANT * np.abs(means))
    if (
        physical.coordinates.indicators
        and (by_level := np.flatnonzero(~is_constant & (scales == 0))).size
    ):
        raise ValueError(
            f"Term {by_level[0]} of the basis changes only with a categorical input, so it has no "
            "gradient to be fitted by. Take that input as discrete, or use another feature space."
        )
    kept = varying[_independent_columns(root[:, varying] / scales[varying])]
    _log.debug("Constant or dependent terms: %s", np.setdiff1d(raw.positions, kept))
    unit = root[:, kept] / scales[kept]
    return replace(raw.take(kept), centres=means[kept], scales=scales[kept], gram=unit.T @ unit)


def _constant_terms(functions: tuple[ot.Function, ...], inputs: Array) -> Mask:
    """Those with one value at every run. A term that raises at a run is refused."""
    sample, is_constant = ot.Sample(np.ascontiguousarray(inputs)), np.ones(len(functions), bool)
    for position, function in enumerate(functions):
        try:
            is_constant[position] = not np.ptp(function(sample))
        except Exception as error:  # OpenTURNS raises several types, and so may a user's code.
            raise ValueError(
                f"Term {position} of the basis must be defined at every run, but raised: {error}"
            ) from error
    return is_constant


def _moments(basis: UserBasis, runs: Runs) -> tuple[Array, Array]:
    """The mean of each term, and a triangular root of R, which has twice the digits of R."""
    weights = runs.gradient_weights
    means, root = np.zeros(len(basis)), np.zeros((0, len(basis)))
    for rows in chunks(len(runs), basis.width):
        table = basis.tabulate(runs.points[rows])
        is_finite = np.isfinite(table.values) & np.isfinite(table.partials).all(axis=2)
        if not is_finite.all():
            term, row = np.argwhere(~is_finite)[0]
            point = basis.physical.values(runs.points[rows])[row]
            raise ValueError(
                f"Term {term} of the basis must have a finite value and gradient at every run, "
                f"but has not at {point.tolist()}."
            )
        means += table.values @ weights[rows]
        block = (table.partials * np.sqrt(weights[rows])[:, None]).reshape(len(basis), -1)
        root = np.asarray(np.linalg.qr(np.vstack([root, block.T]), mode="r"))
    return means, root


def _independent_columns(unit: Array) -> Indices:
    """Gram-Schmidt in order, so that of two equal terms the first stays."""
    return np.flatnonzero(orthonormal_axes(unit.T[None], _DEPENDENT)[0].any(axis=1))
