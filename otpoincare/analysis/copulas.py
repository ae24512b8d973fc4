"""Drawing the inputs of a copula one after the other, in any order.

A copula is split into independent blocks. Each block turns independent normal innovations into
normal scores, so that the first k scores depend on the first k innovations alone: drawing the
other innovations afresh is exact conditional sampling.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import openturns as ot
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from otpoincare.analysis.latent_scores import LatentBlock
from otpoincare.core.arrays import Array, Indices
from otpoincare.laws.kinds import atoms_of, class_name, implementation, independent_blocks
from otpoincare.laws.levels import law_levels
from otpoincare.laws.quantiles import conditional_quantiles

#: Inputs of a block that OpenTURNS conditions numerically, once for each of their orders.
LARGEST_GENERAL_BLOCK = 6
#: The points on which such a block's conditional quantiles are tried first.
_TRIALS = 100
#: The support of a discrete law is listed if the grid of its inputs' levels is no larger.
_LARGEST_GRID = 10**6


@dataclass(frozen=True)
class EllipticalBlock:
    """A normal copula, or a Student copula with `freedom` degrees of freedom."""

    shape: Array
    freedom: float | None = None

    @property
    def dimension(self) -> int:
        return len(self.shape)

    def depends(self, index: int) -> bool:
        """Whether this input depends on another."""
        return self.freedom is not None or int(np.count_nonzero(self.shape[index])) > 1

    def scores(self, orders: Indices, innovations: Array) -> Array:
        """Scores (n, s, b) for s sets of innovations, both in each row's order (n, b)."""
        factors = np.linalg.cholesky(self.shape[orders[:, :, None], orders[:, None, :]])
        if self.freedom is None:
            return innovations @ factors.mT
        # Given its first k coordinates, a spherical Student vector has a next one with k more
        # degrees of freedom, and a scale that grows with their length.
        degrees = self.freedom + np.arange(self.dimension)
        steps = stdtrit(degrees, ndtr(innovations)) / np.sqrt(degrees)
        growth = 1 + steps**2
        spherical = steps * np.sqrt(self.freedom * np.cumprod(growth, axis=2) / growth)
        return ndtri(stdtr(self.freedom, spherical @ factors.mT))


@dataclass(frozen=True)
class GeneralBlock:
    """Any copula whose conditional quantiles OpenTURNS computes."""

    copula: ot.Distribution

    @property
    def dimension(self) -> int:
        return self.copula.getDimension()

    def depends(self, index: int) -> bool:
        return True

    def scores(self, orders: Indices, innovations: Array) -> Array:
        """Scores (n, s, b) for s sets of innovations, both in each row's order (n, b)."""
        levels = ndtr(innovations)
        for order in np.unique(orders, axis=0):
            rows = (orders == order).all(axis=1)
            drawn = levels[rows].reshape(-1, self.dimension)
            for known in range(1, self.dimension):
                law = self.copula.getMarginal(order[: known + 1].tolist())
                drawn[:, known] = law.computeConditionalQuantile(
                    ot.Point(drawn[:, known].tolist()), ot.Sample(drawn[:, :known].copy())
                )
            levels[rows] = drawn.reshape(-1, *levels.shape[1:])
        return ndtri(np.clip(levels, 0.0, 1.0))


@dataclass(frozen=True)
class ComonotoneBlock:
    """Inputs that rise together, so that any one of them tells the others."""

    dimension: int

    def depends(self, index: int) -> bool:
        return True

    def scores(self, orders: Indices, innovations: Array) -> Array:
        return np.broadcast_to(innovations[:, :, :1], innovations.shape)


@dataclass(frozen=True)
class AtomBlock:
    """A law of finitely many points, each with a score (N, b) in the middle of its steps."""

    atoms: Array
    masses: Array

    @classmethod
    def of(cls, law: ot.Distribution) -> Self:
        masses = np.array(law.getProbabilities())
        support, masses = np.array(law.getSupport())[masses > 0], masses[masses > 0] / masses.sum()
        levels = np.empty_like(support)
        for column, values in zip(levels.T, support.T, strict=True):
            places = np.unique(values, return_inverse=True)[1]
            steps = np.bincount(places, masses)
            column[:] = (np.cumsum(steps) - steps / 2)[places]
        return cls(ndtri(levels), masses)

    @property
    def dimension(self) -> int:
        return self.atoms.shape[1]

    def scores(self, orders: Indices, innovations: Array) -> Array:
        """Each input is drawn among the atoms that agree on the earlier ones."""
        scores = np.empty_like(innovations)
        for order in np.unique(orders, axis=0):
            rows = (orders == order).all(axis=1)
            ranking = np.lexsort(self.atoms.T[order[::-1]])
            atoms, ends = self.atoms[np.ix_(ranking, order)], np.cumsum(self.masses[ranking])
            edges = np.append(0.0, ends)
            groups = np.logical_or.accumulate(atoms != np.roll(atoms, 1, 0), axis=1).cumsum(axis=0)
            first, end = np.zeros((), np.intp), np.array(len(atoms))
            for levels, group in zip(ndtr(innovations[rows]).T, groups.T, strict=True):
                marks = edges[first] + levels * (edges[end] - edges[first])
                chosen = group[np.searchsorted(ends, marks).clip(first, end - 1)]
                first, end = np.searchsorted(group, chosen), np.searchsorted(group, chosen, "right")
            scores[rows] = atoms[first.T]
        return scores


