"""Combine duplicates, subjects and days into the groups that a splitter receives."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from knn_core.dataset.table import Table
from knn_core.recipe.validation import Validation
from knn_core.runtime.arrays import Ints
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.validation.grouping.duplicates import group_duplicates
from knn_core.validation.grouping.groups import group_by_value, merge_groups
from knn_core.validation.grouping.near_duplicates import group_near_duplicates
from knn_core.validation.grouping.sample import RowSample
from knn_core.validation.grouping.subjects import group_by_subject, infer_subject_column
from knn_core.validation.time.axis import count_repeated_days, to_valid_days

_MIN_NEAR_DUPLICATE_SAMPLE_SIZE = 40


@dataclass(frozen=True, eq=False)
class RowGrouping:
    """Group ids by position in the table, and the diagnostics that explain them."""

    group_column: str | None  # The explicit or inferred group column.
    duplicate_groups: Ints  # Group ids of exact and near duplicates.
    groups: Ints  # `duplicate_groups`, merged with the groups of subjects or days.
    diagnostics: tuple[Diagnostic, ...]

    def add_diagnostic(self, diagnostic: Diagnostic) -> Self:
        """Return a copy with `diagnostic` appended."""
        return replace(self, diagnostics=(*self.diagnostics, diagnostic))


def infer_grouping(
    table: Table, target: str, validation: Validation, sample: RowSample
) -> RowGrouping:
    """Group the duplicates, and the rows of each value of the explicit or inferred group column."""
    frame = table.original_frame
    diagnostics = []
    identifier_columns = [name for name in table.non_feature_columns if name != target]
    duplicate_groups = group_duplicates(frame, sample.content_columns, identifier_columns, target)
    unique_row_count = len(pd.unique(duplicate_groups))
    if unique_row_count < len(frame):
        diagnostics.append(create_diagnostic("duplicates", count=len(frame) - unique_row_count))

    sample = sample.drop_duplicates(duplicate_groups)
    subject_column = infer_subject_column(table, target, sample)
    # One subject's rows are similar without being duplicates, so a subject column skips the search.
    if (
        validation.near_copies
        and subject_column is None
        and len(sample.rows) >= _MIN_NEAR_DUPLICATE_SAMPLE_SIZE
        and (near_duplicate_groups := group_near_duplicates(sample, target)) is not None
    ):
        duplicate_groups = merge_groups(duplicate_groups, near_duplicate_groups)
        if near_duplicate_count := unique_row_count - (duplicate_groups.max() + 1):
            diagnostics.append(create_diagnostic("near duplicates", count=near_duplicate_count))

    group_column = validation.group or (None if validation.known_subjects else subject_column)
    groups = duplicate_groups
    if group_column is not None:
        groups = merge_groups(duplicate_groups, group_by_subject(table, group_column, sample))
        diagnostics.append(
            create_diagnostic("grouped" if validation.group else "inferred group", group_column)
        )
    elif subject_column:
        diagnostics.append(create_diagnostic("known subjects", subject_column))
    return RowGrouping(group_column, duplicate_groups, groups, tuple(diagnostics))


def merge_day_groups(table: Table, grouping: RowGrouping) -> RowGrouping:
    """Also group the rows of each day, by the date column with the fewest repeated days, if any."""
    frame = table.original_frame
    days_by_column = {
        name: to_valid_days(frame[name]) for name in table.schema if frame[name].dtype.kind == "M"
    }
    candidates = [
        (day_count, name)
        for name, days in days_by_column.items()
        if (day_count := count_repeated_days(days))
    ]
    if not candidates:
        return grouping
    _, date_column = min(candidates)
    day_groups = group_by_value(pd.Series(np.floor(days_by_column[date_column])))
    grouping = replace(grouping, groups=merge_groups(grouping.groups, day_groups))
    return grouping.add_diagnostic(create_diagnostic("grouped by day", date_column))
