"""Horizontal bar charts of named values, such as permutation importances."""

from collections.abc import Callable, Mapping
from functools import partial

import plotly.graph_objects as go

from knn_core.render.figures.style import BLUE, build_category_ticks, build_figure
from knn_core.render.messages.metrics import format_metric, format_score
from knn_core.validation.metrics import Metric

_MAX_BAR_COUNT = 20


def plot_bars(
    values: Mapping[str, float], title: str, format_value: Callable[[float], str]
) -> go.Figure:
    """Plot the `_MAX_BAR_COUNT` largest `values` in descending order."""
    names = sorted(values, key=lambda name: -values[name])[:_MAX_BAR_COUNT]
    bar_values = [values[name] for name in names]
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": bar_values,
        "y": list(range(len(names))),
        "text": [format_value(value) for value in bar_values],
        "textposition": "auto",
        "textangle": 0,
        "constraintext": "none",
        "marker": {"color": BLUE},
        "hoverinfo": "skip",
    }
    if len(names) < len(values):
        title += f" (top {_MAX_BAR_COUNT} of {len(values)})"
    x_min = min(0, *bar_values)
    x_max = max(0, *bar_values)
    label_padding = 0.18 * (x_max - x_min) or 1  # Plotly draws a short bar's label outside it.
    if x_min < 0:
        x_min -= label_padding
    return build_figure(
        [trace],
        x_title=title,
        yaxis=build_category_ticks(names) | {"autorange": "reversed"},
        xaxis={"showticklabels": False, "range": [x_min, max(x_max, label_padding)]},
        height=80 + 26 * len(names),
    )


def plot_importance(importances: Mapping[str, float], metric: Metric) -> go.Figure:
    """Plot permutation `importances`, all formatted to the precision of the largest."""
    format_value = partial(format_score, metric, reference=max(map(abs, importances.values())))
    return plot_bars(importances, f"{format_metric(metric)} lost when shuffled", format_value)
