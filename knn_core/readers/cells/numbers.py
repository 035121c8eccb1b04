"""Parsing of formatted numbers: 1,234.5 or 1.234,5 or 1 234, with signs, currencies and %."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knn_core.runtime.arrays import Floats, Mask

_UNIT_PATTERN = (
    r"(?:[A-Z]{0,2}\p{Sc}|%|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|SEK|NOK|DKK|PLN|RUB|BRL|kr\.?|"
    r"zł|Kč|руб\.?|Rs\.?|元|円|원)"
)
_FORMATTED_NUMBER_PATTERN = (
    rf"^'?(?P<leading_sign>[-+(]?) ?{_UNIT_PATTERN}? *(?P<inner_sign>[-+(]?) ?"
    r"(?P<magnitude>[.,]?\d(?:[\d.,' ]*[\d.])?(?:[eE][-+]?\d+)?)"
    rf" ?{_UNIT_PATTERN}?(?P<trailing_sign>[-)]?) ?{_UNIT_PATTERN}?$"
)
_SIGN_GROUPS = ("leading_sign", "inner_sign", "trailing_sign")
# Numbers that can be cast without regex extraction.
_SIMPLE_NUMBER_PATTERN = r"^[-$£€]?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?$"
_CURRENCY_SIGN_PATTERN = "[$£¥€₹]"
_NOISE_SAMPLE_SIZE = 5_000
_NOISE_TOLERANCE = 1e-14  # Relative tolerance: about 45 times the float64 epsilon.
_SIGNIFICANT_DIGITS = 12
AMBIGUOUS_NUMBER_PATTERN = r"^[1-9]\d{0,2}[.,]\d{3}$"


def _build_magnitude_pattern(decimal: str) -> str:
    """Return the regex of an unsigned number with Western or Indian digit grouping."""
    decimal_pattern = r"\." if decimal == "." else ","
    group_separator = "[,' ]" if decimal == "." else "[.' ]"
    western_grouping = rf"[1-9]\d{{0,2}}(?:{group_separator}\d{{3}})+"
    indian_grouping = rf"[1-9]\d?(?:{group_separator}\d\d)+{group_separator}\d{{3}}"
    integer_part = rf"(?:\d*|{western_grouping}|{indian_grouping})"
    return rf"^{integer_part}(?:{decimal_pattern}\d*)?(?:[eE][-+]?\d+)?$"


def parse_numbers(cells: pa.Array, decimal: str) -> NDArray[np.float64]:
    """Return the values, with NaN for non-numeric cells. `decimal` resolves ambiguous cells."""
    simple_pattern = _SIMPLE_NUMBER_PATTERN if decimal == "." else r"^-?\d+$"
    is_simple = pc.match_substring_regex(cells, simple_pattern)
    digits = pc.replace_substring(pc.utf8_ltrim(pc.if_else(is_simple, cells, None), "$£€"), ",", "")
    values = to_finite_floats(digits.cast(pa.float64()))
    is_formatted = pc.invert(is_simple).fill_null(False)
    if pc.any(is_formatted).as_py():
        formatted_cells = cells.filter(is_formatted)
        values[np.asarray(is_formatted)] = _parse_formatted_numbers(formatted_cells, decimal)
    return values


def infer_decimal_separator(cells: pa.Array) -> tuple[str | None, str | None]:
    """Return the decimal separator that `cells` determine, and an example of an ambiguous cell.

    At least one of the two return values is None.
    """
    needs_point, needs_comma, is_ambiguous = classify_decimal_separators(cells)
    if needs_point.any() or needs_comma.any():
        return "." if needs_point.sum() >= needs_comma.sum() else ",", None
    return None, cells[int(is_ambiguous.argmax())].as_py() if is_ambiguous.any() else None


def classify_decimal_separators(cells: pa.Array) -> tuple[Mask, Mask, Mask]:
    """Return masks of the cells that imply a decimal point, imply a comma, or are ambiguous."""

    def find_matches(texts: pa.Array, pattern: str) -> Mask:
        return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))

    magnitudes, _ = _split_sign_and_magnitude(cells)
    matches_point = find_matches(magnitudes, _build_magnitude_pattern("."))
    matches_comma = find_matches(magnitudes, _build_magnitude_pattern(","))
    is_ambiguous = find_matches(magnitudes, AMBIGUOUS_NUMBER_PATTERN)
    # Currency amounts have two decimals, so three digits follow a thousands separator.
    is_amount = is_ambiguous & find_matches(cells, _CURRENCY_SIGN_PATTERN)
    has_comma = find_matches(magnitudes, ",")
    return (
        (matches_point & ~matches_comma) | (is_amount & has_comma),
        (matches_comma & ~matches_point) | (is_amount & ~has_comma),
        is_ambiguous & ~is_amount,
    )


def _split_sign_and_magnitude(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return each cell's unsigned text (null if non-numeric) and a mask of the negative cells."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")  # Converts full-width digits and Unicode spaces.
        cells = pc.replace_substring(pc.replace_substring_regex(cells, "[−–‐]", "-"), "’", "'")
    if pc.any(pc.match_substring(cells, "-")).as_py():  # The accounting format writes 0 as "$ -".
        zero_pattern = rf"^(?:{_UNIT_PATTERN} *-|- *{_UNIT_PATTERN})$"
        cells = pc.replace_substring_regex(cells, zero_pattern, "0")
    groups = pc.extract_regex(cells, _FORMATTED_NUMBER_PATTERN)
    sign_fields = [pc.struct_field(groups, group_name) for group_name in _SIGN_GROUPS]
    signs = pc.binary_join_element_wise(*sign_fields, "")
    has_valid_sign = pc.is_in(signs, pa.array(["", "+", "-", "()"]))
    is_negative = pc.is_in(signs, pa.array(["-", "()"]))
    return pc.if_else(has_valid_sign, pc.struct_field(groups, "magnitude"), None), is_negative


def _parse_formatted_numbers(cells: pa.Array, preferred_decimal: str) -> NDArray[np.float64]:
    magnitudes, is_negative = _split_sign_and_magnitude(cells)
    values = np.full(len(cells), np.nan)
    fallback_decimal = "," if preferred_decimal == "." else "."
    for decimal in (preferred_decimal, fallback_decimal):
        is_match = pc.match_substring_regex(magnitudes, _build_magnitude_pattern(decimal))
        is_selected = np.asarray(is_match.fill_null(False)) & np.isnan(values)
        digits = magnitudes.filter(is_selected)
        for group_separator in ("," if decimal == "." else ".", "'", " "):
            digits = pc.replace_substring(digits, group_separator, "")
        digits = pc.replace_substring(digits, ",", ".")
        values[is_selected] = to_finite_floats(digits.cast(pa.float64()))
        if not np.isnan(values).any():
            break
    return np.where(np.asarray(is_negative), -values, values)


def to_finite_floats(numbers: pa.Array) -> NDArray[np.float64]:
    """Convert `numbers` to float64, with NaN for nulls and infinities."""
    values = np.asarray(numbers, np.float64)
    return np.where(np.isinf(values), np.nan, values)


def remove_rounding_noise(values: Floats) -> Floats:
    """Replace 0.30000000000000004 with 0.3, if such noise separates equal values in the column."""
    if values.dtype.kind != "f" or not len(values):
        return values
    sample = np.unique(values[:: 1 + len(values) // _NOISE_SAMPLE_SIZE])
    if len(sample) <= 2:  # In a nearly constant column, the sample may lack the noisy values.
        sample = np.unique([*sample, np.fmin.reduce(values), np.fmax.reduce(values)])
    max_magnitude = np.fmax.reduce(abs(sample))
    if not 1e-200 < max_magnitude < 10**_SIGNIFICANT_DIGITS:
        return values
    # The error of a difference is relative to its operands, so 5e-17 is noise in a column of 0.1s.
    tolerance = _NOISE_TOLERANCE * min(max_magnitude, np.nanmedian(abs(sample)) * 100)
    if not (np.diff(sample) <= tolerance).any():
        return values
    rounded_values = values.round(_SIGNIFICANT_DIGITS - int(np.log10(max_magnitude)) - 1) + 0.0
    return np.where(abs(rounded_values - values) <= tolerance, rounded_values, values)
