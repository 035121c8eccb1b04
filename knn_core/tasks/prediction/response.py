"""The prediction as one feature varies, and the observed mean of the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.transforms import compute_added_columns
from knn_core.encoders.numeric import to_numeric
from knn_core.model.neighbor_index import NeighborIndex
from knn_core.runtime.cache import memoize
from knn_core.tasks.exploration.axes import Axis, create_axis
from knn_core.tasks.prediction.what_if import WhatIfResult
from knn_core.validation.target import Target

_STEP_COUNT = 30
_MIN_ROWS_PER_BIN = 3


@dataclass(frozen=True, eq=False)
class ResponseCurve:
    axis: Axis
    predictions: Any  # At each position of `axis`: the value, or one class's probability.
    target_means: Any  # The observed mean per bin; NaN below the minimum row count.
    row_counts: Any


def compute_response(result: WhatIfResult, name: str, class_index: int = 0) -> ResponseCurve:
    """The feature `name` is treated as known, even if the scenario marks it as unknown."""
    model = result.model
    axis, target_means, row_counts = _compute_bin_means(
        model.index, model.target, name, class_index
    )
    frame = result.fields.take(np.zeros(len(axis.values), int))
    frame[name] = axis.values
    frame = compute_added_columns(result.table.schema, frame)  # Recompute dependent columns.
    frame[name] = axis.values  # Restore `name`, which was recomputed if it is an added column.
    known_features = list(dict.fromkeys([*result.frame, name]))
    return ResponseCurve(
        axis,
        model.predict(frame[known_features], known_features)[:, class_index],
        target_means,
        row_counts,
    )


@memoize
def _compute_bin_means(
    index: NeighborIndex, target: Target, name: str, class_index: int
) -> tuple[Axis, Any, Any]:
    column, y = index.dataset[name].take(index.rows), target.values[index.rows]
    axis = create_axis(column, _STEP_COUNT, index.dataset.schema.get_title(name))
    if axis.labels is None:
        bin_centers = to_numeric(pd.Series(axis.values))
        bin_width = bin_centers[1] - bin_centers[0] if len(bin_centers) > 1 else 1
        bins = np.rint((to_numeric(column) - bin_centers[0]) / bin_width)
    else:
        bins = axis.locate_values(column)
    is_on_axis = (bins >= 0) & (bins < len(axis.values))
    bins = bins[is_on_axis].astype(int)
    values = (y == class_index if target.classes else y)[is_on_axis]
    row_counts = np.bincount(bins, minlength=len(axis.values))
    target_sums = np.bincount(bins, values, minlength=len(axis.values))
    has_enough_rows = row_counts >= min(_MIN_ROWS_PER_BIN, 1 + len(y) // 200)
    return axis, np.where(has_enough_rows, target_sums / row_counts.clip(1), np.nan), row_counts
