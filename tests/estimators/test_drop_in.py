"""`KNNRegressor` and `KNNClassifier` as drop-in replacements for scikit-learn's estimators."""

import logging
import os
import pickle
import re
import subprocess
import sys
import tracemalloc
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from knn_core import KNNClassifier, KNNRegressor

REPOSITORY_ROOT = Path(__file__).parents[2]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 6))
QUERIES = RNG.normal(size=(40, 6))
Y = RNG.normal(size=(300, 2))
ESTIMATOR_CASES = [
    (KNNRegressor, KNeighborsRegressor, Y),
    (KNNClassifier, KNeighborsClassifier, Y.round()),
]


def compute_triangular_weights(distances):
    """Return weights that depend on each query's k-th distance."""
    return 1.01 - distances / distances.max(axis=1, keepdims=True)


@pytest.mark.slow
def test_sklearn_test_suite_passes_except_documented_failures(tmp_path):
    pytest_options = ["-q", "-rf", "--tb=no", "-p", "tests.estimators.sklearn_patch_plugin"]
    test_modules = [
        "sklearn.neighbors.tests.test_neighbors",
        "sklearn.neighbors.tests.test_neighbors_pipeline",
    ]
    output = subprocess.run(
        [sys.executable, "-m", "pytest", *pytest_options, "--pyargs", *test_modules],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT), "COLUMNS": "300"},
        capture_output=True,
        text=True,
    ).stdout
    documentation = (REPOSITORY_ROOT / "docs" / "scikit-learn.md").read_text("utf-8")
    failures = set(re.findall(r"^FAILED .*?::(\w+)", output, re.MULTILINE))
    documented_failures = set(re.findall(r"`(test_\w+)`", documentation))
    assert failures <= documented_failures
    assert int(re.search(r"(\d+) passed", output)[1]) > 150


@pytest.mark.parametrize(("estimator_class", "sklearn_class", "targets"), ESTIMATOR_CASES)
@pytest.mark.parametrize("output_columns", [0, slice(None)])
@pytest.mark.parametrize("weights", [None, "distance", compute_triangular_weights])
@pytest.mark.parametrize(
    "options",
    [
        {"metric": "cosine"},
        {"metric": "sqeuclidean"},
        {"metric": "cityblock", "algorithm": "ball_tree", "leaf_size": 5},
        {"metric": "chebyshev", "n_jobs": 1},
        {"p": 3, "metric_params": {"w": np.arange(6.0)}},
        {"metric": "canberra"},
    ],
)
def test_predictions_and_neighbor_graphs_equal_sklearn(
    estimator_class, sklearn_class, targets, output_columns, weights, options
):
    y = targets[:, output_columns]
    model = estimator_class(7, weights=weights, **options).fit(X, y)
    model = pickle.loads(pickle.dumps(model))
    reference = sklearn_class(7, weights=weights, **options).fit(X, y)
    assert hasattr(model, "index_") == (options.get("metric") != "canberra")
    assert model.effective_metric_ == reference.effective_metric_
    for queries in (QUERIES, None):
        np.testing.assert_allclose(model.predict(queries), reference.predict(queries), atol=1e-9)
        actual_graph = model.kneighbors_graph(queries, 3, mode="distance").toarray()
        expected_graph = reference.kneighbors_graph(queries, 3, mode="distance").toarray()
        np.testing.assert_allclose(actual_graph, expected_graph, atol=1e-9)
        if estimator_class is KNNClassifier:
            actual_probabilities = np.hstack(model.predict_proba(queries))
            expected_probabilities = np.hstack(reference.predict_proba(queries))
            np.testing.assert_allclose(actual_probabilities, expected_probabilities, atol=1e-9)


