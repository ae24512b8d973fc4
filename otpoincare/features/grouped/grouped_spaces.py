"""Features that respect a known structure of the inputs."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from otpoincare.features.grouped.group_maps import Branch, shared_out, side_by_side
from otpoincare.features.grouped.group_starts import grouped_starts
from otpoincare.features.grouped.groups import (
    Group,
    columns,
    frozen_members,
    is_nested,
    other_columns,
    resolved,
    subgroups,
    with_coordinates,
)
from otpoincare.features.linear import LinearFeatures
from otpoincare.features.polynomial.adaptive import AdaptivePolynomialFeatures
from otpoincare.features.polynomial.polynomial_space import PolynomialFeatures
from otpoincare.features.space import Features, FeatureSpace, FeatureTask, JointStart
from otpoincare.features.user_features import BasisFeatures

#: The spaces whose maps of separate groups can be written on one basis, and so refined jointly.
_POLYNOMIAL_SPACES = (LinearFeatures, PolynomialFeatures, AdaptivePolynomialFeatures)


class StructuredFeatures(FeatureSpace):
    """A partition of the inputs, with a map from `space` for each part."""

    space: FeatureSpace

    @abstractmethod
    def _partition(self, input_names: tuple[str, ...]) -> tuple[Group, ...]: ...

    @abstractmethod
    def _describe(self, branches: list[Branch]) -> str: ...

    def dimensions(self, input_names: tuple[str, ...]) -> range:
        groups = self._partition(input_names)
        self._check_groups(groups, input_names)
        return range(len(groups), len(input_names) + 1)

    def refinements(self) -> tuple[str, ...]:
        is_joint = isinstance(self.space, _POLYNOMIAL_SPACES) and not self._is_tree()
        return tuple(name for name in self.space.refinements() if name != "Joint" or is_joint)

    def fit(self, task: FeatureTask) -> Features:
        branches = self._branches(task)
        eigenvalues = np.concatenate([branch.features.eigenvalues for branch in branches])
        return Features(side_by_side(branches), eigenvalues, self._describe(branches))

    def joint_starts(self, task: FeatureTask) -> list[JointStart]:
        branches = self._branches(replace(task, refine=True))
        return grouped_starts(branches, self._describe(branches))

    def _is_tree(self) -> bool:
        return False

    def _branches(self, task: FeatureTask) -> list[Branch]:
        groups = self._partition(task.input_names)
        return shared_out([Branch(self.space, task, group) for group in groups], task.dimension)

    def _check_groups(self, groups: tuple[Group, ...], names: tuple[str, ...]) -> None:
        """Let the inner space refuse the groups that it cannot serve."""
        for group in groups:
            if subgroups(group):
                self._check_groups(subgroups(group), names)
            elif len(group) > 1:
                self.space.dimensions(tuple(names[column] for column in columns(group)))

    def _check_space(self) -> None:
        space = self.space
        if not isinstance(space, FeatureSpace) or isinstance(
            space, StructuredFeatures | BasisFeatures
        ):
            raise TypeError(
                "space must be a feature space that suits any group of inputs, such as "
                f"PolynomialFeatures() or FourierFeatures(); got {type(space).__name__}."
            )


@dataclass(frozen=True)
class GroupedFeatures(StructuredFeatures):
    """One small map for each group of inputs: u ≈ f(g₁(x₁), g₂(x₂), ...).

    The feature dimension m counts the features of all groups, in the order of the groups. Each
    has one, and each further one goes to the group whose loss is then the largest.

    Parameters
    ----------
    groups : sequence of sequence of str or int
        The inputs of each group, by name or index. Those in no group form one last group. A group
        may be a list of groups: its map then acts on their features, and the whole is a tree.
    space : feature space, optional
        The class of each small map. The ``"Joint"`` refinement needs a linear or polynomial
        class, and groups that are not nested.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b", "c", "d"], ["sin(a * b) * (c + d^2)"])
    >>> law = ot.JointDistribution([ot.Uniform()] * 4)
    >>> algo = otp.PoincareAlgorithm.FromModel(model, law, 40)
    >>> algo.setFeatureSpace(otp.GroupedFeatures([["a", "b"], ["c", "d"]]))
    >>> algo.run()
    >>> algo.getResult().getFeatureDimension()
    2
    """

    groups: Any
    space: FeatureSpace = field(default_factory=AdaptivePolynomialFeatures)

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", frozen_members(self.groups, "groups"))
        if not is_nested(self.groups):
            raise TypeError(
                "groups must be a list of lists of inputs, such as [['a', 'b'], ['c', 'd']]; "
                f"got the single list {list(self.groups)}."
            )
        self._check_space()

    def on_coordinates(self, input_names: tuple[str, ...], owners: list[int]) -> Self:
        groups = resolved(self.groups, input_names, "groups")
        return replace(self, groups=with_coordinates(groups, owners))

    def _partition(self, input_names: tuple[str, ...]) -> tuple[Group, ...]:
        groups = resolved(self.groups, input_names, "groups")
        others = other_columns(groups, len(input_names))
        return (*groups, others) if others else groups

    def _is_tree(self) -> bool:
        return any(map(is_nested, self.groups))

    def _describe(self, branches: list[Branch]) -> str:
        counts = " + ".join(str(branch.count) for branch in branches)
        return f"{'tree' if self._is_tree() else 'grouped'}, {counts} features"


@dataclass(frozen=True)
class CollectiveFeatures(StructuredFeatures):
    """One map g for a whole family of functions: u(x, y) ≈ f(g(x), y).

    The feature dimension m counts all the inputs of f: the features of x come first, and then the
    parameters y, each in its standard coordinate.

    Parameters
    ----------
    parameters : sequence of str or int
        The inputs y, by name or index.
    space : feature space, optional
        The class of g. The ``"Joint"`` refinement needs a linear or polynomial class.

    Examples
    --------
    >>> import openturns as ot
    >>> import otpoincare as otp
    >>> model = ot.SymbolicFunction(["a", "b", "c", "t"], ["sin(t * (a * b + c)) + t"])
    >>> law = ot.JointDistribution([ot.Uniform()] * 4)
    >>> algo = otp.PoincareAlgorithm.FromModel(model, law, 40)
    >>> algo.setFeatureSpace(otp.CollectiveFeatures(["t"]))
    >>> algo.run()
    >>> algo.getResult().getFeatureDimension()
    2
    """

    parameters: Any
    space: FeatureSpace = field(default_factory=AdaptivePolynomialFeatures)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", frozen_members(self.parameters, "parameters"))
        if is_nested(self.parameters):
            raise TypeError(
                f"parameters must be a flat list of names or indices, got {self.parameters}."
            )
        self._check_space()

    def on_coordinates(self, input_names: tuple[str, ...], owners: list[int]) -> Self:
        kept = resolved(self.parameters, input_names, "parameters")
        return replace(self, parameters=columns(with_coordinates(kept, owners)))

    def _partition(self, input_names: tuple[str, ...]) -> tuple[Group, ...]:
        kept = resolved(self.parameters, input_names, "parameters")
        reduced = other_columns(kept, len(input_names))
        if not reduced:
            raise ValueError(
                f"parameters must leave at least one input to reduce, got all {len(kept)} inputs."
            )
        return (reduced, *kept)

    def _describe(self, branches: list[Branch]) -> str:
        kept = ", ".join(branch.task.input_names[0] for branch in branches[1:])
        return f"collective, with {kept} kept"
