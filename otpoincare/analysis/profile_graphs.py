"""Graphs of one output of a metamodel: its profile, and its held-out predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import openturns as ot

from otpoincare.analysis import drawables as draw
from otpoincare.analysis.labels import graph_label
from otpoincare.core.arrays import Array
from otpoincare.core.runs import Runs, weighted_moments
from otpoincare.selection.study import Study

_CURVE_POINTS, _GRID_POINTS = 300, 50


def validation_graph(study: Study, output: int) -> ot.GridLayout:
    """Held-out predictions against observed values, then their errors, which show more."""
    validation, campaign = study.validation, study.reduction.campaign
    shown = slice(None, None, 1 + len(validation.rows) // draw.MAX_MARKS)
    observed = campaign.runs.values[validation.rows[shown], output]
    ends, x_title = draw.span(observed, 2), f"observed {graph_label(campaign.output_names[output])}"
    predicted = draw.cloud(observed, validation.predictions[shown, output], draw.BLUE)
    errors = draw.cloud(observed, validation.predictions[shown, output] - observed, draw.BLUE)
    title = f"Held-out runs: relative error {validation.errors[output]:.2g}"
    left = draw.graph(title, x_title, "predicted", [draw.curve(ends, ends, draw.GREY), predicted])
    zero = draw.curve(ends, 0 * ends, draw.GREY)
    right = draw.graph("Errors", x_title, "predicted − observed", [zero, errors])
    return draw.layout([[left, right]])


def profile_graph(study: Study, reduced: Study | None, output: int, level: float) -> ot.GridLayout:
    """For one feature, u against Z. For more, maps and cuts of the two that matter most.

    A last row shows the `reduced` study, if there is one.
    """
    rows, dimension = _ProfilePanels(study, output, level).rows(), study.reduction.dimension
    if reduced:
        cuts = _ProfilePanels(reduced, output, level).rows()[-1]
        error, small = reduced.validation.errors[output], reduced.reduction.dimension
        cuts[0].setTitle(f"Best model with m = {small}: error {error:.2g}")
        rows.append([*cuts, validation_graph(reduced, output).getGraph(0, 0)][:2])
    grid = draw.layout(rows)
    if dimension > 2:
        grid.setTitle(f"The two leading features of {dimension}")
    return grid


@dataclass(frozen=True)
class _ProfilePanels:
    study: Study
    output: int
    level: float

    def rows(self) -> list[list[ot.Graph]]:
        if self._features.shape[1] == 1:
            return [[self._cut(0)]]
        slopes = self.study.profile.jacobians(self._features)[:, self.output]
        sizes = (slopes**2).mean(axis=0) * self._features.var(axis=0)
        first, second = sorted(np.argsort(-sizes, kind="stable")[:2].tolist())
        return [self._maps(first, second), [self._cut(first), self._cut(second)]]

    @cached_property
    def _runs(self) -> Runs:
        return self.study.reduction.campaign.runs.thinned(draw.MAX_MARKS)

    @cached_property
    def _features(self) -> Array:
        return self.study.reduction.feature_map.values(self._runs.points)

    @property
    def _name(self) -> str:
        return graph_label(self.study.reduction.campaign.output_names[self.output])

    @property
    def _band_name(self) -> str:
        return f"{100 * self.level:g}% band"

    def _cut(self, feature: int) -> ot.Graph:
        z = draw.span(self._features[:, feature], _CURVE_POINTS)
        centres, lower, upper = self._section([feature], z[:, None])
        is_whole, values = self._features.shape[1] == 1, self._runs.values[:, self.output]
        legend = "runs" if is_whole else "runs, projected"
        marks = [
            draw.band(z, lower, upper, self._band_name),
            draw.curve(z, centres, draw.BLUE, "profile"),
            draw.cloud(self._features[:, feature], values, draw.ORANGE, legend),
        ]
        x_title = self.study.reduction.feature_names[feature]
        title = "Profile" if is_whole else f"Cut along {x_title}"
        return draw.graph(title, x_title, self._name, marks, "best")

    def _maps(self, first: int, second: int) -> list[ot.Graph]:
        shown = self._features[:, [first, second]]
        x, y = (draw.span(column, _GRID_POINTS) for column in shown.T)
        centres, lower, upper = self._section(
            [first, second], draw.plane(np.zeros(2), (0, 1), x, y)
        )
        radii = (upper - lower) / 2
        # Far from the runs both are wild, and would take all the colours.
        panels = {
            self._name: (centres, self._runs.values[:, self.output]),
            f"Half the {self._band_name}": (radii, np.quantile(radii, [0.0, 0.8])),
        }
        names = self.study.reduction.feature_names
        runs = draw.cloud(shown[:, 0], shown[:, 1], draw.ORANGE)
        return [
            draw.graph(
                title,
                names[first],
                names[second],
                [draw.contour(x, y, values, draw.round_levels(scale)), runs],
            )
            for title, (values, scale) in panels.items()
        ]

    def _section(self, shown: list[int], values: Array) -> Array:
        """The profile and its bounds (3, n) at these values of some features.

        The others follow by regression: holding dependent features fixed would leave the runs.
        """
        mean, deviation = weighted_moments(self._features, self._runs.weights)
        scaled = (self._features - mean) / deviation
        slopes = np.linalg.lstsq(scaled[:, shown], scaled)[0]
        points = mean + (values - mean[shown]) / deviation[shown] @ slopes * deviation
        points[:, shown] = values
        curves = self.study.profile.values(points), *self.study.interval(points, self.level)
        return np.stack(curves)[:, :, self.output]
