"""The cross-validated score as a function of k, from one search per fold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from knn_core.model.trainer import Trainer
from knn_core.recipe.grid import GridParts, get_slider_k_values
from knn_core.recipe.model_config import SLIDER_MAX_K, WEIGHTS
from knn_core.runtime.arrays import Floats
from knn_core.runtime.cache import memoize
from knn_core.scoring.accumulators import select_optional_metrics
from knn_core.scoring.execution import run_tasks
from knn_core.scoring.folds import DatasetFolds
from knn_core.scoring.search_tasks import SearchTask
from knn_core.tasks.sweep.duration import estimate_sweep_seconds
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.metrics import Metric

_ESTIMATE_SAMPLE_SIZE = 2_000


@dataclass(frozen=True, eq=False)
class KCurve:
    k_values: tuple[int, ...]
    fold_scores: Floats  # k x fold, with error metrics not negated.
    metric: Metric
    baseline: float

    @cached_property
    def scores(self) -> Floats:
        return np.asarray(self.fold_scores.mean(axis=1))

    def get_score(self, k: int) -> float:
        return float(self.scores[self.k_values.index(k)])


def compute_cv_score(trainer: Trainer, metric: Metric) -> float:
    return compute_k_curves(trainer, metric)[trainer.config.weights].get_score(trainer.config.k)


def compute_k_curves(
    trainer: Trainer, metric: Metric, on_training_rows: bool = False, is_estimate: bool = False
) -> dict[str, KCurve]:
    """Return a curve per weighting. If `is_estimate`, score only a sample of the last fold."""
    data, config = trainer.data, trainer.config
    max_k = data.max_k if config.k > SLIDER_MAX_K else min(data.max_k, SLIDER_MAX_K)
    k_values, fold_count = get_slider_k_values(max_k, config.k), len(data.split.folds)
    task_template = SearchTask(
        config.preprocessor_config,
        config.p,
        select_optional_metrics([metric.scorer]),
        k_values=k_values,
        weightings=WEIGHTS,
        on_training_rows=on_training_rows,
        sample_size=_ESTIMATE_SAMPLE_SIZE if is_estimate else None,
    )
    fold_indices = [fold_count - 1] if is_estimate else range(fold_count)
    tasks = [replace(task_template, fold=fold_index) for fold_index in fold_indices]
    # The last fold runs first, so that an estimate and the exact score prepare it only once.
    results = dict(run_tasks(DatasetFolds(data, trainer.saved_model), tasks[::-1]))
    scores = np.stack([results[task].by_scorer[metric.scorer] for task in tasks], axis=-1)
    baseline = compute_baseline_score(data, metric)
    return {
        weighting: KCurve(k_values, fold_scores, metric, baseline)
        for weighting, fold_scores in zip(WEIGHTS, metric.apply_sign(scores), strict=True)
    }


@memoize
def compute_baseline_score(data: LabeledDataset, metric: Metric) -> float:
    """Cross-validate the baseline that predicts the mean or the most frequent class."""
    target, rows, scores = data.target, data.split.train_rows, []
    for train_indices, validation_indices in data.split.folds:
        predictions = target.predict_baseline(rows[train_indices], len(validation_indices))
        scores.append(metric.score(target.values[rows[validation_indices]], predictions))
    return float(np.mean(scores))


@dataclass(frozen=True, eq=False)
class CurveScorer:
    """Computes results that are independent of k and weights, so changing those starts no job."""

    trainer: Trainer
    metric: Metric

    @classmethod
    def from_trainer(cls, trainer: Trainer, metric: Metric) -> Self:
        k = max(trainer.config.k, min(SLIDER_MAX_K, trainer.data.max_k))
        return cls(trainer.with_parameters(k=k, weights="uniform"), metric)

    def compute_k_curves(
        self, on_training_rows: bool = False, is_estimate: bool = False
    ) -> dict[str, KCurve]:
        return compute_k_curves(self.trainer, self.metric, on_training_rows, is_estimate)

    def compute_learned_weights(self) -> dict[str, float]:
        """Return each feature's weight times its multiplier, as a mean over the folds."""
        weights_by_fold = [
            model.index.encoder.get_weights() for model, _ in self.trainer.fit_folds()
        ]
        features = self.trainer.config.features
        return {
            name: float(np.mean([weights[name] for weights in weights_by_fold]))
            for name in features
        }

    def estimate_sweep_seconds(self, grid: GridParts) -> float:
        return estimate_sweep_seconds(self.trainer, grid)
