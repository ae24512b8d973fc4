"""The starts of a joint refinement in which each feature keeps to the inputs of its group."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from otpoincare.core.basis import BasisExpansion
from otpoincare.features.grouped.group_maps import Branch, pooled
from otpoincare.features.linear import linear_map
from otpoincare.features.space import Features, JointStart
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.numerics.polynomials.recurrences import Recurrences


def grouped_starts(branches: list[Branch], description: str) -> list[JointStart]:
    """Every group's first start together, then every group's second, and so on."""
    choices = [_starts(branch) for branch in branches]
    order = np.argsort(np.concatenate([branch.columns for branch in branches])).tolist()
    return [
        _joined([starts[min(rank, len(starts) - 1)] for starts in choices], order, description)
        for rank in range(max(map(len, choices)))
    ]


def _starts(branch: Branch) -> list[JointStart]:
    if not branch.is_full:
        return branch.space.joint_starts(pooled(branch.task))
    identity = linear_map(branch.task.recurrences, np.eye(branch.count))
    return [JointStart(replace(branch.features, map=identity), np.eye(branch.count, dtype=bool))]


def _joined(starts: list[JointStart], order: list[int], description: str) -> JointStart:
    """Polynomial starts on disjoint inputs as one. `order` sorts these inputs, laid end to end."""
    bases, coefficients, supports, growths = [], [], [], []
    for start in starts:
        expansion = start.expansion
        assert isinstance(expansion.basis, PolynomialBasis)
        size, count = expansion.coefficients.shape
        closed = np.zeros((count, expansion.basis.recurrences.dimension), bool)
        bases.append(expansion.basis)
        coefficients.append(expansion.coefficients)
        supports.append(np.ones((size, count), bool) if start.support is None else start.support)
        growths.append(closed if start.growth is None else start.growth)
    recurrences = Recurrences.joined([basis.recurrences for basis in bases]).take(order)
    exponents = block_diag(*(basis.exponents for basis in bases)).take(order, axis=1)
    joined = BasisExpansion(PolynomialBasis(recurrences, exponents), block_diag(*coefficients))
    eigenvalues = np.concatenate([start.features.eigenvalues for start in starts])
    growth = block_diag(*growths)[:, order]
    return JointStart(
        Features(joined, eigenvalues, description),
        block_diag(*supports),
        growth if growth.any() else None,
    )
