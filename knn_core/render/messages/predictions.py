"""Sentences that summarize predictions."""

from typing import TYPE_CHECKING, Any

from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.text import format_number
from knn_core.runtime.text import format_count

if TYPE_CHECKING:
    import pandas as pd

    from knn_core.config.resolved import ResolvedConfig
    from knn_core.tasks.prediction.targeting import TargetingPlan
    from knn_core.tasks.prediction.what_if import WhatIfResult


def summarize_what_if(result: WhatIfResult) -> str:
    target = result.model.target
    prefix = f"The predicted {target.name} is"
    if target.classes:
        text = (
            f"{prefix} {result.prediction}, with {result.probability:.0%} of the neighbours' vote."
        )
        diagnostics = result.model.decision.get_diagnostics(target.classes)
        return " ".join([text, *map(format_message, diagnostics)])
    text = f"{prefix} {format_number(result.prediction, target.unit)}"
    if not result.interval:
        return f"{text}."
    lower, upper = (format_number(bound, target.unit) for bound in result.interval)
    return f"{text}, with a 90% interval of {lower} to {upper}."


def describe_derived_values(result: WhatIfResult) -> str:
    """List the values of the features that formulas compute. Return "" if there are none."""
    descriptions = [
        f"{name} is {_format_derived_value(result.frame[name].iloc[0])}"
        for name in result.table.schema.added_columns
        if name in result.frame
    ]
    return f"From these fields, {', '.join(descriptions)}." if descriptions else ""


def summarize_predictions(resolved: ResolvedConfig, table: pd.DataFrame) -> str:
    """State the mean and range, or the count of the positive or most frequent class."""
    target, predictions = resolved.experiment.target, table["prediction"]
    rows_text = format_count(len(table), "row")
    if not target.classes:
        mean, minimum, maximum = (
            format_number(value, target.unit) for value in predictions.agg(["mean", "min", "max"])
        )
        return (
            f"For {rows_text}, the predicted {target.name} is {mean} on average, from "
            f"{minimum} to {maximum}."
        )
    is_binary = len(target.classes) == 2
    label = target.classes[resolved.decision.positive] if is_binary else predictions.mode().iloc[0]
    return f"'{label}' is predicted for {(predictions == label).sum():,} of {rows_text}."


def summarize_targeting_plan(resolved: ResolvedConfig, plan: TargetingPlan) -> str:
    if plan.threshold is None:
        return "No row is worth acting on at this budget, value and cost."
    positive_count = plan.true_positives[-1]
    random_true_positives = positive_count * plan.size / len(plan.rows)
    text = (
        f"Acting on {format_count(plan.size, 'row')}, each with a probability of "
        f"{plan.threshold:.0%} or more, finds {plan.true_positives[plan.size]:,.0f} of the "
        f"{positive_count:,.0f} '{resolved.positive_class}'. As many at random would find "
        f"{random_true_positives:,.0f}."
    )
    if plan.profits is None:
        return text
    return f"{text} The profit is {format_number(plan.profits[plan.size])}."


def _format_derived_value(value: Any) -> str:
    if value != value:  # NaN and NaT are not equal to themselves.
        return "missing"
    return format_number(value) if isinstance(value, float) else str(value)
