"""Designs, draws and whole studies under laws that are not made of the usual marginals."""

import pickle

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy import stats

import otpoincare as otp
from benchmarks.law_catalogue import LAWS, MARGINALS, Ramp, scipy_law
from otpoincare.analysis.copulas import copula_blocks
from otpoincare.analysis.derivatives import PoincareFactors
from otpoincare.analysis.replicates import Quantiles
from otpoincare.analysis.shapley import shapley_effects
from otpoincare.core.seeding import seeded
from otpoincare.design.sampling import latin_hypercube
from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.laws.draws import draw
from otpoincare.laws.marginals import quick_marginal


def rows(points):
    return set(map(tuple, np.array(points)))


@pytest.mark.parametrize("size", [30, 200])
def test_an_empirical_law_gives_its_own_rows_once(size):
    law = LAWS["empirical"]()
    points = latin_hypercube(law, size)
    assert len(rows(points)) == size and rows(points) <= rows(law.getSupport())
    assert_allclose(points.mean(axis=0), law.getMean(), atol=0.2)


def test_atoms_are_repeated_by_their_probabilities():
    law = ot.FiniteDiscreteDistribution([[0, 0], [1, 5], [2, 1]], [0.5, 0.3, 0.2])
    assert_equal(np.unique(latin_hypercube(law, 10), axis=0, return_counts=True)[1], [5, 3, 2])


def test_a_copula_without_a_density_is_followed_and_stratified():
    law = ot.JointDistribution([ot.Uniform(0.0, 1.0), ot.Uniform(0.0, 2.0)], ot.MinCopula(2))
    first, second = latin_hypercube(law, 20).T
    assert_allclose(second, 2 * first)
    assert_allclose(np.diff(np.sort(first)), 0.05, atol=0.01)


def test_singular_parts_keep_their_share():
    copula = ot.OrdinalSumCopula([ot.FrankCopula(), ot.MinCopula(2)], [0.4])
    first, second = latin_hypercube(copula, 50).T
    assert_equal(first == second, first > 0.4)
    assert abs((first == second).sum() - 30) <= 2
    blocks = latin_hypercube(LAWS["copula blocks"]().getCopula(), 20)
    assert_equal(blocks[:, 0], blocks[:, 1])
    assert_equal(np.sort(np.floor(20 * blocks[:, 2])), np.arange(20))


def test_counts_that_depend_on_each_other():
    points = latin_hypercube(ot.Multinomial(8, [0.4, 0.2]), 200)
    assert_allclose(points.mean(axis=0), [3.2, 1.6], atol=0.1)


def test_the_atoms_of_a_mixture_are_met_exactly():
    assert (latin_hypercube(MARGINALS["atom and density"](), 20) == 0).sum() == 6
    assert set(latin_hypercube(MARGINALS["atoms"](), 20).ravel()) <= {0.5, *range(20)}


@pytest.mark.parametrize("name", ["ClaytonCopula", "mixed histogram", "two clouds", "blocks"])
def test_a_seed_keeps_the_design_that_checkpoints_hold(name):
    law = ot.Distribution(LAWS[name]())
    with seeded(3):
        cube = ot.JointDistribution([ot.Uniform(0.0, 1.0)] * law.getDimension())
        levels = ot.LHSExperiment(cube, 6).generate()
    with seeded(3):
        points = latin_hypercube(law, 6)
    assert_allclose(points, [law.computeSequentialConditionalQuantile(row) for row in levels], 1e-9)


@pytest.mark.parametrize(
    ("name", "mean", "correlation"),
    [
        ("same scipy twice", [1 / 2, 1 / 2], 0.0),
        ("python vector", [7 / 12, 7 / 12], -1 / 11),
        ("python sampler", [1 / 3, 2 / 3], 1 / 2),
    ],
)
def test_draws_of_python_laws_follow_them_and_the_seed(name, mean, correlation):
    law, state = LAWS[name](), np.random.get_state()  # noqa: NPY002
    points = draw(law, 2_000)
    assert_allclose(points.mean(axis=0), mean, atol=0.02)
    assert np.corrcoef(points.T)[0, 1] == pytest.approx(correlation, abs=0.06)
    with seeded(1):
        first, second = draw(law, 3), draw(law, 3)
    with seeded(1):
        assert_equal(draw(law, 3), first)
    assert (first != second).all()
    assert_equal(np.random.get_state(), state)  # noqa: NPY002


def test_a_wide_python_law_must_bring_its_sampler():
    with pytest.raises(ValueError, match="getRealization"):
        latin_hypercube(ot.Distribution(Ramp(7)), 5)


@pytest.mark.parametrize(
    ("frozen", "native"), [(stats.lognorm(1.0), ot.LogNormal()), (stats.t(3), ot.Student(3.0))]
)
def test_heavy_python_tails_get_the_coordinate_of_their_native_twin(frozen, native):
    points = np.array(native.getSample(50))
    ours, twin = (standard_coordinates(law, points) for law in (scipy_law(frozen), native))
    assert_allclose(ours.values(points), twin.values(points), atol=1e-3)
    assert "Python" not in repr(ours.native())


class Flat(ot.PythonDistribution):
    def __init__(self, width):
        super().__init__(1)
        self.width = width

    def getRange(self):
        return ot.Interval(0.0, self.width)

    def computeCDF(self, point):
        return min(max(point[0] / self.width, 0.0), 1.0)

    def computePDF(self, point):
        return (0 <= point[0] <= self.width) / self.width


