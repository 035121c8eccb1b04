"""The available metrics. Unlike in scikit-learn, error metrics are not negated."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from knn_core.recipe.recipe import Task
from knn_core.runtime.arrays import Floats
from knn_core.validation.metric_functions import FORMULAS, MEDIAN_PERCENTAGE_ERROR


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task
    scorer: str  # The scikit-learn scorer name.
    unit: str | None = field(default=None, compare=False)  # An error metric has the target's unit.

    @property
    def is_error(self) -> bool:
        return self.scorer.startswith("neg_")

    def with_unit(self, unit: str | None) -> Self:
        return replace(self, unit=unit) if unit and self.is_error and not self.unit else self

    def apply_sign[T: (float, Floats)](self, scores: T) -> T:
        """Convert to or from scikit-learn's convention, where higher is always better."""
        return 0.0 - scores if self.is_error else scores

    def get_scored_values(self, predictions: Floats) -> Any:
        """Return `y_pred`: predicted values, class indices or positive class probabilities."""
        is_continuous = self.task == Task.REGRESSION or self.name == "roc_auc"
        return predictions[:, -1] if is_continuous else predictions.argmax(axis=1)

    def score(self, y_true: Any, predictions: Floats, weights: Any = None) -> float:
        """`predictions` are class probabilities, or one column of predicted values."""
        weights = np.ones(len(y_true)) if weights is None else weights
        return float(FORMULAS[self.name](y_true, self.get_scored_values(predictions), weights))


METRICS = {
    metric.name: metric
    for metric in (
        Metric("rmse", Task.REGRESSION, "neg_root_mean_squared_error"),
        Metric("mae", Task.REGRESSION, "neg_mean_absolute_error"),
        Metric("r2", Task.REGRESSION, "r2"),
        Metric("median_miss", Task.REGRESSION, MEDIAN_PERCENTAGE_ERROR, "%"),
        Metric("accuracy", Task.CLASSIFICATION, "accuracy"),
        Metric("balanced_accuracy", Task.CLASSIFICATION, "balanced_accuracy"),
        Metric("f1_macro", Task.CLASSIFICATION, "f1_macro"),
        Metric("roc_auc", Task.CLASSIFICATION, "roc_auc"),
    )
}
