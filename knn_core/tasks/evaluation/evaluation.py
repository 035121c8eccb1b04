"""The model's performance on the test rows, which are held out from tuning."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.table import Table
from knn_core.model.decision import Decision
from knn_core.model.partitions import Partition
from knn_core.model.trainer import Trainer
from knn_core.recipe.model_config import ModelConfig
from knn_core.recipe.recipe import Task
from knn_core.recipe.validation import Validation
from knn_core.runtime.arrays import Floats, Ints, Mask
from knn_core.runtime.cache import memoize
from knn_core.runtime.errors import InputError
from knn_core.runtime.executor import map_parallel
from knn_core.tasks.evaluation.uncertainty import (
    MIN_GROUPS,
    compute_score_interval,
    find_clusterings,
)
from knn_core.tasks.sweep.curves import compute_cv_score
from knn_core.validation.experiment import Experiment, create_experiment
from knn_core.validation.labeled_dataset import LabeledDataset, TimeAxis
from knn_core.validation.metrics import Metric
from knn_core.validation.target import Target
from knn_core.validation.time.axis import find_time_columns

_MIN_TEST_ROWS = 20
_MIN_ROWS_PER_CLASS = 5
_MAX_TIME_BINS = 300
_MAX_LISTED_ERRORS = 10


@dataclass(frozen=True, eq=False)
class Evaluation:
    metric: Metric
    target: str
    rows: Ints = field(repr=False)  # Table positions.
    y_true: Any = field(repr=False)
    predictions: Floats = field(repr=False)
    score: float
    interval: tuple[float, float]  # The score's 95% confidence interval.
    cv_score: float
    baseline: float  # The score of `baseline_predictions`.
    baseline_predictions: Floats = field(repr=False)
    neighbor_tie_count: int  # Number of test rows with a tie at the k-th distance.
    vote_tie_count: int  # Number of test rows with a tie for the highest probability.
    group_count: int  # Number of independent groups among the test rows.
    is_too_small: bool  # Whether the test set is too small to support a conclusion.
    latest_period_score: float | None = None  # None unless a table with dates is shuffled.


@memoize
def evaluate_model(trainer: Trainer, metric: Metric, decision: Decision) -> Evaluation:
    data, target = trainer.data, trainer.target
    rows, predictions, is_tied = _predict_test_rows(trainer)
    y_true, clusterings = target.values[rows], find_clusterings(data, rows)
    thresholded_predictions = decision.apply_threshold(predictions, metric)
    if thresholded_predictions is predictions:
        cv_score = compute_cv_score(trainer, metric)
    else:
        fold_scores = [
            metric.score(fold_y_true, decision.apply_threshold(fold_predictions, metric))
            for fold_y_true, fold_predictions in trainer.predict_out_of_fold()
        ]
        cv_score = float(np.mean(fold_scores))

    test_folds = map(data.split.get_test_fold, data.split.test_windows)
    baseline_predictions = np.concatenate(
        [
            target.predict_baseline(train_rows, len(test_rows))
            for train_rows, test_rows in test_folds
        ]
    )
    top_class_counts = (predictions == predictions.max(axis=1, keepdims=True)).sum(axis=1)
    return Evaluation(
        metric=metric,
        target=target.name,
        rows=rows,
        y_true=y_true,
        predictions=predictions,
        score=metric.score(y_true, thresholded_predictions),
        interval=compute_score_interval(metric, y_true, thresholded_predictions, clusterings),
        cv_score=cv_score,
        baseline=metric.score(y_true, baseline_predictions),
        baseline_predictions=baseline_predictions,
        neighbor_tie_count=int(is_tied.sum()),
        vote_tie_count=int((top_class_counts > 1).sum()) if decision.threshold is None else 0,
        group_count=int(clusterings[0].max()) + 1,
        is_too_small=is_test_set_too_small(data),
    )


def is_test_set_too_small(data: LabeledDataset) -> bool:
    """Return whether the test set's row, group or minority class count is below its minimum."""
    rows, target = data.split.test_rows, data.target
    if len(rows) < _MIN_TEST_ROWS or len(np.unique(data.split.groups[rows])) < MIN_GROUPS:
        return True
    if len(target.classes) != 2:
        return False
    return bool(np.bincount(target.values[rows], minlength=2).min() < _MIN_ROWS_PER_CLASS)


