"""One point on the decision surface, with its neighbours and the region that contains them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knn_core.model.fitted_model import FittedModel
from knn_core.model.neighbor_index import NeighborIndex
from knn_core.recipe.bookmarks import Scenario, to_cell
from knn_core.recipe.model_config import ModelConfig
from knn_core.runtime.arrays import Floats
from knn_core.search.queries import NeighborList
from knn_core.tasks.exploration.decision_surface import (
    DecisionSurface,
    compute_positions,
    get_linear_encoder,
    get_plotted_columns,
)


@dataclass(frozen=True, eq=False)
class QueryPoint:
    values: dict[str, Any]  # The query's value of each plotted feature.
    x: float
    y: float
    prediction: Floats
    neighbors: NeighborList
    targets: Any  # The neighbours' target values.
    neighbor_x: Floats
    neighbor_y: Floats
    radii: tuple[float, float] | None  # The x and y radii of the neighbourhood's contour.
    config: ModelConfig
    scenario: Scenario  # The same query, for the what-if form.


def create_query_point(
    model: FittedModel, surface: DecisionSurface, form_fields: Sequence[str], x: float, y: float
) -> QueryPoint:
    """`form_fields` are the columns that the what-if form shows."""
    index, target, features = model.index, model.target, surface.features
    axes = surface.x_axis, surface.y_axis
    frame = pd.DataFrame(
        {
            name: [axis.get_value(fraction)]
            for name, axis, fraction in zip(features, axes, (x, y), strict=False)
        }
    )
    prediction = model.predict(frame, features)[0]
    neighbors = model.list_neighbors(frame, features).split_by_query()[0]
    plotted_columns = frame.assign(**{target.name: prediction[0]}) if surface.is_line else frame
    query_x, query_y = compute_positions(index, axes, plotted_columns)
    neighbor_columns = get_plotted_columns(index, target, features, neighbors.rows)
    neighbor_x, neighbor_y = compute_positions(index, axes, neighbor_columns)
    values = {name: frame[name].tolist()[0] for name in features}
    return QueryPoint(
        values=values,
        x=float(query_x[0]),
        y=float(query_y[0]),
        prediction=prediction,
        neighbors=neighbors,
        targets=target.values[neighbors.rows],
        neighbor_x=neighbor_x,
        neighbor_y=neighbor_y,
        radii=_compute_radii(index, surface, float(neighbors.distances.max())),
        config=model.config,
        scenario=_create_scenario(form_fields, values, int(neighbors.rows[0])),
    )


def _compute_radii(
    index: NeighborIndex, surface: DecisionSurface, distance: float
) -> tuple[float, float] | None:
    """Return None for a non-linear encoder, whose distance contour is not a p-norm ball."""
    radii = [math.inf, math.inf]
    for axis_index, (name, axis) in enumerate(
        zip(surface.features, (surface.x_axis, surface.y_axis), strict=False)
    ):
        if not (encoder := get_linear_encoder(index, name)):
            return None
        if encoder.factor:
            radii[axis_index] = distance / encoder.factor / float(np.ptp(axis.limits))
    return radii[0], radii[1]


def _create_scenario(
    form_fields: Sequence[str], values: dict[str, Any], nearest_row: int
) -> Scenario:
    """Start from `nearest_row` if `values` has an added column, which is not in `form_fields`."""
    if not values.keys() <= set(form_fields):
        return Scenario(nearest_row)
    edits = {name: None if pd.isna(value) else to_cell(value) for name, value in values.items()}
    return Scenario(None, edits, tuple(sorted(set(form_fields) - values.keys())))
