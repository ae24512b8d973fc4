import copy
import io
import pickle

import numpy as np
import openturns as ot
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import otpoincare as otp
from otpoincare.data.campaign import read_campaign

NAMES, OUTPUTS = ["E", "F", "L"], ["sag", "stress"]
MEANS = np.array([210.0, 10.0, 2.0])
MATRIX = np.array([[0.01, 2.0, 3.0], [-0.04, 5.0, -6.0]])
X = MEANS * np.random.default_rng(0).normal(1, 0.1, size=(20, 3))
Y, G = X @ MATRIX.T, np.tile(MATRIX, (20, 1, 1))
#: The user's order of the inputs: L, E, F.
ORDER = [2, 0, 1]


def law(names=NAMES):
    distribution = ot.Normal(MEANS, MEANS / 10)
    distribution.setDescription(names)
    return distribution


def frame(cells, columns, index=None):
    return pd.DataFrame(cells, index, columns)


def described(cells, names):
    sample = ot.Sample(np.ascontiguousarray(cells))
    sample.setDescription(names)
    return sample


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["L [m]", "E [GPa]", "F [kN]"], NAMES),
        (["L(m)", "E (kN/(mm mm))", " f "], NAMES),
        (["L_m", "E_GPa", "F in kN"], NAMES),
        (["length L", "modulus E", "load F"], NAMES),
        (["\ufeffL", "E", "F"], ["E [GPa]", "F [kN]", "L [m]"]),
        (["L (m)", "e [GPa]", "F[kN]"], ["E [GPa]", "F [kN]", "L [m]"]),
        (["Wall-Thickness", "T IN", "tout"], ["T_in", "T_out", "wall thickness"]),
        (["F_max_kN", "F_kN", "m_kg"], ["F", "m", "F_max"]),
        (["t [s]", "T [K]", "s [m]"], ["T", "s", "t"]),
        (["x[3]", "x[1]", "x_2"], ["x1", "x2", "x3"]),
        (["T (wall) [K]", "T (in) [K]", "T (out) [K]"], ["T (in)", "T (out)", "T (wall)"]),
        (pd.MultiIndex.from_tuples([("L", "m"), ("E", "GPa"), ("F", "kN")]), NAMES),
        (pd.MultiIndex.from_product([["inputs"], ["L", "E", "F"]]), NAMES),
    ],
    ids=str,
)
def test_input_labels_are_matched(labels, names):
    campaign = read_campaign(frame(X[:, ORDER], labels), Y, None, law(names))
    assert_array_equal(campaign.runs.points, X)
    assert (campaign.input_names, campaign.notes) == (tuple(names), ())


@pytest.mark.parametrize(
    ("labels", "names", "message"),
    [
        (["L", "E", "load"], NAMES, r"\(L, E, load\) cannot be matched by name to \(E, F, L\)"),
        (["E", "E", "L"], NAMES, "missing or repeated"),
        (["L [mm]", "E", "F"], ["E", "F", "L [m]"], r"'L \[mm\]' .* another unit than 'L \[m\]'"),
        (["length", "Young", "load"], NAMES, r"\(length, Young, load\) .* do not fit that order"),
    ],
    ids=str,
)
def test_input_labels_are_refused_by_name(labels, names, message):
    with pytest.raises(ValueError, match=message):
        read_campaign(frame(X[:, ORDER], labels), Y, None, law(names))


def test_unknown_labels_whose_values_fit_the_law_are_taken_in_order_and_named():
    labels = ["Young", "load", "L"]
    campaign = read_campaign(frame(X, labels), Y, None, law())
    assert_array_equal(campaign.runs.points, X)
    assert campaign.input_names == tuple(labels)
    assert "(Young, load) of inputSample" in campaign.notes[0] and "for (E, F)" in campaign.notes[0]


def read_strays(marginals, order):
    distribution = ot.JointDistribution(marginals)
    distribution.setDescription(NAMES)
    ot.RandomGenerator.SetSeed(0)
    points = np.array(ot.LHSExperiment(distribution, 20).generate())
    table = frame(points, ["Young", "load", "length"]).iloc[:, order]
    return read_campaign(table, Y, None, distribution)


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2]])
@pytest.mark.parametrize("second", [ot.Normal(10, 1), ot.Normal(11, 1.5), ot.Uniform(8, 13)])
def test_unknown_labels_whose_values_fit_two_orders_are_refused(second, order):
    with pytest.raises(ValueError, match=r"length.* would fit another order too"):
        read_strays([ot.Normal(10, 1), second, ot.Uniform(0, 1)], order)


