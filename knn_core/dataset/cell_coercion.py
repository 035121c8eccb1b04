"""Parse one column of new rows by its stored schema. No cell affects the value of another."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.dataset.schema import ColumnSchema
from knn_core.readers.cell_grid import Cells
from knn_core.readers.cells.categories import CHECKED_MARKERS, match_levels
from knn_core.readers.cells.column_format import LocaleFormat
from knn_core.readers.cells.columns import mask_markers
from knn_core.readers.cells.date_column import raise_ambiguous_order
from knn_core.readers.cells.dates import mask_placeholder_dates, parse_dates
from knn_core.readers.cells.distinct import DistinctValues, find_distinct_values
from knn_core.readers.cells.durations import convert_to_hours
from knn_core.readers.cells.missing_values import MISSING_MARKERS
from knn_core.readers.cells.number_column import diagnose_quantities, require_decimal
from knn_core.readers.cells.numbers import (
    classify_decimal_separators,
    parse_numbers,
    to_finite_floats,
)
from knn_core.readers.cells.plain_numbers import parse_plain_numbers
from knn_core.readers.cells.quantities import (
    extract_symbols,
    parse_quantities,
    split_quantities,
    strip_affixes,
)
from knn_core.readers.cells.units import get_unit_factor
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Floats, Mask
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import normalize_name
from knn_core.runtime.text import format_list

_UNCHECKED_MARKERS = {"", "0", "0.0", "no", "n", "false", "unchecked", "off"}
_MAX_LISTED_ROWS = 100

type CoercedColumn = tuple[pd.Series[Any], list[Diagnostic]]


def coerce_column(
    name: str, cells: Cells, schema: ColumnSchema, locale_format: LocaleFormat
) -> CoercedColumn:
    """`locale_format` overrides the locale of `schema`. Unparsable cells become missing."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.string())
    if schema.cell_type == CellType.NUMBER:
        return _coerce_numbers(name, cells, schema, locale_format)
    if schema.cell_type == CellType.DATE:
        return _coerce_dates(name, cells, schema, locale_format)
    distinct_values = _find_distinct_texts(cells, schema)
    if schema.cell_type == CellType.TEXT:
        return pd.Series(
            pd.array(distinct_values.texts.take(distinct_values.codes), dtype="str")
        ), []
    return _coerce_levels(name, distinct_values, schema)


def _find_distinct_texts(cells: Cells, schema: ColumnSchema) -> DistinctValues:
    literal_values = [*schema.literal_values, *MISSING_MARKERS.intersection(schema.levels)]
    cells = convert_to_hours(cells) if pa.types.is_duration(cells.type) else cells
    return find_distinct_values(cells.cast(pa.string()), schema.missing_markers, literal_values)


def _coerce_levels(
    name: str, distinct_values: DistinctValues, schema: ColumnSchema
) -> CoercedColumn:
    texts = distinct_values.texts.to_pylist()
    if schema.blank_is_false:
        level_by_key = dict.fromkeys(CHECKED_MARKERS, "yes") | dict.fromkeys(
            _UNCHECKED_MARKERS, "no"
        )
        levels = [level_by_key.get(normalize_name(text or ""), text) for text in texts]
    else:
        matched_levels = iter(match_levels(filter(None, texts), schema.levels))
        levels = [next(matched_levels) if text else None for text in texts]
    values = pd.Series(pd.Categorical(pd.array(levels, dtype="str")).take(distinct_values.codes))
    unseen_levels = sorted(set(values.cat.categories).difference(schema.levels))
    if not unseen_levels:
        return values, []
    is_unseen = values.isin(unseen_levels).to_numpy()
    return values, [_diagnose_rows("unseen levels", name, is_unseen, unseen_levels)]


def _coerce_numbers(
    name: str, cells: Cells, schema: ColumnSchema, locale_format: LocaleFormat
) -> CoercedColumn:
    decimal = locale_format.decimal or schema.decimal
    diagnostics: list[Diagnostic] = []
    has_percent_sign: Any = False
    plain_numbers = parse_plain_numbers(cells) if pa.types.is_string(cells.type) else None
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        values = to_finite_floats(cells)
    elif (
        pa.types.is_duration(cells.type)
        and (factor := get_unit_factor("h", schema.unit or "h")) > 0
    ):
        values = to_finite_floats(convert_to_hours(cells)) * factor
    elif plain_numbers and plain_numbers[1] in (None, decimal) and not schema.has_fractions:
        values = plain_numbers[0]
    else:
        distinct_values = _find_distinct_texts(cells, schema)
        text_values, diagnostics = _parse_number_texts(name, distinct_values, schema, locale_format)
        is_percentage = extract_symbols(distinct_values.texts) == "%"
        values, has_percent_sign = (
            text_values[distinct_values.codes],
            is_percentage[distinct_values.codes],
        )
    values = mask_markers(values, schema.missing_markers, None)

    low, high = schema.value_range
    min_value, max_value = schema.plausible_range
    if schema.unit != "%" and schema.is_fraction and np.any(has_percent_sign):
        values = np.where(has_percent_sign, (values / 100).round(12), values)
        diagnostics.append(create_diagnostic("as fractions", name))
    elif schema.unit == "%":
        # A number without a percent sign is a fraction only if it cannot be a percentage.
        is_fraction = (abs(values) <= 1) & (values < low / 2) & (100 * values >= low / 2)
        is_fraction &= (100 * values <= max_value) & np.logical_not(has_percent_sign)
        if is_fraction.any():
            values = np.where(is_fraction, (values * 100).round(9), values)
            diagnostics.append(create_diagnostic("as percentages", name))
    if outlier_count := ((values < min_value) | (values > max_value)).sum():
        diagnostics.append(
            create_diagnostic("out-of-range values", name, outlier_count, low=low, high=high)
        )
    return pd.Series(values), diagnostics


