"""Features from gradients alone, where some coordinates have no derivative in any run.

Without values, nothing shows how the model depends on those. So each stays a feature of its own.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from otpoincare.core.maps import AffineMap, SideBySide
from otpoincare.core.runs import Runs
from otpoincare.data.names import listing
from otpoincare.features.grouped.grouped_spaces import CollectiveFeatures
from otpoincare.features.grouped.groups import columns, resolved
from otpoincare.features.space import Features
from otpoincare.models.training import Context
from otpoincare.selection.candidates import Settings
from otpoincare.selection.feature_selection import select_features


def features_with_kept_coordinates(
    runs: Runs, settings: Settings, context: Context, progress: Callable[[float], None]
) -> Features:
    """The features of the known derivatives, then the coordinates that have none."""
    is_blind, names = ~runs.is_known.any(axis=(0, 1)), context.input_names
    if is_blind.all():
        raise ValueError(
            "gradientSample has no derivative but in discrete inputs, where it means nothing. "
            "Fit the values with PoincareAlgorithm."
        )
    if not is_blind.any():
        return select_features(runs, settings, context, progress)
    # Zeros make the other features independent of these coordinates.
    runs = Runs.build(
        runs.points, runs.values, np.where(is_blind, 0.0, runs.marked_gradients), runs.weights
    )
    is_kept = is_blind & (context.coordinates.factors > 0)
    if isinstance(settings.space, CollectiveFeatures):
        is_kept[columns(resolved(settings.space.parameters, names, "parameters"))] = False
    count, kept = int(is_kept.sum()), listing([names[i] for i in np.flatnonzero(is_kept)])
    if settings.dimension:
        if settings.dimension <= count:
            raise ValueError(
                f"The feature dimension must be more than {count}, got {settings.dimension}: with "
                f"no derivative and no values, each of {kept} stays a feature."
            )
        settings = replace(settings, dimension=settings.dimension - count)
        settings.check(names)
    features = select_features(runs, settings, context, progress)
    if not count:
        return features
    picks = AffineMap(np.eye(len(is_kept))[is_kept], np.zeros(count))
    description = f"{features.description}, with {kept} kept"
    return replace(features, map=SideBySide((features.map, picks)), description=description)
