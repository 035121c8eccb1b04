"""A classifier's test results by class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support, roc_curve

from knn_core.model.decision import Decision
from knn_core.runtime.arrays import Floats, Ints
from knn_core.validation.metrics import METRICS

MAX_PLOTTED_CLASSES = 20
_MAX_ROC_CURVES = 8
_MAX_ROC_POINTS = 500


@dataclass(frozen=True, eq=False)
class RocCurve:
    class_index: int  # The positive class of the one-vs-rest curve.
    false_positive_rates: Floats
    true_positive_rates: Floats
    area: float


@dataclass(frozen=True, eq=False)
class ClassResults:
    y_true: Ints
    y_proba: Floats
    classes: tuple[Any, ...]
    decision: Decision

    @cached_property
    def y_pred(self) -> Ints:
        return self.decision.predict_classes(self.y_proba)

    def compute_class_table(self) -> pd.DataFrame:
        """Return the columns `label`, `precision`, `recall` and `support`."""
        precision, recall, _, support = precision_recall_fscore_support(
            self.y_true,
            self.y_pred,
            labels=range(len(self.classes)),
            average=None,
            zero_division=np.nan,
        )
        labels = list(map(str, self.classes))
        return pd.DataFrame(
            {"label": labels, "precision": precision, "recall": recall, "support": support}
        )

    def compute_roc_curves(self) -> list[RocCurve]:
        class_indices = [self.decision.positive]
        if len(self.classes) != 2:
            class_indices = find_common_classes(
                self.y_true, len(self.classes), _MAX_ROC_CURVES
            ).tolist()
        curves = []
        for class_index in class_indices:
            is_class, y_score = self.y_true == class_index, self.y_proba[:, class_index]
            if is_class.any() and not is_class.all():
                false_positive_rates, true_positive_rates, _ = roc_curve(is_class, y_score)
                point_indices = np.unique(
                    np.linspace(0, len(true_positive_rates) - 1, _MAX_ROC_POINTS).astype(int)
                )
                area = METRICS["roc_auc"].score(is_class.astype(np.int64), y_score[:, None])
                curves.append(
                    RocCurve(
                        class_index,
                        false_positive_rates[point_indices],
                        true_positive_rates[point_indices],
                        area,
                    )
                )
        return curves

    def compute_recall_at(self, fraction: float) -> float | None:
        """Return the recall within the top `fraction` of rows, or None if no row is positive."""
        positive = self.decision.positive
        if not (self.y_true == positive).any():
            return None
        return float(
            compute_recall_at(self.y_true, self.y_proba, positive, fraction * len(self.y_true))
        )


def find_common_classes(
    y_true: Ints, class_count: int, max_count: int = MAX_PLOTTED_CLASSES
) -> Ints:
    class_counts = np.bincount(y_true, minlength=class_count)
    return np.sort(np.argsort(-class_counts, kind="stable")[:max_count])


def compute_recall_at(y_true: Ints, y_proba: Floats, positive: int, row_count: Any) -> Any:
    """Return the recall within the `row_count` most probable rows. Ties are interpolated."""
    _, ranks, tie_sizes = np.unique(-y_proba[:, positive], return_inverse=True, return_counts=True)
    true_positives = np.bincount(ranks, y_true == positive).cumsum()
    true_positive_count = np.interp(row_count, [0, *tie_sizes.cumsum()], [0, *true_positives])
    return true_positive_count / max(true_positives[-1], 1)