@pytest.mark.parametrize("second", [ot.Uniform(0, 2), ot.Bernoulli(0.5), ot.Dirac(0.5)])
def test_unknown_labels_are_taken_if_overlapping_laws_leave_one_order(second):
    assert read_strays([ot.Uniform(0, 1), second, ot.Normal(3, 0.5)], [0, 1, 2]).notes


def test_names_that_openturns_made_up_for_some_marginals_say_nothing():
    table = frame(X[:, [0, 1, 1]], ["E", "left", "right"])
    distribution = ot.Normal(MEANS[[0, 1, 1]], [20.0, 1.0, 1.0])
    distribution.setDescription(["E", "X0", "X1"])
    assert read_campaign(table, Y, None, distribution).input_names == ("E", "left", "right")


def test_points_with_unknown_labels_that_fit_two_orders_are_refused():
    campaign = read_campaign(frame(X / MEANS, NAMES), Y, None, None)
    with pytest.raises(ValueError, match="would fit another order too"):
        campaign.read_points({"load": 1.0, "Young": 1.1, "L": 1.0}, "X")
    drawn = described(X / MEANS, ["Young", "load", "length"])
    assert_array_equal(campaign.read_points(drawn, "X"), X / MEANS)


@pytest.mark.parametrize(
    ("inputs", "names", "expected"),
    [
        (frame(X, ["L", "E", "F"]), ["X0", "X1", "X2"], ["L", "E", "F"]),
        (ot.Sample(X).asDataFrame(), NAMES, NAMES),
        (frame(X, ["X0", "X1", "X2"]), ["X1", "X2", "X3"], ["X1", "X2", "X3"]),
        (described(X, ["X2", "X0", "X1"]), NAMES, NAMES),
        (frame(X, [2, 0, 1]), NAMES, NAMES),
        (frame(X, ["X2", "X0", "X1"]), ["X2", "X0", "X1"], ["X2", "X0", "X1"]),
    ],
)
def test_default_labels_carry_no_meaning(inputs, names, expected):
    campaign = read_campaign(inputs, Y, None, law(names))
    assert_array_equal(campaign.runs.points, X)
    assert (campaign.input_names, campaign.notes) == (tuple(expected), ())


SPELLINGS = [
    *("d{y}/d{x}", "D{y}D{x}", "d{y}d{x}", "d{y}_d{x}", "∂{y}/∂{x}", "d({y})/d({x})"),
    *("d_{y} / d_{x}", "d{y} [mm]/d{x} [s]", "d{y}/d{x} (m/s)", "d{y}/d{x}_m", "{y}_{x}"),
    *("grad_{y}_{x}", "{y}/{x}", "{x}/{y}", "{y} wrt {x}"),
]
#: Names that are also units, marks of a derivative, or the beginnings of each other.
INPUT_NAMES = [NAMES, ["m", "s", "d"], ["x", "dx", "x_max"], ["T_in", "T", "g"]]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_derivatives_of_several_outputs_are_matched(spelling):
    for names in INPUT_NAMES:
        labels = [spelling.format(y=y, x=x) for y in OUTPUTS for x in names]
        gradients = frame(G.reshape(20, 6), labels).iloc[:, [5, 0, 3, 2, 4, 1]]
        campaign = read_campaign(X, frame(Y, OUTPUTS), gradients, law(names))
        assert_array_equal(campaign.runs.gradients, G, err_msg=str(labels))
        assert not campaign.notes


@pytest.mark.parametrize(
    "spelling",
    ["g{}", "DsagD{}", "dy/d{} [s]", "d_{}", "grad{}", "grad[{}]", "{}", "{}_grad", "g{} [m]"],
)
def test_derivatives_of_one_output_are_matched(spelling):
    for names in (NAMES, ["m", "s", "k_1"]):
        gradients = frame(G[:, 0], [spelling.format(name) for name in names])
        for columns in (gradients, gradients.iloc[:, ORDER]):
            campaign = read_campaign(X, Y[:, 0], columns, law(names))
            assert_array_equal(campaign.runs.gradients, G[:, :1], err_msg=str(columns.columns))


def test_derivatives_may_use_the_words_of_the_table_or_of_the_law():
    inputs = frame(X, ["Young", "load", "length"])
    gradients = frame(G[:, 0, ORDER], ["dy/dlength", "dy/dE", "dy/dload"])
    assert_array_equal(read_campaign(inputs, Y[:, 0], gradients, law()).runs.gradients, G[:, :1])


