"""A heatmap of a sweep's scores over k and p, with one panel per weighting and scaling."""

import html
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from knn_core.recipe.model_config import WEIGHTS, Scaling
from knn_core.render.figures.style import (
    COLOR_SCALE,
    build_category_ticks,
    build_figure,
    build_marker_trace,
)
from knn_core.render.messages.metrics import format_cell_score, format_metric, format_score
from knn_core.render.messages.summaries import format_scaling, summarize_sweep
from knn_core.render.messages.text import format_p
from knn_core.tasks.sweep.result import SweepResult

# Sizes in pixels.
_PREFERRED_PLOT_HEIGHT = 330
_MARGIN_HEIGHT = 100
_ROW_SPACING = 62
_MIN_CELL_HEIGHT = 14
_MAX_CELL_HEIGHT = 45

_COLUMN_SPACING = 0.03  # Fraction of the plot width.
_MAX_LARGE_TEXT_TICKS = 30
_TITLE_ANNOTATION = {"x": 0, "y": 1, "xanchor": "left", "yanchor": "bottom", "showarrow": False}


def compute_color_range(result: SweepResult) -> tuple[float, float]:
    """Return the scores at the (worst, best) ends of the color scale.

    The range is at most three times the difference between the best score and the 60th percentile,
    so that outliers do not compress the colors of the top-scoring cells.
    """
    scores = result.metric.apply_sign(result.scores)
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return 0.0, 1.0
    best_score = scores.max()
    worst_score = scores.min()
    reference_score = np.quantile(scores, 0.6)
    if reference_score < best_score:
        worst_score = max(worst_score, best_score - 3 * (best_score - reference_score))
    return result.metric.apply_sign(float(worst_score)), result.metric.apply_sign(float(best_score))


def plot_heatmap(
    result: SweepResult,
    selected_cell: int | None = None,
    max_ticks: int = 50,
    large_text: bool = False,
) -> go.Figure:
    """Plot `result`. Each cell's `customdata` is its index in `result.cells`, for click events.

    `selected_cell` is the index of a cell to outline. `large_text` adds spacing for large fonts.
    """
    row_spacing: float = _ROW_SPACING
    column_spacing = _COLUMN_SPACING
    if large_text:
        row_spacing *= 1.4
        column_spacing *= 2
        max_ticks = min(max_ticks, _MAX_LARGE_TEXT_TICKS)

    cells = result.cells.assign(score=result.scores)
    panel_rows = _group_cells_by_panel_row(cells)
    column_count = max(row_cells["weights"].nunique() for row_cells in panel_rows)
    k_values = np.unique(cells["k"])
    tick_step = 1 + len(k_values) * column_count // (max_ticks + 1)
    k_ticks = build_category_ticks(k_values)
    k_ticks |= {key: k_ticks[key][::tick_step] for key in ("tickvals", "ticktext")}

    # Cells have the same height in every panel, so a panel's height depends on its p values.
    cell_row_count = sum(row_cells["p"].nunique() for row_cells in panel_rows)
    total_spacing = row_spacing * (len(panel_rows) - 1)
    preferred_cell_height = (_PREFERRED_PLOT_HEIGHT - total_spacing) / cell_row_count
    cell_height = np.clip(preferred_cell_height, _MIN_CELL_HEIGHT, _MAX_CELL_HEIGHT)
    plot_height = cell_height * cell_row_count + total_spacing

    annotations: list[dict[str, Any]] = []
    traces = []
    axes = {}
    top = 1.0
    for row_cells in panel_rows:
        p_values = np.unique(row_cells["p"])
        p_ticks = build_category_ticks([format_p(p) for p in p_values])
        positioned_cells = row_cells.assign(
            x=np.searchsorted(k_values, row_cells["k"]), y=np.searchsorted(p_values, row_cells["p"])
        )
        bottom = max(0, top - cell_height * len(p_values) / plot_height)
        weightings = [name for name in WEIGHTS if name in set(row_cells["weights"])]
        for column_index, weighting in enumerate(weightings):
            # Plotly's axis IDs are "x", "x2", "x3" and so on.
            axis_suffix = str(len(annotations) + 1) if annotations else ""
            x_axis_id = f"x{axis_suffix}"
            y_axis_id = f"y{axis_suffix}"
            panel_cells = positioned_cells[positioned_cells["weights"] == weighting]
            panel_shape = (len(p_values), len(k_values))
            for trace in _build_panel_traces(result, panel_cells, panel_shape, selected_cell):
                traces.append(trace | {"xaxis": x_axis_id, "yaxis": y_axis_id})
            left = column_index / column_count
            right = (column_index + 1) / column_count - column_spacing
            axes[f"xaxis{axis_suffix}"] = k_ticks | _build_panel_axis(
                cell_count=len(k_values),
                domain=[left, right],
                anchor=y_axis_id,
                title="Neighbours (k)" if row_cells is panel_rows[-1] else "",
            )
            axes[f"yaxis{axis_suffix}"] = p_ticks | _build_panel_axis(
                cell_count=len(p_values),
                domain=[bottom, top],
                anchor=x_axis_id,
                title="p" if column_index == 0 else "",
            )
            annotations.append(_build_panel_title(panel_cells, x_axis_id, y_axis_id))
        top = bottom - row_spacing / plot_height
    return build_figure(
        traces,
        coloraxis=_build_color_axis(result),
        annotations=annotations,
        showlegend=False,
        height=int(plot_height) + _MARGIN_HEIGHT,
        hovermode="closest",
        hoverdistance=-1,
        dragmode=False,
        **axes,
    )


def render_heatmap_html(result: SweepResult) -> str:
    figure_html = plot_heatmap(result).to_html(full_html=False, config={"displayModeBar": False})
    return f"<p>{html.escape(summarize_sweep(result))}</p>{figure_html}"


