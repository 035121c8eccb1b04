"""`KNNGridSearchCV`, compared with `GridSearchCV`."""

import pickle
import threading
import time

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from knn_core import InputError, KNNClassifier, KNNGridSearchCV, KNNRegressor, Preparer
from knn_core.runtime.cancellation import CancellationToken
from knn_core.runtime.errors import CancelledError
from knn_core.scoring.accumulators import CLASSIFICATION_SCORERS, REGRESSION_SCORERS
from knn_core.scoring.search_tasks import SearchTask
from tests.estimators.search_helpers import ROW_COUNT, assert_equal_results, generate_data

ONE_PART_GRID = {
    "n_neighbors": [7, 1, 2, 20],
    "weights": ["uniform", "distance"],
    "p": [1, 2.5, np.inf],
}
TWO_PART_GRID = [
    {"weights": ["uniform"], "n_neighbors": [1, 4, 9]},
    {"weights": ["distance"], "n_neighbors": [2, 5], "p": [1, 3]},
]


@pytest.mark.parametrize("grid", [ONE_PART_GRID, TWO_PART_GRID])
@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize(
    ("class_count", "scorers"),
    [(0, REGRESSION_SCORERS), (2, CLASSIFICATION_SCORERS), (4, CLASSIFICATION_SCORERS[:3])],
)
def test_accumulated_metrics_equal_sklearn(
    fit_without_fallback, grid, has_ties, class_count, scorers
):
    """With ties, the reference uses our estimator: scikit-learn's breaks them arbitrarily."""
    X, y = generate_data(class_count, has_ties)
    estimator = KNNClassifier() if class_count else KNNRegressor()
    sklearn_estimator = KNeighborsClassifier() if class_count else KNeighborsRegressor()
    options = {"scoring": list(scorers), "refit": scorers[0], "cv": 3}
    search = fit_without_fallback(KNNGridSearchCV(estimator, grid, **options), X, y)
    reference = GridSearchCV(estimator if has_ties else sklearn_estimator, grid, **options).fit(
        X, y
    )
    assert_equal_results(search, reference)
    assert search.score(X + 0.01, y) == pytest.approx(reference.score(X + 0.01, y))


@pytest.mark.parametrize("scoring", [None, *CLASSIFICATION_SCORERS])
def test_pipeline_with_groups_and_training_scores_equals_sklearn(fit_without_fallback, scoring):
    X, y = generate_data(class_count=2)
    X = pd.DataFrame(X * [1, 50, 3], columns=list("xyz"))
    pipeline = Pipeline([("scale", StandardScaler()), ("knn", KNNClassifier(weights="distance"))])
    grid = {"scale": ["passthrough", StandardScaler(), MinMaxScaler()], "knn__n_neighbors": [1, 8]}
    options = {"scoring": scoring, "cv": GroupKFold(3), "return_train_score": True}
    groups = np.arange(ROW_COUNT) % 11
    search = KNNGridSearchCV(pipeline, grid, n_jobs=1, **options)
    fit_without_fallback(search, X, y, groups=groups)
    assert_equal_results(search, GridSearchCV(pipeline, grid, **options).fit(X, y, groups=groups))
    loaded = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(loaded.predict(X), search.best_estimator_.predict(X))


def raise_for_two_neighbors(estimator, X, y):
    return 1 // (estimator.n_neighbors - 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "grid", "scoring"),
    [
        (KNNRegressor(), {"metric": ["canberra", "l1"]}, None),
        (KNeighborsRegressor(), {"weights": ["smooth", "distance"]}, None),
        (KNeighborsRegressor(metric="cosine"), {"algorithm": ["kd_tree", "brute"]}, None),
        (KNeighborsRegressor(), {"n_neighbors": [2, 5]}, raise_for_two_neighbors),
        (KNNRegressor(), {"n_neighbors": [0, 5]}, None),
        (Pipeline([("pca", PCA()), ("knn", KNNRegressor())]), {"pca__n_components": [2, 9]}, None),
    ],
)
def test_unsupported_search_falls_back_and_logs_reason(estimator, grid, scoring, caplog):
    X, y = generate_data()
    search = KNNGridSearchCV(estimator, grid, scoring=scoring, cv=KFold(3).split(X)).fit(X, y)
    reference = GridSearchCV(estimator, grid, scoring=scoring, cv=KFold(3).split(X)).fit(X, y)
    assert_equal_results(search, reference)
    np.testing.assert_allclose(search.predict(X), reference.predict(X))
    assert "takes GridSearchCV's slow path: " in caplog.text


