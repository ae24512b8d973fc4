"""Cholesky factors of matrices that round-off may have left barely indefinite."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from otpoincare.core.arrays import Array


@dataclass(frozen=True)
class Cholesky:
    """L, in Fortran order, with L Lᵀ the factored matrix."""

    lower: Array

    @classmethod
    def factor(cls, matrix: Array, diagonal: Array | float, guard: Array) -> Self:
        """Factor matrix + diag(diagonal + guard), raising the guard until that succeeds.

        Only the upper triangle of the matrix is read. The guard is positive, and about as large
        as the round-off in the diagonal.
        """
        for exponent in range(0, 20, 2):
            shifted = matrix.copy()
            shifted.flat[:: len(matrix) + 1] += diagonal + 10.0**exponent * guard
            lower, failure = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
            if not failure:
                return cls(lower)
        raise np.linalg.LinAlgError("A matrix of moments is not finite.")

    def solve(self, right_side: Array) -> Array:
        return lapack.dpotrs(self.lower, right_side, lower=True)[0]

    def whiten(self, columns: Array) -> Array:
        """L⁻¹ columns."""
        return blas.dtrsm(1.0, self.lower, columns.T, side=1, lower=True, trans_a=True).T

    def colour(self, columns: Array) -> Array:
        """L⁻ᵀ columns. Standard normal columns become draws with the inverse as covariance."""
        return blas.dtrsm(1.0, self.lower, columns, lower=True, trans_a=True)

    def inverse_root(self) -> Array:
        """L⁻¹. The squared norms of its columns are the diagonal of the inverse matrix."""
        return lapack.dtrtri(self.lower, lower=True)[0]

    def log_determinant(self) -> float:
        return 2 * float(np.log(np.abs(self.lower.diagonal())).sum())


def ridge_solve(system: Array, penalties: Array) -> tuple[Cholesky, Array]:
    """Minimise ‖Aᵀx − b‖² + Σ penalty x², where `system` stacks A (M, N) on b and is overwritten.

    This goes by QR, which keeps the digits that normal equations lose. It also returns the factor
    of A Aᵀ + diag(penalties).
    """
    prior = np.diag(np.append(np.sqrt(penalties), 0.0)).T
    block = min(16, len(penalties))
    upper = lapack.dtpqrt(0, block, prior, system.T, overwrite_a=True, overwrite_b=True)[0]
    lower = np.asfortranarray(upper[:-1, :-1].T)
    return Cholesky(lower), blas.dtrsv(lower, upper[:-1, -1], lower=True, trans=True)


def subtract_gram(matrix: Array, rows: Array) -> None:
    """matrix -= rows rowsᵀ, in place and in the upper triangle only. Both are in C order."""
    blas.dsyrk(-1.0, rows.T, beta=1.0, c=matrix.T, trans=True, lower=True, overwrite_c=True)
