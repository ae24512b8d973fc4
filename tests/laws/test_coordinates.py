import numpy as np
import openturns as ot
import pytest
from scipy import special, stats

from otpoincare.laws.coordinates import standard_coordinates
from otpoincare.laws.families import factory_recurrences

DRAWS = np.random.default_rng(0).gamma(3.0, size=(100, 1))
SCALES = [(0.0, 1.0), (4e11, 2e11), (3e-9, 1e-9), (1e6, 1.0)]
#: Each law as a function of its place and size.
LIGHT = {
    "uniform": lambda a, s: ot.Uniform(a, a + s),
    "beta": lambda a, s: ot.Beta(2.0, 2.5, a, a + s),
    "u-shaped": lambda a, s: ot.Beta(0.3, 0.5, a, a + s),
    "truncated": lambda a, s: ot.TruncatedNormal(a, s, a - s, a + 2 * s),
    "gumbel": lambda a, s: ot.Gumbel(s, a),
    "triangular": lambda a, s: ot.Triangular(a, a + 0.3 * s, a + s),
    "weibull": lambda a, s: ot.WeibullMin(s, 1.5, a),
    "kernel": lambda a, s: ot.KernelMixture(ot.Normal(), [0.5 * s], ot.Sample(a + s * DRAWS)),
    "histogram": lambda a, s: ot.Histogram(a, [s, 2 * s, 0.7 * s], [1 / s, 0.2 / s, 2 / s]),
    "mixture": lambda a, s: ot.Mixture([ot.Normal(a, s), ot.Normal(a + 4 * s, s / 2)]),
}
WARPED = {
    "lognormal": lambda a, s: ot.LogNormal(np.log(s), 0.8, a),
    "loguniform": lambda a, s: ot.LogUniform(np.log(s), np.log(100 * s)),
    "student": lambda a, s: ot.Student(3.0, a, s),
    "pareto": lambda a, s: ot.Pareto(s, 3.0, a),
    "frechet": lambda a, s: ot.Frechet(s, 2.0, a),
}


def coordinates_of(*laws, points=None):
    points = np.arange(9.0)[:, None].repeat(len(laws), axis=1) if points is None else points
    return standard_coordinates(ot.JointDistribution(list(laws)), points)


def gram_error(coordinates, points, weights, degree=None):
    recurrences = coordinates.recurrences
    degree = degree or int(recurrences.degree_limits[0])
    table = recurrences.tabulate(coordinates.values(points), degree)[0, :, 0]
    return np.abs(table * weights @ table.T - np.eye(degree + 1)).max()


def fine_rule(law):
    """The middles of 10,000 cells, finer near the ends of the range, and their probabilities."""
    lower, upper = law.getRange().getLowerBound()[0], law.getRange().getUpperBound()[0]
    edges = lower + (upper - lower) * np.sin(np.linspace(0, np.pi / 2, 10_001)[:, None]) ** 2
    below, above = np.ravel(law.computeCDF(edges)), np.ravel(law.computeComplementaryCDF(edges))
    weights = np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))
    weights[0] += below[0]
    return (edges[1:] + edges[:-1]) / 2, weights


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("name", LIGHT)
def test_polynomials_are_orthonormal_up_to_the_degree_limit(name, scale):
    law = LIGHT[name](*scale)
    coordinates = coordinates_of(law)
    assert coordinates.recurrences.degree_limits[0] >= 10
    assert gram_error(coordinates, *fine_rule(law)) < 1e-4


@pytest.mark.parametrize(("place", "size"), SCALES)
@pytest.mark.parametrize("shapes", [(0.3, 0.5), (0.3, 0.7), (2.0, 2.5), (0.5, 0.5)])
def test_beta_polynomials_are_jacobi_polynomials(shapes, place, size):
    with np.errstate(invalid="ignore"):  # SciPy works out a branch that it does not use.
        nodes, weights = special.roots_jacobi(30, shapes[1] - 1, shapes[0] - 1)
    bounds = place - size, place + size
    law = ot.Arcsine(*bounds) if shapes == (0.5, 0.5) else ot.Beta(*shapes, *bounds)
    coordinates = coordinates_of(law)
    assert coordinates.recurrences.degree_limits[0] == 20
    assert gram_error(coordinates, place + size * nodes[:, None], weights / weights.sum()) < 1e-7


@pytest.mark.parametrize(("place", "size"), SCALES)
@pytest.mark.parametrize("shape", [1.0, 2.0, 50.0])
def test_gamma_polynomials_are_orthonormal_on_the_whole_half_line(shape, place, size):
    nodes, weights = special.roots_genlaguerre(30, shape - 1)
    law = ot.Exponential(1 / size, place) if shape == 1 else ot.Gamma(shape, 1 / size, place)
    coordinates = coordinates_of(law)
    assert coordinates.recurrences.degree_limits[0] == 10
    assert gram_error(coordinates, place + size * nodes[:, None], weights / weights.sum()) < 1e-7


def test_chi_square_polynomials_are_laguerre_polynomials():
    nodes, weights = special.roots_genlaguerre(30, 1.5)
    coordinates = coordinates_of(ot.ChiSquare(5.0))
    assert gram_error(coordinates, 2 * nodes[:, None], weights / weights.sum(), 10) < 1e-11


