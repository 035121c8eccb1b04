"""Test results for a non-technical reader: errors in the target's units, and example rows."""

from typing import NamedTuple

import numpy as np

from knn_core.model.decision import Decision
from knn_core.runtime.arrays import Mask
from knn_core.tasks.evaluation.evaluation import Evaluation
from knn_core.validation.metrics import METRICS


class ErrorSummary(NamedTuple):
    """Statistics of the absolute errors."""

    mean: float
    median: float
    percentile_90: float
    baseline_mean: float  # The MAE of always predicting the training mean.


class AccuracySummary(NamedTuple):
    correct_count: int
    recall: float | None  # None unless the target is binary.
    precision: float | None


def summarize_errors(evaluation: Evaluation) -> ErrorSummary:
    y_true, mae = evaluation.y_true, METRICS["mae"]
    errors = abs(evaluation.predictions[:, 0] - y_true)
    median, percentile_90 = np.quantile(errors, [0.5, 0.9], method="higher").tolist()
    return ErrorSummary(
        mean=mae.score(y_true, evaluation.predictions),
        median=median,
        percentile_90=percentile_90,
        baseline_mean=mae.score(y_true, evaluation.baseline_predictions),
    )


def summarize_accuracy(evaluation: Evaluation, decision: Decision) -> AccuracySummary:
    y_true, y_pred = evaluation.y_true, decision.predict_classes(evaluation.predictions)
    is_correct, is_binary = y_pred == y_true, evaluation.predictions.shape[1] == 2

    def compute_correct_fraction(mask: Mask) -> float | None:
        return float(is_correct[mask].mean()) if is_binary and mask.any() else None

    return AccuracySummary(
        correct_count=int(is_correct.sum()),
        recall=compute_correct_fraction(y_true == decision.positive),
        precision=compute_correct_fraction(y_pred == decision.positive),
    )


def select_examples(evaluation: Evaluation, decision: Decision) -> dict[str, int]:
    """Return the index of a good, a typical and a poor test row.

    For classification, "poor" is a misclassified row. A key without a matching row is omitted.
    """
    y_true, predictions = evaluation.y_true, evaluation.predictions
    if predictions.shape[1] == 1:
        error_order = np.argsort(abs(predictions[:, 0] - y_true), kind="stable")
        good_indices, poor_indices = (
            error_order[[len(error_order) // 10]],
            error_order[[len(error_order) * 9 // 10]],
        )
    else:
        is_misclassified = decision.predict_classes(predictions) != y_true
        error_order = np.lexsort((-predictions[np.arange(len(y_true)), y_true], is_misclassified))
        correct_indices, misclassified_indices = (
            error_order[~is_misclassified[error_order]],
            error_order[is_misclassified[error_order]],
        )
        good_indices, poor_indices = (
            correct_indices[len(correct_indices) // 10 :],
            misclassified_indices[len(misclassified_indices) // 2 :],
        )
    indices_by_quality = {
        "good": good_indices,
        "typical": error_order[len(error_order) // 2 :],
        "poor": poor_indices,
    }
    return {
        quality: int(indices[0]) for quality, indices in indices_by_quality.items() if len(indices)
    }
