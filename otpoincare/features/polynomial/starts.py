"""Cheap first features from which an index set can grow.

A fit that also uses the values cannot find an oscillating f before g is nearly right. So a few
small bases are tried on J alone.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from otpoincare.core.basis import BasisExpansion
from otpoincare.core.runs import weighted_moments
from otpoincare.features.linear import active_coefficients
from otpoincare.features.space import FeatureTask
from otpoincare.numerics.polynomials.index_sets import (
    Exponents,
    additive_set,
    hyperbolic_set,
    hyperbolic_size,
)
from otpoincare.numerics.polynomials.polynomial_basis import PolynomialBasis
from otpoincare.poincare.loss import total_energy
from otpoincare.poincare.restarts import short_descents
from otpoincare.poincare.surrogate import Surrogate

_MAX_RUNS = 500
#: The most unknowns in the full quadratic basis, and in the additive one.
_MAX_DENSE, _MAX_ADDITIVE = 900, 1_300
_EXACT = 1e-20
#: The start from values: its degree, its ridge, and the ridge's growth with each degree.
_VALUE_DEGREE, _RIDGE, _RIDGE_GROWTH = 6, 0.05, 1.7


def equation_count(task: FeatureTask) -> int:
    """How many numbers J sees: the components of the gradients across the features."""
    runs = task.runs
    # A constant output, or one in proportion to another, adds nothing.
    outputs = np.linalg.matrix_rank(np.einsum("nqd,nrd->qr", runs.gradients, runs.gradients))
    size = np.count_nonzero(runs.weights)
    return int(size * max(outputs, 1) * (runs.dimension - task.dimension))


def nonlinear_start(task: FeatureTask) -> BasisExpansion | None:
    """The small polynomial features of least J for their size, if the runs can determine any."""
    task = replace(task, runs=task.runs.thinned(_MAX_RUNS))
    equations, exact = equation_count(task), _EXACT * total_energy(task.runs)
    best, least = None, np.inf
    for exponents in _small_sets(task, equations):
        basis = PolynomialBasis.within_limits(task.recurrences, exponents)
        surrogate = Surrogate.build(task.tabulate(basis))
        unknowns = len(basis) * task.dimension
        guesses = [surrogate.greedy(task.dimension)[1], active_coefficients(task, len(basis))]
        loss, coefficients = short_descents(surrogate, guesses)[0]
        score = loss / (1 - unknowns / equations) ** 2  # Generalised cross-validation.
        if score < least:
            best, least = BasisExpansion(basis, coefficients), score
        if loss <= exact:
            break
    return best


def additive_start(task: FeatureTask) -> BasisExpansion | None:
    """Each output as a sum of one polynomial an input, by ridge regression on the values."""
    runs = task.runs.thinned(_MAX_RUNS)
    if task.dimension != runs.output_dimension or _VALUE_DEGREE * runs.dimension > _MAX_DENSE:
        return None
    exponents = additive_set(runs.dimension, _VALUE_DEGREE)
    basis = PolynomialBasis.within_limits(task.recurrences, exponents)
    mean, deviation = weighted_moments(runs.values, runs.weights)
    terms, weights = basis.values(runs.points), runs.weights / runs.weights.mean()
    matrix = terms * weights @ terms.T + np.diag(_RIDGE * _RIDGE_GROWTH ** basis.roughness())
    coefficients = np.linalg.solve(matrix, terms * weights @ ((runs.values - mean) / deviation))
    return BasisExpansion(basis, coefficients) if coefficients.any(axis=0).all() else None


def _small_sets(task: FeatureTask, equations: int) -> Iterator[Exponents]:
    dimension, room = task.runs.dimension, 0.6 * equations / task.dimension
    degree = min(int(min(room, _MAX_ADDITIVE / task.dimension) / dimension), 4)
    if degree >= 2:
        yield additive_set(dimension, degree)
    if hyperbolic_size(dimension, 2, 1.0) <= min(room, _MAX_DENSE / task.dimension):
        yield hyperbolic_set(dimension, 2, 1.0)
