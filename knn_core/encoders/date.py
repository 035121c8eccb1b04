"""The date type: a date is encoded as its phase in the day, the week and the year."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from knn_core.encoders.base import ColumnEncoder, ColumnType, FitContext
from knn_core.encoders.numeric import to_numeric
from knn_core.recipe.model_config import Scaling
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Floats

SECONDS_PER_DAY = 86_400.0
_DATE_PERIODS = [7 * SECONDS_PER_DAY, 365.2425 * SECONDS_PER_DAY]  # A week and a year.


@dataclass(frozen=True, eq=False)
class CyclicalEncoder(ColumnEncoder):
    """Maps a date to a point on one circle for each period, and a missing date to the origin."""

    tag = "cyclical"

    periods: list[float]  # In seconds.
    radius: float

    @classmethod
    def fit(cls, column: pd.Series[Any], context: FitContext) -> Self:
        has_times_of_day = np.nansum(to_numeric(column) % SECONDS_PER_DAY)
        periods = [SECONDS_PER_DAY, *_DATE_PERIODS] if has_times_of_day else list(_DATE_PERIODS)
        return cls(periods, 1.0 if context.scaling == Scaling.Z_SCORE else 0.5)

    @classmethod
    def fit_components(cls, column: pd.Series[Any]) -> Self:
        return cls.fit(column, FitContext(Scaling.Z_SCORE))

    @property
    def width(self) -> int:
        return 2 * len(self.periods)

    def transform(self, column: pd.Series[Any]) -> Floats:
        angles = to_numeric(column)[:, None] % self.periods / self.periods * (2 * np.pi)
        return np.asarray(np.nan_to_num(np.hstack([np.cos(angles), np.sin(angles)]) * self.radius))


DATE = ColumnType("date", CellType.DATE, CyclicalEncoder)
