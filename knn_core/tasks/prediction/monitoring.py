"""Monitoring of new labelled rows: their score, the interval coverage and column drift."""

from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.table import Table
from knn_core.encoders.levels import encode_levels, find_common_levels
from knn_core.encoders.numeric import to_numeric
from knn_core.model.decision import Decision
from knn_core.model.trainer import Trainer
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.tasks.evaluation.evaluation import compute_test_score
from knn_core.tasks.prediction.predictions import (
    VALUE_COLUMNS,
    PredictionTable,
    get_probability_columns,
)
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.metrics import Metric

_BIN_COUNT = 10
_SAMPLE_SIZE = 20_000
_MIN_DRIFT = 0.15  # Minimum total variation distance.
_SIGNIFICANCE_LEVEL = 0.001


def check_outcomes(
    table: Table,
    trainer: Trainer,
    metric: Metric,
    decision: Decision,
    rows: pd.DataFrame,
    predictions: PredictionTable,
) -> list[Diagnostic]:
    """Rows that are in the training table, or that fail the filter, are not scored."""
    target, output = trainer.target, predictions.frame
    if target.name not in rows:
        return []
    is_scored = (
        rows[target.name].notna().to_numpy()
        & ~predictions.is_outside_filter
        & ~predictions.is_in_training
    )
    if not is_scored.any():
        return []
    y_true = _encode_outcomes(table, trainer.data, rows[target.name])
    y_pred = output[get_probability_columns(target) or ["prediction"]].to_numpy()
    diagnostics = [
        create_diagnostic(
            "outcomes",
            count=is_scored.sum(),
            metric=metric,
            score=metric.score(
                y_true[is_scored], decision.apply_threshold(y_pred[is_scored], metric)
            ),
            test_score=compute_test_score(trainer, metric, decision),
        )
    ]
    if not target.classes:
        lower_bounds, upper_bounds = (output[name].to_numpy() for name in VALUE_COLUMNS[1:])
        if (has_interval := is_scored & ~np.isnan(lower_bounds)).any():
            coverage = ((lower_bounds <= y_true) & (y_true <= upper_bounds))[has_interval].mean()
            diagnostics.append(
                create_diagnostic("coverage", count=has_interval.sum(), fraction=float(coverage))
            )

    reference_data = table.frame.take(trainer.data.split.train_rows[:_SAMPLE_SIZE])
    new_data = rows[~predictions.is_outside_filter]
    drift_by_column = {
        name: _measure_drift(reference_data[name], new_data[name])
        for name in (target.name, *trainer.data.features.names)
        if reference_data[name].dtype.kind != "M"
    }
    if drifted_columns := sorted(
        filter(drift_by_column.get, drift_by_column), key=lambda name: -drift_by_column[name]
    ):
        return [*diagnostics, create_diagnostic("drifted", names=drifted_columns)]
    return [*diagnostics, create_diagnostic("no drift")]


def _encode_outcomes(table: Table, data: LabeledDataset, outcomes: pd.Series[Any]) -> Any:
    """An unknown label gets the index after the last class."""
    target, rows = data.target, data.split.rows
    if not target.classes:
        return outcomes.to_numpy(np.float64)
    codes = pd.Series(target.values[rows], table.frame[target.name].to_numpy()[rows])
    codes = codes[~codes.index.duplicated()]
    label_indices = codes.index.get_indexer(pd.Index(outcomes.to_numpy()))
    return np.append(codes, len(target.classes))[label_indices]


def _measure_drift(reference_data: pd.Series[Any], new_data: pd.Series[Any]) -> float:
    """Return the histograms' total variation distance if significant and > `_MIN_DRIFT`, or 0."""
    from scipy.stats import chi2_contingency  # Slow to import, and most files have no outcomes.

    if reference_data.dtype.kind in "if" and reference_data.count():
        edges = np.unique(reference_data.quantile(np.linspace(0, 1, _BIN_COUNT + 1)[1:-1]))
        bins = [_assign_bins(column, edges) for column in (reference_data, new_data)]
    else:
        levels = find_common_levels(reference_data, _BIN_COUNT)
        bins = [encode_levels(column, levels) for column in (reference_data, new_data)]
    bin_counts = np.array([np.bincount(codes, minlength=2 * _BIN_COUNT + 2) for codes in bins])
    bin_counts = bin_counts[:, bin_counts.any(axis=0)]
    distance = float(
        abs(bin_counts[0] / len(reference_data) - bin_counts[1] / len(new_data)).sum() / 2
    )
    is_drift = distance > _MIN_DRIFT and chi2_contingency(bin_counts).pvalue < _SIGNIFICANCE_LEVEL
    return distance if is_drift else 0.0


def _assign_bins(column: pd.Series[Any], edges: Floats) -> Ints:
    """Bin 0 is for missing values, and a value that equals an edge has a separate bin."""
    values = to_numeric(column)
    bins = 1 + np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    return np.where(column.isna(), 0, bins)
