"""Sums over the points within Chebyshev distance 1 of a query, without enumerating the points.

At p = ∞, a different level of a one-hot category gives a distance of at least 1, so the points
whose numeric columns are all within 1 of the query's form one large tie.
"""

from typing import NamedTuple

import numpy as np

from knn_core.runtime.arrays import Float32s, Floats, Ints
from knn_core.search.engine.distance import (
    TIE_TOLERANCE,
    accumulate_difference,
    compute_rounding_error,
)
from knn_core.search.engine.distinct import find_distinct_rows
from knn_core.search.engine.jit import compile_inline, compile_kernel
from knn_core.search.engine.lanes import (
    LANE_COUNT,
    load_vector,
    mask_less_equal,
    splat_vector,
    store_vector,
)
from knn_core.search.engine.tree import Tree, allocate_aligned, scale_coordinate
from knn_core.search.engine.tree_builder import build_tree

_STACK_CAPACITY = 48  # Exceeds the depth of any tree without group splits.


class RangeSumTree(NamedTuple):
    """A tree whose points have additive statistics, such as their row counts."""

    tree: Tree
    point_values: Floats  # statistic x point, zero-padded to full leaves
    prefix_sums: Floats  # statistic x leaf: the sum over all preceding leaves


def build_range_sum_tree(rows: Floats, statistics: Floats) -> RangeSumTree:
    """Build a tree over the distinct `rows`. `statistics` has the shape statistic x row."""
    first_rows, distinct_ids = find_distinct_rows(rows)
    tree = build_tree(rows, first_rows, pack_binary=False)
    statistic_count = len(statistics)
    point_values = np.zeros((statistic_count, len(tree.leaves) * LANE_COUNT))
    for values, row_values in zip(point_values, statistics, strict=True):
        values[: len(first_rows)] = np.bincount(distinct_ids, row_values)[distinct_ids[tree.order]]
    leaf_sums = point_values.reshape(statistic_count, -1, LANE_COUNT).sum(axis=2)
    prefix_sums = np.hstack([np.zeros((statistic_count, 1)), leaf_sums.cumsum(axis=1)])
    return RangeSumTree(tree, point_values, prefix_sums)


def compute_range_sums(sum_tree: RangeSumTree, queries: Floats) -> Floats:
    """Return the sums (query x statistic) over the points within Chebyshev distance 1."""
    statistic_count = len(sum_tree.point_values)
    stack = np.empty((_STACK_CAPACITY, 3), np.int64)
    scaled_query = np.empty(queries.shape[1])
    lane_distances = allocate_aligned((LANE_COUNT,))
    lane_sums = np.empty((statistic_count, LANE_COUNT))
    sums = np.empty((len(queries), statistic_count))
    _fill_range_sums(sum_tree, queries, stack, scaled_query, lane_distances, lane_sums, sums)
    return sums


@compile_kernel
def _fill_range_sums(
    sum_tree: RangeSumTree,
    queries: Floats,
    stack: Ints,
    scaled_query: Floats,
    lane_distances: Float32s,
    lane_sums: Floats,
    sums: Floats,
) -> None:
    """Fill `sums`. The arrays from `stack` to `lane_sums` are scratch memory."""
    tree, prefix_sums = sum_tree.tree, sum_tree.prefix_sums
    for query in range(len(queries)):
        l1_norm = 2 * tree.scale
        for column in range(len(scaled_query)):
            value = queries[query, column]
            scaled_query[column] = scale_coordinate(value, tree.center[column], tree.scale)
            l1_norm += abs(scaled_query[column])
        # A float32 distance between these two radii must be recomputed in float64.
        inner_radius = tree.scale - 2 * compute_rounding_error(l1_norm)
        outer_radius = tree.scale + 2 * compute_rounding_error(l1_norm)
        lane_sums[:] = 0.0
        stack[0, 0], stack[0, 1], stack[0, 2] = 0, 0, len(tree.leaves)
        depth = 1
        while depth:
            depth -= 1
            node, start_leaf, end_leaf = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            box = tree.boxes[np.uint64(node)]
            min_distance, max_distance = _compute_box_distances(box, scaled_query)
            if max_distance <= inner_radius:
                for statistic in range(len(lane_sums)):
                    node_sum = prefix_sums[statistic, end_leaf] - prefix_sums[statistic, start_leaf]
                    lane_sums[statistic, 0] += node_sum
            elif min_distance <= outer_radius and end_leaf - start_leaf > 1:
                split_leaf = tree.split_leaves[node]
                stack[depth, 0] = node + 1  # The left child has the same `start_leaf`.
                stack[depth, 2] = split_leaf
                right_entry = stack[depth + 1]
                right_entry[0] = node + 2 * (split_leaf - start_leaf)
                right_entry[1] = split_leaf
                right_entry[2] = end_leaf
                depth += 2
            elif min_distance <= outer_radius:
                _accumulate_leaf(
                    sum_tree,
                    start_leaf,
                    queries[query],
                    scaled_query,
                    inner_radius,
                    outer_radius,
                    lane_distances,
                    lane_sums,
                )
        for statistic in range(len(lane_sums)):
            sums[query, statistic] = lane_sums[statistic].sum()


@compile_inline
def _compute_box_distances(box: Float32s, scaled_query: Floats) -> tuple[float, float]:
    """Return the minimum and the maximum Chebyshev distance from `scaled_query` to `box`."""
    min_distance = max_distance = 0.0
    for column in range(np.uint64(len(scaled_query))):
        distance_below = box[column, 0] - scaled_query[column]
        distance_above = scaled_query[column] - box[column, 1]
        min_distance = max(min_distance, distance_below, distance_above)
        max_distance = max(max_distance, -distance_below, -distance_above)
    return min_distance, max_distance


@compile_inline
def _accumulate_leaf(
    sum_tree: RangeSumTree,
    leaf: int,
    query: Floats,
    scaled_query: Floats,
    inner_radius: float,
    outer_radius: float,
    lane_distances: Float32s,
    lane_sums: Floats,
) -> None:
    """Add the statistics of the points of `leaf` within distance 1 of `query` to `lane_sums`."""
    tree = sum_tree.tree
    column_count = len(scaled_query)
    first_point = np.uint64(leaf * LANE_COUNT)
    distances = splat_vector(0)
    for column in range(column_count):
        values = load_vector(tree.leaves, (leaf * column_count + column) * LANE_COUNT)
        differences = values - splat_vector(scaled_query[column])
        distances = accumulate_difference(distances, differences, np.inf)
    store_vector(lane_distances, 0, distances)

    inner_limit = np.float32(max(inner_radius, -1.0))
    outer_mask = mask_less_equal(distances, splat_vector(outer_radius))
    inner_mask = mask_less_equal(distances, splat_vector(inner_limit))
    if outer_mask != inner_mask:
        for lane in range(np.uint64(LANE_COUNT)):
            if inner_limit < lane_distances[lane] <= np.float32(outer_radius):
                row = tree.rows[np.uint64(tree.order[first_point + lane])]
                exact_distance = 0.0
                for column in range(column_count):
                    exact_distance = max(exact_distance, abs(row[column] - query[column]))
                lane_distances[lane] = -np.inf if exact_distance <= 1 + TIE_TOLERANCE else np.inf
    for statistic in range(np.uint64(len(lane_sums))):
        for lane in range(np.uint64(LANE_COUNT)):
            value = sum_tree.point_values[statistic, first_point + lane]
            lane_sums[statistic, lane] += value * (lane_distances[lane] <= inner_limit)
