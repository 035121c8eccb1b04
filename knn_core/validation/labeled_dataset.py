"""Features, a target and a split: all the data that a score depends on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from knn_core.dataset.dataset import Dataset
from knn_core.encoders.table_encoder import GROUP_INDEX_NAME
from knn_core.limits import MAX_K
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.cache import CacheNamespace, memoize
from knn_core.runtime.fingerprint import Fingerprinted
from knn_core.runtime.names import find_name
from knn_core.validation.metrics import METRICS, Metric
from knn_core.validation.splits import Split
from knn_core.validation.target import Target

_MIN_MAJORITY_FRACTION = 0.8  # Minimum majority class fraction of an imbalanced target.


@dataclass(frozen=True, eq=False)
class TimeAxis(Fingerprinted):
    columns: tuple[str, ...]  # One column, or a year, month and day. Empty for the row order.
    timestamps: Floats  # One per table row, in days, the column's unit or row indices.
    is_date: bool
    horizon: float | None


@dataclass(frozen=True, eq=False)
class LabeledDataset(Fingerprinted):
    """Contains only the used columns, so changing another column invalidates no cached result."""

    features: Dataset  # Sorted by name, so that the order of columns changes no result.
    target: Target
    split: Split  # Restricted to the rows that the model uses.
    time_axis: TimeAxis | None  # None unless the split is a time series or drift was detected.

    @property
    def namespace(self) -> CacheNamespace:
        return self.features.namespace

    @property
    def max_k(self) -> int:
        return min(MAX_K, *(len(train_indices) for train_indices, _ in self.split.folds))

    @property
    def has_rare_classes(self) -> bool:
        return bool(self.target.classes) and _is_imbalanced(self._without_features)

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that are defined on every fold, with the default first."""
        target, has_target_variance = self.target, _does_every_fold_vary(self._without_features)
        is_defined = {
            "r2": has_target_variance,
            "roc_auc": has_target_variance and len(target.classes) == 2,
            "median_miss": not (target.values <= 0).any(),
        }
        metrics = [
            metric.with_unit(target.unit)
            for metric in METRICS.values()
            if metric.task == target.task and is_defined.get(metric.name, True)
        ]
        if self.has_rare_classes:
            priorities = {"roc_auc": 0, "balanced_accuracy": 1}
            metrics.sort(key=lambda metric: priorities.get(metric.name, 2))
        return metrics

    def get_metric(self, name: str | None = None) -> Metric:
        metrics = {metric.name: metric for metric in self.metrics}
        return metrics[find_name(name, metrics, "suitable metric") if name else next(iter(metrics))]

    def get_features(self, rows: Ints) -> pd.DataFrame:
        """Return X for the table positions `rows`. Its index contains their group ids."""
        frame = self.features.frame.take(rows)
        frame.index = pd.Index(self.split.groups[rows], name=GROUP_INDEX_NAME)
        return frame

    def drop_incomplete_rows(self) -> Self:
        """Return a copy without the rows that have a missing feature. Fold ids are preserved."""
        return replace(self, split=_select_complete_rows(self))

    @cached_property
    def _without_features(self) -> Self:
        return replace(self, features=self.features.select(()))


@memoize
def _select_complete_rows(data: LabeledDataset) -> Split:
    is_complete = data.features.frame.notna().all(axis=1).to_numpy()
    condition = "have no missing feature. Impute missing values instead, or use fewer features"
    return data.split.filter_rows(is_complete, condition)


@memoize
def _does_every_fold_vary(data: LabeledDataset) -> bool:
    train_rows = data.split.train_rows
    fold_targets = (
        data.target.values[train_rows[validation_indices]]
        for _, validation_indices in data.split.folds
    )
    return all(values.min() < values.max() for values in fold_targets)


@memoize
def _is_imbalanced(data: LabeledDataset) -> bool:
    class_counts = np.bincount(data.target.values[data.split.rows])
    return bool(class_counts.max() / class_counts.sum() >= _MIN_MAJORITY_FRACTION)
