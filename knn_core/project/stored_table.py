"""A `Table` in a project file: JSON metadata and Parquet frames."""

from dataclasses import replace
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa

from knn_core.dataset.schema import DOMAIN_DEFAULTS, ColumnSchema, Schema
from knn_core.dataset.table import Table
from knn_core.encoders.registry import find_column_type
from knn_core.limits import MAX_PROJECT_BYTES
from knn_core.readers.formats.parquet import load_parquet
from knn_core.recipe.reading import ReadOptions
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.display import format_text

# These fields affect the parsing of new cells, so they are not recomputed from a subset of rows.
_STORED_DOMAIN_FIELDS = DOMAIN_DEFAULTS.keys() & {
    "is_binary",
    "is_fraction",
    "small_value_fraction",
}


def encode_table(table: Table) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Return the metadata, and the frames by entry name."""
    frames = {"table": table.frame}
    if retyped_columns := [
        name for name in table.schema if not table.frame[name].equals(table.original_frame[name])
    ]:
        frames["original"] = table.original_frame[retyped_columns]
    metadata = {
        "name": table.name,
        "schema": {name: _encode_column(column) for name, column in table.schema.items()},
        "levels": {
            entry: {
                name: frame[name].cat.categories.tolist()
                for name in frame.select_dtypes("category")
            }
            for entry, frame in frames.items()
        },
        "non_feature_columns": table.non_feature_columns,
        "diagnostics": table.read_diagnostics,
        "options": table.options.to_dict(),
        "detected_options": table.detected_options.to_dict(),
    }
    return metadata, frames


def _encode_column(column: ColumnSchema) -> dict[str, Any]:
    """Omit the fields that have their default, or that are derived from the values."""
    defaults = vars(ColumnSchema(""))
    return {
        key: value
        for key, value in vars(column).items()
        if key in _STORED_DOMAIN_FIELDS or (key not in DOMAIN_DEFAULTS and value != defaults[key])
    }


def decode_table(metadata: dict[str, Any], frames: dict[str, pd.DataFrame]) -> Table:
    columns = msgspec.convert(metadata["schema"], dict[str, ColumnSchema])
    frame = frames["table"][list(columns)]
    original_columns = dict(frame.items())
    if "original" in metadata["levels"]:
        original_columns |= frames["original"].items()
    for name, column in columns.items():
        find_column_type(column.column_type)
        stored_fields = _STORED_DOMAIN_FIELDS.intersection(metadata["schema"][name])
        stored_values = {field: getattr(column, field) for field in stored_fields}
        columns[name] = replace(column.with_domain(frame[name]), **stored_values)
    return Table(
        name=metadata["name"],
        frame=frame,
        schema=Schema(columns),
        original_frame=pd.DataFrame(original_columns, copy=False),
        non_feature_columns=tuple(metadata["non_feature_columns"]),
        read_diagnostics=decode_diagnostics(metadata["diagnostics"]),
        options=ReadOptions.from_dict(metadata["options"]),
        detected_options=ReadOptions.from_dict(metadata["detected_options"]),
    )


def decode_diagnostics(encoded_diagnostics: list[Any]) -> tuple[Diagnostic, ...]:
    diagnostics = msgspec.convert(encoded_diagnostics, tuple[Diagnostic, ...])
    for diagnostic in diagnostics:
        format_text(diagnostic)  # Raises for a corrupt diagnostic, before a page renders it.
    return diagnostics


def decode_frame(data: bytes, levels: dict[str, list[str]]) -> pd.DataFrame:
    """`levels` gives the categorical columns and their order. Other strings are plain text."""
    parquet, columns = load_parquet(data, MAX_PROJECT_BYTES), {}
    for name, cells in zip(parquet.column_names, parquet.columns, strict=True):
        if name in levels:
            categories = pd.Index(levels[name], dtype="str")
            columns[name] = cells.to_pandas().astype("category").cat.set_categories(categories)
        elif pa.types.is_dictionary(cells.type):
            columns[name] = cells.cast(pa.large_string()).to_pandas()
        else:
            columns[name] = cells.to_pandas()
    return pd.DataFrame(columns, copy=False)
