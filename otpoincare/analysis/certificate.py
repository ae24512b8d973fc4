"""The Poincaré inequality on the level sets of linear features: E(u − E[u | Z])² ≤ C J.

Those level sets are affine in the standard coordinates t, and C bounds the Poincaré constant of
the law of t on each of them. Three kinds of law give it:

- t Gaussian: so is its conditional law, and C is the largest conditional variance.
- t independent, Gaussian or truncated Gaussian: the conditional law is as log-concave as the
  widest parent normal, whose variance is C (Brascamp and Lieb).
- t uniform on a cube: each level set is convex, and C is diameter² / π² (Payne and Weinberger).
"""

import numpy as np
import openturns as ot

from otpoincare.analysis.spectrum import gradient_runs, held_out_linear_losses
from otpoincare.analysis.terms import feature_expansion
from otpoincare.core.arrays import Array
from otpoincare.laws.kinds import class_name
from otpoincare.poincare.loss import orthonormal_axes, project_off, squared_lengths
from otpoincare.selection.study import Reduction


def error_bounds(reduction: Reduction) -> Array:
    """√(C J) for each output.

    The features were fitted to the runs, so their own J is too low. The out-of-fold J of as many
    active directions takes its place where that is larger.
    """
    if not reduction.is_distribution_given:
        raise _refusal("it rests on the law of the inputs, and no distribution was given")
    for feature, name in enumerate(reduction.feature_names):
        expansion = feature_expansion(reduction, feature)
        if expansion is None or not expansion.is_linear:
            raise _refusal(
                f"{name} is not linear, and no Poincaré constant is known on curved level sets"
            )
    runs = gradient_runs(reduction.standard_runs)
    axes = orthonormal_axes(reduction.features.map.jacobians(runs.points[:1]))
    constant = _level_set_constant(reduction, axes[0])
    own = runs.gradient_weights @ squared_lengths(project_off(runs.gradients, axes))
    held_out = held_out_linear_losses(runs, reduction.dimension)[-1]
    return np.sqrt(constant * np.maximum(own, held_out))


def _level_set_constant(reduction: Reduction, axes: Array) -> float:
    law, names = reduction.distribution, reduction.campaign.input_names
    kinds = {index: _kind(reduction, index) for index in range(len(names))}
    kinds = {index: kind for index, kind in kinds.items() if reduction.coordinates.factors[index]}
    found = set(kinds.values())
    if found <= {"Normal"} and not law.hasIndependentCopula():
        return _largest_conditional_variance(_normal_correlation(law), axes)
    if not law.hasIndependentCopula():
        raise _refusal(
            "with a copula, it needs inputs that are jointly Gaussian in standard coordinates"
        )
    if found == {"Uniform"}:
        return 4 * len(kinds) / np.pi**2
    if found <= {"Normal", "TruncatedNormal"}:
        truncated = [index for index, kind in kinds.items() if kind == "TruncatedNormal"]
        parents = [law.getMarginal(index).getParameter()[1] for index in truncated]
        return float(np.max(parents * reduction.coordinates.factors[truncated], initial=1.0) ** 2)
    examples = {kind: names[index] for index, kind in reversed(kinds.items())}
    listed = " and ".join(sorted(f"that of {name} is {kind}" for kind, name in examples.items()))
    raise _refusal(
        "it needs standard coordinates that are all normal or truncated normal, or all uniform, "
        f"but {listed}"
    )


def _kind(reduction: Reduction, index: int) -> str:
    """The family of one standard coordinate."""
    name, coordinates = class_name(reduction.distribution.getMarginal(index)), reduction.coordinates
    # A Python law is scored under another law, which is only close to it.
    if (index, name) in zip(
        coordinates.scored, map(class_name, coordinates.scored_laws), strict=True
    ):
        return "Normal"
    return {"LogNormal": "Normal", "LogUniform": "Uniform"}.get(name, name)


def _normal_correlation(law: ot.Distribution) -> Array:
    copula = law.getCopula()
    name = class_name(copula)
    if name != "NormalCopula":
        raise _refusal(f"it needs an independent or normal copula, got {name}")
    return np.array(copula.getShapeMatrix())


def _largest_conditional_variance(covariance: Array, axes: Array) -> float:
    shared = axes @ covariance
    explained = shared.T @ np.linalg.pinv(shared @ axes.T) @ shared
    return max(float(np.linalg.eigvalsh(covariance - explained)[-1]), 0.0)


def _refusal(reason: str) -> ValueError:
    return ValueError(f"There is no certified bound: {reason}. Rely on the validated error.")
