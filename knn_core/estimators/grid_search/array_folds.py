"""The folds of a user's X and y, with the user's own pipeline steps as the preprocessor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.utils import _safe_indexing, check_array

from knn_core.estimators.knn import ARRAY_CHECKS
from knn_core.runtime.arrays import Ints
from knn_core.runtime.cache import CacheNamespace
from knn_core.scoring.folds import PreparedFold, enable_warm_start
from knn_core.search.engine.index import Index
from knn_core.search.engine.records import Queries
from knn_core.search.spaces import MetricSpace


@dataclass(frozen=True)
class PipelinePreprocessor:
    pipeline_id: int  # Equal for candidates whose `pipeline` has the same parameters.
    pipeline: Any = field(compare=False)  # The unfitted steps before the k-NN, or None.
    space: MetricSpace
    adjust: bool
    match: int
    keep_rows: bool  # Whether `FittedFold.X_train` and `X_validation` are needed.


class FittedFold(NamedTuple):
    prepared: PreparedFold
    X_train: Any  # As the pipeline transformed it, or None.
    X_validation: Any
    steps: list[tuple[str, Any]]  # The fitted pipeline steps.


@dataclass(frozen=True, eq=False)
class ArrayFolds:
    """Its cache namespace is private, so a fold and a preprocessor are a complete key."""

    X: Any
    labels: Any  # The user's y.
    y: Any
    class_count: int
    splits: Sequence[tuple[Ints, Ints]]
    namespace: CacheNamespace = field(default_factory=CacheNamespace)

    def prepare_fold(self, fold: int, preprocessor: PipelinePreprocessor) -> PreparedFold:
        return self.get_fitted_fold(fold, preprocessor).prepared

    def prepare_queries(self, fold: int, preprocessor: PipelinePreprocessor, rows: Ints) -> Queries:
        fitted = self.get_fitted_fold(fold, preprocessor)
        X = self.transform_rows(fitted.steps, rows)
        return _to_queries(fitted.prepared.engine, preprocessor.space, X)

    def get_fitted_fold(self, fold: int, preprocessor: PipelinePreprocessor) -> FittedFold:
        key = fold, replace(preprocessor, pipeline=None)
        return self.namespace.get_large_object(key, partial(self._fit_fold, fold, preprocessor))

    def transform_rows(self, steps: list[tuple[str, Any]], rows: Ints) -> Any:
        """Step by step, because a `Pipeline` that ends in a stateless step counts as unfitted."""
        X = _safe_indexing(self.X, rows)
        for _, step in steps:
            if step is not None and step != "passthrough":
                X = step.transform(X)
        return X

    def _fit_fold(self, fold: int, preprocessor: PipelinePreprocessor) -> FittedFold:
        train_rows, validation_rows = self.splits[fold]
        X_train, steps = _safe_indexing(self.X, train_rows), []
        if preprocessor.pipeline:
            pipeline = clone(preprocessor.pipeline)
            X_train = pipeline.fit_transform(X_train, _safe_indexing(self.labels, train_rows))
            steps = pipeline.steps
        X_validation = self.transform_rows(steps, validation_rows)
        engine = preprocessor.space.build_index(
            check_array(X_train, **ARRAY_CHECKS),
            self.y[train_rows],
            self.class_count,
            preprocessor.adjust,
            preprocessor.match,
        )
        queries = enable_warm_start(_to_queries(engine, preprocessor.space, X_validation))
        if not preprocessor.keep_rows:
            X_train = X_validation = None
        return FittedFold(PreparedFold(engine, queries), X_train, X_validation, steps)


def _to_queries(engine: Index, space: MetricSpace, X: Any) -> Queries:
    return engine.prepare_queries(
        space.transform_rows(check_array(X, **ARRAY_CHECKS), are_queries=True)
    )
