"""The payload of the column list: each column's summary, and a bar chart against the target."""

from typing import Any

import numpy as np

from knn_core.dataset.summary import ColumnSummary, summarize_columns
from knn_core.dataset.table import Table
from knn_core.render.figures.style import BLUE, PALETTE
from knn_core.render.messages.reasons import format_cell
from knn_core.runtime.cache import memoize
from knn_core.runtime.fingerprint import compute_fingerprint
from knn_core.runtime.text import format_list, truncate_text
from knn_core.tasks.exploration.overview import Overview
from knn_core.tasks.exploration.profiles import Profile, Profiles, compute_profiles
from knn_core.validation.splits import Split
from knn_core.validation.target import Target

_MAX_LEGEND_CLASSES = 4
_MIN_BAR_HEIGHT = 0.04  # Keeps the bar of the lowest mean visible.
_EXCLUSION_LABELS = {
    "suspected leak": "a leak?",
    "confirmed leak": "known only afterwards",
    "group": "the group",
    "related to target": "tied to the target",
}


def build_columns_payload(overview: Overview) -> dict[str, Any]:
    resolved, exclusion_reasons = overview.resolved, overview.get_exclusion_reasons()
    experiment, features = resolved.experiment, resolved.model_config.features
    related_columns = resolved.table.schema.get_related_columns(experiment.target.name)
    column_statuses = [
        (
            name,
            {
                "is_used": name in features,
                "is_locked": name in related_columns,
                "is_eligible": name not in exclusion_reasons,
                "reason": "" if name in features else _format_reason(exclusion_reasons.get(name)),
            },
        )
        for name in resolved.table.schema
    ]
    payload = _build_profiles_payload(resolved.table, experiment.target, experiment.split)
    return payload | {"column_statuses": column_statuses}


def _format_reason(reason: str | None) -> str:
    if reason == "target":
        return "the target"
    return f"left out: {_EXCLUSION_LABELS.get(reason, reason) if reason else 'your choice'}"


@memoize
def _build_profiles_payload(table: Table, target: Target, split: Split) -> dict[str, Any]:
    profiles = compute_profiles(table.dataset, target, split)
    target_label = truncate_text(target.name, 20)
    colors = list(PALETTE[: len(profiles.classes)])
    legend: list[Any] = [
        (truncate_text(target.classes[class_index], 12), color)
        for class_index, color in zip(profiles.classes[:_MAX_LEGEND_CLASSES], colors, strict=False)
    ]
    if unlisted_count := len(target.classes) - len(legend):
        legend.append((f"and {unlisted_count:,} more", None))
    return {
        "data_key": compute_fingerprint(table, target, split),
        "target_label": target_label if colors else f"Mean {target_label}",
        "classes": legend,
        "palette": colors or [BLUE],
        "columns": [
            {
                "name": summary.name,
                "column_type": table.schema[summary.name].column_type,
                "missing_count": f"{summary.missing_count:,}" if summary.missing_count else "",
                "values": _format_values(summary, table.schema[summary.name].unit),
                "bars": _build_bars(profiles.by_column[summary.name], profiles),
            }
            for summary in summarize_columns(table)
        ],
    }


def _format_values(summary: ColumnSummary, unit: str | None) -> str:
    if summary.value_range:
        return " to ".join(
            format_cell(bound, unit) if isinstance(bound, float) else f"{bound:%Y-%m-%d}"
            for bound in summary.value_range
        )
    levels = [truncate_text(level, 18) for level in summary.top_levels]
    if summary.level_count <= len(levels):
        return format_list(levels)
    return f"{format_list(levels[:1])} and {summary.level_count - 1:,} more"


def _build_bars(profile: Profile, profiles: Profiles) -> list[list[Any]]:
    """Return each bar as its label, then its width and its segments' heights in percent."""
    heights = profile.means
    if not len(profiles.classes):
        low, high = profiles.target_range
        heights = ((heights - low) / (high - low or 1)).clip(_MIN_BAR_HEIGHT, 1)
    size_percentages = (100 * np.column_stack([profile.fractions, heights])).round(1).tolist()
    labels = (
        bin_start[:60] if isinstance(bin_start, str) else f"from {format_cell(bin_start)}"
        for bin_start in profile.bin_starts
    )
    return [[label, *bar_sizes] for label, bar_sizes in zip(labels, size_percentages, strict=True)]
