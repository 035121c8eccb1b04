"""Shared colors, layout and trace builders, for light and dark themes and color-blind readers."""

import html
from typing import Any

import plotly.graph_objects as go

from knn_core.runtime.text import truncate_text

# The Okabe-Ito palette, without black.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#B8A800", "#8C8C8C")
BLUE, ORANGE, GREEN, GREY = PALETTE[0], PALETTE[1], PALETTE[2], PALETTE[-1]
COLOR_SCALE = "Viridis"
LEGEND_LAYOUT = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
_MAX_X_TITLE_LENGTH = 56
_MAX_Y_TITLE_LENGTH = 40
_LARGE_FONT_SIZE = 17
_LARGE_FONT_HEIGHT_FACTOR = 1.3
_TALL_FIGURE_HEIGHT = 400  # Pixels. `enlarge_fonts` does not resize figures at least this tall.


def get_class_color(class_index: int) -> str:
    """Return the color for an index into the sorted classes, which is the same in every chart."""
    return PALETTE[class_index % len(PALETTE)]


def escape_plotly_text(text: object) -> str:
    """Escape the HTML tags, TeX and hover templates that Plotly would interpret in `text`."""
    return html.escape(str(text), quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def build_figure(
    traces: list[dict[str, Any]], x_title: object = "", y_title: object = "", **layout: Any
) -> go.Figure:
    """Build a figure without Plotly's validation, which takes longer than computing the data.

    `layout` overrides the default layout, except that `xaxis` and `yaxis` are merged into it.
    """
    default_layout: dict[str, Any] = {
        "template": {},
        "height": 340,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": LEGEND_LAYOUT,
        "xaxis": _build_default_axis(x_title, _MAX_X_TITLE_LENGTH) | layout.pop("xaxis", {}),
        "yaxis": _build_default_axis(y_title, _MAX_Y_TITLE_LENGTH) | layout.pop("yaxis", {}),
    }
    return go.Figure({"data": traces, "layout": default_layout | layout}, _validate=False)


def _build_default_axis(title: object, max_title_length: int) -> dict[str, Any]:
    title_text = escape_plotly_text(truncate_text(title, max_title_length))
    return {"title": {"text": title_text}, "automargin": True, "zeroline": False}


def build_line_trace(
    x: Any, y: Any, name: str, color: str = BLUE, dash: str = "solid", **attributes: Any
) -> dict[str, Any]:
    line = {"color": color, "dash": dash, "width": 2.5 if dash == "solid" else 1.5}
    trace = {"type": "scatter", "mode": "lines", "x": x, "y": y, "name": name, "line": line}
    return trace | attributes


def build_marker_trace(
    x: Any, y: Any, name: str, marker: dict[str, Any], **attributes: Any
) -> dict[str, Any]:
    trace = {"type": "scatter", "mode": "markers", "x": x, "y": y, "name": name, "marker": marker}
    return trace | attributes


def build_category_ticks(labels: Any) -> dict[str, Any]:
    """Return axis attributes that show `labels[i]` at coordinate `i`."""
    return {
        "tickmode": "array",
        "tickvals": list(range(len(labels))),
        "ticktext": [escape_plotly_text(truncate_text(label)) for label in labels],
    }


def enlarge_fonts(figure: go.Figure) -> go.Figure:
    """Return a copy of `figure` with large fonts, for presentations. Plotly resizes the margins."""
    figure_dict = figure.to_dict()
    layout = figure_dict["layout"]
    font = {"size": _LARGE_FONT_SIZE}
    axes = [axis for key, axis in layout.items() if key.startswith(("xaxis", "yaxis"))]
    if "coloraxis" in layout:
        axes.append(layout["coloraxis"]["colorbar"])
    for axis in axes:
        axis |= {"tickfont": font, "title": axis.get("title", {}) | {"font": font}}
    for element in (layout, layout["legend"], *layout.get("annotations", ())):
        element["font"] = element.get("font", {}) | font
    for trace in figure_dict["data"]:
        trace["textfont"] = trace.get("textfont", {}) | font
    if layout["height"] < _TALL_FIGURE_HEIGHT:
        layout["height"] = int(layout["height"] * _LARGE_FONT_HEIGHT_FACTOR)
    return go.Figure(figure_dict, _validate=False)
