"""The comparables table: a query row and its neighbours, whose weighted mean is the prediction."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knn_core.dataset.roles import find_id_column
from knn_core.encoders.geolocation import find_geolocations
from knn_core.runtime.arrays import Floats, Ints
from knn_core.tasks.prediction.reasons import (
    Reasons,
    compute_effects,
    select_main_reasons,
    sort_by_importance,
)
from knn_core.tasks.prediction.what_if import WhatIfResult

_MAX_LISTED_NEIGHBORS = 6
_MAX_REASONS = 5
_MAX_MAP_ROWS = 2_000


class NeighborMap(NamedTuple):
    """Each array of points has a latitude and a longitude column."""

    background: Floats
    neighbors: Floats
    weights: Floats
    query: Floats


@dataclass(frozen=True, eq=False)
class ComparablesTable:
    """The top neighbours by weight. Target and weight arrays end with an aggregate of the rest."""

    rows: Ints
    identifiers: list[str] | None  # None if the table has no id column.
    query_values: dict[str, Any]  # The known features, by descending importance.
    neighbor_values: pd.DataFrame
    adjustments: pd.DataFrame | None  # neighbour x feature; None unless the model adjusts.
    targets: Floats  # The target, or 1 for a neighbour of the explained class.
    adjusted_targets: Floats
    weights: Floats  # Renormalized without `excluded_neighbors`.
    remaining_count: int
    excluded_neighbors: list[int]
    reasons: list[Reasons]
    map: NeighborMap | None

    @property
    def prediction(self) -> float:
        return float(self.weights @ self.adjusted_targets)


def create_comparables(result: WhatIfResult, class_index: int) -> ComparablesTable:
    model, table, frame, neighbors = result.model, result.table, result.frame, result.neighbor_lists
    listed_indices = np.argsort(-neighbors.weights, kind="stable")[:_MAX_LISTED_NEIGHBORS]
    rows, targets = neighbors.rows[listed_indices], model.target.values[neighbors.rows]
    if model.target.classes:
        targets = (targets == class_index).astype(np.float64)
    excluded_rows = [row for row in rows.tolist() if row in result.scenario.excluded_neighbors]
    if len(excluded_rows) == len(neighbors.rows):  # A prediction needs at least one neighbour.
        excluded_rows = []
    weights = np.where(np.isin(neighbors.rows, excluded_rows), 0, neighbors.weights)
    weights, is_remaining = weights / weights.sum(), ~np.isin(neighbors.rows, rows)
    remaining_weight = weights[is_remaining].sum()

    def append_remaining_mean(values: Floats) -> Floats:
        mean = values[is_remaining] @ weights[is_remaining] / (remaining_weight or 1)
        return np.append(values[listed_indices], mean)

    names = sort_by_importance(model, list(frame.columns))
    adjustments = None
    if adjusted_neighbors := result.adjusted_neighbors:
        adjustments = pd.DataFrame(
            adjusted_neighbors.compute_neighbor_effects(listed_indices),
            columns=list(adjusted_neighbors.model.encoders),
        ).reindex(columns=names, fill_value=0.0)
    effects = compute_effects(
        model, frame, list(frame.columns), neighbors, adjusted_neighbors, np.array([class_index])
    )
    identifiers = None
    if (id_column := find_id_column(table)) is not None:
        identifiers = [str(table.frame[id_column].iloc[row]) for row in rows]
    return ComparablesTable(
        rows=rows,
        identifiers=identifiers,
        query_values={name: frame[name].tolist()[0] for name in names},
        neighbor_values=table.frame.take(rows)[[*names, model.target.name]],
        adjustments=adjustments,
        targets=append_remaining_mean(targets),
        adjusted_targets=append_remaining_mean(
            adjusted_neighbors.values if adjusted_neighbors else targets
        ),
        weights=np.append(weights[listed_indices], remaining_weight),
        remaining_count=int(is_remaining.sum()),
        excluded_neighbors=excluded_rows,
        reasons=select_main_reasons(model, frame, neighbors, effects, _MAX_REASONS),
        map=_create_map(result),
    )


def _create_map(result: WhatIfResult) -> NeighborMap | None:
    frame, neighbors, row = result.table.frame, result.neighbor_lists, result.scenario.row
    background_rows = frame.take(result.model.index.rows[:_MAX_MAP_ROWS])
    if not (geolocations := find_geolocations(background_rows)):
        return None
    names, query = list(geolocations[0]), result.fields
    if not set(names) <= set(query):
        query = frame.iloc[[] if row is None else [row]]
    return NeighborMap(
        background=background_rows[names].to_numpy(),
        neighbors=frame[names].take(neighbors.rows[:_MAX_MAP_ROWS]).to_numpy(),
        weights=neighbors.weights[:_MAX_MAP_ROWS],
        query=query[names].to_numpy(),
    )
