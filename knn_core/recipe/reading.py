"""Options for reading a file. An option that is None is detected from the file."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

import msgspec

from knn_core.recipe.frozen_config import ChoiceEnum, FrozenConfig
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import match_name

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
ENCODINGS = ("utf-8", "utf-16", "cp1252", "cp1251", "gb18030", "cp932", "cp949")
# The options that describe the layout of one file rather than its columns.
LAYOUT_PARAMETERS = ("encoding", "separator", "header_row")


class CellType(ChoiceEnum):
    """The data types that cells are parsed as. Each column type is based on one of them."""

    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"


class ColumnScale(FrozenConfig, frozen=True):
    """The unit and time zone that a column is converted to. The fields match `ColumnSchema`."""

    unit: str | None = None
    has_multipliers: bool = False
    is_fraction: bool = False
    minutes_first: bool = False
    time_zone: str | None = None


class ReadOptions(FrozenConfig, frozen=True):
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_row: int | None = None  # 1-based; 0 means that the file has no header.
    quotes: bool | None = None  # True always parses " as a quote; False reads it literally.
    decimal: str | None = None  # The decimal separator of columns in which it is ambiguous.
    day_first: bool | None = None  # The date order of columns in which it is ambiguous.
    kinds: dict[str, str] = msgspec.field(default_factory=dict)  # Column name -> column type.
    gaps: tuple[str, ...] = ()  # Additional missing-value markers for all columns.
    # Column name -> additional missing-value markers.
    column_gaps: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    values: tuple[str, ...] = ()  # Default missing-value markers, such as NA, to read literally.
    keep_rows: tuple[int, ...] = ()  # 1-based numbers of file rows that must not be dropped.
    # Column name -> the scale of an earlier file, for columns whose scale differs in this file.
    scales: dict[str, ColumnScale] = msgspec.field(default_factory=dict)

    def validate_fields(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}.")

    def get_column_options(self, columns: Collection[str]) -> dict[str, ColumnOptions]:
        """Return the options of each of `columns` that has a non-default option."""
        column_types = _resolve_column_names(self.kinds, columns)
        column_markers = _resolve_column_names(self.column_gaps, columns)
        options_by_column = {
            name: ColumnOptions(
                column_type=column_types.get(name),
                missing_markers=(*self.gaps, *column_markers.get(name, ())),
                literal_values=self.values,
            )
            for name in columns
        }
        return {name: options for name, options in options_by_column.items() if any(options)}

    def get_sheet_resets(
        self, changes: Mapping[str, Any], detected_sheet: str | None = None
    ) -> dict[str, None]:
        """Return the changes that clear the row numbers, if `changes` select another sheet."""
        sheet, current_sheet = changes.get("sheet", self.sheet), detected_sheet or self.sheet
        is_same_sheet = sheet == self.sheet or match_name(str(sheet), [current_sheet or ""])
        return (
            {} if is_same_sheet or "reading" in changes else {"header_row": None, "keep_rows": None}
        )

    def select_columns(self, columns: Collection[str]) -> Self:
        """Return a copy that keeps the per-column options of `columns` only."""
        return self.change(
            kinds=_resolve_column_names(self.kinds, columns),
            column_gaps=_resolve_column_names(self.column_gaps, columns),
            scales=_resolve_column_names(self.scales, columns),
        )


class ColumnOptions(NamedTuple):
    column_type: str | None = None
    missing_markers: tuple[str, ...] = ()
    literal_values: tuple[str, ...] = ()


def _resolve_column_names(options: Mapping[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """Key `options` by the matching name in `columns`, and drop the keys without a match.

    An exact match takes precedence over one that differs in case or spacing.
    """
    exact_matches_last = sorted(options, key=columns.__contains__)
    return {
        column: options[name]
        for name in exact_matches_last
        if (column := match_name(name, columns)) is not None
    }
