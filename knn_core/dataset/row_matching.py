"""Matching rows between two versions of a table, such as two monthly exports."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_array

from knn_core.dataset.roles import is_identifier_name
from knn_core.dataset.table import Table
from knn_core.runtime.arrays import Ints
from knn_core.runtime.names import match_name, normalize_name

_MIN_KEY_COLUMNS = 3  # Minimum column count of a join key that omits columns.
# Limits of the search in `_find_unchanged_columns`.
_MAX_SEARCHED_COLUMNS = 40
_MAX_SAMPLED_ROWS = 500


class _ColumnHashes(NamedTuple):
    """The hashes of one column's values in each version of the table."""

    previous: Any
    current: Any


def match_previous_rows(
    previous_table: Table, current_table: Table, target: str, features: Sequence[str]
) -> Ints:
    """Return, for each row of `current_table`, its index in `previous_table` or -1.

    Matches are one-to-one. Join keys are tried from the strictest to the weakest, so a row still
    matches if it was renumbered, its target was added, one column changed, or only its identifier
    is unchanged.
    """
    hashes = {
        name: _ColumnHashes(
            hash_values(previous_table.original_frame[name]),
            hash_values(current_table.original_frame[current_name]),
        )
        for name in previous_table.schema
        if (current_name := match_name(name, current_table.schema)) is not None
    }
    id_columns = [
        name
        for name in hashes
        if previous_table.schema[name].exclusion_reason in ("identifier", "row number")
        and is_identifier_name(name)
        and previous_table.original_frame[name].is_unique
    ]
    data_columns = [
        name for name in hashes if name not in previous_table.non_feature_columns and name != target
    ]
    data_and_target = [name for name in (*data_columns, target) if name in hashes]
    features_and_target = [name for name in (*features, target) if name in hashes]
    previous_indices = np.full(len(current_table.frame), -1)
    is_previous_matched = np.zeros(len(previous_table.frame), bool)

    def match_remaining_rows(key_columns: list[str]) -> None:
        if not key_columns or is_previous_matched.all():
            return
        previous_keys = _build_join_keys(
            [hashes[name].previous for name in key_columns], np.flatnonzero(~is_previous_matched)
        )
        current_keys = _build_join_keys(
            [hashes[name].current for name in key_columns], np.flatnonzero(previous_indices < 0)
        )
        matches = previous_keys.merge(
            current_keys, on=["hash", "occurrence"], suffixes=("_previous", "_current")
        )
        previous_indices[matches["row_current"]] = matches["row_previous"]
        is_previous_matched[matches["row_previous"]] = True

    match_remaining_rows(list(hashes))
    match_remaining_rows(data_and_target)
    for name in id_columns:
        match_remaining_rows([name])
    match_remaining_rows(data_columns)
    is_searchable = _MIN_KEY_COLUMNS <= len(data_and_target) <= _MAX_SEARCHED_COLUMNS
    if is_searchable and not is_previous_matched.all():
        sampled_rows = np.flatnonzero(~is_previous_matched)[:_MAX_SAMPLED_ROWS]
        match_remaining_rows(_find_unchanged_columns(hashes, data_and_target, sampled_rows))
    if len(features_and_target) >= _MIN_KEY_COLUMNS:
        match_remaining_rows(features_and_target)
    return previous_indices


def hash_rows(frame: pd.DataFrame) -> Any:
    return _combine_hashes([hash_values(column) for _, column in frame.items()])


def hash_values(column: pd.Series[Any]) -> Any:
    """Return one hash per value, independent of the other values and of the storage dtype."""
    if column.dtype.kind in "if":
        return hash_array(np.nan_to_num(column.to_numpy(np.float64) + 0.0, nan=np.inf))
    if column.dtype.kind == "M":
        return hash_array(column.to_numpy("datetime64[us]"))
    codes, levels = pd.factorize(column)
    labels = (
        [normalize_name(str(level)) for level in levels] if column.dtype == "category" else levels
    )
    level_hashes = hash_array(np.asarray(labels, object), categorize=False)
    return np.append(level_hashes, np.uint64(0))[codes]  # A missing value has code -1 and hash 0.


def _build_join_keys(column_hashes: list[Any], rows: Ints) -> pd.DataFrame:
    """Return a unique key for each of `rows`: its hash and its occurrence among equal hashes."""
    row_hashes = pd.Series(_combine_hashes([hashes[rows] for hashes in column_hashes]))
    occurrences = row_hashes.groupby(row_hashes).cumcount()
    return pd.DataFrame({"hash": row_hashes, "occurrence": occurrences, "row": rows})


def _find_unchanged_columns(
    hashes: dict[str, _ColumnHashes], columns: list[str], previous_rows: Ints
) -> list[str]:
    """Return `columns` without the one whose omission gives the most matches to `previous_rows`.

    Return an empty list unless the matches outnumber half of `previous_rows`.
    """
    # The row hash is a weighted sum, so that omitting a column takes one subtraction.
    previous_terms, current_terms = {}, {}
    for index, name in enumerate(columns):
        multiplier = np.uint64(2 * index + 1)
        previous_terms[name] = hashes[name].previous[previous_rows] * multiplier
        current_terms[name] = hashes[name].current * multiplier
    previous_sums = sum(previous_terms.values())
    current_sums = sum(current_terms.values())
    match_counts = {}
    for name in columns:
        current_hashes = pd.Series(current_sums - current_terms[name])
        match_counts[name] = current_hashes.isin(previous_sums - previous_terms[name]).sum()
    changed_column = max(match_counts, key=match_counts.__getitem__)
    if match_counts[changed_column] <= len(previous_rows) / 2:
        return []
    return [name for name in columns if name != changed_column]


def _combine_hashes(column_hashes: list[Any]) -> Any:
    row_hashes = np.zeros(len(column_hashes[0]), np.uint64)
    for hashes in column_hashes:
        row_hashes = hash_array(row_hashes * np.uint64(3) + hashes)
    return row_hashes
