"""Parse new rows according to the schema of the training table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.cell_coercion import CoercedColumn, coerce_column
from knn_core.dataset.file_locale import convert_fraction_column, detect_file_locale
from knn_core.dataset.loading import require_sheet
from knn_core.dataset.schema import ColumnSchema, Schema
from knn_core.dataset.transforms import compute_added_columns
from knn_core.readers.cell_grid import Cells
from knn_core.readers.cells.column_format import LocaleFormat
from knn_core.readers.formats.frame import reset_datetime_index, series_to_cells
from knn_core.readers.layout.prediction_rows import extract_prediction_rows
from knn_core.readers.layout.table_extraction import deduplicate_names
from knn_core.readers.reader import get_locale_format, read_grid
from knn_core.recipe.reading import CellType, ReadOptions
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.errors import AmbiguousInputError, InputError
from knn_core.runtime.names import normalize_name
from knn_core.runtime.text import format_list


@dataclass(frozen=True, eq=False)
class CoercedRows:
    original: pd.DataFrame  # All input columns, before coercion.
    frame: pd.DataFrame  # The columns that the schema has, with its names and types.
    diagnostics: list[Diagnostic]


def coerce_file(
    data: bytes, options: ReadOptions, schema: Schema, features: Sequence[str]
) -> CoercedRows:
    grid = read_grid(data, options)
    require_sheet(options, grid.sheets)
    original_cells, cells = extract_prediction_rows(grid, schema.get_source_columns(list(schema)))
    original_frame = pd.DataFrame(
        {name: column.to_pandas() for name, column in original_cells.items()}
    )
    parts_by_column = {name: [column] for name, column in cells.items()}
    frame, diagnostics = _coerce_to_schema(
        parts_by_column, get_locale_format(grid), schema, features
    )
    return CoercedRows(original_frame, frame, [*grid.diagnostics[1:], *diagnostics])


def coerce_frame(frame: pd.DataFrame, schema: Schema, features: Sequence[str]) -> CoercedRows:
    frame = reset_datetime_index(frame)
    known_names = set(map(normalize_name, schema))
    names = deduplicate_names(list(map(str, frame.columns)))
    cells = {
        name: _split_by_cell_type(column)
        for name, (_, column) in zip(names, frame.items(), strict=True)
        if normalize_name(name) in known_names
    }
    return CoercedRows(frame, *_coerce_to_schema(cells, LocaleFormat(), schema, features))


def _coerce_to_schema(
    cells: dict[str, list[Cells]], options: LocaleFormat, schema: Schema, features: Sequence[str]
) -> tuple[pd.DataFrame, list[Diagnostic]]:
    cells = _match_columns(cells, schema)
    required_names = _get_required_columns(schema, features, cells.keys())
    if absent_names := [name for name in required_names if name not in cells]:
        raise InputError(
            f"The rows to predict lack the {'feature' if len(absent_names) == 1 else 'features'} "
            f"{format_list(absent_names, max_items=20)}. "
            "Add the column, even if its cells are empty, or use a model without it."
        )
    locales = detect_file_locale({name: parts[0] for name, parts in cells.items()}, schema, options)
    columns, diagnostics = (
        {},
        _diagnose_locale(locales[0], [schema[name] for name in required_names]),
    )
    for name, parts in cells.items():
        try:
            columns[name], column_diagnostics = _coerce_parts(name, parts, schema[name], locales)
        except InputError:
            if name in required_names:
                raise
        else:
            diagnostics += column_diagnostics if name in required_names else []
    return compute_added_columns(schema, pd.DataFrame(columns)), diagnostics


def _diagnose_locale(locale_format: LocaleFormat, columns: list[ColumnSchema]) -> list[Diagnostic]:
    """Report each convention of `locale_format` that differs from that of the training table."""
    diagnostics = []
    decimal_separators = {
        column.decimal for column in columns if column.cell_type == CellType.NUMBER
    }
    if locale_format.decimal and decimal_separators - {None, locale_format.decimal}:
        diagnostics.append(create_diagnostic("file decimal", mark=locale_format.decimal))
    date_orders = {column.day_first for column in columns if column.cell_type == CellType.DATE}
    if locale_format.day_first is not None and (not locale_format.day_first) in date_orders:
        first_field = "day" if locale_format.day_first else "month"
        diagnostics.append(create_diagnostic("file date order", part=first_field))
    return diagnostics


def _match_columns[T](cells: dict[str, T], schema: Schema) -> dict[str, T]:
    """Return the columns that `schema` has, under its names. An exact match takes precedence."""
    column_by_normalized_name = {
        normalize_name(name): column
        for name, column in reversed(cells.items())
        if name not in schema
    }
    matched_columns = {
        name: cells.get(name, column_by_normalized_name.get(normalize_name(name)))
        for name in schema
    }
    return {name: column for name, column in matched_columns.items() if column is not None}


def _get_required_columns(
    schema: Schema, features: Sequence[str], available_names: Collection[str]
) -> list[str]:
    """An added feature requires its inputs, unless it is available itself and an input is not."""
    required_names: list[str] = []
    for name in features:
        source_columns = schema.get_source_columns([name])
        is_precomputed = name in available_names and not all(
            source in available_names for source in source_columns
        )
        required_names += [name] if is_precomputed else source_columns
    return list(dict.fromkeys(required_names))


def _split_by_cell_type(column: pd.Series[Any]) -> list[Cells]:
    """Return `column` as Arrow cells. In a mixed column, numbers are separated from the text.

    As text, the number 1.234 would be subject to the decimal separator of the schema.
    """
    if column.dtype != object:
        return [series_to_cells(column)]
    is_number = column.map(pd.api.types.is_float).astype(bool) & column.notna()
    texts = column.mask(is_number).map(str, na_action="ignore").astype("str")
    parts = [texts, column.where(is_number).astype(float)] if is_number.any() else [texts]
    return [series_to_cells(pd.Series(part)) for part in parts]


def _coerce_parts(
    name: str, parts: list[Cells], schema: ColumnSchema, locales: tuple[LocaleFormat, LocaleFormat]
) -> CoercedColumn:
    """`parts` come from `_split_by_cell_type`, and `locales` from `detect_file_locale`."""
    overriding_locale, fallback_locale = locales
    if (percentages := convert_fraction_column(parts, schema)) is not None:
        values, diagnostics = coerce_column(name, percentages, schema, overriding_locale)
        return values, [create_diagnostic("as percentages", name), *diagnostics]
    try:
        values, diagnostics = coerce_column(name, parts[0], schema, overriding_locale)
    except AmbiguousInputError:
        values, diagnostics = coerce_column(name, parts[0], schema, fallback_locale)
    for numbers in parts[1:]:
        number_values, number_diagnostics = coerce_column(name, numbers, schema, overriding_locale)
        is_number = np.asarray(numbers.is_valid())
        dtype: Any = "category" if values.dtype == "category" else values.dtype
        values = values.astype(object).mask(is_number, number_values.astype(object)).astype(dtype)
        diagnostics += number_diagnostics
    return values, diagnostics
