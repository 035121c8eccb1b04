"""One row's prediction as a function of one feature, with the observed target means."""

import numpy as np
import plotly.graph_objects as go

from knn_core.render.figures.style import (
    GREY,
    build_category_ticks,
    build_figure,
    build_line_trace,
    build_marker_trace,
)
from knn_core.tasks.prediction.response import ResponseCurve


def plot_response_curve(
    curve: ResponseCurve, y_title: str, color: str, is_probability: bool
) -> go.Figure:
    axis = curve.axis
    mean_marker = {
        "color": GREY,
        "opacity": 0.55,
        "size": (5 + 14 * np.sqrt(curve.row_counts / curve.row_counts.max().clip(1))).tolist(),
    }
    mean_trace = build_marker_trace(
        axis.positions,
        curve.target_means,
        name="The data's average",
        marker=mean_marker,
        text=curve.row_counts.tolist(),
        hovertemplate="%{y:,.3~r} over %{text:,} rows<extra></extra>",
    )
    prediction_trace = build_line_trace(
        axis.positions,
        curve.predictions,
        name="This row",
        color=color,
        mode="lines" if axis.labels is None and len(axis.positions) > 1 else "markers",
        marker={"color": color, "size": 13, "symbol": "diamond"},
    )
    return build_figure(
        [mean_trace, prediction_trace],
        x_title=axis.name,
        y_title=y_title,
        xaxis={} if axis.labels is None else build_category_ticks(axis.labels),
        yaxis={"tickformat": ".0%", "range": [-0.05, 1.05]} if is_probability else {},
        height=290,
    )
