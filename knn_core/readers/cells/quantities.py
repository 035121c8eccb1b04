"""Parsing of numbers with a unit (8 GB), a multiplier (873k), a bound (<0.05) or a range (3-5)."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cells.column_format import ColumnFormat
from knn_core.readers.cells.durations import parse_hours
from knn_core.readers.cells.letters import LETTER_RANGES
from knn_core.readers.cells.numbers import parse_numbers
from knn_core.readers.cells.units import SYMBOL_PATTERN, get_suffix_factor, get_unit_factor
from knn_core.runtime.arrays import Floats, Mask

_NUMBER_PATTERN = r"\p{Sc}?[\d.,]*\d"
_QUANTITY_PATTERN = (
    rf"^(?P<comparator>[<>≤≥~]=? ?)?(?P<lower>[-+]?{_NUMBER_PATTERN})"
    rf"(?:(?P<lower_suffix>[kKM]?) ?(?:[-–]|to) ?(?P<upper>{_NUMBER_PATTERN}))?"
    r"(?P<inner_plus>\+?)"
    rf"(?P<suffix> ?(?:[Ss]q\.? ?)?[{LETTER_RANGES}°][{LETTER_RANGES}°/²³]{{0,8}}[23]?\.?)?"
    r"(?P<trailing_plus>\+?)$"
)
_BOUND_GROUPS = ("comparator", "inner_plus", "trailing_plus")


@dataclass(frozen=True)
class Quantities:
    """The components of each text. `lower` is NaN where the text is not a quantity."""

    lower: Floats
    upper: Floats  # Equal to `lower`, unless the text is a range.
    bounds: Any  # The symbol, such as < or +, or "".
    suffixes: Any  # The unit or multiplier with its leading space, or "".

    @property
    def is_range(self) -> Mask:
        return self.upper > self.lower


def split_quantities(texts: pa.Array, decimal: str) -> Quantities:
    groups = pc.extract_regex(texts, _QUANTITY_PATTERN)

    def get_group(group_name: str) -> pa.Array:
        return pc.struct_field(groups, group_name).fill_null("")

    lower_values = parse_numbers(get_group("lower"), decimal)
    upper_values = parse_numbers(get_group("upper"), decimal)
    suffixes, lower_suffixes = (
        np.asarray(get_group("suffix")),
        np.asarray(get_group("lower_suffix")),
    )
    # Other pairs are seasons, match scores or telephone numbers.
    is_range = (lower_values < upper_values) & (
        upper_values <= np.maximum(10 * lower_values, 1_000)
    )
    is_range &= ~np.asarray(pc.match_substring_regex(get_group("upper"), r"^0\d"))
    is_range &= (lower_suffixes == "") | (lower_suffixes == suffixes)  # Rejects 500k-1M.
    lower_values[(np.asarray(get_group("upper")) != "") & ~is_range] = np.nan
    bounds = pc.binary_join_element_wise(*map(get_group, _BOUND_GROUPS), "")
    bounds = np.asarray(pc.replace_substring(bounds, " ", ""))
    return Quantities(
        lower_values, np.where(is_range, upper_values, lower_values), bounds, suffixes
    )


def strip_affixes(texts: pa.Array) -> pa.Array:
    """Return the number of each quantity, and other texts unchanged."""
    return pc.coalesce(pc.struct_field(pc.extract_regex(texts, _QUANTITY_PATTERN), "lower"), texts)


def extract_symbols(texts: pa.Array) -> Any:
    """Return each text's currency or percent sign, or ""."""
    return np.asarray(pc.struct_field(pc.extract_regex(texts, SYMBOL_PATTERN), 0).fill_null(""))


def parse_quantities(texts: pa.Array, column_format: ColumnFormat) -> Floats:
    """Return each text as a number in `column_format.unit`, or NaN if it is inconvertible.

    Texts are parsed independently.
    """
    decimal, unit = column_format.decimal or ".", column_format.unit
    values = parse_numbers(texts, decimal)
    if column_format.is_duration:
        hours = parse_hours(texts, column_format.minutes_first)
        values = np.where(np.isnan(hours), values, hours)

    has_affix = np.isnan(values) & np.asarray(texts.is_valid())
    if has_affix.any():
        quantities = split_quantities(texts.filter(has_affix), decimal)
        factors = _get_affix_factors(
            quantities.suffixes,
            lambda suffix: get_suffix_factor(suffix.strip(), unit, column_format.has_multipliers),
        )
        midpoints = (quantities.lower + quantities.upper) / 2
        values[has_affix] = np.where(factors == 1, midpoints, (midpoints * factors).round(9))
    if unit:
        values[_find_incompatible_symbols(texts, unit) & (values != 0)] = np.nan
    if column_format.has_fractions:
        is_fraction = (extract_symbols(texts) == "") & (abs(values) <= 1)
        values = np.where(is_fraction, (values * 100).round(9), values)
    return values


def _find_incompatible_symbols(texts: pa.Array, unit: str) -> Mask:
    """Return a mask of the texts with a currency or percent sign that differs from `unit`."""
    unit_symbol = re.escape(unit) if len(unit) == 1 else ""
    is_incompatible = pc.match_substring_regex(texts, rf"[^-0-9.,() {unit_symbol}]").fill_null(
        False
    )
    is_incompatible = np.array(is_incompatible)
    if is_incompatible.any():
        factors = _get_affix_factors(
            extract_symbols(texts.filter(is_incompatible)),
            lambda symbol: get_unit_factor(symbol, unit) if symbol else 1,
        )
        is_incompatible[is_incompatible.copy()] = np.isnan(factors)
    return np.asarray(is_incompatible)


def _get_affix_factors(affixes: Any, get_factor: Any) -> Floats:
    codes, distinct_affixes = pd.factorize(affixes)
    return np.array(list(map(get_factor, distinct_affixes)), np.float64)[codes]
