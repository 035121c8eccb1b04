"""The split of a table: its test rows, and the fold of each training row."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from knn_core.limits import MIN_ROWS
from knn_core.runtime.arrays import Ints, Mask
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.errors import InputError
from knn_core.runtime.fingerprint import Fingerprinted, freeze_arrays
from knn_core.runtime.text import format_count
from knn_core.validation.splitters.base import TEST, UNASSIGNED
from knn_core.validation.splitters.shuffled import ShuffledAssignment
from knn_core.validation.splitters.time_series import TimeSeriesAssignment


@dataclass(frozen=True, eq=False)
class Split(Fingerprinted):
    """A splitter's assignment, mapped to positions in the table.

    `fold_ids` is aligned with `rows`. The other arrays are indexed by position in the table.
    """

    rows: Ints  # Positions in the table, in an order that is independent of the file's order.
    fold_ids: Ints  # TEST, EXCLUDED or the fold index (in a time series, the block index).
    duplicate_groups: Ints  # A row and its duplicates share an id.
    groups: Ints  # Rows that must be in the same partition share an id.
    fold_count: int
    is_time_series: bool
    diagnostics: tuple[Diagnostic, ...]
    is_scored: Mask | None = None  # Time series only: whether the row is scored in its block.
    windows: Ints | None = None  # Each row's test window or NO_WINDOW. None without a horizon.

    @cached_property
    def train_rows(self) -> Ints:
        return freeze_arrays(self.rows.compress(self.fold_ids >= 0))

    @cached_property
    def test_rows(self) -> Ints:
        return freeze_arrays(self.rows.compress(self.fold_ids == TEST))

    @cached_property
    def folds(self) -> list[tuple[Ints, Ints]]:
        """Each fold's training and validation rows, as positions in `train_rows`."""
        if self.is_time_series:
            return freeze_arrays(self._time_series_assignment.get_folds())
        return freeze_arrays(ShuffledAssignment(self.fold_ids, self.fold_count).get_folds())

    @cached_property
    def test_windows(self) -> list[int]:
        """The scored windows of a rolling-origin test, or [0] without a horizon."""
        return [0] if self.windows is None else np.unique(self.windows[self.test_rows]).tolist()

    def get_test_fold(self, window: int) -> tuple[Ints, Ints]:
        """Return the training and test rows of `window`, as positions in the table."""
        if self.windows is None:
            return self.train_rows, self.test_rows
        train_indices, test_indices = self._time_series_assignment.get_test_fold(window)
        return self.rows[train_indices], self.rows[test_indices]

    def get_fold_ids_by_row(self) -> Ints:
        """Return the fold ids by position in the table, with UNASSIGNED for an unused row."""
        fold_ids = np.full(len(self.groups), UNASSIGNED)
        fold_ids[self.rows] = self.fold_ids
        return fold_ids

    def filter_rows(self, row_mask: Mask, condition_text: str) -> Split:
        """Return the split of the rows in `row_mask`, with their fold ids unchanged.

        Raise `InputError` if too few rows remain. `condition_text` describes the remaining rows in
        that message, as in "only 3 rows have a target".
        """
        is_selected = row_mask[self.rows]
        row_count = int(is_selected.sum())
        if row_count < MIN_ROWS:
            raise InputError(
                f"k-NN needs at least {MIN_ROWS} rows, but only "
                f"{format_count(row_count, 'row')} {condition_text}."
            )
        filtered_split = replace(
            self, rows=self.rows[is_selected], fold_ids=self.fold_ids[is_selected]
        )
        if filtered_split._has_empty_partition():
            is_caused_by_filter = not self._has_empty_partition()
            raise InputError(
                filtered_split._format_empty_error(is_caused_by_filter, condition_text)
            )
        return filtered_split

    @cached_property
    def _time_series_assignment(self) -> TimeSeriesAssignment:
        return TimeSeriesAssignment(
            fold_ids=self.fold_ids,
            fold_count=self.fold_count,
            groups=self.groups[self.rows],
            is_scored=None if self.is_scored is None else self.is_scored[self.rows],
            windows=None if self.windows is None else self.windows[self.rows],
        )

    def _has_empty_partition(self) -> bool:
        has_empty_fold = any(
            len(train_indices) == 0 or len(validation_indices) == 0
            for train_indices, validation_indices in self.folds
        )
        return has_empty_fold or len(self.test_rows) == 0

    def _format_empty_error(self, is_caused_by_filter: bool, condition_text: str) -> str:
        row_count = len(self.rows)
        group_count = len(pd.unique(self.groups[self.rows]))
        partitions_text = f"a test set and {self.fold_count} folds"
        if is_caused_by_filter:
            return (
                f"Some of {partitions_text} would be empty, "
                f"since only {row_count:,} rows {condition_text}."
            )
        if group_count == row_count:
            return (
                f"{row_count:,} rows are too few for {partitions_text}. Use fewer folds or a "
                "larger test size."
            )
        if self.is_time_series:
            partitions_text += " forward in time"
        return (
            f"The {row_count:,} rows form too few separate groups ({group_count:,}) for "
            f"{partitions_text}. Use fewer folds, a larger test size or no group column, or add "
            "rows."
        )
