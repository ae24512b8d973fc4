import io

import numpy as np
import openturns as ot
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import otpoincare as otp
from otpoincare.data.campaign import read_campaign

#: Not in alphabetical order, and with a word that also marks a missing cell.
COATINGS = ["zinc", "none", "paint"]
LEVEL = np.arange(18) % 3
LOAD = np.random.default_rng(0).uniform(size=18)
TEXT = np.array(COATINGS)[LEVEL]
Y = LOAD + np.array([5.0, -1.0, 2.0])[LEVEL]


def table(coating):
    return pd.DataFrame({"coating": coating, "load": LOAD})


def law(levels=(10.0, 20.0, 30.0), probabilities=(1.0, 1.0, 1.0)):
    coating = ot.FiniteDiscreteDistribution([[level] for level in levels], probabilities)
    distribution = ot.JointDistribution([ot.Uniform(0.0, 1.0), coating])
    distribution.setDescription(["load", "coating"])
    return distribution


def levels_of(inputs, distribution=None):
    """The code of each label, after checking that the runs hold these codes."""
    campaign = read_campaign(inputs, Y, None, distribution)
    (category,) = campaign.categories
    codes = dict(zip(category.labels, category.codes, strict=True))
    assert_array_equal(campaign.runs.points[:, category.index], [codes[text] for text in TEXT])
    assert_array_equal(campaign.runs.points[:, 1 - category.index], LOAD)
    return codes


@pytest.mark.parametrize(
    "inputs",
    [
        table(TEXT),
        table(TEXT).convert_dtypes(),
        table([f" {text}" if row % 2 else text for row, text in enumerate(TEXT)]),
        table(TEXT).astype({"coating": "category"}),
        table(TEXT).to_numpy().tolist(),
        table(TEXT).to_records(index=False),
        {"coating": TEXT.astype("S"), "load": LOAD},
    ],
)
def test_text_is_a_categorical_input(inputs):
    assert levels_of(inputs) == {"none": 0, "paint": 1, "zinc": 2}


def test_categories_stand_for_the_levels_of_the_law_in_order():
    unequal = law(probabilities=(0.6, 0.3, 0.1))
    expected = {"zinc": 10, "none": 20, "paint": 30}
    assert levels_of(table(pd.Categorical(TEXT, COATINGS)), unequal) == expected
    assert levels_of(table(TEXT), law()) == {"none": 10, "paint": 20, "zinc": 30}
    with pytest.raises(ValueError, match=r"\(none, paint, zinc\), and nothing says which level"):
        levels_of(table(TEXT), unequal)


def test_a_filtered_frame_may_keep_unused_categories():
    inputs = table(pd.Categorical(TEXT, ["zinc", "tin", "none", "paint"]))
    assert levels_of(inputs) == {"zinc": 0, "none": 2, "paint": 3}
    assert levels_of(inputs, law()) == {"zinc": 10, "none": 20, "paint": 30}
    four = law((1.0, 2.0, 3.0, 4.0), [1.0] * 4)
    assert levels_of(inputs, four) == {"zinc": 1, "tin": 2, "none": 3, "paint": 4}


def test_a_categorical_of_numbers_keeps_them():
    codes = np.array([30, 10, 20])[LEVEL]
    inputs = table(pd.Categorical(codes, [30, 10, 20]))
    campaign = read_campaign(inputs, Y, None, law())
    assert_array_equal(campaign.runs.points[:, 1], codes)
    assert [(c.index, c.codes.tolist(), c.labels) for c in campaign.categories] == [
        (1, [10, 20, 30], ())
    ]
    assert not read_campaign(inputs, Y, None, ot.Normal(2)).categories


def test_none_is_a_category_beside_numerals():
    labels = ["none", "1", "2"]
    inputs = table(pd.Categorical(np.array(labels)[LEVEL], labels))
    campaign = read_campaign(inputs, Y, None, None)
    assert_array_equal(campaign.runs.points[:, 0], LEVEL)
    assert campaign.categories[0].labels == tuple(labels)


