"""Sorting and truncation of one query's neighbor list, [start, end) of `points` and `distances`."""

import numpy as np

from knn_core.runtime.arrays import Floats, Ints
from knn_core.search.engine.candidate_buffers import CandidateBuffers
from knn_core.search.engine.distance import TIE_TOLERANCE
from knn_core.search.engine.jit import compile_inline
from knn_core.search.engine.lanes import (
    STRIP_WIDTH,
    count_greater,
    load_strip,
    splat_strip,
    store_vector,
)


@compile_inline
def copy_presorted_candidates(
    buffers: CandidateBuffers, lane: int, k: int, points: Ints, rank_counts: Floats, start: int
) -> None:
    """Copy the candidates of `lane` to `points[start:]`, ordered by their float32 power sums.

    This branchless rank sort makes the exact insertion sort nearly linear. `rank_counts` is scratch
    memory with the same shape as `points`.
    """
    lane_index = np.uint64(lane)
    candidate_count = buffers.sizes[lane]
    if candidate_count > 4 * k:  # Most of the candidates are tied, so presorting saves no time.
        for position in range(candidate_count):
            points[np.uint64(start + position)] = buffers.points[lane_index, np.uint64(position)]
        return
    for offset in range(0, candidate_count, STRIP_WIDTH):
        power_sums = load_strip(buffers.power_sums, lane * buffers.power_sums.shape[1] + offset)
        ranks = splat_strip(0)
        for candidate in range(np.uint64(candidate_count)):
            candidate_sum = splat_strip(buffers.power_sums[lane_index, candidate])
            ranks = count_greater(ranks, power_sums, candidate_sum)
        store_vector(buffers.index_scratch, offset, ranks)
    for position in range(np.uint64(start), np.uint64(start + candidate_count)):
        rank_counts[position] = 0
    for position in range(np.uint64(candidate_count)):
        rank = np.uint64(start + buffers.index_scratch[position])
        points[rank + np.uint64(int(rank_counts[rank]))] = buffers.points[lane_index, position]
        rank_counts[rank] += 1


@compile_inline
def sort_nearest_points(points: Ints, distances: Floats, start: int, end: int, k: int) -> None:
    """Insertion-sort the `k` nearest points to the front. The others remain unsorted."""
    one = np.uint64(1)
    first_index, kth_index = np.uint64(start), np.uint64(start + k - 1)
    for source_index in range(first_index + one, np.uint64(end)):
        position = np.uint64(source_index)
        distance, point = distances[source_index], points[source_index]
        if position > kth_index:
            if distance >= distances[kth_index]:
                continue
            distances[position], points[position] = distances[kth_index], points[kth_index]
            position = kth_index
        while position > first_index and distances[position - one] > distance:
            previous_index = position - one
            distances[position], points[position] = (
                distances[previous_index],
                points[previous_index],
            )
            position = previous_index
        distances[position], points[position] = distance, point


@compile_inline
def truncate_after_ties(
    points: Ints, distances: Floats, row_counts: Floats, start: int, end: int, k: int
) -> int:
    """Retain the points up to the k-th training row and those tied with it; return the new end."""
    if start == end:
        return end
    new_end = start
    row_count = 0.0
    while row_count < k and new_end < end:  # With a distance limit, there can be fewer than k rows.
        row_count += row_counts[np.uint64(points[np.uint64(new_end)])]
        new_end += 1
    max_distance = distances[new_end - 1] * (1 + TIE_TOLERANCE)
    for position in range(np.uint64(new_end), np.uint64(end)):
        distance = distances[position]
        distances[np.uint64(new_end)], points[np.uint64(new_end)] = distance, points[position]
        new_end += distance <= max_distance
    return new_end


@compile_inline
def sort_tied_points(points: Ints, distances: Floats, start: int, end: int) -> None:
    """Shellsort each run of tied distances by (distance, point index).

    The distance is part of the key because the last run can contain unsorted near-ties.
    """
    while start < end:
        run_end = start + 1
        max_distance = distances[np.uint64(start)] * (1 + 2 * TIE_TOLERANCE)
        while run_end < end and distances[np.uint64(run_end)] <= max_distance:
            run_end += 1
        stride = run_end - start
        while stride > 1:
            stride = (stride * 3 // 8) | 1
            for source_index in range(start + stride, run_end):
                position = source_index
                key = (distances[np.uint64(source_index)], points[np.uint64(source_index)])
                while position - stride >= start:
                    previous_index = np.uint64(position - stride)
                    previous_key = (distances[previous_index], points[previous_index])
                    if previous_key < key:
                        break
                    distances[np.uint64(position)], points[np.uint64(position)] = previous_key
                    position -= stride
                distances[np.uint64(position)], points[np.uint64(position)] = key
        start = run_end
