"""Buffers of candidate neighbors for a batch of up to 64 queries, one query per lane."""

from typing import NamedTuple

import numpy as np

from knn_core.runtime.arrays import BitWords, Float32s, Floats, Ints
from knn_core.search.engine.distance import compute_filter_bound
from knn_core.search.engine.groups import MAX_GROUP_DEPTH
from knn_core.search.engine.jit import compile_inline
from knn_core.search.engine.lanes import (
    LANE_COUNT,
    clear_lowest_bit,
    count_bits,
    find_lowest_bit,
    load_vector,
    mask_less_equal,
    splat_vector,
    store_vector,
)
from knn_core.search.engine.tree import Tree, allocate_aligned

_STACK_CAPACITY = MAX_GROUP_DEPTH + 48  # Exceeds the depth of any tree.
_ALL_LANES_MASK = -1
_INFINITY_BITS = 0x7F800000  # The bit pattern of float32 infinity.
# Bisection steps, in float32 units in the last place.
_INITIAL_BISECTION_STEP = 1 << 22
_BISECTION_TOLERANCE = 1 << 10


class SearchParameters(NamedTuple):
    k: int
    p: float
    filter_norm: float  # The result of `select_filter_norm(p)`.
    distortion_factor: float  # The result of `compute_distortion_factor`.
    sort_ties: bool  # Order ties by point index, so that no sum depends on the traversal order.


class CandidateBuffers(NamedTuple):
    """Working memory for one batch. An array whose shape is not stated has one entry per lane."""

    power_sums: Float32s  # lane x capacity: each candidate's power sum in the filter norm
    points: Ints  # lane x capacity: each candidate's point index
    sizes: Ints  # The number of candidates.
    prune_thresholds: Ints  # The candidate count that triggers the next `prune_candidates`.
    bounds: Float32s  # A point with a larger power sum cannot be a neighbor.
    rounding_errors: Floats  # The maximum absolute error of a filter distance.
    # 2 x lane: the first and the last leaf (inclusive) that are scanned before the traversal
    initial_leaf_ranges: Float32s
    queries: Float32s  # numeric column x lane
    quantized_by_pair: BitWords  # pair x lane: the quantized queries
    quantized_by_lane: BitWords  # lane x pair: transposed, so a query's words share cache lines
    binary_words: BitWords  # word x lane: the queries' binary columns
    binary_deviations: Floats  # The L1 error of rounding a query's binary columns to 0 or 1.
    node_stack: Ints  # depth x (node, start leaf, end leaf)
    node_stack_sums: Float32s  # depth x lane: the power sum from each query to the node's box
    scratch: Float32s  # 2 x lane: the output of `compute_box_sums` and `compute_leaf_sums`
    index_scratch: Ints  # One entry per candidate of a single query.


def allocate_candidate_buffers(tree: Tree, batch_size: int, capacity: int) -> CandidateBuffers:
    """Allocate buffers for `batch_size` queries with up to `capacity` candidates per query."""
    return CandidateBuffers(
        power_sums=allocate_aligned((batch_size, capacity)),
        points=np.empty((batch_size, capacity), np.int32),
        sizes=np.empty(LANE_COUNT, np.int64),
        prune_thresholds=np.empty(LANE_COUNT, np.int64),
        bounds=allocate_aligned((LANE_COUNT,)),
        rounding_errors=np.empty(LANE_COUNT),
        initial_leaf_ranges=allocate_aligned((2, LANE_COUNT)),
        queries=allocate_aligned(tree.leaves.shape[1:]),
        quantized_by_pair=np.empty(tree.quantized.shape[1:], np.uint32),
        quantized_by_lane=np.empty((LANE_COUNT, tree.quantized.shape[1]), np.uint32),
        binary_words=allocate_aligned(tree.binary_words.shape[1:]).view(np.uint32),
        binary_deviations=np.empty(LANE_COUNT),
        node_stack=np.empty((_STACK_CAPACITY, 3), np.int64),
        node_stack_sums=allocate_aligned((_STACK_CAPACITY, LANE_COUNT)),
        scratch=allocate_aligned((2, LANE_COUNT)),
        index_scratch=np.empty(capacity, np.int32),
    )