def test_the_gradient_check_ignores_the_column_of_a_category():
    inputs = table(pd.Categorical(TEXT, COATINGS))
    gradients = np.tile([-300.0, 1.0], (18, 1))
    with pytest.raises(ValueError, match="coating"):
        otp.checkGradients(table(LEVEL), LOAD + 3 * LEVEL, gradients)
    otp.checkGradients(inputs, LOAD + 3 * LEVEL, gradients)


def test_booleans_are_numbers():
    inputs = table(LEVEL == 1).convert_dtypes()
    assert_array_equal(read_campaign(inputs, Y, None, None).runs.points[:, 0], LEVEL == 1)


def reread(inputs, read, **write):
    return pd.read_csv(io.StringIO(inputs.to_csv(index=False, **write)), **read)


def spoilt(column, cell):
    return table([*column[:7], cell, *column[8:]])


FAULTS = {
    "row 7, column 'coating' holds the text 'failed'": spoilt(LEVEL, "failed"),
    "row 7, column 'coating' holds the text '#REF!'": spoilt(TEXT, "#REF!"),
    "'0,5'. That looks like a decimal comma": table([f"{level},5" for level in LEVEL]),
    "the text '0 mm'": table([f"{level} mm" for level in LEVEL]),
    r"the text '0.5D\+00'": table([f"{level}.5D+00" for level in LEVEL]),
    "the text '2024-01-01": table(pd.Timestamp("2024-01-01") + pd.to_timedelta(LEVEL, "D")),
    "'316L'.* make it a pandas Categorical": table(np.array(["304", "316L", "S355"])[LEVEL]),
    "header read as data": reread(table(TEXT), {"header": None})[:18],
    "'coating'. Was a header": reread(table(TEXT)[["coating"]], {"header": None})[:18],
    "wrong separator": reread(table(TEXT).assign(load=LEVEL), {}, sep=";"),
    r"most rows \(run0, .* index column": table([f"run{row}" for row in range(18)]),
    "'zinc', 'Zinc', which differ only in case": spoilt(TEXT, "Zinc"),
    "'zinc', 'zinc.', which differ": spoilt(TEXT, "zinc."),
    "'1', which is also the code": table(pd.Categorical(np.array(["1", "2", "none"])[LEVEL])),
    "no label in rows 7": spoilt(TEXT, None),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_import_never_becomes_a_category(message):
    with pytest.raises(ValueError, match=message):
        read_campaign(FAULTS[message], Y, None, None)


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (ot.Normal(2), "'coating' .* marginal 0 of the distribution is not discrete"),
        (law((0.0, 1.0), (1.0, 1.0)), r"3 labels \(none, paint, zinc\), but its law has 2 levels"),
    ],
)
def test_text_needs_a_law_with_as_many_levels(distribution, message):
    with pytest.raises(ValueError, match=message):
        read_campaign(table(TEXT), Y, None, distribution)


def test_every_call_takes_the_labels(fit):
    settings = {"FeatureSpace": otp.LinearFeatures(), "Refinement": "None"}
    result = fit(table(TEXT), Y, None, law(), Profile=otp.ChaosProfile(), **settings)
    metamodel, coded = result.getMetaModel(), result.getInputSample()
    # The order of a new frame's categories plays no part.
    points = table(pd.Categorical(TEXT, COATINGS))
    assert_allclose(metamodel(points), Y[:, None], atol=1e-3)
    assert metamodel(points) == metamodel(coded)
    assert metamodel([0.5, "paint"]) == metamodel({"coating": "paint", "load": 0.5})
    assert metamodel([0.5, "paint"]) == metamodel([0.5, 20.0])
    calls = (
        result.computePredictionInterval,
        result.computeRemoteness,
        lambda avoid: ot.RandomGenerator.SetSeed(0) or otp.proposePoints(result, 1, avoid),
    )
    for call in calls:
        assert call(points) == call(coded)
    for call in (metamodel, *calls):
        with pytest.raises(ValueError, match="holds 'tin', but its levels are 'none', 'paint'"):
            call(spoilt(TEXT, "tin"))
