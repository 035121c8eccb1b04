"""Fit the encoder of a partition's rows, or load it from a saved model."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from knn_core.encoders.adjustment_model import AdjustmentModel
from knn_core.encoders.base import ColumnType, Encoder, FitContext
from knn_core.encoders.table_encoder import TableEncoder, fit_column_encoders
from knn_core.learning.adjustment import fit_adjustment_model
from knn_core.learning.distance import fit_learned_encoders
from knn_core.limits import MAX_CELLS, MAX_LEVELS
from knn_core.model.partitions import Partition, get_partition_rows
from knn_core.model.saved_model import SavedModel
from knn_core.recipe.model_config import PreprocessorConfig, Scaling
from knn_core.runtime.cache import memoize
from knn_core.runtime.limit_checks import require_encoded_cells
from knn_core.validation.labeled_dataset import LabeledDataset

_WIDTH_SAMPLE_SIZE = 5_000
_MAX_EMBEDDING_WIDTH = 3  # Coordinates per learned or target-encoded column.


def fit_encoders(
    frame: pd.DataFrame, column_types: Mapping[Any, ColumnType], context: FitContext
) -> dict[Any, Encoder]:
    """Fit an encoder for each column of `frame`, for any `context.scaling`."""
    if context.scaling == Scaling.LEARNED:
        return dict(fit_learned_encoders(frame, context.y, context.is_classification, column_types))
    return fit_column_encoders(frame, column_types, context)


def get_table_encoder(
    data: LabeledDataset,
    partition: Partition,
    config: PreprocessorConfig,
    saved_model: SavedModel | None,
) -> TableEncoder:
    _require_capacity(data, config)
    return _build_table_encoder(data, partition, config, saved_model)


def get_column_encoders(
    data: LabeledDataset, partition: Partition, scaling: Scaling, saved_model: SavedModel | None
) -> dict[str, Encoder]:
    if (
        saved_model
        and saved_model.hyperparameters.scaling == scaling
        and (encoders := saved_model.column_encoders.get(partition))
    ):
        return encoders
    return _fit_partition_encoders(data, partition, scaling)


def get_adjustment_model(
    data: LabeledDataset, partition: Partition, saved_model: SavedModel | None
) -> AdjustmentModel:
    if saved_model and partition in saved_model.adjustment_models:
        return saved_model.adjustment_models[partition]
    return _fit_partition_adjustment(data, partition)


@memoize
def _build_table_encoder(
    data: LabeledDataset,
    partition: Partition,
    config: PreprocessorConfig,
    saved_model: SavedModel | None,
) -> TableEncoder:
    columns = get_column_encoders(data, partition, config.scaling, saved_model)
    encoder = TableEncoder(columns, dict(config.multipliers))
    if config.adjust:
        encoder = encoder.with_adjustment(get_adjustment_model(data, partition, saved_model))
    if config.match:
        frame = data.get_features(get_partition_rows(data.split, partition))
        encoder = encoder.with_matching(frame, config.match)
    return encoder


@memoize
def _fit_partition_encoders(
    data: LabeledDataset, partition: Partition, scaling: Scaling
) -> dict[str, Encoder]:
    rows = get_partition_rows(data.split, partition)
    context = FitContext(scaling, data.target.values[rows], bool(data.target.classes))
    return fit_encoders(data.get_features(rows), data.features.schema.get_types(), context)


@memoize
def _fit_partition_adjustment(data: LabeledDataset, partition: Partition) -> AdjustmentModel:
    rows = get_partition_rows(data.split, partition)
    return fit_adjustment_model(
        data.get_features(rows),
        data.target.values[rows],
        bool(data.target.classes),
        data.features.schema.get_types(),
    )


def _require_capacity(data: LabeledDataset, config: PreprocessorConfig) -> None:
    """Enforce `MAX_CELLS` on all labelled rows, which the refit after a sweep uses."""
    row_count = len(data.split.rows)
    extra_width = len(config.match) + (len(data.target.classes) if config.adjust else 0)
    if row_count * (len(data.features.names) * MAX_LEVELS + extra_width) > MAX_CELLS:
        width = _estimate_width(data, config.scaling == Scaling.LEARNED)
        require_encoded_cells(row_count * (width + extra_width))


@memoize
def _estimate_width(data: LabeledDataset, is_learned: bool) -> int:
    """Estimate the number of coordinates from a sample, without learning a distance."""
    rows = data.split.train_rows[:_WIDTH_SAMPLE_SIZE]
    context = FitContext(Scaling.NONE, data.target.values[rows], bool(data.target.classes))
    encoders = fit_encoders(data.get_features(rows), data.features.schema.get_types(), context)
    widths = [encoder.width for encoder in encoders.values()]
    return sum(min(width, _MAX_EMBEDDING_WIDTH) if is_learned else width for width in widths)
