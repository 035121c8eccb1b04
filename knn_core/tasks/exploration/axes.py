"""A feature as a plot axis: the grid values for prediction, and the positions of table rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knn_core.encoders.levels import encode_levels, find_common_levels
from knn_core.encoders.numeric import to_numeric
from knn_core.runtime.arrays import Floats

MISSING_LABEL = "(missing)"
_MAX_LEVELS = 12
_MAX_DISCRETE_POSITIONS = 24


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    values: Any  # Grid values for prediction, in the column's dtype.
    positions: Any  # The axis coordinate of each of `values`.
    labels: list[str] | None = (
        None  # Level labels at positions 0, 1, 2...; None if not categorical.
    )

    @property
    def limits(self) -> tuple[float, float]:
        """The range of `positions`, padded by half a step. Dates are in seconds since the epoch."""
        numbers = self.positions.astype(np.float64)
        half_step = (numbers[1] - numbers[0]) / 2 if len(numbers) > 1 else 0.5
        return float(numbers[0] - half_step), float(numbers[-1] + half_step)

    @property
    def is_discrete(self) -> bool:
        """Whether the axis has levels, or at most `_MAX_DISCRETE_POSITIONS` integers."""
        is_integer = self.positions.dtype.kind == "f" and not (self.positions % 1).any()
        return self.labels is not None or (
            is_integer and len(self.positions) <= _MAX_DISCRETE_POSITIONS
        )

    def normalize(self, column: pd.Series[Any]) -> Floats:
        """Return the positions of the values, from 0 at the lower limit to 1 at the upper."""
        numbers = to_numeric(column) if self.labels is None else self.locate_values(column)
        low, high = self.limits
        return np.asarray((numbers - low) / (high - low))

    def get_value(self, fraction: float) -> Any:
        """The inverse of `normalize`. A continuous value is rounded to about pixel precision."""
        fraction, (low, high) = min(max(fraction, 0.0), 1.0), self.limits
        if self.is_discrete or self.positions.dtype.kind == "M":
            return self.values[min(int(fraction * len(self.values)), len(self.values) - 1)]
        return round(low + fraction * (high - low), 3 - math.ceil(math.log10(high - low)))

    def locate_values(self, column: pd.Series[Any]) -> Any:
        """Return the positions of the values; NaN for a value that is not on the axis."""
        if self.labels is None:
            return column.to_numpy()
        codes = encode_levels(column, list(self.values))
        return np.where(codes < len(self.labels), codes, np.nan)


def create_axis(column: pd.Series[Any], step_count: int, name: str) -> Axis:
    """A numeric axis ends at the 1st or 99th percentile if an outlier lies far beyond it."""
    if column.dtype.kind not in "ifM":
        levels = find_common_levels(column, _MAX_LEVELS)
        labels = [MISSING_LABEL if level is None else level for level in levels]
        return Axis(name, np.array(levels, object), np.arange(len(levels)), labels)
    numbers = to_numeric(column.dropna()) if column.count() else np.zeros(1)
    low, percentile_1, percentile_99, high = np.quantile(numbers, [0, 0.01, 0.99, 1])
    if percentile_99 > percentile_1:
        margin = (percentile_99 - percentile_1) / 2
        low = low if low > percentile_1 - margin else percentile_1
        high = high if high < percentile_99 + margin else percentile_99
    if column.dtype.kind == "M":
        values = np.linspace(low, max(high, low + step_count), step_count).astype("datetime64[s]")
    elif high - low < step_count and (numbers % 1 == 0).all():
        values = np.floor(low) + np.arange(np.ceil(high - np.floor(low)) + 1)
    else:
        values = np.linspace(low, high, step_count if high > low else 1)
    return Axis(name, values, values)


def add_jitter(axis: Axis, fractions: Floats, seed: int) -> Floats:
    """Add uniform noise to `fractions` on a discrete axis, to reduce overplotting."""
    amplitude = 0.3 / len(axis.positions) if axis.is_discrete else 0.0
    return fractions + np.random.default_rng(seed).uniform(-amplitude, amplitude, len(fractions))


def compute_step_size(column: pd.Series[Any]) -> float:
    """Return a power of ten near a tenth of the column's spread."""
    spread = float(column.quantile(0.9) - column.quantile(0.1))
    step = 10.0 ** math.floor(math.log10(spread / 3)) if spread > 0 else 1.0
    return max(step, 1.0) if (column.dropna() % 1 == 0).all() else step
