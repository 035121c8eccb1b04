"""The definition of each metric, as a function of sufficient statistics.

The `compute_*` functions broadcast over a leading k axis, so a sweep scores every k in one call.
`FORMULAS` computes the statistics of one set of weighted predictions and calls them. With
sample weights, a count is a sum of weights.

An undefined metric is NaN. scikit-learn's functions are not used because they warn when a small
fold lacks a class, and suppressing a warning is not thread-safe. This module must not import
scikit-learn or numba.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from knn_core.runtime.arrays import Floats, Ints

# Names of the scorers that scikit-learn does not have.
MEDIAN_PERCENTAGE_ERROR = "neg_median_percentage_miss"
BRIER = "neg_summed_brier_score"

_MIN_DENOMINATOR = 1e-300

type Statistic = Any  # A scalar, or an array with one value per k.


def compute_mse(squared_error_sum: Statistic, row_count: float) -> Statistic:
    return squared_error_sum / row_count


def compute_rmse(squared_error_sum: Statistic, row_count: float) -> Statistic:
    return np.sqrt(compute_mse(squared_error_sum, row_count))


def compute_mae(absolute_error_sum: Statistic, row_count: float) -> Statistic:
    return absolute_error_sum / row_count


def compute_r2(mse: Statistic, target_variance: float, unweighted_row_count: int) -> Statistic:
    """As in scikit-learn, a constant target scores 1 if `mse` is 0, and otherwise 0."""
    if unweighted_row_count < 2:
        return np.full(np.shape(mse), np.nan)
    if target_variance == 0:
        return np.where(mse == 0, 1.0, 0.0)
    return 1 - mse / target_variance


def compute_percentage_errors(y_true: Floats, y_pred: Any) -> Any:
    return 100 * abs(y_pred - y_true) / abs(y_true).clip(_MIN_DENOMINATOR)


def compute_median_percentage_error(sorted_errors: Floats, cumulative_weights: Any) -> Statistic:
    """Return the weighted median along the last axis, or NaN if any error is NaN.

    `sorted_errors` are ascending percentage errors. `cumulative_weights` is one-dimensional.
    """
    if not len(cumulative_weights):
        return np.full(sorted_errors.shape[:-1], np.nan)
    half_weight = cumulative_weights[-1] / 2
    lower_index = np.searchsorted(cumulative_weights, half_weight, "left")
    upper_index = np.searchsorted(cumulative_weights, half_weight, "right")
    median = sorted_errors[..., [lower_index, upper_index]].mean(axis=-1)
    return np.where(np.isnan(sorted_errors[..., -1]), np.nan, median)  # NaN sorts last.


def compute_accuracy(correct_count: Statistic, row_count: float) -> Statistic:
    return correct_count / row_count


def compute_balanced_accuracy(correct_counts: Any, actual_counts: Any) -> Statistic:
    """Return the mean recall of the classes that occur. The last axis is the class."""
    is_present = actual_counts > 0
    return (correct_counts[..., is_present] / actual_counts[is_present]).mean(axis=-1)


def compute_f1_macro(correct_counts: Any, predicted_counts: Any, actual_counts: Any) -> Statistic:
    """Return the mean F1 of the classes that occur or are predicted. The last axis is the class."""
    denominators = actual_counts + predicted_counts
    is_present = denominators > 0
    f1_by_class = 2 * correct_counts / np.where(is_present, denominators, 1)
    return f1_by_class.sum(axis=-1) / is_present.sum(axis=-1)


def compute_roc_auc(
    concordant_count: Statistic, tied_count: Statistic, pair_count: float
) -> Statistic:
    """Return the area under the ROC curve from counts of (negative, positive) row pairs.

    A pair is concordant if its positive row has the higher probability.
    """
    if pair_count == 0:
        return np.full(np.shape(concordant_count), np.nan)
    return (concordant_count + tied_count / 2) / pair_count


def compute_brier_score(
    true_probability_sum: Statistic, squared_probability_sum: Statistic, row_count: float
) -> Statistic:
    """Return the mean squared distance between the probabilities and the one-hot true class.

    For one row, that is 1 - 2 * (probability of the true class) + (sum of squared probabilities).
    """
    return (row_count - 2 * true_probability_sum + squared_probability_sum) / row_count


def _sum_squared_errors(y_true: Floats, y_pred: Any, weights: Floats) -> Any:
    return (weights * (y_pred - y_true) ** 2).sum()


def _evaluate_rmse(y_true: Floats, y_pred: Floats, weights: Floats) -> Any:
    return compute_rmse(_sum_squared_errors(y_true, y_pred, weights), weights.sum())


def _evaluate_mae(y_true: Floats, y_pred: Floats, weights: Floats) -> Any:
    return compute_mae((weights * abs(y_pred - y_true)).sum(), weights.sum())


def _evaluate_r2(y_true: Floats, y_pred: Floats, weights: Floats) -> Any:
    total_weight = weights.sum()
    mse = compute_mse(_sum_squared_errors(y_true, y_pred, weights), total_weight)
    variance = 0.0
    if np.ptp(y_true[weights > 0]):  # Rounding could give a constant target a nonzero variance.
        target_mean = np.average(y_true, weights=weights)
        variance = _sum_squared_errors(y_true, target_mean, weights) / total_weight
    return compute_r2(mse, variance, len(y_true))


def _evaluate_median_percentage_error(y_true: Floats, y_pred: Floats, weights: Floats) -> Any:
    errors = compute_percentage_errors(y_true, y_pred)
    order = np.argsort(errors)
    return compute_median_percentage_error(errors[order], weights[order].cumsum())


def _evaluate_accuracy(y_true: Ints, y_pred: Ints, weights: Floats) -> Any:
    return compute_accuracy((weights * (y_true == y_pred)).sum(), weights.sum())


def _evaluate_balanced_accuracy(y_true: Ints, y_pred: Ints, weights: Floats) -> Any:
    return compute_balanced_accuracy(
        correct_counts=np.bincount(y_true, weights * (y_true == y_pred)),
        actual_counts=np.bincount(y_true, weights),
    )


def _evaluate_f1_macro(y_true: Ints, y_pred: Ints, weights: Floats) -> Any:
    class_count = max(y_true.max(), y_pred.max()) + 1
    return compute_f1_macro(
        correct_counts=np.bincount(y_true, weights * (y_true == y_pred), class_count),
        predicted_counts=np.bincount(y_pred, weights, class_count),
        actual_counts=np.bincount(y_true, weights, class_count),
    )


def _evaluate_roc_auc(y_true: Ints, positive_probabilities: Floats, weights: Floats) -> Any:
    ranks = np.unique(positive_probabilities, return_inverse=True)[1]
    negatives_by_rank = np.bincount(ranks, weights * (y_true == 0))
    positives_by_rank = np.bincount(ranks, weights * (y_true == 1))
    return compute_roc_auc(
        concordant_count=positives_by_rank @ (negatives_by_rank.cumsum() - negatives_by_rank),
        tied_count=positives_by_rank @ negatives_by_rank,
        pair_count=negatives_by_rank.sum() * positives_by_rank.sum(),
    )


# By metric name: a function of (y_true, y_pred, weights).
FORMULAS: dict[str, Callable[[Any, Any, Floats], Any]] = {
    "rmse": _evaluate_rmse,
    "mae": _evaluate_mae,
    "r2": _evaluate_r2,
    "median_miss": _evaluate_median_percentage_error,
    "accuracy": _evaluate_accuracy,
    "balanced_accuracy": _evaluate_balanced_accuracy,
    "f1_macro": _evaluate_f1_macro,
    "roc_auc": _evaluate_roc_auc,
}
