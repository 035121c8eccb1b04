"""Estimate every cell of a grid from a sample of the last fold's validation rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from knn_core.runtime.arrays import Floats, Ints
from knn_core.scoring.candidates import CandidateGroup, plan_searches, score_candidates
from knn_core.scoring.folds import DatasetFolds
from knn_core.scoring.search_tasks import SearchTask
from knn_core.tasks.sweep.result import SweepResult

_MIN_SAMPLE_SIZE = 1_000
_MAX_SAMPLE_SIZE = 5_000
_MIN_ROWS_PER_CLASS = 50
_MAX_BATCHES = 10


def estimate_sweep(
    template: SweepResult, folds: DatasetFolds, groups: list[CandidateGroup]
) -> SweepResult:
    """The result's `fold_scores` has one column per batch. Their mean is the sample's score."""
    last_fold, metric = len(folds.splits) - 1, template.metric
    sample_rows = folds.splits[last_fold][1][
        : _compute_sample_size(folds)
    ]  # The rows are shuffled.
    batch_count = min(_MAX_BATCHES, int(_get_group_codes(folds, sample_rows).max()) + 1)
    sampled_groups = [
        CandidateGroup(
            _SampleTask(
                task.preprocessor,
                task.p,
                task.optional_metrics,
                sample_size=len(sample_rows),
                batch_count=batch_count,
            ),
            candidates,
        )
        # Sorted by p, so that the threads start on different preprocessors.
        for task, candidates in sorted(groups, key=lambda group: group.task.p)
    ]
    scores = np.full((sum(part.size for part in template.grid), batch_count), np.nan)
    for result in score_candidates(folds, plan_searches(folds, sampled_groups, [last_fold])):
        scores[result.positions] = result.by_scorer[metric.scorer]
    is_time_series = folds.data.split.is_time_series
    is_tail_sensitive = metric.name == "rmse" and not is_time_series
    return replace(
        template,
        fold_scores=metric.apply_sign(scores),
        sample_size=len(sample_rows),
        is_latest_period=is_time_series,
        relative_uncertainty=_compare_deviations(folds.y, sample_rows)
        if is_tail_sensitive
        else 0.0,
    )


def _compare_deviations(y: Floats, sample_rows: Ints) -> float:
    """Return the relative difference between the standard deviations of `y` and `y[sample_rows]`.

    Outliers can dominate a squared error, and batches without them underestimate its variance.
    """
    sample_deviation = y[sample_rows].std()
    return float(abs(y.std() / sample_deviation - 1)) if sample_deviation else 0.0


def _compute_sample_size(folds: DatasetFolds) -> int:
    if not folds.class_count:
        return _MIN_SAMPLE_SIZE
    class_counts = np.unique(folds.y[folds.splits[-1][1]], return_counts=True)[1]
    sample_size = _MIN_ROWS_PER_CLASS / (class_counts.min() / class_counts.sum())
    return int(np.clip(sample_size, _MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE))


def _get_group_codes(folds: DatasetFolds, rows: Ints) -> Ints:
    """Return group codes from 0. Batches contain whole groups, whose errors are correlated."""
    split = folds.data.split
    return pd.factorize(split.groups[split.train_rows[rows]])[0]


@dataclass(frozen=True)
class _SampleTask(SearchTask):
    batch_count: int = _MAX_BATCHES

    def create_accumulator(self, folds: Any, rows: Ints, k_count: int) -> Any:
        batch_ids = _get_group_codes(folds, rows) % self.batch_count
        create_for_rows = partial(super().create_accumulator, folds, k_count=k_count)
        batch_accumulators = [
            create_for_rows(rows[batch_ids == batch_id]) for batch_id in range(self.batch_count)
        ]
        return _BatchAccumulator(batch_ids, create_for_rows(rows), batch_accumulators)


class _BatchAccumulator:
    """Centers the batch scores on the total score, because a small batch biases RMSE."""

    def __init__(
        self, batch_ids: Ints, total_accumulator: Any, batch_accumulators: list[Any]
    ) -> None:
        self.batch_ids, self.total_accumulator, self.batch_accumulators = (
            batch_ids,
            total_accumulator,
            batch_accumulators,
        )
        self.index_in_batch = pd.Series(batch_ids).groupby(batch_ids).cumcount().to_numpy()

    def add(self, rows: Ints, list_indices: Ints, votes: Floats) -> None:
        self.total_accumulator.add(rows, list_indices, votes)
        for batch_id, accumulator in enumerate(self.batch_accumulators):
            is_in_batch = self.batch_ids[rows] == batch_id
            accumulator.add(
                self.index_in_batch[rows[is_in_batch]],
                np.arange(is_in_batch.sum()),
                votes[list_indices[is_in_batch]],
            )

    def compute_scores(self) -> dict[str, Floats]:
        """Return a k x batch array for each scorer."""
        batch_scores, scores = [batch.compute_scores() for batch in self.batch_accumulators], {}
        for name, total_scores in self.total_accumulator.compute_scores().items():
            score_matrix = np.ma.masked_invalid(
                np.column_stack([batch[name] for batch in batch_scores])
            )
            scores[name] = total_scores[:, None] + (
                score_matrix - score_matrix.mean(axis=1)[:, None]
            ).filled(0)
        return scores
