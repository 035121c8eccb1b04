"""Detect that a whole file of new rows uses another locale or scale than the training table."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.dataset.schema import ColumnSchema, Schema
from knn_core.readers.cell_grid import Cells
from knn_core.readers.cells.column_format import ColumnFormat, LocaleFormat
from knn_core.readers.cells.dates import parse_local_times
from knn_core.readers.cells.numbers import classify_decimal_separators, parse_numbers
from knn_core.readers.cells.quantities import strip_affixes
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Mask

_SAMPLE_SIZE = 2_000
_MAX_P_VALUE = 1e-3  # The probability that percentages are all at most 1.
_MIN_EVIDENCE_ROWS = 2  # A single row must not change how the other rows are parsed.


def detect_file_locale(
    cells: Mapping[str, Cells], schema: Schema, options: LocaleFormat
) -> tuple[LocaleFormat, LocaleFormat]:
    """Return the locale that overrides `schema`, and the one for cells that remain ambiguous.

    The explicit `options` take precedence over the evidence in `cells`.
    """

    def collect_evidence[T](
        cell_type: CellType, field_name: str, classify: Callable[[pa.Array], dict[T, Mask]]
    ) -> tuple[T | None, int]:
        """Return the one required convention, or None, and its count of conflicting rows."""
        required_conventions, contradicting_rows = set[T](), set[int]()
        for name, column in cells.items():
            if schema[name].cell_type == cell_type and pa.types.is_string(column.type):
                sample = column.take(np.arange(0, len(column), 1 + len(column) // _SAMPLE_SIZE))
                texts = pc.utf8_trim_whitespace(sample.combine_chunks())
                for convention, mask in classify(texts).items():
                    if mask.any():
                        required_conventions.add(convention)
                        if convention != getattr(schema[name], field_name):
                            contradicting_rows.update(np.flatnonzero(mask).tolist())
        if len(required_conventions) != 1:
            return None, 0
        return required_conventions.pop(), len(contradicting_rows)

    decimal, decimal_row_count = collect_evidence(CellType.NUMBER, "decimal", _classify_numbers)
    day_first, date_row_count = collect_evidence(CellType.DATE, "day_first", _classify_dates)
    if decimal == "," and decimal_row_count and not options.point_is_decimal:
        decimal_row_count += 1  # Semicolons are evidence of a decimal comma too.
    if options.decimal:
        decimal, decimal_row_count = options.decimal, _MIN_EVIDENCE_ROWS
    if options.day_first is not None:
        day_first, date_row_count = options.day_first, _MIN_EVIDENCE_ROWS
    overriding_locale = LocaleFormat(
        decimal if decimal_row_count >= _MIN_EVIDENCE_ROWS else None,
        day_first if date_row_count >= _MIN_EVIDENCE_ROWS else None,
        options.point_is_decimal,
    )
    return overriding_locale, LocaleFormat(decimal, day_first, options.point_is_decimal)


def _classify_numbers(texts: pa.Array) -> dict[str, Mask]:
    if not pc.any(pc.match_substring_regex(texts, "[.,]")).as_py():
        return {}
    needs_point, needs_comma, _ = classify_decimal_separators(strip_affixes(texts))
    return {".": needs_point, ",": needs_comma}


def _classify_dates(texts: pa.Array) -> dict[bool, Mask]:
    if not pc.any(pc.match_substring_regex(texts, r"\b\d\d?\D\d\d?\D\d\d")).as_py():
        return {}
    is_valid = {
        day_first: ~np.isnat(parse_local_times(texts, ColumnFormat(day_first=day_first))[0])
        for day_first in (True, False)
    }
    return {day_first: mask & ~is_valid[not day_first] for day_first, mask in is_valid.items()}


def convert_fraction_column(parts: list[Cells], schema: ColumnSchema) -> Cells | None:
    """Return percentages if the whole column holds fractions, as a workbook's export may.

    That is so if all its numbers are unitless and at most 1, which the training column makes
    improbable. Otherwise return None.
    """
    if schema.unit != "%":
        return None
    texts = pc.coalesce(*(part.cast(pa.string()) for part in parts)).combine_chunks()
    if pc.any(pc.match_substring(texts, "%")).as_py():
        return None
    numbers = parse_numbers(pc.utf8_trim_whitespace(texts), ".")
    magnitudes = np.unique(abs(numbers[abs(numbers) > 0]))
    if len(magnitudes) < _MIN_EVIDENCE_ROWS or magnitudes.max() > 1:
        return None
    _, max_value = schema.plausible_range
    is_in_range = 100 * np.nanmax(numbers) <= max_value
    if not is_in_range or schema.small_value_fraction ** len(magnitudes) > _MAX_P_VALUE:
        return None
    return pa.chunked_array([pa.array((100 * numbers).round(9), from_pandas=True)])
