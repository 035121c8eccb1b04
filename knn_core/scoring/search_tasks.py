"""The unit of work: one search of one fold, which scores every k and weighting."""

from collections.abc import Hashable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from knn_core.runtime.arrays import Floats, Ints
from knn_core.scoring.accumulators import ClassificationAccumulator, RegressionAccumulator
from knn_core.scoring.folds import Folds
from knn_core.search.engine.index import Index
from knn_core.search.engine.records import Queries
from knn_core.search.engine.tie_aggregation import find_aggregated_neighbors
from knn_core.search.votes import Weighting, compute_votes


class TaskScores(NamedTuple):
    by_scorer: dict[str, Floats]  # weighting x k, where higher is better.
    fit_seconds: float
    score_seconds: float


@dataclass(frozen=True)
class SearchTask:
    preprocessor: Hashable  # The `preprocessor` argument of `Folds.prepare_fold`.
    p: float
    optional_metrics: tuple[str, ...] = ()  # Scorers that are computed only on request.
    fold: int = 0
    k_values: tuple[int, ...] = ()  # Ascending.
    weightings: tuple[Weighting, ...] = ()
    on_training_rows: bool = False
    sample_size: int | None = None  # If set, only the first `sample_size` rows are scored.

    def run(self, folds: Folds[Any]) -> TaskScores:
        start_time = perf_counter()
        prepared_fold = folds.prepare_fold(self.fold, self.preprocessor)
        fit_end_time = perf_counter()
        train_rows, rows = folds.splits[self.fold]
        queries = prepared_fold.queries
        if self.on_training_rows or self.sample_size:
            rows = (train_rows if self.on_training_rows else rows)[: self.sample_size]
            queries = folds.prepare_queries(self.fold, self.preprocessor, rows)
        scores = self.compute_scores(folds, prepared_fold.engine, queries, rows)
        return TaskScores(scores, fit_end_time - start_time, perf_counter() - fit_end_time)

    def compute_scores(
        self, folds: Any, engine: Index, queries: Queries, rows: Ints
    ) -> dict[str, Floats]:
        """Accumulate block by block, so that a fold's neighbours are never all in memory."""
        k_values, adjustment = np.array(self.k_values, np.int64), engine.adjustment
        accumulators = [
            self.create_accumulator(folds, rows, len(k_values)) for _ in self.weightings
        ]
        return_class_indices = (
            bool(folds.class_count) and not self.optional_metrics and not adjustment
        )
        votes_per_query = 1 if return_class_indices else len(k_values) * folds.class_count
        blocks = find_aggregated_neighbors(
            engine, queries, self.k_values[-1], self.p, votes_per_query
        )
        for block, targets in blocks:
            for weighting, accumulator in zip(self.weightings, accumulators, strict=True):
                votes = compute_votes(block, targets, k_values, weighting, return_class_indices)
                list_indices = block.list_indices
                # Rows that share a neighbour list can still have different adjustments.
                if adjustment and queries.expected_values is not None:
                    expected_values = queries.expected_values[block.rows]
                    votes = adjustment.adjust_votes(votes[list_indices], expected_values)
                    list_indices = np.arange(len(votes))
                accumulator.add(block.rows, list_indices, votes)
        scores_by_weighting = [accumulator.compute_scores() for accumulator in accumulators]
        return {
            name: np.stack([scores[name] for scores in scores_by_weighting])
            for name in scores_by_weighting[0]
        }

    def create_accumulator(self, folds: Any, rows: Ints, k_count: int) -> Any:
        y_true = folds.y[rows]
        if folds.class_count:
            return ClassificationAccumulator(
                y_true, k_count, folds.class_count, self.optional_metrics
            )
        return RegressionAccumulator(y_true, k_count, self.optional_metrics)
