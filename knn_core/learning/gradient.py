"""The gradient of the squared error of smooth k-NN votes with respect to the row coordinates."""

import numpy as np

from knn_core.runtime.arrays import Floats, Ints
from knn_core.search.engine.index import Index
from knn_core.search.engine.jit import compile_kernel
from knn_core.search.engine.records import Neighbors, PointTargets
from knn_core.search.votes import SMOOTH_POWER, compute_named_weights, compute_row_votes

_NEIGHBOR_COUNT = 32


def compute_error_and_gradient(
    embedding: Floats, targets: Floats | Ints, class_count: int, query_rows: Ints, train_rows: Ints
) -> tuple[float, Floats]:
    """Return the mean squared error of `query_rows`, and its gradient with respect to `embedding`.

    `query_rows` are predicted from `train_rows` at p = 1. `class_count` is 0 for a regression.
    """
    index = Index(embedding[train_rows], targets[train_rows], class_count)
    point_targets = index.point_targets
    point_rows = train_rows[index.tree.order]
    queries = index.prepare_queries(embedding[query_rows])
    k = min(_NEIGHBOR_COUNT, len(train_rows))
    gradient = np.zeros_like(embedding)
    squared_error = 0.0
    for neighbors in index.find_neighbors(queries, k, 1, point_targets.class_count):
        block_rows = query_rows[neighbors.rows]
        predictions = compute_row_votes(neighbors, point_targets, k, "smooth")
        y_true = targets[block_rows, None]
        if class_count:
            y_true = y_true == np.arange(class_count)
        errors = predictions - y_true
        squared_error += (errors**2).sum()
        _accumulate_gradient(
            embedding=embedding,
            query_rows=block_rows,
            neighbors=neighbors,
            point_rows=point_rows,
            point_targets=point_targets,
            weights=compute_named_weights(neighbors, "smooth"),
            predictions=predictions,
            errors=errors,
            gradient=gradient,
        )
    return squared_error / len(query_rows), gradient / len(query_rows)


@compile_kernel
def _accumulate_gradient(
    embedding: Floats,
    query_rows: Ints,
    neighbors: Neighbors,
    point_rows: Ints,
    point_targets: PointTargets,
    weights: Floats,
    predictions: Floats,
    errors: Floats,
    gradient: Floats,
) -> None:
    """Add the gradient of the squared `errors` to `gradient`, for each query and its neighbors.

    A descent step shortens the distance to a neighbor whose vote reduces the error, and lengthens
    the distance to any other. `point_rows` maps a point of the index to its row in `embedding`.
    """
    for query in range(len(query_rows)):
        list_index = neighbors.list_indices[query]
        start = neighbors.offsets[list_index]
        stop = neighbors.offsets[list_index + 1]
        total_weight = 0.0
        for entry in range(start, stop):
            total_weight += weights[entry] * point_targets.counts[neighbors.points[entry]]
        error_dot_prediction = 0.0
        for class_index in range(point_targets.class_count):
            error_dot_prediction += errors[query, class_index] * predictions[query, class_index]
        query_row = np.uint64(query_rows[query])
        for entry in range(start, stop):
            point = neighbors.points[entry]
            error_dot_vote = (
                errors[query, point_targets.classes[point]] * point_targets.values[point]
            )
            weight_gradient = 2 * (error_dot_vote - error_dot_prediction)
            weight_fraction = weights[entry] * point_targets.counts[point] / total_weight
            distance_gradient = (
                -weight_gradient * weight_fraction * SMOOTH_POWER / (1 + neighbors.distances[entry])
            )
            neighbor_row = np.uint64(point_rows[point])
            for column in range(np.uint64(embedding.shape[1])):
                difference = embedding[query_row, column] - embedding[neighbor_row, column]
                coordinate_gradient = distance_gradient * np.sign(difference)
                gradient[query_row, column] += coordinate_gradient
                gradient[neighbor_row, column] -= coordinate_gradient
