"""The score against the number of features, added in descending order of learned weight."""

import plotly.graph_objects as go

from knn_core.render.figures.style import (
    build_category_ticks,
    build_figure,
    build_line_trace,
    escape_plotly_text,
)
from knn_core.render.messages.metrics import format_axis_title, format_score
from knn_core.tasks.evaluation.importance import FeatureCurve
from knn_core.validation.metrics import Metric


def plot_feature_curve(curve: FeatureCurve, metric: Metric) -> go.Figure:
    hover_texts = [
        f"{escape_plotly_text(feature)}: {format_score(metric, score)}"
        for feature, score in zip(curve.added_features, curve.scores, strict=True)
    ]
    trace = build_line_trace(
        list(range(len(hover_texts))),
        curve.scores,
        name="",
        mode="lines+markers",
        text=hover_texts,
        hoverinfo="text",
    )
    return build_figure(
        [trace],
        x_title="Features in use, strongest first",
        y_title=format_axis_title(metric),
        xaxis=build_category_ticks(curve.feature_counts),
    )
