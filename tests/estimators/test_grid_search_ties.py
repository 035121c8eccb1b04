"""`KNNGridSearchCV` on scikit-learn's estimators, whose tie-breaking it must reproduce."""

from types import FunctionType

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import make_scorer, max_error
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from knn_core import KNNGridSearchCV
from tests.estimators.search_helpers import assert_equal_results, generate_data


def score_original_and_shifted_rows(estimator, X, y):
    agreement = np.mean(estimator.predict(X + 1) == estimator.predict(X))
    return {"default": estimator.score(X, y), "shifted": agreement}


def score_after_mutating_rows(estimator, X, y):
    X[:, 0] = 0
    return estimator.score(X, y) + isinstance(estimator, KNeighborsRegressor)


def compute_triangular_weights(distances):
    return 1.01 - distances / (distances.max(axis=1, keepdims=True) + 1e-3)


def compute_rank_weights(distances):
    return np.tile(np.linspace(1, 0.1, distances.shape[1]), (len(distances), 1))


def compute_narrow_gaussian_weights(distances):
    return np.exp(-20 * distances**2) + 1e-300


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("class_count", "scoring"),
    [
        (0, None),
        (0, make_scorer(max_error, greater_is_better=False)),
        (0, score_after_mutating_rows),
        (2, "roc_auc"),
        (4, "accuracy"),
        (4, {"default": "neg_log_loss", "auc": "roc_auc_ovr", "f1": "f1_weighted"}),
        (4, score_original_and_shifted_rows),
    ],
)
@pytest.mark.parametrize("layout", ["continuous", "lattice", "tenths", "wide", "float32", "sparse"])
def test_fold_scores_with_ties_equal_sklearn(fit_without_fallback, layout, class_count, scoring):
    X, y = generate_data(class_count, has_ties=layout != "continuous")
    X = {"tenths": X * 0.1, "wide": np.tile(X, 6), "float32": X.astype("f") / 3}.get(layout, X)
    if layout == "sparse" and not isinstance(scoring, FunctionType):
        X = sparse.csr_array(X)
    grid = {
        "n_neighbors": [1, 4, 60],
        "weights": [None, "distance", compute_triangular_weights],
        "p": [1, 2],
    }
    is_multimetric = isinstance(scoring, dict) or scoring is score_original_and_shifted_rows
    options = {"scoring": scoring, "refit": "default" if is_multimetric else True, "cv": 2}
    knn = KNeighborsClassifier() if class_count else KNeighborsRegressor()
    search = fit_without_fallback(KNNGridSearchCV(knn, grid, **options), X, y)
    reference = GridSearchCV(knn, grid, **options).fit(X, y)
    tolerance = 1e-5 if layout == "float32" else 1e-9
    for name, expected in reference.cv_results_.items():
        if name.startswith("split"):
            np.testing.assert_allclose(search.cv_results_[name], expected, tolerance, tolerance)
    assert type(search.best_estimator_) is type(knn)
    assert list(search.cv_results_) == list(reference.cv_results_)


@pytest.mark.parametrize(
    ("parameters", "is_lattice", "scoring"),
    [
        ({"weights": compute_rank_weights}, False, ["accuracy"]),
        ({"weights": compute_narrow_gaussian_weights}, False, ["roc_auc", "neg_log_loss"]),
        ({"weights": "distance", "p": 1}, True, ["accuracy", "roc_auc"]),
    ],
)
def test_tied_votes_and_tiny_probabilities_equal_sklearn(
    fit_without_fallback, parameters, is_lattice, scoring
):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (900, 20)) if is_lattice else rng.normal(size=(900, 4))
    y = rng.integers(0, 2 if "roc_auc" in scoring else 3, 900)
    knn = KNeighborsClassifier(**parameters)
    grid = {"n_neighbors": range(3, 13)}
    options = {"scoring": scoring, "refit": scoring[0], "cv": 3}
    search = fit_without_fallback(KNNGridSearchCV(knn, grid, **options), X, y)
    assert_equal_results(search, GridSearchCV(knn, grid, **options).fit(X, y))


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss"])
def test_float32_cosine_scores_equal_sklearn(fit_without_fallback, scoring):
    X, y = load_breast_cancer(return_X_y=True)
    X = X.astype(np.float32)
    knn = KNeighborsClassifier(metric="cosine")
    grid = {"n_neighbors": range(1, 12), "weights": ["uniform", "distance"]}
    actual = fit_without_fallback(KNNGridSearchCV(knn, grid, scoring=scoring), X, y).cv_results_
    expected = GridSearchCV(knn, grid, scoring=scoring).fit(X, y).cv_results_
    np.testing.assert_allclose(actual["mean_test_score"], expected["mean_test_score"], atol=1e-5)
