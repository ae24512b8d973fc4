import numpy as np
import openturns as ot
import pandas as pd
import pytest

from otpoincare.data.campaign import read_campaign

X = np.random.default_rng(0).uniform(size=(20, 4))
MATRIX = np.array([[1.0, 2.0, 3.0, 4.0], [-5.0, 6.0, -7.0, 8.0]])
Y, G = X @ MATRIX.T, np.tile(MATRIX, (20, 1, 1))

UNKNOWN = {
    "two inputs": np.array([False, True, False, True]),
    "one output": np.array([[True], [False]]),
    "scattered": np.random.default_rng(1).random(G.shape) < 0.4,
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_nan_is_an_unknown_derivative_and_no_failure(name):
    given = np.where(UNKNOWN[name], np.nan, G)
    campaign = read_campaign(X, Y, given, None)
    np.testing.assert_array_equal(campaign.runs.marked_gradients, given)
    np.testing.assert_array_equal(campaign.runs.gradients, np.nan_to_num(given))
    assert not len(campaign.failed_rows)


INPUTS, OUTPUTS = pd.DataFrame(X, columns=list("abcd")), pd.DataFrame(Y, columns=["u", "v"])
TABLE = pd.DataFrame(G.reshape(20, 8), columns=[f"d{y}/d{x}" for y in "uv" for x in "abcd"])


@pytest.mark.parametrize(
    "kept", [["du/dc", "du/da", "dv/dc", "dv/da"], ["dv/db", "dv/da"], "dv/dd"]
)
def test_a_labelled_table_may_lack_columns(kept):
    runs = read_campaign(INPUTS, OUTPUTS, TABLE[kept], None).runs
    expected = np.where(TABLE.columns.isin(np.ravel(kept)), TABLE, np.nan)
    np.testing.assert_array_equal(runs.marked_gradients.reshape(20, 8), expected)


def test_a_labelled_table_may_lack_rows():
    table = TABLE.mul(X[:, 0], axis=0)
    runs = read_campaign(INPUTS, OUTPUTS, table.loc[[7, 2, 11]], None).runs
    assert np.flatnonzero(runs.has_gradient).tolist() == [2, 7, 11]
    np.testing.assert_array_equal(runs.gradients[[2, 7, 11]].reshape(3, 8), table.loc[[2, 7, 11]])


@pytest.mark.parametrize(
    ("inputs", "gradients", "message"),
    [
        (INPUTS, TABLE.loc[[7, 2]].reset_index(drop=True), "must have 20 rows.*row of NaN"),
        (INPUTS, G[:, 0, :2], r"got shape \(20, 2\).*label them"),
        (INPUTS, TABLE.iloc[:, :2].set_axis(["ga", "gb"], axis=1), "none of the outputs"),
        (X, TABLE.iloc[:, :2].set_axis(["du/dX1", "du/dX2"], axis=1), "must have shape"),
    ],
)
def test_a_part_that_cannot_be_placed_is_refused(inputs, gradients, message):
    with pytest.raises(ValueError, match=message):
        read_campaign(inputs, OUTPUTS, gradients, None)


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_the_wrong_separator_is_no_partial_gradient(separator, tmp_path):
    TABLE.iloc[:, :4].to_csv(tmp_path / "slopes.csv", sep=separator, index=False)
    gradients = ot.Sample.ImportFromCSVFile(str(tmp_path / "slopes.csv"))
    with pytest.raises(ValueError, match="wrong separator"):
        read_campaign(INPUTS, OUTPUTS["u"], gradients, None)


def test_infinity_fails_a_run_but_not_in_a_discrete_input():
    law = ot.JointDistribution([ot.Uniform(0.0, 1.0)] * 3 + [ot.Bernoulli(0.5)])
    given = G.copy()
    given[3, 0, 0] = given[5, 0, 3] = np.inf
    campaign = read_campaign(X.round(), Y, given, law, drop_failed=True)
    assert campaign.failed_rows.tolist() == [3]
    assert np.isfinite(campaign.runs.gradients).all()
