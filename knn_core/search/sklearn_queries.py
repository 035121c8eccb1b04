"""Queries for scikit-learn's interface: exactly k neighbors, multi-output and leave-one-out."""

from typing import Any

import numpy as np
from scipy import sparse

from knn_core.runtime.arrays import Floats, Ints
from knn_core.search.engine.index import Index
from knn_core.search.engine.records import Neighbors, PointTargets
from knn_core.search.queries import require_valid_weights, visit_neighbors
from knn_core.search.votes import Weighting, compute_normalized_weights, get_top_k_entries


def find_nearest_rows(index: Index, rows: Floats, k: int, p: float) -> tuple[Floats, Ints]:
    """Return the distances and training row indices (row x k). Ties beyond `k` are dropped."""
    distances = np.empty((len(rows), k))
    indices = np.empty((len(rows), k), np.int64)
    rows_by_point = index.rows_by_point
    row_counts = index.point_targets.counts.astype(np.int64)
    row_starts = row_counts.cumsum() - row_counts

    def store_neighbors(neighbors: Neighbors, targets: PointTargets) -> None:
        entries, duplicate_indices = get_top_k_entries(neighbors, targets.counts, k)
        training_rows = rows_by_point[row_starts[neighbors.points[entries]] + duplicate_indices]
        distances[neighbors.rows] = neighbors.distances[entries][neighbors.list_indices]
        indices[neighbors.rows] = training_rows[neighbors.list_indices]

    visit_neighbors(index, rows, k, p, store_neighbors, expand_ties=True)
    return distances, indices


def exclude_self_neighbors(distances: Floats, indices: Ints) -> tuple[Floats, Ints]:
    """Remove each training row from its own k + 1 nearest neighbors.

    If the list contains only duplicates of the row and not the row itself, remove the last one.
    """
    row_count = len(indices)
    is_self = indices == np.arange(row_count)[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)
    return distances[~is_self].reshape(row_count, -1), indices[~is_self].reshape(row_count, -1)


def predict_multioutput(
    index: Index,
    rows: Floats,
    outputs: Any,
    k: int,
    weighting: Weighting,
    p: float,
    leave_one_out: bool,
) -> Floats:
    """Return the neighbors' weighted mean of `outputs`, a sparse training row x output matrix.

    If `leave_one_out` is true, `rows` are the training rows, each excluded from its own vote.
    """
    training_count, output_count = outputs.shape
    predictions = np.empty((len(rows), output_count))
    point_membership = sparse.csr_array(
        (np.ones(training_count), (index.point_of_row, np.arange(training_count)))
    )
    point_sums = point_membership @ outputs

    def store_predictions(neighbors: Neighbors, targets: PointTargets) -> None:
        query_count = len(neighbors.rows)
        block_neighbors = neighbors._replace(rows=np.arange(query_count))
        query_indices, points, distances = block_neighbors.expand_by_row()
        if leave_one_out:
            is_self = points == index.point_of_row[neighbors.rows[query_indices]]
        else:
            is_self = np.zeros(len(points), bool)
        row_counts = targets.counts[points] - is_self

        # Remove a query's own point if it has no other training row.
        has_rows = row_counts > 0
        query_indices = query_indices[has_rows]
        points = points[has_rows]
        is_self = is_self[has_rows]
        row_counts = row_counts[has_rows]
        offsets = np.searchsorted(query_indices, np.arange(query_count + 1))
        # Each entry is its own point here, because its row count depends on the query.
        entry_neighbors = Neighbors(
            rows=neighbors.rows,
            list_indices=query_indices,
            offsets=offsets,
            points=np.arange(len(points)),
            distances=distances[has_rows],
        )
        point_weights = compute_normalized_weights(entry_neighbors, row_counts, k, weighting)
        row_weights = point_weights / row_counts
        weight_matrix = sparse.csr_array(
            (row_weights, points, offsets), shape=(query_count, point_sums.shape[0])
        )
        votes = weight_matrix @ point_sums
        if leave_one_out:  # `point_sums` includes the query's own output.
            self_weights = np.bincount(query_indices, row_weights * is_self)
            votes -= outputs[neighbors.rows] * self_weights[:, None]
        predictions[neighbors.rows] = votes.toarray()

    search_k = k + 1 if leave_one_out else k
    visit_neighbors(index, rows, search_k, p, store_predictions, expand_ties=True)
    require_valid_weights(predictions)
    return predictions
