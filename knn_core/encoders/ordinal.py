"""The ordinal type: a category with a declared order, encoded by the rank of its level."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from knn_core.encoders.base import ColumnEncoder, ColumnType, FitContext
from knn_core.encoders.levels import encode_levels
from knn_core.encoders.numeric import NumericEncoder
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class OrdinalEncoder(ColumnEncoder):
    tag = "ordinal"

    levels: list[str | None]  # In ascending order. Any other level is a missing value.
    rank_encoder: NumericEncoder

    @classmethod
    def fit(cls, column: pd.Series[Any], context: FitContext) -> Self:
        levels = _list_levels(column)
        return cls(levels, NumericEncoder.fit(_compute_ranks(column, levels), context))

    @classmethod
    def fit_components(cls, column: pd.Series[Any]) -> Self:
        return cls(_list_levels(column), NumericEncoder.fit_components(column))

    @property
    def width(self) -> int:
        return 1

    def transform(self, column: pd.Series[Any]) -> Floats:
        return self.rank_encoder.transform(_compute_ranks(column, self.levels))


ORDINAL = ColumnType("ordinal", CellType.CATEGORY, OrdinalEncoder, is_ordered=True)


def _list_levels(column: pd.Series[Any]) -> list[str | None]:
    return list(map(str, pd.Categorical(column).categories))


def _compute_ranks(column: pd.Series[Any], levels: list[str | None]) -> pd.Series[Any]:
    ranks = encode_levels(column, levels)
    return pd.Series(np.where(ranks < len(levels), ranks, np.nan))
