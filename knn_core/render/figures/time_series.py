"""Actual and predicted means over the test period."""

import pandas as pd
import plotly.graph_objects as go

from knn_core.render.figures.style import BLUE, GREY, build_figure, build_line_trace

_MAX_MARKER_COUNT = 12


def plot_time_series(means: pd.DataFrame, target_title: str, class_label: str | None) -> go.Figure:
    """Plot `means` by timestamp. With a `class_label`, they are the fractions of that class."""
    timestamps = means.index.to_numpy()
    mode = "lines" if len(means) > _MAX_MARKER_COUNT else "lines+markers"
    traces = [
        build_line_trace(timestamps, means[name].to_numpy(), name.capitalize(), color, mode=mode)
        for name, color in (("actual", GREY), ("predicted", BLUE))
    ]
    return build_figure(
        traces,
        x_title="The test period",
        y_title=f"Proportion of {class_label}" if class_label else target_title,
        yaxis={"tickformat": ".0%"} if class_label else {},
    )