def test_labels_give_the_layout_even_if_the_inputs_have_no_names():
    labels = [f"d{y}/d{x}" for x in NAMES for y in OUTPUTS]
    gradients = frame(G.transpose(0, 2, 1).reshape(20, 6), labels)
    assert_array_equal(read_campaign(X, Y, gradients, None).runs.gradients, G)
    assert_array_equal(read_campaign(X, None, gradients, law()).runs.gradients, G)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["g1", "g2", "g3"], NAMES),
        (["dy0/dX0", "dy0/dX1", "dy0/dX2"], NAMES),
        (["dy/dX1", "dy/dX2", "dy/dX3"], ["X0", "X1", "X2"]),
        (["gL", "gE", "gF"], ["X0", "X1", "X2"]),
    ],
)
def test_gradient_labels_that_say_nothing_are_taken_in_order(labels, names):
    campaign = read_campaign(X, Y[:, 0], frame(G[:, 0], labels), law(names))
    assert_array_equal(campaign.runs.gradients, G[:, :1])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            ["dy/dlength", "dy/dYoung", "dy/dload"],
            r"\(dy/dlength, .* none of the inputs \(E, F, L\)",
        ),
        (["g3", "g1", "g2"], r"\(g3, g1, g2\) name none"),
        (["dsag/dE", "dsag/dF", "dsag/dwidth_L"], r"\(dsag/dwidth_L\) name none"),
        (["dsag/dE", "dsag/dF", "dsag/dE.1"], r"\(dsag/dE, dsag/dE.1\) stand for the same"),
        (["dsag/dE", "dsag/dF", "dstress/dL"], r"\(sag, stress\), and the outputs are \(sag\)"),
    ],
    ids=str,
)
def test_gradient_labels_are_refused_by_name(labels, message):
    with pytest.raises(ValueError, match=message):
        read_campaign(X, pd.Series(Y[:, 0], name="sag"), frame(G[:, 0], labels), law())


@pytest.mark.parametrize("spelling", ["g{}", "dy/dx{}"])
def test_numbers_out_of_order_are_refused_if_the_inputs_have_no_names(spelling):
    gradients = frame(G[:, 0, ORDER], [spelling.format(number) for number in (3, 1, 2)])
    with pytest.raises(ValueError, match="out of order, and the inputs have no names"):
        read_campaign(X, Y[:, 0], gradients, None)


def test_derivatives_of_an_output_of_another_name_are_named():
    gradients = frame(G[:, 0], [f"dstress/d{name}" for name in NAMES])
    campaign = read_campaign(X, pd.Series(Y[:, 0], name="sag"), gradients, law())
    assert "(stress) of gradientSample" in campaign.notes[0] and "for (sag)" in campaign.notes[0]


FROM_0, FROM_1 = np.arange(20), np.arange(1, 21)
SHUFFLE = np.random.default_rng(1).permutation(20)
RUN_NAMES = np.array([f"run{row}" for row in FROM_1])


def read_indexed(*indices, rows=FROM_0):
    """Tables with these indices, or arrays for None. All but the inputs list the given rows."""
    cells = X, Y[rows], (X * X)[rows].repeat(2, axis=1), X[rows, 0]
    tables = [
        part if index is None else frame(part, None, index)
        for part, index in zip(cells, indices, strict=True)
    ]
    return read_campaign(*tables[:3], None, weights=tables[3]).runs


@pytest.mark.parametrize(
    ("indices", "rows"),
    [
        ((FROM_1, *[FROM_1[SHUFFLE]] * 3), SHUFFLE),
        ((RUN_NAMES, *[RUN_NAMES[SHUFFLE]] * 3), SHUFFLE),
        ((FROM_0, FROM_1, FROM_1, None), FROM_0),
        ((3 * FROM_1, FROM_0, None, FROM_0), FROM_0),
        ((RUN_NAMES, FROM_0, RUN_NAMES, None), FROM_0),
        ((FROM_0 % 10,) * 4, FROM_0),
        ((None, SHUFFLE, SHUFFLE, SHUFFLE), FROM_0),
    ],
)
def test_rows_are_paired(indices, rows):
    runs = read_indexed(*indices, rows=rows)
    assert_array_equal(runs.values, Y)
    assert_array_equal(runs.gradients[:, 0, 0], X[:, 0] ** 2)
    assert_array_equal(runs.weights, X[:, 0])


