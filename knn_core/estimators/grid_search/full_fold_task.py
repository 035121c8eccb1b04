"""A search task that needs a whole fold's predictions at once.

That applies to scorers without an accumulator, and to scikit-learn's own estimators, which break
ties in their own way.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from threading import RLock
from typing import Any, cast

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from knn_core.estimators.grid_search.array_folds import ArrayFolds, PipelinePreprocessor
from knn_core.estimators.grid_search.precomputed_estimator import (
    attach_predictions,
    create_candidate,
)
from knn_core.estimators.grid_search.sklearn_ties import (
    SklearnReference,
    find_ambiguous_rows,
    find_near_ties,
)
from knn_core.runtime.arrays import Floats, Ints, Mask
from knn_core.runtime.cancellation import raise_if_cancelled
from knn_core.runtime.errors import UnsupportedByEngineError
from knn_core.scoring.search_tasks import SearchTask
from knn_core.search.engine.index import Index
from knn_core.search.engine.records import Queries
from knn_core.search.engine.tie_aggregation import find_aggregated_neighbors
from knn_core.search.votes import Weighting, compute_votes, get_top_k_entries

_MAX_PREDICTIONS_PER_CHUNK = 1 << 22
_scorer_lock = RLock()  # A user's scorer need not be thread-safe.


@dataclass(frozen=True)
class FullFoldTask(SearchTask):
    group_id: int = 0  # Identifies `knn`, which is not hashable.
    is_sklearn: bool = False
    knn: Any = field(default=None, compare=False)  # Its k and weights are those of no candidate.
    step_name: str = ""
    scorer: Any = field(default=None, compare=False)  # None if the accumulators have every score.

    def compute_scores(
        self, folds: Any, engine: Index, queries: Queries, rows: Ints
    ) -> dict[str, Floats]:
        search = _FoldSearch(self, folds, queries, rows)
        score_chunk = self._call_scorer if self.scorer else self._accumulate_scores
        scores: dict[str, Floats] = {}
        for weighting_index, weighting in enumerate(self.weightings):
            for k_slice, predictions in search.iterate_predictions(weighting):
                raise_if_cancelled()
                chunk_scores = score_chunk(search, weighting, self.k_values[k_slice], predictions)
                for name, values in chunk_scores.items():
                    shape = len(self.weightings), len(self.k_values)
                    scores.setdefault(name, np.empty(shape))[weighting_index, k_slice] = values
        return scores

    def _accumulate_scores(
        self,
        search: _FoldSearch,
        weighting: Weighting,
        k_values: Sequence[int],
        predictions: Floats,
    ) -> dict[str, Any]:
        def score_predictions(values: Floats, as_probabilities: bool) -> Any:
            for k_index, k in enumerate(k_values):
                search.resolve_ties(values[:, k_index], k, weighting, as_probabilities)
            accumulator = self.create_accumulator(search.folds, search.rows, len(k_values))
            accumulator.add(np.arange(len(values)), np.arange(len(values)), values)
            return accumulator.compute_scores()

        overrides = {}
        if self.optional_metrics and search.reference and search.folds.class_count:
            # In a tied vote, scikit-learn's `predict` can differ from its highest probability.
            probability_scores = score_predictions(predictions.copy(), as_probabilities=True)
            overrides = {name: probability_scores[name] for name in self.optional_metrics}
        return {**score_predictions(predictions, as_probabilities=False), **overrides}

    def _call_scorer(
        self,
        search: _FoldSearch,
        weighting: Weighting,
        k_values: Sequence[int],
        predictions: Floats,
    ) -> dict[str, Any]:
        folds = search.folds
        X, y = _safe_indexing(folds.X, search.rows), _safe_indexing(folds.labels, search.rows)
        # scikit-learn's own scorers do not modify their arguments, but a user's might.
        is_trusted = _is_sklearn_scorer(self.scorer)
        # For scikit-learn's estimators, `knn.weights` distinguishes None from "uniform".
        weights = self.knn.weights if self.is_sklearn and weighting == "uniform" else weighting

        def get_predictions(k_index: int, method: str) -> Any:
            values = predictions[:, k_index].copy()
            search.resolve_ties(values, k_values[k_index], weighting, method == "predict_proba")
            if np.isnan(values).any():
                raise UnsupportedByEngineError(
                    "a weights function gave some row's neighbours no finite weight"
                )
            if not folds.class_count:
                return values[:, 0]
            y_proba = values[:, search.present_classes]
            if method == "predict_proba":
                return y_proba
            return search.get_fitted_knn(k_values[k_index]).classes_[y_proba.argmax(axis=1)]

        results = []
        with _scorer_lock:
            for k_index, k in enumerate(k_values):
                shared = search.fold.steps, X, y
                steps, X_scored, y_true = shared if is_trusted else deepcopy(shared)
                knn = search.get_fitted_knn(k)
                estimator = create_candidate(knn, steps, self.step_name, k, weights)
                with attach_predictions(
                    estimator, X, partial(get_predictions, k_index), bool(folds.class_count)
                ):
                    score = self.scorer(estimator, X_scored, y_true)
                results.append(score if isinstance(score, dict) else {"": score})
        return {name: [float(result[name]) for result in results] for name in results[0]}


def _is_sklearn_scorer(scorer: Any) -> bool:
    scorers = getattr(scorer, "_scorers", {"": scorer}).values()
    return all(type(item).__module__.startswith("sklearn.") for item in scorers)


class _FoldSearch:
    """One fold's neighbours, which are kept in memory for every k and weighting."""

    def __init__(self, task: FullFoldTask, folds: ArrayFolds, queries: Queries, rows: Ints) -> None:
        self.task, self.folds, self.queries, self.rows = task, folds, queries, rows
        self.preprocessor = cast(PipelinePreprocessor, task.preprocessor)
        self.fold = folds.get_fitted_fold(task.fold, self.preprocessor)
        self.engine = self.fold.prepared.engine
        self.train_rows, _ = folds.splits[task.fold]
        self._fitted_knns: dict[bool, Any] = {}
        self.present_classes = np.unique(folds.y[self.train_rows] if folds.class_count else 0)
        # One more neighbour reveals a tie at the k-th distance.
        extra_count = 1 if task.is_sklearn else 0
        k = min(task.k_values[-1] + extra_count, len(self.train_rows))
        self.blocks = [
            (deepcopy(block), targets)
            for block, targets in find_aggregated_neighbors(self.engine, queries, k, task.p)
        ]
        self.reference: SklearnReference | None = None
        if task.is_sklearn:
            self._prepare_tie_breaking(k)

    def get_fitted_knn(self, k: int) -> Any:
        """Return a k-NN estimator whose index equals that of a fit with `n_neighbors=k`."""
        # From this k, scikit-learn selects brute force, which breaks ties differently.
        is_large_k = self.task.is_sklearn and k >= len(self.train_rows) // 2
        if is_large_k not in self._fitted_knns:
            y_train = _safe_indexing(self.folds.labels, self.train_rows)
            knn = clone(self.task.knn).set_params(n_neighbors=k, weights="uniform")
            self._fitted_knns[is_large_k] = knn.fit(self.fold.X_train, y_train)
        return self._fitted_knns[is_large_k]

    def iterate_predictions(self, weighting: Weighting) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of the task's k values, and its row x k x class predictions."""
        row_count, width = len(self.rows), max(1, self.folds.class_count)
        chunk_size = max(1, _MAX_PREDICTIONS_PER_CHUNK // (row_count * width))
        for start in range(0, len(self.task.k_values), chunk_size):
            k_slice = slice(start, start + chunk_size)
            k_values = np.array(self.task.k_values[k_slice], np.int64)
            predictions = np.empty((row_count, len(k_values), width))
            for block, targets in self.blocks:
                votes = compute_votes(block, targets, k_values, weighting)
                predictions[block.rows] = votes[block.list_indices]
            if self.engine.adjustment and (expected := self.queries.expected_values) is not None:
                predictions = self.engine.adjustment.adjust_votes(predictions, expected)
            yield k_slice, predictions

    def resolve_ties(
        self, predictions: Floats, k: int, weighting: Weighting, as_probabilities: bool
    ) -> None:
        """Overwrite the ambiguous rows of `predictions` with scikit-learn's results."""
        if not self.reference:
            return
        is_classification = bool(self.folds.class_count)
        y_proba = predictions if is_classification else None
        is_ambiguous = find_ambiguous_rows(
            self.is_near_tie, k, weighting, y_proba, as_probabilities, self.vote_tolerance
        )
        if not is_ambiguous.any():
            return
        if is_classification and weighting == "uniform":
            # Undo our rounding, so that equal probabilities from both sources stay equal.
            predictions[:] = np.rint(predictions * k) / k
        method = "predict_proba" if is_classification and as_probabilities else "predict"
        result = self.reference.predict_rows(method, is_ambiguous, k, weighting)
        predictions[is_ambiguous] = 0
        if method == "predict_proba":
            predictions[np.ix_(is_ambiguous, self.present_classes)] = result
        elif is_classification:
            predictions[is_ambiguous, result] = 1
        else:
            predictions[is_ambiguous, 0] = result

    def _prepare_tie_breaking(self, k: int) -> None:
        task, folds, X = self.task, self.folds, self.fold.X_validation
        if folds.class_count and len(self.present_classes) < 2:
            raise UnsupportedByEngineError("a training fold has only one class")
        if task.on_training_rows:
            X = folds.transform_rows(self.fold.steps, self.rows)
        reference = SklearnReference(task.knn, self.fold.X_train, folds.y[self.train_rows], X)
        if task.fold == 0:
            reference.validate_estimator()
        is_float32 = bool(np.any(np.float32 == getattr(X, "dtypes", getattr(X, "dtype", 0))))
        self.is_near_tie = self._find_near_ties(k, is_float32)
        self.vote_tolerance = 1e-4 if is_float32 else 1e-9
        # Without tied distances, a weighted vote is almost never tied either.
        if self.is_near_tie.any() or is_float32 or any(map(callable, task.weightings)):
            self.reference = reference

    def _find_near_ties(self, k: int, is_float32: bool) -> Mask:
        distances, space = np.empty((len(self.rows), k)), self.preprocessor.space
        for block, targets in self.blocks:
            entries = get_top_k_entries(block, targets.counts, k)[0]
            distances[block.rows] = block.distances[entries][block.list_indices]
        if space.squared_distance_scale:
            distances **= 0.5
        arrays = (self.engine.tree.rows, self.queries.points) if self.task.p == 2 else ()
        max_squared_norm = max(
            (np.einsum("rc,rc->r", rows, rows).max() for rows in arrays), default=0
        )
        return find_near_ties(distances, max_squared_norm, is_float32, space.is_cosine)
