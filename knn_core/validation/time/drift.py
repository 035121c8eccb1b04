"""Drift detection: whether k-NN's error is higher in time series than in shuffled validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from knn_core.dataset.table import Table
from knn_core.encoders.base import FitContext
from knn_core.encoders.registry import infer_column_type
from knn_core.encoders.target_encoding import center_targets
from knn_core.recipe.model_config import Scaling
from knn_core.runtime.arrays import Floats, Ints
from knn_core.validation.splits import Split
from knn_core.validation.time.axis import find_time_columns, find_time_components, get_timestamps

type _DistanceMatrix = NDArray[np.floating[Any]]

_MAX_TIME_COLUMNS = 3
_MIN_ROWS = 40
_MAX_ROWS = 1_200
_MAX_FEATURES = 30
_NEIGHBOR_COUNT = 10
_BLOCK_QUANTILES = (0.5, 0.67, 0.83)
_MIN_STANDARD_ERRORS = 3
_MIN_RELATIVE_ERROR_INCREASE = 0.15


def find_drift_column(
    table: Table, target: str, content_columns: list[str], split: Split
) -> str | None:
    """Return the first time column along which the training rows of `split` drift, or None."""
    time_columns = find_time_columns(table)
    time_components = {
        component
        for name in (*time_columns, *table.schema.date_columns)
        for component in find_time_components(table, name)
    }
    if target in time_components:
        return None
    frame = table.original_frame
    time_features = sorted(time_components.intersection(content_columns))
    for name in time_columns[:_MAX_TIME_COLUMNS]:
        timestamps = get_timestamps(table, name)
        is_usable = ~np.isnan(timestamps) & frame[target].notna().to_numpy()
        rows = split.train_rows[is_usable[split.train_rows]][:_MAX_ROWS]
        if len(rows) and _has_drift(
            features=frame[content_columns].take(rows),
            time_features=time_features,
            target=frame[target].take(rows),
            timestamps=timestamps[rows],
            groups=split.groups[rows],
        ):
            return name
    return None


def _has_drift(
    features: pd.DataFrame,
    time_features: Sequence[str],
    target: pd.Series[Any],
    timestamps: Floats,
    groups: Ints,
) -> bool:
    """Return whether time series validation is worse than shuffled. The rows must be shuffled.

    A model with `time_features` can be worse only because a month is absent from its training rows.
    So the model without them must be worse too, or else its residuals must depend on time.
    """
    y_true = center_targets(target.to_numpy(), target.dtype.kind not in "if")
    cuts = np.unique(np.quantile(timestamps, _BLOCK_QUANTILES, method="higher"))
    blocks = np.searchsorted(cuts, timestamps, "right")
    if len(timestamps) < _MIN_ROWS or (blocks == 0).sum() < 2 * _NEIGHBOR_COUNT:
        return False

    other_features = sorted(name for name in features.columns if name not in time_features)
    # An infinite distance excludes a row's own group from its neighbours.
    group_penalty = np.where(groups[:, None] == groups, np.float32(np.inf), np.float32(0))
    distances = group_penalty + _compute_squared_distances(features[other_features[:_MAX_FEATURES]])
    distances_with_time = distances + _compute_squared_distances(features[list(time_features)])
    if not _is_time_series_error_higher(distances_with_time, y_true, blocks, groups):
        return False
    if _is_time_series_error_higher(distances, y_true, blocks, groups):
        return True
    residuals = y_true - _predict_neighbor_mean(distances, y_true)
    time_distances = group_penalty + abs(timestamps[:, None] - timestamps)
    return _is_time_series_error_higher(time_distances, residuals, blocks, groups)


def _is_time_series_error_higher(
    distances: _DistanceMatrix, y_true: Floats, blocks: Ints, groups: Ints
) -> bool:
    """Return whether training on earlier rows has a higher error than on as many random rows."""
    block_errors = []
    scored_groups = []
    for block in np.unique(blocks)[1:]:
        scored_rows = np.flatnonzero(blocks == block)
        earlier_rows = np.flatnonzero(blocks < block)
        random_rows = np.arange(len(earlier_rows))  # The rows are shuffled.
        squared_errors = []
        for train_rows in (earlier_rows, random_rows):
            train_distances = distances[scored_rows][:, train_rows]
            predictions = _predict_neighbor_mean(train_distances, y_true[train_rows])
            squared_errors.append(((predictions - y_true[scored_rows]) ** 2).sum(axis=1))
        block_errors.append(squared_errors)
        scored_groups.append(groups[scored_rows])

    time_series_errors, shuffled_errors = np.hstack(block_errors)
    error_increases = time_series_errors - shuffled_errors
    # The standard error of the total increase, clustered by group.
    group_ids = pd.factorize(np.concatenate(scored_groups))[0]
    group_deviations = np.bincount(group_ids, error_increases - error_increases.mean())
    standard_error = np.sqrt((group_deviations**2).sum())
    min_increase = max(
        _MIN_STANDARD_ERRORS * standard_error, _MIN_RELATIVE_ERROR_INCREASE * shuffled_errors.sum()
    )
    return bool(error_increases.sum() > min_increase)


def _predict_neighbor_mean(distances: _DistanceMatrix, y_train: Floats) -> Floats:
    neighbors = np.argpartition(distances, _NEIGHBOR_COUNT, axis=1)[:, :_NEIGHBOR_COUNT]
    return np.asarray(y_train[neighbors].mean(axis=1))


def _compute_squared_distances(frame: pd.DataFrame) -> _DistanceMatrix:
    """Return the pairwise squared Euclidean distances of the z-scored rows, in float32."""
    context = FitContext(Scaling.Z_SCORE)
    encoded_columns = [
        infer_column_type(column).encoder_class.fit(column, context).transform(column)
        for _, column in frame.items()
    ]
    # The zero column makes a frame without columns valid.
    points = np.hstack([np.zeros((len(frame), 1)), *encoded_columns]).astype(np.float32)
    squared_norms = (points**2).sum(axis=1)
    return np.asarray(squared_norms[:, None] + squared_norms - 2 * points @ points.T)
