"""Multithreaded queries on an `Index`: predictions, and the neighbors that determine them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn import config_context, get_config

from knn_core.runtime.arrays import Floats, Ints, concatenate_ranges
from knn_core.runtime.errors import InputError
from knn_core.runtime.executor import get_thread_limit, map_parallel
from knn_core.search.engine.index import Index
from knn_core.search.engine.records import Neighbors, PointTargets
from knn_core.search.engine.tie_aggregation import find_aggregated_neighbors
from knn_core.search.votes import (
    Weighting,
    compute_normalized_weights,
    compute_row_votes,
    compute_votes,
)

# The cost of a search is its query count times `Tree.scan_cost`.
_MIN_COST_PER_CHUNK = 1 << 22  # A cheaper chunk does not amortize the thread overhead.
_LOAD_BALANCING_COST = 1 << 29  # A costlier search uses `_BALANCED_CHUNKS_PER_THREAD`.
_BALANCED_CHUNKS_PER_THREAD = 4
_MIN_QUERIES_PER_CHUNK = 128


class NeighborList(NamedTuple):
    """The training rows that determine one prediction, nearest first."""

    rows: Ints
    distances: Floats
    weights: Floats  # The normalized vote weights, which sum to 1.


class NeighborLists(NamedTuple):
    """One `NeighborList` per query, concatenated. List i is [offsets[i], offsets[i + 1])."""

    offsets: Ints
    rows: Ints
    distances: Floats
    weights: Floats

    @property
    def query_indices(self) -> Ints:
        """The query index of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def split_by_query(self) -> list[NeighborList]:
        boundaries = self.offsets[1:-1]
        rows = np.split(self.rows, boundaries)
        distances = np.split(self.distances, boundaries)
        weights = np.split(self.weights, boundaries)
        return [NeighborList(*fields) for fields in zip(rows, distances, weights, strict=True)]


def visit_neighbors(
    index: Index,
    rows: Floats,
    k: int,
    p: float,
    visit_block: Callable[[Neighbors, PointTargets], None],
    k_count: int = 1,
    expand_ties: bool = False,
) -> None:
    """Search in parallel, and call `visit_block` for each block on the thread that computed it.

    `k_count` is the number of k values that `visit_block` computes votes for. Unless `expand_ties`,
    a large group of tied points may be aggregated into one entry.
    """
    queries = index.prepare_queries(rows)
    query_count = len(queries.points)
    cost = query_count * index.tree.scan_cost
    chunks_per_thread = _BALANCED_CHUNKS_PER_THREAD if cost > _LOAD_BALANCING_COST else 1
    chunk_count = min(
        get_thread_limit() * chunks_per_thread,
        1 + cost // _MIN_COST_PER_CHUNK,
        1 + query_count // _MIN_QUERIES_PER_CHUNK,
    )
    outputs_per_query = k_count * index.point_targets.class_count
    sklearn_config = get_config()  # It is thread-local, and a `weights` callable may depend on it.

    def search_chunk(chunk_index: int) -> None:
        chunk = queries.get_chunk(chunk_index, chunk_count)
        with config_context(**sklearn_config):
            if expand_ties:
                for neighbors in index.find_neighbors(chunk, k, p, outputs_per_query):
                    visit_block(neighbors, index.point_targets)
            else:
                for block in find_aggregated_neighbors(index, chunk, k, p, outputs_per_query):
                    visit_block(*block)

    map_parallel(search_chunk, range(chunk_count))


def predict_from_index(
    index: Index, rows: Floats, k: int, weighting: Weighting, p: float, return_labels: bool = False
) -> Floats:
    """Return the class probabilities (row x class) or the predicted values (row x 1).

    If `return_labels` is true, return the index of the predicted class instead (row x 1).
    """
    if return_labels and index.adjustment:
        probabilities = predict_from_index(index, rows, k, weighting, p)
        return np.asarray(probabilities.argmax(axis=1)[:, None], float)
    votes = np.empty((len(rows), 1 if return_labels else index.point_targets.class_count))

    def store_votes(neighbors: Neighbors, targets: PointTargets) -> None:
        votes[neighbors.rows] = compute_row_votes(neighbors, targets, k, weighting, return_labels)

    visit_neighbors(index, rows, k, p, store_votes)
    require_valid_weights(votes)
    return apply_adjustment(index, votes, rows)


