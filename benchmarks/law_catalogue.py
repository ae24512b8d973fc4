"""Laws of every kind that OpenTURNS offers, by name. Each is built on demand."""

from collections.abc import Callable
from typing import Any

import numpy as np
import openturns as ot
from scipy import stats


class Ramp(ot.PythonDistribution):
    """The density 2x on (0, 1) in each input, with no more methods than OpenTURNS asks for."""

    def getRange(self) -> ot.Interval:
        return ot.Interval(self.getDimension())

    def computeCDF(self, point: Any) -> float:
        return float(np.prod([min(max(x, 0.0), 1.0) ** 2 for x in point]))


class Tilted(Ramp):
    """The density x + y on the unit square, likewise."""

    def computeCDF(self, point: Any) -> float:
        x, y = (min(max(x, 0.0), 1.0) for x in point)
        return x * y * (x + y) / 2


class Ordered(Ramp):
    """Uniform on 0 < x < y < 1. It draws from NumPy's global generator."""

    def computeCDF(self, point: Any) -> float:
        x, y = (min(max(x, 0.0), 1.0) for x in point)
        return y**2 - max(y - x, 0.0) ** 2

    def getRealization(self) -> list[float]:
        return sorted(np.random.random(2))  # noqa: NPY002


class Farlie(Ramp):
    """The Farlie-Gumbel-Morgenstern copula with θ = 1."""

    def computeCDF(self, point: Any) -> float:
        u, v = (min(max(x, 0.0), 1.0) for x in point)
        return u * v * (1 + (1 - u) * (1 - v))

    def isCopula(self) -> bool:
        return True


def scipy_law(frozen: Any) -> ot.Distribution:
    return ot.Distribution(ot.SciPyDistribution(frozen))


def _table(size: int = 200) -> ot.Sample:
    return ot.Normal([0.0] * 3, [1.0] * 3, _correlation(3)).getSample(size)


def _correlation(dimension: int) -> ot.CorrelationMatrix:
    return ot.CorrelationMatrix((0.6 + 0.4 * np.eye(dimension)).tolist())


def _joined(copula: Any, first: Any = None) -> ot.Distribution:
    others = [ot.Uniform()] * (copula.getDimension() - 1)
    return ot.JointDistribution([first or ot.Normal(), *others], copula)


def _conditioned() -> ot.Distribution:
    link = ot.SymbolicFunction(["y"], ["y", "1"])
    return ot.JointByConditioningDistribution(ot.Normal(), ot.Uniform(), link)


def _disc() -> ot.Distribution:
    return ot.UniformOverMesh(ot.Mesh([[0, 0], [1, 0], [0, 1], [2, 2]], [[0, 1, 2], [1, 3, 2]]))


_USUAL = """Arcsine Bernoulli Beta Binomial Burr Chi ChiSquare Dirac Epanechnikov Exponential
    FisherSnedecor Frechet Gamma GeneralizedExtremeValue GeneralizedPareto Geometric Gumbel
    Histogram Hypergeometric InverseChiSquare InverseGamma InverseNormal Laplace LogNormal
    LogUniform Logistic MeixnerDistribution NonCentralChiSquare NonCentralStudent Pareto Poisson
    Polya Rayleigh Rice Skellam SmoothedUniform SquaredNormal Student Trapezoidal Triangular
    TruncatedNormal VonMises WeibullMax WeibullMin ZipfMandelbrot"""
_FAMILIES = """AliMikhailHaq Clayton FarlieGumbelMorgenstern Frank Galambos Gumbel Joe MarshallOlkin
    Plackett"""
_COPULAS = [f"{family}Copula" for family in _FAMILIES.split()]

MARGINALS: dict[str, Callable[[], Any]] = {name: getattr(ot, name) for name in _USUAL.split()} | {
    "scipy normal": lambda: scipy_law(stats.norm(2.0, 3.0)),
    "scipy gamma": lambda: scipy_law(stats.gamma(3.0, scale=1e-9)),
    "scipy lognormal": lambda: scipy_law(stats.lognorm(1.0)),
    "scipy cauchy": lambda: scipy_law(stats.cauchy()),
    "scipy poisson": lambda: scipy_law(stats.poisson(3.0)),
    "scipy truncated": lambda: ot.TruncatedDistribution(
        scipy_law(stats.norm()), ot.Interval(-1.0, 2.0)
    ),
    "python": lambda: ot.Distribution(Ramp(1)),
    "python composite": lambda: ot.CompositeDistribution(
        ot.PythonFunction(1, 1, lambda x: [x[0] ** 3 + x[0]]), ot.Uniform()
    ),
    "cauchy": lambda: ot.Student(1.0, 0.0, 1.0),
    "very heavy": lambda: ot.Pareto(1.0, 0.5),
    "gap": lambda: ot.Mixture([ot.Uniform(0.0, 1.0), ot.Uniform(2.0, 3.0)]),
    "atom and density": lambda: ot.Mixture([ot.Dirac(0.0), ot.Exponential()], [0.3, 0.7]),
    "atom and heavy tail": lambda: ot.Mixture([ot.Dirac(0.0), ot.LogNormal()], [0.8, 0.2]),
    "atoms": lambda: ot.Mixture([ot.Dirac(0.5), ot.Poisson(2.0)]),
    "truncated": lambda: ot.TruncatedDistribution(ot.Gumbel(), 0.0),
    "truncated counts": lambda: ot.TruncatedDistribution(ot.Poisson(3.0), ot.Interval(1.0, 6.0)),
    "composite": lambda: ot.CompositeDistribution(ot.SymbolicFunction("x", "x^2"), ot.Uniform()),
    "sum": lambda: ot.Uniform() + ot.Triangular() + ot.Normal(),
    "product": lambda: ot.ProductDistribution(ot.Uniform(1.0, 2.0), ot.Triangular(1.0, 2.0, 4.0)),
    "maximum": lambda: ot.MaximumDistribution(ot.Normal(), 3),
    "compound": lambda: ot.CompoundDistribution(
        ot.Normal(), ot.Uniform(), ot.SymbolicFunction(["y"], ["y", "1"])
    ),
    "smoothed": lambda: ot.KernelSmoothing().build(ot.Gumbel().getSample(50)),
    "observed": lambda: ot.FiniteDiscreteDistribution(ot.Gumbel().getSample(50)),
    "moments": lambda: ot.ParametrizedDistribution(ot.LogNormalMuSigma(3.0, 1.1)),
}

