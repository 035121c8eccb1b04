"""The interface through which `score_candidates` accesses cross-validation folds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from knn_core.model.saved_model import SavedModel
from knn_core.model.trainer import build_partition_index
from knn_core.recipe.model_config import PreprocessorConfig
from knn_core.runtime.arrays import Ints
from knn_core.runtime.cache import CacheNamespace, memoize_large
from knn_core.runtime.fingerprint import Fingerprinted
from knn_core.search.engine.index import Index
from knn_core.search.engine.records import Queries
from knn_core.validation.labeled_dataset import LabeledDataset


class PreparedFold(NamedTuple):
    engine: Index  # Search index over the fold's training rows.
    queries: Queries  # The fold's encoded validation rows.


class Folds[P: Hashable](Protocol):
    """`P` identifies a preprocessor, which is fitted on each fold's training rows alone."""

    @property
    def y(self) -> Any:
        """Regression targets, or class indices below `class_count`."""

    @property
    def class_count(self) -> int:
        """Number of classes, or 0 for regression."""

    @property
    def splits(self) -> Sequence[tuple[Ints, Ints]]:
        """The training and validation indices into `y` of each fold."""

    def prepare_fold(self, fold: int, preprocessor: P) -> PreparedFold: ...

    def prepare_queries(self, fold: int, preprocessor: P, rows: Ints) -> Queries: ...


@dataclass(frozen=True, eq=False)
class DatasetFolds(Fingerprinted):
    """The folds of an analysis. Sliders, sweeps and explanations share their cached indexes."""

    data: LabeledDataset
    saved_model: SavedModel | None = None

    @property
    def namespace(self) -> CacheNamespace:
        return self.data.namespace

    @cached_property
    def y(self) -> Any:
        return self.data.target.values[self.data.split.train_rows]

    @property
    def class_count(self) -> int:
        return len(self.data.target.classes)

    @property
    def splits(self) -> Sequence[tuple[Ints, Ints]]:
        return self.data.split.folds

    def prepare_fold(self, fold: int, preprocessor: PreprocessorConfig) -> PreparedFold:
        index = build_partition_index(self.data, fold, preprocessor, self.saved_model)
        engine = index.get_engine(target=self.data.target)
        return PreparedFold(engine, self._prepare_validation_queries(fold, preprocessor))

    def prepare_queries(self, fold: int, preprocessor: PreprocessorConfig, rows: Ints) -> Queries:
        index = build_partition_index(self.data, fold, preprocessor, self.saved_model)
        frame = self.data.get_features(self.data.split.train_rows[rows])
        return index.get_engine(target=self.data.target).prepare_queries(index.transform(frame))

    @memoize_large
    def _prepare_validation_queries(self, fold: int, preprocessor: PreprocessorConfig) -> Queries:
        return enable_warm_start(self.prepare_queries(fold, preprocessor, self.splits[fold][1]))


def enable_warm_start(queries: Queries) -> Queries:
    """Return `queries` with a cache of distance bounds, which searches at a larger p reuse."""
    return replace(queries, distance_bounds={})