def require_valid_weights(votes: Floats) -> None:
    """Raise `InputError` if `votes` contains NaN, the result of all-zero or infinite weights."""
    if np.isnan(votes).any():
        raise InputError(
            "All neighbors of some sample is getting zero weights. Please modify 'weights' to "
            "avoid this case if you are using a user-defined function. `weights` must return "
            "finite values, with at least one value > 0 per sample."
        )


def predict_by_k(
    index: Index, rows: Floats, k_values: Ints, weighting: Weighting, p: float
) -> Floats:
    """Return the predicted values or class indices (row x k) for the ascending `k_values`."""
    predictions = np.empty((len(rows), len(k_values)))
    return_labels = index.point_targets.class_count > 1 and not index.adjustment

    def store_predictions(neighbors: Neighbors, targets: PointTargets) -> None:
        list_votes = compute_votes(neighbors, targets, k_values, weighting, return_labels)
        votes = list_votes[neighbors.list_indices]
        if index.adjustment:
            votes = index.adjustment.adjust_votes(votes, rows[neighbors.rows])
        predictions[neighbors.rows] = votes.argmax(axis=2) if votes.shape[2] > 1 else votes[:, :, 0]

    k_count = 1 if return_labels else len(k_values)
    visit_neighbors(index, rows, int(k_values[-1]), p, store_predictions, k_count=k_count)
    return predictions


def apply_adjustment(index: Index, votes: Floats, rows: Floats) -> Floats:
    """Apply `index.adjustment`, if there is one, to `votes` (row x class)."""
    return index.adjustment.adjust_votes(votes[:, None], rows)[:, 0] if index.adjustment else votes


def list_neighbors(
    index: Index,
    rows: Floats,
    k: int,
    weighting: Weighting,
    p: float,
    max_duplicates: int | None = None,
    max_points: int | None = None,
) -> NeighborLists:
    """Return the training rows with a positive weight in the vote for each of `rows`.

    `max_duplicates` limits the identical training rows that are listed per point; the point's
    weight is divided among them. `max_points` limits the points per list. A truncated list contains
    true neighbors, but its weights do not reproduce the prediction.
    """
    targets = index.point_targets
    blocks = []

    def collect_entries(neighbors: Neighbors, _: PointTargets) -> None:
        if max_points:
            neighbors = neighbors.truncate_lists(max_points)
        query_rows, entries = neighbors.get_entry_indices()
        weights = compute_normalized_weights(neighbors, targets.counts, k, weighting)
        blocks.append(
            (query_rows, neighbors.points[entries], neighbors.distances[entries], weights[entries])
        )

    visit_neighbors(index, rows, k, p, collect_entries, expand_ties=True)
    query_indices, points, distances, weights = map(np.concatenate, zip(*blocks, strict=True))
    entries = np.flatnonzero(weights > 0)
    entries = entries[np.argsort(query_indices[entries], kind="stable")]

    # Expand each point to its training rows.
    row_counts = targets.counts.astype(np.int64)
    row_starts = row_counts.cumsum() - row_counts
    repeat_counts = row_counts[points[entries]].clip(max=max_duplicates)
    training_rows = index.rows_by_point[
        concatenate_ranges(row_starts[points[entries]], repeat_counts)
    ]
    entries = np.repeat(entries, repeat_counts)
    query_indices = query_indices[entries]
    weights = weights[entries] / np.repeat(repeat_counts, repeat_counts)
    if index.adjustment:
        classes = targets.classes[points[entries]]
        weights *= index.adjustment.compute_weight_factors(
            training_rows, classes, rows, query_indices
        )
        weights /= np.bincount(query_indices, weights)[query_indices]
    offsets = np.searchsorted(query_indices, np.arange(len(rows) + 1))
    return NeighborLists(offsets, training_rows, distances[entries], weights)