def _parse_number_texts(
    name: str, distinct_values: DistinctValues, schema: ColumnSchema, locale_format: LocaleFormat
) -> tuple[Floats, list[Diagnostic]]:
    texts, decimal = distinct_values.texts, locale_format.decimal or schema.decimal
    if schema.is_binary:
        texts = pc.replace_substring_regex(texts, r"(?i)^(yes|y|true)$", "1")
        texts = pc.replace_substring_regex(texts, r"(?i)^(no|n|false)$", "0")
    needs_point, needs_comma, is_ambiguous = classify_decimal_separators(strip_affixes(texts))
    if decimal is None:
        for text in texts.filter(is_ambiguous).to_pylist():
            require_decimal(name, text, locale_format.point_is_decimal)

    values = parse_quantities(texts, replace(schema, decimal=decimal))
    if np.isnan(values).any():  # A suffix such as M is a multiplier if the result is in range.
        multiplied_values = parse_quantities(
            texts, replace(schema, decimal=decimal, has_multipliers=True)
        )
        min_value, max_value = schema.plausible_range
        is_in_range = (multiplied_values >= min_value) & (multiplied_values <= max_value)
        values = np.where(np.isnan(values) & is_in_range, multiplied_values, values)
    diagnostics = _diagnose_unparsable_cells(name, distinct_values, np.isnan(values), schema)
    if decimal:
        is_other_locale = (needs_comma if decimal == "." else needs_point) & ~np.isnan(values)
        diagnostics += _diagnose_texts("other decimal", name, distinct_values, is_other_locale)
    has_affix = np.isnan(parse_numbers(texts, decimal or ".")) & ~np.isnan(values)
    if has_affix.any():
        quantities = split_quantities(pc.if_else(has_affix, texts, None), decimal or ".")
        diagnostics += diagnose_quantities(name, distinct_values, quantities, schema.unit)
    return values, diagnostics


def _coerce_dates(
    name: str, cells: Cells, schema: ColumnSchema, locale_format: LocaleFormat
) -> CoercedColumn:
    day_first = schema.day_first if locale_format.day_first is None else locale_format.day_first
    if pa.types.is_timestamp(cells.type):
        if cells.type.tz:
            cells = pc.local_timestamp(
                cells.cast(pa.timestamp("us", schema.time_zone or cells.type.tz))
            )
        values = mask_placeholder_dates(cells.to_numpy())
        return pd.Series(mask_markers(values, schema.missing_markers, day_first)), []

    distinct_values = _find_distinct_texts(cells, schema)
    values, other_order_values = (
        parse_dates(distinct_values.texts, replace(schema, day_first=order))
        for order in (bool(day_first), not day_first)
    )
    is_other_order = np.isnat(values) & ~np.isnat(other_order_values)
    diagnostics = []
    if day_first is not None:
        diagnostics += _diagnose_texts("other order", name, distinct_values, is_other_order)
    elif (is_ambiguous := (values > other_order_values) | (values < other_order_values)).any():
        raise_ambiguous_order(name, distinct_values.texts[int(is_ambiguous.argmax())].as_py())
    values = np.where(is_other_order, other_order_values, values)
    diagnostics += _diagnose_unparsable_cells(name, distinct_values, np.isnat(values), schema)
    values = mask_markers(values, schema.missing_markers, day_first)
    return pd.Series(values[distinct_values.codes]), diagnostics


def _diagnose_unparsable_cells(
    name: str, distinct_values: DistinctValues, is_unparsed: Mask, schema: ColumnSchema
) -> list[Diagnostic]:
    """Raise `InputError` if there are more than 2 non-missing cells and none is parsable."""
    type_name = f"{schema.cell_type} in {schema.unit}" if schema.unit else str(schema.cell_type)
    diagnostics = _diagnose_texts("unfit cells", name, distinct_values, is_unparsed, kind=type_name)
    if diagnostics and diagnostics[0].count > 2 and not distinct_values.count_rows(~is_unparsed):
        raise InputError(
            f"No cell of '{name}' holds a {type_name} like those of the training table. It has "
            f"{format_list(diagnostics[0].examples, max_items=3)}. Check that column."
        )
    return diagnostics


def _diagnose_texts(
    code: str, name: str, distinct_values: DistinctValues, text_mask: Mask, **details: Any
) -> list[Diagnostic]:
    text_mask = text_mask & (distinct_values.counts > 0)
    if not text_mask.any():
        return []
    examples = distinct_values.texts.filter(text_mask)[:_MAX_LISTED_ROWS].to_pylist()
    return [_diagnose_rows(code, name, text_mask[distinct_values.codes], examples, **details)]


def _diagnose_rows(
    code: str, name: str, row_mask: Mask, examples: list[str], **details: Any
) -> Diagnostic:
    row_numbers = (np.flatnonzero(row_mask)[:_MAX_LISTED_ROWS] + 1).tolist()
    return create_diagnostic(code, name, row_mask.sum(), examples, rows=row_numbers, **details)
