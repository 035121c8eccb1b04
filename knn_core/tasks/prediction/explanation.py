"""One prediction with its neighbours and feature effects."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from knn_core.dataset.table import Table
from knn_core.model.fitted_model import FittedModel
from knn_core.tasks.prediction.reasons import adjust_neighbors, compute_effects


@dataclass(frozen=True, eq=False)
class Explanation:
    prediction: Any
    # Indexed by table position: `distance`, `share`, `value`, for a regression `adjusted`, and
    # then the table's columns.
    neighbors: pd.DataFrame
    reasons: pd.Series[float]  # By feature, largest magnitude first.


def explain_row(table: Table, model: FittedModel, row: pd.DataFrame) -> Explanation:
    target, features = model.target, model.config.features
    output, neighbors = model.predict(row), model.list_neighbors(row)
    adjusted_neighbors = adjust_neighbors(model, row, features, neighbors)
    values = target.decode_labels(target.values[neighbors.rows])
    columns = {"distance": neighbors.distances, "share": neighbors.weights, "value": values}
    if not target.classes:
        columns["adjusted"] = adjusted_neighbors.values if adjusted_neighbors else values
    neighbor_rows = table.frame.take(neighbors.rows).set_axis(neighbors.rows)
    neighbor_table = pd.DataFrame(columns, index=neighbors.rows).merge(
        neighbor_rows, left_index=True, right_index=True, suffixes=("", " (column)")
    )
    class_indices = model.decision.predict_classes(output)
    prediction = target.classes[class_indices[0]] if target.classes else float(output[0, 0])
    effects = compute_effects(model, row, features, neighbors, adjusted_neighbors, class_indices)
    reasons = effects.iloc[0].rename(None).sort_values(key=lambda values: -abs(values))
    return Explanation(prediction, neighbor_table, reasons)
