"""The filter's innermost loops. They fill both rows of `buffers.scratch`, one strip at a time.

Each loop computes two independent sums, which hides the latency of the additions.
"""

import numpy as np

from knn_core.search.engine.candidate_buffers import CandidateBuffers
from knn_core.search.engine.distance import (
    MAX_FILTER_VALUE,
    accumulate_difference,
    specialize_by_norm,
)
from knn_core.search.engine.jit import compile_inline
from knn_core.search.engine.lanes import (
    LANE_COUNT,
    STRIP_WIDTH,
    Lanes,
    accumulate_cross_terms,
    count_bits,
    count_differing_bits,
    load_strip,
    splat_strip,
    store_vector,
    subtract_cross_terms,
)
from knn_core.search.engine.tree import Tree

_ALL_BITS_MASK = -1
_STRIP_MASK = 2**STRIP_WIDTH - 1 if STRIP_WIDTH < LANE_COUNT else _ALL_BITS_MASK


@specialize_by_norm
def compute_box_sums(
    norm: float,
    tree: Tree,
    left_child: int,
    right_child: int,
    query_mask: int,
    buffers: CandidateBuffers,
) -> None:
    """Compute the power sums from the queries to the boxes of `left_child` and `right_child`.

    A strip that contains no query of the bit mask `query_mask` is set to NaN.
    """
    left_box, right_box = tree.boxes[np.uint64(left_child)], tree.boxes[np.uint64(right_child)]
    for start in range(0, LANE_COUNT, STRIP_WIDTH):
        left_sums = right_sums = splat_strip(np.nan)
        if (query_mask >> start) & _STRIP_MASK:
            left_counts = _count_box_mismatches(tree, left_child, start, buffers)
            left_sums = _to_power_sums(tree, left_counts, norm)
            right_counts = _count_box_mismatches(tree, right_child, start, buffers)
            right_sums = _to_power_sums(tree, right_counts, norm)
            for column in range(np.uint64(len(buffers.queries))):
                values = load_strip(buffers.queries, np.int64(column) * LANE_COUNT + start)
                differences = _subtract_from_box(values, left_box[column, 0], left_box[column, 1])
                left_sums = accumulate_difference(left_sums, differences, norm)
                differences = _subtract_from_box(values, right_box[column, 0], right_box[column, 1])
                right_sums = accumulate_difference(right_sums, differences, norm)
        store_vector(buffers.scratch, start, left_sums)
        store_vector(buffers.scratch, LANE_COUNT + start, right_sums)


@compile_inline
def _subtract_from_box(values: Lanes, low: float, high: float) -> Lanes:
    """Return the signed distance from each value to the interval [low, high]."""
    return min(max(values, splat_strip(low)), splat_strip(high)) - values


@compile_inline
def _count_box_mismatches(tree: Tree, node: int, start: int, buffers: CandidateBuffers) -> Lanes:
    """Count, per query, the binary columns in which it differs from every point of `node`."""
    mismatch_counts = splat_strip(0)
    box = tree.binary_boxes[np.uint64(node)]
    for word in range(np.uint64(len(buffers.binary_words))):
        query_words = load_strip(buffers.binary_words, np.int64(word) * LANE_COUNT + start)
        constant_bits = ~(box[word, 0] ^ box[word, 1])
        mismatch_counts = mismatch_counts + count_differing_bits(
            query_words, box[word, 0], constant_bits
        )
    return mismatch_counts


@compile_inline
def _to_power_sums(tree: Tree, mismatch_counts: Lanes, norm: float) -> Lanes:
    """Convert counts of differing binary columns to power sums."""
    unit_sum = accumulate_difference(0.0, tree.binary_difference, norm)
    unit_sums = splat_strip(min(unit_sum, MAX_FILTER_VALUE))
    power_sums = mismatch_counts * unit_sums
    return min(power_sums, unit_sums) if norm == np.inf else power_sums


