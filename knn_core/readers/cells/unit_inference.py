"""Inference of a numeric column's unit from the symbols and suffixes of its cells."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from knn_core.readers.cells.distinct import DistinctValues
from knn_core.readers.cells.numbers import parse_numbers
from knn_core.readers.cells.parsed_column import has_match
from knn_core.readers.cells.quantities import Quantities, extract_symbols
from knn_core.readers.cells.units import (
    MULTIPLIERS,
    ORDINAL_SUFFIXES,
    get_unit_factor,
    is_known_unit,
)
from knn_core.runtime.arrays import Floats

_MAX_LABEL_COUNT = 10
_MIN_UNIT_FRACTION = 0.8
_MAX_MEDIAN_RATIO = 3


def infer_symbol(sample: pa.Array, decimal: str) -> dict[str, Any]:
    """Return the `ColumnFormat` fields for the most frequent currency or percent sign."""
    symbols = extract_symbols(sample)
    magnitudes = abs(parse_numbers(sample, decimal))
    symbol_counts = Counter(sorted(symbols[(symbols != "") & (magnitudes != 0)]))
    if not symbol_counts:
        return {}
    symbol = symbol_counts.most_common(1)[0][0]
    if symbol != "%":
        return {"unit": symbol}
    percentages = magnitudes[(symbols == "%") & (magnitudes > 0)]
    unitless_values = magnitudes[(symbols == "") & (magnitudes > 0)]
    has_fractions = (
        len(unitless_values) > 0
        and len(percentages) > 0
        and unitless_values.max() <= 1
        and np.median(percentages) > 10 * np.median(unitless_values)  # Closer if scaled by 100.
    )
    return {"unit": "%", "has_fractions": bool(has_fractions)}


def infer_suffix(
    distinct_values: DistinctValues, quantities: Quantities, forced: bool
) -> dict[str, Any] | None:
    """Return the `ColumnFormat` fields for the suffixes, or None if the texts are labels."""
    weights = np.where(np.isnan(quantities.lower), 0, distinct_values.counts)
    row_counts = pd.Series(weights).groupby(quantities.suffixes).sum()
    unitless_count = row_counts.get("", 0)
    row_counts = row_counts[(row_counts > 0) & (row_counts.index != "")]
    if row_counts.empty:
        return {}
    modal_suffix = str(row_counts.idxmax())
    unit, symbols = modal_suffix.strip(), set(row_counts.index.str.strip())
    if (
        symbols <= MULTIPLIERS.keys()
        and symbols != {"m"}  # Metres.
        and list(row_counts.index) != [" K"]  # Kelvin.
        and (
            forced
            or not symbols <= {"M", "m", "B"}  # These may also be months, metres or labels.
            or has_match(distinct_values.texts, r"[.\p{Sc}]")
        )
    ):
        return {"has_multipliers": True}

    is_unambiguous = is_known_unit(unit) and len(unit) > 1
    is_attached = not modal_suffix.startswith(" ")
    has_few_values = np.count_nonzero(distinct_values.counts) <= _MAX_LABEL_COUNT
    if is_attached and has_few_values and not (is_unambiguous or forced):  # As in 3G and 4G.
        return None if row_counts.sum() > 0.05 * unitless_count else {}
    if symbols <= ORDINAL_SUFFIXES:
        return {}

    factors = np.array([get_unit_factor(suffix.strip(), unit) for suffix in row_counts.index])
    if unitless_count > row_counts.sum():
        # Most values are unitless, so a suffix is valid only on values of similar magnitude.
        is_valid = (
            is_unambiguous
            and (factors == 1).all()
            and _have_similar_medians(
                quantities.lower[quantities.suffixes == modal_suffix],
                quantities.lower[quantities.suffixes == ""],
            )
        )
        return {"unit": unit} if is_valid else {}
    valid_count = row_counts[~np.isnan(factors)].sum() + (unitless_count if is_unambiguous else 0)
    if forced or valid_count >= _MIN_UNIT_FRACTION * (row_counts.sum() + unitless_count):
        return {"unit": unit}
    return None


def _have_similar_medians(first_values: Floats, second_values: Floats) -> bool:
    smaller_median, larger_median = sorted(
        [np.nanmedian(abs(first_values)), np.nanmedian(abs(second_values))]
    )
    return bool(larger_median <= _MAX_MEDIAN_RATIO * smaller_median)
