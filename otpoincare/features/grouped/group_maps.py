"""One map for each group of inputs, and trees of such maps.

The features of different groups have orthogonal gradients. So J is a sum over the groups, and
each is fitted alone to its own part of ∇u.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from otpoincare.core.maps import AffineMap, Composition, SideBySide, SmoothMap
from otpoincare.core.runs import Runs, weighted_moments, whole_gradients
from otpoincare.features.grouped.groups import Group, columns, subgroups
from otpoincare.features.linear import AllInputs
from otpoincare.features.space import Features, FeatureSpace, FeatureTask
from otpoincare.numerics.polynomials.recurrences import Recurrences
from otpoincare.poincare.descent import split_gradients
from otpoincare.poincare.loss import gradient_energy, relative_loss

#: Inside a tree, a group gains a feature while it loses more than this share of its gradient,
#: and that feature leaves less than the second share of the loss.
_SUFFICIENT_LOSS, _PROGRESS = 1e-3, 0.25


@dataclass(frozen=True)
class Branch:
    """`count` features of one group of the inputs of a task, fitted when first needed."""

    space: FeatureSpace
    whole: FeatureTask
    group: Group
    count: int = 1

    @cached_property
    def columns(self) -> list[int]:
        return columns(self.group)

    @property
    def is_full(self) -> bool:
        """Whether the group keeps all its inputs, so that there is nothing to fit."""
        return self.count == len(self.columns)

    @cached_property
    def task(self) -> FeatureTask:
        """The task on the group's own inputs."""
        whole, own = self.whole, self.columns
        runs = whole.runs
        return replace(
            whole,
            runs=replace(runs, points=runs.points[:, own], gradients=runs.gradients[:, :, own]),
            recurrences=whole.recurrences.take(own),
            dimension=self.count,
            input_names=tuple(whole.input_names[column] for column in own),
            coordinates=None,
        )

    @cached_property
    def features(self) -> Features:
        """Of the group's own inputs."""
        if self.is_full:
            return AllInputs().fit(self.task)
        if subgroups(self.group):
            return self._tree()
        return self.space.fit(pooled(self.task))

    @cached_property
    def loss(self) -> float:
        """The group's term of J."""
        return self.relative_loss * gradient_energy(self.task.runs)

    @cached_property
    def relative_loss(self) -> float:
        return 0.0 if self.is_full else relative_loss(self.features.map, self.task.runs)

    @property
    def map(self) -> SmoothMap:
        """Of all the inputs."""
        selection = np.eye(self.whole.runs.dimension)[self.columns]
        return Composition(self.features.map, AffineMap(selection, np.zeros(len(selection))))

    def widened(self) -> "Branch":
        return replace(self, count=self.count + 1)

    def _tree(self) -> Features:
        """The members' features first, then a map of these fitted to the derivatives of u."""
        members = [
            Branch(self.space, self.task, _renumbered(member, self.columns))
            for member in subgroups(self.group)
        ]
        members = shared_out([_sufficient(member) for member in members], self.count)
        lower, task = _task_on(side_by_side(members), self.task)
        upper = Branch(self.space, task, tuple(range(task.runs.dimension)), self.count).features
        return replace(upper, map=Composition(upper.map, lower))


def shared_out(branches: list[Branch], total: int) -> list[Branch]:
    """Give one more feature to the group of largest loss, until there are `total` in all."""
    branches = list(branches)
    for _ in range(total - sum(branch.count for branch in branches)):
        places = [place for place, branch in enumerate(branches) if not branch.is_full]
        if len(places) > 1:
            places.sort(key=lambda place: -branches[place].loss)
        branches[places[0]] = branches[places[0]].widened()
    return branches


def side_by_side(branches: list[Branch]) -> SmoothMap:
    return SideBySide(tuple(branch.map for branch in branches))


def pooled(task: FeatureTask) -> FeatureTask:
    """The task where runs at one point are one run, whose outputs are the family of gradients.

    This leaves J as it is, and makes the surrogate the collective one of Pasco and Nouy.
    """
    runs = task.runs
    points, places, sizes = np.unique(runs.points, axis=0, return_inverse=True, return_counts=True)
    if len(points) > len(runs) / 2:
        return task
    weights = np.bincount(places, runs.weights).astype(float)
    shares = runs.weights / np.where(weights > 0, weights, 1.0)[places]
    families = np.split(np.argsort(places, kind="stable"), np.cumsum(sizes)[:-1])
    rows = runs.gradients * np.sqrt(shares)[:, None, None]
    rank = min(sizes.max() * runs.output_dimension, runs.dimension)
    gradients = np.zeros((len(points), rank, runs.dimension))
    for root, family in zip(gradients, families, strict=True):
        triangle = np.linalg.qr(rows[family].reshape(-1, runs.dimension), mode="r")
        root[: len(triangle)] = triangle
    values, known = np.zeros((len(points), rank)), whole_gradients(len(points))
    return replace(task, runs=Runs(points, values, gradients, known, weights))


def _sufficient(branch: Branch) -> Branch:
    while branch.relative_loss > _SUFFICIENT_LOSS:
        wider = branch.widened()
        if wider.loss > _PROGRESS * branch.loss:
            break
        branch = wider
    return branch


def _renumbered(group: Group, order: list[int]) -> Group:
    return tuple(
        _renumbered(member, order) if isinstance(member, tuple) else order.index(member)
        for member in group
    )


def _task_on(features: SmoothMap, task: FeatureTask) -> tuple[SmoothMap, FeatureTask]:
    """The features standardised, and the task that has them as its inputs."""
    runs = task.runs
    mean, deviation = weighted_moments(features.values(runs.points), runs.weights)
    standard = Composition(AffineMap(np.diag(1 / deviation), -mean / deviation), features)
    unweighted = runs.weighted(np.ones(len(runs)))
    slopes = split_gradients(standard.jacobians(runs.points), unweighted)[1]
    # The law of the features is unknown, and that of a normal is close enough for a basis.
    recurrences = Recurrences.hermite(len(mean))
    return standard, replace(
        task,
        runs=replace(runs, points=standard.values(runs.points), gradients=slopes),
        recurrences=recurrences,
        input_names=tuple(f"Z{feature}" for feature in range(len(mean))),
    )
