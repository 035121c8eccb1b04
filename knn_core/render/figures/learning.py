"""The learning curve: the score against the number of training rows."""

import plotly.graph_objects as go

from knn_core.render.figures.style import build_figure, build_line_trace
from knn_core.render.messages.metrics import format_axis_title
from knn_core.tasks.evaluation.importance import LearningCurve
from knn_core.validation.metrics import Metric


def plot_learning_curve(curve: LearningCurve, metric: Metric) -> go.Figure:
    train_sizes = curve.train_sizes.round()
    trace = build_line_trace(
        train_sizes,
        curve.scores,
        name="",
        mode="lines+markers",
        hovertemplate="%{x:,} rows: %{y:,.4~r}",
    )
    return build_figure(
        [trace],
        x_title="Training rows",
        y_title=format_axis_title(metric),
        xaxis={"type": "log", "tickvals": train_sizes.tolist(), "tickformat": ",d"},
    )
