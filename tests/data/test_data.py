import io
import tracemalloc
from importlib.util import find_spec

import numpy as np
import openturns as ot
import pandas as pd
import pytest

import otpoincare as otp
from benchmarks.real_data import load_b777

CHEAP = {
    "FeatureDimension": 2,
    "FeatureSpace": otp.LinearFeatures(),
    "Refinement": "None",
    "Profile": otp.ChaosProfile(),
}
NAMES, OUTPUTS = ["E", "F", "L"], ["sag", "stress"]
MODEL = ot.SymbolicFunction(NAMES, OUTPUTS, "sag := E + 2*F^2; stress := 3*L - E*F")
X = np.random.default_rng(0).uniform(size=(30, 3))
Y = np.array(MODEL(X))
G = np.array([np.array(MODEL.gradient(point)).T for point in X])
LABELS = [f"d{output}/d{name}" for output in OUTPUTS for name in NAMES]


def named_law(names=NAMES):
    law = ot.JointDistribution([ot.Uniform(0.0, 1.0)] * len(names))
    law.setDescription(names)
    return law


def frames():
    index = [f"run{row}" for row in range(len(X))]
    parts = (X, NAMES), (Y, OUTPUTS), (G.reshape(30, 6), LABELS)
    return [pd.DataFrame(cells, index, columns) for cells, columns in parts]


def assert_reads(data, points=X, values=Y, gradients=G):
    algo = otp.PoincareAlgorithm(*data, named_law(NAMES[: points.shape[1]]))
    np.testing.assert_array_equal(algo.getInputSample(), points)
    np.testing.assert_array_equal(algo.getOutputSample(), values)
    np.testing.assert_array_equal(algo.getGradientSample(), gradients.reshape(len(points), -1))


LAYOUTS = {
    "arrays": lambda x, y, g: (X, Y, G),
    "flat": lambda x, y, g: (X, Y, G.reshape(30, 6)),
    "inputs first": lambda x, y, g: (X, Y, G.transpose(0, 2, 1)),
    "lists": lambda x, y, g: (X.tolist(), Y.tolist(), G.tolist()),
    "samples": lambda x, y, g: (ot.Sample(X), MODEL(X), ot.Sample(G.reshape(30, 6))),
    "matrices": lambda x, y, g: (X, Y, [MODEL.gradient(point) for point in X]),
    "frames": lambda x, y, g: (x, y, g),
    "nullable frames": lambda x, y, g: (x.astype("Float64"), y.astype("Float64"), g),
    "columns reordered": lambda x, y, g: (x[["L", "E", "F"]], y, g[LABELS[::-1]]),
    "rows reordered": lambda x, y, g: (x, y[::-1], g.sample(frac=1, random_state=0)),
    "unnamed, as the frame": lambda x, y, g: (x[["L", "E", "F"]], y, G[:, :, [2, 0, 1]]),
    "unnamed, as the law": lambda x, y, g: (x[["L", "E", "F"]], y, G),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_runs(name):
    assert_reads(LAYOUTS[name](*frames()))


def test_frames_give_the_result_that_arrays_do(fit):
    predictions = []
    for name in ("arrays", "columns reordered"):
        ot.RandomGenerator.SetSeed(0)
        metamodel = fit(*LAYOUTS[name](*frames()), named_law(), **CHEAP).getMetaModel()
        predictions.append(metamodel(X))
    np.testing.assert_array_equal(*predictions)
    assert list(metamodel.getDescription()) == NAMES + OUTPUTS


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_the_values_decide_a_square_layout(axes):
    matrix = np.array([[1.0, 2.0], [-3e-8, 1e-8]])
    points, gradients = X[:, :2], np.tile(matrix, (30, 1, 1))
    values = points @ matrix.T
    assert_reads((points, values, gradients.transpose(axes)), points, values, gradients)


def test_the_layout_of_a_model_s_gradients_is_never_guessed(fit):
    model = ot.SymbolicFunction(["a", "b"], ["sin(90*a + 40*b)", "cos(70*a - 50*b)"])
    data = model, named_law(["a", "b"]), 20
    result = fit(*data, algorithm=otp.PoincareAlgorithm.FromModel, **CHEAP)
    assert result.getMetaModel().getOutputDimension() == 2


def reread(frame, read=None, **write):
    return pd.read_csv(io.StringIO(frame.to_csv(**write)), **(read or {}))


def with_cell(array, place, value):
    array = array.copy()
    array[place] = value
    return array


FAULTS = {
    "wrong separator": lambda x, y, g: (reread(x, sep=";", index=False), Y, G),
    "decimal comma": lambda x, y, g: (
        reread(x, {"sep": ";"}, sep=";", decimal=",", index=False),
        Y,
        G,
    ),
    "stray index": lambda x, y, g: (reread(x), Y, G),
    "header read as data": lambda x, y, g: (reread(x, {"header": None}, index=False), Y, G),
    "A single column": lambda x, y, g: (X[:, :1], Y, G),
    r"NaN in rows 4 .* bad import": lambda x, y, g: (with_cell(X, 4, np.nan), Y, G),
    r"infinity in rows 4 \(columns F\)": lambda x, y, g: (with_cell(X, (4, 1), np.inf), Y, G),
    "only rows of NaN": lambda x, y, g: (X, Y, G * np.nan),
    "Every run holds NaN": lambda x, y, g: (X, Y * np.nan, G),
    "outputSample must have 30 rows.*transposed": lambda x, y, g: (X, Y.T, G),
    r"must have shape \(30, 2, 3\) or \(30, 6\)": lambda x, y, g: (X, Y, G[:, 0]),
    r"shape \(2,\) in row 29": lambda x, y, g: ([*X[:-1].tolist(), [0.5, 0.5]], Y, G),
    "cannot be matched by name": lambda x, y, g: (x.set_axis(["F", "E", "w"], axis=1), y, g),
    "row index of outputSample": lambda x, y, g: (x, y.rename({"run3": "other"}), g),
    "differ in order, and inputSample has none": lambda x, y, g: (X, y, g[::-1]),
    "the values do not decide": lambda x, y, g: (x[["L", "E", "F"]], 0 * y, G),
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_data_is_refused_with_its_cause(message):
    with pytest.raises(ValueError, match=message):
        otp.PoincareAlgorithm(*FAULTS[message](*frames()), named_law())


def test_a_path_is_not_a_sample():
    with pytest.raises(TypeError, match=r"inputSample must be an ot\.Sample.*type str"):
        otp.PoincareAlgorithm("runs.csv", Y, G)


def test_failed_runs_are_listed_or_dropped(fit):
    data = X, with_cell(Y, (3, 0), np.nan), with_cell(G, (8, 1, 2), np.inf), named_law()
    with pytest.raises(ValueError, match=r"rows 3 of outputSample and rows 8 of gradientSample"):
        fit(*data, **CHEAP)
    clean = (*(np.delete(part, [3, 8], axis=0) for part in (X, Y, G)), named_law())
    predictions = []
    for runs, settings in (
        (clean, {}),
        (data, {"DropFailedRuns": True}),
        (data, {"Weights": with_cell(np.ones(30), [3, 8], 0.0)}),
    ):
        ot.RandomGenerator.SetSeed(0)
        predictions.append(np.array(fit(*runs, **CHEAP, **settings).getMetaModel()(X)))
    np.testing.assert_array_equal(predictions[1:], [predictions[0]] * 2)


def test_runs_without_a_gradient_stay_without():
    rows = [None if row % 3 else MODEL.gradient(X[row]) for row in range(30)]
    assert_reads((X, Y, rows), gradients=with_cell(G, np.arange(30) % 3 > 0, np.nan))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1.0] * 29 + [-2.0], "-2.0 in rows 29"), ([1.0] * 5, "30 rows"), ([0.0] * 30, "only zeros")],
)
def test_bad_weights_are_refused(weights, message, fit):
    with pytest.raises(ValueError, match=f"weights .*{message}"):
        fit(X, Y, G, **CHEAP, Weights=weights)


