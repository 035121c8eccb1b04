"""The levels of a categorical column. None is the level of a missing value."""

from typing import Any

import numpy as np
import pandas as pd

from knn_core.limits import MAX_LEVELS
from knn_core.runtime.arrays import Ints

_MAX_POOLED_FRACTION = 0.2


def find_common_levels(
    column: pd.Series[Any], max_level_count: int = MAX_LEVELS
) -> list[str | None]:
    """Return the `max_level_count` most frequent levels, in the column's category order."""
    codes, levels = _factorize(column)
    level_counts = np.bincount(codes % len(levels), minlength=len(levels))
    common_codes = np.sort(np.argsort(-level_counts, kind="stable")[:max_level_count])
    return [levels[code] for code in common_codes if level_counts[code]]


def encode_levels(column: pd.Series[Any], levels: list[str | None]) -> Ints:
    """Return each value's index in `levels`, or `len(levels)` for any other value."""
    codes, column_levels = _factorize(column)
    indices = {level: index for index, level in enumerate(levels)}
    return np.array([indices.get(level, len(levels)) for level in column_levels])[codes]


def is_high_cardinality(column: pd.Series[Any]) -> bool:
    """Return whether one-hot encoding would pool more than `_MAX_POOLED_FRACTION` of the rows."""
    levels = find_common_levels(column)
    if len(levels) < MAX_LEVELS:
        return False
    return bool(np.mean(encode_levels(column, levels) == len(levels)) > _MAX_POOLED_FRACTION)


def _factorize(column: pd.Series[Any]) -> tuple[Ints, list[str | None]]:
    """Return the codes and levels. The last level is None, for the missing-value code -1."""
    values = column.array if isinstance(column.array, pd.Categorical) else pd.Categorical(column)
    return values.codes.astype(np.int64), [*map(str, values.categories.tolist()), None]
