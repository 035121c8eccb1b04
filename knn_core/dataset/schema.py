"""Column schemas: type, format and domain, inferred once and applied to new rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from knn_core.encoders.base import ColumnType
from knn_core.encoders.registry import COLUMN_TYPES
from knn_core.readers.cells.column_format import ColumnFormat
from knn_core.recipe.reading import CellType
from knn_core.runtime.frozen_dict import FrozenDict
from knn_core.runtime.names import find_name


@dataclass(frozen=True)
class ColumnSchema(ColumnFormat):
    column_type: str  # A key of `COLUMN_TYPES`.
    exclusion_reason: str | None = None  # Why the column is not a feature by default.
    # The type of the column's labels in the source DataFrame.
    label_type: Literal["as read", "bool", "number", "text"] = "as read"
    missing_markers: tuple[str, ...] = ()  # Cells that the user declared to be missing values.
    literal_values: tuple[str, ...] = ()  # Default markers, such as NA, that are parsed as data.
    formula: str | None = None  # Only for an added column.
    inputs: tuple[str, ...] = ()  # The columns that `formula` depends on, directly or not.
    # The remaining fields are derived from the column's values, by `with_domain`.
    levels: tuple[str, ...] = ()
    value_range: tuple[float, float] = (math.nan, math.nan)
    is_binary: bool = False  # Whether every number is 0 or 1.
    is_fraction: bool = False  # Whether the median magnitude is at most 1.
    small_value_fraction: float = 0.0  # For the unit %: the fraction of magnitudes in (0, 1].

    @property
    def cell_type(self) -> CellType:
        return COLUMN_TYPES[self.column_type].cell_type

    @property
    def plausible_range(self) -> tuple[float, float]:
        """`value_range`, extended by its own width at both ends."""
        low, high = self.value_range
        return low - (high - low), high + (high - low)

    def with_domain(self, values: pd.Series[Any]) -> Self:
        """Return this schema with the levels, or the range and scale, of `values`."""
        default_schema = replace(self, **DOMAIN_DEFAULTS)
        if isinstance(values.dtype, pd.CategoricalDtype):
            return replace(default_schema, levels=tuple(values.dtype.categories.tolist()))
        if values.dtype.kind not in "if" or not len(values):
            return default_schema
        numbers = values.to_numpy()
        low, high = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
        is_fraction = -1 <= low <= high <= 1
        if not is_fraction and low <= 1 and high >= -1:
            is_large = (numbers > 1) | (numbers < -1)
            is_fraction = 2 * int(np.count_nonzero(is_large)) < values.count()
        is_binary = not (low < 0 or high > 1 or ((numbers > 0) & (numbers < 1)).any())
        small_count = ((numbers != 0) & (abs(numbers) <= 1)).sum() if self.unit == "%" else 0
        return replace(
            default_schema,
            value_range=(low, high),
            is_binary=is_binary,
            is_fraction=is_fraction,
            small_value_fraction=float(small_count / len(numbers)),
        )


DOMAIN_DEFAULTS: dict[str, Any] = {
    name: getattr(ColumnSchema, name)
    for name in ("levels", "value_range", "is_binary", "is_fraction", "small_value_fraction")
}


def append_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit and unit not in name else name


class Schema(FrozenDict[str, ColumnSchema]):
    """The columns' schemas by name, in the table's order."""

    @property
    def date_columns(self) -> list[str]:
        return [
            name
            for name, column in self.items()
            if column.cell_type == CellType.DATE and not column.exclusion_reason
        ]

    @property
    def added_columns(self) -> list[str]:
        return [name for name, column in self.items() if column.formula]

    def find_column(self, name: str) -> str:
        return find_name(name, self)

    def get_title(self, name: str) -> str:
        return append_unit(name, self[name].unit)

    def get_types(self) -> dict[str, ColumnType]:
        return {name: COLUMN_TYPES[column.column_type] for name, column in self.items()}

    def expand_inputs(self, names: Iterable[str]) -> list[str]:
        """Return `names`, each preceded by the columns that it is computed from."""
        expanded_names = (column for name in names for column in (*self[name].inputs, name))
        return list(dict.fromkeys(expanded_names))

    def get_source_columns(self, names: Iterable[str]) -> list[str]:
        """Return the file's columns that are among `names` or are inputs of them."""
        return [name for name in self.expand_inputs(names) if not self[name].formula]

    def get_related_columns(self, target: str) -> set[str]:
        """Return `target`, its inputs, and every column that is computed from any of those."""
        related_columns = set(self.expand_inputs([target]))
        return related_columns | {
            name for name in self.added_columns if related_columns.intersection(self[name].inputs)
        }
