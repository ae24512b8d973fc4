"""The lowest eigenvectors of a pencil (H, R), by one factorisation and Lanczos steps."""

from typing import TypeAlias

import numpy as np
import scipy.sparse
from scipy.linalg import blas, eigh, solve_triangular
from scipy.sparse.linalg import LinearOperator, eigsh

from otpoincare.core.arrays import Array
from otpoincare.numerics.cholesky import Cholesky

Stiffness: TypeAlias = Array | scipy.sparse.csr_array

#: Up to this size a dense solver is quicker than setting up the iteration.
_DENSE_SIZE = 80
_TOLERANCE = 1e-10


def lowest_eigenpairs(
    moments: Array, stiffness: Stiffness, penalty: Array, count: int
) -> tuple[Array, Array]:
    """The `count` lowest eigenpairs of (H + diag(penalty), R), with GᵀRG = I.

    Only the upper triangle of H is read. With H = L Lᵀ these are the highest eigenpairs of
    L⁻¹ R L⁻ᵀ, which are well separated just when the features are well determined.
    """
    size = len(moments)
    cholesky = Cholesky.factor(moments, 0.0, penalty)
    lower = cholesky.lower
    if size <= max(_DENSE_SIZE, 4 * count):
        root = cholesky.inverse_root()
        highest = (size - count, size - 1)
        inverses, vectors = eigh(root @ (stiffness @ root.T), subset_by_index=highest)
    else:

        def apply(vector: Array) -> Array:
            image = stiffness @ blas.dtrsv(lower, vector, lower=True, trans=True)
            return blas.dtrsv(lower, image, lower=True, overwrite_x=True)

        # A fixed start without symmetry: repeatable, and orthogonal to no eigenvector.
        start = np.cos(np.arange(size) ** 2.0)
        operator = LinearOperator((size, size), matvec=apply, dtype=float)
        inverses, vectors = eigsh(operator, count, v0=start, ncv=2 * count + 10, tol=_TOLERANCE)
    vectors = solve_triangular(lower, vectors[:, ::-1], lower=True, trans="T", check_finite=False)
    norms = np.sqrt(np.einsum("km,km->m", vectors, stiffness @ vectors))
    return 1 / inverses[::-1], vectors / norms