@pytest.mark.parametrize(
    ("law", "peer", "degree"),
    [
        (ot.Poisson(3.0), stats.poisson(3.0), 10),
        (ot.Poisson(400.0), stats.poisson(400.0), 10),
        (ot.Binomial(50, 0.1), stats.binom(50, 0.1), 10),
        (ot.Bernoulli(0.3), stats.bernoulli(0.3), 1),
        (ot.Polya(2.5, 0.3), stats.nbinom(2.5, 0.7), 10),
        (ot.Geometric(0.3), stats.geom(0.3), 10),
    ],
)
def test_counts_have_polynomials_that_are_orthonormal_on_all_the_integers(law, peer, degree):
    coordinates, atoms = coordinates_of(law), np.arange(1000.0)
    assert coordinates.recurrences.degree_limits[0] == degree
    assert (coordinates.recurrences.spreads > 0).all()
    assert gram_error(coordinates, atoms[:, None], peer.pmf(atoms)) < 1e-10


@pytest.mark.parametrize("law", [ot.Binomial(4, 0.0), ot.Bernoulli(1.0), ot.Geometric(1.0)])
def test_a_count_that_cannot_vary_is_a_constant_input(law):
    assert coordinates_of(law).factors[0] == 0


def test_laws_with_atoms_get_their_own_polynomials():
    mixed = ot.Mixture([ot.Dirac(0.0), ot.Uniform(0.0, 1.0)], [0.8, 0.2])
    assert gram_error(coordinates_of(mixed), *fine_rule(mixed)) < 1e-4
    binomial, atoms = coordinates_of(ot.Binomial(4, 0.3)), np.arange(5.0)
    assert binomial.recurrences.degree_limits[0] == 4
    assert gram_error(binomial, atoms[:, None], stats.binom.pmf(atoms, 4, 0.3)) < 1e-12


@pytest.mark.parametrize("name", ["lognormal", "student", "pareto", "frechet"])
def test_heavy_tails_become_normal_scores(name):
    law, levels = WARPED[name](2.0, 3.0), [1e-6, 0.1, 0.5, 0.99]
    scores = coordinates_of(law).values(np.array(law.computeQuantile(levels)))
    np.testing.assert_allclose(scores[:, 0], stats.norm.ppf(levels), atol=1e-7)


@pytest.mark.parametrize(("place", "size"), SCALES[:3])
def test_slopes_inverse_and_native_form_agree_with_the_map(place, size, differences):
    laws = [make(place, size) for make in (*WARPED.values(), LIGHT["gumbel"], LIGHT["uniform"])]
    points = np.hstack([law.computeQuantile([0.2, 0.45, 0.7, 0.95]) for law in laws])
    coordinates = coordinates_of(*laws)
    values, jacobians = coordinates.values(points), coordinates.jacobians(points)
    expected = differences(coordinates.values, points, 1e-4 * size)
    np.testing.assert_allclose(size * jacobians, size * expected, atol=1e-7)
    np.testing.assert_allclose(coordinates.inverse(values) / size, points / size, atol=1e-8)
    native = coordinates.native()
    np.testing.assert_allclose(native(points), values, atol=1e-9)
    gradients = np.array([np.array(native.gradient(point)).T for point in points])
    np.testing.assert_allclose(size * gradients, size * jacobians, atol=1e-7)
    inverse = coordinates.native_inverse()
    np.testing.assert_allclose(np.array(inverse(values)) / size, points / size, atol=1e-8)
    inverse_gradients = np.array([np.array(inverse.gradient(value)).T for value in values])
    np.testing.assert_allclose(inverse_gradients @ jacobians, [np.eye(7)] * 4, atol=1e-7)
    np.testing.assert_allclose(coordinates.inverse_slopes(values) * coordinates.slopes(points), 1)


def test_slopes_vanish_where_the_map_has_stopped():
    laws = ot.LogNormal(), ot.Gamma(0.3, 1.0), ot.Pareto(1.0, 3.0, 0.0), ot.Student(3.0, 0.0, 1.0)
    coordinates, points = coordinates_of(*laws), np.array([[0, 0, 1, 1e6], [-1, -1, 0, 1e7]])
    values = coordinates.values(points)
    assert np.isfinite(values).all()
    np.testing.assert_array_equal(values[0], values[1])
    np.testing.assert_array_equal(coordinates.slopes(points), 0.0)


@pytest.mark.parametrize("levels", [4, 15])
def test_a_grid_limits_the_degree_whatever_its_size(levels):
    points = np.indices((levels, levels, 10)).reshape(3, -1).T.astype(float)
    coordinates = coordinates_of(*[ot.Uniform(0.0, 15.0)] * 3, points=points)
    assert coordinates.recurrences.degree_limits.tolist() == [levels - 1, levels - 1, 9]


def test_a_factory_of_the_laws_gives_their_polynomials():
    laws = [LIGHT[name](3e-9, 1e-9) for name in ("uniform", "triangular", "gumbel", "histogram")]
    like = coordinates_of(*laws).recurrences
    recurrences = factory_recurrences(ot.OrthogonalProductPolynomialFactory(laws), like, 40)
    np.testing.assert_array_equal(recurrences.degree_limits, like.degree_limits)
    np.testing.assert_allclose(recurrences.centres, like.centres, atol=1e-7)
    np.testing.assert_allclose(recurrences.spreads, like.spreads, atol=1e-7)


def test_a_classical_family_is_moved_to_the_coordinate_s_moments():
    like = coordinates_of(ot.Uniform(2.0, 10.0)).recurrences
    factory = ot.OrthogonalProductPolynomialFactory([ot.HermiteFactory()])
    points = np.linspace(-1, 1, 5)[:, None]
    cubic = factory_recurrences(factory, like, 3).tabulate(points, 3)[0, 3].T
    np.testing.assert_allclose(
        cubic, special.eval_hermitenorm(3, 3**0.5 * points) / 6**0.5, atol=1e-12
    )
