"""Result records as DataFrames for display or download."""

import pandas as pd

from knn_core.model.intervals import COVERAGE
from knn_core.render.messages.reasons import format_reasons
from knn_core.render.messages.text import format_number
from knn_core.tasks.evaluation.baselines import BaselineResult
from knn_core.tasks.evaluation.classes import ClassResults
from knn_core.tasks.prediction.comparables import ComparablesTable
from knn_core.tasks.prediction.predictions import REASON_COLUMNS, PredictionTable
from knn_core.tasks.prediction.what_if import WhatIfResult, format_field, group_neighbors

_BASELINE_LABELS = {"linear": "A linear model", "boosting": "Gradient boosting"}


def format_prediction_table(result: PredictionTable) -> pd.DataFrame:
    """Fill the reason columns with sentences."""
    if result.reasons is None or REASON_COLUMNS[0] not in result.frame:
        return result.frame
    frame, target = result.frame.copy(deep=False), result.target
    sentences = format_reasons(result.reasons, len(frame), target.unit, bool(target.classes))
    frame[REASON_COLUMNS] = pd.DataFrame(sentences, dtype="str")
    return frame


def format_neighbor_table(result: WhatIfResult) -> pd.DataFrame:
    """List the neighbours with their values, the known features first."""
    groups, table, target = group_neighbors(result), result.table, result.model.target
    labels = [
        f"{row + 1}" if row_count == 1 else f"{row_count:,} tied rows"
        for row, row_count in zip(groups["row"], groups["rows"], strict=True)
    ]
    names = [name for name in dict.fromkeys([*result.frame, *table.schema]) if name != target.name]
    neighbor_values = table.frame[names].take(groups["row"].to_numpy()).reset_index(drop=True)
    neighbor_values = neighbor_values.where(groups["rows"] == 1)
    neighbor_values.insert(0, target.name, target.decode_labels(groups["target"].to_numpy()))
    summary = pd.DataFrame(
        {"Row": labels, "Distance": groups["distance"], "Weight": groups["share"]}
    )
    if result.adjusted_neighbors:
        summary["Adjusted"] = groups["adjusted"]
    return summary.merge(
        neighbor_values, left_index=True, right_index=True, suffixes=("", " (column)")
    )


def format_scenarios(results: dict[int, WhatIfResult]) -> pd.DataFrame:
    """Return a column for each scenario: its prediction, and then its fields."""
    columns: dict[str, list[str]] = {}
    for index, result in results.items():
        schema, target = result.table.schema, result.model.target
        features = result.model.config.features
        names = list(dict.fromkeys([*schema.get_source_columns(features), *features]))
        if target.classes:
            prediction, uncertainty_label = str(result.prediction), "Probability"
            uncertainty = f"{result.probability:.0%} for {prediction}"
        else:
            prediction = format_number(result.prediction, target.unit)
            uncertainty_label = f"{COVERAGE:.0%} interval"
            bounds = (format_number(bound, target.unit) for bound in result.interval or ())
            uncertainty = " to ".join(bounds) or "none"
        row = result.scenario.row
        columns[""] = [
            "Prediction",
            uncertainty_label,
            "Started from",
            *map(schema.get_title, names),
        ]
        columns[f"Scenario {index + 1}"] = [
            prediction,
            uncertainty,
            "a typical row" if row is None else f"row {row + 1}",
            *(
                format_field(result.fields[name].iloc[0]) if name in result.fields else "unknown"
                for name in names
            ),
        ]
    return pd.DataFrame(columns)


def format_largest_errors(errors: pd.DataFrame, is_classification: bool) -> pd.DataFrame:
    table = errors.set_axis(
        ["Actual", "Predicted", "Confidence" if is_classification else "Error"], axis=1
    )
    table.insert(0, "Row", errors.index + 1)
    return table


def format_class_table(results: ClassResults) -> pd.DataFrame:
    return results.compute_class_table().set_axis(
        ["Class", "Precision", "Recall", "Test rows"], axis=1
    )


def label_baselines(baselines: dict[str, BaselineResult]) -> dict[str, BaselineResult]:
    return {_BASELINE_LABELS[name]: result for name, result in baselines.items()}


def get_neighbor_labels(comparables: ComparablesTable) -> list[str]:
    return comparables.identifiers or [f"Row {row + 1}" for row in comparables.rows]
