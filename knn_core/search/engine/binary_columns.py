"""Bit packing of binary (0/1) columns, such as one-hot categories, 32 to a word.

Two rows differ by 0 or 1 in a binary column, so for any finite p these columns add their Hamming
distance to the power sum.
"""

import numpy as np

from knn_core.runtime.arrays import BitWords, Floats, Ints, Mask
from knn_core.search.engine.jit import compile_inline, compile_kernel

BITS_PER_WORD = 32
_MIN_BINARY_COLUMNS = 3  # Comparing one word costs about as much as two numeric columns.
_PRECHECK_ROW_COUNT = 100


def partition_columns(rows: Floats) -> tuple[Ints, int]:
    """Return the column indices, binary ones last, and the number of numeric ones (at least 1)."""
    is_binary = np.ones(rows.shape[1], bool)
    _clear_non_binary_columns(rows[:_PRECHECK_ROW_COUNT], is_binary)
    if is_binary.sum() >= _MIN_BINARY_COLUMNS:
        _clear_non_binary_columns(rows, is_binary)
    binary_count = int(is_binary.sum()) if is_binary.sum() >= _MIN_BINARY_COLUMNS else 0
    return np.argsort(is_binary, kind="stable"), max(1, len(is_binary) - binary_count)


@compile_kernel
def _clear_non_binary_columns(rows: Floats, is_binary: Mask) -> None:
    for row in range(len(rows)):
        for column in range(np.uint64(rows.shape[1])):
            is_binary[column] &= (rows[row, column] == 0) | (rows[row, column] == 1)


@compile_kernel
def pack_rows(rows: Floats, columns: Ints, numeric_count: int, words: BitWords) -> None:
    """Fill `words` (row x word) with the binary columns, `columns[numeric_count:]`."""
    for row in range(len(rows)):
        for word_index in range(words.shape[1]):
            words[row, word_index] = pack_word(rows, row, columns, numeric_count, word_index)[0]


@compile_inline
def pack_word(
    rows: Floats, row: int, columns: Ints, numeric_count: int, word_index: int
) -> tuple[np.uint32, float]:
    """Return one word of a row's binary columns, and the L1 error of rounding them to 0 or 1.

    The error is nonzero only for a query, which can have any value in these columns.
    """
    start = numeric_count + word_index * BITS_PER_WORD
    word = 0
    deviation = 0.0
    for bit in range(min(BITS_PER_WORD, len(columns) - start)):
        value = rows[np.uint64(row), np.uint64(columns[np.uint64(start + bit)])]
        word |= (value > 0.5) << bit
        deviation += abs(value - (value > 0.5))
    return np.uint32(word), deviation
