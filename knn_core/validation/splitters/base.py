"""The interface that the shuffled and the time series splitter share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from knn_core.runtime.arrays import Ints, Mask
from knn_core.runtime.errors import InputError

# Fold ids of the rows outside the training set. Project files store these values.
TEST = -1
UNASSIGNED = -2  # The row is not part of the split.
EXCLUDED = -3  # The row is neither a training row nor a test row: see `TimeSeriesSplitter`.


@dataclass(frozen=True, eq=False)
class FoldAssignment(ABC):
    """The output of a splitter: a fold id for each row, and the folds that follow from the ids."""

    fold_ids: Ints  # Non-negative for a training row, otherwise TEST or EXCLUDED.
    fold_count: int

    @cached_property
    def train_indices(self) -> Ints:
        return np.flatnonzero(self.fold_ids >= 0)

    @cached_property
    def test_indices(self) -> Ints:
        return np.flatnonzero(self.fold_ids == TEST)

    def get_folds(self) -> list[tuple[Ints, Ints]]:
        """Return each fold's training and validation rows, as positions in `train_indices`."""
        return [
            (np.flatnonzero(is_train), np.flatnonzero(is_validation))
            for is_train, is_validation in self._generate_fold_masks()
        ]

    @abstractmethod
    def _generate_fold_masks(self) -> Iterator[tuple[Mask, Mask]]:
        """Yield each fold's training and validation masks over `train_indices`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Splitter(ABC):
    """Holds out a test set and divides the other rows into folds. Arrays have one value per row."""

    fold_count: int = 5
    test_fraction: float = 0.2
    # No fold trains and validates on the same group. A row without a label is its own group.
    groups: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.fold_count < 2:
            raise InputError(f"fold_count must be at least 2, not {self.fold_count}.")
        if not 0 <= self.test_fraction <= 0.5:
            raise InputError(f"test_fraction must be from 0 to 0.5, not {self.test_fraction}.")

    @abstractmethod
    def assign_rows(self, row_count: int) -> FoldAssignment:
        """Assign each of `row_count` rows to the test set or a fold."""

    def split(
        self, X: Any, y: Any = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """Yield each fold's training and validation indices into `X`. Test rows are in neither.

        `groups`, if passed, replaces the splitter's `groups`. `y` is ignored.
        """
        splitter = self if groups is None else replace(self, groups=groups)
        assignment = splitter.assign_rows(X.shape[0] if hasattr(X, "shape") else len(X))
        folds = assignment.get_folds()
        if not all(
            len(train_indices) and len(validation_indices)
            for train_indices, validation_indices in folds
        ):
            raise InputError(
                f"There are too few rows or groups for fold_count={self.fold_count}: "
                "a fold would be empty. Lower fold_count, or add rows."
            )
        for train_indices, validation_indices in folds:
            yield (
                assignment.train_indices[train_indices],
                assignment.train_indices[validation_indices],
            )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.fold_count


def to_row_array(values: ArrayLike, row_count: int, parameter_name: str) -> NDArray[Any]:
    """Return `values` as an array. Raise `InputError` unless it has one value per row."""
    array = np.asarray(values)
    if array.shape != (row_count,):
        raise InputError(
            f"{parameter_name} must have one value for each of {row_count} rows, "
            f"but its shape is {array.shape}."
        )
    return array


def factorize_groups(labels: NDArray[Any]) -> Ints:
    """Number the groups from 0 in order of first appearance. Each missing label is a new group."""
    group_ids, unique_labels = pd.factorize(labels)
    is_missing = group_ids < 0
    group_ids[is_missing] = len(unique_labels) + np.arange(is_missing.sum())
    return group_ids
