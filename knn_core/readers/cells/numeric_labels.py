"""Detection of labels that resemble numbers. Converting them would merge or misorder values."""

import re
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cells.distinct import DistinctValues
from knn_core.readers.cells.parsed_column import has_match, has_only_matches
from knn_core.readers.cells.quantities import Quantities
from knn_core.runtime.arrays import Floats
from knn_core.runtime.names import CLASS_WORDS

_IDENTIFIER_WORDS = {"id", "code", "zip", "zipcode", "postcode", "phone", "no", "number"}
_POSTCODE_WORDS = {"zip", "zipcode", "postcode", "postalcode", "postal", "plz", "pincode"}
_SITE_WORDS = {"store", "shop", "branch", "outlet", "station", "district", "county"}
_MAX_LEVEL_COUNT = 30  # A column with more distinct values is a measurement.
_MAX_NUMBERING_COUNT = 1_000
_MAX_SUBSECTION = 40


def is_postcode_name(name_words: list[str]) -> bool:
    significant_words = [word for word in name_words if word not in ("code", "5")]
    if not significant_words or "per" in name_words:
        return False
    return significant_words[-1] in _POSTCODE_WORDS or name_words[-2:] == ["post", "code"]


def _is_site_name(name_words: list[str]) -> bool:
    id_words = ("id", "no", "nbr", "number", "code")
    significant_words = [word for word in name_words if word not in id_words]
    return len(significant_words) == 1 and significant_words[0] in _SITE_WORDS


def may_be_labels(name_words: list[str], numbers: Any, cells: pa.ChunkedArray) -> bool:
    """Return whether `numbers` may be labels or checkboxes, which only the raw text confirms."""
    sample = numbers[:2_000]
    is_checkbox = ((sample == 1) | np.isnan(sample)).all() and np.isnan(numbers).any()
    if is_checkbox or _is_site_name(name_words):
        return True
    if not pa.types.is_string(cells.type) or (sample % 1 == 0).all():
        return False
    texts = cells[:2_000].unique()
    return len(texts) <= _MAX_NUMBERING_COUNT and (
        _is_numbering(texts.to_pylist()) or is_choice_list(texts)
    )


def has_numeric_labels(name_words: list[str], distinct_values: DistinctValues) -> bool:
    """Return whether the values are section numbers, zero-padded labels or site IDs."""
    distinct_count = int(np.count_nonzero(distinct_values.counts))
    if distinct_count <= _MAX_NUMBERING_COUNT and _is_numbering(distinct_values.texts.to_pylist()):
        return True
    has_many_values = distinct_count > 10
    if (
        has_many_values
        and not _is_site_name(name_words)
        and CLASS_WORDS.isdisjoint(name_words[-1:])
    ):
        return False
    return has_only_matches(distinct_values.texts, r"^\d+$") and (
        has_match(distinct_values.texts, r"^0\d") or (has_many_values and _is_site_name(name_words))
    )


def _is_numbering(texts: list[str | None]) -> bool:
    """Return whether the texts are section or version numbers, among which 1.1 is not 1.10."""
    labels = set(filter(None, texts))
    # A number format either keeps all trailing zeros or none, so it cannot give both 3.9 and 3.10.
    if not all(
        any(re.fullmatch(pattern, label) for label in labels)
        for pattern in (r"\d+\.[1-9]0", r"\d+\.[1-9]")
    ):
        return False
    matches = [re.fullmatch(r"\d+(?:\.(0|[1-9]\d?))?", label) for label in labels]
    return all(match and int(match[1] or 0) <= _MAX_SUBSECTION for match in matches)


def is_choice_list(texts: pa.Array) -> bool:
    """Return whether the texts may be answers to a multiple-choice question, such as 1,4."""
    texts = texts.filter(pc.not_equal(texts, ""))
    if not has_only_matches(texts, r"^[1-9]\d?(?:, ?[1-9]\d?)*$") or not has_match(texts, ","):
        return False
    choice_lists = [list(map(int, text.split(","))) for text in texts[:500].to_pylist()]
    return all(
        choice < next_choice
        for choices in choice_lists
        for choice, next_choice in pairwise(choices)
    )


def is_identifier(name_words: list[str], sample: pa.Array) -> bool:
    """Return whether conversion to float would lose digits or the leading zeros of an ID."""
    if _IDENTIFIER_WORDS.intersection(name_words) and has_match(sample, r"^0\d{3,}$"):
        return True
    return has_only_matches(sample, r"^\d{17,}$|^9\d{15}$")


def is_lossy_conversion(
    distinct_values: DistinctValues, quantities: Quantities, values: Floats
) -> bool:
    """Return whether `values` merge texts that differ in meaning, or order overlapping ranges."""
    cells = pd.DataFrame(
        {
            "value": values,
            "bound": quantities.bounds,
            "width": np.nan_to_num(quantities.upper - quantities.lower),
        }
    )[~np.isnan(values)].drop_duplicates()
    if cells[cells["bound"] != ""].drop_duplicates(["value", "bound"])["value"].duplicated().any():
        return True  # As in <=50K and >50K.
    is_pair = pc.match_substring_regex(distinct_values.texts, r"^\d+ ?[-–] ?\d+$").fill_null(False)
    if (
        distinct_values.count_rows(np.asarray(is_pair) & np.isnan(values))
        > 0.05 * distinct_values.counts.sum()
    ):
        return True  # The pairs are match scores, or heights in feet and inches.
    if len(cells) > _MAX_LEVEL_COUNT:
        return False

    is_grade = has_only_matches(distinct_values.texts, r"^\d[-+]?$") and has_match(
        distinct_values.texts, "-"
    )
    if is_grade or cells["value"].duplicated().any():
        return True
    # A range has the same unit at both ends, so overlap is checked separately for each suffix.
    intervals = pd.DataFrame(vars(quantities)).dropna().sort_values(["lower", "upper"])
    intervals = intervals.drop_duplicates(["suffixes", "lower", "upper"])
    previous_upper_bounds = intervals.groupby("suffixes")["upper"].shift()
    overlap_count = (intervals["lower"] < previous_upper_bounds).sum()
    return bool(overlap_count and quantities.is_range.sum() > len(cells) / 2)
