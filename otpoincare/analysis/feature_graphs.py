"""Graphs of a reduction: its spectrum, its error against m, and the level sets of its features."""

import numpy as np
import openturns as ot

from otpoincare.analysis import drawables as draw
from otpoincare.analysis.labels import graph_label
from otpoincare.core.arrays import Array
from otpoincare.selection.study import Reduction

#: Anything smaller, beside the largest, is round-off and is drawn here.
_FLOOR = 1e-16
_GRID_POINTS = 80


def spectrum_graph(table: Array, level: float) -> ot.GridLayout:
    """From the rows of `Spectrum.table`."""
    m, legend = table[:, 0], f"{100 * level:g}% bootstrap interval"
    eigenvalues, lower, upper = np.maximum(table[:, 1:4], _FLOOR * table[0, 1] or _FLOOR).T
    marks = [
        *draw.bars(m, lower, upper, legend),
        draw.cloud(m, eigenvalues, draw.BLUE, "", "fcircle"),
    ]
    left = draw.graph("Spectrum of the gradients", "m", "eigenvalue", marks, "best")
    left.setLogScale(ot.GraphImplementation.LOGY)
    distances, lower, upper = table[:, 4:].T
    marks = [*draw.bars(m, lower, upper, ""), draw.cloud(m, distances, draw.BLUE, "", "fcircle")]
    right = draw.graph("Distance to resampled subspaces", "m", "sine of the angle", marks)
    _frame(left, m, table[:, 1:4].clip(eigenvalues.min()).min() / 3, eigenvalues[0] * 5)
    _frame(right, m, -0.04, 1.04)
    return draw.layout([[left, right]])


def dimension_graph(table: Array, chosen: int, error: float, legend: str) -> ot.Graph:
    """From the rows of `errors_by_dimension`, with a dot for the result itself."""
    m, (losses, errors) = table[:, 0], np.maximum(table[:, 1:], _FLOOR).T
    own = np.maximum([error], _FLOOR)
    # With all the inputs the loss is zero, which would flatten the rest of the curve.
    is_shown, was_tried = losses > _FLOOR, np.isfinite(errors)
    marks = []
    if is_shown.any():
        line = m[is_shown], losses[is_shown], draw.GREY
        marks += [draw.curve(*line, "√loss of linear features"), draw.cloud(*line)]
    if was_tried.any():
        tried = m[was_tried], errors[was_tried], draw.BLUE
        marks.append(draw.cloud(*tried, "error of the best candidate", "square"))
    marks.append(draw.cloud(np.array([chosen]), own, draw.ORANGE, legend, "fcircle"))
    graph = draw.graph("Error against the number of features", "m", "relative error", marks, "best")
    graph.setLogScale(ot.GraphImplementation.LOGY)
    heights = np.concatenate([losses[is_shown], errors[was_tried], own])
    _frame(graph, m, heights.min() / 3, max(heights.max(), 1.0) * 2)
    return graph


def level_set_graph(reduction: Reduction, feature: int, inputs: list[int]) -> ot.Graph:
    """One feature over two inputs, or against the only one, with the others at their medians.

    A categorical input has no axis and no median: it gets a curve for each level if it is shown,
    and otherwise its likeliest level.
    """
    points, names = reduction.campaign.runs.points, reduction.campaign.input_names
    indicators = {one.category.index: one for one in reduction.coordinates.indicators}
    centre = np.median(points, axis=0)
    centre[list(indicators)] = [one.codes[-1] for one in indicators.values()]
    if not indicators.keys().isdisjoint(inputs):
        return _curves_by_level(reduction, feature, inputs, centre)
    title, labels = reduction.feature_names[feature], [graph_label(names[i]) for i in inputs]
    axes = [draw.span(points[:, index], _GRID_POINTS) for index in inputs]
    if len(inputs) == 1:
        values = reduction.feature_map.values(axes[0][:, None])[:, feature]
        return draw.graph(title, labels[0], title, [draw.curve(axes[0], values, draw.BLUE)])
    x, y = axes
    grid = draw.plane(centre, (inputs[0], inputs[1]), x, y)
    values = reduction.feature_map.values(grid)[:, feature]
    title = f"Level sets of {title}" + ", other inputs at their medians" * (len(names) > 2)
    mark = draw.contour(x, y, values, draw.round_levels(values, 16))
    mark.setExtend("neither")
    return draw.graph(title, labels[0], labels[1], [mark])


def _curves_by_level(
    reduction: Reduction, feature: int, inputs: list[int], centre: Array
) -> ot.Graph:
    """The feature against one input, at each level of the other. One at least is categorical."""
    campaign, title = reduction.campaign, reduction.feature_names[feature]
    names, categories = campaign.input_names, {one.index: one for one in campaign.categories}
    along, *others = sorted(inputs, key=categories.__contains__)
    has_levels = along in categories
    column = campaign.runs.points[:, along]
    x = categories[along].codes if has_levels else draw.span(column, _GRID_POINTS)
    points = np.tile(centre, (len(x), 1))
    points[:, along] = x
    series = [
        (code, f"{graph_label(names[index])} = {graph_label(text)}")
        for index in others
        for code, text in zip(categories[index].codes, categories[index].texts, strict=True)
    ] or [(0.0, "")]
    marks, colours = [], ot.Drawable.BuildDefaultPalette(len(series))
    for (code, legend), colour in zip(series, colours, strict=True):
        points[:, others] = code
        values = reduction.feature_map.values(points)[:, feature]
        marks.append((draw.cloud if has_levels else draw.curve)(x, values, colour, legend))
    return draw.graph(title, graph_label(names[along]), title, marks, "best" if others else "")


def _frame(graph: ot.Graph, m: Array, bottom: float, top: float) -> None:
    margin = max(0.5, 0.03 * m[-1], 2 - m[-1])
    graph.setBoundingBox(ot.Interval([1 - margin, float(bottom)], [m[-1] + margin, float(top)]))
    graph.setIntegerXTick(True)
    graph.setGrid(True)
