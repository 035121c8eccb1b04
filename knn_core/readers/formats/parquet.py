"""Reader for Parquet files, applying their logical types and pandas metadata."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from knn_core.limits import MAX_FILE_BYTES
from knn_core.readers.cell_grid import CellGrid, Cells, check_table_size
from knn_core.readers.formats.arrow_types import normalize_arrow_type
from knn_core.recipe.reading import ReadOptions
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import InputError
from knn_core.runtime.limit_checks import require_at_most

_UNNAMED_INDEX_PREFIX = "__index_level_"
_MICROSECONDS_PER_INTERVAL_FIELD = (2_629_746_000_000, 86_400_000_000, 1_000)  # Month, day, ms.


def read_parquet(data: bytes, options: ReadOptions) -> CellGrid:
    # The first conversion of a pandas extension array registers the Period and Interval types.
    pa.array(pd.PeriodIndex([], freq="D").array)
    table = _restore_pandas_index(load_parquet(data))
    interval_names = {
        column.path
        for column in pq.read_metadata(pa.BufferReader(data)).schema
        if column.logical_type.type == "INTERVAL"
    }
    columns = []
    names = []
    diagnostics = [create_diagnostic("format", format="Parquet")]
    for name, cells in zip(table.column_names, table.columns, strict=True):
        convert_cells = _convert_intervals if name in interval_names else normalize_arrow_type
        try:
            cells = convert_cells(cells)
        except pa.ArrowNotImplementedError, ValueError:
            diagnostics.append(create_diagnostic("nested column", name, type=str(cells.type)))
            continue
        if name.startswith(_UNNAMED_INDEX_PREFIX):
            if pa.types.is_integer(cells.type):  # Row numbers.
                continue
            name = "date" if pa.types.is_timestamp(cells.type) else ""
        columns.append(cells)
        names.append(name)
    return CellGrid(columns, options, diagnostics, names=names)


def _restore_pandas_index(table: pa.Table) -> pa.Table:
    """Move the index to the first columns. pandas stores it last, or as metadata if a range."""
    with suppress(ValueError, KeyError, TypeError, OverflowError):  # Invalid metadata is ignored.
        for index in reversed((table.schema.pandas_metadata or {})["index_columns"]):
            if isinstance(index, str):
                table = table.drop_columns(index).add_column(0, index, table[index])
            elif index["name"] is not None:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == len(table):
                    table = table.add_column(0, str(index["name"]), pa.array(values))
    return table


def _convert_intervals(cells: Cells) -> Cells:
    """Convert Parquet's INTERVAL, three little-endian uint32, with a month of average length."""
    fields = np.frombuffer(b"".join(cells.fill_null(bytes(12)).to_pylist()), "<u4").reshape(-1, 3)
    microseconds = fields.astype(np.int64) @ _MICROSECONDS_PER_INTERVAL_FIELD
    is_missing = np.asarray(cells.is_null())
    return pa.chunked_array([pa.array(microseconds, pa.duration("us"), mask=is_missing)])


def load_parquet(data: bytes, max_bytes: int = MAX_FILE_BYTES) -> pa.Table:
    """Load `data`, or raise `InputError` if it is corrupt or its decoded size exceeds `max_bytes`.

    String columns stay dictionary-encoded, so that their size is checked before they are decoded.
    """
    try:
        metadata = pq.read_metadata(pa.BufferReader(data))
        check_table_size(metadata.num_rows, metadata.num_columns)
        row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        _check_decoded_size(sum(group.total_byte_size for group in row_groups), max_bytes)
        string_columns = {
            column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"
        }
        # `read_dictionary` would clear the `ordered` flag of a column that is a dictionary already.
        arrow_schema = pq.read_schema(pa.BufferReader(data))
        string_columns -= {
            field.name for field in arrow_schema if pa.types.is_dictionary(field.type)
        }
        delta_columns = _find_delta_encoded_columns(row_groups)
        file = pq.ParquetFile(
            pa.BufferReader(data),
            read_dictionary=list(string_columns - delta_columns),
            coerce_int96_timestamp_unit="us",  # Nanoseconds overflow after the year 2262.
            arrow_extensions_enabled=True,  # Identifies UUID columns.
        )
        if delta_columns:  # These cannot be read as dictionaries, so they are measured in batches.
            delta_bytes = 0
            for batch in file.iter_batches(1_000, columns=list(delta_columns)):
                delta_bytes += batch.nbytes
                _check_decoded_size(delta_bytes, max_bytes)
        table = file.read()
    except pa.ArrowException, OSError:
        raise InputError("This Parquet file is damaged or incomplete. Export it again.") from None
    byte_count = sum(_get_decoded_size(chunk) for cells in table.columns for chunk in cells.chunks)
    _check_decoded_size(byte_count, max_bytes)
    return table


def _find_delta_encoded_columns(row_groups: list[pq.RowGroupMetaData]) -> set[str]:
    paths = set()
    for row_group in row_groups:
        for index in range(row_group.num_columns):
            chunk = row_group.column(index)
            if any("BYTE_ARRAY" in encoding for encoding in chunk.encodings):
                paths.add(chunk.path_in_schema)
    return paths


def _get_decoded_size(chunk: pa.Array) -> int:
    """Return the size of `chunk` in bytes without dictionary encoding."""
    if pa.types.is_dictionary(chunk.type) and not pa.types.is_primitive(chunk.type.value_type):
        return int(pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0)
    return int(chunk.nbytes)


def _check_decoded_size(byte_count: int, max_bytes: int) -> None:
    require_at_most(byte_count, max_bytes, "bytes once unpacked", "Use fewer rows or columns.")
