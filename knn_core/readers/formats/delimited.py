"""Reader for CSV and other delimited text formats. All cells are read as strings."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from knn_core.limits import MAX_ROWS
from knn_core.readers.cell_grid import CellGrid, Cells, check_table_size
from knn_core.readers.formats.dialects import (
    collapse_whitespace,
    convert_backslash_escapes,
    find_regular_rows,
    has_backslash_escapes,
    is_whitespace_delimited,
)
from knn_core.readers.formats.encoding import to_utf8
from knn_core.readers.formats.quotes import check_quotes, raise_unclosed_quote
from knn_core.recipe.reading import SEPARATORS, ReadOptions
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import InputError

_DIALECT_SAMPLE_BYTES = 20_000
_WIDTH_SAMPLE_BYTES = 1 << 20
_COUNT_BLOCK_BYTES = 1 << 20
_PARSER_BLOCK_BYTES = 1 << 22  # Also the maximum length of a row.
# Appended to a sample so that its last line is used: the dialect checks discard the final line.
_SENTINEL_LINE = "\n."


def read_delimited(data: bytes, options: ReadOptions) -> CellGrid:
    data, encoding, encoding_diagnostics = to_utf8(data, options.encoding)
    file_separator = options.separator
    if directive := re.match(rb'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', data, re.IGNORECASE):
        file_separator = file_separator or directive[1].decode("latin-1")
        data = data[directive.end() :]
    file_separator = file_separator or _detect_separator(data)
    if len(file_separator) != 1 or not file_separator.isascii() or file_separator in '"\r\n':
        raise InputError(
            "The separator must be one ASCII character other than a double quote or a line break, "
            f"not {file_separator!r}."
        )

    separator = file_separator
    if file_separator == " ":
        data = collapse_whitespace(data)
        separator = "\t"
    use_quotes = options.quotes is not False
    if use_quotes and _needs_escape_conversion(data, separator):
        data = convert_backslash_escapes(data)
    if use_quotes and _has_space_after_separators(data, separator):
        # The parser recognizes a quote only directly after the separator.
        padded_quote_pattern = re.escape(separator.encode()) + b' +"'
        data = re.sub(padded_quote_pattern, lambda match: match[0][:1] + b'"', data)

    column_count = _infer_column_count(data, separator, use_quotes)
    newline_count = _count_byte(data, b"\n") or _count_byte(data, b"\r")
    check_table_size(newline_count, column_count, row_allowance=MAX_ROWS)
    columns, ragged_rows = _parse_csv(data, separator, column_count, use_quotes)
    line_count = newline_count if data[-1:] in b"\r\n" else newline_count + 1
    has_multiline_rows = len(columns[0]) + len(ragged_rows) != line_count
    if options.quotes is None and b'"' in data and (has_multiline_rows or ragged_rows):
        check_quotes(data, separator, columns, ragged_rows)

    separator_name = SEPARATORS.get(file_separator, repr(file_separator))
    format_diagnostic = create_diagnostic("delimited", encoding=encoding, separator=separator_name)
    grid = CellGrid(
        columns,
        detected_options=options.change(encoding=encoding, separator=file_separator),
        diagnostics=[format_diagnostic, *encoding_diagnostics],
    )
    grid.is_truncated = _is_truncated(grid, data, ragged_rows, separator, use_quotes)
    grid.trailing_blank_line_count = _count_trailing_blank_lines(data)
    _insert_ragged_rows(grid, ragged_rows, separator, use_quotes)
    return grid


def _count_trailing_blank_lines(data: bytes) -> int:
    tail = data[-_WIDTH_SAMPLE_BYTES:]
    return len(tail[len(tail.rstrip(b" \r\n")) :].splitlines()[1:])


def _count_byte(data: bytes, byte: bytes) -> int:
    """Return `data.count(byte)`, computed several times faster."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // _COUNT_BLOCK_BYTES)
    return sum(int(np.count_nonzero(block == ord(byte))) for block in blocks)


def _detect_separator(data: bytes) -> str:
    sample = data[:_DIALECT_SAMPLE_BYTES].decode(errors="ignore")
    is_whole_file = len(data) <= _DIALECT_SAMPLE_BYTES
    if is_whitespace_delimited(sample + _SENTINEL_LINE if is_whole_file else sample):
        return " "
    candidate_separators = [
        separator for separator in SEPARATORS if separator in sample and separator != " "
    ]
    candidate_separators.sort(key=sample.count, reverse=True)
    if len(candidate_separators) < 2:
        return candidate_separators[0] if candidate_separators else ","
    import clevercsv  # Imported lazily: it is slow to import, and the first page does not need it.

    first_lines = "".join(sample.splitlines(keepends=True)[:80])
    dialect = clevercsv.Detector().detect(first_lines, delimiters=candidate_separators)
    detected_separator = (
        str(dialect.delimiter) if dialect and dialect.delimiter else candidate_separators[0]
    )
    # Decimal commas can split every data row evenly, but only the separator splits the header too.
    regular_rows = find_regular_rows(first_lines, detected_separator)
    for candidate in candidate_separators:
        if find_regular_rows(first_lines, candidate) > regular_rows != set():
            return candidate
    return detected_separator


def _needs_escape_conversion(data: bytes, separator: str) -> bool:
    """Apply `has_backslash_escapes` to the lines around the first backslash-quote sequence."""
    if b"\\" not in data or (offset := data.find(b'\\"')) < 0:
        return False
    start = data.rfind(b"\n", 0, max(0, offset - _DIALECT_SAMPLE_BYTES)) + 1
    sample = data[start : offset + _DIALECT_SAMPLE_BYTES].decode(errors="ignore")
    return has_backslash_escapes(sample + _SENTINEL_LINE, separator)


