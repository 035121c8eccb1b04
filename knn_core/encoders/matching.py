"""Columns in which neighbours must equal the query, each encoded as one coordinate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from knn_core.encoders.numeric import to_numeric
from knn_core.runtime.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class MatchEncoder:
    """Levels are `spacing` apart, so same-level rows are nearest even without `match=`."""

    levels: list[Any]  # Sorted. A missing value is a level too.
    spacing: float

    @classmethod
    def fit(cls, column: pd.Series[Any], diameter: float) -> Self:
        """`diameter` bounds the distance between two rows in the other coordinates."""
        return cls(_to_comparable(column).unique().sort_values().tolist(), 2 * diameter + 1)

    @cached_property
    def _level_index(self) -> pd.Index[Any]:
        return cast(pd.Index, pd.Index(self.levels))

    def transform(self, column: pd.Series[Any]) -> Floats:
        codes = self._level_index.get_indexer(_to_comparable(column))
        return np.asarray(codes[:, None] * self.spacing, float)


def find_matches(column: pd.Series[Any], query: pd.Series[Any]) -> Mask:
    """Return a mask of the values of `column` that occur in `query`."""
    return np.asarray(_to_comparable(column).isin(_to_comparable(query)))


def count_matches(column: pd.Series[Any], queries: pd.Series[Any]) -> Any:
    """Return, for each of `queries`, the number of equal values in `column`."""
    value_counts = _to_comparable(column).value_counts(dropna=False)
    return value_counts.reindex(_to_comparable(queries), fill_value=0).to_numpy()


def _to_comparable(column: pd.Series[Any]) -> pd.Index[Any]:
    if column.dtype.kind in "biufM":
        return pd.Index(to_numeric(column))
    return pd.Index(column.astype("str").fillna(""))
