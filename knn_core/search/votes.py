"""Weighted voting over neighbor lists, used by predictions, explanations and sweeps.

The tie rule: if c rows are closer than the k-th row and t rows are tied with it, the weight of each
tied row is multiplied by (k - c) / t.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from knn_core.runtime.arrays import Floats, Ints
from knn_core.search.engine.distance import TIE_TOLERANCE
from knn_core.search.engine.jit import compile_inline, compile_kernel
from knn_core.search.engine.records import Neighbors, PointTargets

Weighting = str | Callable[[Floats], ArrayLike]
WEIGHTINGS = ("uniform", "distance", "smooth")
_UNIFORM_WEIGHTING = WEIGHTINGS.index("uniform")
_DISTANCE_WEIGHTING = WEIGHTINGS.index("distance")
SMOOTH_POWER = 6  # "smooth" is (1 + d) ** -6, which decays faster than 1 / d and is finite at 0.
# Probabilities are rounded to 12 decimals, so rounding error cannot decide a vote or alter ROC AUC.
_PROBABILITY_SCALE = 1e12
_MAX_CLASS_COUNT = 1 << 23  # A scaled probability and a class index must fit in one int64.


def compute_smooth_weights(distances: Floats) -> Floats:
    """Return the "smooth" weights of `distances`, as a `weights` callable for scikit-learn."""
    return (1 + distances) ** -SMOOTH_POWER


def get_top_k_entries(neighbors: Neighbors, point_row_counts: Floats, k: int) -> tuple[Ints, Ints]:
    """Return two list x k arrays: each rank's entry, and its index among that point's rows."""
    row_counts = point_row_counts[neighbors.points].astype(np.int64)
    first_ranks = row_counts.cumsum() - row_counts
    first_ranks -= np.repeat(first_ranks[neighbors.offsets[:-1]], np.diff(neighbors.offsets))
    repeat_counts = (k - first_ranks).clip(0, row_counts)
    entries = np.repeat(np.arange(len(row_counts)), repeat_counts).reshape(-1, k)
    return entries, np.arange(k) - first_ranks[entries]


def compute_named_weights(neighbors: Neighbors, name: str) -> Floats:
    """Return each entry's weight under the weighting `name`, relative to the nearest entry's."""
    weights = np.empty(len(neighbors.distances))
    _fill_named_weights(neighbors.offsets, neighbors.distances, WEIGHTINGS.index(name), weights)
    return weights


def _compute_weights(
    neighbors: Neighbors, point_row_counts: Floats, k: int, weighting: Weighting
) -> Floats:
    """Return the weight of one training row of each entry, before the tie rule is applied.

    As in scikit-learn, a callable `weighting` receives the `k` sorted distances of each query. Tied
    rows get the mean weight of the ranks that they occupy.
    """
    if not callable(weighting):
        return compute_named_weights(neighbors, weighting)
    distances = neighbors.distances
    entries, _ = get_top_k_entries(neighbors, point_row_counts, k)
    rank_weights = np.broadcast_to(weighting(distances[entries]), entries.shape)
    is_group_start = np.append(True, distances[1:] > distances[:-1] * (1 + TIE_TOLERANCE))
    is_group_start[neighbors.offsets[:-1]] = True
    tie_groups = is_group_start.cumsum() - 1
    group_count = tie_groups[-1] + 1
    rank_groups = tie_groups[entries].ravel()
    weight_sums = np.bincount(rank_groups, rank_weights.ravel(), minlength=group_count)
    rank_counts = np.bincount(rank_groups, minlength=group_count)
    return np.asarray((weight_sums / rank_counts.clip(1))[tie_groups])


def compute_votes(
    neighbors: Neighbors,
    point_targets: PointTargets,
    k_values: Ints,
    weighting: Weighting,
    return_labels: bool = False,
) -> Floats:
    """Return the class probabilities (list x k x class) or the predicted values (list x k x 1).

    If `return_labels` is true, return the index of the predicted class instead (list x k x 1).
    `k_values` must be ascending. The result is NaN where a callable `weighting` returns only zeros.
    """
    if callable(weighting) and len(k_values) > 1:  # A callable's weights can depend on k.
        votes_by_k = [
            compute_votes(neighbors, point_targets, single_k, weighting, return_labels)
            for single_k in k_values[:, None]
        ]
        return np.concatenate(votes_by_k, axis=1)
    class_count = point_targets.class_count
    weights = _compute_weights(neighbors, point_targets.counts, k_values[0], weighting)
    list_count = len(neighbors.offsets) - 1
    votes = np.zeros((list_count, len(k_values), 1 if return_labels else class_count))
    class_sums = np.empty((2, class_count))
    class_scratch = np.full((2, class_count), -1)
    _fill_votes(
        neighbors, weights, point_targets, k_values, return_labels, class_sums, class_scratch, votes
    )
    return votes


def compute_row_votes(
    neighbors: Neighbors,
    point_targets: PointTargets,
    k: int,
    weighting: Weighting,
    return_labels: bool = False,
) -> Floats:
    """Return the result of `compute_votes` at a single `k` for each of `neighbors.rows`."""
    k_values = np.array([k], np.int64)
    votes = compute_votes(neighbors, point_targets, k_values, weighting, return_labels)
    return votes[:, 0].take(neighbors.list_indices, axis=0)


def compute_normalized_weights(
    neighbors: Neighbors, point_row_counts: Floats, k: int, weighting: Weighting
) -> Floats:
    """Return each entry's fraction of its list's total weight, as applied by `compute_votes`."""
    distances = neighbors.distances
    list_starts = neighbors.offsets[:-1]
    list_sizes = np.diff(neighbors.offsets)
    row_counts = point_row_counts[neighbors.points]

    def sum_by_list(values: Floats) -> Floats:
        """Return, for each entry, the sum of `values` over its list."""
        return np.repeat(np.add.reduceat(values, list_starts), list_sizes)

    row_offsets = row_counts.cumsum() - row_counts
    kth_entries = np.searchsorted(row_offsets, row_offsets[list_starts] + k) - 1
    kth_distances = np.repeat(distances[kth_entries], list_sizes)
    is_closer = distances < kth_distances * (1 - TIE_TOLERANCE)
    is_tied = ~is_closer & (distances <= kth_distances * (1 + TIE_TOLERANCE))
    closer_counts = sum_by_list(row_counts * is_closer)
    tied_counts = sum_by_list(row_counts * is_tied)
    tie_factors = is_closer + is_tied * (k - closer_counts) / tied_counts
    weights = _compute_weights(neighbors, point_row_counts, k, weighting) * tie_factors * row_counts
    return np.asarray(weights / sum_by_list(weights))


@compile_kernel
def _fill_named_weights(
    offsets: Ints, distances: Floats, weighting_index: int, weights: Floats
) -> None:
    """Fill `weights` for `WEIGHTINGS[weighting_index]`, relative to each list's nearest entry.

    With "distance" weights, an entry at distance 0 therefore gives all farther entries weight 0.
    """
    for query in range(len(offsets) - 1):
        min_distance = distances[offsets[query]]
        for entry in range(np.uint64(offsets[query]), np.uint64(offsets[query + 1])):
            distance = distances[entry]
            if weighting_index == _UNIFORM_WEIGHTING or distance == min_distance:
                weights[entry] = 1.0
            elif weighting_index == _DISTANCE_WEIGHTING:
                weights[entry] = min_distance / distance
            else:
                weights[entry] = ((1 + min_distance) / (1 + distance)) ** SMOOTH_POWER


@compile_kernel
def _fill_votes(
    neighbors: Neighbors,
    weights: Floats,
    point_targets: PointTargets,
    k_values: Ints,
    return_labels: bool,
    class_sums: Floats,
    class_scratch: Ints,
    votes: Floats,
) -> None:
    """Fill `votes` for all `k_values` in one pass over each list.

    The tie rule interpolates between two running sums: `closer_*` over the rows closer than the
    k-th, and `inclusive_*` over those and the tied rows. Rows 0 and 1 of `class_sums` hold the same
    two sums per class. Only the classes that occur in a list are read or reset.
    """
    _, _, offsets, points, distances = neighbors
    point_row_counts, classes, values, class_count, _ = point_targets
    one = np.uint64(1)
    seen_classes, last_query_by_class = class_scratch[0], class_scratch[1]
    is_classification = class_count > 1 or return_labels
    for query in range(len(offsets) - 1):
        kth_entry = closer_end = inclusive_end = np.uint64(offsets[query])
        list_end = np.uint64(offsets[query + 1])
        seen_class_count = np.uint64(0)
        rows_through_kth = point_row_counts[np.uint64(points[kth_entry])]
        closer_row_count = inclusive_row_count = closer_weight = inclusive_weight = 0.0
        closer_value = inclusive_value = 0.0  # For regression: scalars stay in registers.
        for k_index in range(len(k_values)):
            k = k_values[k_index]
            while rows_through_kth < k:
                kth_entry += one
                rows_through_kth += point_row_counts[np.uint64(points[kth_entry])]
            max_tied_distance = distances[kth_entry] * (1 + TIE_TOLERANCE)
            while inclusive_end < list_end and distances[inclusive_end] <= max_tied_distance:
                point = np.uint64(points[inclusive_end])
                weight = point_row_counts[point] * weights[inclusive_end]
                inclusive_row_count += point_row_counts[point]
                inclusive_weight += weight
                inclusive_value += weight * values[point]
                inclusive_end += one
                if is_classification:
                    label = np.uint64(classes[point])
                    if last_query_by_class[label] != query:
                        last_query_by_class[label] = query
                        seen_classes[seen_class_count] = label
                        class_sums[0, label] = class_sums[1, label] = 0.0
                        seen_class_count += one
                    class_sums[1, label] += weight * values[point]
            # If `inclusive_row_count == k`, `closer_factor` is 0, so this update can be deferred.
            while inclusive_row_count > k and (
                distances[closer_end] < distances[kth_entry] * (1 - TIE_TOLERANCE)
            ):
                point = np.uint64(points[closer_end])
                weight = point_row_counts[point] * weights[closer_end]
                closer_row_count += point_row_counts[point]
                closer_weight += weight
                closer_value += weight * values[point]
                closer_end += one
                if is_classification:
                    class_sums[0, np.uint64(classes[point])] += weight * values[point]
            # Both factors are scaled by the number of tied rows, which avoids a division.
            inclusive_factor = k - closer_row_count
            closer_factor = inclusive_row_count - k
            total_weight = closer_factor * closer_weight + inclusive_factor * inclusive_weight
            if not is_classification:
                total_value = closer_factor * closer_value + inclusive_factor * inclusive_value
                votes[query, k_index, 0] = total_value / total_weight
            elif not 0 < abs(total_weight) < np.inf:
                votes[query, k_index] = np.nan
            else:
                closer_scale = closer_factor * _PROBABILITY_SCALE / total_weight
                inclusive_scale = inclusive_factor * _PROBABILITY_SCALE / total_weight
                labels = seen_classes[:seen_class_count]
                vote = votes[query, k_index]
                _write_class_vote(
                    class_sums, labels, closer_scale, inclusive_scale, return_labels, vote
                )


@compile_inline
def _write_class_vote(
    class_sums: Floats,
    labels: Ints,
    closer_scale: float,
    inclusive_scale: float,
    return_labels: bool,
    vote: Floats,
) -> None:
    """Write the probabilities of `labels` to `vote`, or their argmax if `return_labels`."""
    max_key = np.iinfo(np.int64).min
    for label in labels:
        index = np.uint64(label)
        scaled_probability = np.rint(
            closer_scale * class_sums[0, index] + inclusive_scale * class_sums[1, index]
        )
        if return_labels:  # The key orders by probability, and breaks ties by the lowest label.
            key = (np.int64(scaled_probability) + 1) * _MAX_CLASS_COUNT - 1 - label
            max_key = max(max_key, key)
        else:
            vote[index] = scaled_probability / _PROBABILITY_SCALE
    if return_labels:
        vote[0] = ~max_key % _MAX_CLASS_COUNT