def test_python_laws_of_one_class_have_their_own_constants():
    law = ot.JointDistribution([ot.Distribution(Flat(width)) for width in (1.0, 3.0)])
    assert_allclose(PoincareFactors.of(law).constants * np.pi**2, [1, 9], rtol=1e-4)


def effects(law, function):
    shares = shapley_effects(function, Quantiles.of(law), copula_blocks(law), 4096, 0)
    return shares.of(0).mean


def test_shapley_effects_of_comonotone_inputs():
    copula = ot.BlockIndependentCopula([ot.MinCopula(2), ot.IndependentCopula(1)])
    law = ot.JointDistribution([ot.Normal()] * 3, copula)
    assert_allclose(effects(law, lambda x: x[:, [0]] + x[:, [2]]), [0.25, 0.25, 0.5], atol=0.02)


def test_shapley_effects_of_a_table():
    # The second input explains the share 0.6² of the first, and gets half of that.
    law = ot.FiniteDiscreteDistribution([[0, 0], [0, 1], [1, 0], [1, 1]], [0.4, 0.1, 0.1, 0.4])
    assert_allclose(effects(law, lambda x: x[:, [0]]), [0.82, 0.18], atol=0.02)


@pytest.mark.parametrize("correlation", [0.5, 0.9])
def test_shapley_effects_of_a_switch_under_a_normal_copula(correlation):
    # The sign of the second score explains the share 2ρ²/π of the first, and gets half of that.
    copula = ot.NormalCopula(ot.CorrelationMatrix([[1, correlation], [correlation, 1]]))
    law = ot.JointDistribution([ot.Normal(), ot.Bernoulli(0.5)], copula)
    share = correlation**2 / np.pi
    assert_allclose(effects(law, lambda x: x[:, [0]]), [1 - share, share], atol=0.015)


def test_shapley_effects_of_levels_under_a_normal_copula_are_those_of_their_table():
    shape = ot.CorrelationMatrix([[1, 0.9, -0.6], [0.9, 1, -0.5], [-0.6, -0.5, 1]])
    marginals = [ot.Bernoulli(0.3), ot.Binomial(2, 0.5), ot.Bernoulli(0.5)]
    law = ot.JointDistribution(marginals, ot.NormalCopula(shape))
    with seeded(0):
        points, counts = np.unique(law.getSample(50_000), axis=0, return_counts=True)
    table = ot.FiniteDiscreteDistribution(points, counts / counts.sum())
    found, expected = (effects(each, lambda x: x @ [[3], [-1], [0]]) for each in (law, table))
    assert_allclose(found, expected, atol=0.03)


@pytest.mark.parametrize("name", ["ordinal sum", "MarshallOlkinCopula", "python vector"])
def test_shapley_effects_are_refused_without_conditional_draws(name):
    with pytest.raises(ValueError, match="OpenTURNS has none"):
        copula_blocks(LAWS[name]())


@pytest.mark.parametrize("name", ["empirical", "MinCopula", "scipy gamma"])
def test_a_whole_study(name, tmp_path):
    law = LAWS[name]()
    slopes = 1 / draw(law, 9).std(axis=0)
    model = ot.PythonFunction(
        len(slopes),
        1,
        lambda x: [(slopes @ x) ** 2],
        gradient=lambda x: 2 * (slopes @ x) * slopes[:, None],
    )
    algorithm = otp.PoincareAlgorithm.FromModel(model, law, 15)
    algorithm.setFeatureSpace(otp.LinearFeatures())
    algorithm.setFeatureDimension(1)
    algorithm.setRefinement("None")
    algorithm.setProfile(otp.ChaosProfile(2))
    algorithm.run()
    algorithm.getResult().save(tmp_path / "result.otp")
    points = draw(law, 20)
    loaded = otp.PoincareResult.Load(tmp_path / "result.otp")
    for result in (loaded, pickle.loads(pickle.dumps(algorithm.getResult()))):
        assert_allclose(result.getMetaModel()(points), model(points), atol=1e-6)
        assert result.getRelativeError()[0] < 1e-6
    assert len(rows(otp.proposePoints(loaded, 3))) == 3


def test_a_checkpoint_with_searched_atoms_resumes(tmp_path, monkeypatch):
    calls = []
    model = ot.PythonFunction(2, 1, lambda x: [calls.append(x) or x[0] + x[1]])

    def run():
        with seeded(0):
            algorithm = otp.PoincareAlgorithm.FromModel(model, LAWS["atom and density"](), 10)
        algorithm.setCheckpointPath(tmp_path / "runs.jsonl")
        algorithm.setFeatureSpace(otp.LinearFeatures())
        algorithm.setFeatureDimension(1)
        algorithm.setRefinement("None")
        algorithm.setProfile(otp.ChaosProfile(1))
        algorithm.run()

    with monkeypatch.context() as patch:
        patch.setattr("otpoincare.laws.quantiles.atoms_of", lambda law: ())
        run()
    assert any(0 < x[0] < 1e-11 for x in calls)
    run()
    assert len(calls) <= 11  # One run may be repeated, to recognise the model.


def test_a_marginal_without_a_closed_density_gets_a_close_histogram():
    # The first entry of a standard Wishart matrix is a chi-square variable.
    points = [[2.0], [5.0], [9.0]]
    found = quick_marginal(LAWS["Wishart"](), 0).computeCDF(points)
    assert_allclose(found, ot.ChiSquare(5.0).computeCDF(points), atol=0.02)
