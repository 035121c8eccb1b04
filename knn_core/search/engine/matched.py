"""Neighbor search that requires equal levels in the match columns, if at least k rows match.

Rows are ordered first by the match columns in which they equal the query, and then by distance.
The column with the most levels is relaxed first. To enforce a set of columns, a separate tree
multiplies their level codes by a mismatch penalty that exceeds every distance.
"""

from collections.abc import Iterator
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import ArrayLike

from knn_core.runtime.arrays import Floats, Ints, concatenate_ranges
from knn_core.runtime.errors import InputError
from knn_core.search.engine.distance import TIE_TOLERANCE
from knn_core.search.engine.index import Index, to_kernel_array
from knn_core.search.engine.records import Neighbors, Queries

Columns = tuple[int, ...]  # Indices of match columns, in priority order.
_CACHE_SIZE = 12  # Each entry is the index or the row counts for one set of columns.
_PENALTY_MULTIPLIER = 1024.0  # Multiplier of the mismatch penalty for out-of-range queries.


class QueryGroup(NamedTuple):
    """Queries that each match at least k training rows in `matched_columns`."""

    queries: Queries
    mismatch_penalty: float
    matched_columns: Columns = ()
    undersized_matches: tuple[Columns, ...] = ()  # Column sets that 1 to k - 1 rows match.


