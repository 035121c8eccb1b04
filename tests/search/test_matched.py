"""Matched search, compared with a brute-force sort by mismatched columns and then by distance."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV

from knn_core import Analysis, KNNClassifier, KNNGridSearchCV, KNNRegressor
from knn_core.runtime.errors import InputError


def compute_reference_weights(X, query, match, k, p):
    """Return each row's weight in a uniform vote. Match columns with fewer levels sort first."""
    match_columns = sorted(range(-match, 0), key=lambda column: len(set(X[:, column])))
    is_mismatch = X[:, match_columns] != query[match_columns]
    distances = np.linalg.norm(X[:, :-match] - query[:-match], p, axis=1)
    sort_keys = np.column_stack([is_mismatch, distances.round(7)]).tolist()
    kth_key = sorted(sort_keys)[k - 1]
    is_closer = np.array([key < kth_key for key in sort_keys])
    is_tied = np.array([key == kth_key for key in sort_keys])
    return (is_closer + is_tied * (k - is_closer.sum()) / is_tied.sum()) / k


def generate_rows(rng, row_count, level_counts, extra_level_count=0):
    """Return 2 integer columns, 3 binary columns and one skewed match column per level count."""
    integer_columns = rng.integers(0, 6, (row_count, 2))
    binary_columns = rng.integers(0, 2, (row_count, 3))
    match_columns = [
        ((level_count + extra_level_count) * rng.random(row_count) ** 2).astype(int) * 7
        for level_count in level_counts
    ]
    return np.column_stack([integer_columns, binary_columns, *match_columns]).astype(float)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 1000),
    st.lists(st.sampled_from([1, 3, 10, 80]), min_size=1, max_size=3),
    st.integers(1, 25),
    st.sampled_from([1, 2, 2.5, 5, np.inf]),
)
def test_matched_neighbors_equal_brute_force(seed, level_counts, k, p):
    rng = np.random.default_rng(seed)
    match = len(level_counts)
    X = generate_rows(rng, 200, level_counts)
    queries = generate_rows(rng, 25, level_counts, extra_level_count=2)
    queries[0, 0] = 3_000  # An out-of-range query.
    queries[1] = queries[2]  # A duplicate query.
    y = rng.normal(size=len(X))
    model = KNNRegressor(k, p=p, match=match).fit(X, y)
    expected = np.array([compute_reference_weights(X, query, match, k, p) for query in queries])

    # At these p, the other columns change the out-of-range query's distances by less than the tie
    # tolerance, so its result is not compared.
    start = 1 if p in (2.5, 5) else 0
    np.testing.assert_allclose(model.predict(queries)[start:], (expected @ y)[start:], atol=1e-9)
    neighbor_lists = model.neighbors(queries)
    for neighbors, expected_weights in zip(neighbor_lists[start:], expected[start:], strict=True):
        actual_weights = np.bincount(neighbors.rows, neighbors.weights, minlength=len(X))
        np.testing.assert_allclose(actual_weights, expected_weights)
        assert (np.diff(neighbors.distances) >= -1e-6).all()


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("p", [1, 5, np.inf])
def test_unseen_level_is_predicted_as_without_matching(weights, p):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"area": rng.normal(size=400), "zone": rng.choice(list("abc"), 400)})
    unmatched = Analysis(frame.assign(y=frame["area"] * 9), target="y", weights=weights, p=p)
    matched = unmatched.change(match="zone")
    queries = pd.DataFrame({"area": [-1.5, 0.2, 2.0], "zone": "new"})
    np.testing.assert_allclose(matched.predict(queries), unmatched.predict(queries))


def test_aggregated_ties_equal_enumerated_ties_within_a_level():
    rng = np.random.default_rng(0)
    one_hot_columns = np.eye(60)[rng.integers(0, 60, 9_000)]
    match_column = rng.integers(0, 2, 9_000)
    X = np.column_stack([rng.normal(size=(9_000, 2)), one_hot_columns, match_column])
    X[-300:, -1] = 2  # Half of the queries have an unseen level.
    y = rng.normal(size=len(X))
    model = KNNRegressor(30, p=np.inf, match=1).fit(X[:-600], y[:-600])
    queries = X[-600:]
    expected = [neighbors.weights @ y[neighbors.rows] for neighbors in model.neighbors(queries)]
    np.testing.assert_allclose(model.predict(queries), expected, atol=1e-9)


def test_matched_grid_search_scores_equal_sklearn_grid_search():
    rng = np.random.default_rng(1)
    X = generate_rows(rng, 400, level_counts=[3, 40])
    y = rng.integers(0, 3, 400)
    grid = {"n_neighbors": [1, 4, 30], "weights": ["uniform", "distance"], "p": [1, np.inf]}
    actual = KNNGridSearchCV(KNNClassifier(match=2), grid, cv=3).fit(X, y).cv_results_
    expected = GridSearchCV(KNNClassifier(match=2), grid, cv=3).fit(X, y).cv_results_
    np.testing.assert_allclose(actual["mean_test_score"], expected["mean_test_score"])


@pytest.mark.parametrize("options", [{"match": 3}, {"match": -1}, {"match": 1, "metric": "cosine"}])
def test_invalid_match_options_raise_input_error(options):
    with pytest.raises(InputError, match="match"):
        KNNRegressor(1, **options).fit(np.eye(3), [1, 2, 3])
