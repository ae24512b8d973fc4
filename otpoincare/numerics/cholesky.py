"""Cholesky factors of matrices that round-off may have left barely indefinite."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from otpoincare.core.arrays import Array

#: Enough for a jitter that starts at round-off to outgrow the diagonal itself.
_ATTEMPTS = 13


def jittered_cholesky(
    matrix: Array, diagonal: Array | float, jitter: Array, *, growth: float, lower: bool
) -> tuple[Array, Array]:
    """Factor matrix + diag(diagonal + jitter), with `growth` times more jitter at each retry.

    The jitter is positive, and about as large as the round-off in the diagonal. This returns the
    factor, in Fortran order, and all that was added to the diagonal. The lower factor reads only
    the upper triangle of the matrix, and the upper factor only the lower one.
    """
    for attempt in range(_ATTEMPTS):
        shifted, shift = matrix.copy(), diagonal + growth**attempt * jitter
        shifted.flat[:: len(matrix) + 1] += shift
        factor, failure = lapack.dpotrf(shifted.T, lower=lower, overwrite_a=True)
        if not failure:
            return factor, shift
    raise np.linalg.LinAlgError("A matrix of covariances or moments of the runs is not finite.")


@dataclass(frozen=True)
class Cholesky:
    """L, in Fortran order, with L Lᵀ the factored matrix."""

    lower: Array

    @classmethod
    def factor(cls, matrix: Array, diagonal: Array | float, jitter: Array) -> Self:
        """The `jittered_cholesky` of a matrix, from its upper triangle."""
        return cls(jittered_cholesky(matrix, diagonal, jitter, growth=100.0, lower=True)[0])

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
