"""The subsets of the labelled rows that a model can be fitted on."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from knn_core.runtime.arrays import Ints
from knn_core.validation.splits import Split


@dataclass(frozen=True)
class Window:
    """The rows that are available for training at the start of test window `index`."""

    index: int


@dataclass(frozen=True)
class Half:
    """Half of the training rows. A row and its duplicates are in the same half."""

    index: int


# An integer selects the training rows of that cross-validation fold.
type Partition = Literal["training", "all"] | int | Window | Half


def get_partition_rows(split: Split, partition: Partition) -> Ints:
    """Return the table positions of the rows in `partition`."""
    match partition:
        case Window(index):
            return split.get_test_fold(index)[0]
        case Half(index):
            return split.train_rows.compress(assign_halves(split, split.train_rows) == index)
        case int():
            return split.train_rows[split.folds[partition][0]]
    return split.rows if partition == "all" else split.train_rows


def assign_halves(split: Split, rows: Ints) -> Ints:
    """Return 0 or 1 for each of `rows`. Duplicate groups alternate in shuffled order."""
    halves = np.zeros(split.duplicate_groups.max() + 1, np.int64)
    halves[pd.unique(split.duplicate_groups[split.rows])[1::2]] = 1
    return halves[split.duplicate_groups[rows]]
