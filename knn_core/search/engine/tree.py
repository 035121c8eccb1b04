"""A k-d tree with 64 points per leaf, stored column by column in float32.

The tree is reused for every p. Nodes are numbered in depth-first order: the node that covers the
leaves [start_leaf, end_leaf) has its left child at `node + 1` and its right child at
`node + 2 * (split_leaf - start_leaf)`.
"""

import math
from typing import NamedTuple

import numpy as np

from knn_core.runtime.arrays import BitWords, Float32s, Floats, Ints, Mask
from knn_core.search.engine.binary_columns import pack_word
from knn_core.search.engine.distance import MAX_FILTER_VALUE
from knn_core.search.engine.jit import compile_inline, compile_kernel

MAX_LOW_DIMENSION = 24  # A tree with more numeric columns than this is high-dimensional.
_CACHE_LINE_BYTES = 64
_FLOAT32_BYTES = 4


class Tree(NamedTuple):
    # The caller's array, not a copy: with many columns, copying takes longer than searching.
    rows: Floats
    # point x numeric column: a copy in leaf order, so that nearby points share cache lines.
    # Empty if the tree is high-dimensional.
    numeric_points: Floats
    order: Ints  # The row index of each point. Points are numbered in leaf order.
    center: Floats  # float32 coordinates are stored as (value - center) * scale.
    scale: float
    leaves: Float32s  # leaf x numeric column x lane. Unused lanes of the last leaf are NaN.
    boxes: Float32s  # node x numeric column x (minimum, maximum)
    # Per node: the first leaf of the right child. It is the midpoint, except in a `GroupSplit`.
    split_leaves: Ints
    # Per node: a column of `rows`, or ~word_index for a binary word that is compared as an integer.
    split_columns: Ints
    split_values: Floats
    columns: Ints  # Column indices of `rows`: the numeric ones, then the binary ones.
    binary_words: BitWords  # leaf x word x lane
    binary_boxes: BitWords  # node x word x (bitwise AND, bitwise OR) of the node's points
    has_mixed_bits: Mask  # Per leaf: whether its points differ in any binary column.
    binary_difference: float  # The scaled coordinate difference of one differing bit.
    quantized: BitWords  # leaf x pair x lane, from `quantize_tree`. Empty to filter in float32.
    quantization_step: float = 0.0

    @property
    def scan_cost(self) -> int:
        """The number of cells that one query scans in the worst case. A word counts as two."""
        return self.leaves.size + 2 * self.binary_words.size


def allocate_aligned(shape: tuple[int, ...]) -> Float32s:
    """Return an uninitialized array aligned to a cache line, where vectors load twice as fast."""
    element_count = math.prod(shape)
    buffer = np.empty(element_count + _CACHE_LINE_BYTES // _FLOAT32_BYTES, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // _FLOAT32_BYTES
    return buffer[start : start + element_count].reshape(shape)


@compile_inline
def scale_coordinate(value: float, center: float, scale: float) -> float:
    """Convert `value` to the coordinate system of `Tree.leaves` and `Tree.boxes`."""
    return max(-MAX_FILTER_VALUE, min((value - center) * scale, MAX_FILTER_VALUE))


@compile_inline
def find_leaf_range(tree: Tree, queries: Floats, query: int, leaf_count: int) -> tuple[int, int]:
    """Descend towards `queries[query]` to the first node with fewer than 2 * `leaf_count` leaves.

    Return that node's leaf range, [start_leaf, end_leaf).
    """
    node, start_leaf, end_leaf = 0, 0, len(tree.leaves)
    while end_leaf - start_leaf >= 2 * leaf_count:
        split_leaf = tree.split_leaves[node]
        column = tree.split_columns[node]
        key = queries[query, max(column, 0)]
        if column < 0:
            key = pack_word(queries, query, tree.columns, tree.leaves.shape[1], ~column)[0]
        if key < tree.split_values[node]:
            node, end_leaf = node + 1, split_leaf
        else:
            node, start_leaf = node + 2 * (split_leaf - start_leaf), split_leaf
    return start_leaf, end_leaf


@compile_kernel
def find_leaves(tree: Tree, queries: Floats, leaf_indices: Ints) -> None:
    """Fill `leaf_indices` with the leaf that each query descends to."""
    for query in range(len(queries)):
        leaf_indices[query] = find_leaf_range(tree, queries, query, 1)[0]
