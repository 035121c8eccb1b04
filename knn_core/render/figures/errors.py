"""Regression diagnostics on the test set: predicted against actual values, and residuals."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from knn_core.render.figures.style import (
    BLUE,
    GREY,
    build_figure,
    build_line_trace,
    build_marker_trace,
)

_MAX_SCATTER_POINTS = 3_000
_COARSE_BIN_COUNT = 30
_FINE_BIN_COUNT = 60


def plot_predicted_vs_actual(
    y_true: Any, y_pred: Any, target_title: str, is_binned: bool = False
) -> go.Figure:
    """If `is_binned`, plot a 2D histogram, so that the figure discloses no individual row."""
    data_trace = _build_scatter_or_histogram(y_true, y_pred, is_binned)
    if is_binned:  # Use bin centers, because the minimum and maximum are values of individual rows.
        endpoints = [data_trace["x"][0], data_trace["x"][-1]]
    else:
        endpoints = [min(y_true.min(), y_pred.min()), max(y_true.max(), y_pred.max())]
    diagonal_trace = build_line_trace(
        endpoints, endpoints, "Perfect", color=GREY, dash="dash", hoverinfo="skip"
    )
    return build_figure(
        [data_trace, diagonal_trace],
        x_title=f"Actual {target_title}",
        y_title=f"Predicted {target_title}",
        showlegend=False,
    )


def plot_residuals(
    y_true: Any, y_pred: Any, target_title: str, is_binned: bool = False
) -> go.Figure:
    """If `is_binned`, plot a 2D histogram, so that the figure discloses no individual row."""
    return build_figure(
        [_build_scatter_or_histogram(y_pred, y_true - y_pred, is_binned)],
        x_title=f"Predicted {target_title}",
        y_title="Actual minus predicted",
        yaxis={"zeroline": True, "zerolinecolor": GREY},
        showlegend=False,
    )


def _build_scatter_or_histogram(x: Any, y: Any, is_binned: bool) -> dict[str, Any]:
    """Return a 2D histogram if `is_binned` or above `_MAX_SCATTER_POINTS`, else a scatter trace."""
    if not is_binned and len(x) <= _MAX_SCATTER_POINTS:
        marker = {"color": BLUE, "size": 6, "opacity": 0.65}
        return build_marker_trace(x, y, "", marker, hovertemplate="%{x:,.4~r}, %{y:,.4~r}")
    bin_count = _COARSE_BIN_COUNT if is_binned else _FINE_BIN_COUNT
    bin_counts, x_edges, y_edges = np.histogram2d(x, y, bin_count)
    return {
        "type": "heatmap",
        "hovertemplate": "%{z} rows<extra></extra>",
        "hoverongaps": False,
        "x": (x_edges[1:] + x_edges[:-1]) / 2,
        "y": (y_edges[1:] + y_edges[:-1]) / 2,
        "z": np.where(bin_counts > 0, bin_counts, np.nan).T,
        "colorscale": [[0, "rgba(0,114,178,0.25)"], [0.2, "rgba(0,114,178,0.7)"], [1, BLUE]],
        "showscale": False,
    }
