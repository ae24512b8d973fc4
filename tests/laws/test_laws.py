import numpy as np
import openturns as ot
import pytest

import otpoincare as otp
from otpoincare.laws.law import infer_distribution

CHEAP = {
    "FeatureDimension": 1,
    "FeatureSpace": otp.PolynomialFeatures(2, 1.0),
    "Refinement": "Joint",
}
MODEL = ot.SymbolicFunction(["a", "b"], ["atan(a) + b"])
CORRELATION = ot.CorrelationMatrix([[1.0, 0.6], [0.6, 1.0]])


def beside_uniform(law, *copula):
    return ot.JointDistribution([law, ot.Uniform(0.0, 5.0)], *copula)


LAWS = {
    "student": beside_uniform(ot.Student(2.5, 0.0, 1.0)),
    "cauchy": beside_uniform(ot.Student(1.0, 0.0, 1.0)),
    "pareto": beside_uniform(ot.Pareto(1.0, 1.5, 0.0)),
    "frechet": beside_uniform(ot.Frechet(1.0, 2.0, 0.0)),
    "poisson": beside_uniform(ot.Poisson(3.0)),
    "bernoulli": beside_uniform(ot.Bernoulli(0.4)),
    "constant": beside_uniform(ot.Dirac(2.0)),
    "mixed": beside_uniform(ot.Mixture([ot.Dirac(0.0), ot.Uniform(0.0, 1.0)])),
    "student copula": beside_uniform(ot.Gumbel(0.3, 0.0), ot.StudentCopula(4.0, CORRELATION)),
    "clayton copula": beside_uniform(ot.LogNormal(), ot.ClaytonCopula(2.0)),
    "correlated normal": ot.Normal([0.0, 0.0], [0.3, 2.0], CORRELATION),
}


@pytest.mark.parametrize("name", LAWS)
def test_any_law_fits_predicts_saves_and_goes_native(name, fit, true_error, tmp_path):
    law = LAWS[name]
    points = law.getSample(40)
    result = fit(points, MODEL(points), [MODEL.gradient(x) for x in points], law, **CHEAP)
    assert true_error(result, MODEL, law)[0] < 0.25
    metamodel, bounds = result.getMetaModel(), law.getRange()
    corners = np.array([bounds.getLowerBound(), bounds.getUpperBound()])
    for point in np.vstack([corners, corners + np.array([[-1.0], [1.0]])]):
        assert np.isfinite(metamodel(point)).all()
        assert np.isfinite(metamodel.gradient(point)).all()
    result.save(tmp_path / "result")
    loaded = otp.PoincareResult.Load(tmp_path / "result")
    np.testing.assert_array_equal(loaded.getMetaModel()(points), metamodel(points))
    np.testing.assert_allclose(result.getNativeMetaModel()(points), metamodel(points), atol=1e-7)


def test_points_outside_the_support_are_listed_by_the_user_s_rows(fit, rng):
    points = rng.uniform(size=(20, 2))
    points[7, 1] = 6.0
    values = points.sum(axis=1)
    values[:3] = np.nan
    with pytest.raises(ValueError, match=r"column 1 \(X1\) must be in \[0, 5\], got 6 at row 7\."):
        fit(points, values, None, beside_uniform(ot.Normal()), DropFailedRuns=True)


def inferred(points, weights=None):
    weights = np.ones(len(points)) if weights is None else weights
    return infer_distribution(points, weights, [f"x{i}" for i in range(points.shape[1])])


def test_the_kind_of_each_marginal_is_recognised():
    laws = [ot.Uniform(1, 2), ot.Normal(5, 1), ot.LogNormal(), ot.LogUniform(0, 5), ot.Dirac(3.0)]
    law = inferred(np.array(ot.JointDistribution(laws).getSample(300)))
    kinds = [law.getMarginal(i).getImplementation().getClassName() for i in range(5)]
    assert kinds == [marginal.getClassName() for marginal in laws]


def test_uniform_bounds_are_not_narrowed_by_few_runs(rng):
    law = inferred(rng.uniform(size=(10, 300)))
    marginals = [law.getMarginal(index) for index in range(300)]
    flat = [m for m in marginals if m.getImplementation().getClassName() == "Uniform"]
    # The extremes of 10 runs are 9/11 apart on average.
    assert np.mean([np.ptp(m.getParameter()) for m in flat]) == pytest.approx(1.0, abs=0.04)


def test_a_grid_keeps_its_bounds():
    law = inferred(np.indices((3, 4)).reshape(2, -1).T.astype(float))
    assert list(law.getParameter()) == [0.0, 2.0, 0.0, 3.0]


def test_weights_infer_the_law_that_repetition_does(rng):
    points = np.column_stack([rng.uniform(size=30), rng.normal(size=30), rng.lognormal(size=30)])
    counts = rng.integers(1, 5, 30)
    repeated, weighted = inferred(points.repeat(counts, axis=0)), inferred(points, 1.0 * counts)
    np.testing.assert_allclose(repeated.getParameter(), weighted.getParameter(), rtol=1e-12)
