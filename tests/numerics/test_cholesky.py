import numpy as np
import pytest

from otpoincare.numerics.cholesky import jittered_cholesky


@pytest.mark.parametrize("lower", [True, False])
def test_jitter_grows_just_until_the_factor_exists(lower):
    # The least eigenvalue is −1e-9, and the noise makes up for half of it.
    matrix = np.ones((3, 3)) - 1e-9 * np.eye(3)
    triangle = np.triu(matrix) if lower else np.tril(matrix)
    factor, shift = jittered_cholesky(triangle, 5e-10, np.full(3, 1e-15), growth=100.0, lower=lower)
    np.testing.assert_allclose(shift, 5e-10 + 1e-9)
    product = factor @ factor.T if lower else factor.T @ factor
    np.testing.assert_allclose(product, matrix + np.diag(shift), rtol=1e-14)


def test_a_matrix_that_no_jitter_mends_is_refused():
    with pytest.raises(ValueError, match="not finite"):
        jittered_cholesky(np.diag([1.0, -np.inf]), 0.0, np.ones(2), growth=30.0, lower=True)
