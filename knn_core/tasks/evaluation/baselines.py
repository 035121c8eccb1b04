"""Compare k-NN with a linear model and gradient boosting, on the same rows and features."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from threadpoolctl import ThreadpoolController

from knn_core.model.decision import Decision
from knn_core.model.fitted_model import FittedModel
from knn_core.model.trainer import Trainer
from knn_core.recipe.model_config import ModelConfig
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.cache import memoize
from knn_core.runtime.cancellation import raise_if_cancelled
from knn_core.runtime.executor import limit_blas_threads, map_parallel
from knn_core.tasks.evaluation.evaluation import Evaluation
from knn_core.tasks.evaluation.uncertainty import compute_paired_margin, find_clusterings
from knn_core.validation.labeled_dataset import LabeledDataset

_MAX_CLASSES = 50  # Boosting grows one tree per class in every iteration.
_CELLS_PER_BOOSTING_STAGE = 100_000_000  # Rows x coordinates x trees between cancellation checks.
_MIN_ITERATIONS_PER_STAGE = 10


class BaselineResult(NamedTuple):
    score: float
    comparison_sign: int  # 1 if significantly better than k-NN, -1 if significantly worse, else 0.


@memoize
def compare_baselines(
    data: LabeledDataset, evaluation: Evaluation, decision: Decision
) -> dict[str, BaselineResult]:
    """Return results for "linear" and "boosting", with scikit-learn's default parameters."""
    metric, y_true = evaluation.metric, evaluation.y_true
    knn_predictions = decision.apply_threshold(evaluation.predictions, metric)
    clusterings = find_clusterings(data, evaluation.rows)
    trainer = Trainer(data, ModelConfig(features=data.features.names))
    window_predictions = [
        _predict_baselines(model, rows) for model, rows in trainer.fit_test_windows()
    ]
    results = {}
    for name in window_predictions[0]:
        if not all(name in predictions_by_name for predictions_by_name in window_predictions):
            continue
        predictions = decision.apply_threshold(
            np.concatenate(
                [predictions_by_name[name] for predictions_by_name in window_predictions]
            ),
            metric,
        )
        score = metric.score(y_true, predictions)
        gain = metric.apply_sign(score) - metric.apply_sign(evaluation.score)
        margin = compute_paired_margin(metric, y_true, knn_predictions, predictions, clusterings)
        results[name] = BaselineResult(score, int(np.sign(gain)) if abs(gain) > margin else 0)
    return results


@memoize
def _predict_baselines(model: FittedModel, test_rows: Ints) -> dict[str, Floats]:
    data, index, class_count = model.data, model.index, len(model.target.classes)
    X_train = index.transform(data.get_features(index.rows))
    y_train = data.target.values[index.rows]
    X_test = index.transform(data.get_features(test_rows))
    # `threadpool_limits` would also restore the BLAS limit, which concurrent fits share.
    openmp_controller = ThreadpoolController().select(user_api="openmp")

    def fit_and_predict(estimator: Any) -> Floats:
        # OpenMP threads synchronize at every tree node, which is slow under CPU contention.
        with openmp_controller.limit(limits=1):
            fit_in_stages(estimator, X_train, y_train, class_count if class_count > 2 else 1)
            if not class_count:
                return np.asarray(estimator.predict(X_test)[:, None])
            y_proba = np.zeros((len(X_test), class_count))
            y_proba[:, estimator.classes_] = estimator.predict_proba(X_test)
            return y_proba

    estimators = _create_estimators(y_train, bool(class_count))
    with limit_blas_threads:
        predictions = map_parallel(fit_and_predict, estimators.values())
    return dict(zip(estimators, predictions, strict=True))


def fit_in_stages(estimator: Any, X: Floats, y: Any, trees_per_iteration: int) -> None:
    """Fit `estimator` as one call of `fit` would, but check for cancellation between stages.

    Gradient boosting has no callback, so it is warm-started with a growing `max_iter`.
    """
    if not isinstance(estimator, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        estimator.fit(X, y)
        return
    max_iterations = estimator.max_iter
    stage_size = max(
        _MIN_ITERATIONS_PER_STAGE, _CELLS_PER_BOOSTING_STAGE // (X.size * trees_per_iteration)
    )
    for iteration_count in [*range(stage_size, max_iterations, stage_size), max_iterations]:
        raise_if_cancelled()
        estimator.set_params(warm_start=True, max_iter=iteration_count).fit(X, y)
        if _has_stopped_early(estimator):
            return


def _has_stopped_early(estimator: Any) -> bool:
    """Apply scikit-learn's criterion, as `n_iter_` omits a stop in a stage's last iteration."""
    scores, window_size = estimator.validation_score_, estimator.n_iter_no_change
    if len(scores) <= window_size:  # `scores` is empty without early stopping.
        return False
    return bool(scores[-window_size:].max() <= scores[-window_size - 1] + estimator.tol)


def _create_estimators(y: Any, is_classification: bool) -> dict[str, Any]:
    if not is_classification:
        return {"linear": RidgeCV(), "boosting": HistGradientBoostingRegressor(random_state=0)}
    class_counts = np.unique(y, return_counts=True)[1]
    if not 2 <= len(class_counts) <= _MAX_CLASSES:
        return {}
    # Early stopping holds out rows of every class, which is impossible for a class of one row.
    early_stopping = "auto" if class_counts.min() > 1 else False
    return {
        "linear": LogisticRegression(max_iter=300),
        "boosting": HistGradientBoostingClassifier(random_state=0, early_stopping=early_stopping),
    }
