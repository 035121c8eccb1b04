"""The decision rule that maps class probabilities to a predicted class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from knn_core.readers.cells.categories import get_level_keys
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.metrics import METRICS, Metric

_THRESHOLDS = np.concatenate([np.arange(1, 10) / 1000, np.arange(1, 100) / 100])


@dataclass(frozen=True)
class Decision:
    """`threshold` requires a binary target. If it is None, the argmax class is predicted."""

    positive: int = 1  # Index of the positive class.
    threshold: float | None = None
    is_inferred: bool = False  # Whether `threshold` was tuned by cross-validation.

    def predict_classes(self, y_proba: Floats) -> Ints:
        if self.threshold is None:  # Ties are broken in favour of the first class.
            return np.asarray(y_proba.argmax(axis=1))
        is_positive = y_proba[:, self.positive] >= self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)

    def apply_threshold(self, predictions: Floats, metric: Metric) -> Floats:
        """Return one-hot thresholded `predictions`, unless `metric` is ROC AUC."""
        if self.threshold is None or metric.name == "roc_auc":
            return predictions
        return np.eye(2)[self.predict_classes(predictions)]

    def get_diagnostics(self, classes: tuple[Any, ...]) -> list[Diagnostic]:
        """Report the threshold, because the predicted class may not be the most probable one."""
        if self.threshold is None:
            return []
        code = "inferred threshold" if self.is_inferred else "threshold"
        label = str(classes[self.positive])
        return [create_diagnostic(code, label=label, percent=100 * self.threshold)]


def infer_positive_class(data: LabeledDataset) -> int:
    """Return the index of the class "yes" or 1, or else of the minority class."""
    labels = list(map(str, data.target.classes))
    if len(labels) != 2 or get_level_keys(labels) in (["no", "yes"], ["0", "1"]):
        return 1
    return int(np.bincount(data.target.values[data.split.train_rows], minlength=2).argmin())


def needs_threshold(data: LabeledDataset, metric: Metric) -> bool:
    """Return whether a binary target is imbalanced and `metric` is not accuracy.

    A majority vote rarely predicts the minority class, which all other metrics penalize.
    """
    return len(data.target.classes) == 2 and data.has_rare_classes and metric.name != "accuracy"


def find_best_threshold(y_true: Ints, y_proba: Floats, positive: int, metric: Metric) -> float:
    """Return the median of the best thresholds. For ROC AUC, balanced accuracy is optimized."""
    if metric.name == "roc_auc":
        metric = METRICS["balanced_accuracy"]
    distinct_rows, row_counts = np.unique(
        np.column_stack([y_true, y_proba]), axis=0, return_counts=True
    )

    def score_threshold(threshold: float) -> float:
        predictions = Decision(positive, threshold).apply_threshold(distinct_rows[:, 1:], metric)
        return metric.score(
            distinct_rows[:, 0].astype(np.int64), predictions, row_counts.astype(float)
        )

    scores = np.array(list(map(score_threshold, _THRESHOLDS)))
    best_thresholds = _THRESHOLDS[scores >= scores.max() - 1e-12]
    return float(best_thresholds[len(best_thresholds) // 2])
