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

from otpoincare.analysis.dimensions import held_out_linear_losses
from otpoincare.analysis.evidence import Evidence
from otpoincare.analysis.gradient_moment import GradientMoment
from otpoincare.analysis.terms import feature_expansion
from otpoincare.core.arrays import Array
from otpoincare.laws.kinds import class_name
from otpoincare.poincare.loss import orthonormal_axes, project_off, squared_lengths
from otpoincare.selection.study import Reduction


def error_bounds(evidence: Evidence) -> Array:
    """√(C J) for each output.

    The features were fitted to the runs, so their own J is too low. The out-of-fold J of as many
    active directions takes its place where that is larger.
    """
    reduction = evidence.reduction
    if not reduction.is_distribution_given:
        raise _refusal("it rests on the law of the inputs, and no distribution was given")
    for feature, name in enumerate(reduction.feature_names):
        expansion = feature_expansion(reduction, feature)
        if expansion is None or not expansion.is_linear:
            raise _refusal(
                f"{name} is not linear, and no Poincaré constant is known on curved level sets"
            )
    if evidence.study is None and not evidence.gradients.observed.is_known.all():
        raise _refusal("some derivative is known on no run, and there is no metamodel to give it")
    centre = np.zeros((1, reduction.coordinates.dimension))
    axes = orthonormal_axes(reduction.features.map.jacobians(centre))
    constant, moment = _level_set_constant(reduction, axes[0]), GradientMoment.of(evidence)
    own = moment.runs.weights @ squared_lengths(project_off(moment.observed, axes))
    own += squared_lengths(project_off(moment.integrated, axes)).sum(axis=0)
    losses = np.maximum(own, held_out_linear_losses(moment, reduction.dimension)[-1])
    return np.maximum(np.sqrt(constant * losses), _unmeasured_errors(evidence))


def _unmeasured_errors(evidence: Evidence) -> Array | float:
    """The metamodel's own error, for each output with a derivative that no run has.

    The metamodel's gradient lies along its features, so it cannot show what they miss. But the
    best profile is no worse than the fitted one.
    """
    if evidence.study is None:
        return 0.0
    validation, values = evidence.study.validation, evidence.reduction.campaign.runs.values
    squares = (validation.predictions - values[validation.rows]) ** 2 + np.finfo(float).tiny
    # The error has no slack, unlike Poincaré's inequality, so two standard errors are added.
    margins = 1 + 2 * np.std(squares / squares.mean(axis=0), axis=0) / np.sqrt(len(squares))
    errors = validation.errors * np.sqrt(margins * evidence.variances.value)
    return errors * ~evidence.gradients.observed.is_known.all(axis=1)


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
