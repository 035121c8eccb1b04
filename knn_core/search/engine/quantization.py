"""A 16-bit copy of high-dimensional points, which halves the instruction count for p = 1 and 2.

The filter uses (a - b) ** 2 = a * a + b * b - 2 * a * b and |a - b| = a + b - 2 * min(a, b).
Integer arithmetic has no cancellation error, so the only error comes from rounding each coordinate
to a multiple of the quantization step.
"""

import numpy as np

from knn_core.runtime.arrays import BitWords, Float32s, Floats
from knn_core.runtime.executor import map_parallel
from knn_core.search.engine.jit import compile_inline, compile_kernel
from knn_core.search.engine.lanes import LANE_COUNT, load_vector, reduce_min_max, splat_vector
from knn_core.search.engine.tree import Tree, allocate_aligned

MIN_QUANTIZED_COLUMNS = 12
# Maximum Euclidean distance from the center, in steps. (2 * 23_000) ** 2 fits in 31 bits.
_MAX_NORM_IN_STEPS = 23_000
_QUERY_NORM_FACTOR = 1.5  # The range covers queries up to this multiple of the largest point norm.
_CELLS_PER_CHUNK = 1 << 22


def quantize_tree(tree: Tree) -> Tree:
    """Return `tree` with a 16-bit copy, or unchanged if the step cannot resolve a leaf's points."""
    leaves = tree.leaves
    numeric_count = leaves.shape[1]
    chunks = np.array_split(leaves, 1 + leaves.size // _CELLS_PER_CHUNK)
    max_norm = max(map_parallel(_find_max_squared_norm, chunks)) ** 0.5
    step = _QUERY_NORM_FACTOR * max_norm / _MAX_NORM_IN_STEPS
    sampled_leaves = leaves[:: 1 + len(leaves) // 16, :, :8].astype(np.float64)
    median_spacing = np.median(np.linalg.norm(np.diff(sampled_leaves, axis=2), axis=1))
    if not (1e-12 < step < 1e12 and 6 * numeric_count * step < median_spacing):
        return tree
    pair_count = -(-numeric_count // 2)
    quantized_words = allocate_aligned((len(leaves), pair_count + 2, LANE_COUNT)).view(np.uint32)
    chunk_pairs = zip(chunks, np.array_split(quantized_words, len(chunks)), strict=True)
    map_parallel(lambda chunk_pair: _quantize_leaves(*chunk_pair, step), chunk_pairs)
    return tree._replace(quantized=quantized_words, quantization_step=step)


def can_quantize_queries(tree: Tree, queries: Floats) -> bool:
    """Return whether `tree` has a 16-bit copy whose range covers all `queries`."""
    numeric_count = tree.leaves.shape[1]
    centered_queries = queries.take(tree.columns[:numeric_count], axis=1)
    centered_queries -= tree.center[:numeric_count]
    max_norm = np.einsum("qc,qc->q", centered_queries, centered_queries).max() ** 0.5
    return bool(0 < max_norm * tree.scale <= _MAX_NORM_IN_STEPS * tree.quantization_step)


@compile_kernel
def _find_max_squared_norm(leaves: Float32s) -> float:
    max_squared_norm = 0.0
    numeric_count = leaves.shape[1]
    for leaf in range(len(leaves)):
        squared_norms = splat_vector(0)
        for column in range(numeric_count):
            values = load_vector(leaves, (leaf * numeric_count + column) * LANE_COUNT)
            squared_norms = squared_norms + values * values
        max_squared_norm = max(max_squared_norm, reduce_min_max(squared_norms)[1])
    return max_squared_norm


@compile_kernel
def _quantize_leaves(leaves: Float32s, quantized_words: BitWords, step: float) -> None:
    for leaf in range(len(leaves)):
        quantize_block(leaves[leaf], quantized_words[leaf], step)


@compile_inline
def quantize_block(values: Float32s, quantized_words: BitWords, step: float) -> None:
    """Round `values` (column x lane) to multiples of `step` in `quantized_words` (pair x lane).

    Each word holds a pair of columns. The last two rows of `quantized_words` receive each lane's
    sum and sum of squares.
    """
    pair_count = np.uint64(len(quantized_words) - 2)
    inverse_step = np.float32(1 / step)
    sums = quantized_words[pair_count]
    square_sums = quantized_words[pair_count + np.uint64(1)]
    for pair in range(np.uint64(len(quantized_words))):
        for lane in range(np.uint64(LANE_COUNT)):
            quantized_words[pair, lane] = 0
    for column in range(len(values)):
        column_values = values[column]
        words = quantized_words[column // 2]
        shift = np.uint32(16 * (column % 2))
        for lane in range(np.uint64(LANE_COUNT)):
            rounded_value = np.rint(column_values[lane] * inverse_step)
            # Only unused lanes are NaN or out of range.
            quantized_value = np.int32(
                rounded_value if abs(rounded_value) <= 2 * _MAX_NORM_IN_STEPS else np.float32(0)
            )
            words[lane] |= (quantized_value & 0xFFFF) << shift
            sums[lane] += quantized_value
            square_sums[lane] += quantized_value * quantized_value
