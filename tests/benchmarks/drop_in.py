"""Compare KNNGridSearchCV with GridSearchCV on scikit-learn's estimators, using all cores."""

from functools import partial

import numpy as np
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from knn_core import KNNGridSearchCV
from tests.benchmarks.timing import make_regression_data, measure_seconds

GRID = {"knn__n_neighbors": range(1, 31), "knn__weights": ["uniform", "distance"], "knn__p": [1, 2]}


def compute_90th_percentile_error(y_true, y_pred):
    return np.quantile(abs(y_true - y_pred), 0.9)


def time_search(search_class, pipeline, X, y, scoring):
    """Return the median seconds of `fit`, and the mean test score of every candidate."""
    search = search_class(pipeline, GRID, scoring=scoring, n_jobs=-1)
    seconds, fitted_search = measure_seconds(partial(search.fit, X, y))
    return seconds, fitted_search.cv_results_["mean_test_score"]


def main():
    X, y = make_regression_data(2_500, 8)
    custom_scorer = make_scorer(compute_90th_percentile_error, greater_is_better=False)
    labels = np.digitize(y, [0, 1], right=True)
    cases = {
        "Regression, R²": (KNeighborsRegressor, X, y, None),
        "Three classes, accuracy": (KNeighborsClassifier, X, labels, None),
        "Custom scorer": (KNeighborsRegressor, X, y, custom_scorer),
        "Log loss": (KNeighborsClassifier, X, labels, "neg_log_loss"),
        "Integer features, with tied distances": (KNeighborsRegressor, X.round(), y, None),
    }
    print("| 2,500 x 8, 120 candidates | `KNNGridSearchCV` | `GridSearchCV` |\n|---|---|---|")
    for name, (estimator_class, features, targets, scoring) in cases.items():
        pipeline = Pipeline([("scale", StandardScaler()), ("knn", estimator_class())])
        # Start joblib's worker processes before the measurement.
        GridSearchCV(pipeline, {"knn__p": [1, 2]}, n_jobs=-1).fit(features, targets)
        arguments = (pipeline, features, targets, scoring)
        seconds, scores = time_search(KNNGridSearchCV, *arguments)
        sklearn_seconds, sklearn_scores = time_search(GridSearchCV, *arguments)
        np.testing.assert_allclose(scores, sklearn_scores, rtol=1e-8)
        speedup = sklearn_seconds / seconds
        print(f"| {name} | {seconds:.2f} s | {sklearn_seconds:.1f} s, {speedup:.0f}x |", flush=True)


if __name__ == "__main__":
    main()
