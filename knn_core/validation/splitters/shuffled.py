"""Stratified, grouped k-fold cross-validation with a held-out test set."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knn_core.runtime.arrays import Ints, Mask
from knn_core.validation.splitters.base import (
    TEST,
    UNASSIGNED,
    FoldAssignment,
    Splitter,
    factorize_groups,
    to_row_array,
)

_ROWS_PER_STRATUM = 20  # Narrow quantiles distribute a heavy tail evenly over the folds.
_MAX_UNBINNED_VALUES = 2 * _ROWS_PER_STRATUM


@dataclass(frozen=True, eq=False)
class ShuffledAssignment(FoldAssignment):
    """Fold `i` validates on the rows with fold id `i`, and trains on the other training rows."""

    def _generate_fold_masks(self) -> Iterator[tuple[Mask, Mask]]:
        fold_ids = self.fold_ids[self.train_indices]
        for fold in range(self.fold_count):
            yield fold_ids != fold, fold_ids == fold


@dataclass(frozen=True, eq=False, kw_only=True)
class ShuffledSplitter(Splitter):
    """Assigns whole groups round-robin, so that all folds get similar strata and group sizes."""

    strata: Ints | None = None  # See `compute_strata`. -1 marks a row without a target.
    seed: int | None = 0  # None disables shuffling, for rows that are already in random order.
    # Fold ids to preserve, and UNASSIGNED for a new row. An id of `fold_count` or more marks a
    # training row that needs a new fold.
    previous_fold_ids: Ints | None = None

    def assign_rows(self, row_count: int) -> ShuffledAssignment:
        groups = np.arange(row_count)
        if self.groups is not None:
            groups = factorize_groups(to_row_array(self.groups, row_count, "groups"))
        if self.seed is not None:
            group_count = groups.max(initial=-1) + 1
            groups = np.random.default_rng(self.seed).permutation(group_count)[groups]

        strata = np.zeros(row_count, np.int64)
        if self.strata is not None:
            strata = to_row_array(self.strata, row_count, "strata")
        previous_ids = np.full(row_count, UNASSIGNED)
        if self.previous_fold_ids is not None:
            previous_ids = to_row_array(self.previous_fold_ids, row_count, "previous_fold_ids")

        # A new row inherits its group's fold id. If it links a test row to a training row, the
        # maximum moves the group to the fold, because rows used for tuning would bias the test.
        group_order = _sort_groups(groups, strata)
        group_fold_ids = np.full(len(group_order), UNASSIGNED)
        np.maximum.at(group_fold_ids, groups, previous_ids)
        self._assign_test_groups(group_fold_ids, group_order)
        self._assign_training_groups(group_fold_ids, group_order)

        group_has_new_row = np.bincount(groups, previous_ids == UNASSIGNED) > 0
        is_preserved = ~group_has_new_row[groups] & (previous_ids < self.fold_count)
        fold_ids = np.where(is_preserved, previous_ids, group_fold_ids[groups])
        return ShuffledAssignment(fold_ids, self.fold_count)

    def _assign_test_groups(self, group_fold_ids: Ints, group_order: Ints) -> None:
        """Set `test_fraction` of the UNASSIGNED groups to TEST in place, at even intervals."""
        new_groups = group_order[group_fold_ids[group_order] == UNASSIGNED]
        # Continue counting after the assigned groups, so that rows appended one at a time also
        # enter the test set.
        group_counts = np.arange(len(group_order) - len(new_groups), len(group_order) + 1)
        test_counts = np.floor(group_counts * self.test_fraction + 0.5)
        group_fold_ids[new_groups[np.diff(test_counts) > 0]] = TEST

    def _assign_training_groups(self, group_fold_ids: Ints, group_order: Ints) -> None:
        """Assign a fold in place to each training group without one, continuing the round-robin."""
        ordered_ids = group_fold_ids[group_order]
        pending_groups = group_order[(ordered_ids == UNASSIGNED) | (ordered_ids >= self.fold_count)]
        offset = np.count_nonzero(group_fold_ids != TEST) - len(pending_groups)
        group_fold_ids[pending_groups] = (offset + np.arange(len(pending_groups))) % self.fold_count


def compute_strata(target: pd.Series[Any]) -> Ints:
    """Return each row's class, or quantile bin for a continuous `target`; -1 if missing."""
    strata, unique_values = pd.factorize(target, sort=True)
    if target.dtype.kind in "if" and len(unique_values) > _MAX_UNBINNED_VALUES:
        value_counts = np.bincount(strata[strata >= 0])
        bin_count = 1 + len(target) // _ROWS_PER_STRATUM
        bins = (value_counts.cumsum() - value_counts) * bin_count // value_counts.sum()
        strata = np.where(strata < 0, -1, bins[strata])
    return strata.astype(np.int64)


def _sort_groups(groups: Ints, strata: Ints) -> Ints:
    """Return the group ids sorted by log2 size, then mean stratum. Unlabelled groups come last."""
    size_classes = np.floor(np.log2(np.bincount(groups)))
    labelled_counts = np.bincount(groups, strata >= 0)
    mean_strata = np.rint(np.bincount(groups, strata.clip(0)) / labelled_counts.clip(1))
    return np.lexsort((mean_strata, size_classes, labelled_counts == 0))
