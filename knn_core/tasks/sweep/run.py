"""Cross-validate every cell of a grid."""

from contextlib import closing
from dataclasses import replace
from time import perf_counter

import numpy as np

from knn_core.model.trainer import Trainer
from knn_core.recipe.grid import GridParts, cap_grid, get_max_k
from knn_core.recipe.model_config import ModelConfig, PreprocessorConfig, Scaling
from knn_core.recipe.recipe import Recipe
from knn_core.runtime.arrays import Floats
from knn_core.scoring.accumulators import select_optional_metrics
from knn_core.scoring.candidates import Candidate, CandidateGroup, plan_searches, score_candidates
from knn_core.scoring.folds import DatasetFolds
from knn_core.scoring.search_tasks import SearchTask
from knn_core.tasks.sweep.curves import compute_baseline_score
from knn_core.tasks.sweep.preview import estimate_sweep
from knn_core.tasks.sweep.result import ProgressCallback, SweepResult, list_cells
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.metric_functions import BRIER
from knn_core.validation.metrics import Metric

_MIN_CELLS_FOR_ESTIMATE = 150_000  # Rows x features. A smaller sweep takes about a second.
_MIN_SAMPLE_SIZE = 50


def run_sweep(
    trainer: Trainer,
    grid: GridParts,
    metric: Metric,
    *,
    recipe: Recipe,
    data_fingerprint: str,
    progress: ProgressCallback | None = None,
    select_by_brier: bool = False,
    with_estimates: bool = False,
) -> SweepResult:
    """Sweep the features, `drop_gaps` and `match` of `trainer`. Its multipliers are ignored.

    With `with_estimates`, `progress` first receives an estimate of every cell of a large table.
    """
    start_time, data, config = perf_counter(), trainer.data, trainer.config
    # An equivalent `GridSearchCV` must set `adjust` on two steps, which needs a part per value.
    parts = tuple(
        part.change(adjusts=[adjust])
        for part in cap_grid(grid, data.max_k)
        for adjust in part.adjusts
    )
    template = SweepResult(
        recipe=recipe,
        target=data.target.name,
        data_fingerprint=data_fingerprint,
        base_config=ModelConfig(
            features=config.features, drop_gaps=config.drop_gaps, match=config.match
        ),
        metric=metric,
        grid=parts,
        fold_scores=np.empty(0),
        baseline=compute_baseline_score(data, metric),
        max_k=data.max_k,
        is_k_capped=get_max_k(grid) > data.max_k,
    )
    folds, partial_result = DatasetFolds(data, trainer.saved_model), template
    if progress and with_estimates and _should_estimate(data):
        groups = _group_cells(parts, config.match, [metric.scorer])
        partial_result = estimate_sweep(template, folds, groups)
        progress(0, partial_result)

    scorers = [metric.scorer, BRIER] if select_by_brier else [metric.scorer]
    plan = plan_searches(folds, _group_cells(parts, config.match, scorers))
    scores = np.full((len(scorers), sum(part.size for part in parts), len(folds.splits)), np.nan)
    with closing(score_candidates(folds, plan)) as results:
        for completed_count, result in enumerate(results, 1):
            for score_matrix, scorer in zip(scores, scorers, strict=True):
                score_matrix[result.positions, result.task.fold] = result.by_scorer[scorer]
            if progress:
                fold_scores = metric.apply_sign(scores[0].copy())
                partial_result = _update_partial_result(
                    partial_result, template, folds, fold_scores
                )
                progress(completed_count / len(plan), partial_result)
    return replace(
        template,
        fold_scores=metric.apply_sign(scores[0]),
        brier_scores=scores[1] if select_by_brier else None,
        seconds=perf_counter() - start_time,
    )


def _group_cells(
    grid: GridParts, match: tuple[str, ...], scorers: list[str]
) -> list[CandidateGroup]:
    """The groups of one preprocessor are adjacent, so that its indexes are reused while cached."""
    candidates: dict[tuple[Scaling, bool], dict[float, list[Candidate]]] = {}
    for cell_index, (k, p, weighting, scaling, adjust) in enumerate(list_cells(grid)):
        candidates_by_p = candidates.setdefault((scaling, adjust), {})
        candidates_by_p.setdefault(p, []).append(Candidate(cell_index, k, weighting))
    optional_metrics = select_optional_metrics(scorers)
    return [
        CandidateGroup(
            SearchTask(
                PreprocessorConfig(scaling, adjust=adjust, match=match), p, optional_metrics
            ),
            group_candidates,
        )
        for (scaling, adjust), candidates_by_p in candidates.items()
        for p, group_candidates in candidates_by_p.items()
    ]


def _should_estimate(data: LabeledDataset) -> bool:
    cell_count = len(data.split.train_rows) * len(data.features.names)
    return (
        cell_count >= _MIN_CELLS_FOR_ESTIMATE and len(data.split.folds[-1][1]) >= _MIN_SAMPLE_SIZE
    )


def _update_partial_result(
    previous_result: SweepResult, template: SweepResult, folds: DatasetFolds, fold_scores: Floats
) -> SweepResult:
    """An estimate uses only complete folds, so that every cell is scored on the same rows."""
    if not previous_result.sample_size:
        return replace(template, fold_scores=fold_scores)
    complete_folds = np.flatnonzero(~np.isnan(fold_scores).any(axis=0)).tolist()
    row_count = sum(len(folds.splits[fold][1]) for fold in complete_folds)
    if row_count > previous_result.sample_size and 1 < len(complete_folds) < len(folds.splits):
        return replace(template, fold_scores=fold_scores[:, complete_folds], sample_size=row_count)
    return previous_result
