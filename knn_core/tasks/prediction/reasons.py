"""Each feature's effect on a prediction, in the target's units or as a probability."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from knn_core.dataset.dataset import Dataset
from knn_core.encoders.adjustment_model import AdjustmentModel, Terms
from knn_core.encoders.geolocation import find_geolocations
from knn_core.model.fitted_model import FittedModel
from knn_core.model.partitions import Partition, get_partition_rows
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.cache import memoize
from knn_core.search.adjustment import Adjustment
from knn_core.search.queries import NeighborLists
from knn_core.validation.labeled_dataset import LabeledDataset

# Finite-difference step for the slope between equal scores, as a fraction of the score's range.
_MIN_RELATIVE_STEP = 1e-7
_SAMPLE_SIZE = 2_000
_MIN_RELATIVE_EFFECT = 0.01  # Fraction of a row's largest effect.
_MAX_LOGISTIC_SLOPE = 0.25


class Reasons(NamedTuple):
    """The occurrences of one feature among the main reasons of many rows."""

    name: str | None  # None for a latitude and longitude pair.
    unit: str | None
    rows: Ints
    ranks: Ints  # 0 for a row's largest reason.
    values: Any
    differences: Floats  # `values` minus the neighbours' weighted mean, or NaN if inapplicable.
    effects: Floats


class AdjustedNeighbors(NamedTuple):
    """Each listed neighbour's adjusted target, and the terms that decompose it by feature."""

    values: Floats
    slopes: Floats  # Target units per unit of score.
    model: AdjustmentModel
    query_terms: Terms
    neighbor_terms: Terms  # One row per distinct neighbour.
    neighbor_indices: Ints  # For each entry, its row in `neighbor_terms`.

    def compute_query_effects(self, neighbors: NeighborLists) -> Floats:
        """Return a query x feature array: the weighted sum of the neighbours' adjustments."""
        weights = sparse.csr_array(
            (neighbors.weights * self.slopes, self.neighbor_indices, neighbors.offsets),
            shape=(len(self.query_terms.effects), len(self.neighbor_terms.effects)),
        )
        effects = self.model.attribute_differences(self.query_terms, self.neighbor_terms, weights)
        return effects[:, :, 0]

    def compute_neighbor_effects(self, entries: Ints) -> Floats:
        """Return an entry x feature array, for the neighbours of a single query."""
        queries = Terms(*(array[np.zeros(len(entries), int)] for array in self.query_terms))
        neighbors = Terms(*(array[self.neighbor_indices[entries]] for array in self.neighbor_terms))
        weights = np.diag(self.slopes[entries])
        return self.model.attribute_differences(queries, neighbors, weights)[:, :, 0]


def is_adjusted_regression(model: FittedModel) -> bool:
    return model.config.adjust and not model.target.classes


def adjust_neighbors(
    model: FittedModel, frame: pd.DataFrame, known_features: Sequence[str], neighbors: NeighborLists
) -> AdjustedNeighbors | None:
    """Return None unless the model adjusts its neighbours' values."""
    if not is_adjusted_regression(model):
        return None
    adjustment_model = model.adjustment_model
    neighbor_indices, distinct_rows = pd.factorize(neighbors.rows)
    query_terms = adjustment_model.compute_terms(frame, known_features)
    neighbor_terms = adjustment_model.compute_terms(
        model.data.get_features(distinct_rows), known_features
    )
    targets, scores = model.target.values[neighbors.rows], neighbor_terms.scores[neighbor_indices]
    expected_targets = adjustment_model.invert_link(neighbor_terms.scores)[neighbor_indices]
    adjustment = Adjustment.from_training_rows(expected_targets, targets, 0)

    def shift_targets(score_changes: Floats) -> Floats:
        shifted_predictions = adjustment_model.invert_link(scores + score_changes)
        return adjustment.adjust_votes(adjustment.residuals[:, None, None], shifted_predictions)[
            :, 0, 0
        ]

    differences = query_terms.scores[neighbors.query_indices] - scores
    values = shift_targets(differences)
    min_step = _MIN_RELATIVE_STEP * (np.ptp(adjustment_model.training_range) or 1)
    is_below_min_step = abs(differences) < min_step
    steps = np.where(is_below_min_step, min_step, differences)
    slopes = ((shift_targets(steps) if is_below_min_step.any() else values) - targets) / steps[:, 0]
    return AdjustedNeighbors(
        values, slopes, adjustment_model, query_terms, neighbor_terms, neighbor_indices
    )


def compute_effects(
    model: FittedModel,
    frame: pd.DataFrame,
    known_features: Sequence[str],
    neighbors: NeighborLists,
    adjusted_neighbors: AdjustedNeighbors | None,
    class_indices: Ints,
) -> pd.DataFrame:
    """Return row x feature effects, relative to `adjusted_neighbors` or the average row."""
    adjustment_model = model.adjustment_model
    if adjusted_neighbors:
        effects = adjusted_neighbors.compute_query_effects(neighbors)
    else:
        effects = _compare_with_average(
            model, adjustment_model.compute_terms(frame, known_features), class_indices
        )
    effects_by_feature = pd.DataFrame(effects, columns=list(adjustment_model.encoders))
    return effects_by_feature.reindex(columns=list(known_features), fill_value=0.0)


