"""Select rows for targeting by out-of-fold probability, and compute the cumulative profit."""

from dataclasses import dataclass

import numpy as np

from knn_core.recipe.recipe import TargetingConfig
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import match_name
from knn_core.validation.experiment import Experiment


@dataclass(frozen=True, eq=False)
class TargetingPlan:
    rows: Ints  # Table positions, by descending expected profit.
    size: int  # The first `size` rows are selected.
    threshold: float | None  # The lowest probability of a selected row.
    true_positives: Floats  # Cumulative sums from 0. An unlabelled row adds its probability.
    profits: Floats | None  # Cumulative sums from 0. None without a `catch_value`.

    @property
    def curve(self) -> Floats:
        return self.true_positives if self.profits is None else self.profits


def create_plan(
    experiment: Experiment, probabilities: Floats, positive: int, config: TargetingConfig
) -> TargetingPlan:
    """Select the rows with a positive expected profit. The selection does not use their labels."""
    true_positive_value = _resolve_amount(experiment, config.catch_value)
    cost_per_row = _resolve_amount(experiment, config.call_cost)
    cost_per_row = 0 if cost_per_row is None else cost_per_row
    priorities = (
        probabilities
        if true_positive_value is None
        else probabilities * true_positive_value - cost_per_row
    )
    # Shuffle first, because a file may be sorted by the target and probabilities may tie.
    rows = np.random.default_rng(experiment.validation.seed).permutation(len(probabilities))
    if (filter_mask := experiment.table.filter_mask) is not None:
        rows = rows[filter_mask[rows]]
    rows = rows[np.argsort(-priorities[rows], kind="stable")]
    selected_count = len(rows) if true_positive_value is None else int((priorities[rows] > 0).sum())
    if config.budget is not None:
        selected_count = min(selected_count, config.budget)

    def compute_cumulative_sums(values: Floats) -> Floats:
        return np.append(0, values[rows].cumsum())

    y = experiment.target.values
    outcomes = np.where(y < 0, probabilities, y == positive)
    return TargetingPlan(
        rows=rows,
        size=selected_count,
        threshold=float(probabilities[rows[:selected_count]].min()) if selected_count else None,
        true_positives=compute_cumulative_sums(outcomes),
        profits=None
        if true_positive_value is None
        else compute_cumulative_sums(outcomes * true_positive_value - cost_per_row),
    )


def _resolve_amount(experiment: Experiment, amount: float | str | None) -> Floats | float | None:
    """A string `amount` names a column, whose missing values are imputed with its median."""
    if not isinstance(amount, str):
        return amount
    table = experiment.table
    if (name := match_name(amount, table.schema)) is None:
        return None
    column = table.frame[name]
    if column.dtype.kind not in "if" or not column.count():
        raise InputError(f"'{name}' holds no amounts. Choose a column of numbers.")
    if name in table.schema.get_related_columns(experiment.target.name):
        raise InputError(f"'{name}' gives the outcome away. Choose another column for the amount.")
    return column.fillna(column.median()).to_numpy(np.float64)
