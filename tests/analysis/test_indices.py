"""Sobol' indices and Shapley effects of exact functions, against closed forms."""

import math
from itertools import permutations

import numpy as np
import openturns as ot
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from otpoincare.analysis.copulas import GeneralBlock, copula_blocks
from otpoincare.analysis.dependence import dependent_pair, normal_shape
from otpoincare.analysis.replicates import Quantiles, default_size
from otpoincare.analysis.shapley import shapley_effects
from otpoincare.analysis.sobol import SobolAnalysis
from otpoincare.core.runs import Runs

CUBE = Quantiles.of(ot.JointDistribution([ot.Uniform(-math.pi, math.pi)] * 3))
PARTS = np.array([(1 + 0.1 * math.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * math.pi**8 / 225])
S1, S2, S13 = PARTS / PARTS.sum()
SHAPE = np.array([[1.0, 0.7, -0.3], [0.7, 1.0, 0.1], [-0.3, 0.1, 1.0]])
CORRELATION = ot.CorrelationMatrix(SHAPE.tolist())


def ishigami(x):
    return (np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2)[:, None]


def test_ishigami_indices_match_their_closed_forms():
    analysis = SobolAnalysis(ishigami, CUBE, default_size(3), 0)
    assert_allclose(analysis.first_order.of(0).mean, [S1, S2, 0], atol=1e-3)
    assert_allclose(analysis.total_order.of(0).mean, [S1 + S13, S2, S13], atol=1e-3)
    expected = [[0, 0, S13], [0, 0, 0], [S13, 0, 0]]
    assert_allclose(analysis.second_order.of(0).mean, expected, atol=1e-3)


def test_intervals_cover_at_their_level():
    hits = []
    for seed in range(60):
        analysis = SobolAnalysis(ishigami, CUBE, 2048, seed)
        for shares, truth in (
            (analysis.first_order, [S1, S2, 0]),
            (analysis.total_order, [S1 + S13, S2, S13]),
        ):
            lower, upper = shares.of(0).interval(0.9)
            hits.append((lower <= truth) & (truth <= upper))
    assert 0.84 < np.mean(hits) < 0.96


def test_a_product_of_many_inputs_matches_at_any_scale_and_offset():
    slopes = 0.8 / np.arange(1, 20)
    parts, law = slopes**2 / 3, ot.JointDistribution([ot.Uniform(-1.0, 1.0)] * 19)
    whole = np.prod(1 + parts)

    def product(x):
        y = np.prod(1 + slopes * x, axis=1)
        return np.column_stack([1e-20 * y, 1e6 + y])

    analysis = SobolAnalysis(product, Quantiles.of(law), 2**16, 0)
    totals = parts * whole / (1 + parts) / (whole - 1)
    for output in range(2):
        assert_allclose(analysis.first_order.of(output).mean, parts / (whole - 1), atol=2e-3)
        assert_allclose(analysis.total_order.of(output).mean, totals, rtol=0.02)
    own, total = (shares.of(0).mean for shares in analysis.interaction([0, 1, 2]))
    assert own == pytest.approx(parts[:3].prod() / (whole - 1), abs=5e-4)
    assert total == pytest.approx(parts[:3].prod() * np.prod(1 + parts[3:]) / (whole - 1), rel=0.03)


def test_outputs_are_aggregated_by_variance_and_a_constant_one_is_refused():
    law = ot.JointDistribution([ot.Bernoulli(0.5), ot.Normal()])
    analysis = SobolAnalysis(
        lambda x: x @ np.eye(2, 3) + [0, 0, 0.1], Quantiles.of(law), 2**13, seed=0
    )
    assert_allclose(analysis.total_order.of(None).mean, [0.2, 0.8], atol=2e-3)
    with pytest.raises(ValueError, match="constant"):
        analysis.total_order.of(2)


def linear_shapley(covariance, slopes):
    """The closed form for an elliptical law, whose conditional means are linear."""

    def explained(group):
        shared = (covariance @ slopes)[group]
        return shared @ np.linalg.solve(covariance[np.ix_(group, group)], shared)

    effects = np.zeros(len(slopes))
    for order in map(list, permutations(range(len(slopes)))):
        effects[order] += np.diff([explained(order[:k]) for k in range(len(order) + 1)])
    return effects / effects.sum()


def effects_of(function, law, size, blocks=None):
    return shapley_effects(function, Quantiles.of(law), blocks or copula_blocks(law), size, 0).of(0)


SCALES = np.array([1.0, 2.0, 0.5])
BLOCKS = ot.BlockIndependentCopula([ot.IndependentCopula(2), ot.NormalCopula(CORRELATION)])


@pytest.mark.parametrize(
    ("law", "covariance"),
    [
        (ot.Normal([1.0] * 3, SCALES, CORRELATION), SHAPE * np.outer(SCALES, SCALES)),
        (ot.Student(9.0, [0.0] * 3, SCALES, CORRELATION), SHAPE * np.outer(SCALES, SCALES)),
        (ot.JointDistribution([ot.Normal()] * 5, BLOCKS), block_diag(1, 1, SHAPE)),
        (
            ot.BlockIndependentDistribution([ot.Normal([0.0] * 3, CORRELATION), ot.Normal()]),
            block_diag(SHAPE, 1),
        ),
    ],
    ids=["normal", "student", "block copula", "block law"],
)
def test_shapley_effects_match_the_linear_closed_form(law, covariance):
    slopes = np.array([1.0, 0.0, 2.0, -1.0, 0.5])[: law.getDimension()]
    effects = effects_of(lambda x: x @ slopes[:, None], law, 2**15)
    assert_allclose(effects.mean, linear_shapley(covariance, slopes), atol=0.01)


def test_conditioning_through_openturns_matches_the_closed_form():
    law, slopes = ot.Normal([0.0] * 3, CORRELATION), np.array([1.0, 0.0, 2.0])
    effects = effects_of(lambda x: x @ slopes[:, None], law, 2**13, [GeneralBlock(law.getCopula())])
    assert_allclose(effects.mean, linear_shapley(SHAPE, slopes), atol=0.015)


def test_an_unused_input_shares_through_a_nonlinear_copula():
    # E[U | V] is linear for this copula, and explains θ²/9 of the variance.
    law = ot.JointDistribution([ot.Uniform()] * 2, ot.FarlieGumbelMorgensternCopula(1.0))
    assert_allclose(effects_of(lambda x: x[:, :1], law, 2**12).mean, [17 / 18, 1 / 18], atol=0.01)


def test_ishigami_shapley_effects_split_the_interaction():
    effects = shapley_effects(ishigami, CUBE, copula_blocks(ot.Normal(3)), 2**16, 0).of(0)
    assert_allclose(effects.mean, [S1 + S13 / 2, S2, S13 / 2], atol=5e-3)


def test_a_large_copula_without_closed_conditionals_is_refused():
    with pytest.raises(ValueError, match="at most 6"):
        copula_blocks(ot.EmpiricalBernsteinCopula(ot.Normal(7).getSample(20), 2))


def test_a_student_copula_keeps_each_correlation_in_its_place(rng):
    shape = np.corrcoef(rng.normal(size=(5, 20)))
    correlation = ot.CorrelationMatrix(5)
    for row, column in zip(*np.tril_indices(5, -1), strict=True):
        correlation[int(row), int(column)] = shape[row, column]
    (block,) = copula_blocks(ot.StudentCopula(4.0, correlation))
    assert_allclose(block.shape, shape)
    assert block.freedom == 4.0


def test_a_discrete_input_may_depend_on_others_only_by_a_normal_copula():
    marginals = [ot.Bernoulli(), ot.Normal(), ot.Normal()]
    apart = ot.BlockIndependentCopula([ot.IndependentCopula(1), ot.ClaytonCopula(2.0)])
    assert [b.dimension for b in copula_blocks(ot.JointDistribution(marginals, apart))] == [1, 2]
    with pytest.raises(ValueError, match=r"continuous, and \(X0\) are not"):
        copula_blocks(ot.JointDistribution(marginals[:2], ot.ClaytonCopula(2.0)))


def test_tabulated_quantiles_match_the_exact_ones():
    scores = np.linspace(-5, 5, 999)[:, None]
    assert_allclose(Quantiles.of(ot.LogNormal()).at(scores), np.exp(scores), rtol=1e-5)


def runs_at(points):
    size = len(points)
    return Runs.build(points, points[:, :1], points[:, None], np.ones(size))


def test_dependence_is_found_only_where_it_is(rng):
    for shape in [(5, 3), (12, 2), (30, 8), (30, 100), (2000, 5)] * 10:
        assert dependent_pair(runs_at(rng.normal(size=shape))) is None
    points = rng.normal(size=(200, 4))
    points[:, 3] = points[:, 1] ** 2
    assert dependent_pair(runs_at(points)) == (1, 3)
    runs = runs_at(np.exp(rng.multivariate_normal(np.zeros(3), SHAPE, 2000)))
    assert dependent_pair(runs) == (0, 1)
    assert_allclose(normal_shape(runs), SHAPE, atol=0.05)
