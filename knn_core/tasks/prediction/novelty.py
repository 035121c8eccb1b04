"""Diagnostics for a row outside the distribution of the training rows."""

import numpy as np
import pandas as pd

from knn_core.encoders.numeric import to_numeric
from knn_core.model.fitted_model import FittedModel
from knn_core.model.neighbor_index import NeighborIndex
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic

_MAX_DISTANCE_RATIO = 1.5
_MIN_EXPECTED_PAIR_COUNT = 5  # Below this expected count, an absent pair is not significant.


def check_novelty(
    model: FittedModel, row: pd.DataFrame, nearest_distance: float
) -> list[Diagnostic]:
    index, diagnostics = model.index, []
    values = {name: value for name in row.columns if pd.notna(value := row[name].iloc[0])}
    typical_distance = index.estimate_neighbor_distance(
        sorted(row.columns), model.config.p, model.target
    )
    if nearest_distance > _MAX_DISTANCE_RATIO * typical_distance > 0:
        diagnostics.append(create_diagnostic("distant row"))

    ordered_columns = [name for name in values if index.dataset[name].dtype.kind in "ifM"]
    value_ranges = {name: index.compute_value_range(name) for name in ordered_columns}
    if out_of_range_columns := [
        name
        for name, (minimum, maximum) in value_ranges.items()
        if not minimum <= to_numeric(row[name])[0] <= maximum
    ]:
        diagnostics.append(create_diagnostic("beyond range", names=out_of_range_columns))

    discrete_values = {
        name: value for name, value in values.items() if index.dataset[name].dtype.kind not in "fM"
    }
    if unseen_pair := _find_unseen_pair(index, discrete_values):
        labels = [
            format(values[name], "g" if name in ordered_columns else "") for name in unseen_pair
        ]
        diagnostics.append(create_diagnostic("unseen pair", names=unseen_pair, values=labels))
    return diagnostics


def _find_unseen_pair(index: NeighborIndex, values: dict[str, object]) -> tuple[str, str] | None:
    """Return the column pair with the highest expected count whose `values` never co-occur."""
    if len(values) < 2:
        return None
    indicators = np.array(
        [
            (index.dataset[name] == value).to_numpy(bool)[index.rows]
            for name, value in values.items()
        ],
        np.float32,
    )
    pair_counts = indicators @ indicators.T
    expected_counts = np.where(
        pair_counts == 0,
        np.outer(pair_counts.diagonal(), pair_counts.diagonal()) / len(index.rows),
        0,
    )
    if expected_counts.max() < _MIN_EXPECTED_PAIR_COUNT:
        return None
    first_index, second_index = np.unravel_index(expected_counts.argmax(), expected_counts.shape)
    return list(values)[first_index], list(values)[second_index]
