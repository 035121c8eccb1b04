"""The comparables table as HTML: a fragment for the dashboard, or a printable document."""

from typing import TYPE_CHECKING, NamedTuple

from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.predictions import summarize_what_if
from knn_core.render.messages.reasons import format_cell, format_effect, format_reasons
from knn_core.render.messages.summaries import describe_config
from knn_core.render.messages.text import format_number
from knn_core.render.tables import get_neighbor_labels
from knn_core.render.templates import render_template
from knn_core.runtime.text import format_count

if TYPE_CHECKING:
    from knn_core.tasks.prediction.comparables import ComparablesTable
    from knn_core.tasks.prediction.what_if import WhatIfResult
    from knn_core.validation.target import Target

_MAX_LISTED_FEATURES = 12
_MIN_RELATIVE_ADJUSTMENT = 1e-6  # Fraction of the largest target; excludes rounding errors.


class NeighborCell(NamedTuple):
    text: str
    is_different: bool  # Whether the value differs from the query's.
    adjustment: str


class FeatureRow(NamedTuple):
    name: str
    query_text: str
    cells: list[NeighborCell]


def render_comparables(
    result: WhatIfResult, comparables: ComparablesTable, class_index: int, as_page: bool = False
) -> str:
    """`class_index` must match that of `comparables`. `as_page` renders a full HTML document."""
    target = result.model.target

    def format_output(value: float) -> str:
        if target.classes:
            return f"{value:.0%} {target.classes[class_index]}"
        return format_number(value, target.unit)

    labels = list(get_neighbor_labels(comparables))
    neighbor_targets = comparables.neighbor_values[target.name].tolist()
    target_texts = [format_cell(value, target.unit) for value in neighbor_targets]
    if comparables.remaining_count:
        labels.append(format_count(comparables.remaining_count, "other"))
        target_texts.append(format_output(comparables.targets[-1]))

    weights = comparables.weights[: len(labels)]
    adjusted_targets = comparables.adjusted_targets[: len(labels)]
    prediction_text = format_output(comparables.prediction)
    format_contribution = "{:.1%}".format if target.classes else format_output
    summary_rows = {}
    if comparables.adjustments is not None:
        summary_rows["Adjusted"] = ["", *map(format_output, adjusted_targets)]
    summary_rows["Weight"] = ["", *(f"{weight:.1%}" for weight in weights)]
    summary_rows["Contribution to the prediction"] = [
        prediction_text,
        *map(format_contribution, weights * adjusted_targets),
    ]
    return render_template(
        "comparables.html",
        as_page=as_page,
        table_name=result.table.name,
        target_name=target.name,
        headline=summarize_what_if(result),
        config_description=describe_config(result.model.config),
        reference_label=get_reference_label(comparables),
        reasons=format_comparables_reasons(comparables, target),
        warnings=list(map(format_message, result.diagnostics)),
        neighbor_labels=labels,
        target_texts=target_texts,
        feature_rows=_build_feature_rows(result, comparables),
        summary_rows=summary_rows,
        excluded_indices=[
            index
            for index, row in enumerate(comparables.rows)
            if row in comparables.excluded_neighbors
        ],
        prediction_text=prediction_text,
    )


def format_comparables_reasons(comparables: ComparablesTable, target: Target) -> list[str]:
    sentences = format_reasons(comparables.reasons, 1, target.unit, bool(target.classes))[0]
    return list(filter(None, sentences))


def get_reference_label(comparables: ComparablesTable) -> str:
    """Return the label of the reference that the feature effects are relative to."""
    if comparables.adjustments is None:
        return "Compared with an average row"
    return "Compared with its neighbours"


def _build_feature_rows(result: WhatIfResult, comparables: ComparablesTable) -> list[FeatureRow]:
    """Return the top `_MAX_LISTED_FEATURES` rows, and one with the remaining adjustments."""
    names, target_unit = list(comparables.query_values), result.model.target.unit
    rows = []
    for name in names[:_MAX_LISTED_FEATURES]:
        unit = result.table.schema[name].unit
        query_text = format_cell(comparables.query_values[name], unit)
        texts = [format_cell(value, unit) for value in comparables.neighbor_values[name].tolist()]
        adjustments = _format_adjustments(comparables, [name], target_unit)
        cells = [
            NeighborCell(text, text != query_text, adjustment)
            for text, adjustment in zip(texts, adjustments, strict=True)
        ]
        rows.append(FeatureRow(name, query_text, cells))
    unlisted_names = names[_MAX_LISTED_FEATURES:]
    if unlisted_names and comparables.adjustments is not None:
        adjustments = _format_adjustments(comparables, unlisted_names, target_unit)
        cells = [NeighborCell("", False, adjustment) for adjustment in adjustments]
        rows.append(FeatureRow(format_count(len(unlisted_names), "other column"), "", cells))
    return rows


def _format_adjustments(
    comparables: ComparablesTable, names: list[str], unit: str | None
) -> list[str]:
    """Return each neighbour's total adjustment for the features `names`, or "" if it has none."""
    if comparables.adjustments is None:
        return ["" for _ in comparables.rows]
    min_adjustment = _MIN_RELATIVE_ADJUSTMENT * abs(comparables.targets).max()
    totals = comparables.adjustments[names].sum(axis=1).tolist()
    return [format_effect(total, unit) if abs(total) > min_adjustment else "" for total in totals]
