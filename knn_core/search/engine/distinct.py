"""Deduplication of rows, so that identical rows are searched as one weighted point."""

import numpy as np
from numpy.typing import NDArray

from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.errors import InputError
from knn_core.runtime.executor import map_parallel
from knn_core.search.engine.jit import compile_kernel

_CELLS_PER_CHUNK = 1 << 21
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT = np.uint64(32)
_EXPONENT_MASK = np.uint64(0x7FF << 52)
_EXPONENT_LOWEST_BIT = np.uint64(1 << 52)


def find_distinct_rows(rows: Floats, labels: Ints | None = None) -> tuple[Ints, Ints]:
    """Return the first row of each distinct (row, label), and each row's index in that array.

    Raise `InputError` if `rows` contains NaN or infinity.
    """
    row_count = len(rows)
    row_bits = rows.view(np.uint64)
    row_labels = np.zeros(row_count, np.int64) if labels is None else labels
    hashes = np.empty(row_count, np.int64)
    chunk_row_count = 1 + _CELLS_PER_CHUNK // rows.shape[1]
    chunks = [
        slice(start, start + chunk_row_count) for start in range(0, row_count, chunk_row_count)
    ]
    is_finite_by_chunk = map_parallel(
        lambda chunk: _hash_rows(row_bits[chunk], row_labels[chunk], hashes[chunk]), chunks
    )
    # Kernels do not check array bounds, and a query with NaN would have an empty neighbor list.
    if not all(is_finite_by_chunk):
        raise InputError("A value is too large to compute distances. Mark it as a missing value.")

    hash_table = np.full(1 << (2 * row_count).bit_length(), -1, np.int32)
    first_rows = np.empty(row_count, np.int64)
    distinct_ids = hashes  # Overwritten in place.
    distinct_count = _assign_distinct_ids(
        row_bits, row_labels, hash_table, first_rows, distinct_ids
    )
    return first_rows[:distinct_count], distinct_ids


@compile_kernel
def _hash_rows(row_bits: NDArray[np.uint64], labels: Ints, hashes: Ints) -> bool:
    """Fill `hashes`, and return whether all values are finite.

    Hashing is a separate pass so that the processor can overlap the hash table's memory accesses.
    """
    exponent_carries = np.uint64(0)
    for row in range(len(row_bits)):
        row_hash = np.uint64(labels[row])
        for column in range(np.uint64(row_bits.shape[1])):
            bits = row_bits[row, column]
            product = ((bits ^ (bits >> _HASH_SHIFT)) + (column << _HASH_SHIFT)) * _HASH_MULTIPLIER
            # The columns are combined by addition so that the loop vectorizes.
            row_hash += (product ^ (product >> _HASH_SHIFT)) * _HASH_MULTIPLIER
            # The all-ones exponent of NaN and infinity carries into bit 63.
            exponent_carries |= (bits & _EXPONENT_MASK) + _EXPONENT_LOWEST_BIT
        hashes[row] = np.int64(row_hash ^ (row_hash >> _HASH_SHIFT))
    return not exponent_carries >> np.uint64(63)


@compile_kernel
def _assign_distinct_ids(
    row_bits: NDArray[np.uint64],
    labels: Ints,
    hash_table: NDArray[np.int32],
    first_rows: Ints,
    distinct_ids: Ints,
) -> int:
    """Fill `first_rows` and `distinct_ids`, and return the number of distinct rows.

    On entry, `distinct_ids` holds the row hashes. `hash_table` uses open addressing. Sorting the
    rows instead, as `np.unique` does, would take longer than building the tree.
    """
    column_count = row_bits.shape[1]
    slot_mask = len(hash_table) - 1
    distinct_count = 0
    for row in range(len(row_bits)):
        slot = distinct_ids[row] & slot_mask
        while hash_table[slot] >= 0:
            stored_row = first_rows[hash_table[slot]]
            column = 0
            while column < column_count and row_bits[stored_row, column] == row_bits[row, column]:
                column += 1
            if column == column_count and labels[stored_row] == labels[row]:
                break
            slot = (slot + 1) & slot_mask
        if hash_table[slot] < 0:
            hash_table[slot] = distinct_count
            first_rows[distinct_count] = row
            distinct_count += 1
        distinct_ids[row] = hash_table[slot]
    return distinct_count
