"""The payload of the query point on the decision surface, with its neighbours."""

from typing import Any

import numpy as np
import pandas as pd

from knn_core.config.resolved import ResolvedConfig
from knn_core.render.messages.decision_surface import summarize_query_point
from knn_core.render.payloads.frames import compute_color_indices, serialize_coordinates
from knn_core.tasks.exploration.decision_surface import DecisionSurface
from knn_core.tasks.exploration.query_point import QueryPoint

_MAX_LEGEND_ENTRIES = 7
_MAX_MARKERS = 1_000
_OUTLINE_VERTEX_COUNT = 129
_MAX_RADIUS = 100  # In plot widths. Clamps an infinite radius to outside the viewport.


def build_query_point_payload(
    resolved: ResolvedConfig, surface: DecisionSurface, point: QueryPoint
) -> dict[str, Any]:
    rows, _, weights = point.neighbors
    color_indices = point.targets
    if not resolved.experiment.target.classes:
        color_indices = compute_color_indices(point.targets, surface, is_classification=False)
    # Thousands of tied rows can have the same coordinates. One marker gets their total weight.
    neighbors = pd.DataFrame(
        {"x": point.neighbor_x, "y": point.neighbor_y, "color": color_indices, "weight": weights}
    )
    markers = neighbors.groupby(["x", "y", "color"], sort=False, as_index=False).sum()
    markers = markers[:_MAX_MARKERS]
    legend: list[tuple[str, int | None]] = [
        (f"Row {row + 1:,}: {_format_weight(weights[index])}", int(color_indices[index]))
        for index, row in enumerate(rows[:_MAX_LEGEND_ENTRIES])
    ]
    if unlisted_count := len(rows) - len(legend):
        unlisted_weight = _format_weight(weights[_MAX_LEGEND_ENTRIES:].sum())
        legend.append((f"{unlisted_count:,} more: {unlisted_weight}", None))
    return {
        "position": serialize_coordinates([point.x, point.y]),
        "summary": summarize_query_point(resolved, point),
        "legend": legend,
        "markers": [serialize_coordinates(markers[name].to_numpy(float)) for name in markers],
        "ball": _compute_outline(point, point.radii) if point.radii else None,
    }


def _format_weight(weight: float) -> str:
    return f"{weight:.0%}" if weight >= 0.095 else f"{weight:.1%}"


def _compute_outline(point: QueryPoint, radii: tuple[float, float]) -> list[Any]:
    """Return the x and y coordinates of the p-norm ball through the farthest neighbour."""
    angles = np.linspace(0, 2 * np.pi, _OUTLINE_VERTEX_COUNT)
    directions = np.array([np.cos(angles), np.sin(angles)])
    directions /= abs(directions).max(axis=0)  # This prevents underflow for a large p.
    directions /= np.linalg.norm(directions, point.config.p, axis=0)
    vertices = directions * np.minimum(radii, _MAX_RADIUS)[:, None] + [[point.x], [point.y]]
    return [serialize_coordinates(coordinates) for coordinates in vertices]
