"""Build a `Table` from a grid of cells, and parse its columns again with other options."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from knn_core.dataset.rescaling import rescale_table
from knn_core.dataset.roles import find_equivalent_columns, find_exclusion_reason, is_location_name
from knn_core.dataset.schema import ColumnSchema, Schema
from knn_core.dataset.table import Table
from knn_core.encoders.ordinal import ORDINAL
from knn_core.encoders.registry import find_column_type
from knn_core.readers.cell_grid import CellGrid, Cells, DroppedRow
from knn_core.readers.cells.column_format import LocaleFormat
from knn_core.readers.cells.columns import parse_column
from knn_core.readers.cells.parsed_column import ParsedColumn
from knn_core.readers.formats.frame import series_to_cells
from knn_core.readers.layout.summary_rows import has_totals_row
from knn_core.readers.layout.table_extraction import extract_table
from knn_core.readers.reader import get_locale_format, parse_columns, read_grid
from knn_core.recipe.reading import CellType, ColumnOptions, ReadOptions
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.display import emit_read_warnings
from knn_core.runtime.errors import InputError
from knn_core.runtime.executor import map_parallel
from knn_core.runtime.files import FileSource, read_bytes
from knn_core.runtime.names import find_name

_DUPLICATE_SAMPLE_SIZE = 20_000


def read_table(source: FileSource, name: str | None = None, **options: Any) -> Table:
    """Read a table in any of the formats of docs/reading-files.md, given by path or as bytes.

    `options` are the fields of `ReadOptions`. Raises `InputError` with the cause and a fix.
    Dropped rows and possibly misread columns are `AnalysisWarning`s.
    """
    read_options = ReadOptions().change(**options)
    # No variable holds the bytes, so that they are freed before the columns are parsed.
    grid = read_grid(read_bytes(source), read_options)
    table = build_table(grid, read_options, name or get_file_name(source))
    require_sheet(read_options, table.sheets)
    for column in (*read_options.kinds, *read_options.column_gaps):
        table.schema.find_column(column)
    emit_read_warnings(table.read_diagnostics)
    return table


def get_file_name(source: FileSource) -> str:
    return "table" if isinstance(source, bytes) else Path(source).name


def require_sheet(options: ReadOptions, sheets: Sequence[str]) -> None:
    if options.sheet and sheets:
        find_name(options.sheet, sheets, "filled sheet")


def build_table(grid: CellGrid, options: ReadOptions, table_name: str) -> Table:
    """Options for columns that `grid` lacks are ignored."""
    for type_name in options.kinds.values():
        find_column_type(type_name)
    cells = extract_table(grid)
    overrides = options.get_column_options(cells)
    overridden_cells = {name: cells[name] for name in overrides}  # `parse_columns` empties `cells`.
    cell_types = {name: _get_cell_type(override) for name, override in overrides.items()}
    original_columns, locale = parse_columns(
        cells, get_locale_format(grid), cell_types, grid.declared_types
    )
    parsed_columns = dict(original_columns)
    for name, override in overrides.items():
        cell_type = cell_types[name] or grid.declared_types.get(name)
        parsed_columns[name] = _parse_with_options(
            name, overridden_cells[name], locale, cell_type, override
        )

    original_frame, frame = _to_frame(original_columns), _to_frame(parsed_columns)
    if _drop_totals_row(grid, original_frame, options):
        original_frame, frame = original_frame.iloc[:-1], frame.iloc[:-1]

    index_columns = grid.unnamed_columns[:1]
    exclusion_reasons = _find_exclusion_reasons(original_frame, original_columns, index_columns)
    non_feature_columns = tuple(name for name, reason in exclusion_reasons.items() if reason)
    for name in overrides:
        if cell_types[name] or exclusion_reasons[name] != "identifier":
            exclusion_reasons[name] = find_exclusion_reason(
                name, frame[name], parsed_columns[name].cell_type, name in index_columns
            )

    schemas, diagnostics = {}, list(grid.diagnostics)
    for name, column in parsed_columns.items():
        column_format = replace(
            column.format,
            decimal=column.format.decimal or locale.decimal,
            day_first=locale.day_first
            if column.format.day_first is None
            else column.format.day_first,
        )
        schema = ColumnSchema(column.cell_type, exclusion_reasons[name], **vars(column_format))
        override = overrides.get(name, ColumnOptions())
        schemas[name] = _apply_options(name, schema, column, override)
        diagnostics += column.diagnostics
    complete_schemas = map_parallel(lambda name: schemas[name].with_domain(frame[name]), schemas)
    table = Table(
        name=table_name,
        frame=frame,
        schema=Schema(zip(schemas, complete_schemas, strict=True)),
        original_frame=original_frame,
        non_feature_columns=non_feature_columns,
        read_diagnostics=tuple(diagnostics),
        options=options,
        detected_options=grid.detected_options,
        sheets=grid.sheets,
        dropped_rows=tuple(sorted(grid.dropped_rows)),
    )
    return rescale_table(table, options.scales)


def retype_table(table: Table, options: ReadOptions) -> Table:
    """Apply the column types and missing-value markers of `options` without the source file."""
    previous_overrides = table.options.get_column_options(table.schema)
    overrides = options.get_column_options(table.schema)
    changed_columns = [
        name for name in table.schema if previous_overrides.get(name) != overrides.get(name)
    ]
    frame, schemas = table.frame.copy(deep=False), dict(table.schema)
    diagnostics = [
        diagnostic
        for diagnostic in table.read_diagnostics
        if diagnostic.column not in changed_columns
    ]
    locale = LocaleFormat(options.decimal, options.day_first)
    for name in changed_columns:
        original_values, override = table.original_frame[name], overrides.get(name, ColumnOptions())
        original_type = CellType.CATEGORY if original_values.dtype == "category" else None
        cell_type = _get_cell_type(override) or original_type
        column = _parse_with_options(
            name, series_to_cells(original_values), locale, cell_type, override
        )
        frame[name] = column.values
        reason = find_exclusion_reason(name, frame[name], column.cell_type)
        schema = _apply_options(name, schemas[name], column, override)
        schemas[name] = replace(schema, exclusion_reason=reason).with_domain(frame[name])
        diagnostics += column.diagnostics
    table = replace(
        table,
        frame=frame,
        schema=Schema(schemas),
        read_diagnostics=tuple(diagnostics),
        options=options,
    )
    return rescale_table(table, options.scales)


def _get_cell_type(options: ColumnOptions) -> CellType | None:
    return None if options.column_type is None else find_column_type(options.column_type).cell_type


def _parse_with_options(
    name: str,
    cells: Cells,
    locale: LocaleFormat,
    cell_type: CellType | None,
    options: ColumnOptions,
) -> ParsedColumn:
    return parse_column(
        name, cells, locale, cell_type, options.missing_markers, options.literal_values
    )


def _apply_options(
    name: str, schema: ColumnSchema, column: ParsedColumn, options: ColumnOptions
) -> ColumnSchema:
    """The requested column type applies only if the cells could be parsed for it."""
    is_ordered = isinstance(column.values, pd.Categorical) and column.values.ordered
    default_type = ORDINAL if is_ordered else find_column_type(column.cell_type)
    requested_type = find_column_type(options.column_type or default_type.name)
    if requested_type.is_ordered and not is_ordered:
        raise InputError(
            f"The file declares no order for the levels of '{name}', so it cannot be ordinal. "
            "Add a column that gives each level a number."
        )
    column_type = requested_type if requested_type.cell_type == column.cell_type else default_type
    return replace(
        schema,
        column_type=column_type.name,
        missing_markers=options.missing_markers,
        literal_values=options.literal_values,
    )


def _to_frame(columns: dict[str, ParsedColumn]) -> pd.DataFrame:
    return pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)


def _drop_totals_row(grid: CellGrid, frame: pd.DataFrame, options: ReadOptions) -> bool:
    """If the last row holds the sums of the others, record it as dropped and return True."""
    row_number = grid.last_row_number
    if not row_number or row_number in options.keep_rows or not has_totals_row(frame):
        return False
    cells = tuple(map(str, frame.iloc[-1].dropna()[:12]))
    grid.dropped_rows.append(DroppedRow(row_number, "column sums", cells))
    grid.diagnostics.append(create_diagnostic("column sums"))
    return True


def _find_exclusion_reasons(
    frame: pd.DataFrame, columns: dict[str, ParsedColumn], index_columns: list[str]
) -> dict[str, str | None]:
    """A column that is equivalent to a repeating identifier is an identifier too."""
    reasons = {
        name: find_exclusion_reason(name, frame[name], column.cell_type, name in index_columns)
        for name, column in columns.items()
    }
    for identifier in [name for name, reason in reasons.items() if reason == "identifier"]:
        if frame[identifier].iloc[:_DUPLICATE_SAMPLE_SIZE].duplicated().any():
            for name in find_equivalent_columns(frame, identifier):
                if not is_location_name(name):
                    reasons[name] = "identifier"
    return reasons
