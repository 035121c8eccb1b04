"""Accumulators of the metrics' sufficient statistics for every k, one block of queries at a time.

The metrics are defined in `metric_functions`. Scores have scikit-learn's scorer names and signs:
higher is better.

In `add`, `rows` are indices into `y_true`. Rows may share a neighbour list, so the predictions for
`rows[i]` are `predictions[list_indices[i]]`, with one entry per k.
"""

from collections.abc import Collection

import numpy as np

from knn_core.runtime.arrays import Floats, Ints
from knn_core.search.engine.jit import compile_kernel
from knn_core.validation.metric_functions import (
    BRIER,
    MEDIAN_PERCENTAGE_ERROR,
    compute_accuracy,
    compute_balanced_accuracy,
    compute_brier_score,
    compute_f1_macro,
    compute_mae,
    compute_median_percentage_error,
    compute_mse,
    compute_percentage_errors,
    compute_r2,
    compute_rmse,
    compute_roc_auc,
)

REGRESSION_SCORERS = (
    "neg_root_mean_squared_error",
    "neg_mean_squared_error",
    "neg_mean_absolute_error",
    "r2",
)
CLASSIFICATION_SCORERS = ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc")
# Scorers that need class probabilities or per-row storage, and are computed only on request.
_OPTIONAL_SCORERS = ("roc_auc", BRIER, MEDIAN_PERCENTAGE_ERROR)


def select_optional_metrics(scorers: Collection[str]) -> tuple[str, ...]:
    """Return the `scorers` that an accumulator computes only if they are in `optional_metrics`."""
    return tuple(name for name in _OPTIONAL_SCORERS if name in scorers)


class RegressionAccumulator:
    def __init__(
        self, y_true: Floats, k_count: int, optional_metrics: Collection[str] = ()
    ) -> None:
        self.y_true = y_true
        self.squared_error_sums = np.zeros(k_count)
        self.absolute_error_sums = np.zeros(k_count)
        self.percentage_errors: Floats | None = None
        if MEDIAN_PERCENTAGE_ERROR in optional_metrics:
            self.percentage_errors = np.empty((k_count, len(y_true)))

    def add(self, rows: Ints, list_indices: Ints, predictions: Floats) -> None:
        """`predictions` has the shape (neighbour lists, k values, 1)."""
        if self.percentage_errors is not None:
            self.percentage_errors[:, rows] = compute_percentage_errors(
                self.y_true[rows], predictions[list_indices, :, 0].T
            )
        _accumulate_errors(
            self.y_true,
            rows,
            list_indices,
            predictions,
            self.squared_error_sums,
            self.absolute_error_sums,
        )

    def compute_scores(self) -> dict[str, Floats]:
        row_count = len(self.y_true)
        mse = compute_mse(self.squared_error_sums, row_count)
        scores = {
            "neg_root_mean_squared_error": -compute_rmse(self.squared_error_sums, row_count),
            "neg_mean_squared_error": -mse,
            "neg_mean_absolute_error": -compute_mae(self.absolute_error_sums, row_count),
            "r2": compute_r2(mse, self.y_true.var(), row_count),
        }
        if self.percentage_errors is not None:
            scores[MEDIAN_PERCENTAGE_ERROR] = -compute_median_percentage_error(
                np.sort(self.percentage_errors), cumulative_weights=np.arange(1.0, row_count + 1)
            )
        return scores