@pytest.mark.parametrize("entry", [otp.PoincareAlgorithm, otp.checkGradients])
@pytest.mark.parametrize("shape", [(10_000_001, 2), (2_000, 5_001)])
def test_data_past_the_limits_is_refused_before_it_is_copied(entry, shape):
    points = np.broadcast_to(1.0, shape)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"GB\. The limits are"):
            entry(points, points[:, 0], points)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("of_model", "of_law", "expected"),
    [
        (["x0", "x1"], ["E", "F"], ["E", "F"]),
        (["X0", "X1"], ["E", "F"], ["E", "F"]),
        (["x0", "x1"], ["x1", "x2"], ["x1", "x2"]),
        (["E", "F"], ["X0", "X1"], ["E", "F"]),
        (["E", "F"], ["Young", "load"], ["E", "F"]),
        (["E", "F"], ["F", "E"], None),
        (["E", "F"], ["f", "Young"], None),
    ],
)
def test_the_names_of_a_model_and_its_law(of_model, of_law, expected):
    model, law = ot.SymbolicFunction(of_model, ["*".join(of_model)]), named_law(of_law)
    if expected is None:
        with pytest.raises(ValueError, match="takes its inputs in the order E, F"):
            otp.PoincareAlgorithm.FromModel(model, law, 10)
    else:
        algo = otp.PoincareAlgorithm.FromModel(model, law, 10)
        assert list(algo.getInputSample().getDescription()) == expected
    assert list(law.getDescription()) == of_law


@pytest.mark.skipif(not find_spec("smt"), reason="The B777 runs come with smt.")
def test_the_b777_outputs_are_both_fitted_whatever_their_scales(fit, rng):
    points, values, gradients = load_b777()
    train, test = np.split(rng.permutation(len(points)), [60])
    settings = CHEAP | {"FeatureDimension": 3, "Profile": otp.KrigingProfile()}
    errors = []
    for scales in (np.ones(2), 1 / values.std(axis=0)):
        ot.RandomGenerator.SetSeed(0)
        data = points[train], values[train] * scales, gradients[train] * scales[:, None]
        predictions = np.array(fit(*data, **settings).getMetaModel()(points[test])) / scales
        errors.append(np.sqrt(((predictions - values[test]) ** 2).mean(0)) / values.std(axis=0))
    assert (errors[0] < [0.05, 0.3]).all()
    np.testing.assert_allclose(*errors, rtol=0.01)


@pytest.mark.skipif(not find_spec("smt"), reason="The B777 runs come with smt.")
def test_the_b777_outputs_have_an_equal_say_in_their_shared_features(fit):
    points, _, gradients = load_b777()
    settings = {"FeatureDimension": 2, "FeatureSpace": otp.LinearFeatures()}

    def projector(slopes):
        result = fit(points, slopes, algorithm=otp.PoincareFeatureAlgorithm, **settings)
        directions = np.array(result.getFeatureMap().gradient(points[0]))
        directions *= np.ptp(points, axis=0)[:, None]
        return directions @ np.linalg.pinv(directions)

    shared = projector(gradients)
    np.testing.assert_allclose(projector(gradients * [[1e-8], [1e8]]), shared, atol=1e-8)
    for output in range(2):
        assert np.abs(projector(gradients[:, output]) - shared).max() > 1e-3
