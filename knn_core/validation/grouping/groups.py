"""Row hashes, group ids, and a row order that is independent of the file's order."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array

from knn_core.runtime.arrays import Ints

type Hashes = NDArray[np.uint64]


def hash_cells(column: pd.Series[Any]) -> Hashes:
    """Return a 64-bit hash of each value. Categories hash by code, so yes/no is equal to 1/0."""
    if column.dtype == "category":
        column = column.cat.codes.where(column.notna())
    if column.dtype.kind in "if":
        # Adding 0.0 normalizes -0.0, and infinity replaces every bit pattern of NaN.
        values = np.nan_to_num(column.to_numpy(np.float64) + 0.0, nan=np.inf)
    elif column.dtype.kind == "M":
        values = column.to_numpy()
    else:
        values = column.fillna("").to_numpy(object)
    return hash_array(values)


def hash_unordered_rows(frame: pd.DataFrame) -> Hashes:
    """Return a hash of each row that is independent of the order and names of the columns."""
    row_hashes = np.zeros(len(frame), np.uint64)
    for name in frame:
        cell_hashes = hash_cells(frame[name])
        row_hashes += hash_array(cell_hashes + cell_hashes.sum())
    return row_hashes


def compute_canonical_order(frame: pd.DataFrame, row_hashes: Hashes) -> Ints:
    """Return the row positions sorted by `row_hashes`, with ties broken by all cells and names."""
    order = np.argsort(row_hashes)
    equals_next = row_hashes[order][1:] == row_hashes[order][:-1]
    is_tied = np.append(equals_next, False) | np.append(False, equals_next)
    tied_rows = order[is_tied]
    tie_breakers = np.zeros(len(tied_rows), np.uint64)
    for name in frame:
        name_hash = hash_array(np.array([name], object))
        tie_breakers += hash_array(hash_cells(frame[name].iloc[tied_rows]) + name_hash)
    order[is_tied] = tied_rows[np.lexsort((tie_breakers, row_hashes[tied_rows]))]
    return order


def group_equal_rows(frame: pd.DataFrame) -> Ints:
    """Return group ids shared by the rows that are equal in every column of `frame`."""
    row_hashes = np.zeros(len(frame), np.uint64)
    for name in frame:
        row_hashes = hash_array(row_hashes * np.uint64(3) + hash_cells(frame[name]))
    return pd.factorize(row_hashes)[0].astype(np.int64)


def find_equal_pairs(codes: Ints | Hashes) -> tuple[Ints, Ints]:
    """Pair each position with the next one that has the same code. Negative codes are skipped."""
    order = np.argsort(codes, kind="stable")
    sorted_codes = codes[order]
    is_pair = (sorted_codes[1:] == sorted_codes[:-1]) & (sorted_codes[1:] >= 0)
    return order[:-1][is_pair], order[1:][is_pair]


def group_by_value(column: pd.Series[Any]) -> Ints:
    """Return a group id for each distinct value. Each missing value is its own group."""
    groups = pd.factorize(column)[0]
    return np.where(groups < 0, len(column) + np.arange(len(column)), groups)


def get_group_sizes(groups: Ints) -> Ints:
    """Return the size of each row's group."""
    return np.bincount(groups)[groups]


def merge_groups(first_groups: Ints, second_groups: Ints) -> Ints:
    """Return the transitive closure of two groupings, as consecutive group ids from 0."""
    offset = first_groups.max() + 1
    node_count = int(offset + second_groups.max()) + 1
    return find_connected_components(first_groups, offset + second_groups, node_count)[first_groups]


def find_connected_components(sources: Ints, destinations: Ints, node_count: int) -> Ints:
    """Return the component id of each node in the undirected graph with these edges."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and most tables do not need it.

    edges = (np.ones(len(sources), bool), (sources, destinations))
    adjacency = coo_array(edges, shape=(node_count, node_count))
    return np.asarray(csgraph.connected_components(adjacency, directed=False)[1], np.int64)
