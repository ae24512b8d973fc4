"""Features in the span of random cosines."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from numbers import Real

import numpy as np

from otpoincare.core.arrays import Array
from otpoincare.core.basis import BasisExpansion
from otpoincare.core.counts import checked_count
from otpoincare.core.folds import assign_folds
from otpoincare.core.limits import MAX_TERMS
from otpoincare.features.fourier.fourier_basis import FourierBasis
from otpoincare.features.fourier.fourier_descent import refined_waves
from otpoincare.features.fourier.kernel_subspace import leading_lifts, lifted_gradients
from otpoincare.features.polynomial.folding import steepness, unfolded_losses
from otpoincare.features.polynomial.starts import equation_count
from otpoincare.features.space import Features, FeatureSpace, FeatureTask
from otpoincare.poincare.subspace import active_subspace
from otpoincare.poincare.surrogate import Surrogate
from otpoincare.poincare.tabulation import Tabulation

#: The frequencies tried for each eigensolve. The surrogate can combine slow waves into any smooth
#: function, while the lifts only see the bends that the waves themselves have.
_FREQUENCIES = {
    "Surrogate": (0.1, 0.3, 0.8, 2.0),
    "KernelSubspace": (0.25, 0.7, 1.2, 1.7, 2.4, 3.4),
}
_LIFTED_TERMS = 1_000
#: The default range of K m where each coefficient is an unknown. Too few waves cannot make a
#: smooth function, which costs more than having too many for the runs.
_UNKNOWNS = (150, 400)
#: Weights of roughness in the surrogate, and the factor by which one may raise the held-out J.
_SMOOTHINGS, _SMOOTHING_COST = (0.0, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4), 3.0
_FOLD_COUNT = 5
#: The search uses at most this many runs, and as many folds as hold out the second number.
_SEARCH_RUNS, _HELD_OUT_RUNS = 600, 60
#: The share of the isotropic law in the one that follows the gradients.
_ISOTROPIC_SHARE = 0.02

#: From the weights of the runs to eigenvalues (m,) and coefficients (K, m).
Solver = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True)
class FourierFeatures(FeatureSpace):
    """Features in the span of Φ(t) = √(2/K) cos(W t + b), with random W and b.

    The phases b are uniform and the rows of W are Gaussian. Cross-validation of J chooses their
    size, and whether they are isotropic, follow E[∇u ∇uᵀ], or each involve one or two inputs.

    Parameters
    ----------
    size : int, optional
        K, at least d. By default it is 1,000 for kernel active subspaces without refinement, and
        otherwise from 150/m to 400/m as the runs allow. The default is never under 2d + 8.
    frequency : float, optional
        The root mean square length of a row of W, in radians for each standard deviation of the
        inputs. When it is given, W is isotropic and its law is not tuned.
    eigensolve : str
        ``"Surrogate"`` minimises the quadratic surrogate to J. ``"KernelSubspace"`` gives the
        kernel active subspaces of Romor, Tezzele, Lario and Rozza (2022).

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b", "c"], ["cos(a^2 + b^2 + c^2)"])
    >>> inputs = ot.Normal(3).getSample(60)
    >>> gradients = [model.gradient(point) for point in inputs]
    >>> algo = otp.PoincareFeatureAlgorithm(inputs, gradients, ot.Normal(3))
    >>> algo.setFeatureSpace(otp.FourierFeatures())
    >>> algo.setFeatureDimension(1)
    >>> algo.run()
    >>> algo.getResult().getPoincareLoss() < 1e-4
    True
    """

    size: int | None = None
    frequency: float | None = None
    eigensolve: str = "Surrogate"

    def __post_init__(self) -> None:
        if self.size is not None:
            checked_count(self.size, "size", most=MAX_TERMS)
        if self.frequency is not None:
            if not isinstance(self.frequency, Real):
                raise TypeError(f"frequency must be a number, got {self.frequency!r}.")
            if not 0 < self.frequency < np.inf:
                raise ValueError(f"frequency must be positive and finite, got {self.frequency}.")
        if self.eigensolve not in tuple(_FREQUENCIES):
            raise ValueError(
                f"eigensolve must be {' or '.join(map(repr, _FREQUENCIES))}, "
                f"got {self.eigensolve!r}."
            )

    def dimensions(self, input_names: tuple[str, ...]) -> range:
        if self.size is not None and self.size < len(input_names):
            raise ValueError(
                f"The size of FourierFeatures must be at least {len(input_names)}, the number of "
                f"inputs, so that the waves reach every direction; got {self.size}."
            )
        return super().dimensions(input_names)

    def least_terms(self, input_count: int) -> int:
        return int(self.size or 0)

    def fit(self, task: FeatureTask) -> Features:
        basis, law = self._tuned_basis(task)
        tabulation = task.tabulate(basis)
        solve = self._solver(tabulation, task.dimension, self._smoothing(basis, task))
        eigenvalues, coefficients = solve(task.runs.weights)
        if task.refine:
            coefficients = refined_waves(tabulation, coefficients)
        kind = "Fourier" if self.eigensolve == "Surrogate" else "kernel active subspace"
        description = f"{kind}, {len(basis)} terms, {law}"
        return Features(BasisExpansion(basis, coefficients), eigenvalues, description)

    def _tuned_basis(self, task: FeatureTask) -> tuple[FourierBasis, str]:
        """The basis of least held-out J, and a few words on its law."""
        size, recurrences = self._size(task), task.recurrences
        generator = np.random.default_rng(task.seed)
        phases, amplitude = generator.uniform(0.0, 2 * np.pi, size), (2 / size) ** 0.5
        laws = _draw_waves(generator, size, task)

        def basis(law: str, frequency: float) -> FourierBasis:
            frequencies = frequency * laws[law] / recurrences.spreads[0]
            return FourierBasis(recurrences, frequencies, phases, amplitude)

        law, frequency = "isotropic", self.frequency
        if frequency is None:
            rivals = list(product(laws, _FREQUENCIES[self.eigensolve]))
            marks = [self._validate(basis(*rival), task) for rival in rivals]
            law, frequency = rivals[unfolded_losses(marks, task.runs).argmin()]
        return basis(law, frequency), f"{law} frequency {frequency:g}"

    def _smoothing(self, basis: FourierBasis, task: FeatureTask) -> float:
        """The most that costs little held-out J, since smooth features seldom fold."""
        if self.eigensolve != "Surrogate":
            return 0.0
        marks = [self._validate(basis, task, weight) for weight in _SMOOTHINGS]
        losses = unfolded_losses(marks, task.runs)
        return _SMOOTHINGS[np.flatnonzero(losses <= _SMOOTHING_COST * losses.min())[-1]]

    def _size(self, task: FeatureTask) -> int:
        if self.size is not None:
            return int(self.size)
        if self.eigensolve == "KernelSubspace" and not task.refine:
            size = _LIFTED_TERMS
        else:
            size = int(np.clip(equation_count(task) // 2, *_UNKNOWNS)) // task.dimension
        return max(size, 2 * task.runs.dimension + 8)

    def _validate(
        self, basis: FourierBasis, task: FeatureTask, smoothing: float = 0.0
    ) -> tuple[float, float]:
        """The held-out J, and the steepness of the features."""
        runs = task.runs.thinned(max(_SEARCH_RUNS, len(basis)))
        folds = assign_folds(runs.points, _FOLD_COUNT)
        if not folds.any():
            return 0.0, 0.0
        tabulation = Tabulation.build(basis, runs)
        solve = self._solver(tabulation, task.dimension, smoothing)
        count = min(folds.max() + 1, -(-_HELD_OUT_RUNS * _FOLD_COUNT // len(runs)))
        loss, slopes = 0.0, []
        for is_held in folds == np.arange(count)[:, None]:
            coefficients = solve(runs.weights * ~is_held)[1]
            loss += tabulation.weighted(runs.weights * is_held).loss(coefficients)
            slopes.append(steepness(tabulation, coefficients))
        return loss / (runs.weights[folds < count].sum() or 1.0), float(np.mean(slopes))

    def _solver(self, tabulation: Tabulation, count: int, smoothing: float) -> Solver:
        if self.eigensolve == "Surrogate":
            stiffness = tabulation.basis.stiffness()
            return lambda weights: Surrogate(
                tabulation.weighted(weights), stiffness, smoothing
            ).solve(count)
        assert isinstance(tabulation.basis, FourierBasis)
        lifts = lifted_gradients(tabulation.basis, tabulation.runs)
        return lambda weights: leading_lifts(lifts, weights, count)


def _draw_waves(generator: np.random.Generator, size: int, task: FeatureTask) -> dict[str, Array]:
    """For each law, rows (K, d) of mean square length 1. All come from the same normal draw."""
    dimension, terms = task.runs.dimension, np.arange(size)
    normals = generator.standard_normal((size, dimension))
    # Each input in turn has a wave, and in every other round shares it with a random partner.
    is_used = terms[:, None] % dimension == np.arange(dimension)
    paired = terms[terms // dimension % 2 == 1]
    is_used[paired, generator.integers(dimension, size=len(paired))] = True
    return {
        "isotropic": normals / np.sqrt(dimension),
        "aligned": normals @ _gradient_shape(task),
        "sparse": normals * is_used / np.sqrt(is_used.sum(axis=1, keepdims=True)),
    }


def _gradient_shape(task: FeatureTask) -> Array:
    """A root (d, d) of a covariance of trace 1 that leans toward the directions where u varies."""
    gradients = task.runs.gradients * task.recurrences.spreads[0]
    eigenvalues, directions = active_subspace(gradients, task.runs.weights)
    shares = eigenvalues / (eigenvalues.sum() or 1.0) + _ISOTROPIC_SHARE / len(eigenvalues)
    return directions * np.sqrt(shares / shares.sum()) @ directions.T