@pytest.mark.parametrize("knn", [KNNRegressor(), KNeighborsRegressor()])
def test_unpicklable_step_and_sklearn_config_need_no_fallback(fit_without_fallback, knn):
    X, y = generate_data()
    lock = threading.Lock()
    selector = FunctionTransformer(lambda frame: lock and frame[["x", "kind_b"]])
    X = pd.DataFrame({"x": X[:, 0], "kind": np.array(list("abc"))[np.arange(ROW_COUNT) % 3]})
    pipeline = Pipeline([("prepare", Preparer()), ("select", selector), ("knn", knn)])
    grid = {"knn__n_neighbors": [2, 9], "knn__metric": ["l1", "sqeuclidean"]}
    options = {
        "error_score": "raise",
        "scoring": "neg_median_absolute_error",
        "return_train_score": True,
    }
    with config_context(transform_output="pandas"):
        search = fit_without_fallback(KNNGridSearchCV(pipeline, grid, n_jobs=2, **options), X, y)
        assert_equal_results(search, GridSearchCV(pipeline, grid, **options).fit(X, y))


@pytest.mark.parametrize(
    "options", [{"refit": 3}, {"refit": lambda _: 99}, {"scoring": "nonsense"}, {"scoring": ["r2"]}]
)
def test_options_that_sklearn_rejects_raise(options):
    with pytest.raises((ValueError, IndexError)):
        KNNGridSearchCV(KNNRegressor(), {"n_neighbors": [1]}, **options).fit(*generate_data())


def test_k_above_fold_size_scores_nan_and_is_not_selected():
    X, y = generate_data()
    with pytest.warns(FitFailedWarning, match="k = 140"):
        search = KNNGridSearchCV(KNNRegressor(), {"n_neighbors": [140, 3]}).fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert search.best_params_ == {"n_neighbors": 3}
    with pytest.raises(InputError, match="k = 140"):
        clone(search).set_params(error_score="raise").fit(X, y)


def test_refit_and_verbose_behave_as_in_sklearn(capsys):
    X, y = generate_data()
    search = KNNGridSearchCV(KNNRegressor(), ONE_PART_GRID, refit=False, verbose=1).fit(X, y)
    assert "5 folds for each of 24 candidates" in capsys.readouterr().out
    assert not hasattr(search, "best_estimator_")
    assert search.set_params(refit=lambda _: 3).fit(X, y).best_estimator_.n_neighbors == 7
    assert cross_val_score(search.set_params(refit=True), X, y, cv=2).min() > 0.3


def test_too_many_candidates_raise_input_error():
    grid = {"n_neighbors": range(1, 1000), "p": range(1, 10**5)}
    with pytest.raises(InputError, match="limit is 20,000"):
        KNNGridSearchCV(KNNRegressor(), grid).fit(*generate_data())


@pytest.mark.filterwarnings("ignore")
def test_limits_do_not_apply_to_sklearn_estimators(monkeypatch):
    monkeypatch.setattr("knn_core.runtime.limit_checks.MAX_CANDIDATES", 1)
    search = KNNGridSearchCV(KNeighborsRegressor(), {"n_neighbors": [140, 145]}, refit=False)
    assert np.isnan(search.fit(*generate_data()).cv_results_["mean_test_score"]).all()


def test_cancellation_stops_search_and_leaves_no_task_running(monkeypatch):
    token = CancellationToken()
    reported_counts, started_tasks, finished_tasks = [], [], []
    original_run = SearchTask.run

    def run_slow_task(task, folds):
        started_tasks.append(task)
        try:
            time.sleep(0.02)
            return original_run(task, folds)
        finally:
            finished_tasks.append(task)

    def cancel_search(progress):
        reported_counts.append(progress.done)
        token.cancel()

    monkeypatch.setattr(SearchTask, "run", run_slow_task)
    initial_threads = set(threading.enumerate())
    search = KNNGridSearchCV(KNNRegressor(), {"p": list(range(1, 40))}, n_jobs=2)
    with pytest.raises(CancelledError), token.activate():
        search.fit(*generate_data(), progress=cancel_search)
    finished_count = len(finished_tasks)
    time.sleep(0.1)
    assert reported_counts == [1]
    assert len(started_tasks) == finished_count < 39 * 5
    # Only the idle workers of the shared pool outlive a search.
    new_threads = set(threading.enumerate()) - initial_threads
    assert all(thread.name.startswith("knn-lab") for thread in new_threads)
