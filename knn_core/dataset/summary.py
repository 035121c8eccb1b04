"""Summary statistics of each column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.dataset import Dataset
from knn_core.dataset.table import Table
from knn_core.runtime.arrays import Floats, Mask
from knn_core.runtime.cache import memoize

_TEXT_SAMPLE_SIZE = 20_000
_MAX_TOP_LEVELS = 2


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    missing_count: int
    value_range: tuple[Any, Any] | None = None  # Minimum and maximum of a numeric or date column.
    top_levels: tuple[str, ...] = ()  # In descending order of frequency.
    level_count: int = 0
    outlier: float | None = None  # One extreme value that causes over 90% of the variance.


def summarize_columns(table: Table) -> list[ColumnSummary]:
    """Summarize the rows that pass the filter."""
    return _summarize_dataset(table.dataset, table.filter_mask)


@memoize
def _summarize_dataset(dataset: Dataset, mask: Mask | None) -> list[ColumnSummary]:
    rows: Any = slice(None) if mask is None else mask
    return [_summarize_column(name, dataset[name][rows]) for name in dataset.names]


def _summarize_column(name: str, column: pd.Series[Any]) -> ColumnSummary:
    values = column.dropna()
    summary = ColumnSummary(name, len(column) - len(values))
    if values.empty:
        return summary
    if values.dtype.kind == "M":
        return replace(summary, value_range=(values.min(), values.max()))
    if values.dtype.kind in "if":
        numbers = values.to_numpy().astype(np.float64)
        low, high = float(numbers.min()), float(numbers.max())
        return replace(summary, value_range=(low, high), outlier=_find_outlier(numbers, low, high))
    sample = values if values.dtype == "category" else values.iloc[:_TEXT_SAMPLE_SIZE]
    level_counts = sample.value_counts()
    levels = level_counts.index[level_counts > 0]
    return replace(summary, top_levels=tuple(levels[:_MAX_TOP_LEVELS]), level_count=len(levels))


def _find_outlier(numbers: Floats, low: float, high: float) -> float | None:
    scaled_values = (numbers / 2 - low / 2) / (high / 2 - low / 2 or 1)  # Halving avoids overflow.
    farthest_index = abs(scaled_values - np.median(scaled_values)).argmax()
    other_values = scaled_values[scaled_values != scaled_values[farthest_index]]
    if len(other_values) < max(10, len(numbers) / 2):
        return None
    if (
        len(np.unique(other_values[:: 1 + len(other_values) // 1000])) < 3
    ):  # A binary column has no outlier.
        return None
    return (
        float(numbers[farthest_index]) if other_values.var() < 0.1 * scaled_values.var() else None
    )