@specialize_by_norm
def compute_leaf_sums(
    norm: float, tree: Tree, leaf: int, first_lane: int, second_lane: int, buffers: CandidateBuffers
) -> None:
    """Compute the power sums from the queries in two lanes to the points of `leaf`."""
    numeric_count = len(buffers.queries)
    is_quantized = (norm == 1 or norm == 2) and len(tree.quantized) > 0
    for start in range(0, LANE_COUNT, STRIP_WIDTH):
        first_sums = second_sums = splat_strip(0)
        if is_quantized:
            first_sums, second_sums = _compute_quantized_sums(
                norm, tree, leaf, start, first_lane, second_lane, buffers
            )
        if len(buffers.binary_words):
            first_counts = _count_leaf_mismatches(tree, leaf, start, first_lane, buffers)
            first_sums = first_sums + _to_power_sums(tree, first_counts, norm)
            second_counts = _count_leaf_mismatches(tree, leaf, start, second_lane, buffers)
            second_sums = second_sums + _to_power_sums(tree, second_counts, norm)
        for column in range(np.uint64(0 if is_quantized else numeric_count)):
            offset = (leaf * numeric_count + np.int64(column)) * LANE_COUNT + start
            values = load_strip(tree.leaves, offset)
            differences = values - splat_strip(buffers.queries[column, first_lane])
            first_sums = accumulate_difference(first_sums, differences, norm)
            differences = values - splat_strip(buffers.queries[column, second_lane])
            second_sums = accumulate_difference(second_sums, differences, norm)
        store_vector(buffers.scratch, start, first_sums)
        store_vector(buffers.scratch, LANE_COUNT + start, second_sums)


@compile_inline
def _count_leaf_mismatches(
    tree: Tree, leaf: int, start: int, lane: int, buffers: CandidateBuffers
) -> Lanes:
    """Count, per point of `leaf`, the binary columns in which it differs from query `lane`."""
    word_count = len(buffers.binary_words)
    common_count = 0  # Used if all points of the leaf have the same bits.
    mismatch_counts = splat_strip(0)
    for word in range(np.uint64(word_count)):
        query_word = buffers.binary_words[word, lane]
        if tree.has_mixed_bits[np.uint64(leaf)]:
            offset = (leaf * word_count + np.int64(word)) * LANE_COUNT + start
            point_words = load_strip(tree.binary_words, offset)
            mismatch_counts = mismatch_counts + count_differing_bits(
                point_words, query_word, _ALL_BITS_MASK
            )
        else:
            common_count += count_bits(tree.binary_words[np.uint64(leaf), word, 0] ^ query_word)
    return mismatch_counts + splat_strip(common_count)


@compile_inline
def _compute_quantized_sums(
    norm: float,
    tree: Tree,
    leaf: int,
    start: int,
    first_lane: int,
    second_lane: int,
    buffers: CandidateBuffers,
) -> tuple[Lanes, Lanes]:
    """Return two queries' power sums over the numeric columns, computed from the 16-bit copy."""
    row_count = len(buffers.quantized_by_pair)
    query_words = buffers.quantized_by_lane
    is_l2 = norm == 2
    first_terms = second_terms = splat_strip(0)
    for pair in range(np.uint64(row_count - 2)):
        words = load_strip(tree.quantized, (leaf * row_count + np.int64(pair)) * LANE_COUNT + start)
        first_word = query_words[first_lane, pair]
        first_terms = accumulate_cross_terms(first_terms, words, first_word, is_l2)
        second_word = query_words[second_lane, pair]
        second_terms = accumulate_cross_terms(second_terms, words, second_word, is_l2)

    # The last two rows hold the sums (for p = 1) and the sums of squares (for p = 2).
    sum_row = np.uint64(row_count - 2 + is_l2)
    sum_offset = (leaf * row_count + np.int64(sum_row)) * LANE_COUNT + start
    point_sums = load_strip(tree.quantized, sum_offset)
    unit_sums = splat_strip(accumulate_difference(0.0, tree.quantization_step, norm))
    first_column = load_strip(tree.leaves, leaf * len(buffers.queries) * LANE_COUNT + start)
    nan_padding = first_column * splat_strip(0)  # NaN in the unused lanes of the leaf, otherwise 0.
    first_sums = subtract_cross_terms(point_sums, query_words[first_lane, sum_row], first_terms)
    second_sums = subtract_cross_terms(point_sums, query_words[second_lane, sum_row], second_terms)
    return first_sums * unit_sums + nan_padding, second_sums * unit_sums + nan_padding