def compute_test_score(trainer: Trainer, metric: Metric, decision: Decision) -> float:
    rows, predictions, _ = _predict_test_rows(trainer)
    return metric.score(trainer.target.values[rows], decision.apply_threshold(predictions, metric))


def compute_latest_period_score(
    experiment: Experiment, config: ModelConfig, metric: Metric, decision: Decision
) -> float | None:
    """Return the test score of a time-series split, if the table has dates but is shuffled."""
    table, target = experiment.table, experiment.target
    if experiment.validation.forward or not (time_columns := find_time_columns(table)):
        return None
    validation = experiment.validation.change(forward=True, time=time_columns[0], folds=2)
    return _score_time_series_split(
        table, target.name, target.task, validation, config, metric, decision
    )


def aggregate_by_time(axis: TimeAxis, evaluation: Evaluation, positive: int) -> pd.DataFrame:
    """Return the mean `actual` and `predicted` value, or rate of the class `positive`, by time."""
    timestamps = axis.timestamps[evaluation.rows]
    if axis.is_date and np.ptp(timestamps) > 30:
        timestamps = np.floor(timestamps)
    if len(distinct_timestamps := np.unique(timestamps)) > _MAX_TIME_BINS:
        bin_starts = distinct_timestamps[:: math.ceil(len(distinct_timestamps) / _MAX_TIME_BINS)]
        timestamps = bin_starts[np.searchsorted(bin_starts, timestamps, "right") - 1]
    y_true, y_pred = evaluation.y_true, evaluation.predictions[:, 0]
    if evaluation.metric.task == Task.CLASSIFICATION:
        y_true, y_pred = y_true == positive, evaluation.predictions[:, positive]
    frame = pd.DataFrame({"actual": y_true, "predicted": y_pred})
    if axis.is_date:
        return frame.groupby(pd.to_datetime(timestamps, unit="D")).mean()
    if not axis.columns:
        timestamps = timestamps + 1  # Row numbers start at 1.
    return frame.groupby(timestamps).mean()


def find_largest_errors(target: Target, evaluation: Evaluation, decision: Decision) -> pd.DataFrame:
    """Return `actual`, `predicted` and `magnitude`, indexed by table position.

    The magnitude is the absolute error, or the probability of an incorrectly predicted class.
    """
    y_true, predictions = evaluation.y_true, evaluation.predictions
    if target.classes:
        y_pred: Any = decision.predict_classes(predictions)
        magnitudes = np.where(y_pred != y_true, predictions[np.arange(len(y_true)), y_pred], 0)
    else:
        y_pred, magnitudes = predictions[:, 0], abs(predictions[:, 0] - y_true)
    error_count = min(_MAX_LISTED_ERRORS, int(np.count_nonzero(magnitudes)))
    top_indices = np.argsort(-magnitudes, kind="stable")[:error_count]
    columns = {
        "actual": target.decode_labels(y_true[top_indices]),
        "predicted": target.decode_labels(y_pred[top_indices]),
        "magnitude": magnitudes[top_indices],
    }
    return pd.DataFrame(columns, index=evaluation.rows[top_indices])


@memoize
def _predict_test_rows(trainer: Trainer) -> tuple[Ints, Floats, Mask]:
    """Return the test rows, their predictions, and a mask of those with tied neighbours."""

    def predict_window(window: tuple[Partition, Ints]) -> Any:
        partition, rows = window
        return rows, *trainer.fit(partition).predict_with_ties(trainer.data.get_features(rows))

    window_results = map_parallel(predict_window, trainer.list_test_partitions())
    rows, predictions, is_tied = map(np.concatenate, zip(*window_results, strict=True))
    return rows, predictions, is_tied


@memoize
def _score_time_series_split(
    table: Table,
    target: str,
    task: Task,
    validation: Validation,
    config: ModelConfig,
    metric: Metric,
    decision: Decision,
) -> float | None:
    try:
        data = create_experiment(table, target, task, validation).rows_for(config).labeled_data
        return compute_test_score(Trainer(data, config), metric, decision)
    except InputError:  # There are too few distinct dates.
        return None
