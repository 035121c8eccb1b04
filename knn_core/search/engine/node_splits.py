"""Splitting of tree nodes: select the column with the largest spread, and partition by it."""

import numpy as np

from knn_core.runtime.arrays import BitWords, Floats, Ints
from knn_core.search.engine.jit import compile_inline, compile_kernel
from knn_core.search.engine.lanes import LANE_COUNT
from knn_core.search.engine.tree import MAX_LOW_DIMENSION, Tree

_SAMPLE_SIZE = 32  # Points sampled per node to select the split column.
_SAMPLE_PERMUTATION_STEP = 13  # Coprime to `_SAMPLE_SIZE`.
# The spread of a binary word that differs between all points, as a mean absolute deviation.
_BINARY_SPREAD = 0.35
# The linear congruential generator that selects pivots.
_LCG_MULTIPLIER = 48271
_LCG_MODULUS = 2147483647


@compile_kernel
def split_nodes(
    tree: Tree,
    row_words: BitWords,
    split_keys: Floats,
    column_scratch: Floats,
    leaf_ranges: Ints,
    start_node: int,
    end_node: int,
) -> None:
    """Split the nodes [start_node, end_node), and write their children's `leaf_ranges`.

    This permutes `tree.order`. A node that already has a `GroupSplit` retains it. `split_keys` (one
    per point) and `column_scratch` (2 x column) are scratch memory.
    """
    rows, order = tree.rows, tree.order
    for node in range(start_node, end_node):
        start_leaf, end_leaf = leaf_ranges[node, 0], leaf_ranges[node, 1]
        if end_leaf - start_leaf == 1:
            continue
        split_leaf = tree.split_leaves[node] or (start_leaf + end_leaf) // 2
        if not tree.split_leaves[node]:
            tree.split_leaves[node] = split_leaf
            start = start_leaf * LANE_COUNT
            stop = end_leaf * LANE_COUNT if end_leaf * LANE_COUNT < len(order) else len(order)
            column = _select_split_column(tree, row_words, start, stop, column_scratch)
            for point in range(np.uint64(start), np.uint64(stop)):
                row = np.uint64(order[point])
                split_keys[point] = (
                    row_words[row, ~column] if column < 0 else rows[row, np.uint64(column)]
                )
            _partition_at_index(split_keys, order, start, stop, split_leaf * LANE_COUNT)
            tree.split_columns[node] = column
            tree.split_values[node] = split_keys[split_leaf * LANE_COUNT]
        left_child = node + 1
        right_child = node + 2 * (split_leaf - start_leaf)
        leaf_ranges[left_child, 0], leaf_ranges[left_child, 1] = start_leaf, split_leaf
        leaf_ranges[right_child, 0], leaf_ranges[right_child, 1] = split_leaf, end_leaf


@compile_inline
def _select_split_column(
    tree: Tree, row_words: BitWords, start: int, stop: int, column_scratch: Floats
) -> int:
    """Return the numeric column, or ~word_index, with the largest spread in points [start, stop).

    A single binary column rarely splits the points evenly, but ordering them by a whole word
    separates categories.
    """
    rows, order = tree.rows, tree.order
    stride = (stop - start) // _SAMPLE_SIZE
    best_column, max_spread = 0, -1.0
    for word_index in range(row_words.shape[1]):
        spread = 0.0
        previous_word = row_words[order[stop - 1], word_index]
        for index in range(_SAMPLE_SIZE):
            permuted_index = index * _SAMPLE_PERMUTATION_STEP % _SAMPLE_SIZE
            word = row_words[order[start + permuted_index * stride], word_index]
            spread += (word != previous_word) * _BINARY_SPREAD
            previous_word = word
        if spread > max_spread:
            best_column, max_spread = ~word_index, spread

    # In high dimensions the choice of column matters less, so half of the sample is enough.
    sample_step = 2 if tree.leaves.shape[1] > MAX_LOW_DIMENSION else 1
    means, spreads = column_scratch[0], column_scratch[1]
    column_scratch[:] = 0.0
    for index in range(0, _SAMPLE_SIZE, sample_step):
        row = rows[np.uint64(order[start + index * stride])]
        for column in range(np.uint64(len(row))):
            means[column] += row[column] * (sample_step / _SAMPLE_SIZE)
    for index in range(0, _SAMPLE_SIZE, sample_step):
        row = rows[np.uint64(order[start + index * stride])]
        for column in range(np.uint64(len(row))):
            spreads[column] += abs(row[column] - means[column]) * sample_step
    for column in tree.columns[: tree.leaves.shape[1]]:
        if spreads[column] > max_spread:
            best_column, max_spread = column, spreads[column]
    return best_column


@compile_inline
def _partition_at_index(split_keys: Floats, order: Ints, start: int, stop: int, index: int) -> None:
    """Quickselect: permute both arrays so that no key before `index` exceeds a key from it on."""
    random_state = stop
    while stop - start > 1:
        random_state = (random_state * _LCG_MULTIPLIER + 1) % _LCG_MODULUS
        pivot = split_keys[start + random_state % (stop - start)]
        boundary = _partition_by_pivot(split_keys, order, start, stop, pivot)
        if index < boundary:
            stop = boundary
        elif boundary > start:
            start = boundary
        else:  # `pivot` is the minimum. Skip the keys equal to it, so that the loop terminates.
            start = _partition_by_pivot(split_keys, order, start, stop, np.nextafter(pivot, np.inf))
            if index < start:
                return


@compile_inline
def _partition_by_pivot(
    split_keys: Floats, order: Ints, start: int, stop: int, pivot: float
) -> int:
    """Move the keys below `pivot` to the front of [start, stop), and return the index after them.

    The swap is unconditional, because a branch on random keys is mispredicted half of the time.
    """
    boundary = np.uint64(start)
    for position in range(np.uint64(start), np.uint64(stop)):
        key, row = split_keys[position], order[position]
        split_keys[position], order[position] = split_keys[boundary], order[boundary]
        split_keys[boundary], order[boundary] = key, row
        boundary += np.uint64(key < pivot)
    return np.int64(boundary)  # type: ignore[return-value]
