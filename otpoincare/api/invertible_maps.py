"""The whole network behind level-set and flow features, and its inverse."""

from collections.abc import Callable

import openturns as ot

from otpoincare.api.functions import as_function
from otpoincare.core.maps import Composition, SmoothMap
from otpoincare.features.networks.network import CouplingNetwork, InverseNetwork
from otpoincare.features.physical_inputs import PhysicalInputs
from otpoincare.selection.study import Reduction


class InvertibleMaps:
    """The accessors that results have for :class:`FlowFeatures` and :class:`LevelSetFeatures`."""

    _reduction: Reduction
    _function_of_inputs: Callable[[SmoothMap, tuple[str, ...]], ot.Function]

    def getInvertibleMap(self) -> ot.Function:
        """Return ψ, from the d physical inputs to d coordinates, with its exact gradient.

        The first m coordinates are the features. The others, named W0, W1 and so on, locate a
        point within its level set. An augmented flow has as many more as it has augmented inputs.
        """
        network = self._network()
        whole = Composition(network, self._reduction.coordinates)
        return self._function_of_inputs(whole, self._coordinate_names(network))

    def getInverseMap(self) -> ot.Function:
        """Return the inverse of :meth:`getInvertibleMap`, with its exact gradient.

        Its values may leave the support of a bounded input. For an augmented flow it drops the
        augmented inputs, so it undoes ψ but ψ does not undo it.
        """
        network, reduction = self._network(), self._reduction
        return as_function(
            Composition(PhysicalInputs(reduction.coordinates), InverseNetwork(network)),
            self._coordinate_names(network),
            reduction.campaign.input_names,
        )

    def _network(self) -> CouplingNetwork:
        features = self._reduction.features
        if not isinstance(features.map, CouplingNetwork):
            raise ValueError(
                "An invertible map needs FlowFeatures() or LevelSetFeatures() as the feature "
                f"space; these features are: {features.description}."
            )
        return features.map.completed()

    def _coordinate_names(self, network: CouplingNetwork) -> tuple[str, ...]:
        features = self._reduction.feature_names
        return (*features, *(f"W{index}" for index in range(network.count - len(features))))
