"""The number type: one imputed, shifted and scaled coordinate."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from knn_core.encoders.base import ColumnEncoder, ColumnType, FitContext
from knn_core.recipe.model_config import Scaling
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Floats

_MIN_BINARY_STD = (0.05 * 0.95) ** 0.5  # Standard deviation of a 5% / 95% binary column.


@dataclass(frozen=True, eq=False)
class NumericEncoder(ColumnEncoder):
    tag = "numeric"

    fill_value: float | None  # None keeps missing values as NaN.
    center: float
    factor: float
    missing_penalty: float = 0.0  # Distance added per missing value in a mostly missing row.

    @classmethod
    def fit(cls, column: pd.Series[Any], context: FitContext) -> Self:
        values = to_numeric(column)
        is_missing = np.isnan(values)
        median = 0.0 if is_missing.all() else float(np.median(values[~is_missing]))
        return cls(median, *fit_scaling(np.where(is_missing, median, values), context.scaling))

    @classmethod
    def fit_components(cls, column: pd.Series[Any]) -> Self:
        return cls(fill_value=None, center=0.0, factor=1.0)

    @property
    def width(self) -> int:
        return 1

    def transform(self, column: pd.Series[Any]) -> Floats:
        values = to_numeric(column)
        if self.fill_value is not None:
            values = np.where(np.isnan(values), self.fill_value, values)
        return ((values - self.center) * self.factor)[:, None]


NUMBER = ColumnType("number", CellType.NUMBER, NumericEncoder, can_extrapolate=True)


def to_numeric(column: pd.Series[Any]) -> Floats:
    """Convert `column` to floats: dates to Unix time in seconds, and missing values to NaN."""
    if column.dtype.kind == "M":
        elapsed_time = column.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")
        return np.asarray(elapsed_time / np.timedelta64(1, "s"))
    return column.to_numpy(np.float64, na_value=np.nan)


def fit_scaling(values: Floats, scaling: str) -> tuple[float, float]:
    """Return the `center` and `factor` of `(value - center) * factor`."""
    if scaling == Scaling.NONE:
        return 0.0, 1.0
    minimum, maximum = float(values.min()), float(values.max())
    if minimum == maximum:
        return minimum, 0.0  # A constant column must not contribute to the distance.
    if scaling == Scaling.MIN_MAX:
        return minimum, 1 / (maximum - minimum)
    # Normalize first, because the squares of raw values could overflow.
    normalized_values = (values - minimum) / (maximum - minimum)
    std = float(normalized_values.std())
    if std < _MIN_BINARY_STD and ((values == minimum) | (values == maximum)).all():
        std = _MIN_BINARY_STD
    center = minimum + float(normalized_values.mean()) * (maximum - minimum)
    return center, 1 / (std * (maximum - minimum))
