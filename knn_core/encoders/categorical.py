"""The category type: one-hot, scaled binary or, at high cardinality, target encoding."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from knn_core.encoders.base import ColumnEncoder, ColumnType, FitContext
from knn_core.encoders.levels import encode_levels, find_common_levels, is_high_cardinality
from knn_core.encoders.numeric import fit_scaling
from knn_core.encoders.target_encoding import compute_target_encoding
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class CategoricalEncoder(ColumnEncoder):
    tag = "categorical"

    levels: list[str | None]  # None is the level of a missing value.
    coordinates: Floats  # A row for each level, and a last row for rare and unseen levels.

    def __post_init__(self) -> None:
        object.__setattr__(self, "coordinates", np.array(self.coordinates, np.float64, order="C"))
        super().__post_init__()

    @classmethod
    def fit(cls, column: pd.Series[Any], context: FitContext) -> Self:
        if context.y is not None and is_high_cardinality(column):
            return cls(*compute_target_encoding(column, context.y, context.is_classification))
        levels = find_common_levels(column)
        if len(levels) != 2:
            return cls(levels, np.eye(len(levels) + 1, len(levels)))
        codes = encode_levels(column, levels).astype(np.float64)
        center, factor = fit_scaling(codes, context.scaling)
        return cls(levels, (np.array([[0], [1], [0.5]]) - center) * factor)

    @property
    def width(self) -> int:
        return int(self.coordinates.shape[1])

    def transform(self, column: pd.Series[Any]) -> Floats:
        return self.coordinates.take(encode_levels(column, self.levels), axis=0)

    def describe(self, name: str) -> list[str]:
        if np.array_equal(self.coordinates[:-1], np.eye(self.width)):
            return [f"{name}_{level}" for level in self.levels]
        return super().describe(name)


CATEGORY = ColumnType("category", CellType.CATEGORY, CategoricalEncoder)
