"""Fit one configuration on the partitions of a labelled dataset."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from knn_core.model.decision import Decision, find_best_threshold, needs_threshold
from knn_core.model.encoding import get_adjustment_model, get_table_encoder
from knn_core.model.fitted_model import FittedModel
from knn_core.model.intervals import Calibration, fit_calibration
from knn_core.model.neighbor_index import NeighborIndex
from knn_core.model.partitions import Partition, Window, get_partition_rows
from knn_core.model.saved_model import SavedModel
from knn_core.recipe.model_config import ModelConfig, PreprocessorConfig
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.cache import CacheNamespace, memoize
from knn_core.runtime.fingerprint import Fingerprinted
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.metrics import Metric
from knn_core.validation.target import Target

_MAX_CALIBRATION_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Trainer(Fingerprinted):
    """Fits models lazily, and caches every fitted encoder and calibration."""

    data: LabeledDataset
    config: ModelConfig
    saved_model: SavedModel | None = None  # A project's model, if it was fitted on `data`.

    @property
    def namespace(self) -> CacheNamespace:
        return self.data.namespace

    @property
    def target(self) -> Target:
        return self.data.target

    def with_parameters(self, **parameters: Any) -> Self:
        return replace(self, config=self.config.change(**parameters))

    def fit(self, partition: Partition = "training") -> FittedModel:
        config = self.config.preprocessor_config
        index = build_partition_index(self.data, partition, config, self.saved_model)
        return FittedModel(self.data, self.config, partition, index)

    def fit_folds(self, max_rows: int | None = None) -> Iterator[tuple[FittedModel, Ints]]:
        """Yield each fold's model and validation rows, with at most `max_rows` rows in total."""
        split = self.data.split
        rows_per_fold = max_rows and max_rows // len(split.folds)
        for fold, (_, validation_rows) in enumerate(split.folds):
            yield self.fit(fold), split.train_rows[validation_rows[:rows_per_fold]]

    def list_test_partitions(self) -> list[tuple[Partition, Ints]]:
        """Return each test window's partition and rows. A horizon implies a rolling origin."""
        split = self.data.split
        return [
            (Window(window) if window else "training", split.get_test_fold(window)[1])
            for window in split.test_windows
        ]

    def fit_test_windows(self) -> Iterator[tuple[FittedModel, Ints]]:
        for partition, rows in self.list_test_partitions():
            yield self.fit(partition), rows

    @memoize
    def predict_out_of_fold(self, max_rows: int | None = None) -> list[tuple[Any, Floats]]:
        """Return each fold's `y_true` and predictions."""
        return [
            (self.target.values[rows], model.predict_rows(rows))
            for model, rows in self.fit_folds(max_rows)
        ]

    def calibrate(self, model: FittedModel) -> FittedModel:
        """Return `model` with the calibration of its intervals. A classifier needs none."""
        if self.target.classes:
            return model
        saved_model = self._get_matching_saved_model()
        return replace(
            model, calibration=(saved_model and saved_model.calibration) or self._fit_calibration()
        )

    def resolve_decision(self, requested_decision: Decision, metric: Metric) -> Decision:
        """Tune a missing threshold by cross-validation if the classes are imbalanced."""
        if requested_decision.threshold is not None or not needs_threshold(self.data, metric):
            return requested_decision
        saved_model = self._get_matching_saved_model()
        if (
            saved_model
            and saved_model.decision.is_inferred
            and (saved_model.metric_name, saved_model.decision.positive)
            == (metric.name, requested_decision.positive)
        ):
            return saved_model.decision
        threshold = self._find_threshold(requested_decision.positive, metric)
        return Decision(requested_decision.positive, threshold, is_inferred=True)

    def export_model(
        self, data_fingerprint: str, requested_decision: Decision, metric: Metric
    ) -> SavedModel:
        data, config, saved_model = self.data, self.config, self.saved_model
        partitions: list[Partition] = ["training", "all", *range(len(data.split.folds))]
        return SavedModel(
            data_fingerprint=data_fingerprint,
            hyperparameters=config.hyperparameters,
            metric_name=metric.name,
            column_encoders={
                partition: self.fit(partition).index.encoder.columns for partition in partitions
            },
            adjustment_models={
                partition: get_adjustment_model(data, partition, saved_model)
                for partition in (partitions if config.adjust else ())
            },
            calibration=self.calibrate(self.fit()).calibration,
            decision=self.resolve_decision(requested_decision, metric),
        )

    def _get_matching_saved_model(self) -> SavedModel | None:
        saved_model = self.saved_model
        return (
            saved_model
            if saved_model and saved_model.hyperparameters == self.config.hyperparameters
            else None
        )

    @memoize
    def _fit_calibration(self) -> Calibration:
        is_nonnegative = self.target.values[self.data.split.train_rows].min() >= 0
        out_of_fold_results = self._predict_with_spreads(self.fit_folds(_MAX_CALIBRATION_ROWS))
        calibration = fit_calibration(*out_of_fold_results, is_nonnegative)
        if not self.data.split.is_time_series:
            return calibration
        test_results = self._predict_with_spreads(self.fit_test_windows())
        return replace(calibration, is_valid_for_future=calibration.is_valid_for(*test_results))

    def _predict_with_spreads(
        self, models: Iterable[tuple[FittedModel, Ints]]
    ) -> tuple[Floats, Floats, Floats]:
        results: list[Any] = []
        for model, all_rows in models:
            rows = all_rows[:_MAX_CALIBRATION_ROWS]
            predictions = model.predict_with_spreads(self.data.get_features(rows))
            results.append((self.target.values[rows], *predictions))
        y_true, y_pred, spreads = map(np.concatenate, zip(*results, strict=True))
        return y_true, y_pred, spreads

    @memoize
    def _find_threshold(self, positive: int, metric: Metric) -> float:
        fold_predictions = self.predict_out_of_fold(_MAX_CALIBRATION_ROWS)
        y_true, y_proba = map(np.concatenate, zip(*fold_predictions, strict=True))
        return find_best_threshold(y_true, y_proba, positive, metric)


def build_partition_index(
    data: LabeledDataset,
    partition: Partition,
    config: PreprocessorConfig,
    saved_model: SavedModel | None,
) -> NeighborIndex:
    encoder = get_table_encoder(data, partition, config, saved_model)
    return NeighborIndex(data.features, get_partition_rows(data.split, partition), encoder)
