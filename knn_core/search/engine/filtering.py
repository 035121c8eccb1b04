"""The candidate filter: finds a superset of the true neighbors for a batch of up to 64 queries.

The batch traverses the tree together, so one vector operation tests a bounding box against all
queries, and each leaf is read from memory once. A query scans a leaf only if the box is within the
query's bound.
"""

import numpy as np

from knn_core.runtime.arrays import Floats
from knn_core.search.engine.binary_columns import pack_word
from knn_core.search.engine.candidate_buffers import (
    CandidateBuffers,
    SearchParameters,
    add_candidates,
    prune_candidates,
)
from knn_core.search.engine.distance import (
    accumulate_difference,
    compute_filter_bound,
    compute_root,
    compute_rounding_error,
)
from knn_core.search.engine.jit import compile_inline, compile_kernel
from knn_core.search.engine.lanes import (
    LANE_COUNT,
    Lanes,
    clear_lowest_bit,
    count_bits,
    find_lowest_bit,
    load_vector,
    mask_less_equal,
    splat_vector,
    store_vector,
)
from knn_core.search.engine.quantization import quantize_block
from knn_core.search.engine.tiles import compute_box_sums, compute_leaf_sums
from knn_core.search.engine.tree import Tree, find_leaf_range, scale_coordinate

_MAX_LINEAR_SCAN_LEAVES = 8


@compile_kernel
def filter_candidates(
    tree: Tree,
    queries: Floats,
    distance_limits: Floats,
    params: SearchParameters,
    buffers: CandidateBuffers,
) -> bool:
    """Fill `buffers` with each query's candidates. Points beyond `distance_limits` are optional.

    Return False if tied points exceed the capacity of `buffers`.
    """
    for lane in range(LANE_COUNT):
        buffers.bounds[lane] = np.nan  # Unused lanes fail every comparison.
    for lane in range(len(queries)):
        _initialize_lane(tree, queries, lane, distance_limits[lane], params, buffers)
    if len(tree.quantized):
        quantize_block(buffers.queries, buffers.quantized_by_pair, tree.quantization_step)
        for pair in range(len(buffers.quantized_by_pair)):
            for lane in range(len(queries)):
                buffers.quantized_by_lane[lane, pair] = buffers.quantized_by_pair[pair, lane]
    for lane in range(len(queries)):
        first_leaf = int(buffers.initial_leaf_ranges[0, lane])
        last_leaf = int(buffers.initial_leaf_ranges[1, lane])
        for leaf in range(first_leaf, last_leaf + 1):
            if not _scan_leaf(tree, leaf, 1 << lane, params, buffers):
                return False

    _write_stack_entry(buffers, 0, 0, 0, len(tree.leaves), splat_vector(0))  # The root.
    stack = buffers.node_stack
    depth = 1
    while depth:
        depth -= 1
        box_sums = load_vector(buffers.node_stack_sums, depth * LANE_COUNT)
        active_mask = mask_less_equal(box_sums, load_vector(buffers.bounds, 0))
        node, start_leaf, end_leaf = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        leaf_count = end_leaf - start_leaf
        if active_mask and _should_test_children(tree, leaf_count, depth, active_mask, buffers):
            split_leaf = tree.split_leaves[node]
            left_child = node + 1
            right_child = node + 2 * (split_leaf - start_leaf)
            compute_box_sums(
                params.filter_norm, tree, left_child, right_child, active_mask, buffers
            )
            left_sums = load_vector(buffers.scratch, 0)
            right_sums = load_vector(buffers.scratch, LANE_COUNT)
            # The child that is nearer for most active queries is pushed last and popped first.
            left_nearer_mask = mask_less_equal(left_sums, right_sums) & active_mask
            is_left_first = 2 * count_bits(left_nearer_mask) > count_bits(active_mask)
            left_depth = depth + is_left_first
            right_depth = depth + 1 - is_left_first
            _write_stack_entry(buffers, left_depth, left_child, start_leaf, split_leaf, left_sums)
            _write_stack_entry(buffers, right_depth, right_child, split_leaf, end_leaf, right_sums)
            depth += 2
            continue
        for leaf in range(start_leaf, end_leaf if active_mask else start_leaf):
            query_mask = active_mask & ~_get_scanned_mask(buffers, leaf)
            if not _scan_leaf(tree, leaf, query_mask, params, buffers):
                return False

    for lane in range(len(queries)):
        prune_candidates(lane, params, buffers)
    return True