class ClassificationAccumulator:
    def __init__(
        self, y_true: Ints, k_count: int, class_count: int, optional_metrics: Collection[str]
    ) -> None:
        self.y_true = y_true
        self.correct_counts = np.zeros((k_count, class_count))
        self.predicted_counts = np.zeros((k_count, class_count))
        self.needs_brier_score = BRIER in optional_metrics
        self.true_probability_sums = np.zeros(k_count)
        self.squared_probability_sums = np.zeros(k_count)
        self.positive_probabilities: Floats | None = None
        if "roc_auc" in optional_metrics:
            self.positive_probabilities = np.empty((k_count, len(y_true)))

    def add(self, rows: Ints, list_indices: Ints, predictions: Floats) -> None:
        """The last axis of `predictions` holds the predicted class, or all class probabilities."""
        if self.needs_brier_score:
            true_probabilities = predictions[list_indices, :, self.y_true[rows]]
            squared_norms = np.einsum("lkc,lkc->lk", predictions, predictions)
            self.true_probability_sums += true_probabilities.sum(axis=0)
            self.squared_probability_sums += squared_norms[list_indices].sum(axis=0)
        if self.positive_probabilities is not None:
            self.positive_probabilities[:, rows] = predictions[list_indices, :, 1].T
        if predictions.shape[2] > 1:
            # The second term propagates NaN, which `argmax` would turn into class 0.
            predictions = predictions.argmax(axis=2, keepdims=True) + 0 * predictions[:, :, :1]
        _accumulate_class_counts(
            self.y_true, rows, list_indices, predictions, self.correct_counts, self.predicted_counts
        )

    def compute_scores(self) -> dict[str, Floats]:
        """Every score is NaN for a k at which some prediction was NaN."""
        row_count = len(self.y_true)
        actual_counts = np.bincount(self.y_true, minlength=self.correct_counts.shape[1])
        scores = {
            "accuracy": compute_accuracy(self.correct_counts.sum(axis=1), row_count),
            "balanced_accuracy": compute_balanced_accuracy(self.correct_counts, actual_counts),
            "f1_macro": compute_f1_macro(self.correct_counts, self.predicted_counts, actual_counts),
        }
        if self.needs_brier_score:
            scores[BRIER] = -compute_brier_score(
                self.true_probability_sums, self.squared_probability_sums, row_count
            )
        if self.positive_probabilities is not None:
            scores["roc_auc"] = compute_roc_auc(
                *_count_pairs(self.y_true, self.positive_probabilities)
            )
        has_nan = np.isnan(self.correct_counts[:, 0])
        return {name: np.where(has_nan, np.nan, values) for name, values in scores.items()}


def _count_pairs(y_true: Ints, positive_probabilities: Floats) -> tuple[Ints, Ints, int]:
    """Count the (negative, positive) row pairs: concordant per k, tied per k, and in total."""
    negatives = positive_probabilities.compress(y_true == 0, axis=1)
    positives = positive_probabilities.compress(y_true == 1, axis=1)
    negatives.sort()
    positives.sort()
    concordant_counts = np.empty(len(negatives), np.int64)
    tied_counts = np.empty(len(negatives), np.int64)
    _count_sorted_pairs(negatives, positives, concordant_counts, tied_counts)
    return concordant_counts, tied_counts, negatives.shape[1] * positives.shape[1]


@compile_kernel
def _accumulate_errors(
    y_true: Floats,
    rows: Ints,
    list_indices: Ints,
    predictions: Floats,
    squared_error_sums: Floats,
    absolute_error_sums: Floats,
) -> None:
    for position in range(len(rows)):
        actual_value = y_true[rows[position]]
        list_index = list_indices[position]
        for k_index in range(len(squared_error_sums)):
            error = predictions[list_index, k_index, 0] - actual_value
            squared_error_sums[k_index] += error * error
            absolute_error_sums[k_index] += abs(error)


@compile_kernel
def _accumulate_class_counts(
    y_true: Ints,
    rows: Ints,
    list_indices: Ints,
    predictions: Floats,
    correct_counts: Floats,
    predicted_counts: Floats,
) -> None:
    """A NaN prediction is recorded as NaN in column 0 of `correct_counts`."""
    for position in range(len(rows)):
        actual_class = np.uint64(y_true[rows[position]])
        list_index = np.uint64(list_indices[position])
        for k_index in range(len(correct_counts)):
            if np.isnan(predictions[list_index, k_index, 0]):
                correct_counts[k_index, 0] = np.nan
                continue
            predicted_class = np.uint64(predictions[list_index, k_index, 0])
            predicted_counts[k_index, predicted_class] += 1
            correct_counts[k_index, predicted_class] += predicted_class == actual_class


@compile_kernel
def _count_sorted_pairs(
    negatives: Floats, positives: Floats, concordant_counts: Ints, tied_counts: Ints
) -> None:
    """Fill both count arrays in one merge pass per k over the two classes' sorted probabilities."""
    negative_count = negatives.shape[1]
    for k_index in range(len(concordant_counts)):
        # The negatives in [tie_start, tie_end) equal the current positive.
        tie_start = tie_end = concordant_count = tied_count = 0
        for position in range(positives.shape[1]):
            positive_probability = positives[k_index, position]
            while (
                tie_start < negative_count
                and negatives[k_index, np.uint64(tie_start)] < positive_probability
            ):
                tie_start += 1
            while (
                tie_end < negative_count
                and negatives[k_index, np.uint64(tie_end)] <= positive_probability
            ):
                tie_end += 1
            concordant_count += tie_start
            tied_count += tie_end - tie_start
        concordant_counts[k_index] = concordant_count
        tied_counts[k_index] = tied_count
