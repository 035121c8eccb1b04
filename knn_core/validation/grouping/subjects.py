"""Subjects, such as customers or patients, that have several rows each."""

from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.roles import is_location_name, is_subject_name
from knn_core.dataset.table import Table
from knn_core.runtime.arrays import Ints, are_integers
from knn_core.runtime.names import normalize_name
from knn_core.validation.grouping.groups import (
    find_equal_pairs,
    get_group_sizes,
    group_by_value,
    group_equal_rows,
    merge_groups,
)
from knn_core.validation.grouping.sample import RowSample

_MIN_IDENTIFIER_LEVELS = 8
_MIN_CATEGORY_LEVELS = 20
_MIN_PAIRED_FRACTION = 0.05
_MAX_SUBJECT_FRACTION = 0.3  # Maximum fraction of the sampled rows in one subject.
# Matching rows are not linked if their count exceeds this multiple of the largest subject's.
_MAX_MATCH_SIZE_RATIO = 3
_VISIT_SUFFIX_PATTERN = r"[-_./ ](?:[A-Za-z]{0,5}\d{1,3}|[A-Za-z])$"  # The "_3" of "S01_3".
_MIN_SUFFIX_FRACTION = 0.9
_SUFFIX_SAMPLE_SIZE = 1_000
_MIN_PLACEHOLDER_COUNT_RATIO = 5  # Minimum ratio to the median row count per value.
_PLACEHOLDER_IDS = {
    "unknown",
    "none",
    "missing",
    "guest",
    "anonymous",
    "other",
    "0",
    "0.0",
    "-1",
    "-1.0",
}


def infer_subject_column(table: Table, target: str, sample: RowSample) -> str | None:
    """Return the column that identifies subjects, or None.

    The candidate with the largest groups is preferred, because groups can be nested.
    """
    candidates = []
    for name, column in table.schema.items():
        if name == target or column.exclusion_reason in ("empty", "constant"):
            continue
        values = sample.frame[name]
        is_identifier = is_subject_name(name) or (
            column.exclusion_reason in ("identifier", "row number") and not is_location_name(name)
        )
        is_category = values.dtype == "category" and not is_location_name(name)
        if (
            not (is_identifier or is_category)
            or values.dtype.kind == "M"
            or (values.dtype.kind == "f" and not are_integers(values.dropna().to_numpy()))
        ):
            continue
        codes = pd.factorize(_extract_subject_ids(values))[0]
        pairs = find_equal_pairs(codes)
        pair_count = len(pairs[0])
        subject_sizes = np.bincount(codes[codes >= 0], minlength=1)
        if (
            not sample.has_enough_pairs(pair_count, _MIN_PAIRED_FRACTION)
            or subject_sizes.max() > _MAX_SUBJECT_FRACTION * len(codes)
            or len(subject_sizes)
            < (_MIN_IDENTIFIER_LEVELS if is_identifier else _MIN_CATEGORY_LEVELS)
        ):
            continue
        if is_identifier or sample.find_stable_columns(name, pairs):
            candidates.append((-pair_count, not is_identifier, name))
    return min(candidates)[-1] if candidates else None


def group_by_subject(table: Table, subject_column: str, sample: RowSample) -> Ints:
    """Return a group id for each subject.

    A row with a missing subject joins the rows that it matches in all the columns that are constant
    within a subject.
    """
    subject_ids = _extract_subject_ids(table.original_frame[subject_column])
    subject_ids = subject_ids.where(table.frame[subject_column].notna())
    groups = group_by_value(subject_ids)
    if not subject_ids.hasnans:
        return groups
    pairs = find_equal_pairs(pd.factorize(subject_ids.take(sample.rows))[0])
    if len(pairs[0]) == 0:
        return groups
    stable_columns = sample.find_stable_columns(subject_column, pairs)
    constant_columns = [name for name, is_exact in stable_columns.items() if is_exact]
    if not constant_columns:
        return groups
    match_groups = group_equal_rows(table.original_frame[constant_columns])
    has_missing_subject = np.isin(match_groups, match_groups[subject_ids.isna()])
    max_match_size = _MAX_MATCH_SIZE_RATIO * np.bincount(groups).max()
    is_linked = has_missing_subject & (get_group_sizes(match_groups) <= max_match_size)
    return merge_groups(groups, group_by_value(pd.Series(match_groups).where(is_linked)))


def _extract_subject_ids(values: pd.Series[Any]) -> pd.Series[Any]:
    """Return `values` with placeholders as missing, or the prefixes of unique ids such as S01_3."""
    value_counts = values.value_counts()
    if values.dtype.kind not in "ifM" and value_counts.max() == 1:
        texts = values.astype("str")
        sampled_texts = texts.dropna()[:_SUFFIX_SAMPLE_SIZE]
        has_suffix = sampled_texts.str.contains(r"\d.*" + _VISIT_SUFFIX_PATTERN)
        if has_suffix.mean() > _MIN_SUFFIX_FRACTION:
            return texts.str.replace(_VISIT_SUFFIX_PATTERN, "", regex=True)
    min_placeholder_count = _MIN_PLACEHOLDER_COUNT_RATIO * value_counts[value_counts > 0].median()
    placeholders = [
        value
        for value, row_count in value_counts[:3].items()
        if normalize_name(str(value)) in _PLACEHOLDER_IDS and row_count > min_placeholder_count
    ]
    return values.mask(values.isin(placeholders)) if placeholders else values
