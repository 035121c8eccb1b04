"""Heuristics for the roles of columns: excluded columns, identifiers, the target and its task."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.schema import ColumnSchema
from knn_core.dataset.table import Table
from knn_core.limits import MAX_CLASSES
from knn_core.recipe.reading import CellType
from knn_core.recipe.recipe import Task
from knn_core.runtime.arrays import Mask, are_integers
from knn_core.runtime.names import CLASS_WORDS, split_words

_ID_WORDS = {"id", "uuid", "guid", "key", "serial", "编号", "序号"}
_ID_WORDS |= {"index", "idx", "row", "rownames", "rowid", "unnamed"}
_ID_SUFFIXES = ("id", "no", "nr", "number", "num", "code", "#")
_NON_ID_SUFFIXES = ("paid", "acid", "bid", "valid")
_SUBJECT_WORDS = {"customer", "cust", "client", "patient", "subject", "subj", "participant", "user"}
_SUBJECT_WORDS |= {"person", "member", "respondent", "student", "employee", "household", "host"}
_SUBJECT_WORDS |= {"account", "player", "speaker", "animal", "device", "pid", "userid", "username"}
_PERSONAL_WORDS = {"name", "surname", "fullname", "address", "email", "mail"}
_LOCATION_WORDS = {"store", "shop", "branch", "outlet", "city", "town", "county", "state"}
_LOCATION_WORDS |= {"country", "region", "district", "neighborhood", "neighbourhood"}
_LOCATION_WORDS |= {"zip", "zipcode", "postcode", "postal", "station", "airport"}
_LOCATION_WORDS |= {"latitude", "longitude", "lat", "lon", "lng"}
_CATEGORY_WORDS = {"brand", "make", "model", "category", "type", "department"}
_CATEGORY_WORDS |= {"month", "day", "product"}
_TARGET_WORDS_BY_PRIORITY = (
    {"target", "label", "y", "outcome"},
    {"survived", "churn", "churned", "diagnosis", "species", "quality", "fraud", "default", "mpg"},
    {"price", "saleprice", "salary", "charges", "sales", "revenue", "class"},
    {"value", "count"},
    {"status", "result", "response", "approved", "attrition", "exited", "converted"},
)

_TEXT_SAMPLE_SIZE = 10_000
_CONSTANT_PRECHECK_ROWS = 1000
_MIN_YEAR, _MAX_YEAR = 1800, 2100
_MAX_INFERRED_TARGET_CATEGORIES = 50
_MAX_INFERRED_INTEGER_CLASSES = 10


def find_exclusion_reason(
    name: str, values: pd.Series[Any], cell_type: CellType, is_unnamed: bool = False
) -> str | None:
    """Return why the column is not a feature by default, or None. Row order is not a criterion."""
    non_missing_values = values.dropna() if values.hasnans else values
    if non_missing_values.empty:
        return "empty"
    if is_constant(values):
        return "constant"
    if cell_type == CellType.TEXT:
        sample = non_missing_values.iloc[:: 1 + len(non_missing_values) // _TEXT_SAMPLE_SIZE]
        return "free text" if sample.str.count(" ").mean() > 1 else "identifier"
    words = split_words(name) or [""]
    has_id_word = words[0] in _ID_WORDS or words[-1] in ("id", "uuid", "guid")
    if cell_type == CellType.CATEGORY:
        is_identifier = (
            has_id_word
            and _is_high_cardinality(len(values.cat.categories), len(values))
            and not is_location_name(name)
        )
        return "identifier" if is_identifier else None
    if cell_type == CellType.NUMBER and are_integers(non_missing_values.to_numpy()):
        if (
            is_unnamed and non_missing_values.is_unique
        ):  # An exported index, possibly of filtered rows.
            return "row number"
        if (
            not has_id_word
            and non_missing_values.min() >= _MIN_YEAR
            and non_missing_values.max() <= _MAX_YEAR
        ):
            return None
        return _find_integer_exclusion_reason(non_missing_values, has_id_word, words[-1])
    return None


def _find_integer_exclusion_reason(
    integers: pd.Series[Any], has_id_word: bool, last_word: str
) -> str | None:
    range_size = integers.max() - integers.min() + 1
    row_count = len(integers)
    has_plausible_range = row_count / 4 < range_size < row_count * 1.25
    if not (has_id_word or last_word.endswith(_ID_SUFFIXES) or has_plausible_range):
        return None
    distinct_count = integers.nunique()
    is_nearly_unique = distinct_count >= 0.95 * row_count
    # Row numbers cover their range more densely than random integers do. The second condition
    # detects them in a table that was concatenated with a copy of itself.
    is_dense_sequence = is_nearly_unique and row_count >= 0.8 * range_size
    is_repeated_sequence = distinct_count >= max(100, 0.99 * range_size, row_count / 3)
    if distinct_count >= 8 and (is_dense_sequence or is_repeated_sequence):
        return "row number"
    if has_id_word and _is_high_cardinality(distinct_count, row_count):
        return "identifier"
    ends_with_id = last_word.endswith("id") and not last_word.endswith(_NON_ID_SUFFIXES)
    has_id_like_name = has_id_word or last_word in _ID_SUFFIXES or ends_with_id
    return "identifier" if has_id_like_name and is_nearly_unique else None


def _is_high_cardinality(distinct_count: int, row_count: int) -> bool:
    return distinct_count > max(20, row_count / 50)


def is_constant(values: pd.Series[Any], row_mask: Mask | None = None) -> bool:
    """Return whether the rows in `row_mask` (by default all) have at most one distinct value.

    In a categorical column, missing counts as a level, so a column of "x" and blanks is binary.
    """
    for rows in (slice(_CONSTANT_PRECHECK_ROWS), slice(None)):
        selected_values = (
            values.iloc[rows] if row_mask is None else values.iloc[rows][row_mask[rows]]
        )
        non_missing_values = (
            selected_values.dropna() if selected_values.hasnans else selected_values
        )
        if len(non_missing_values) and (non_missing_values != non_missing_values.iloc[0]).any():
            return False
    return values.dtype != "category" or len(non_missing_values) in (0, len(selected_values))


def is_identifier_name(name: str) -> bool:
    """Return whether `name` suggests an entity's identifier rather than a row number."""
    words = split_words(name) or [""]
    return words[-1].endswith((*_ID_SUFFIXES, "key")) and words[0] not in ("row", "rowid")


