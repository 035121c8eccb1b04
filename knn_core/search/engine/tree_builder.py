"""Construction of a `Tree`: allocation, parallel recursion, leaves and bounding boxes."""

import numpy as np

from knn_core.runtime.arrays import BitWords, Floats, Ints
from knn_core.runtime.executor import get_thread_limit, map_parallel
from knn_core.search.engine.binary_columns import BITS_PER_WORD, pack_rows, partition_columns
from knn_core.search.engine.groups import split_into_groups
from knn_core.search.engine.jit import compile_inline, compile_kernel
from knn_core.search.engine.lanes import LANE_COUNT, load_vector, reduce_min_max
from knn_core.search.engine.node_splits import split_nodes
from knn_core.search.engine.tree import MAX_LOW_DIMENSION, Tree, allocate_aligned, scale_coordinate

_SAMPLE_SIZE = 32  # Rows sampled to estimate the center and the scale.
# A node's children are built in parallel only if both thresholds are exceeded.
_PARALLEL_COST_THRESHOLD = 400
_PARALLEL_BUDGET_THRESHOLD = 1.2


def build_tree(rows: Floats, point_rows: Ints, pack_binary: bool = True) -> Tree:
    """Build a tree over `rows[point_rows]`. Unless `pack_binary`, every column is numeric."""
    if pack_binary:
        columns, numeric_count = partition_columns(rows)
    else:
        columns, numeric_count = np.arange(rows.shape[1]), rows.shape[1]
    point_count = len(point_rows)
    leaf_count = -(-point_count // LANE_COUNT)
    node_count = 2 * leaf_count - 1
    word_count = -(-(len(columns) - numeric_count) // BITS_PER_WORD)

    # The center and the scale use quantiles, so an outlier cannot exhaust float32's precision
    # or range.
    sample = np.sort(rows[point_rows[:: max(1, point_count // _SAMPLE_SIZE)]], axis=0)
    quartile_deviations = sample[len(sample) * 3 // 4] / 2 - sample[len(sample) // 4] / 2
    max_deviation = float(quartile_deviations.max())
    scale = 16 / max_deviation if max_deviation > 1e-300 else 1.0

    row_words = np.empty((len(rows), word_count), np.uint32)
    pack_rows(rows, columns, numeric_count, row_words)
    interquartile_ranges = 2 * quartile_deviations[columns[:numeric_count]].clip(max=1e300)
    order, group_splits = split_into_groups(row_words, point_rows, interquartile_ranges)

    copied_point_count = point_count if numeric_count <= MAX_LOW_DIMENSION else 0
    tree = Tree(
        rows=rows,
        numeric_points=np.empty((copied_point_count, numeric_count)),
        order=order,
        columns=columns,
        center=sample[len(sample) // 2, columns],
        scale=scale,
        binary_difference=scale,
        has_mixed_bits=np.zeros(leaf_count, bool),
        quantized=np.empty((0, 0, LANE_COUNT), np.uint32),
        leaves=allocate_aligned((leaf_count, numeric_count, LANE_COUNT)),
        boxes=np.empty((node_count, numeric_count, 2), np.float32),
        binary_words=allocate_aligned((leaf_count, word_count, LANE_COUNT)).view(np.uint32),
        binary_boxes=np.empty((node_count, word_count, 2), np.uint32),
        split_leaves=np.zeros(node_count, np.int64),
        split_columns=np.zeros(node_count, np.int64),
        split_values=np.zeros(node_count),
    )
    for split in group_splits:
        tree.split_leaves[split.node] = split.split_leaf
        tree.split_values[split.node] = split.threshold
        tree.split_columns[split.node] = columns[numeric_count + split.binary_column]

    split_keys = np.empty(point_count)
    leaf_ranges = np.empty((node_count, 2), np.int64)
    leaf_ranges[0] = 0, leaf_count
    _build_subtree(
        tree, row_words, split_keys, leaf_ranges, node=0, thread_budget=get_thread_limit()
    )
    return tree


def _build_subtree(
    tree: Tree,
    row_words: BitWords,
    split_keys: Floats,
    leaf_ranges: Ints,
    node: int,
    thread_budget: float,
) -> None:
    """Split and fill `node` and its descendants.

    Each subtree occupies a contiguous range of nodes, so two children can be built in parallel.
    """
    start_leaf, end_leaf = leaf_ranges[node].tolist()
    leaf_count = end_leaf - start_leaf
    cost = leaf_count * max(1, tree.leaves.shape[1] // 8)
    is_parallel = (
        thread_budget > _PARALLEL_BUDGET_THRESHOLD
        and leaf_count > 1
        and cost > _PARALLEL_COST_THRESHOLD
    )
    end_node = node + 1 if is_parallel else node + 2 * leaf_count - 1
    column_scratch = np.empty((2, tree.rows.shape[1]))
    split_nodes(tree, row_words, split_keys, column_scratch, leaf_ranges, node, end_node)
    if is_parallel:
        left_leaf_count = int(tree.split_leaves[node]) - start_leaf
        left_budget = thread_budget * left_leaf_count / leaf_count
        children = [
            (node + 1, left_budget),
            (node + 2 * left_leaf_count, thread_budget - left_budget),
        ]
        map_parallel(
            lambda child: _build_subtree(tree, row_words, split_keys, leaf_ranges, *child), children
        )
    _fill_nodes(tree, row_words, leaf_ranges, node, end_node)


@compile_kernel
def _fill_nodes(
    tree: Tree, row_words: BitWords, leaf_ranges: Ints, start_node: int, end_node: int
) -> None:
    """Write the leaves and bounding boxes of the nodes [start_node, end_node), children first."""
    boxes, binary_boxes = tree.boxes, tree.binary_boxes
    for node in range(end_node - 1, start_node - 1, -1):
        start_leaf, end_leaf = leaf_ranges[node, 0], leaf_ranges[node, 1]
        if end_leaf - start_leaf == 1:
            _fill_leaf(tree, row_words, start_leaf, node)
            continue
        left_child = node + 1
        right_child = node + 2 * (tree.split_leaves[node] - start_leaf)
        for column in range(boxes.shape[1]):
            boxes[node, column, 0] = min(
                boxes[left_child, column, 0], boxes[right_child, column, 0]
            )
            boxes[node, column, 1] = max(
                boxes[left_child, column, 1], boxes[right_child, column, 1]
            )
        for word in range(binary_boxes.shape[1]):
            binary_boxes[node, word, 0] = (
                binary_boxes[left_child, word, 0] & binary_boxes[right_child, word, 0]
            )
            binary_boxes[node, word, 1] = (
                binary_boxes[left_child, word, 1] | binary_boxes[right_child, word, 1]
            )


@compile_inline
def _fill_leaf(tree: Tree, row_words: BitWords, leaf: int, node: int) -> None:
    numeric_count = tree.leaves.shape[1]
    word_count = tree.binary_words.shape[1]
    leaf_index = np.uint64(leaf)
    point_count = min(LANE_COUNT, len(tree.order) - leaf * LANE_COUNT)
    binary_box = tree.binary_boxes[node]
    for word in range(word_count):
        binary_box[word, 0] = 2**BITS_PER_WORD - 1
        binary_box[word, 1] = 0
    for lane in range(np.uint64(point_count)):
        point = leaf_index * np.uint64(LANE_COUNT) + lane
        row = tree.order[point]
        for position in range(np.uint64(numeric_count if len(tree.numeric_points) else 0)):
            value = tree.rows[np.uint64(row), np.uint64(tree.columns[position])]
            tree.numeric_points[point, position] = value
        for word in range(word_count):
            bits = row_words[row, word]
            tree.binary_words[leaf_index, word, lane] = bits
            binary_box[word, 0] &= bits
            binary_box[word, 1] |= bits
            tree.has_mixed_bits[leaf_index] |= bits != tree.binary_words[leaf_index, word, 0]

    # The inner loop runs over rows, so that their memory accesses overlap.
    leaf_rows = tree.order[leaf * LANE_COUNT :]
    for position in range(numeric_count):
        column = np.uint64(tree.columns[position])
        center = tree.center[position]
        leaf_column = tree.leaves[leaf_index, position]
        for lane in range(np.uint64(point_count)):
            value = tree.rows[np.uint64(leaf_rows[lane]), column]
            leaf_column[lane] = scale_coordinate(value, center, tree.scale)
        for lane in range(point_count, LANE_COUNT):
            tree.leaves[leaf_index, position, lane] = np.nan
        values = load_vector(tree.leaves, (leaf * numeric_count + position) * LANE_COUNT)
        tree.boxes[node, position, 0], tree.boxes[node, position, 1] = reduce_min_max(values)
