"""Check whether the metric is suitable for the data. Only training rows are used."""

import numpy as np

from knn_core.model.trainer import Trainer
from knn_core.runtime.arrays import Floats
from knn_core.runtime.cache import memoize
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.metrics import Metric

ALTERNATIVE_METRICS = {"accuracy": "balanced_accuracy", "rmse": "mae"}
_SAMPLE_SIZE = 5_000
_MAX_MAJORITY_FRACTION = 0.7


@memoize
def check_metric(trainer: Trainer, metric: Metric) -> Diagnostic | None:
    if metric.name == "accuracy":
        return _check_class_imbalance(trainer.data)
    if metric.name != "rmse":
        return None
    folds = trainer.predict_out_of_fold(_SAMPLE_SIZE)
    errors = [predictions[:, 0] - y_true for y_true, predictions in folds]
    return check_error_concentration(np.concatenate(errors))


def check_error_concentration(errors: Floats) -> Diagnostic | None:
    """Report if the largest 1% of `errors` (at least 10) sum to half of the squared error."""
    squared_errors = np.sort(errors**2)[::-1]
    tail_size = max(10, len(squared_errors) // 100)
    if (
        len(squared_errors) < 100
        or not squared_errors[0]
        or squared_errors[:tail_size].sum() < 0.5 * squared_errors.sum()
    ):
        return None
    dominant_error_count = (
        int(np.searchsorted(squared_errors.cumsum(), squared_errors.sum() / 2)) + 1
    )
    return create_diagnostic(
        "concentrated errors", count=dominant_error_count, rows=len(squared_errors)
    )


def _check_class_imbalance(data: LabeledDataset) -> Diagnostic | None:
    rows = data.split.train_rows
    class_fractions = np.bincount(data.target.values[rows]) / len(rows)
    if class_fractions.max() < _MAX_MAJORITY_FRACTION:
        return None
    majority_label = str(data.target.classes[class_fractions.argmax()])
    return create_diagnostic(
        "imbalance", fraction=float(class_fractions.max()), label=majority_label
    )