def test_cosine_distance_of_zero_row_equals_sklearn():
    rows = np.array([[0.0, 0], [1, 1], [-1, 0]])
    y = [1, 2, 3]
    queries = np.array([[0.0, 0], [3, 3]])
    actual, _ = KNNRegressor(3, metric="cosine").fit(rows, y).kneighbors(queries)
    expected, _ = KNeighborsRegressor(3, metric="cosine").fit(rows, y).kneighbors(queries)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_tied_rows_get_mean_weight_of_their_ranks():
    def compute_rank_weights(distances):
        return np.broadcast_to(1 / np.arange(1, distances.shape[1] + 1), distances.shape)

    rows = np.array([[1.0], [-1], [2], [2], [-2], [5]])
    y = np.array([1.0, 10, 100, 1e3, 1e4, 5])
    predictions_by_order = []
    for order in permutations(range(6)):
        nearest_rows = sorted(order, key=lambda row: abs(rows[row, 0]))[:4]
        predictions_by_order.append(np.average(y[nearest_rows], weights=1 / np.arange(1, 5)))
    model = KNNRegressor(4, compute_rank_weights).fit(rows, y)
    assert model.predict([[0]]) == pytest.approx(np.mean(predictions_by_order))


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_predict_none_equals_leave_one_out_with_ties_and_duplicates(weights):
    rows = X[:60, :2].round()
    y = Y[:60, 0]
    expected = []
    for row in range(60):
        reference = KNNRegressor(3, weights).fit(np.delete(rows, row, axis=0), np.delete(y, row))
        expected.append(reference.predict(rows[[row]])[0])
    model = KNNRegressor(3, weights).fit(rows, y)
    np.testing.assert_allclose(model.predict(None), expected, atol=1e-12)
    assert (model.kneighbors()[1] != np.arange(60)[:, None]).all()


def test_large_sparse_matrix_is_not_densified(caplog):
    rows = sparse.random_array((2_000, 500_000), density=2e-5, format="csr", rng=0)
    tracemalloc.start()
    with caplog.at_level(logging.INFO, "knn_core"):
        model = KNNRegressor(1).fit(rows, np.arange(2_000.0))
    np.testing.assert_array_equal(model.predict(rows[:5]), np.arange(5))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 50e6  # The dense matrix would take 8 GB.
    assert "too few nonzero values" in caplog.text


def test_word_count_matrix_is_not_densified(caplog):
    word_counts = sparse.random_array((300, 5_000), density=0.004, format="csr", rng=0)
    with caplog.at_level(logging.INFO, "knn_core"):
        KNNRegressor(metric="cosine").fit(word_counts, Y[:, 0])
    assert "too few nonzero values" in caplog.text


def test_chunked_sparse_queries_equal_sklearn(monkeypatch):
    monkeypatch.setattr("knn_core.estimators.knn._MAX_DENSE_CELLS", 50)
    model = KNNRegressor().fit(X, Y[:, 0])
    reference = KNeighborsRegressor().fit(X, Y[:, 0])
    sparse_queries = sparse.csr_array(QUERIES)
    expected_distances, expected_rows = reference.kneighbors(QUERIES)
    np.testing.assert_allclose(
        model.kneighbors(sparse_queries), (expected_distances, expected_rows)
    )
    np.testing.assert_allclose(model.predict(sparse_queries), reference.predict(QUERIES))
    actual_rows = [neighbors.rows for neighbors in model.neighbors(sparse_queries)]
    np.testing.assert_array_equal(actual_rows, expected_rows)


def test_changing_metric_after_fit_behaves_as_in_sklearn():
    model = KNNRegressor(metric="cosine").fit(X, Y[:, 0]).set_params(metric="manhattan")
    reference = KNeighborsRegressor(metric="cosine").fit(X, Y[:, 0]).set_params(metric="manhattan")
    np.testing.assert_allclose(model.predict(QUERIES), reference.predict(QUERIES))


def test_n_neighbors_none_allows_kneighbors_with_explicit_k():
    _, indices = KNNRegressor(None).fit(X, Y).kneighbors(QUERIES, 2)
    assert indices.shape == (40, 2)


def test_column_weights_of_wrong_length_raise_value_error():
    with pytest.raises(ValueError, match="size"):
        KNNRegressor(metric_params={"w": np.array([2.0])}).fit(X, Y).predict(QUERIES)
