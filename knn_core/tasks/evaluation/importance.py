"""Distance fractions, permutation importance, the learning curve and the feature curve.

All are measured on the training rows, so that feature selection does not bias the test score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import mode

import numpy as np

from knn_core.model.fitted_model import FittedModel
from knn_core.model.trainer import Trainer
from knn_core.runtime.arrays import Floats
from knn_core.runtime.cache import memoize
from knn_core.tasks.sweep.result import compute_noise_margin
from knn_core.validation.metrics import Metric

_SAMPLE_SIZE = 2_000
_DISTANCE_SAMPLE_SIZE = 5_000
_FEATURE_CURVE_SAMPLE_SIZE = 10_000
_MAX_PERMUTATIONS = 5
_FEATURE_COUNTS = (*range(1, 11), 12, 15, 20, 30, 50, 100)


@dataclass(frozen=True, eq=False)
class LearningCurve:
    train_sizes: Floats  # The number of training rows, as a mean over the folds.
    scores: Floats
    is_improving: bool


@dataclass(frozen=True, eq=False)
class FeatureCurve:
    feature_counts: list[int]
    scores: Floats
    added_features: list[str]  # The most frequent feature over the folds at each count's rank.


def compute_distance_fractions(model: FittedModel) -> dict[str, float]:
    """Return each feature's fraction of the distance between random pairs of rows."""
    features = model.config.features
    fractions = _compute_group_fractions(model, [[name] for name in features])
    return dict(zip(features, fractions, strict=True))


def compute_distance_fraction(model: FittedModel, names: Sequence[str]) -> float:
    """Return the fraction of the distance that the features `names` contribute in total."""
    other_features = [name for name in model.config.features if name not in names]
    return (
        _compute_group_fractions(model, [list(names), other_features])[0] if other_features else 1.0
    )


@memoize
def compute_permutation_importance(trainer: Trainer, metric: Metric) -> dict[str, float]:
    """Return the decrease in the out-of-fold score when each feature's values are shuffled."""
    folds, generator = list(trainer.fit_folds(_SAMPLE_SIZE)), np.random.default_rng(0)
    repeat_count = min(_MAX_PERMUTATIONS, _SAMPLE_SIZE // sum(len(rows) for _, rows in folds))
    fold_rows = [np.tile(rows, repeat_count) for _, rows in folds]
    frames = list(map(trainer.data.get_features, fold_rows))
    y_true = trainer.target.values[np.concatenate(fold_rows)]

    def score_permutation(name: str | None) -> float:
        predictions = []
        for (model, _), frame in zip(folds, frames, strict=True):
            permuted_frame = frame.copy(deep=False)
            if name is not None:
                permuted_frame[name] = frame[name].array.take(generator.permutation(len(frame)))
            predictions.append(model.predict(permuted_frame))
        return metric.apply_sign(metric.score(y_true, np.concatenate(predictions)))

    reference_score = score_permutation(None)
    return {name: reference_score - score_permutation(name) for name in trainer.data.features.names}


@memoize
def compute_learning_curve(trainer: Trainer, metric: Metric) -> LearningCurve:
    """Score each fold with 1/16, 1/8, 1/4, 1/2 and all of its training rows as neighbours."""
    folds = list(trainer.fit_folds(2 * _SAMPLE_SIZE))
    train_sizes = [len(model.index.rows) for model, _ in folds]
    strides = [
        stride for stride in (16, 8, 4, 2, 1) if min(train_sizes) // stride >= trainer.config.k
    ]
    scores = np.empty((len(strides), len(folds)))
    for (stride_index, stride), (fold_index, (model, rows)) in product(
        enumerate(strides), enumerate(folds)
    ):
        predictions = model.with_rows(model.index.rows[::stride]).predict_rows(rows)
        scores[stride_index, fold_index] = metric.score(trainer.target.values[rows], predictions)
    is_improving = False
    if len(strides) > 1:
        half_size_scores, full_size_scores = metric.apply_sign(scores[-2:])
        is_improving = bool(
            (full_size_scores - half_size_scores).mean()
            > compute_noise_margin(half_size_scores, full_size_scores)
        )
    return LearningCurve(
        np.mean(train_sizes) / np.array(strides), scores.mean(axis=1), is_improving
    )


@memoize
def compute_feature_curve(trainer: Trainer, metric: Metric) -> FeatureCurve:
    """Score the top features by learned weight. Each fold uses its own ranking, to avoid a leak."""
    feature_count = len(trainer.config.features)
    feature_counts = [
        *(top_count for top_count in _FEATURE_COUNTS if top_count < feature_count),
        feature_count,
    ]
    scores, rankings = [], []
    for model, rows in trainer.fit_folds(_FEATURE_CURVE_SAMPLE_SIZE):
        weights = model.index.encoder.get_weights()
        ranking = sorted(weights, key=lambda name: -weights[name])
        frame, y_true = trainer.data.get_features(rows), trainer.target.values[rows]
        scores.append(
            [
                metric.score(y_true, model.predict(frame, ranking[:top_count]))
                for top_count in feature_counts
            ]
        )
        rankings.append(ranking)
    added_features = [
        mode(ranking[top_count - 1] for ranking in rankings) for top_count in feature_counts
    ]
    return FeatureCurve(feature_counts, np.mean(scores, axis=0), added_features)


def _compute_group_fractions(model: FittedModel, feature_groups: list[list[str]]) -> list[float]:
    frame, p = model.data.get_features(model.index.rows[:_DISTANCE_SAMPLE_SIZE]), model.config.p
    coordinates = (
        model.index.encoder.compute_coordinates(frame, names) for names in feature_groups
    )
    differences = [abs(np.diff(block, axis=0)) for block in coordinates]
    max_differences = np.array([block.max(axis=1, initial=0) for block in differences])
    if math.isinf(p):
        is_largest = max_differences == max_differences.max(axis=0)
        group_totals = (max_differences * is_largest / is_largest.sum(axis=0)).sum(axis=1)
    else:
        group_totals = np.array(
            [((block / (max_differences.max() or 1)) ** p).sum() for block in differences]
        )
    return list(map(float, group_totals / (group_totals.sum() or 1)))
