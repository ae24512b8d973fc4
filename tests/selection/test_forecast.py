import numpy as np
from numpy.testing import assert_allclose

from otpoincare.selection.forecast import ceiling


def test_a_stalled_fold_does_not_speak_for_the_final_model():
    errors, gaps = np.array([[1e-6], [2e-6], [1e-2]]), np.array([[1e-6], [1e-6], [1e-2]])
    assert_allclose(ceiling(errors, gaps), [6e-6])


def test_an_error_that_all_the_models_share_is_never_capped():
    errors, gaps = np.array([[1e-3], [2e-3], [0.5]]), np.full((3, 1), 1e-3)
    assert ceiling(errors, gaps) == [np.inf]