def sort_by_importance(model: FittedModel, names: Sequence[str]) -> list[str]:
    adjustment_model = model.adjustment_model
    _, deviations = _summarize_terms(model.data, model.partition, adjustment_model)
    importance = dict(zip(adjustment_model.encoders, deviations, strict=True))
    return sorted(names, key=lambda name: -importance.get(name, 0))


def select_main_reasons(
    model: FittedModel,
    frame: pd.DataFrame,
    neighbors: NeighborLists,
    effects: pd.DataFrame,
    max_count: int,
) -> list[Reasons]:
    """Select each row's `max_count` largest effects. A latitude and longitude count as one."""
    dataset, effects, reasons = model.data.features, effects.copy(), []
    geolocations = dict(_find_geolocations(dataset.select(map(str, effects.columns))))
    for latitude, longitude in geolocations.items():
        effects[latitude] += effects.pop(longitude)
    magnitudes = abs(effects.to_numpy())
    top_columns = np.argsort(-magnitudes, axis=1, kind="stable")[:, :max_count]
    min_magnitudes = _MIN_RELATIVE_EFFECT * magnitudes.max(axis=1, keepdims=True)
    top_columns[np.take_along_axis(magnitudes, top_columns, 1) <= min_magnitudes] = -1
    for column_index in np.unique(top_columns[top_columns >= 0]):
        name = str(effects.columns[column_index])
        rows, ranks = np.nonzero(top_columns == column_index)
        differences = np.full(len(frame), np.nan)
        if is_adjusted_regression(model) and dataset[name].dtype.kind in "if":
            weighted_values = dataset[name].to_numpy()[neighbors.rows] * neighbors.weights
            neighbor_means = np.add.reduceat(weighted_values, neighbors.offsets[:-1])
            differences = frame[name].to_numpy(np.float64) - neighbor_means
        reasons.append(
            Reasons(
                name=None if name in geolocations else name,
                unit=dataset.schema[name].unit,
                rows=rows,
                ranks=ranks,
                values=frame[name].take(rows),
                differences=differences[rows],
                effects=effects[name].to_numpy()[rows],
            )
        )
    return reasons


def _compare_with_average(model: FittedModel, terms: Terms, class_indices: Ints) -> Floats:
    """Decompose the score difference by feature, and rescale it to the difference in the output."""
    adjustment_model, rows = model.adjustment_model, np.arange(len(terms.effects))
    average_terms, _ = _summarize_terms(model.data, model.partition, adjustment_model)
    effects = adjustment_model.attribute_differences(terms, average_terms, np.ones((len(rows), 1)))
    output = adjustment_model.invert_link(terms.scores)
    average_output = adjustment_model.invert_link(average_terms.scores)
    if adjustment_model.link == "classes":
        # Use the class's log odds against the other classes in the training rows.
        present_classes = np.unique(model.target.values[model.index.rows])
        class_columns = np.searchsorted(present_classes, class_indices).clip(
            max=len(present_classes) - 1
        )
        other_weights = output + average_output
        other_weights[rows, class_columns] = 0
        other_weights /= other_weights.sum(axis=1, keepdims=True).clip(1e-12)
        effects = effects[rows, :, class_columns] - np.einsum("rcs,rs->rc", effects, other_weights)
        output_differences, max_slope = (
            (output - average_output)[rows, class_columns],
            _MAX_LOGISTIC_SLOPE,
        )
    else:
        effects, output_differences, max_slope = (
            effects[:, :, 0],
            output[:, 0] - average_output[:, 0],
            np.inf,
        )
    total_effects = effects.sum(axis=1)
    slopes = abs(
        np.divide(
            output_differences, total_effects, out=np.zeros(len(rows)), where=total_effects != 0
        )
    )
    return np.asarray(effects * slopes.clip(max=max_slope)[:, None])


@memoize
def _summarize_terms(
    data: LabeledDataset, partition: Partition, model: AdjustmentModel
) -> tuple[Terms, Floats]:
    """Return the terms of the average row, and the standard deviation of each feature's effect."""
    frame = data.get_features(get_partition_rows(data.split, partition)[:_SAMPLE_SIZE])
    terms = model.compute_terms(frame, data.features.names)
    average_terms = Terms(*(array.mean(axis=0, keepdims=True) for array in terms))
    effects = model.attribute_differences(terms, average_terms, np.ones((len(frame), 1)))
    return average_terms, np.linalg.norm(effects.std(axis=0), axis=1)


@memoize
def _find_geolocations(dataset: Dataset) -> list[tuple[str, str]]:
    return find_geolocations(dataset.frame)