@pytest.mark.parametrize(
    ("indices", "argument"),
    [
        ((FROM_0, FROM_1[SHUFFLE], None, None), "outputSample"),
        ((FROM_0, None, RUN_NAMES[::-1], None), "gradientSample"),
        ((3 * SHUFFLE, None, None, FROM_0), "weights"),
        ((FROM_0, FROM_1, 2 * FROM_1, None), "gradientSample"),
        ((None, FROM_0, None, SHUFFLE), "weights"),
        ((FROM_0 % 10, FROM_0 // 2, None, None), "outputSample"),
        ((FROM_1, FROM_1.astype(str), None, None), r"outputSample \('1', '2'"),
    ],
)
def test_rows_that_may_be_mispaired_are_refused(indices, argument):
    with pytest.raises(ValueError, match=f"The row ind.* {argument}"):
        read_indexed(*indices)


def test_a_workbook_s_two_header_rows_are_read():
    text = ",in,in,in,out,slope,slope,slope\n,L,E,F,sag,F,L,E\nrun,,,,,,,\n"
    cells = np.column_stack([X[:, ORDER], Y[:, 0], G[:, 0, [1, 2, 0]]])
    text += frame(cells, None, RUN_NAMES).to_csv(header=False)
    table = pd.read_csv(io.StringIO(text), header=[0, 1], index_col=0)
    runs = read_campaign(table[["in"]], table["out"], table["slope"], law()).runs
    assert_allclose(runs.points, X)
    assert_allclose(runs.gradients, G[:, :1])


@pytest.fixture(scope="module")
def result():
    algo = otp.PoincareAlgorithm(X, Y, G, law())
    algo.setFeatureDimension(2)
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setRefinement("None")
    algo.setProfile(otp.ChaosProfile())
    algo.run()
    return algo.getResult()


REORDERED = frame(X[:4, ORDER], ["L", "E", "F"])
SAMPLES = {
    "described sample": described(X[:4, ORDER], ["L", "E", "F"]),
    "frame": REORDERED,
    "frame with units": REORDERED.add_suffix(" [SI]").astype("Float64"),
    "dict of lists": REORDERED.to_dict("list"),
    "dict of series": REORDERED.to_dict("series"),
    "records": REORDERED.to_dict("records"),
    "named tuples": list(REORDERED.itertuples(index=False)),
    "structured array": REORDERED.to_records(index=False),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_every_call_reads_a_sample_by_its_labels(kind, result):
    sample, metamodel = SAMPLES[kind], result.getMetaModel()
    copies = copy.deepcopy(metamodel), pickle.loads(pickle.dumps(metamodel))
    for function in (metamodel, *copies, result.getNativeMetaModel()):
        assert_allclose(function(sample), Y[:4])
    assert_allclose(metamodel.getMarginal(1)(sample), Y[:4, 1:])
    assert_allclose(metamodel.gradient(sample), G[:4].reshape(4, 6), rtol=1e-6)
    assert_allclose(result.getProfile()(result.getFeatureMap()(sample)), Y[:4])
    assert_allclose(result.computePredictionInterval(sample)[0], Y[:4], rtol=1e-4)
    assert result.computeRemoteness(sample) == result.computeRemoteness(X[:4])
    assert_array_equal(read_campaign(sample, Y[:4], None, law()).runs.points, X[:4])


def test_a_point_is_read_by_its_labels(result):
    row, metamodel = REORDERED.iloc[0], result.getMetaModel()
    point = ot.PointWithDescription(ot.Point(row.tolist()))
    point.setDescription(list(row.index))
    for same in (row, row.to_dict(), point, SAMPLES["structured array"][0]):
        assert isinstance(metamodel(same), ot.Point)
        assert_allclose(metamodel(same), Y[0])
        assert_allclose(metamodel.gradient(same), MATRIX.T, rtol=1e-6)
        assert metamodel.hessian(same) == metamodel.hessian(X[0])
        assert_allclose(result.computePredictionInterval(same)[1], Y[:1], rtol=1e-4)


def test_points_with_unknown_labels_are_confirmed_by_their_values(result, caplog):
    for call in (result.getMetaModel(), result.computeRemoteness):
        assert call(described(X, ["Young", "load", "length"])) == call(X)
        assert "(Young, load, length)" in caplog.text
        caplog.clear()
        with pytest.raises(ValueError, match="do not fit that order"):
            call(described(X[:, ORDER], ["length", "Young", "load"]))
        with pytest.raises(ValueError, match="cannot be matched by name"):
            call(described(X[:, ORDER], ["length", "E", "F"]))


def test_the_native_metamodel_pickles_without_the_package(result):
    stored = pickle.dumps(result.getNativeMetaModel())
    assert b"otpoincare" not in stored
    assert_allclose(pickle.loads(stored)(X), Y)
