"""The names and descriptions of the metrics, and the format of their scores."""

import math
from typing import TYPE_CHECKING

from knn_core.recipe.recipe import Task
from knn_core.render.messages.text import attach_unit, get_number_format

if TYPE_CHECKING:  # The command line starts without NumPy and pandas.
    from knn_core.tasks.sweep.result import SweepResult
    from knn_core.validation.metrics import Metric

METRIC_LABELS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "median_miss": "Median % error",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1_macro": "Macro F1",
    "roc_auc": "ROC AUC",
}
_DESCRIPTIONS = {
    "rmse": "the typical error, where large errors count most; lower is better",
    "mae": "the average absolute error; lower is better",
    "r2": "the proportion of the variance that is explained; 1 is perfect",
    "median_miss": "the percentage that half of the predictions come within; lower is better",
    "accuracy": "the proportion of rows predicted correctly",
    "balanced_accuracy": "accuracy with every class counting the same",
    "f1_macro": "precision and recall, averaged over the classes",
    "roc_auc": "how well the two classes are ranked apart; 0.5 is random",
}


def format_metric(metric: Metric, target: str | None = None) -> str:
    """Return the metric's label. With `target`, an error is labelled as being in its units."""
    label = METRIC_LABELS[metric.name]
    return f"{label} in {target}" if target is not None and metric.is_error else label


def describe_metric(metric: Metric) -> str:
    return _DESCRIPTIONS[metric.name]


def describe_baseline(metric: Metric) -> str:
    """Return what the baseline always predicts."""
    return "the mean" if metric.task == Task.REGRESSION else "the most frequent class"


def format_axis_title(metric: Metric) -> str:
    unit = f" in {metric.unit}" if metric.unit else ""
    return f"{format_metric(metric)}{unit} ({'lower' if metric.is_error else 'higher'} is better)"


def get_score_format(metric: Metric, score: float) -> str:
    return get_number_format(score, metric.unit) if metric.is_error or abs(score) > 10 else ".3f"


def format_score(metric: Metric, score: float, reference: float | None = None) -> str:
    """Format `score` with the metric's unit, at the precision of `reference` if given."""
    return attach_unit(
        format(score, "z" + get_score_format(metric, reference or score)), metric.unit
    )


def format_cell_score(result: SweepResult, cell: int) -> str:
    """Append the error margin if `result` is an estimate."""
    metric, score = result.metric, result.scores[cell]
    text = format_score(metric, score)
    if result.sample_size and math.isfinite(result.error_margins[cell]):
        text += f" ± {format_score(metric, result.error_margins[cell], reference=score)}"
    return text


def is_better_at_display_precision(result: SweepResult, score: float) -> bool:
    """Whether the best cell is better than `score` in the digits that are displayed."""
    best_score, metric = result.scores[result.best], result.metric
    is_better = metric.apply_sign(best_score) > metric.apply_sign(score)
    return bool(is_better) and format_score(metric, best_score) != format_score(metric, score)
