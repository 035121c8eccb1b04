"""A query's neighbors by longitude and latitude, over the other rows instead of map tiles."""

from typing import TYPE_CHECKING

import numpy as np
import plotly.graph_objects as go

from knn_core.render.figures.style import BLUE, GREY, ORANGE, build_figure, build_marker_trace

if TYPE_CHECKING:
    from knn_core.tasks.prediction.comparables import NeighborMap

# The initial viewport contains the neighbors with more than this fraction of the largest weight.
_MIN_VIEWPORT_WEIGHT = 0.01


def plot_neighbor_map(neighbor_map: NeighborMap) -> go.Figure:
    weights = neighbor_map.weights
    marker_sizes = 6 + 12 * np.sqrt(weights / weights.max())
    layers = (
        (neighbor_map.background, "Other rows", {"color": GREY, "size": 4, "opacity": 0.35}),
        (neighbor_map.neighbors, "Neighbours", {"color": BLUE, "size": marker_sizes}),
        (neighbor_map.query, "This row", {"color": ORANGE, "size": 16, "symbol": "star"}),
    )
    traces = [
        build_marker_trace(points[:, 1], points[:, 0], name, marker)
        for points, name, marker in layers
    ]

    # Equirectangular projection: a degree of longitude shrinks with the cosine of the latitude.
    median_latitude = np.nanmedian(neighbor_map.background[:, 0]).clip(-80, 80)
    aspect_ratio = 1 / np.cos(np.radians(median_latitude))

    is_in_viewport = weights > _MIN_VIEWPORT_WEIGHT * weights.max()
    viewport_points = np.vstack([neighbor_map.query, neighbor_map.neighbors[is_in_viewport]])
    lower_bounds = np.nan_to_num(np.fmin.reduce(viewport_points))
    upper_bounds = np.nan_to_num(np.fmax.reduce(viewport_points))
    padding = 0.3 * (upper_bounds - lower_bounds) + 0.005
    axis_ranges = np.column_stack([lower_bounds - padding, upper_bounds + padding])
    latitude_range, longitude_range = axis_ranges.tolist()
    return build_figure(
        traces,
        x_title="Longitude",
        y_title="Latitude",
        xaxis={"range": longitude_range},
        yaxis={"range": latitude_range, "scaleanchor": "x", "scaleratio": aspect_ratio},
        height=340,
    )
