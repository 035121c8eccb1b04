"""The cumulative gain curve: true positives or profit against the number of targeted rows."""

from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go

from knn_core.render.figures.style import (
    GREY,
    ORANGE,
    build_figure,
    build_line_trace,
    build_marker_trace,
)

if TYPE_CHECKING:
    from knn_core.tasks.prediction.targeting import TargetingPlan

_MAX_POINT_COUNT = 400


def plot_gain_curve(plan: TargetingPlan) -> go.Figure:
    gains = plan.curve
    row_counts = np.unique(np.linspace(0, len(plan.rows), _MAX_POINT_COUNT).astype(int))
    marker = {"color": ORANGE, "size": 13}
    traces = [
        build_line_trace([0, row_counts[-1]], [0, gains[-1]], "At random", color=GREY, dash="dash"),
        build_line_trace(row_counts, gains[row_counts], "The most promising first"),
        build_marker_trace([plan.size], [gains[plan.size]], "Your list", marker),
    ]
    y_title = "Catches" if plan.profits is None else "Profit"
    return build_figure(traces, x_title="Rows acted on", y_title=y_title, height=260)
