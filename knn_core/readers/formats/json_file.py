"""Reader for JSON and JSON Lines. `json_shapes` finds the tables in the parsed document."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa

from knn_core.limits import MAX_JSON_VALUES
from knn_core.readers.cell_grid import CellGrid, Cells, check_table_size
from knn_core.readers.formats.arrow_types import normalize_arrow_type
from knn_core.readers.formats.encoding import to_utf8
from knn_core.readers.formats.json_shapes import JsonTable, create_shape_error, find_tables
from knn_core.readers.formats.worksheet import format_cell
from knn_core.recipe.reading import ReadOptions
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import InputError
from knn_core.runtime.limit_checks import require_at_most
from knn_core.runtime.names import match_name
from knn_core.runtime.text import format_list

# A CSV header may start with a bracket too, as in `[id],[name]`.
_JSON_PREFIX_PATTERN = re.compile(
    rb"""\s*(?:\[\s*[\[{] | \{\s*" | (?:\[\s*\]|\{\s*\})\s*$
    | \[\s*(?:(?:"(?:[^"\\]|\\.)*+"|[-+.\deE]++|true|false|null)\s*(?:,\s*|(?=\])))++
      (?:\][ \t]*(?:[\r\n]|$)|[\[{]|[^\n\])]*$))""",
    re.VERBOSE,
)
_WHITESPACE_PATTERN = re.compile(r"\s*")
_COUNT_BLOCK_BYTES = 1 << 18
_BRACKETS_TO_BRACES = bytes.maketrans(b"[]", b"{}")


def is_json(prefix: bytes) -> bool:
    return bool(_JSON_PREFIX_PATTERN.match(prefix))


def read_json(data: bytes, options: ReadOptions) -> CellGrid:
    _check_document_size(data)
    data, _, diagnostics = to_utf8(data, options.encoding)
    grid = CellGrid([], options, [create_diagnostic("format", format="JSON"), *diagnostics])
    try:
        table = _select_table(find_tables(_parse_document(data.decode())), grid)
        names = []
        for name, values in zip(table.names, table.columns, strict=True):
            cells = _convert_values(values)
            if cells is None:
                diagnostic = create_diagnostic("nested column", name, type="arrays of objects")
                grid.diagnostics.append(diagnostic)
            else:
                names.append(name)
                grid.columns.append(cells)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"This JSON is damaged or incomplete: {error}. Export it again.") from None
    grid.names = None if table.may_have_header else names
    return grid


def _check_document_size(data: bytes) -> None:
    """Check the limits before parsing, which takes ten times the size of `data` in memory.

    Without commas and whitespace, `}{` or `][` separates consecutive rows, both in an array and in
    JSON Lines.
    """
    row_count = 1
    comma_count = 0
    last_byte = b""
    for start in range(0, len(data), _COUNT_BLOCK_BYTES):
        block = data[start : start + _COUNT_BLOCK_BYTES]
        comma_count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(",")))
        block = last_byte + block.translate(_BRACKETS_TO_BRACES, b", \t\r\n\0")
        codes = np.frombuffer(block, np.uint8)
        row_count += int(np.count_nonzero((codes[:-1] == ord("}")) & (codes[1:] == ord("{"))))
        last_byte = block[-1:]
    check_table_size(row_count, 1, row_allowance=1)
    require_at_most(comma_count, MAX_JSON_VALUES, "values in a JSON file", "Save it as CSV.")


def _parse_document(text: str) -> Any:
    """Return the only value in `text`, or the list of its values, as in JSON Lines."""
    decoder = json.JSONDecoder(strict=False)
    values = []
    offset = 0
    while (whitespace := _WHITESPACE_PATTERN.match(text, offset)) and whitespace.end() < len(text):
        value, offset = decoder.raw_decode(text, whitespace.end())
        values.append(value)
    return values[0] if len(values) == 1 else values


def _select_table(table_by_path: dict[str, JsonTable], grid: CellGrid) -> JsonTable:
    """Return the table whose path is the `sheet` option, or else the one with the most cells."""
    requested_path = grid.detected_options.sheet
    matched_path = requested_path and match_name(requested_path, table_by_path)
    path = matched_path or max(table_by_path, key=lambda path: table_by_path[path].cell_count)
    if len(table_by_path) > 1:
        column_names = set(table_by_path[path].names)
        partition_paths = [
            other_path
            for other_path in table_by_path
            if set(table_by_path[other_path].names) == column_names
        ]
        if len(partition_paths) > 1 and not matched_path:
            raise create_shape_error(
                f"one table split over the keys {format_list(partition_paths)}"
            )
        grid.sheets = tuple(table_by_path)
        grid.detected_options = grid.detected_options.change(sheet=path)
    if path:
        grid.diagnostics.append(create_diagnostic("json path", path=path))
    return table_by_path[path]


def _convert_values(values: list[Any]) -> Cells | None:
    """Return None if `values` are nested tables. Values of mixed types become strings."""
    value_types = set(map(type, values)) - {type(None)}
    if value_types <= {int, float} or value_types in ({str}, {bool}):
        try:
            return normalize_arrow_type(pa.chunked_array([pa.array(values, from_pandas=True)]))
        except pa.ArrowException, OverflowError, UnicodeError:
            pass  # An integer that float64 or int64 cannot hold, or an unpaired surrogate.
    if list in value_types and any(
        isinstance(value, list) and value and isinstance(value[0], dict) for value in values
    ):
        return None
    texts = [
        b"" if value is None else format_cell(value).encode(errors="replace") for value in values
    ]
    return pa.chunked_array([texts], pa.string())
