"""Refinement of candidates to exact neighbors: float64 distances, sorted, including all ties."""

import math

import numpy as np

from knn_core.runtime.arrays import Floats, Ints
from knn_core.search.engine.candidate_buffers import CandidateBuffers, SearchParameters
from knn_core.search.engine.distance import (
    accumulate_difference,
    compute_rescaled_distance,
    compute_root,
    specialize_by_norm,
)
from knn_core.search.engine.filtering import filter_candidates
from knn_core.search.engine.jit import compile_inline, compile_kernel
from knn_core.search.engine.lanes import LANE_COUNT, count_bits
from knn_core.search.engine.sorting import (
    copy_presorted_candidates,
    sort_nearest_points,
    sort_tied_points,
    truncate_after_ties,
)
from knn_core.search.engine.tree import Tree

# A power sum outside this range may have underflowed or overflowed.
_MIN_SAFE_SUM = 1e-250
_MAX_SAFE_SUM = 1e250


@compile_kernel
def find_exact_neighbors(
    tree: Tree,
    counts: Floats,
    queries: Floats,
    distance_limits: Floats,
    params: SearchParameters,
    buffers: CandidateBuffers,
    offsets: Ints,
    points: Ints,
    distances: Floats,
) -> int:
    """Write the neighbor lists of `queries` to `offsets`, `points` and `distances`.

    `counts` is the number of training rows per point. Return the number of completed queries, which
    is less than `len(queries)` if `points` or `buffers` has too little capacity.
    """
    batch_size, capacity = buffers.power_sums.shape
    query_count = len(queries)
    k = params.k
    offsets[0] = batch_start = 0
    while batch_start < query_count and offsets[batch_start] + batch_size * capacity <= len(points):
        batch_stop = min(batch_start + batch_size, query_count)
        batch = queries[batch_start:batch_stop]
        batch_limits = distance_limits[batch_start:batch_stop]
        if not filter_candidates(tree, batch, batch_limits, params, buffers):
            break
        for query in range(batch_start, batch_stop):
            lane = query - batch_start
            start = offsets[query]
            end = start + buffers.sizes[lane]
            copy_presorted_candidates(buffers, lane, k, points, distances, start)
            _compute_exact_distances(
                tree, queries[query], lane, params, buffers, points[start:end], distances[start:end]
            )
            sort_nearest_points(points, distances, start, end, k)
            offsets[query + 1] = truncate_after_ties(points, distances, counts, start, end, k)
            if params.sort_ties:
                sort_tied_points(points, distances, start, offsets[query + 1])
        batch_start = batch_stop
    return batch_start


@compile_inline
def _compute_exact_distances(
    tree: Tree,
    query: Floats,
    lane: int,
    params: SearchParameters,
    buffers: CandidateBuffers,
    points: Ints,
    distances: Floats,
) -> None:
    """Fill `distances` with the float64 distances from `query` to `points`.

    If `query` has a value other than 0 or 1 in a binary column, all columns are treated as numeric.
    """
    has_deviation = buffers.binary_deviations[lane] != 0
    word_count = np.uint64(0 if has_deviation else len(buffers.binary_words))
    columns = tree.columns if has_deviation else tree.columns[: len(buffers.queries)]
    is_numeric_copy = len(tree.numeric_points) > 0 and not has_deviation
    row_indices = buffers.index_scratch
    for position in range(np.uint64(len(points))):
        point = np.uint64(points[position])
        row_indices[position] = points[position] if is_numeric_copy else tree.order[point]
        distances[position] = _compute_hamming_distance(tree, point, word_count, buffers, lane)
    rows = tree.numeric_points if is_numeric_copy else tree.rows
    if params.p == params.filter_norm and _compute_unscaled_distances(
        params.filter_norm, rows, is_numeric_copy, row_indices, query, columns, distances
    ):
        return
    for position in range(np.uint64(len(points))):
        point = np.uint64(points[position])
        row = tree.rows[np.uint64(tree.order[point])]
        hamming_distance = _compute_hamming_distance(tree, point, word_count, buffers, lane)
        distances[position] = compute_rescaled_distance(
            row, query, columns, hamming_distance, params.p
        )


@compile_inline
def _compute_hamming_distance(
    tree: Tree, point: np.uint64, word_count: np.uint64, buffers: CandidateBuffers, lane: int
) -> int:
    """Return the number of binary columns in which `point` differs from the query in `lane`."""
    leaf_size = np.uint64(LANE_COUNT)
    bit_count = 0
    for word in range(word_count):
        point_word = tree.binary_words[point // leaf_size, word, point % leaf_size]
        bit_count += count_bits(point_word ^ buffers.binary_words[word, lane])
    return bit_count


@specialize_by_norm
def _compute_unscaled_distances(
    norm: float,
    rows: Floats,
    is_numeric_copy: bool,
    row_indices: Ints,
    query: Floats,
    columns: Ints,
    distances: Floats,
) -> bool:
    """Compute the distances from `query` to `rows[row_indices]` for a specialized norm.

    On entry, `distances` holds the Hamming distances. If `is_numeric_copy`, `rows` contains only
    `columns`. Return False if a power sum may have overflowed or underflowed.
    """
    point_count = np.uint64(len(distances))
    power_sums = distances  # Computed in place.
    is_safe = True
    for position in range(point_count if norm == math.inf else np.uint64(0)):
        power_sums[position] = min(power_sums[position], 1.0)
    # The inner loop runs over points, so that consecutive additions are independent.
    for offset, column in enumerate(columns):
        row_column = np.uint64(offset if is_numeric_copy else column)
        query_value = query[column]
        for position in range(point_count):
            difference = rows[np.uint64(row_indices[position]), row_column] - query_value
            power_sums[position] = accumulate_difference(power_sums[position], difference, norm)
    for position in range(point_count):
        if not _MIN_SAFE_SUM < power_sums[position] < _MAX_SAFE_SUM:
            # A sum of 0 is common, and is exact if the row equals the query.
            for offset, column in enumerate(columns):
                row_value = rows[row_indices[position], offset if is_numeric_copy else column]
                is_safe &= row_value == query[column]
    for position in range(point_count):
        distances[position] = compute_root(power_sums[position], norm)
    return is_safe
