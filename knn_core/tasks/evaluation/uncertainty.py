"""Confidence intervals for a test score, by cluster bootstrap.

Rows of one group are not independent, so whole groups are resampled. The bootstrap's standard
deviation is multiplied by a Student's t quantile, because it is estimated from few groups.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from knn_core.recipe.recipe import Task
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.cancellation import raise_if_cancelled
from knn_core.validation.grouping.groups import group_equal_rows
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.metrics import Metric

MIN_GROUPS = 4
_RESAMPLE_COUNT = 200
_PERIOD_COUNT = 6
_Z_95 = 1.96


def find_clusterings(data: LabeledDataset, rows: Ints) -> list[Ints]:
    """Return cluster ids by group, and for a time series also by period."""
    clusterings = [pd.factorize(data.split.groups[rows])[0]]
    if data.split.is_time_series and data.time_axis:
        timestamps = np.nan_to_num(data.time_axis.timestamps[rows])
        period_edges = np.quantile(timestamps, np.arange(1, _PERIOD_COUNT) / _PERIOD_COUNT)
        period_ids = pd.factorize(np.searchsorted(period_edges, timestamps))[0]
        if period_ids.max() + 1 >= MIN_GROUPS:
            clusterings.append(period_ids)
    return clusterings


def compute_score_interval(
    metric: Metric, y_true: Any, predictions: Floats, clusterings: list[Ints]
) -> tuple[float, float]:
    """Return the 95% interval, or NaN if there are fewer than `MIN_GROUPS` groups."""
    score, group_count = metric.score(y_true, predictions), int(clusterings[0].max()) + 1
    if group_count < MIN_GROUPS or np.isnan(score):
        return np.nan, np.nan
    compute_margin = partial(_compute_bootstrap_margin, metric, y_true, [predictions], clusterings)
    if metric.task == Task.CLASSIFICATION:
        margin = compute_margin(lambda scores: scores[:, 0])
        effective_size: float = group_count
        if 0 < score < 1 and margin > 0:
            effective_size = min(len(y_true), score * (1 - score) * (_Z_95 / margin) ** 2)
        elif metric.name != "accuracy":
            effective_size = min(
                group_count, 4 * int(np.unique(y_true, return_counts=True)[1].min())
            )
        return _compute_wilson_interval(score, effective_size)

    # An error's distribution is skewed, so its interval is symmetric on a logarithmic scale.
    error = score if metric.is_error else 1 - score

    def compute_log_errors(scores: Floats) -> Floats:
        errors = scores[:, 0] if metric.is_error else 1 - scores[:, 0]
        return np.log(np.maximum(errors, error / 100 or 1))

    margin = compute_margin(compute_log_errors)
    # A test set with few groups or a heavy tail probably lacks the largest errors, so the upper
    # bound is widened by the skewness of the groups' losses.
    absolute_errors = abs(predictions[:, 0] - y_true)
    losses = (absolute_errors / (absolute_errors.max() or 1)) ** (1 if metric.name == "mae" else 2)
    deviations = np.bincount(clusterings[0], losses - losses.mean())
    skewness = max(3 / group_count, (deviations**3).sum() / ((deviations**2).sum() ** 1.5 or 1))
    lower_bound, upper_bound = (
        float(error / np.exp(margin)),
        float(error * np.exp(margin * (1 + skewness))),
    )
    return (lower_bound, upper_bound) if metric.is_error else (1 - upper_bound, 1 - lower_bound)


def compute_paired_margin(
    metric: Metric,
    y_true: Any,
    first_predictions: Floats,
    second_predictions: Floats,
    clusterings: list[Ints],
) -> float:
    """Return the smallest significant difference between the scores of two sets of predictions."""
    if clusterings[0].max() + 1 < MIN_GROUPS:
        return np.inf
    return _compute_bootstrap_margin(
        metric,
        y_true,
        [first_predictions, second_predictions],
        clusterings,
        lambda scores: scores[:, 0] - scores[:, 1],
    )


def _compute_bootstrap_margin(
    metric: Metric,
    y_true: Any,
    prediction_sets: list[Floats],
    clusterings: list[Ints],
    compute_statistic: Callable[[Floats], Floats],
) -> float:
    """Return the widest 95% half-width over `clusterings`.

    `compute_statistic` maps a resample x prediction set array of scores to one value per resample.
    """
    # Rows with equal targets and predictions are scored as one weighted row, for speed.
    scored_values = map(metric.get_scored_values, prediction_sets)
    outcome_ids = group_equal_rows(pd.DataFrame(np.column_stack([y_true, *scored_values])))
    first_rows = np.unique(outcome_ids, return_index=True)[1]
    y_true, prediction_sets = y_true[first_rows], [values[first_rows] for values in prediction_sets]
    generator, margins = np.random.default_rng(0), []
    for cluster_ids in clusterings:
        cluster_count, scores = cluster_ids.max() + 1, []
        for _ in range(_RESAMPLE_COUNT):
            raise_if_cancelled()
            draw_counts = np.bincount(
                generator.integers(cluster_count, size=cluster_count), minlength=cluster_count
            )
            weights = np.bincount(outcome_ids, draw_counts[cluster_ids])
            scores.append([metric.score(y_true, values, weights) for values in prediction_sets])
        standard_error = pd.Series(compute_statistic(np.array(scores))).std()
        cluster_sizes = np.bincount(cluster_ids)
        effective_count = max(
            2.0, cluster_sizes.sum() ** 2 / (cluster_sizes**2).sum()
        )  # Kish's formula.
        correction = (effective_count / (effective_count - 1)) ** 0.5
        margins.append(stdtrit(effective_count - 1, 0.975) * standard_error * correction)
    return float(np.nan_to_num(max(margins), nan=np.inf))


def _compute_wilson_interval(proportion: float, sample_size: float) -> tuple[float, float]:
    """Return the 95% Wilson interval, whose width is nonzero even if `proportion` is 0 or 1."""
    if not sample_size:
        return 0.0, 1.0
    ratio = _Z_95**2 / sample_size
    center = proportion + ratio / 2
    half_width = math.sqrt(ratio * proportion * (1 - proportion) + ratio**2 / 4)
    lower_bound = (center - half_width) / (1 + ratio)
    upper_bound = (center + half_width) / (1 + ratio)
    return max(0.0, lower_bound), min(1.0, upper_bound)