def _has_space_after_separators(data: bytes, separator: str) -> bool:
    """Return whether a space follows more than 90% of the separators."""
    separator_byte = separator.encode()
    sample = data[:_DIALECT_SAMPLE_BYTES].rstrip(separator_byte)
    return 0 < sample.count(separator_byte) * 0.9 < sample.count(separator_byte + b" ")


def _parse_records(text: str, separator: str, use_quotes: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _PARSER_BLOCK_BYTES))
    quoting: Any = csv.QUOTE_MINIMAL if use_quotes else csv.QUOTE_NONE
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, quoting=quoting)


def _infer_column_count(data: bytes, separator: str, use_quotes: bool) -> int:
    """Return the most frequent row width, or the header's if rows omit trailing empty cells."""
    sample = data[:_WIDTH_SAMPLE_BYTES].decode(errors="ignore")
    widths = [len(row) for row in islice(_parse_records(sample, separator, use_quotes), 1000)]
    width_counts = Counter(width for width in widths if width > 1) or Counter([1])
    modal_width = max(width_counts, key=lambda width: (width_counts[width], width))
    return next((width for width in widths if width >= modal_width), modal_width)


def _parse_csv(
    data: bytes, separator: str, column_count: int, use_quotes: bool
) -> tuple[list[Cells], dict[int, str]]:
    """Return the rows of `column_count` cells as columns, and the other rows' text by row index."""
    ragged_rows: dict[int, str] = {}

    def record_ragged_row(row: Any) -> str:
        ragged_rows[row.number - 1] = row.text
        return "skip"

    def read_arrow_table(invalid_row_handler: Callable[[Any], str] | None) -> pa.Table:
        names = [str(index) for index in range(column_count)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names,
                # The parser reports row numbers only in single-threaded mode.
                use_threads=invalid_row_handler is None,
                block_size=_PARSER_BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if use_quotes else False,
                newlines_in_values=use_quotes and b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=invalid_row_handler,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )

    with suppress(pa.ArrowInvalid):
        return list(read_arrow_table(invalid_row_handler=None).columns), ragged_rows
    try:
        table = read_arrow_table(invalid_row_handler=record_ragged_row)
    except pa.ArrowInvalid:
        if use_quotes and b'"' in data:
            raise_unclosed_quote(data, row_index=0)
        raise InputError(
            "The file has no rows, or one of several megabytes. Save it as CSV."
        ) from None
    return list(table.columns), ragged_rows


def _is_truncated(
    grid: CellGrid, data: bytes, ragged_rows: dict[int, str], separator: str, use_quotes: bool
) -> bool:
    """Return whether the last row has too few cells or ends inside a quoted cell."""
    last_index = len(grid.columns[0]) + len(ragged_rows) - 1
    if last_index in ragged_rows:
        if data.endswith((b"\n", b"\r")):  # A line that has its terminator is complete.
            return False
        # A short last row is expected if other rows also omit their trailing empty cells.
        has_many_ragged_rows = sum(index > last_index / 2 for index in ragged_rows) > 2
        last_row = next(_parse_records(ragged_rows[last_index], separator, use_quotes))
        return not has_many_ragged_rows and len(last_row) < len(grid.columns)
    last_cell = grid.columns[-1][-1].as_py().encode()
    return bool(use_quotes and last_cell and data.endswith(separator.encode() + b'"' + last_cell))


def _insert_ragged_rows(
    grid: CellGrid, ragged_rows: dict[int, str], separator: str, use_quotes: bool
) -> None:
    """Pad or truncate `ragged_rows` and insert them, so that row indices match the file."""
    if not ragged_rows:
        return
    column_count = len(grid.columns)
    regular_row_count = len(grid.columns[0])
    rows = {
        index: next(_parse_records(text, separator, use_quotes), [])
        for index, text in ragged_rows.items()
    }
    is_regular = np.ones(regular_row_count + len(rows), bool)
    is_regular[list(rows)] = False
    # R writes a row name before each data row, but no header cell for that column.
    # In a CSV file, a single data row is insufficient evidence: it may have an unquoted separator.
    is_header_short = list(rows) == [0] and len(rows[0]) == column_count - 1 > 1
    if is_header_short and (regular_row_count > 1 or separator == "\t") and _has_row_names(grid):
        rows[0] = ["", *rows[0]]
    for index, row in rows.items():
        if any(cell.strip() for cell in row[column_count:]):
            grid.overlong_rows[index] = len(row)
        elif len(row) < column_count:
            grid.short_rows.append(index)
    row_order = (
        np.where(is_regular, is_regular.cumsum(), regular_row_count + (~is_regular).cumsum()) - 1
    )
    for column_index, cells in enumerate(grid.columns):
        ragged_cells = pa.array(
            [row[column_index] if column_index < len(row) else "" for row in rows.values()],
            pa.string(),
        )
        grid.columns[column_index] = pa.chunked_array([*cells.chunks, ragged_cells]).take(row_order)


def _has_row_names(grid: CellGrid) -> bool:
    """Return whether the first column is unique and the last column is not empty."""
    is_unique = pc.count_distinct(grid.columns[0]).as_py() == len(grid.columns[0])
    return bool(is_unique and pc.any(pc.not_equal(grid.columns[-1], "")).as_py())
