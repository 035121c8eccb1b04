"""Expanding-window cross-validation: every scored row is later than all of its training rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from knn_core.runtime.arrays import Floats, Ints, Mask
from knn_core.runtime.errors import InputError
from knn_core.validation.splitters.base import (
    EXCLUDED,
    TEST,
    FoldAssignment,
    Splitter,
    factorize_groups,
    to_row_array,
)

NO_WINDOW = -1  # The window of a row before the test period.

_MIN_VALIDATION_ROWS = 20  # Minimum per fold, even if one horizon contains fewer rows.
_MAX_SCORED_WINDOWS = 100
_GROUP_SCORING_PERIOD = 3  # After its first block, a group is scored in every third block.
_ROUNDING_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class TimeSeriesAssignment(FoldAssignment):
    """A training row's fold id is its block, from 0 to `fold_count` in time order.

    Fold `i` validates on the scored rows of block `i + 1`. It trains on blocks 0 to `i`, without
    the groups that it validates on.
    """

    groups: Ints
    # None in a split that was saved without this mask: all rows are scored and no group is dropped.
    is_scored: Mask | None
    windows: Ints | None  # Each row's test window, or NO_WINDOW. None without a horizon.

    def get_test_fold(self, window: int) -> tuple[Ints, Ints]:
        """Return the training and test indices of a test window.

        The training rows include earlier windows, without the groups that `window` tests.
        """
        if self.windows is None:
            return self.train_indices, self.test_indices
        test_indices = self.test_indices[self.windows[self.test_indices] == window]
        earlier_indices = np.flatnonzero((self.windows != NO_WINDOW) & (self.windows < window))
        earlier_indices = earlier_indices[
            ~np.isin(self.groups[earlier_indices], self.groups[test_indices])
        ]
        return np.concatenate([self.train_indices, earlier_indices]), test_indices

    def _generate_fold_masks(self) -> Iterator[tuple[Mask, Mask]]:
        blocks = self.fold_ids[self.train_indices]
        groups = self.groups[self.train_indices]
        for fold in range(self.fold_count):
            is_train = blocks <= fold
            is_validation = blocks == fold + 1
            if self.is_scored is not None:
                is_validation &= self.is_scored[self.train_indices]
                is_train &= ~np.isin(groups, groups[is_validation])
            yield is_train, is_validation


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeSeriesSplitter(Splitter):
    """Divides the rows into `fold_count + 1` training blocks and a last, non-empty test block.

    A group is scored in its first block and in every third block. Unscored rows of the test block
    are EXCLUDED, and so are the earlier rows of the tested groups.
    """

    # If None, the row order is used. A row with a NaN timestamp is used only for training.
    timestamps: Floats | None = None
    # The forecast horizon, in the unit of `timestamps`. Each fold validates on one horizon, and the
    # test period is divided into windows of this length.
    horizon: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.horizon is not None and not 0 < self.horizon < np.inf:
            raise InputError(f"horizon must be a finite number above 0, not {self.horizon}.")

    def assign_rows(self, row_count: int) -> TimeSeriesAssignment:
        groups = np.arange(row_count)
        if self.groups is not None:
            groups = factorize_groups(to_row_array(self.groups, row_count, "groups"))
        timestamps = np.arange(row_count, dtype=np.float64)
        if self.timestamps is not None:
            timestamps = to_row_array(self.timestamps, row_count, "timestamps").astype(np.float64)
            timestamps = np.nan_to_num(timestamps, nan=-np.inf)

        blocks = self._assign_blocks(timestamps)
        is_test_period = blocks == self.fold_count + 1
        is_scored = _select_scored_groups(groups, blocks)
        windows = None
        if self.horizon:
            for block in range(1, self.fold_count + 1):
                is_in_block = blocks == block
                is_scored[is_in_block] &= _is_within_horizon(timestamps[is_in_block], self.horizon)
            windows = np.full(row_count, NO_WINDOW)
            windows[is_test_period] = _assign_windows(timestamps[is_test_period], self.horizon)
            window_step = 1 + windows.max() // _MAX_SCORED_WINDOWS
            is_scored[is_test_period] &= windows[is_test_period] % window_step == 0

        is_test = is_scored & is_test_period
        is_excluded = np.where(is_test_period, ~is_scored, np.isin(groups, groups[is_test]))
        fold_ids = np.where(is_excluded, EXCLUDED, np.where(is_test, TEST, blocks))
        return TimeSeriesAssignment(fold_ids, self.fold_count, groups, is_scored, windows)

    def _assign_blocks(self, timestamps: Floats) -> Ints:
        """Return each row's block. Equal timestamps share a block; undated rows are in block 0."""
        is_dated = np.isfinite(timestamps)
        time_ranks = np.unique(timestamps[is_dated], return_inverse=True)[1]
        cumulative_counts = np.bincount(time_ranks).cumsum()
        unique_time_count = len(cumulative_counts)
        cut_count = self.fold_count + 1
        if unique_time_count <= cut_count:
            raise InputError(
                f"{self.fold_count} folds forward in time need {cut_count + 1} different times "
                f"among the rows with a target, but there are {unique_time_count}. "
                "Use fewer folds, or another column."
            )

        dated_count = len(time_ranks)
        train_count = max(dated_count / 2, dated_count - self.test_fraction * len(timestamps))
        cut_numbers = np.arange(1, cut_count + 1)
        if self.horizon:
            # Each fold scores only one horizon, so the origins are in the later half of the rows.
            cut_fractions = 0.5 + 0.5 * (cut_numbers - 1) / (cut_count - 1)
        else:
            cut_fractions = cut_numbers / cut_count
        ideal_cuts = np.searchsorted(
            cumulative_counts, cut_fractions * train_count + _ROUNDING_TOLERANCE, "right"
        )
        # Make the cuts strictly increasing and within range, so that no block is empty.
        offsets = (ideal_cuts - cut_numbers).clip(0, unique_time_count - cut_count - 1)
        cuts = np.maximum.accumulate(offsets) + cut_numbers

        blocks = np.zeros(len(timestamps), np.int64)
        blocks[is_dated] = np.searchsorted(cuts, time_ranks, "right")
        return blocks


def _select_scored_groups(groups: Ints, blocks: Ints) -> Mask:
    """Return a mask of the rows whose group is scored in the row's block."""
    first_blocks = np.full(groups.max() + 1, blocks.max())
    np.minimum.at(first_blocks, groups, blocks)
    is_scheduled = groups % _GROUP_SCORING_PERIOD == blocks % _GROUP_SCORING_PERIOD
    return np.asarray((first_blocks[groups] == blocks) | is_scheduled)


def _is_within_horizon(timestamps: Floats, horizon: float) -> Mask:
    """Return a mask of one block's first horizon, extended to `_MIN_VALIDATION_ROWS` rows."""
    sorted_timestamps = np.sort(timestamps)
    min_end_time = sorted_timestamps[:_MIN_VALIDATION_ROWS][-1]
    return np.asarray((timestamps < sorted_timestamps[0] + horizon) | (timestamps <= min_end_time))


def _assign_windows(timestamps: Floats, horizon: float) -> Ints:
    """Divide the test period into windows of length `horizon`, and number the non-empty ones."""
    return np.unique((timestamps - timestamps.min()) // horizon, return_inverse=True)[1]
