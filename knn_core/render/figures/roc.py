"""One-vs-rest ROC curves."""

from typing import Any

import plotly.graph_objects as go

from knn_core.render.figures.style import (
    GREY,
    build_figure,
    build_line_trace,
    escape_plotly_text,
    get_class_color,
)
from knn_core.tasks.evaluation.classes import RocCurve


def plot_roc_curves(curves: list[RocCurve], classes: tuple[Any, ...]) -> go.Figure:
    diagonal_trace = build_line_trace(
        [0, 1], [0, 1], "Random", color=GREY, dash="dash", showlegend=False, hoverinfo="skip"
    )
    class_traces = [
        build_line_trace(
            curve.false_positive_rates,
            curve.true_positive_rates,
            name=f"{escape_plotly_text(classes[curve.class_index])} (AUC {curve.area:.3f})",
            color=get_class_color(curve.class_index),
        )
        for curve in curves
    ]
    percent_axis = {"tickformat": ".0%"}
    return build_figure(
        [diagonal_trace, *class_traces],
        x_title="False positive rate",
        y_title="True positive rate",
        xaxis=percent_axis,
        yaxis=percent_axis,
        showlegend=True,
    )
