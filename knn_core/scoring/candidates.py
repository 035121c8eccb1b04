"""The scoring function shared by sliders, sweeps, Auto-tune and `KNNGridSearchCV`."""

from bisect import bisect_right
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.executor import get_thread_limit
from knn_core.scoring.execution import run_tasks
from knn_core.scoring.folds import Folds
from knn_core.scoring.search_tasks import SearchTask
from knn_core.search.votes import Weighting


class Candidate(NamedTuple):
    position: int  # Index in the caller's list of candidates.
    k: int
    weighting: Weighting


class CandidateGroup(NamedTuple):
    """Candidates that differ only in k and weighting, and so share one search per fold."""

    task: SearchTask  # Template: `plan_searches` sets `fold`, `k_values` and `weightings`.
    candidates: list[Candidate]


class CandidateScores(NamedTuple):
    task: SearchTask
    positions: Ints  # `Candidate.position` of each scored candidate.
    by_scorer: dict[str, Floats]  # Scores by scorer name, in the order of `positions`.
    fit_seconds: float
    score_seconds: float


# For each task, a 3 x candidate array: the position, weighting index and k index.
type SearchPlan = dict[SearchTask, Ints]


def plan_searches(
    folds: Folds[Any], groups: Iterable[CandidateGroup], fold_indices: Iterable[int] | None = None
) -> SearchPlan:
    """Return the search tasks for `fold_indices`, or for all folds if it is None.

    A fold omits the candidates whose k exceeds its training row count.
    """
    selected_folds = range(len(folds.splits)) if fold_indices is None else list(fold_indices)
    plan: SearchPlan = {}
    for task_template, candidates in groups:
        positions, candidate_ks, candidate_weightings = zip(*candidates, strict=True)
        k_values = tuple(sorted(set(candidate_ks)))
        weightings = tuple(dict.fromkeys(candidate_weightings))
        weighting_indices = list(map(weightings.index, candidate_weightings))
        indices = np.array([positions, weighting_indices, np.searchsorted(k_values, candidate_ks)])
        for fold in selected_folds:
            if valid_k_values := k_values[: bisect_right(k_values, len(folds.splits[fold][0]))]:
                task = replace(
                    task_template, fold=fold, k_values=valid_k_values, weightings=weightings
                )
                scored_indices = indices[:, indices[2] < len(valid_k_values)]
                plan[task] = (
                    np.hstack([plan[task], scored_indices]) if task in plan else scored_indices
                )
    return plan


def score_candidates(folds: Folds[Any], plan: SearchPlan) -> Generator[CandidateScores]:
    """Yield the scores of each search on completion. Closing the generator cancels the others."""
    with closing(run_tasks(folds, _order_tasks(plan, len(folds.splits)))) as results:
        for task, scores in results:
            positions, weighting_indices, k_indices = plan[task]
            by_scorer = {
                name: score_matrix[weighting_indices, k_indices]
                for name, score_matrix in scores.by_scorer.items()
            }
            yield CandidateScores(
                task, positions, by_scorer, scores.fit_seconds, scores.score_seconds
            )


def _order_tasks(tasks: Iterable[SearchTask], fold_count: int) -> list[SearchTask]:
    """Batch the folds, one per thread, so that early folds yield a preliminary score.

    The last fold comes first, because the score estimate has already cached its index.
    """
    batch_count = max(1, fold_count // get_thread_limit())
    return sorted(tasks, key=lambda task: (fold_count - 1 - task.fold) * batch_count // fold_count)
