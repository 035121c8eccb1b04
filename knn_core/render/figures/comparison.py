"""The test score and its confidence interval, with the cross-validation and baseline scores."""

import plotly.graph_objects as go

from knn_core.render.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    build_category_ticks,
    build_figure,
    build_marker_trace,
)
from knn_core.render.messages.metrics import format_axis_title, format_score
from knn_core.tasks.evaluation.baselines import BaselineResult
from knn_core.tasks.evaluation.evaluation import Evaluation


def plot_comparison(evaluation: Evaluation, baselines: dict[str, BaselineResult]) -> go.Figure:
    metric = evaluation.metric
    rows = [
        ("k-NN, test rows", evaluation.score, BLUE),
        ("k-NN, cross-validated", evaluation.cv_score, BLUE),
    ]
    if evaluation.latest_period_score is not None:
        rows.append(("k-NN, latest dates", evaluation.latest_period_score, BLUE))
    rows += [(name, baseline.score, ORANGE) for name, baseline in baselines.items()]
    rows.append(("Baseline", evaluation.baseline, GREY))
    names, scores, colors = map(list, zip(*rows, strict=True))
    interval_trace = {
        "type": "scatter",
        "mode": "lines",
        "x": list(evaluation.interval),
        "y": [0, 0],
        "line": {"color": BLUE, "width": 8},
        "opacity": 0.35,
        "hoverinfo": "skip",
    }
    score_trace = build_marker_trace(
        scores,
        list(range(len(rows))),
        name="",
        marker={"color": colors, "size": 12},
        hoverinfo="skip",
        mode="markers+text",
        text=[format_score(metric, score) for score in scores],
        textposition="top center",
        cliponaxis=False,
    )
    return build_figure(
        [interval_trace, score_trace],
        x_title=format_axis_title(metric),
        yaxis=build_category_ticks(names) | {"range": [len(rows) - 0.5, -0.8]},
        showlegend=False,
    )
