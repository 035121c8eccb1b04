"""The cross-validation score against k."""

import plotly.graph_objects as go

from knn_core.render.figures.style import (
    BLUE,
    GREY,
    build_figure,
    build_line_trace,
    build_marker_trace,
)
from knn_core.render.messages.metrics import format_axis_title
from knn_core.tasks.sweep.curves import KCurve

_K_TICKS = (1, 2, 3, 5, 10, 20, 30, 50, 100, 300, 1000)
_HOVER_TEMPLATE = "k = %{x}: %{y:,.4~r}"


def plot_k_curve(curve: KCurve, k: int) -> go.Figure:
    """Plot `curve` with a marker at the selected `k`."""
    k_values = list(curve.k_values)
    max_k = k_values[-1]
    traces = [
        build_line_trace(k_values, curve.scores, "Cross-validated", hovertemplate=_HOVER_TEMPLATE)
    ]
    # A baseline far outside the range of the scores would compress the curve on the y axis.
    score_range = curve.scores.max() - curve.scores.min()
    if abs(curve.baseline - curve.scores).min() <= 2 * score_range:
        traces.append(
            build_line_trace([1, max_k], [curve.baseline] * 2, "Baseline", color=GREY, dash="dash")
        )
    selected_k_trace = build_marker_trace(
        [k],
        [curve.get_score(k)],
        name="Your k",
        marker={"color": BLUE, "size": 13, "line": {"color": "white", "width": 2}},
        showlegend=False,
        hovertemplate=_HOVER_TEMPLATE,
    )
    return build_figure(
        [*traces, selected_k_trace],
        x_title="Neighbours (k)",
        y_title=format_axis_title(curve.metric),
        xaxis={"type": "log", "tickvals": [tick for tick in _K_TICKS if tick <= max_k]},
    )
