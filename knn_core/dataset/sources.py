"""Data sources of a table. A source can be read again with other `ReadOptions`."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from typing import Self

import pandas as pd
import xxhash

from knn_core.dataset.loading import build_table, get_file_name, retype_table
from knn_core.dataset.schema import Schema
from knn_core.dataset.table import Table
from knn_core.encoders.categorical import CATEGORY
from knn_core.limits import MAX_FILE_BYTES
from knn_core.readers.cells.column_format import LocaleFormat
from knn_core.readers.cells.columns import parse_column
from knn_core.readers.formats.frame import read_frame, reset_datetime_index, series_to_cells
from knn_core.readers.reader import read_grid
from knn_core.recipe.reading import LAYOUT_PARAMETERS, CellType, ColumnOptions, ReadOptions
from knn_core.runtime.errors import InputError
from knn_core.runtime.files import FileSource, read_bytes
from knn_core.runtime.fingerprint import Fingerprinted


@dataclass(frozen=True, eq=False)
class File(Fingerprinted):
    name: str
    data: bytes = field(repr=False)
    detect_layout: bool = False  # Ignore the recipe's layout, which was chosen for another file.

    @classmethod
    def from_source(cls, source: FileSource, max_bytes: int = MAX_FILE_BYTES) -> Self:
        return cls(get_file_name(source), read_bytes(source, max_bytes))

    @cached_property
    def content_hash(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.data)

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self, options: ReadOptions) -> Table:
        if self.detect_layout:
            options = options.change(**dict.fromkeys(LAYOUT_PARAMETERS))
        return build_table(read_grid(self.data, options), options, self.name)


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """A source that is already parsed: from a project, a DataFrame or `read_table`."""

    table: Table
    file: File | None = None  # The project file that contains `table`, if any.

    @property
    def size(self) -> int:
        return int(self.table.frame.memory_usage().sum()) + (self.file.size if self.file else 0)

    def read(self, options: ReadOptions) -> Table:
        table = self.table.create_snapshot()
        return table if options == table.options else retype_table(table, options)


Source = File | ParsedTable
SourceLike = Source | Table | pd.DataFrame | FileSource


def to_source(value: SourceLike, options: ReadOptions) -> Source:
    """Later edits to the caller's DataFrame or file do not affect the source."""
    match value:
        case File() | ParsedTable():
            return value
        case Table():
            return ParsedTable(value.untransformed.create_snapshot())
        case pd.DataFrame():
            return ParsedTable(_parse_frame(value, options))
        case str() | PathLike() | bytes():
            return File.from_source(value)
    type_name = type(value).__name__
    raise InputError(f"`source` must be a path, bytes, a Table or a DataFrame, not {type_name}.")


def _parse_frame(frame: pd.DataFrame, options: ReadOptions) -> Table:
    """Strings are parsed like a file's cells, and a categorical column stays a category."""
    frame = reset_datetime_index(frame)
    table = build_table(read_frame(frame.copy(), options), options, "table")
    if len(table.schema) != frame.shape[1]:
        return table
    schemas, overrides = dict(table.schema), options.get_column_options(table.schema)
    parsed_frame = table.frame.copy(deep=False)
    original_frame = table.original_frame.copy(deep=False)
    for (name, schema), (_, values) in zip(table.schema.items(), frame.items(), strict=True):
        inferred_dtype = pd.api.types.infer_dtype(values)
        is_number = schema.cell_type == CellType.NUMBER
        if inferred_dtype == "boolean":
            schemas[name] = replace(schema, label_type="bool")
        elif values.dtype == "category" and is_number:
            parse_levels = partial(
                parse_column, name, series_to_cells(values), LocaleFormat(), CellType.CATEGORY
            )
            original_frame[name] = parse_levels().values
            if overrides.get(name, ColumnOptions()).column_type is None:
                parsed_frame[name] = parse_levels(
                    schema.missing_markers, schema.literal_values
                ).values
                has_numeric_levels = values.cat.categories.dtype.kind in "iuf"
                schemas[name] = replace(
                    schema,
                    column_type=CATEGORY.name,
                    label_type="number" if has_numeric_levels else "text",
                ).with_domain(parsed_frame[name])
        elif values.dtype == "category" and values.cat.categories.dtype.kind in "iuf":
            schemas[name] = replace(schema, label_type="number")
        elif values.dtype.kind in "iuf" and schema.cell_type == CellType.CATEGORY:
            if not schema.blank_is_false:
                schemas[name] = replace(schema, label_type="number")
        elif inferred_dtype == "string" and is_number:
            schemas[name] = replace(schema, label_type="text")
    return replace(table, frame=parsed_frame, original_frame=original_frame, schema=Schema(schemas))
