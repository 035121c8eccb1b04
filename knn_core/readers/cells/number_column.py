"""Inference of a numeric column's format: one decimal separator and one unit for all cells."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cells.column_format import ColumnFormat, LocaleFormat
from knn_core.readers.cells.distinct import SAMPLE_SIZE, DistinctValues
from knn_core.readers.cells.durations import is_minutes_first, is_time_column, parse_hours
from knn_core.readers.cells.letters import LETTER_RANGES
from knn_core.readers.cells.numbers import infer_decimal_separator, parse_numbers
from knn_core.readers.cells.numeric_labels import is_choice_list, is_identifier, is_lossy_conversion
from knn_core.readers.cells.parsed_column import (
    ParsedColumn,
    diagnose_unparsed_cells,
    has_match,
    has_only_matches,
    is_mostly_parsed,
)
from knn_core.readers.cells.quantities import (
    Quantities,
    extract_symbols,
    parse_quantities,
    split_quantities,
    strip_affixes,
)
from knn_core.readers.cells.unit_inference import infer_suffix, infer_symbol
from knn_core.readers.cells.units import get_unit_factor
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Floats
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.errors import AmbiguousInputError
from knn_core.runtime.names import split_words

_NUMERIC_PREFIX_PATTERN = (
    rf"^(?:[^{LETTER_RANGES}]*|[{LETTER_RANGES}.]{{1,4}}\p{{Sc}}? ?-?)[\d０-９]"
)
_AFFIX_PATTERN = r"^[<>≤≥~]|\d(?:\+|-$| ?[-–] ?\p{Sc}?\d| ?[^\d\s.,%\p{Sc}'’)-])"


def parse_number_column(
    name: str, distinct_values: DistinctValues, locale_format: LocaleFormat, forced: bool
) -> ParsedColumn | None:
    """Return one number per distinct text. Unless `forced`, return None if they are not numeric."""
    sample = distinct_values.sample_texts()
    can_reject = not forced and len(sample) > 0
    if can_reject and (
        not has_match(sample, r"[\d０-９]") or is_identifier(split_words(name), sample)
    ):
        return None
    if is_time_column(sample):
        return _parse_time_column(name, distinct_values, forced)
    if can_reject and not _is_mostly_numeric(distinct_values, locale_format):
        return None

    has_affixes = has_match(
        sample if len(distinct_values.texts) > 5_000 else distinct_values.texts, _AFFIX_PATTERN
    )
    stripped_values = (
        replace(distinct_values, texts=strip_affixes(distinct_values.texts))
        if has_affixes
        else distinct_values
    )
    inferred_decimal, ambiguous_text = _infer_decimal(stripped_values)
    decimal = inferred_decimal or locale_format.decimal or "."
    column_format = ColumnFormat(decimal=decimal, **infer_symbol(sample, decimal))
    quantities = split_quantities(distinct_values.texts, decimal) if has_affixes else None
    if quantities and (quantities.suffixes != "").any():
        # A currency code is a symbol and not a suffix.
        quantities.suffixes[~np.isnan(parse_numbers(distinct_values.texts, decimal))] = ""
        if (suffix_fields := infer_suffix(distinct_values, quantities, forced)) is None:
            return None
        column_format = replace(column_format, **suffix_fields)

    values = parse_quantities(distinct_values.texts, column_format)
    if can_reject and quantities and is_lossy_conversion(distinct_values, quantities, values):
        return None
    symbol_diagnostics = diagnose_mixed_symbols(name, sample, "mixed units")
    if symbol_diagnostics and forced:  # The user has declared that the numbers are comparable.
        column_format = replace(column_format, unit=None)
        values = parse_quantities(distinct_values.texts, column_format)
    elif symbol_diagnostics and distinct_values.count_rows(np.isnan(values)) > 0.05 * len(
        distinct_values.codes
    ):
        return None
    diagnostics = diagnose_unparsed_cells(name, distinct_values, np.isnan(values), "number", forced)
    if diagnostics is None:
        return None
    if ambiguous_text and locale_format.decimal is None:
        require_decimal(name, ambiguous_text, locale_format.point_is_decimal)

    diagnostics += _diagnose_number_format(name, distinct_values.texts, values)
    diagnostics += symbol_diagnostics if forced else []
    if column_format.has_fractions:
        diagnostics.append(create_diagnostic("mixed fractions", name))
    elif column_format.unit == "%" and has_match(sample, r"^[-+\d.,]*[1-9][\d.,]*$"):
        diagnostics.append(create_diagnostic("mixed units", name, examples=["%", "no sign"]))
    if quantities:
        diagnostics += diagnose_quantities(name, distinct_values, quantities, column_format.unit)
    column_format = replace(column_format, decimal=inferred_decimal)
    may_be_list = can_reject and is_choice_list(sample)
    return ParsedColumn(values, CellType.NUMBER, column_format, diagnostics, may_be_list)


def require_decimal(name: str, ambiguous_text: str, point_is_decimal: bool) -> None:
    """Raise `AmbiguousInputError`, unless `ambiguous_text` has a point and `point_is_decimal`."""
    if "," in ambiguous_text or not point_is_decimal:
        raise AmbiguousInputError(
            f"In the column '{name}', {ambiguous_text} could have decimals or thousands, and "
            "nothing else in the file resolves it. Specify the decimal separator.",
            {
                "1,234.5: a decimal point": {"decimal": "."},
                "1.234,5: a decimal comma": {"decimal": ","},
            },
        )


def _is_mostly_numeric(distinct_values: DistinctValues, locale_format: LocaleFormat) -> bool:
    sample = distinct_values.sample_texts()
    if np.asarray(pc.match_substring_regex(sample, _NUMERIC_PREFIX_PATTERN)).mean() < 0.2:
        return False
    if is_choice_list(sample) and (
        locale_format.decimal == "." or has_match(distinct_values.texts, ",.*,")
    ):
        return False
    return is_mostly_parsed(sample, parse_numbers(strip_affixes(sample), "."))


def _infer_decimal(distinct_values: DistinctValues) -> tuple[str | None, str | None]:
    """Apply `infer_decimal_separator` to a sample, and to all texts if that is inconclusive."""
    decimal, _ = infer_decimal_separator(distinct_values.sample_texts())
    if decimal:
        return decimal, None
    has_separator = pc.match_substring_regex(distinct_values.texts, "[.,．，]")
    return infer_decimal_separator(distinct_values.texts.filter(has_separator))


def _diagnose_number_format(name: str, texts: pa.Array, values: Floats) -> list[Diagnostic]:
    """Report the first formatted number in `texts`, such as $1,200, with its parsed value."""
    for text, value in zip(texts[:SAMPLE_SIZE].to_pylist(), values, strict=False):
        if np.isfinite(value) and re.search(r"[^-+0-9.eE]", text):
            return [
                create_diagnostic("formatted number", name, examples=[text], value=float(value))
            ]
    return []


def diagnose_mixed_symbols(name: str, sample: pa.Array, code: str) -> list[Diagnostic]:
    """Report numbers with incompatible currencies or percent signs, under `code`."""
    is_number = abs(parse_numbers(sample, ".")) > 0
    symbols = sorted(set(extract_symbols(sample)[is_number]) - {""})
    if all(get_unit_factor(symbol, symbols[0]) == 1 for symbol in symbols):
        return []
    return [create_diagnostic(code, name, examples=symbols)]


def diagnose_quantities(
    name: str, distinct_values: DistinctValues, quantities: Quantities, unit: str | None
) -> list[Diagnostic]:
    """Report converted units, bounds and ranges."""
    diagnostics = []
    is_quantity = ~np.isnan(quantities.lower)
    suffixes = sorted({suffix.strip() for suffix in set(quantities.suffixes[is_quantity])} - {""})
    factors = {suffix: get_unit_factor(suffix, unit or "") for suffix in suffixes}
    if converted_units := [
        suffix for suffix, factor in factors.items() if factor > 0 and factor != 1
    ]:
        diagnostics.append(
            create_diagnostic("converted units", name, names=converted_units, unit=unit)
        )
    mask_by_code = {
        "bounds": is_quantity & (quantities.bounds != ""),
        "ranges": quantities.is_range,
    }
    for code, mask in mask_by_code.items():
        if mask.any():
            example = distinct_values.texts[int(mask.argmax())].as_py()
            diagnostics.append(
                create_diagnostic(code, name, distinct_values.count_rows(mask), [example])
            )
    return diagnostics


def _parse_time_column(
    name: str, distinct_values: DistinctValues, forced: bool
) -> ParsedColumn | None:
    minutes_first = is_minutes_first(distinct_values.texts)
    hours = parse_hours(distinct_values.texts, minutes_first)
    diagnostics = diagnose_unparsed_cells(name, distinct_values, np.isnan(hours), "time", forced)
    if diagnostics is None:
        return None
    sample = distinct_values.sample_texts()
    # 4:45 may be HH:MM or MM:SS. That does not affect distances, but the unit "h" could be wrong.
    is_unit_unknown = has_only_matches(sample, r"^\d+:\d\d$") and not minutes_first
    diagnostics.insert(0, create_diagnostic("hours", name, examples=[sample[0].as_py()]))
    column_format = ColumnFormat(
        unit=None if is_unit_unknown else "h", is_duration=True, minutes_first=minutes_first
    )
    return ParsedColumn(hours, CellType.NUMBER, column_format, diagnostics)
