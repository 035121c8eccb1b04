"""Neighbor search for voting, where one entry can aggregate many tied points of one class."""

from collections.abc import Iterator

import numpy as np

from knn_core.runtime.arrays import Floats, Ints, Mask
from knn_core.search.engine.distance import TIE_TOLERANCE
from knn_core.search.engine.index import Index, to_kernel_array
from knn_core.search.engine.matched import MatchedIndex
from knn_core.search.engine.range_sums import compute_range_sums
from knn_core.search.engine.records import Neighbors, PointTargets, Queries

# Minimum numbers of points and queries for tie aggregation.
_MIN_POINT_COUNT = 4_096
_MIN_QUERY_COUNT = 256
_SAMPLE_QUERY_COUNT = 64  # Queries sampled to estimate the size of the ties.

NeighborBlock = tuple[Neighbors, PointTargets]


def find_aggregated_neighbors(
    index: Index, queries: Queries, k: int, p: float, outputs_per_query: int = 1
) -> Iterator[NeighborBlock]:
    """Yield blocks like `Index.find_neighbors`, each with the targets that its `points` index."""
    if isinstance(index, MatchedIndex):
        for group in index.group_queries(queries, k):
            if group.undersized_matches:
                for neighbors in index.search_group(group, k, p, outputs_per_query):
                    yield neighbors, index.point_targets
            else:
                penalized_index, penalized_queries = index.apply_mismatch_penalty(
                    group.queries, group.matched_columns, group.mismatch_penalty
                )
                yield from find_aggregated_neighbors(
                    penalized_index, penalized_queries, k, p, outputs_per_query
                )
        return
    if p == np.inf and _has_large_ties(index, queries, k):
        is_pending = np.ones(len(queries.points), bool)
        yield from _search_with_range_sums(index, queries, k, outputs_per_query, is_pending)
        queries = queries.select_points(is_pending)
    for neighbors in index.find_neighbors(queries, k, p, outputs_per_query):
        yield neighbors, index.point_targets


def _has_large_ties(index: Index, queries: Queries, k: int) -> bool:
    """Estimate from a sample of `queries` whether range sums are faster than enumerating ties."""
    tree = index.tree
    query_count = len(queries.points)
    is_small = len(tree.order) < _MIN_POINT_COUNT or query_count < _MIN_QUERY_COUNT
    if not tree.binary_words.size or is_small:
        return False
    sample_step = query_count // _SAMPLE_QUERY_COUNT
    sample = queries.select_points(np.arange(query_count) % sample_step == 0)
    entry_count = sum(len(block.points) for block in index.find_neighbors(sample, k, np.inf))
    range_sum_cost = 100 + 8 * index.point_targets.class_count  # In list entries per query.
    return entry_count > len(sample.points) * (2 * k + range_sum_cost)


def _search_with_range_sums(
    index: Index, queries: Queries, k: int, outputs_per_query: int, is_pending: Mask
) -> Iterator[NeighborBlock]:
    """Yield the queries whose k-th distance is at most 1, and clear them in `is_pending`."""
    tree = index.tree
    numeric_count = tree.leaves.shape[1]
    binary_values = queries.points[:, tree.columns[numeric_count:]]
    is_binary = ((binary_values == 0) | (binary_values == 1)).all(axis=1)
    # Only a point with the same binary columns as the query can be closer than 1.
    same_bits_tree = tree._replace(binary_difference=np.inf)
    distance_limits = np.ones(len(queries.points))
    start = 0
    for neighbors in index.find_neighbors_within(
        same_bits_tree, queries, distance_limits, k, np.inf, outputs_per_query
    ):
        block = slice(start, start + len(neighbors.offsets) - 1)
        start = block.stop
        numeric_queries = to_kernel_array(queries.points[block][:, tree.columns[:numeric_count]])
        query_indices, distances, targets = _aggregate_ties(index, neighbors, numeric_queries, k)
        row_counts = np.bincount(query_indices, targets.counts, minlength=len(numeric_queries))
        is_complete = is_binary[block] & (row_counts >= k)
        is_pending[block] = ~is_complete

        entries = np.flatnonzero(is_complete[query_indices])
        entries = entries[np.argsort(query_indices[entries], kind="stable")]
        list_starts = np.searchsorted(query_indices[entries], np.flatnonzero(is_complete))
        is_row_complete = is_complete[neighbors.list_indices]
        if is_row_complete.any():
            aggregated_neighbors = Neighbors(
                rows=neighbors.rows[is_row_complete],
                list_indices=(is_complete.cumsum() - 1)[neighbors.list_indices[is_row_complete]],
                offsets=np.append(list_starts, len(entries)),
                points=entries,
                distances=distances[entries],
            )
            yield aggregated_neighbors, targets


def _aggregate_ties(
    index: Index, neighbors: Neighbors, numeric_queries: Floats, k: int
) -> tuple[Ints, Floats, PointTargets]:
    """Return the query index, the distance and the targets of each entry.

    The entries are the points closer than 1, followed, for a query with fewer than `k` such rows,
    by one entry per class for the points at distance 1.
    """
    query_count = len(numeric_queries)
    is_closer = neighbors.distances < 1 - TIE_TOLERANCE
    closer_queries = np.repeat(np.arange(query_count), np.diff(neighbors.offsets))[is_closer]
    closer_targets = index.point_targets.select_points(neighbors.points[is_closer])
    closer_statistics = closer_targets.additive_statistics
    closer_counts = np.bincount(closer_queries, closer_targets.counts, minlength=query_count)
    incomplete_queries = np.flatnonzero(closer_counts < k)

    entry_groups = [
        (closer_queries, neighbors.distances[is_closer], closer_targets.classes, closer_statistics)
    ]
    sum_trees = index.range_sum_trees if len(incomplete_queries) else {}  # Built on first access.
    for label, sum_tree in sum_trees.items():
        tie_statistics = compute_range_sums(sum_tree, numeric_queries[incomplete_queries]).T
        # The range sums include the closer points, which already have entries.
        has_label = closer_targets.classes == label
        for tie_sums, values in zip(tie_statistics, closer_statistics[:, has_label], strict=True):
            closer_sums = np.bincount(closer_queries[has_label], values, minlength=query_count)
            tie_sums -= closer_sums[incomplete_queries]
        has_ties = tie_statistics[0] > 0
        tied_queries = incomplete_queries[has_ties]
        tie_distances = np.ones(len(tied_queries))
        tie_classes = np.full(len(tied_queries), label)
        entry_groups.append((tied_queries, tie_distances, tie_classes, tie_statistics[:, has_ties]))

    query_indices, distances, classes, statistics = map(np.hstack, zip(*entry_groups, strict=True))
    row_counts, value_sums, squared_deviation_sums = to_kernel_array(statistics)
    targets = PointTargets(
        counts=row_counts,
        classes=classes,
        values=value_sums / row_counts,
        class_count=index.point_targets.class_count,
        squared_deviations=squared_deviation_sums / row_counts,
    )
    return query_indices, distances, targets