LAWS: dict[str, Callable[[], Any]] = {
    **{
        name: lambda f=f: ot.JointDistribution([f(), ot.Uniform()]) for name, f in MARGINALS.items()
    },
    **{name: lambda c=name: _joined(getattr(ot, c)()) for name in _COPULAS},
    "MinCopula": lambda: _joined(ot.MinCopula(3)),
    "StudentCopula": lambda: _joined(ot.StudentCopula(4.0, _correlation(2))),
    "Bernstein": lambda: _joined(ot.EmpiricalBernsteinCopula(_table(), 10)),
    "ordinal sum": lambda: _joined(ot.OrdinalSumCopula([ot.FrankCopula(), ot.MinCopula(2)], [0.4])),
    "copula blocks": lambda: _joined(
        ot.BlockIndependentCopula([ot.MinCopula(2), ot.FrankCopula()])
    ),
    "copula mixture": lambda: _joined(ot.Mixture([ot.MinCopula(2), ot.IndependentCopula(2)])),
    "core": lambda: _joined(ot.Dirichlet([2.0, 3.0, 4.0])),
    "dependent counts": lambda: _joined(ot.NormalCopula(_correlation(2)), ot.Poisson(3.0)),
    "dependent scipy": lambda: _joined(ot.ClaytonCopula(2.0), scipy_law(stats.gamma(3.0))),
    "dependent constant": lambda: _joined(ot.NormalCopula(_correlation(3)), ot.Dirac(1.0)),
    "same scipy twice": lambda: ot.JointDistribution([scipy_law(stats.uniform())] * 2),
    "empirical": lambda: ot.FiniteDiscreteDistribution(_table()),
    "few atoms": lambda: ot.FiniteDiscreteDistribution(_table(8), np.arange(1.0, 9.0)),
    "contingency": lambda: ot.FiniteDiscreteDistribution(
        [[i, j] for i in range(4) for j in range(4)], 1 + 9 * np.eye(4).ravel()
    ),
    "switches": lambda: ot.JointDistribution([ot.Bernoulli(), ot.Binomial(3, 0.5)]),
    "Multinomial": lambda: ot.Multinomial(8, [0.3, 0.4]),
    "KPermutations": lambda: ot.KPermutationsDistribution(2, 6),
    "Combinations": lambda: ot.CombinationsDistribution(2, 7),
    "mixed histogram": lambda: ot.MixedHistogramFiniteDiscreteDistribution(
        [[0.0, 1.0], [0.0, 1.0, 2.0]], [0, 1], [0.1, 0.4, 0.3, 0.2]
    ),
    "Dirichlet": lambda: ot.Dirichlet([2.0, 3.0, 4.0]),
    "NormalGamma": lambda: ot.NormalGamma(0.0, 1.0, 3.0, 1.0),
    "Wishart": lambda: ot.Wishart(ot.CovarianceMatrix(2), 5.0),
    "Student vector": lambda: ot.Student(4.0, [0.0] * 2, [1.0] * 2, ot.CorrelationMatrix(2)),
    "order statistics": lambda: ot.UniformOrderStatistics(3),
    "entropy order": lambda: ot.MaximumEntropyOrderStatisticsDistribution(
        [ot.Uniform(0.0, 1.0), ot.Uniform(0.5, 2.0)]
    ),
    "mesh": _disc,
    "two clouds": lambda: ot.Mixture([ot.Normal(2), ot.Normal([4.0, 4.0], [1.0, 0.5])]),
    "cloud and atom": lambda: ot.Mixture([ot.Normal(2), ot.Dirac([1.0, 1.0])]),
    "smoothed cloud": lambda: ot.KernelSmoothing().build(_table(50)),
    "truncated cloud": lambda: ot.TruncatedDistribution(
        ot.Normal([0.0] * 2, [1.0] * 2, _correlation(2)), ot.Interval(2)
    ),
    "blocks": lambda: ot.BlockIndependentDistribution([_joined(ot.FrankCopula()), ot.Gumbel()]),
    "mixed blocks": lambda: ot.BlockIndependentDistribution(
        [ot.FiniteDiscreteDistribution(_table()), scipy_law(stats.norm())]
    ),
    "conditioned": _conditioned,
    "point conditional": lambda: ot.PointConditionalDistribution(
        ot.Normal([0.0] * 3, [1.0] * 3, _correlation(3)), [0], [1.0]
    ),
    "python vector": lambda: ot.Distribution(Tilted(2)),
    "python independent": lambda: ot.Distribution(Ramp(3)),
    "python copula": lambda: _joined(ot.Distribution(Farlie(2))),
    "scipy mixture": lambda: ot.Mixture([scipy_law(stats.norm()), scipy_law(stats.norm(4.0))]),
    "python sampler": lambda: ot.Distribution(Ordered(2)),
}
