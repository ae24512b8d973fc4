"""Summaries and graphs."""

import io
from functools import cache
from xml.etree import ElementTree

import matplotlib
import numpy as np
import openturns as ot
import pytest

import otpoincare as otp

matplotlib.use("Agg")
AWKWARD = ["<b>a</b> & co", r"$\nosuch{$", "_c"]


@cache
def fitted(dimension, m, has_gradients=True):
    """The outputs are sin(s), with s a weighted sum that the first input leads, and a constant."""
    rng = np.random.default_rng(1)
    points, slopes = rng.normal(size=(20, dimension)), 0.5 ** np.arange(1, dimension + 1)
    inputs = ot.Sample(points)
    inputs.setDescription([*AWKWARD, *(f"x{i}" for i in range(3, dimension))][:dimension])
    outputs = ot.Sample(np.column_stack([np.sin(points @ slopes), np.ones(20)]))
    outputs.setDescription([r"<i>$\y{$", "flat"])
    gradients = np.cos(points @ slopes)[:, None, None] * np.array([slopes, 0 * slopes])
    algo = otp.PoincareAlgorithm(inputs, outputs, gradients if has_gradients else None)
    algo.setFeatureSpace(otp.LinearFeatures())
    algo.setFeatureDimension(m)
    algo.setRefinement("None")
    algo.setProfile(otp.KernelRidgeProfile())
    algo.run()
    return algo.getResult()


def marks(graph):
    return {mark.getLegend(): np.array(mark.getData()) for mark in graph.getDrawables()}


def render(graph):
    from openturns.viewer import View

    view = View(graph)
    view.getFigure().savefig(io.BytesIO(), dpi=20)
    view.close()


def test_the_summary_says_what_was_chosen_and_found():
    result = fitted(3, 3)
    text = " ".join(str(result).split())
    assert repr(result) == str(result)
    for part in ("3 inputs, from 20 runs", "m = 3", "refinement None", "kernel ridge"):
        assert part in text
    assert f"{result.getRelativeError()[0]:.2g} for <i>" in text
    assert f"Main inputs {AWKWARD[0]}" in text
    assert "Reduction No reduction" in text


def test_names_are_text_in_html():
    table = ElementTree.fromstring(fitted(3, 3)._repr_html_())
    assert {element.tag for element in table.iter()} == {"table", "caption", "tr", "th", "td"}
    assert AWKWARD[0] in "".join(table.itertext())


def test_features_alone_have_a_summary_and_graphs(rng):
    algo = otp.PoincareFeatureAlgorithm(rng.normal(size=(900, 2)), [[3, 4]] * 900, ot.Normal(2))
    algo.run()
    result = algo.getResult()
    assert "m = 1; linear" in str(result) and "Main inputs    X1 6" in str(result)
    assert "m = 1; linear" in result._repr_html_()
    render(result.drawErrorByDimension())


def test_the_profile_graph_holds_the_runs_the_profile_and_the_interval():
    result = fitted(3, 1)
    drawn = marks(result.drawProfile(level=0.8).getGraph(0, 0))
    features = np.ravel(result.getFeatureMap()(result.getInputSample()))
    np.testing.assert_allclose(
        drawn["runs"].T, [features, np.array(result.getOutputSample())[:, 0]]
    )
    z, values = drawn["profile"].T
    np.testing.assert_allclose(values, np.array(result.getProfile()(z[:, None]))[:, 0], atol=1e-9)
    leftmost = result.getInputSample()[int(features.argmin())]
    lower, upper = result.computePredictionInterval(leftmost, 0.8)
    np.testing.assert_allclose(drawn["80% band"][[0, -1], 1], [lower[0, 0], upper[0, 0]])


def test_level_sets_show_g_over_the_inputs_asked():
    result = fitted(3, 1)
    contour = result.drawLevelSets("_c").getDrawable(0).getImplementation()
    point = np.median(result.getInputSample(), axis=0)
    point[2], point[0] = contour.getX()[5, 0], contour.getY()[0, 0]
    assert contour.getData()[5, 0] == pytest.approx(result.getFeatureMap()(point)[0])


def test_error_by_dimension_lists_the_candidates():
    result = fitted(3, 2)
    errors = np.array(result.computeErrorByDimension())[:, 2]
    np.testing.assert_array_equal(errors, [np.nan, result.getCandidates()[0].error, np.nan])


@pytest.mark.parametrize(("dimension", "m"), [(1, 1), (3, 2), (100, 3)])
def test_everything_prints_and_draws(dimension, m):
    result = fitted(dimension, m)
    assert len(str(result).splitlines()) < 12
    graphs = [result.drawProfile(), result.drawValidation(), result.drawSpectrum(bootstrapSize=20)]
    for graph in [*graphs, result.drawErrorByDimension(), result.drawLevelSets()]:
        render(graph)


def test_a_constant_output_draws():
    render(fitted(3, 2).drawProfile("flat"))
    render(fitted(3, 2).drawValidation("flat"))


def test_values_alone_give_a_summary_and_a_spectrum_that_name_their_source():
    result = fitted(3, 1, has_gradients=False)
    text = " ".join(str(result).split())
    assert f"Main inputs {AWKWARD[0]}" in text
    assert "values alone. DGSM, bounds and the spectrum come from the metamodel" in text
    assert "√loss of linear features" in marks(result.drawErrorByDimension())
    assert result.drawSpectrum(bootstrapSize=2).getTitle() == "Spectrum from the metamodel"


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("drawProfile", [2], "marginalIndex must be from 0 to 1"),
        ("drawProfile", [0, 95], "level must be"),
        ("drawLevelSets", ["nothing"], "first must be from 0 to 2"),
        ("drawLevelSets", [2, "_c"], "must be two inputs"),
        ("getFormula", [1], "featureIndex must be from 0 to 0"),
        ("computeSpectrum", [0.9, 1], "bootstrapSize must be at least 2"),
        ("sampleLevelSet", [[0.0, 1.0], 3], "z must be one value"),
        ("isOutside", [[[0.0, 1.0]]], "X must have 3 columns"),
    ],
)
def test_bad_arguments_are_named(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(fitted(3, 1), method)(*arguments)
