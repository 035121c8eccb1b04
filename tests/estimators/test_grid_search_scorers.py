"""The estimator that `KNNGridSearchCV` passes to a scorer, and its additional scorer names."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from knn_core import KNNClassifier, KNNGridSearchCV, KNNRegressor
from knn_core.estimators.grid_search.scorers import score_brier
from knn_core.validation.metric_functions import BRIER
from tests.estimators.search_helpers import ROW_COUNT, assert_equal_results, generate_data

KNN_CLASSES = [KNNRegressor, KNNClassifier, KNeighborsRegressor, KNeighborsClassifier]


def create_search_arguments(knn_class, is_pipeline):
    """Return the estimator, the grid and the name of the parameter k."""
    estimator = knn_class()
    prefix = ""
    if is_pipeline:
        estimator = Pipeline([("scale", StandardScaler()), ("knn", estimator)])
        prefix = "knn__"
    grid = {f"{prefix}n_neighbors": [3, 8], f"{prefix}weights": ["uniform", "distance"]}
    return estimator, grid, f"{prefix}n_neighbors"


@pytest.mark.parametrize("is_pipeline", [False, True])
@pytest.mark.parametrize("knn_class", KNN_CLASSES)
def test_scorer_receives_fitted_instance_of_candidate(fit_without_fallback, knn_class, is_pipeline):
    is_classification = issubclass(knn_class, KNeighborsClassifier)
    X, y = generate_data(class_count=3 if is_classification else 0)
    estimator, grid, k_name = create_search_arguments(knn_class, is_pipeline)

    def score_attributes(candidate, X_validation, y_true):
        knn = candidate.named_steps["knn"] if is_pipeline else candidate
        check_is_fitted(candidate)
        assert isinstance(candidate, type(estimator))
        assert type(knn) is knn_class
        assert clone(candidate).get_params()[k_name] == knn.n_neighbors
        return {
            "default": candidate.score(X_validation, y_true),
            "k": knn.n_neighbors,
            "is_uniform": knn.weights == "uniform",
            "row_count": knn.n_samples_fit_,
            "feature_count": candidate.n_features_in_,
            "class_count": len(getattr(candidate, "classes_", ())),
            "scaler_mean": candidate[0].mean_[0] if is_pipeline else 0,
            "mean_distance": knn.kneighbors(X_validation)[0].mean(),
            "keyword_call": np.mean(candidate.predict(X=X_validation) == y_true),
        }

    options = {"scoring": score_attributes, "refit": "default", "cv": 3, "error_score": "raise"}
    search = fit_without_fallback(KNNGridSearchCV(estimator, grid, **options), X, y)
    assert_equal_results(search, GridSearchCV(estimator, grid, **options).fit(X, y))


@pytest.mark.parametrize("is_pipeline", [False, True])
@pytest.mark.parametrize("knn_class", [KNNRegressor, KNeighborsRegressor])
@pytest.mark.parametrize("method", ["fit", "set_params"])
def test_scorer_may_modify_candidate(fit_without_fallback, method, knn_class, is_pipeline):
    X, y = generate_data()
    estimator, grid, k_name = create_search_arguments(knn_class, is_pipeline)

    def score_modified_candidate(candidate, X_validation, y_true):
        original_score = candidate.score(X_validation, y_true)
        if method == "fit":
            candidate.fit(X[:20] * [1, 5, 9], y[:20])
        else:
            candidate.set_params(**{k_name: 1})
        return original_score + candidate.score(X_validation, y_true)

    options = {"scoring": score_modified_candidate, "cv": 3}
    search = fit_without_fallback(KNNGridSearchCV(estimator, grid, **options), X, y)
    assert_equal_results(search, GridSearchCV(estimator, grid, **options).fit(X, y))


@pytest.mark.parametrize("is_pipeline", [False, True])
def test_candidate_remains_usable_after_scorer_returns(fit_without_fallback, is_pipeline):
    X, y = generate_data()
    estimator, grid, _ = create_search_arguments(KNNRegressor, is_pipeline)
    candidates = []

    def record_candidate(candidate, X_validation, y_true):
        candidates.append(candidate)
        return 0

    splits = [(np.arange(100), np.arange(100, ROW_COUNT))]
    search = KNNGridSearchCV(estimator, grid, scoring=record_candidate, cv=splits)
    fit_without_fallback(search, X, y)
    assert len(candidates) == 4
    for candidate in candidates:
        expected = clone(candidate).fit(X[:100], y[:100]).predict(X)
        np.testing.assert_allclose(candidate.predict(X), expected)


@pytest.mark.parametrize("is_multimetric", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        pytest.param(KNNClassifier(), id="engine"),
        pytest.param(KNNClassifier(metric="canberra"), id="fallback after splitting"),
        pytest.param(type("Subclass", (KNNClassifier,), {})(), id="fallback before splitting"),
    ],
)
def test_own_scorer_name_equals_its_function(estimator, is_multimetric):
    X, y = generate_data(class_count=3)
    groups = np.arange(ROW_COUNT) % 11
    grid = {"n_neighbors": [3, 8]}
    options = {"cv": GroupKFold(3), "refit": BRIER if is_multimetric else True}
    scoring = ["accuracy", BRIER] if is_multimetric else BRIER
    functions = {"accuracy": "accuracy", BRIER: score_brier} if is_multimetric else score_brier
    search = KNNGridSearchCV(estimator, grid, scoring=scoring, **options).fit(X, y, groups=groups)
    reference = GridSearchCV(estimator, grid, scoring=functions, **options).fit(X, y, groups=groups)
    assert_equal_results(search, reference)
    assert search.score(X, y) == pytest.approx(reference.score(X, y))