def _group_cells_by_panel_row(cells: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the `cells` of each combination of scaling and adjustment that the sweep has."""
    groups = [
        cells[(cells["scaling"] == scaling) & (cells["adjust"] == adjust)]
        for scaling in Scaling
        for adjust in (False, True)
    ]
    return [group for group in groups if len(group)]


def _build_panel_title(panel_cells: pd.DataFrame, x_axis_id: str, y_axis_id: str) -> dict[str, Any]:
    first_cell = panel_cells.iloc[0]
    scaling_label = format_scaling(first_cell["scaling"]).capitalize()
    text = f"<b>{scaling_label}</b> · {first_cell['weights']} weights"
    if first_cell["adjust"]:
        text += " · adjusted"
    return _TITLE_ANNOTATION | {
        "text": text,
        "xref": f"{x_axis_id} domain",
        "yref": f"{y_axis_id} domain",
    }


def _build_panel_axis(
    cell_count: int, domain: list[float], anchor: str, title: str
) -> dict[str, Any]:
    return {
        "showgrid": False,
        "zeroline": False,
        "fixedrange": True,
        "tickangle": 0,
        "domain": domain,
        "anchor": anchor,
        "range": [-0.5, cell_count - 0.5],
        "automargin": True,
        "title": {"text": title},
    }


def _build_color_axis(result: SweepResult) -> dict[str, Any]:
    metric = result.metric
    worst_score, best_score = compute_color_range(result)
    midpoint = (worst_score + best_score) / 2
    tick_labels = [
        f"{format_score(metric, worst_score)} or worse",
        format_score(metric, midpoint),
        f"<b>{format_score(metric, best_score)} best</b>",
    ]
    return {
        "colorscale": COLOR_SCALE,
        "reversescale": metric.is_error,
        "cmin": min(worst_score, best_score),
        "cmax": max(worst_score, best_score),
        "colorbar": {
            "title": {
                "text": f"Estimated<br>{format_metric(metric)}"
                if result.sample_size
                else format_metric(metric)
            },
            "tickvals": [worst_score, midpoint, best_score],
            "ticktext": tick_labels,
            "thickness": 14,
            "x": 0.98,
        },
    }


def _build_panel_traces(
    result: SweepResult, panel_cells: Any, shape: tuple[int, int], selected_cell: int | None
) -> list[dict[str, Any]]:
    """Return one panel's traces in drawing order. `shape` is (p value count, k value count)."""
    scores = np.full(shape, np.nan)
    scores[panel_cells["y"], panel_cells["x"]] = panel_cells["score"]
    heatmap_trace = {
        "type": "heatmap",
        "z": scores,
        "coloraxis": "coloraxis",
        "xgap": 1,
        "ygap": 1,
        "hoverinfo": "skip",
    }
    cells_within_margin = panel_cells[result.within_margin[panel_cells.index]]
    selected_cells = panel_cells[panel_cells.index == selected_cell]
    best_cells = panel_cells[panel_cells.index == result.best]
    best_trace = build_marker_trace(
        best_cells["x"].tolist(),
        best_cells["y"].tolist(),
        name="Best",
        marker={
            "symbol": "star",
            "size": 16,
            "color": "#1A1A1A",
            "line": {"color": "white", "width": 1},
        },
        hoverinfo="skip",
        unselected={"marker": {"opacity": 1}},
    )
    return [
        heatmap_trace,
        _build_outline_trace(cells_within_margin, color="#1A1A1A", line_width=1.3, half_size=0.36),
        _build_outline_trace(selected_cells, color="#E8112D", line_width=3, half_size=0.5),
        best_trace,
        *_build_click_traces(result, panel_cells, scores),
    ]


def _build_click_traces(result: SweepResult, panel_cells: Any, scores: Any) -> list[dict[str, Any]]:
    """Return a transparent marker for every cell, because a heatmap trace emits no click events.

    Plotly selects the nearest marker, so a cell without a score needs one too, which has no
    `customdata`.
    """
    marker = {"color": "rgba(0,0,0,0)", "size": 14}
    unscored_y, unscored_x = np.nonzero(np.isnan(scores))
    unscored_trace = build_marker_trace(
        unscored_x.tolist(), unscored_y.tolist(), "No score", marker, hoverinfo="none"
    )
    scored_cells = panel_cells[np.isfinite(panel_cells["score"])]
    hover_texts = [
        f"k = {k}, p = {format_p(p)}<br>"
        f"{format_metric(result.metric)} {format_cell_score(result, cell_index)}"
        for k, p, cell_index in zip(
            scored_cells["k"], scored_cells["p"], scored_cells.index, strict=True
        )
    ]
    scored_trace = build_marker_trace(
        scored_cells["x"].tolist(),
        scored_cells["y"].tolist(),
        name="Cells",
        marker=marker,
        customdata=scored_cells.index.tolist(),
        text=hover_texts,
        hoverinfo="text",
    )
    return [unscored_trace, scored_trace]


def _build_outline_trace(
    cells: Any, color: str, line_width: float, half_size: float
) -> dict[str, Any]:
    """Return one trace with a square around each of `cells`. A NaN separates the squares."""
    x_offsets = half_size * np.array([-1, 1, 1, -1, -1, np.nan])
    y_offsets = half_size * np.array([-1, -1, 1, 1, -1, np.nan])
    return {
        "type": "scatter",
        "mode": "lines",
        "x": (cells["x"].to_numpy()[:, None] + x_offsets).ravel(),
        "y": (cells["y"].to_numpy()[:, None] + y_offsets).ravel(),
        "line": {"color": color, "width": line_width},
        "hoverinfo": "skip",
    }