Block = EllipticalBlock | GeneralBlock | ComonotoneBlock | AtomBlock | LatentBlock


def copula_blocks(distribution: ot.Distribution, shape: Array | None = None) -> list[Block]:
    """The independent blocks of a law's copula, in the order of the inputs.

    With a `shape`, the normal copula of that correlation matrix stands in for the law's own.
    """
    blocks = _blocks(distribution) if shape is None else [EllipticalBlock(shape)]
    starts = np.cumsum([0, *(block.dimension for block in blocks)]).tolist()
    return [_on_values(*pair, distribution) for pair in zip(blocks, starts, strict=False)]


def _on_values(block: Block, start: int, law: ot.Distribution) -> Block:
    """The block, conditioned on the values of its inputs where their scores would tell more."""
    if isinstance(block, AtomBlock | LatentBlock):
        return block
    dependent = filter(block.depends, range(block.dimension))
    stepped = [k for k in dependent if not law.getMarginal(start + k).isContinuous()]
    if not stepped:
        return block
    is_discrete = all(law.getMarginal(start + k).isDiscrete() for k in stepped)
    if is_discrete and isinstance(block, EllipticalBlock) and block.freedom is None:
        shares = {k: law_levels(law, start + k)[1] for k in stepped}
        edges = {k: ndtri(np.cumsum(each)[:-1].clip(max=1.0)) for k, each in shares.items()}
        return LatentBlock(block.shape, edges)
    names = [law.getDescription()[start + k] for k in stepped]
    raise ValueError(
        f"Shapley effects need dependent inputs to be continuous, and ({', '.join(names)}) are "
        "not. Discrete inputs may depend on others through an ot.NormalCopula, or on each other "
        "in an ot.FiniteDiscreteDistribution."
    )


def _blocks(law: ot.Distribution) -> list[Block]:
    dimension = law.getDimension()
    if law.hasIndependentCopula():
        return [EllipticalBlock(np.eye(dimension))]
    if parts := independent_blocks(law):
        return [block for part in parts for block in _blocks(part)]
    match held := implementation(law):
        case ot.JointDistribution():
            return _blocks(law.getCopula())
        case ot.Normal() | ot.Student():
            freedom = held.getNu() if isinstance(held, ot.Student) else None
            return [EllipticalBlock(np.array(held.getR()), freedom)]
        case ot.NormalCopula():
            return [EllipticalBlock(np.array(held.getShapeMatrix()))]
        case ot.StudentCopula():
            # Its getShapeMatrix() crashes OpenTURNS 1.27.
            freedom, *correlations = law.getParameter()
            half = np.eye(dimension) / 2
            half[np.tril_indices_from(half, -1)] = correlations
            return [EllipticalBlock(half + half.T, freedom)]
        case ot.MinCopula():
            return [ComonotoneBlock(dimension)]
        case ot.FiniteDiscreteDistribution():
            return [AtomBlock.of(law)]
    marginals = map(law.getMarginal, range(dimension))
    if law.isDiscrete() and math.prod(len(atoms_of(one)) for one in marginals) <= _LARGEST_GRID:
        return [AtomBlock.of(law)]
    if dimension > LARGEST_GENERAL_BLOCK:
        raise ValueError(
            f"Shapley effects need conditional draws, which take too long for a "
            f"{class_name(law)} of {dimension} inputs. Expected a normal or Student "
            f"copula, or independent blocks of at most {LARGEST_GENERAL_BLOCK} inputs."
        )
    if conditional_quantiles(law, np.random.default_rng(0).random((_TRIALS, dimension))) is None:
        raise ValueError(
            f"Shapley effects need conditional draws, and OpenTURNS has none for this "
            f"{class_name(law)}: they take a density in closed form."
        )
    return [GeneralBlock(law.getCopula())]
