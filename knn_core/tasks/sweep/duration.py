"""Estimate the duration of a sweep."""

from itertools import product
from time import thread_time

import numpy as np

from knn_core.model.trainer import Trainer
from knn_core.recipe.grid import GridPart, GridParts, cap_grid
from knn_core.recipe.model_config import PreprocessorConfig
from knn_core.runtime.executor import get_thread_limit
from knn_core.scoring.folds import DatasetFolds, PreparedFold
from knn_core.search.engine.tie_aggregation import find_aggregated_neighbors
from knn_core.search.votes import compute_votes

_QUERIES_PER_CHUNK = 1_000


def estimate_sweep_seconds(trainer: Trainer, grid: GridParts) -> float:
    """Prepare the last fold, which the sweep then reuses, and time one chunk of each search.

    It measures this thread's CPU time, because another job may be using the cores.
    """
    folds, seconds = DatasetFolds(trainer.data, trainer.saved_model), 0.0
    for part in cap_grid(grid, trainer.data.max_k):
        for scaling, adjust in product(part.scalings, part.adjusts):
            start_time = thread_time()
            config = PreprocessorConfig(scaling, adjust=adjust, match=trainer.config.match)
            prepared_fold = folds.prepare_fold(len(folds.splits) - 1, config)
            seconds += thread_time() - start_time + _estimate_search_seconds(prepared_fold, part)
    return seconds * len(folds.splits) / get_thread_limit()


def _estimate_search_seconds(prepared_fold: PreparedFold, part: GridPart) -> float:
    """Time contiguous queries, which share leaves as in the sweep. A random sample is slower."""
    chunk_count = 1 + len(prepared_fold.queries.points) // _QUERIES_PER_CHUNK
    start_time = thread_time()
    for p_number, p in enumerate(part.ps, 1):
        queries = prepared_fold.queries.get_chunk(
            chunk_count * p_number // (len(part.ps) + 1), chunk_count
        )
        for block, targets in find_aggregated_neighbors(
            prepared_fold.engine, queries, max(part.ks), p
        ):
            for weighting in part.weightings:
                compute_votes(block, targets, np.array(part.ks), weighting, targets.class_count > 1)
    return (thread_time() - start_time) * chunk_count
