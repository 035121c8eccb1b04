"""Extreme values that would dominate a score or a distance, and recipe changes that fix them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from knn_core.dataset.formulas.conditions import build_condition, combine_conditions
from knn_core.dataset.formulas.parsing import quote_identifier
from knn_core.dataset.table import Table
from knn_core.recipe.recipe import Recipe
from knn_core.runtime.cache import memoize
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.validation.experiment import Experiment
from knn_core.validation.labeled_dataset import LabeledDataset


@dataclass(frozen=True)
class SuggestedFixes:
    """Each dict holds keyword arguments for `Recipe.change`, or is empty if inapplicable."""

    row_count: int = 0  # The number of rows that `filter_changes` removes.
    filter_changes: dict[str, Any] = field(default_factory=dict)
    log_changes: dict[str, Any] = field(default_factory=dict)


def suggest_outlier_fixes(table: Table, name: str, outlier: float) -> SuggestedFixes:
    row_count = int((table.get_filtered_column(name) == outlier).sum())
    return SuggestedFixes(row_count, _extend_filter(table, name, "is not", outlier))


def check_target_skew(
    experiment: Experiment, recipe: Recipe
) -> tuple[Diagnostic, SuggestedFixes] | None:
    """Report a target whose largest 1% of training values cause half of the variance."""
    table, target = experiment.table, experiment.target
    if target.classes or (tail_threshold := _find_tail_threshold(experiment.labeled_data)) is None:
        return None
    values = table.get_filtered_column(target.name)
    row_count, log_name = int((values > tail_threshold).sum()), f"log {target.name}"
    log_changes: dict[str, Any] = {}
    if values.min() >= 0 and (log_name in recipe.add or log_name not in table.schema):
        formula = f"{'log' if values.min() > 0 else 'log1p'}({quote_identifier(target.name)})"
        log_changes = {"add": {**recipe.add, log_name: formula}, "target": log_name}
    filter_changes = _extend_filter(table, target.name, "is at most", tail_threshold)
    return (
        create_diagnostic(
            "skewed target", target.name, row_count, limit=tail_threshold, unit=target.unit
        ),
        SuggestedFixes(row_count, filter_changes, log_changes),
    )


@memoize
def _find_tail_threshold(data: LabeledDataset) -> float | None:
    values = np.sort(data.target.values[data.split.train_rows])
    squared_deviations = (values - values.mean()) ** 2
    tail_sums = squared_deviations[::-1][: len(values) // 100].cumsum()
    if not len(tail_sums) or not tail_sums[-1] > 0.5 * squared_deviations.sum():
        return None
    threshold = values[-2 - int(np.searchsorted(tail_sums, 0.5 * squared_deviations.sum()))]
    return float(threshold) if np.median(values) < threshold < values[-1] else None


def _extend_filter(table: Table, name: str, operator: str, value: float) -> dict[str, Any]:
    """Return the `where` change that adds a condition on `name`. Missing values satisfy it."""
    condition = build_condition(name, operator, value)
    if table.frame[name].hasnans:
        condition += f" or missing({quote_identifier(name)})"
    return {"where": combine_conditions(table.where, condition)}
