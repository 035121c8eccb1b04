"""Each column's relation to the target, binned over the training rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knn_core.dataset.dataset import Dataset
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.cache import memoize
from knn_core.tasks.exploration.axes import MISSING_LABEL
from knn_core.validation.splits import Split
from knn_core.validation.target import Target

OTHERS_LABEL = "(others)"
_SAMPLE_SIZE = 2_000
_MAX_BINS = 10
_MAX_CLASSES = 8
_MIN_ROWS_PER_LEVEL = 5


class Profile(NamedTuple):
    """The bins are ranges of a number or date, or levels. Missing values come last."""

    bin_starts: list[Any]  # Each range's lowest value, or the level.
    fractions: Floats  # Each bin's fraction of the rows.
    means: Floats  # bin x 1 for the mean target, or bin x class for the class frequencies.


class Profiles(NamedTuple):
    by_column: dict[str, Profile]
    classes: Ints  # Indices of the `_MAX_CLASSES` most frequent classes, ascending.
    target_range: tuple[float, float]  # The 5th and 95th percentile of a regression's target.


@memoize
def compute_profiles(dataset: Dataset, target: Target, split: Split) -> Profiles:
    rows = split.train_rows[:_SAMPLE_SIZE]
    y, classes = target.values[rows], np.zeros(0, np.int64)
    targets = y[:, None]
    if target.classes:
        classes = np.sort(np.argsort(-np.bincount(y), kind="stable")[:_MAX_CLASSES])
        targets = (targets == classes).astype(np.float64)
    profiles_by_column = {}
    for name in dataset.names:
        values = dataset[name].array.take(rows)
        bin_starts, bins = (
            _bin_ordered(values) if values.dtype.kind in "ifM" else _bin_levels(values)
        )
        row_counts = np.bincount(bins, minlength=len(bin_starts))
        target_sums = np.column_stack(
            [np.bincount(bins, column, len(bin_starts)) for column in targets.T]
        )
        nonempty_bins = np.flatnonzero(row_counts)
        profiles_by_column[name] = Profile(
            [bin_starts[index] for index in nonempty_bins],
            row_counts[nonempty_bins] / len(rows),
            target_sums[nonempty_bins] / row_counts[nonempty_bins, None],
        )
    low, high = np.quantile(y, [0.05, 0.95]).tolist()
    return Profiles(profiles_by_column, classes, (low, high if high > low else float(y.max())))


def _bin_ordered(array: Any) -> tuple[list[Any], Ints]:
    values, is_missing = np.asarray(array), np.asarray(array.isna())
    sorted_values = np.sort(values[~is_missing])
    bin_starts = np.unique(sorted_values)
    if len(bin_starts) > _MAX_BINS:
        bin_starts = np.unique(
            sorted_values[np.arange(_MAX_BINS) * len(sorted_values) // _MAX_BINS]
        )
    bins = np.where(is_missing, len(bin_starts), np.searchsorted(bin_starts, values, "right") - 1)
    labels = (pd.Index(bin_starts) if values.dtype.kind == "M" else bin_starts).tolist()
    return [*labels, MISSING_LABEL], bins


def _bin_levels(array: Any) -> tuple[list[Any], Ints]:
    codes, levels = pd.factorize(array)
    is_missing = np.asarray(array.isna())
    level_counts = np.bincount(codes[~is_missing], minlength=1)
    frequent_codes = np.argsort(-level_counts, kind="stable")[:_MAX_BINS]
    frequent_codes = frequent_codes[
        level_counts[frequent_codes] >= min(_MIN_ROWS_PER_LEVEL, 1 + len(array) // 20)
    ]
    bin_of_level = np.full(len(level_counts), len(frequent_codes))
    bin_of_level[frequent_codes] = np.arange(len(frequent_codes))
    labels = [*(str(levels[code]) for code in frequent_codes), OTHERS_LABEL, MISSING_LABEL]
    return labels, np.where(is_missing, len(frequent_codes) + 1, bin_of_level[codes])
