"""The search index over the training rows, and the entry point of the neighbor search."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.cancellation import raise_if_cancelled
from knn_core.runtime.errors import InputError
from knn_core.search.adjustment import Adjustment
from knn_core.search.engine.candidate_buffers import SearchParameters, allocate_candidate_buffers
from knn_core.search.engine.distance import (
    TIE_TOLERANCE,
    compute_distortion_factor,
    select_filter_norm,
)
from knn_core.search.engine.distinct import find_distinct_rows
from knn_core.search.engine.lanes import LANE_COUNT
from knn_core.search.engine.quantization import (
    MIN_QUANTIZED_COLUMNS,
    can_quantize_queries,
    quantize_tree,
)
from knn_core.search.engine.range_sums import RangeSumTree, build_range_sum_tree
from knn_core.search.engine.records import Neighbors, PointTargets, Queries
from knn_core.search.engine.refinement import find_exact_neighbors
from knn_core.search.engine.tree import Tree, find_leaves
from knn_core.search.engine.tree_builder import build_tree

__all__ = ["Index", "Neighbors", "PointTargets", "Queries", "to_kernel_array"]

_ENTRIES_PER_BLOCK = 1 << 17  # Neighbors or outputs per block: enough to amortize Python overhead.
_MAX_BLOCK_SCAN_COST = 1 << 33  # Bounds the time between two cancellation checks.
_MAX_BUFFER_ENTRIES = 1 << 22  # If large ties need more candidates, the batch size is reduced.
_SQUARED_DISTANCE_NOISE = 1e-30  # Normalized parallel rows differ by less than this rounding error.


def to_kernel_array(values: ArrayLike) -> Floats:
    """Convert `values` to the only dtype and memory layout that the kernels are compiled for."""
    return np.require(values, np.float64, ["C_CONTIGUOUS", "WRITEABLE", "ALIGNED", "ENSUREARRAY"])


class Index:
    """A search index in which identical training rows of the same class form one weighted point."""

    def __init__(
        self,
        rows: ArrayLike,
        targets: ArrayLike,
        class_count: int = 0,
        adjust: bool = False,
        squared_distance_scale: float = 0.0,
    ) -> None:
        """`targets` are class indices below `class_count`, or regression targets if that is 0.

        If `adjust` is true, the last columns of `rows` are the `Adjustment` query terms. If
        `squared_distance_scale` is nonzero, a distance d is reported as that scale times d ** 2.
        """
        rows = to_kernel_array(rows)
        self._squared_distance_scale = squared_distance_scale
        self.adjustment = (
            Adjustment.from_training_rows(rows, targets, class_count) if adjust else None
        )
        rows = self._get_coordinates(rows)
        labels = np.array(targets, np.int64) if class_count else None
        first_rows, distinct_ids = find_distinct_rows(rows, labels)
        self.tree = build_tree(rows, first_rows)
        order = self.tree.order

        self.point_of_row: Ints = np.empty(len(rows), np.int64)
        self.point_of_row[order] = np.arange(len(order))
        counts = np.ones(len(order))
        has_duplicates = len(order) < len(rows)
        if has_duplicates:  # Most large tables have no duplicates and skip these passes.
            self.point_of_row = self.point_of_row[first_rows[distinct_ids]]
            counts = np.bincount(self.point_of_row).astype(np.float64)

        def average_by_point(row_values: Floats) -> Floats:
            if has_duplicates:
                return np.bincount(self.point_of_row, row_values) / counts
            return row_values[order]

        if self.adjustment or labels is None:
            values = self.adjustment.residuals if self.adjustment else to_kernel_array(targets)
            with np.errstate(over="ignore"):
                row_squared_deviations = (values - values.mean()) ** 2
            means = average_by_point(values)
            squared_deviations = average_by_point(row_squared_deviations)
        else:
            means = squared_deviations = np.ones(len(order))
        self.point_targets = PointTargets(
            counts=counts,
            classes=np.zeros(len(order), np.int64) if labels is None else labels[order],
            values=means,
            class_count=class_count or 1,
            squared_deviations=squared_deviations,
        )

    def _get_coordinates(self, rows: Floats) -> Floats:
        """Return `rows` without the `Adjustment` columns."""
        if self.adjustment:
            return to_kernel_array(rows[:, : -self.adjustment.column_count])
        return rows

    def copy_with_unit_counts(self) -> Self:
        """Return a shallow copy in which k counts points instead of training rows."""
        index = copy(self)
        index.point_targets = self.point_targets._replace(counts=np.ones(len(self.tree.order)))
        return index

    def rebuild_with_coordinates(self, coordinates: Floats) -> Index:
        """Return an index of the same points at new `coordinates` (point x column).

        Its `tree.order` maps its point indices to those of this index.
        """
        index = Index.__new__(Index)
        index.adjustment = None
        index._squared_distance_scale = self._squared_distance_scale
        index.tree = build_tree(coordinates, np.arange(len(coordinates)))
        index.point_of_row = np.argsort(index.tree.order)[self.point_of_row]
        index.point_targets = self.point_targets.select_points(index.tree.order)
        return index

    @cached_property
    def rows_by_point(self) -> Ints:
        """The training row indices, sorted by point."""
        return np.argsort(self.point_of_row, kind="stable")

    @cached_property
    def range_sum_trees(self) -> dict[int, RangeSumTree]:
        """One tree per class over the numeric columns only, for aggregating ties at p = ∞."""
        tree = self.tree
        classes = self.point_targets.classes
        statistics = self.point_targets.additive_statistics
        numeric_points = tree.rows[np.ix_(tree.order, tree.columns[: tree.leaves.shape[1]])]
        sum_trees = {}
        for label in np.unique(classes).tolist():
            has_label = classes == label
            class_points = to_kernel_array(numeric_points[has_label])
            sum_trees[label] = build_range_sum_tree(class_points, statistics[:, has_label])
        return sum_trees

    def require_k_rows(self, k: int) -> None:
        row_count = len(self.point_of_row)
        if k > row_count:
            raise InputError(
                f"k = {k} needs {k} training rows, but n_samples = {row_count}. "
                f"Lower k to {row_count} or less, or add rows."
            )

    def prepare_queries(self, rows: ArrayLike) -> Queries:
        """Deduplicate the query `rows`, and sort them by the leaf that contains them."""
        rows = to_kernel_array(rows)
        expected_values = None
        if self.adjustment and rows.shape[1] > self.tree.rows.shape[1]:
            expected_values = rows[:, -self.adjustment.column_count :].copy()
            rows = self._get_coordinates(rows)
        first_rows, distinct_ids = find_distinct_rows(rows)
        leaf_indices = np.empty(len(rows), np.int64)
        find_leaves(self.tree, rows, leaf_indices)
        sort_keys = leaf_indices * len(first_rows) + distinct_ids
        order = np.argsort(sort_keys)
        is_new_point = np.diff(sort_keys[order], prepend=-1) > 0
        return Queries(
            points=rows.take(order[is_new_point], axis=0),
            rows=order,
            point_indices=np.cumsum(is_new_point) - 1,
            expected_values=expected_values,
        )

    def find_neighbors(
        self, queries: Queries, k: int, p: float, outputs_per_query: int = 1
    ) -> Iterator[Neighbors]:
        """Yield each query's `k` nearest rows and all rows tied with the k-th, nearest first.

        A block is small enough for the caller to allocate `outputs_per_query` floats per query.
        Its arrays are overwritten when the next block is requested.
        """
        self.require_k_rows(k)
        previous_p, previous_limits = (queries.distance_bounds or {}).get(k, (np.inf, np.zeros(0)))
        if 2 <= previous_p <= p and len(previous_limits):  # A bound from p < 2 is too loose.
            distance_limits = previous_limits.copy()
        else:
            distance_limits = np.full(len(queries.points), np.inf)
        tree = self._select_filter_tree(queries, p)
        start = 0
        for neighbors in self.find_neighbors_within(
            tree, queries, distance_limits, k, p, outputs_per_query
        ):
            kth_distances = neighbors.distances[neighbors.offsets[1:] - 1]
            stop = start + len(kth_distances)
            distance_limits[start:stop] = kth_distances * (1 + 2 * TIE_TOLERANCE)
            start = stop
            if self._squared_distance_scale:
                squares = neighbors.distances**2 * self._squared_distance_scale
                neighbors.distances[:] = squares * (squares > _SQUARED_DISTANCE_NOISE)
            yield neighbors
        if queries.distance_bounds is not None:
            queries.distance_bounds[k] = p, distance_limits

    @cached_property
    def _quantized_tree(self) -> Tree:
        return quantize_tree(self.tree)

    def _select_filter_tree(self, queries: Queries, p: float) -> Tree:
        """Return the quantized tree if it applies and enough queries amortize building it."""
        should_quantize = (
            self.tree.leaves.shape[1] >= MIN_QUANTIZED_COLUMNS
            and len(queries.points) > LANE_COUNT // 2
            and select_filter_norm(p) in (1, 2)
        )
        if should_quantize and can_quantize_queries(self._quantized_tree, queries.points):
            return self._quantized_tree
        return self.tree

    def find_neighbors_within(
        self,
        tree: Tree,
        queries: Queries,
        distance_limits: Floats,
        k: int,
        p: float,
        outputs_per_query: int,
    ) -> Iterator[Neighbors]:
        """Search `tree` like `find_neighbors`. Points beyond `distance_limits` may be omitted."""
        filter_norm = select_filter_norm(p)
        params = SearchParameters(
            k=int(k),
            p=float(p),
            filter_norm=filter_norm,
            distortion_factor=compute_distortion_factor(tree.rows.shape[1], p, filter_norm),
            sort_ties=queries.distance_bounds is not None,
        )
        query_count = len(queries.points)
        max_block_size = min(
            _ENTRIES_PER_BLOCK // max(k, outputs_per_query),
            _MAX_BLOCK_SCAN_COST // self.tree.scan_cost,
        )
        block_size = min(max(max_block_size // LANE_COUNT * LANE_COUNT, LANE_COUNT), query_count)
        capacity = (2 * k // LANE_COUNT + 4) * LANE_COUNT  # Candidates per query.
        start = 0
        while start < query_count:
            batch_size = max(1, min(LANE_COUNT, block_size, _MAX_BUFFER_ENTRIES // capacity))
            buffers = allocate_candidate_buffers(tree, batch_size, capacity)
            offsets = np.empty(block_size + 1, np.int64)
            points = np.empty(block_size * k + batch_size * capacity, np.int64)
            distances = np.empty(len(points))
            while start < query_count:
                raise_if_cancelled()
                completed_count = find_exact_neighbors(
                    tree=tree,
                    counts=self.point_targets.counts,
                    queries=queries.points[start : start + block_size],
                    distance_limits=distance_limits[start : start + block_size],
                    params=params,
                    buffers=buffers,
                    offsets=offsets,
                    points=points,
                    distances=distances,
                )
                if not completed_count:  # Ties overflowed the buffers: retry with larger ones.
                    capacity *= 4
                    break
                stop = start + completed_count
                row_start, row_stop = np.searchsorted(queries.point_indices, (start, stop))
                entry_count = offsets[completed_count]
                yield Neighbors(
                    rows=queries.rows[row_start:row_stop],
                    list_indices=queries.point_indices[row_start:row_stop] - start,
                    offsets=offsets[: completed_count + 1],
                    points=points[:entry_count],
                    distances=distances[:entry_count],
                )
                start = stop
