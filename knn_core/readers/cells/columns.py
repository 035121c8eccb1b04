"""Column type inference, and dispatch to the parser for each type."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cell_grid import Cells
from knn_core.readers.cells.categories import (
    CHECKED_MARKERS,
    parse_categories,
    parse_declared_levels,
)
from knn_core.readers.cells.column_format import ColumnFormat, LocaleFormat
from knn_core.readers.cells.date_column import (
    parse_date_column,
    parse_numeric_date_column,
    parse_timestamp_column,
)
from knn_core.readers.cells.dates import parse_dates
from knn_core.readers.cells.distinct import SAMPLE_SIZE, DistinctValues, find_distinct_values
from knn_core.readers.cells.durations import convert_to_hours
from knn_core.readers.cells.number_column import diagnose_mixed_symbols, parse_number_column
from knn_core.readers.cells.numbers import parse_numbers, remove_rounding_noise, to_finite_floats
from knn_core.readers.cells.numeric_labels import (
    has_numeric_labels,
    is_postcode_name,
    may_be_labels,
)
from knn_core.readers.cells.parsed_column import ParsedColumn, has_only_matches
from knn_core.readers.cells.plain_numbers import parse_plain_numbers
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import are_integers
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.names import normalize_name, split_words

_DATE_WORDS = {"date", "datum", "fecha", "tarih", "дата"}
_DATE_WORDS |= {"dob", "birthdate", "datetime", "timestamp"}
_NON_DATE_WORDS = {"to", "since", "per", "days", "until", "count"}
_MAX_EXACT_INTEGER = 2**53  # float64 cannot represent every larger integer.


def parse_column(
    name: str,
    cells: Cells,
    locale_format: LocaleFormat,
    cell_type: CellType | None = None,
    missing_markers: Sequence[str] = (),
    literal_values: Sequence[str] = (),
) -> ParsedColumn:
    """Parse `cells` as `cell_type`, or infer the type from `name` and `cells` if it is None.

    `missing_markers` are additional missing values, and `literal_values` are default markers to
    read as data. Raises `AmbiguousInputError` if the decimal separator or date order is ambiguous.
    """
    if pa.types.is_dictionary(cells.type):
        if cell_type in (None, CellType.CATEGORY):
            return ParsedColumn(parse_declared_levels(cells, missing_markers), CellType.CATEGORY)
        cells = cells.cast(pa.string()).fill_null("")
    if pa.types.is_duration(cells.type):
        column = parse_column(
            name,
            convert_to_hours(cells),
            locale_format,
            cell_type or CellType.NUMBER,
            missing_markers,
        )
        if column.cell_type == CellType.NUMBER:
            column.format = ColumnFormat(unit="h", is_duration=True)
        return column

    name_words = split_words(name)
    is_inferred = cell_type is None
    has_date_name = not _DATE_WORDS.isdisjoint(name_words) and _NON_DATE_WORDS.isdisjoint(
        name_words
    )
    expects_date = has_date_name if is_inferred else cell_type == CellType.DATE
    is_postcode = is_inferred and is_postcode_name(name_words)

    parsed_column = (
        None if is_postcode else _parse_fast_path(name, cells, cell_type, literal_values)
    )
    if parsed_column and parsed_column.cell_type == CellType.NUMBER:
        if expects_date:
            numbers = _finalize_values(parsed_column, missing_markers).values.astype(np.float64)
            parsed_column = parse_numeric_date_column(name, numbers, forced=not is_inferred)
        elif is_inferred and may_be_labels(name_words, parsed_column.values, cells):
            parsed_column = None
    if parsed_column:
        return _finalize_values(parsed_column, missing_markers)

    distinct_values = find_distinct_values(
        cells.cast(pa.string()), missing_markers, literal_values, name
    )
    if is_inferred and _is_checkbox_column(distinct_values, cells):
        categories = pd.Index(["no", "yes"], dtype="str")
        codes = np.asarray(distinct_values.texts.is_valid(), np.int8)[distinct_values.codes]
        values = pd.Categorical.from_codes(codes, categories)
        return ParsedColumn(values, CellType.CATEGORY, ColumnFormat(blank_is_false=True))
    if is_postcode or (is_inferred and has_numeric_labels(name_words, distinct_values)):
        return _parse_string_column(name, distinct_values, CellType.CATEGORY)

    parsers = []
    if is_inferred or cell_type == CellType.NUMBER:
        parsers.append(parse_number_column)
    if is_inferred or expects_date:
        parsers.append(parse_date_column)
    if expects_date and has_only_matches(distinct_values.sample_texts(), r"^(19|20)\d{6}$"):
        parsers.reverse()  # YYYYMMDD would also parse as a number.
    for parser in parsers:
        if parsed_column := parser(name, distinct_values, locale_format, forced=not is_inferred):
            parsed_column.values = parsed_column.values.take(distinct_values.codes)
            return _finalize_values(parsed_column, missing_markers)
    return _parse_string_column(name, distinct_values, cell_type)


def _is_checkbox_column(distinct_values: DistinctValues, cells: Cells) -> bool:
    """Return whether the column is a mix of blanks and a single checked marker."""
    texts = distinct_values.texts.drop_null()[:10].unique()
    if len(texts) != 1 or normalize_name(texts[0].as_py()) not in CHECKED_MARKERS:
        return False
    blank_count = cells.null_count or pc.sum(pc.equal(cells.cast(pa.string()), "")).as_py()
    return bool(blank_count and blank_count + distinct_values.counts.sum() >= len(cells))


def _parse_fast_path(
    name: str, cells: Cells, cell_type: CellType | None, literal_values: Sequence[str]
) -> ParsedColumn | None:
    """Convert cells that are already typed or are unformatted numbers. Otherwise return None."""
    if pa.types.is_timestamp(cells.type):
        return parse_timestamp_column(name, cells) if cell_type in (None, CellType.DATE) else None
    if cell_type in (CellType.CATEGORY, CellType.TEXT):
        return None
    if not pa.types.is_string(cells.type):
        numbers = to_finite_floats(cells)
        loses_precision = (
            pa.types.is_integer(cells.type)
            and np.nanmax(abs(numbers), initial=0) > _MAX_EXACT_INTEGER
        )
        if loses_precision and cell_type is None:
            return None
        return ParsedColumn(numbers, CellType.NUMBER)
    if literal_values or not (plain_numbers := parse_plain_numbers(cells)):
        return None
    numbers, decimal, example = plain_numbers
    column = ParsedColumn(numbers, CellType.NUMBER, ColumnFormat(decimal=decimal))
    if decimal == ",":
        column.diagnostics.append(create_diagnostic("decimal comma", name, examples=[example]))
    return column


def _infer_string_type(distinct_values: DistinctValues) -> CellType:
    """Return TEXT if the values are long or mostly unique, and CATEGORY otherwise."""
    distinct_count = np.count_nonzero(distinct_values.counts)
    is_long = (
        distinct_count > 50
        and pc.mean(pc.utf8_length(distinct_values.texts[:SAMPLE_SIZE])).as_py() > 60
    )
    is_mostly_unique = distinct_count >= 10 and distinct_count > 0.6 * distinct_values.counts.sum()
    return CellType.TEXT if is_long or is_mostly_unique else CellType.CATEGORY


def _parse_string_column(
    name: str, distinct_values: DistinctValues, cell_type: CellType | None
) -> ParsedColumn:
    diagnostics = []
    if cell_type is None:
        diagnostics += diagnose_mixed_symbols(
            name, distinct_values.sample_texts(), "incompatible units"
        )
        cell_type = _infer_string_type(distinct_values)
    if cell_type == CellType.TEXT:
        texts = pd.array(distinct_values.texts.take(distinct_values.codes), dtype="str")
        diagnostics += _diagnose_partly_numeric(name, distinct_values)
        return ParsedColumn(texts, cell_type, diagnostics=diagnostics)
    values, merged_variants = parse_categories(distinct_values)
    if len(values.categories) > 20 and not is_postcode_name(split_words(name)):
        diagnostics += _diagnose_partly_numeric(name, distinct_values)
    if merged_variants:
        diagnostics.append(
            create_diagnostic("merged spellings", name, examples=merged_variants[:100])
        )
    return ParsedColumn(values, cell_type, diagnostics=diagnostics)


def _diagnose_partly_numeric(name: str, distinct_values: DistinctValues) -> list[Diagnostic]:
    """Report a column that would be numeric without at most 10 distinct non-numeric values."""
    sample = distinct_values.sample_texts()
    is_non_numeric = np.isnan(parse_numbers(sample, "."))
    if not len(sample) or not 0 < is_non_numeric.mean() < 0.6:
        return []
    examples = sorted(set(sample.filter(is_non_numeric).to_pylist()))
    if len(examples) > 10:
        return []
    return [create_diagnostic("mostly numeric", name, examples=examples)]


def mask_markers(values: Any, missing_markers: Sequence[str], day_first: bool | None) -> Any:
    """Replace the `values` that equal one of the parsed `missing_markers` with NaN or NaT."""
    if not missing_markers:
        return values
    marker_texts = pa.array(list(missing_markers), pa.string())
    if values.dtype.kind != "M":
        return np.where(np.isin(values, parse_numbers(marker_texts, ".")), np.nan, values)
    marker_dates = parse_dates(marker_texts, ColumnFormat(day_first=day_first is not False))
    is_missing = np.isin(values, marker_dates[~np.isnat(marker_dates)])
    return np.where(is_missing, np.datetime64("NaT", "us"), values)


def _finalize_values(column: ParsedColumn, missing_markers: Sequence[str]) -> ParsedColumn:
    """Mask `missing_markers`, remove rounding noise and cast integers to int64, in place."""
    values = mask_markers(column.values, missing_markers, column.format.day_first)
    if column.cell_type == CellType.NUMBER:
        values = remove_rounding_noise(values)
        if are_integers(values) and abs(values).max(initial=0) <= _MAX_EXACT_INTEGER:
            values = values.astype(np.int64)
    column.values = values
    return column
