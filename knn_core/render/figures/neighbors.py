"""The neighbors of one prediction: target value against distance, with marker size by weight."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from knn_core.render.figures.style import (
    BLUE,
    ORANGE,
    build_category_ticks,
    build_figure,
    build_line_trace,
    build_marker_trace,
    get_class_color,
)
from knn_core.tasks.prediction.what_if import WhatIfResult, group_neighbors


def plot_neighbors(result: WhatIfResult) -> go.Figure:
    target = result.model.target
    groups = group_neighbors(result)
    distances = groups["distance"].to_numpy()
    weights = groups["share"].to_numpy()
    targets = groups["adjusted"].to_numpy()
    hover_texts = [
        _format_hover_text(row_index, row_count, weight)
        for row_index, row_count, weight in zip(groups["row"], groups["rows"], weights, strict=True)
    ]
    marker: dict[str, Any] = {
        "size": (5 + 40 * np.sqrt(weights)).tolist(),
        "color": BLUE,
        "opacity": 0.7,
        "line": {"color": "white", "width": 1},
    }
    max_distance = distances.max() or 1
    x_range = [-0.08 * max_distance, 1.08 * max_distance]
    y_values = targets
    y_axis = {}
    traces = []
    shapes = []
    if target.classes:
        class_indices, tick_indices = np.unique(targets, return_inverse=True)
        marker["color"] = [get_class_color(class_index) for class_index in targets]
        class_labels = [target.classes[class_index] for class_index in class_indices]
        y_axis = build_category_ticks(class_labels) | {"range": [-0.6, len(class_labels) - 0.4]}
        y_values = _add_jitter(tick_indices)
    elif result.interval:
        prediction_trace = build_line_trace(
            x_range,
            [result.output[0]] * 2,
            name="Prediction and its interval",
            color=ORANGE,
            hoverinfo="skip",
        )
        traces.append(prediction_trace)
        shapes.append(_build_interval_band(result.interval[0], result.interval[1]))
    neighbor_trace = build_marker_trace(
        distances,
        y_values,
        name="Neighbours, sized by weight",
        marker=marker,
        text=hover_texts,
        hoverinfo="text",
    )
    y_title = result.table.schema.get_title(target.name)
    if result.adjusted_neighbors:
        y_title += ", adjusted"
    return build_figure(
        [*traces, neighbor_trace],
        x_title="Distance from this row",
        y_title=y_title,
        xaxis={"range": x_range, "exponentformat": "none"},
        yaxis=y_axis,
        shapes=shapes,
        showlegend=True,
        height=290,
    )


def _format_hover_text(row_index: int, row_count: int, weight: float) -> str:
    label = f"Row {row_index + 1}" if row_count == 1 else f"{row_count:,} tied rows"
    return f"{label}: {weight:.1%} of the total weight"


def _add_jitter(values: Any) -> Any:
    """Offset `values` by up to ±0.25 in a golden-ratio sequence, to separate tied markers."""
    return values + (np.arange(len(values)) * 0.382 + 0.5) % 1 * 0.5 - 0.25


def _build_interval_band(lower_bound: float, upper_bound: float) -> dict[str, Any]:
    return {
        "type": "rect",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "layer": "below",
        "y0": lower_bound,
        "y1": upper_bound,
        "fillcolor": ORANGE,
        "opacity": 0.12,
        "line": {"width": 0},
    }
