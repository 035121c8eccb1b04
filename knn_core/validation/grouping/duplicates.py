"""Exact duplicates. In different folds, duplicates would be each other's nearest neighbours."""

import numpy as np
import pandas as pd

from knn_core.runtime.arrays import Floats, Ints
from knn_core.validation.grouping.groups import get_group_sizes, group_equal_rows

# A repeat is explained by chance if its expected count is at least 1, up to rounding.
_MIN_CHANCE_LOG_COUNT = -1e-9
_MIN_GROUPS_FOR_COMMON_DIVISOR = 20
_MIN_IDENTIFIER_MATCH_FRACTION = 0.99
_GROUP_COLUMN = "\0"  # A temporary column name that cannot collide with the table's.


def group_duplicates(
    frame: pd.DataFrame, content_columns: list[str], identifier_columns: list[str], target: str
) -> Ints:
    """Return group ids shared by rows with equal `content_columns`, except chance repeats.

    A table of a few categorical columns repeats rows by chance, and grouping those would bias its
    scores. Such rows are duplicates only on the evidence of `identifier_columns` and `target`.
    """
    non_content_columns = [*identifier_columns, target]
    groups = group_equal_rows(frame[content_columns])
    repeated_rows = np.flatnonzero(get_group_sizes(groups) > 1)
    log_expected_counts = np.log(len(frame)) + _compute_log_probabilities(
        frame[content_columns], repeated_rows
    )
    is_chance_repeat = log_expected_counts > _MIN_CHANCE_LOG_COUNT
    chance_rows = repeated_rows[is_chance_repeat]
    if len(chance_rows):
        subgroups = _subdivide_groups(frame[non_content_columns], groups, chance_rows)
        log_expected_counts = log_expected_counts[is_chance_repeat] + _compute_log_probabilities(
            frame[identifier_columns], chance_rows
        )
        groups[chance_rows] = len(frame) + _separate_chance_repeats(subgroups, log_expected_counts)

    duplicate_rows = np.flatnonzero(get_group_sizes(groups) > 1)
    if len(duplicate_rows) and identifier_columns:
        # If nearly all duplicates match in identifiers and target, the rest are chance repeats.
        subgroups = _subdivide_groups(frame[non_content_columns], groups, duplicate_rows)
        if (get_group_sizes(subgroups) > 1).mean() > _MIN_IDENTIFIER_MATCH_FRACTION:
            groups[duplicate_rows] = 2 * len(frame) + subgroups
    return groups


def _subdivide_groups(frame: pd.DataFrame, groups: Ints, rows: Ints) -> Ints:
    """Return ids for `rows`, shared by those that are equal in both `groups` and `frame`."""
    return group_equal_rows(frame.take(rows).assign(**{_GROUP_COLUMN: groups[rows]}))


def _separate_chance_repeats(groups: Ints, log_expected_counts: Floats) -> Ints:
    """Return new group ids, with the groups that chance explains split into single rows.

    If a table was concatenated with itself n times, every group size is a multiple of n. Those
    groups are then split into chunks of n rows.
    """
    group_sizes = np.bincount(groups)
    has_enough_groups = len(group_sizes) >= _MIN_GROUPS_FOR_COMMON_DIVISOR
    chunk_row_count = np.gcd.reduce(group_sizes) if has_enough_groups else 1
    indices_in_group = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    is_chance_repeat = log_expected_counts > _MIN_CHANCE_LOG_COUNT
    chunk_ids = np.where(is_chance_repeat, indices_in_group // chunk_row_count, 0)
    return group_equal_rows(pd.DataFrame({"group": groups, "chunk": chunk_ids}))


def _compute_log_probabilities(frame: pd.DataFrame, rows: Ints) -> Floats:
    """Return the log probability of each row's values, assuming independent columns."""
    log_probabilities = np.zeros(len(rows))
    if len(rows) == 0:
        return log_probabilities
    for name in frame.columns:
        codes = pd.factorize(frame[name], use_na_sentinel=False)[0]
        log_probabilities += np.log(np.bincount(codes)[codes[rows]] / len(frame))
    return log_probabilities