class MatchedIndex(Index):
    """An index whose last `match` coordinates are categorical levels to match."""

    def __init__(
        self, rows: ArrayLike, targets: ArrayLike, class_count: int, adjust: bool, match: int
    ) -> None:
        super().__init__(rows, targets, class_count, adjust)
        points = self.tree.rows[self.tree.order]
        column_count = points.shape[1]
        if match not in range(1, column_count):
            raise InputError(
                f"match must be an integer from 1 to {column_count - 1}, not {match!r}."
            )
        self._features = points[:, :-match]
        self._feature_minima = self._features.min(axis=0)
        self._feature_maxima = self._features.max(axis=0)
        levels = {column: np.unique(points[:, column]) for column in range(-match, 0)}
        # (column, levels) in priority order: the column with the fewest levels is relaxed last.
        self._column_levels = sorted(levels.items(), key=lambda item: len(item[1]))
        self._level_codes = self._encode_levels(points)
        self._reset_cache()

    def _reset_cache(self) -> None:
        self._cache: LRUCache[Any, Any] = LRUCache(_CACHE_SIZE)
        self._cache_lock = Lock()

    def copy_with_unit_counts(self) -> MatchedIndex:
        index = super().copy_with_unit_counts()
        index._reset_cache()
        return index

    def _encode_levels(self, points: Floats) -> Ints:
        """Return the level codes (point x match column, in priority order), -1 if unseen."""
        codes = np.empty((len(points), len(self._column_levels)), np.int64)
        for column_codes, (column, levels) in zip(codes.T, self._column_levels, strict=True):
            column_codes[:] = np.searchsorted(levels, points[:, column]).clip(max=len(levels) - 1)
            column_codes[levels[column_codes] != points[:, column]] = -1
        return codes

    def _get_features(self, points: Floats) -> Floats:
        """Return `points` without the match columns."""
        return points[:, : self._features.shape[1]]

    def find_neighbors(
        self, queries: Queries, k: int, p: float, outputs_per_query: int = 1
    ) -> Iterator[Neighbors]:
        for group in self.group_queries(queries, k):
            yield from self.search_group(group, k, p, outputs_per_query)

    def group_queries(self, queries: Queries, k: int) -> list[QueryGroup]:
        """Partition `queries` by mismatch penalty and by the columns that `k` rows match."""
        self.require_k_rows(k)
        base_penalty = 6 * sum(self._feature_maxima - self._feature_minima) + 2
        penalty_ratios = (self._compute_min_penalties(queries.points) / base_penalty).clip(1)
        exponents = np.ceil(np.log(penalty_ratios) / np.log(_PENALTY_MULTIPLIER))
        groups = [
            QueryGroup(
                queries=queries.select_points(exponents == exponent),
                mismatch_penalty=base_penalty * _PENALTY_MULTIPLIER**exponent,
            )
            for exponent in np.unique(exponents)
        ]
        for column in range(len(self._column_levels)):
            groups = [
                subgroup for group in groups for subgroup in self._split_group(group, column, k)
            ]
        return groups

    def _compute_min_penalties(self, points: Floats) -> Floats:
        """Return, per point, a penalty above twice its distance to any training row, at any p."""
        features = self._get_features(points)
        differences = np.maximum(features - self._feature_minima, self._feature_maxima - features)
        return np.asarray(3 * differences.sum(axis=1) + 1)

    def _split_group(self, group: QueryGroup, column: int, k: int) -> Iterator[QueryGroup]:
        """Split `group` by the number of rows that also match `column`: k or more, fewer, or 0."""
        columns = (*group.matched_columns, column)
        row_counts = self._count_matching_rows(columns, self._encode_levels(group.queries.points))
        matched_group = group._replace(matched_columns=columns)
        undersized_group = group._replace(undersized_matches=(*group.undersized_matches, columns))
        for query_mask, subgroup in (
            (row_counts >= k, matched_group),
            ((row_counts > 0) & (row_counts < k), undersized_group),
            (row_counts == 0, group),
        ):
            if query_mask.any():
                yield subgroup._replace(queries=group.queries.select_points(query_mask))

    def _count_matching_rows(self, columns: Columns, query_codes: Ints) -> Floats:
        """Return, per query, the number of training rows with the same levels in `columns`."""
        with self._cache_lock:
            if columns not in self._cache:
                point_keys = _to_sort_keys(self._level_codes, columns)
                unique_keys, key_indices = np.unique(point_keys, return_inverse=True)
                self._cache[columns] = (
                    unique_keys,
                    np.bincount(key_indices, self.point_targets.counts),
                )
            unique_keys, row_counts = self._cache[columns]
        query_keys = _to_sort_keys(query_codes, columns)
        positions = np.searchsorted(unique_keys, query_keys).clip(max=len(unique_keys) - 1)
        return np.asarray(row_counts[positions] * (unique_keys[positions] == query_keys))

    def apply_mismatch_penalty(
        self, queries: Queries, columns: Columns, penalty: float
    ) -> tuple[Index, Queries]:
        """Return an index with `penalty` between the levels of `columns`, and `queries` for it.

        The index has the same points, and ignores the other match columns.
        """

        def build_coordinates(features: Floats, codes: Ints) -> Floats:
            return to_kernel_array(np.hstack([features, codes[:, columns] * penalty]))

        with self._cache_lock:
            if (columns, penalty) not in self._cache:
                coordinates = build_coordinates(self._features, self._level_codes)
                self._cache[columns, penalty] = self.rebuild_with_coordinates(coordinates)
            index = self._cache[columns, penalty]
        query_coordinates = build_coordinates(
            self._get_features(queries.points), self._encode_levels(queries.points)
        )
        penalized_queries = index.prepare_queries(query_coordinates[queries.point_indices])
        return index, replace(penalized_queries, rows=queries.rows[penalized_queries.rows])

    def search_group(
        self, group: QueryGroup, k: int, p: float, outputs_per_query: int
    ) -> Iterator[Neighbors]:
        """Yield the blocks of `find_neighbors` for the queries of one `group`."""
        queries = group.queries
        if group.undersized_matches:  # The lists are merged per point, then expanded to rows.
            queries = _to_queries(queries.points)
        index, penalized_queries = self.apply_mismatch_penalty(
            queries, group.matched_columns, group.mismatch_penalty
        )
        for neighbors in index.find_neighbors(penalized_queries, k, p, outputs_per_query):
            neighbors = neighbors._replace(points=index.tree.order[neighbors.points])
            if not group.undersized_matches:
                yield neighbors
                continue
            offsets, points, distances = self._merge_undersized_matches(group, neighbors, k, p)
            row_starts, row_stops = np.searchsorted(
                group.queries.point_indices, (neighbors.rows, neighbors.rows + 1)
            )
            row_counts = row_stops - row_starts
            yield Neighbors(
                rows=group.queries.rows[concatenate_ranges(row_starts, row_counts)],
                list_indices=np.repeat(np.arange(len(row_counts)), row_counts),
                offsets=offsets,
                points=points,
                distances=distances,
            )

    def _merge_undersized_matches(
        self, group: QueryGroup, neighbors: Neighbors, k: int, p: float
    ) -> tuple[Ints, Ints, Floats]:
        """Return the offsets, points and distances of one list for each of `neighbors.rows`.

        The rows that match one of `group.undersized_matches` precede those of `neighbors`.
        """
        query_points = group.queries.points[neighbors.rows]
        query_range = np.arange(len(query_points))
        entry_groups = [neighbors._replace(rows=query_range).expand_by_row()]
        for columns in group.undersized_matches:
            entry_groups.extend(
                self._find_matching_points(query_points, columns, group.mismatch_penalty, k, p)
            )
        query_indices, points, distances = map(np.concatenate, zip(*entry_groups, strict=True))

        # Deduplicate the (query, point) pairs, and sort them by query, mismatches and distance.
        pair_keys = query_indices * len(self._level_codes) + points
        entries = np.unique(pair_keys, return_index=True)[1]
        query_codes = self._encode_levels(query_points)
        is_mismatch = self._level_codes[points[entries]] != query_codes[query_indices[entries]]
        order = np.lexsort((distances[entries], *is_mismatch.T[::-1], query_indices[entries]))
        is_mismatch = is_mismatch[order]
        entries = entries[order]
        query_indices = query_indices[entries]
        points = points[entries]
        distances = distances[entries]

        # Add a penalty at each change of the mismatch pattern, so that the distances ascend.
        list_starts = np.searchsorted(query_indices, query_range)
        pattern_ranks = np.append(0, (is_mismatch[1:] != is_mismatch[:-1]).any(axis=1).cumsum())
        ranks_in_list = pattern_ranks - pattern_ranks[list_starts][query_indices]
        distances += self._compute_min_penalties(query_points)[query_indices] * ranks_in_list

        # Truncate each list after the rows that are tied with the k-th.
        row_offsets = np.append(0, self.point_targets.counts[points].cumsum())
        kth_distances = distances[np.searchsorted(row_offsets, row_offsets[list_starts] + k) - 1]
        is_neighbor = distances <= kth_distances[query_indices] * (1 + TIE_TOLERANCE)
        offsets = np.searchsorted(query_indices[is_neighbor], np.arange(len(query_points) + 1))
        return offsets, points[is_neighbor], distances[is_neighbor]

    def _find_matching_points(
        self, query_points: Floats, columns: Columns, penalty: float, k: int, p: float
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield the query indices, points and distances of the neighbors that match `columns`."""
        index, queries = self.apply_mismatch_penalty(_to_queries(query_points), columns, penalty)
        distance_limits = np.full(len(queries.points), penalty / 2)
        for neighbors in index.find_neighbors_within(
            index.tree, queries, distance_limits, k, p, outputs_per_query=1
        ):
            query_indices, points, distances = neighbors.expand_by_row()
            is_match = distances < penalty / 2
            yield query_indices[is_match], index.tree.order[points[is_match]], distances[is_match]


def _to_queries(points: Floats) -> Queries:
    """Return `Queries` with exactly one row per point."""
    indices = np.arange(len(points))
    return Queries(points, rows=indices, point_indices=indices)


def _to_sort_keys(codes: Ints, columns: Columns) -> Any:
    """Return one sortable scalar per row of `codes[:, columns]`."""
    selected_codes = np.ascontiguousarray(codes[:, columns])
    if len(columns) > 1:
        return selected_codes.view(f"V{selected_codes.itemsize * len(columns)}")[:, 0]
    return selected_codes[:, 0]
