"""Entry points: read a file's bytes into a cell grid, and parse its cells into typed columns."""

import codecs
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from knn_core.readers.cell_grid import CellGrid, Cells
from knn_core.readers.cells.column_format import LocaleFormat
from knn_core.readers.cells.columns import parse_column
from knn_core.readers.cells.parsed_column import ParsedColumn
from knn_core.readers.formats.archives import ZIP_SIGNATURE, extract_archive
from knn_core.readers.formats.arff import is_arff, read_arff
from knn_core.readers.formats.delimited import read_delimited
from knn_core.readers.formats.json_file import is_json, read_json
from knn_core.readers.formats.parquet import read_parquet
from knn_core.readers.formats.statistics import detect_statistical_format, read_statistical_file
from knn_core.readers.formats.workbook import read_workbook
from knn_core.recipe.reading import CellType, ReadOptions
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import AmbiguousInputError, InputError
from knn_core.runtime.executor import map_parallel

_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_PREFIX_BYTES = 200_000
_WEB_PAGE_PATTERN = re.compile(
    rb"(?:\s|<\?.*?\?>|<!--.*?-->)*+"
    rb"<(?:!doctype\s+html|html|head|body|meta|title|script|style|link|table)(?:\s|>(?![,;\t]))",
    re.IGNORECASE | re.DOTALL,
)
_BOM_AND_WHITESPACE_BYTES = b"\xef\xbb\xbf\xff\xfe \t\r\n"


def read_grid(data: bytes, options: ReadOptions) -> CellGrid:
    """Read `data` in the format detected from its content, since extensions are often wrong."""
    data, member_names, member_name = extract_archive(data, options.sheet)
    grid = _read_detected_format(data, options)
    if member_name and not grid.sheets:  # The `sheet` option also selects the member of a zip.
        grid.sheets = member_names
        grid.detected_options = grid.detected_options.change(sheet=member_name)
        if len(member_names) > 1:
            grid.diagnostics.append(create_diagnostic("member", sheet=member_name))
    return grid


def _read_detected_format(data: bytes, options: ReadOptions) -> CellGrid:
    if not data.lstrip(_BOM_AND_WHITESPACE_BYTES):
        raise InputError("The file is empty. Choose a file with a header and at least 10 rows.")

    if data.startswith((ZIP_SIGNATURE, _XLS_SIGNATURE)):
        return read_workbook(data, options)
    if data.startswith(b"PAR1") and b"\0" in data[:1000]:
        return read_parquet(data, options)
    if format_name := detect_statistical_format(data):
        return read_statistical_file(data, format_name, options)
    prefix = _get_text_prefix(data)
    if _WEB_PAGE_PATTERN.match(prefix):
        raise InputError(
            "This is a web page (HTML), not a table file. A download link may have led to a "
            "sign-in or preview page: download the file itself, or save the table as CSV."
        )
    if prefix.lstrip().startswith(b"<?xml"):
        raise InputError("This is an XML document, not a table file. Save it as CSV or .xlsx.")
    if is_arff(prefix):
        return read_arff(data, options)
    if is_json(prefix) and not options.separator:
        return read_json(data, options)
    return read_delimited(data, options)


def _get_text_prefix(data: bytes) -> bytes:
    """Return the start of `data` in an ASCII-compatible encoding, without a byte-order mark."""
    prefix = data[:_PREFIX_BYTES]
    if prefix.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return prefix.decode("utf-16", "replace").encode()
    return prefix.removeprefix(codecs.BOM_UTF8)


def get_locale_format(grid: CellGrid) -> LocaleFormat:
    """Return the locale format implied by `grid.detected_options`.

    Spreadsheets write semicolons in locales with a decimal comma, so 1.234 is ambiguous there.
    """
    options = grid.detected_options
    return LocaleFormat(
        options.decimal, options.day_first, point_is_decimal=options.separator != ";"
    )


def parse_columns(
    cells: dict[str, Cells],
    locale_format: LocaleFormat,
    requested_types: Mapping[str, CellType | None],
    declared_types: Mapping[str, CellType],
) -> tuple[dict[str, ParsedColumn], LocaleFormat]:
    """Parse all columns, and return them with the resolved `locale_format`.

    An ambiguous column takes its decimal separator and date order from the other columns. If it
    stays ambiguous, `AmbiguousInputError` is raised unless `requested_types` maps it to category
    or text. Unambiguous columns are removed from `cells` once parsed, to release their memory.
    """
    names = list(cells)
    parsed_columns: dict[str, ParsedColumn] = {}
    strict_format = replace(locale_format, point_is_decimal=False)

    def parse_if_unambiguous(name: str) -> None:
        with suppress(AmbiguousInputError):
            parsed_columns[name] = parse_column(
                name, cells[name], strict_format, declared_types.get(name)
            )
            if not parsed_columns[name].may_be_list:
                del cells[name]

    map_parallel(parse_if_unambiguous, names)
    pa.default_memory_pool().release_unused()

    if locale_format.decimal is None:
        decimal_by_column = {name: column.format.decimal for name, column in parsed_columns.items()}
        unambiguous_decimals = [
            decimal for name, decimal in decimal_by_column.items() if name not in cells
        ]
        decimal = _get_unanimous_value(
            unambiguous_decimals if any(unambiguous_decimals) else decimal_by_column.values()
        )
        locale_format = replace(locale_format, decimal=decimal)
    if locale_format.day_first is None:
        day_first = _get_unanimous_value(
            column.format.day_first for column in parsed_columns.values()
        )
        locale_format = replace(locale_format, day_first=day_first)

    for name, column in cells.items():
        try:
            parsed_column = parse_column(name, column, locale_format, declared_types.get(name))
        except AmbiguousInputError:
            if requested_types.get(name) not in (CellType.CATEGORY, CellType.TEXT):
                raise
            parsed_column = parse_column(name, column, locale_format, requested_types[name])
        parsed_columns[name] = parsed_column
    return {name: parsed_columns[name] for name in names}, locale_format


def _get_unanimous_value[T](values: Iterable[T | None]) -> T | None:
    """Return the only distinct non-None value, or None if there are zero or several."""
    distinct_values = {value for value in values if value is not None}
    return distinct_values.pop() if len(distinct_values) == 1 else None