def is_subject_name(name: str) -> bool:
    """True for `customer`, `patient no` or `email`; false for `customer age` or `city name`."""
    all_words = split_words(name)
    words = [word for word in all_words if word not in _ID_SUFFIXES] or [""]
    is_personal = words[-1] in _PERSONAL_WORDS and _CATEGORY_WORDS.isdisjoint(words)
    is_count = words[0] in ("n", "per", "total") or "of" in words or all_words[:1] == ["num"]
    return (
        (words[-1] in _SUBJECT_WORDS or is_personal) and not is_location_name(name) and not is_count
    )


def is_location_name(name: str) -> bool:
    return not _LOCATION_WORDS.isdisjoint(split_words(name))


def find_equivalent_columns(frame: pd.DataFrame, name: str) -> list[str]:
    """Return the categorical columns that map one-to-one to the column `name`, within 5%.

    For example, an address column can be equivalent to a customer ID.
    """
    candidates = [
        column for column in frame.columns if column != name and frame[column].dtype == "category"
    ]
    if not candidates:
        return []
    codes, levels = pd.factorize(frame[name])
    min_level_count, max_level_count = 0.95 * len(levels), 1.05 * len(levels)
    equivalent_columns = []
    for candidate in candidates:
        if min_level_count <= len(frame[candidate].cat.categories) <= max_level_count:
            candidate_codes = frame[candidate].cat.codes.to_numpy().astype(np.int64)
            pair_codes = codes * (len(frame) + 1) + candidate_codes
            has_both_values = (codes >= 0) & (candidate_codes >= 0)
            if len(pd.unique(pair_codes[has_both_values])) <= max_level_count:
                equivalent_columns.append(candidate)
    return equivalent_columns


def infer_target(frame: pd.DataFrame, schema: Mapping[str, ColumnSchema]) -> str:
    """Return a column with a typical target name, or else the last one that can be predicted."""
    candidates = [name for name, column in schema.items() if _is_predictable(frame[name], column)]
    for target_words in _TARGET_WORDS_BY_PRIORITY:
        if matching_columns := [
            name for name in candidates if target_words & set(split_words(name)[-1:])
        ]:
            return matching_columns[-1]
    return (candidates or list(schema))[-1]


def _is_predictable(values: pd.Series[Any], column: ColumnSchema) -> bool:
    if column.exclusion_reason or not values.notna().mean() > 0.5:
        return False
    if column.cell_type == CellType.CATEGORY:
        return len(values.cat.categories) <= _MAX_INFERRED_TARGET_CATEGORIES
    return column.column_type == CellType.NUMBER


def infer_task(values: pd.Series[Any]) -> Task:
    """Infer classification for non-numeric values, at most two values, or recurring integers.

    The limit is `_MAX_INFERRED_INTEGER_CLASSES` distinct integers, or `MAX_CLASSES` if the
    column's name ends in one of `CLASS_WORDS`.
    """
    if values.dtype.kind not in "if":
        return Task.CLASSIFICATION
    distinct_values = values.dropna().unique()
    has_class_name = not CLASS_WORDS.isdisjoint(split_words(str(values.name))[-1:])
    max_class_count = MAX_CLASSES if has_class_name else _MAX_INFERRED_INTEGER_CLASSES
    are_class_codes = (
        len(distinct_values) <= min(max_class_count, values.count() / 3)
        and (distinct_values % 1 == 0).all()
    )
    return Task.CLASSIFICATION if are_class_codes or len(distinct_values) <= 2 else Task.REGRESSION


def find_id_column(table: Table) -> str | None:
    """Return the column that best labels a row for display, or None."""
    candidates = [
        name
        for name, column in table.schema.items()
        if column.exclusion_reason in ("identifier", "row number")
    ]
    for name in candidates:
        if is_identifier_name(name):
            return name
    for name in candidates:
        if table.schema[name].exclusion_reason == "identifier":
            return name
    return None