@compile_inline
def _initialize_lane(
    tree: Tree,
    queries: Floats,
    lane: int,
    distance_limit: float,
    params: SearchParameters,
    buffers: CandidateBuffers,
) -> None:
    """Copy `queries[lane]` into `buffers`, with its rounding error, bound and initial leaves."""
    k, norm = params.k, params.filter_norm
    numeric_count = len(buffers.queries)
    l1_norm = 0.0
    for position in range(numeric_count):
        value = queries[lane, tree.columns[position]]
        scaled_value = scale_coordinate(value, tree.center[position], tree.scale)
        buffers.queries[position, lane] = scaled_value
        l1_norm += abs(scaled_value)
    binary_deviation = 0.0
    for word_index in range(len(buffers.binary_words)):
        word, deviation = pack_word(queries, lane, tree.columns, numeric_count, word_index)
        buffers.binary_words[word_index, lane] = word
        binary_deviation += deviation
    buffers.binary_deviations[lane] = binary_deviation

    # By the triangle inequality, rounding the query's binary columns changes any distance by at
    # most `binary_deviation`.
    rounding_error = compute_rounding_error(l1_norm) + 2 * binary_deviation * tree.scale
    if len(tree.quantized):  # The query and the point each have up to half a step per column.
        rounding_error += 1.02 * tree.quantization_step * compute_root(numeric_count, norm)
    buffers.rounding_errors[lane] = rounding_error

    if distance_limit < np.inf:
        limit_sum = accumulate_difference(0.0, distance_limit * tree.scale, norm)
        bound = compute_filter_bound(limit_sum, norm, params.distortion_factor, rounding_error)
        prune_threshold = k + k // 2
        start_leaf = end_leaf = 0
    else:  # The leaves around the query are scanned first, to obtain a finite bound.
        bound = np.inf
        prune_threshold = k
        start_leaf, end_leaf = find_leaf_range(tree, queries, lane, 1 + k // LANE_COUNT)
    buffers.bounds[lane] = bound
    buffers.sizes[lane] = 0
    buffers.prune_thresholds[lane] = prune_threshold
    buffers.initial_leaf_ranges[0, lane] = start_leaf
    buffers.initial_leaf_ranges[1, lane] = end_leaf - 1


@compile_inline
def _should_test_children(
    tree: Tree, leaf_count: int, depth: int, active_mask: int, buffers: CandidateBuffers
) -> bool:
    """Return whether to test the child boxes of the node at `depth`, rather than scan its leaves.

    In high dimensions, the children of a small node far inside a query's bound are inside it too.
    Such a node's children are tested only if its power sum is at least a quarter of the bound for
    more than a quarter of the active queries.
    """
    if leaf_count == 1 or leaf_count > _MAX_LINEAR_SCAN_LEAVES or not len(tree.quantized):
        return leaf_count > 1
    bounds = load_vector(buffers.bounds, 0)
    box_sums = load_vector(buffers.node_stack_sums, depth * LANE_COUNT)
    near_bound_mask = mask_less_equal(bounds, box_sums * splat_vector(4))
    return bool(4 * count_bits(near_bound_mask & active_mask) > count_bits(active_mask))


@compile_inline
def _write_stack_entry(
    buffers: CandidateBuffers,
    depth: int,
    node: int,
    start_leaf: int,
    end_leaf: int,
    box_sums: Lanes,
) -> None:
    buffers.node_stack[depth, 0] = node
    buffers.node_stack[depth, 1] = start_leaf
    buffers.node_stack[depth, 2] = end_leaf
    store_vector(buffers.node_stack_sums, depth * LANE_COUNT, box_sums)


@compile_inline
def _get_scanned_mask(buffers: CandidateBuffers, leaf: int) -> int:
    """Return a bit mask of the queries that scanned `leaf` before the traversal."""
    leaves = splat_vector(leaf)
    first_leaves = load_vector(buffers.initial_leaf_ranges, 0)
    last_leaves = load_vector(buffers.initial_leaf_ranges, LANE_COUNT)
    return int(mask_less_equal(first_leaves, leaves) & mask_less_equal(leaves, last_leaves))


@compile_inline
def _scan_leaf(
    tree: Tree, leaf: int, query_mask: int, params: SearchParameters, buffers: CandidateBuffers
) -> bool:
    """For each query in the bit mask `query_mask`, add the points of `leaf` within its bound.

    Queries are processed in pairs. Return False if a query's buffer is full.
    """
    while query_mask:
        first_lane = find_lowest_bit(query_mask)
        query_mask = clear_lowest_bit(query_mask)
        second_lane = find_lowest_bit(query_mask) if query_mask else first_lane
        query_mask = clear_lowest_bit(query_mask)
        compute_leaf_sums(
            params.filter_norm, tree, leaf, np.uint64(first_lane), np.uint64(second_lane), buffers
        )
        for scratch_row in range(1 + (second_lane != first_lane)):
            lane = second_lane if scratch_row else first_lane
            power_sums = load_vector(buffers.scratch, scratch_row * LANE_COUNT)
            point_mask = mask_less_equal(power_sums, splat_vector(buffers.bounds[np.uint64(lane)]))
            if point_mask and not add_candidates(
                leaf, scratch_row, point_mask, lane, params, buffers
            ):
                return False
    return True
