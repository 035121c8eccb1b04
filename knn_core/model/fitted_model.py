"""A model that is ready to predict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from knn_core.dataset.schema import Schema
from knn_core.encoders.adjustment_model import AdjustmentModel
from knn_core.model.decision import Decision
from knn_core.model.encoding import get_adjustment_model
from knn_core.model.extrapolation import find_extrapolated_rows
from knn_core.model.intervals import Calibration
from knn_core.model.neighbor_index import KnownFeatures, NeighborIndex
from knn_core.model.partitions import Partition
from knn_core.recipe.model_config import ModelConfig
from knn_core.runtime.arrays import Floats, Ints, Mask
from knn_core.runtime.cache import CacheNamespace
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.fingerprint import Fingerprinted
from knn_core.search.engine.index import Index
from knn_core.search.engine.records import Neighbors, PointTargets
from knn_core.search.queries import (
    NeighborLists,
    apply_adjustment,
    predict_by_k,
    predict_from_index,
    visit_neighbors,
)
from knn_core.search.votes import compute_row_votes
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.target import Target

_MIN_NEIGHBORS_FOR_SPREAD = 20  # The spread estimate is too noisy with fewer neighbours.


class Intervals(NamedTuple):
    y_pred: Floats
    lower: Floats  # Both bounds are NaN for extrapolated rows.
    upper: Floats
    diagnostics: list[Diagnostic]  # The causes of NaN bounds.


@dataclass(frozen=True, eq=False)
class FittedModel(Fingerprinted):
    """The immutable state that a prediction depends on. `Trainer.fit` creates it."""

    data: LabeledDataset
    config: ModelConfig
    partition: Partition  # The rows that its encoders were fitted on.
    index: NeighborIndex
    calibration: Calibration | None = None  # Only `predict_intervals` needs it.
    decision: Decision = field(default_factory=Decision)

    @property
    def namespace(self) -> CacheNamespace:
        return self.data.namespace

    @property
    def schema(self) -> Schema:
        return self.data.features.schema

    @property
    def target(self) -> Target:
        return self.data.target

    @property
    def adjustment_model(self) -> AdjustmentModel:
        """The encoder's adjustment model. If `adjust` is False, it is fitted lazily for reasons."""
        return self.index.encoder.adjustment_model or get_adjustment_model(
            self.data, self.partition, saved_model=None
        )

    def with_parameters(self, **parameters: Any) -> Self:
        """Return a copy with new `k`, `weights` or `p`. Other parameters require a refit."""
        return replace(self, config=self.config.change(**parameters))

    def with_rows(self, rows: Ints) -> Self:
        """Return a copy with the same encoders that searches only the table positions `rows`."""
        return replace(self, index=replace(self.index, rows=rows))

    def exclude_row(self, row: int) -> Self:
        """Return a model in which neither `row` nor its duplicates can be neighbours."""
        groups, rows = self.data.split.duplicate_groups, self.index.rows
        is_duplicate = groups[rows] == groups[row]
        return self.with_rows(rows[~is_duplicate]) if is_duplicate.any() else self

    def predict(self, frame: pd.DataFrame, known_features: KnownFeatures = None) -> Floats:
        """Return class probabilities, or one column of predicted values."""
        engine, queries = self._prepare_search(frame, known_features)
        config = self.config
        return predict_from_index(engine, queries, config.k, config.weights, config.p)

    def predict_rows(self, rows: Ints) -> Floats:
        """Like `predict`, for the table positions `rows`."""
        return self.predict(self.data.get_features(rows))

    def decode_predictions(self, predictions: Floats) -> Any:
        """Map the output of `predict` to values, or to class labels at the model's threshold."""
        if not self.target.classes:
            return predictions[:, 0]
        return self.target.decode_labels(self.decision.predict_classes(predictions))

    def predict_by_k(
        self, frame: pd.DataFrame, k_values: Sequence[int], known_features: KnownFeatures = None
    ) -> Floats:
        """Return a row x k array of predicted values or class indices."""
        engine, queries = self._prepare_search(frame, known_features)
        return predict_by_k(engine, queries, np.array(k_values), self.config.weights, self.config.p)

    def predict_with_ties(self, frame: pd.DataFrame) -> tuple[Floats, Mask]:
        """Return the predictions and a mask of the rows with a tie at the k-th distance."""
        engine, queries = self._prepare_search(frame)
        k = self.config.k
        votes = np.empty((len(queries), engine.point_targets.class_count))
        is_tied = np.zeros(len(queries), bool)

        def record_block(block: Neighbors, targets: PointTargets) -> None:
            votes[block.rows] = compute_row_votes(block, targets, k, self.config.weights)
            neighbor_counts = np.add.reduceat(targets.counts[block.points], block.offsets[:-1])
            is_tied[block.rows] = neighbor_counts[block.list_indices] > k

        visit_neighbors(engine, queries, k, self.config.p, record_block)
        return apply_adjustment(engine, votes, queries), is_tied

    def predict_with_spreads(
        self, frame: pd.DataFrame, known_features: KnownFeatures = None
    ) -> tuple[Floats, Floats]:
        """Return the predictions and each one's RMS difference from its neighbours' targets."""
        engine, queries = self._prepare_search(frame, known_features)
        config = self.config
        engine.require_k_rows(config.k)
        spread_k = min(len(self.index.rows), max(config.k, _MIN_NEIGHBORS_FOR_SPREAD))
        votes, neighbor_means, mean_squares = np.empty((3, len(frame)))

        def record_block(block: Neighbors, targets: PointTargets) -> None:
            squared_targets = targets._replace(values=targets.squared_deviations)
            votes[block.rows] = compute_row_votes(block, targets, config.k, config.weights)[:, 0]
            neighbor_means[block.rows] = compute_row_votes(block, targets, spread_k, "uniform")[
                :, 0
            ]
            mean_squares[block.rows] = compute_row_votes(
                block, squared_targets, spread_k, "uniform"
            )[:, 0]

        visit_neighbors(engine, queries, spread_k, config.p, record_block)
        overall_mean = np.average(engine.point_targets.values, weights=engine.point_targets.counts)
        variances = mean_squares - (neighbor_means - overall_mean) ** 2
        spreads = np.sqrt(variances.clip(0) + (neighbor_means - votes) ** 2)
        residual_scales = queries[:, -1] if engine.adjustment else 1
        return apply_adjustment(engine, votes[:, None], queries)[:, 0], spreads * residual_scales

    def predict_intervals(
        self, frame: pd.DataFrame, known_features: KnownFeatures = None
    ) -> Intervals:
        if self.calibration is None:
            raise ValueError("`calibration` is None. Call `Trainer.calibrate` on this model first.")
        y_pred, spreads = self.predict_with_spreads(frame, known_features)
        is_extrapolated, diagnostics = find_extrapolated_rows(
            self.data, self.index, frame, self.calibration.is_valid_for_future
        )
        bounds = self.calibration.compute_bounds(y_pred, spreads)
        lower, upper = (np.where(is_extrapolated, np.nan, bound) for bound in bounds)
        return Intervals(y_pred, lower, upper, diagnostics)

    def list_neighbors(
        self, frame: pd.DataFrame, known_features: KnownFeatures = None, **list_limits: int | None
    ) -> NeighborLists:
        return self.index.list_neighbors(
            frame, self.config, known_features, self.target, **list_limits
        )

    def _prepare_search(
        self, frame: pd.DataFrame, known_features: KnownFeatures = None
    ) -> tuple[Index, Floats]:
        return self.index.get_engine(known_features, self.target), self.index.transform(
            frame, known_features
        )