@compile_inline
def add_candidates(
    leaf: int,
    scratch_row: int,
    point_mask: int,
    lane: int,
    params: SearchParameters,
    buffers: CandidateBuffers,
) -> bool:
    """Append the points of `leaf` in the bit mask `point_mask` to the candidates of `lane`.

    Their power sums are in `buffers.scratch[scratch_row]`. Return False if the remaining capacity
    is too small to continue.
    """
    lane_index = np.uint64(lane)
    capacity = buffers.power_sums.shape[1]
    candidate_count = buffers.sizes[lane_index]
    if point_mask == _ALL_LANES_MASK:  # Fast path for a query's first leaf, which has no bound yet.
        leaf_sums = load_vector(buffers.scratch, scratch_row * LANE_COUNT)
        store_vector(buffers.power_sums, lane * capacity + candidate_count, leaf_sums)
        for position in range(LANE_COUNT):
            buffers.points[lane_index, np.uint64(candidate_count + position)] = (
                leaf * LANE_COUNT + position
            )
        candidate_count += LANE_COUNT
        point_mask = 0
    while point_mask:
        position = find_lowest_bit(point_mask)
        point_mask = clear_lowest_bit(point_mask)
        power_sum = buffers.scratch[np.uint64(scratch_row), np.uint64(position)]
        buffers.power_sums[lane_index, np.uint64(candidate_count)] = power_sum
        buffers.points[lane_index, np.uint64(candidate_count)] = leaf * LANE_COUNT + position
        candidate_count += 1
    buffers.sizes[lane_index] = candidate_count
    if candidate_count >= buffers.prune_thresholds[lane_index]:
        prune_candidates(lane, params, buffers)
    return bool(buffers.sizes[lane_index] + 2 * LANE_COUNT <= capacity)


@compile_inline
def prune_candidates(lane: int, params: SearchParameters, buffers: CandidateBuffers) -> None:
    """Tighten the bound of `lane` from its k-th power sum, and remove the candidates above it."""
    lane_index = np.uint64(lane)
    if buffers.sizes[lane_index] < params.k:
        return
    kth_sum = _estimate_kth_sum(buffers, lane, params.k)
    kth_bound = compute_filter_bound(
        kth_sum, params.filter_norm, params.distortion_factor, buffers.rounding_errors[lane_index]
    )
    bound = min(buffers.bounds[lane_index], np.float32(kth_bound))
    power_sums, points = buffers.power_sums[lane_index], buffers.points[lane_index]
    write_index = np.uint64(0)
    for start in range(0, buffers.sizes[lane_index], LANE_COUNT):
        retain_mask = mask_less_equal(load_vector(power_sums, start), splat_vector(bound))
        remaining_count = buffers.sizes[lane_index] - start
        if remaining_count < LANE_COUNT:
            retain_mask &= (1 << remaining_count) - 1
        while retain_mask:
            position = np.uint64(start + find_lowest_bit(retain_mask))
            power_sums[write_index], points[write_index] = power_sums[position], points[position]
            retain_mask = clear_lowest_bit(retain_mask)
            write_index += np.uint64(1)
    retained_count = np.int64(write_index)
    buffers.bounds[lane_index] = bound
    buffers.sizes[lane_index] = retained_count
    buffers.prune_thresholds[lane_index] = retained_count + retained_count // 2 + 4


@compile_inline
def _estimate_kth_sum(buffers: CandidateBuffers, lane: int, k: int) -> float:
    """Return an upper bound on the k-th smallest power sum of `lane`, within about k / 8 ranks.

    Vectorized counting makes bisection faster than a heap. It bisects the bit patterns, which are
    ordered like the non-negative floats, with steps that double from an initial estimate.
    """
    bound = buffers.bounds[np.uint64(lane)]
    initial_estimate = bound if bound < np.inf else buffers.power_sums[np.uint64(lane), 0]
    low, high = -1, _INFINITY_BITS
    step = _INITIAL_BISECTION_STEP
    probe = max(0, int(np.float32(initial_estimate).view(np.int32)) - step)
    while high - low > _BISECTION_TOLERANCE:
        candidate_count = _count_sums_up_to(buffers, lane, np.int32(probe).view(np.float32))
        low, high = (probe, high) if candidate_count < k else (low, probe)
        if 0 <= candidate_count - k <= k >> 3:
            break
        step = min(2 * step, (high - low) >> 1)
        probe = low + step if candidate_count < k else high - step
    return np.float64(np.int32(high).view(np.float32))


@compile_inline
def _count_sums_up_to(buffers: CandidateBuffers, lane: int, max_sum: np.float32) -> int:
    """Return the number of candidates of `lane` whose power sum is at most `max_sum`."""
    start = lane * buffers.power_sums.shape[1]
    candidate_count = buffers.sizes[np.uint64(lane)]
    max_sums = splat_vector(max_sum)
    sum_count = offset = 0
    while offset + LANE_COUNT <= candidate_count:
        power_sums = load_vector(buffers.power_sums, start + offset)
        sum_count += count_bits(mask_less_equal(power_sums, max_sums))
        offset += LANE_COUNT
    tail_sums = load_vector(buffers.power_sums, start + offset)
    tail_mask = (1 << (candidate_count - offset)) - 1
    return sum_count + int(count_bits(mask_less_equal(tail_sums, max_sums) & tail_mask))
