"""The confusion matrix of a classification."""

from typing import Any

import plotly.graph_objects as go
from sklearn.metrics import confusion_matrix

from knn_core.render.figures.style import build_category_ticks, build_figure
from knn_core.tasks.evaluation.classes import find_common_classes


def plot_confusion_matrix(y_true: Any, y_pred: Any, classes: tuple[Any, ...]) -> go.Figure:
    """Plot the counts, with colors normalized per actual class so that rare classes are visible."""
    class_indices = find_common_classes(y_true, len(classes))
    confusion_counts = confusion_matrix(y_true, y_pred, labels=class_indices)
    ticks = build_category_ticks([classes[class_index] for class_index in class_indices])
    trace = {
        "type": "heatmap",
        "z": confusion_counts / confusion_counts.sum(axis=1, keepdims=True).clip(1),
        "text": confusion_counts.tolist(),
        "texttemplate": "%{text:,}",
        "colorscale": [[0, "#EAF3F9"], [1, "#56B4E9"]],
        "textfont": {"color": "#1A1A1A", "size": 13},
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hovertemplate": "%{z:.0%} of this actual class<extra></extra>",
    }
    y_title = "Actual"
    if len(class_indices) != len(classes):
        y_title += f" ({len(class_indices)} most frequent classes)"
    return build_figure(
        [trace],
        x_title="Predicted",
        y_title=y_title,
        xaxis=ticks | {"showgrid": False},
        yaxis=ticks | {"autorange": "reversed", "showgrid": False},
    )
