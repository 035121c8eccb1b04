"""The top levels of the tree, which separate large groups of rows with equal binary columns.

Median splits would put a few rows of other categories in every leaf, so no bounding box could
exclude a category. Instead, each group is truncated to full leaves, and the remaining rows of all
groups form the last subtree.
"""

from typing import NamedTuple

import numpy as np

from knn_core.runtime.arrays import BitWords, Floats, Ints
from knn_core.search.engine.binary_columns import BITS_PER_WORD
from knn_core.search.engine.lanes import LANE_COUNT

MAX_GROUP_DEPTH = 80
_MIN_GROUP_SIZE = 4 * LANE_COUNT
_MAX_GROUP_COUNT = 512
_SAMPLE_SIZE = 512  # Rows sampled to select a split column.


class GroupSplit(NamedTuple):
    node: int
    split_leaf: int  # The first leaf of the right child.
    binary_column: int  # Index among the binary columns.
    threshold: float  # Rows with a smaller value in `binary_column` belong to the left child.


def split_into_groups(
    row_words: BitWords, point_rows: Ints, interquartile_ranges: Floats
) -> tuple[Ints, list[GroupSplit]]:
    """Return `point_rows` ordered by group, and the splits that separate the groups.

    A group must be dense enough that most of its rows have their neighbors inside it, at a distance
    below 1. Its minimum size therefore grows with the numeric columns' `interquartile_ranges`.
    """
    with np.errstate(over="ignore"):
        min_dense_size = 2 * LANE_COUNT * interquartile_ranges.clip(1).prod()
    min_group_size = max(min_dense_size, _MIN_GROUP_SIZE, len(point_rows) / _MAX_GROUP_COUNT)
    grouped_rows: list[Ints] = []
    remaining_rows: list[Ints] = []
    splits: list[GroupSplit] = []

    def split_rows(rows: Ints, node: int, start_leaf: int, depth: int) -> int:
        """Split `rows` recursively, and return the index after the last leaf of `node`."""
        if depth < MAX_GROUP_DEPTH and len(rows) >= 2 * min_group_size:
            column = _find_most_balanced_bit(row_words[rows[:: 1 + len(rows) // _SAMPLE_SIZE]])
            word_index, bit = divmod(column, BITS_PER_WORD)
            is_set = ((row_words[rows, word_index] >> bit) & 1).astype(bool)
            if min_group_size <= np.count_nonzero(is_set) <= len(rows) - min_group_size:
                split_leaf = split_rows(rows[~is_set], node + 1, start_leaf, depth + 1)
                splits.append(GroupSplit(node, split_leaf, column, threshold=0.5))
                right_child = node + 2 * (split_leaf - start_leaf)
                return split_rows(rows[is_set], right_child, split_leaf, depth + 1)
        leaf_count = (len(rows) - 1) // LANE_COUNT
        grouped_rows.append(rows[: leaf_count * LANE_COUNT])
        remaining_rows.append(rows[leaf_count * LANE_COUNT :])
        return start_leaf + leaf_count

    end_leaf = split_rows(point_rows, node=1, start_leaf=0, depth=0) if row_words.size else 0
    if not splits:
        return point_rows.copy(), []
    # The root's left child holds the groups, and its right child the remaining rows.
    root_split = GroupSplit(node=0, split_leaf=end_leaf, binary_column=0, threshold=np.inf)
    return np.concatenate([*grouped_rows, *remaining_rows]), [root_split, *splits]


def _find_most_balanced_bit(words: BitWords) -> int:
    """Return the index of the binary column whose mean is closest to 0.5."""
    bits = (words[:, :, None] >> np.arange(BITS_PER_WORD, dtype=np.uint32)) & 1
    return int(abs(bits.mean(axis=0) - 0.5).argmin())
