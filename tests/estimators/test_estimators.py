"""`KNNRegressor` and `KNNClassifier`, compared with a brute-force search and with scikit-learn."""

from dataclasses import replace
from itertools import permutations
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from knn_core import InputError, KNNClassifier, KNNRegressor
from knn_core.search.engine import tie_aggregation
from knn_core.search.engine.index import Index

P_VALUES = [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 10, 100, np.inf]
QUERY_ONLY_ROW_COUNT = 70  # The last rows of a generated matrix are not training rows.


def compute_inverse_weights(distances):
    return 1 / (1 + distances)


WEIGHTINGS = ["uniform", "distance", compute_inverse_weights]


def compute_reference_weights(X, query, k, weighting, p):
    """Return each training row's normalized weight under the tie rule, by brute force."""
    differences = abs(X - query)
    max_differences = differences.max(axis=1)
    divisors = np.where(max_differences, max_differences, 1)  # Prevents overflow and underflow.
    distances = max_differences * np.linalg.norm(differences / divisors[:, None], p, axis=1)
    kth_distance = np.sort(distances)[k - 1]
    is_tied = abs(distances - kth_distance) <= 1e-9 * kth_distance
    is_closer = (distances < kth_distance) & ~is_tied
    weights = is_closer + is_tied * (k - is_closer.sum()) / is_tied.sum()
    if weighting == "distance":
        weights = weights * (distances == 0) if (distances == 0).any() else weights / distances
    elif callable(weighting):
        weights = weights * weighting(distances)
    return weights / weights.sum()


def compute_reference_matrix(X, queries, k, weighting, p):
    """Return the brute-force weights as a query x training row matrix."""
    return np.array([compute_reference_weights(X, query, k, weighting, p) for query in queries])


def generate_mixed_columns(rng, shape, scale, perturbed_fraction=0.0):
    """Return about 80% binary columns, and numeric columns with the standard deviation `scale`.

    In the query-only rows, `perturbed_fraction` of the cells get an offset, so they are not 0 or 1.
    """
    numeric_values = rng.normal(size=shape).round(1) * scale
    is_binary = rng.random(shape[1]) < 0.8
    values = np.where(is_binary, rng.random(shape) < 0.2, numeric_values)
    offsets = rng.choice([0.5, -3, 1e-7, 40], (QUERY_ONLY_ROW_COUNT, shape[1]))
    values[-QUERY_ONLY_ROW_COUNT:] += offsets * (rng.random(offsets.shape) < perturbed_fraction)
    return values


DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "integer lattice": lambda rng, shape: rng.integers(0, 4, shape).astype(float),
    "multiples of 0.1": lambda rng, shape: rng.integers(0, 9, shape) * 0.1,
    "binary": lambda rng, shape: (rng.random(shape) < 0.15).astype(float),
    "binary and numeric": lambda rng, shape: generate_mixed_columns(rng, shape, scale=1),
    "binary and scale 1e25": lambda rng, shape: generate_mixed_columns(rng, shape, scale=1e25),
    "binary and scale 1e-25": lambda rng, shape: generate_mixed_columns(rng, shape, scale=1e-25),
    "binary with non-binary queries": lambda rng, shape: generate_mixed_columns(
        rng, shape, scale=1, perturbed_fraction=0.05
    ),
    "timestamps": lambda rng, shape: 1.7e9 + rng.integers(0, 50, shape) * 0.25,
    "two distant clusters": lambda rng, shape: (
        rng.normal(size=shape) + 1.7e9 * rng.integers(0, 2, (shape[0], 1))
    ),
    "unequal column scales": lambda rng, shape: (
        rng.normal(size=shape) * 10.0 ** rng.integers(-8, 9, shape[1])
    ),
    "heavy tails": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-40, 40, shape),
    "scale 1e200": lambda rng, shape: rng.normal(size=shape) * 1e200,
    "scale 1e-200": lambda rng, shape: rng.normal(size=shape) * 1e-200,
    "below float32 resolution": lambda rng, shape: (
        rng.integers(0, 3, shape) + rng.integers(0, 9, shape) * 7.3e-8
    ),
}


@st.composite
def draw_search_problem(draw):
    """Return (rng, X, queries, (k, weighting, p)). Up to 5 queries are also training rows."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    row_count = draw(st.sampled_from([1, 2, 7, 63, 64, 65, 200, 700, 2000]))
    generate_values = DISTRIBUTIONS[draw(st.sampled_from(list(DISTRIBUTIONS)))]
    column_count = draw(st.sampled_from([1, 2, 3, 5, 9, 40, 90]))
    values = generate_values(rng, (row_count + QUERY_ONLY_ROW_COUNT, column_count))
    k = min(row_count, draw(st.sampled_from([1, 2, 5, 30, 64, 150])))
    weighting = draw(st.sampled_from(WEIGHTINGS))
    p = draw(st.sampled_from(P_VALUES))
    return rng, values[:row_count], values[max(0, row_count - 5) :], (k, weighting, p)


@settings(max_examples=400)
@given(draw_search_problem())
def test_estimators_equal_brute_force_in_any_row_and_column_order(problem):
    rng, X, queries, hyperparameters = problem
    y = rng.normal(size=len(X))
    labels = rng.integers(0, rng.choice([3, 30]), len(X))
    reference_weights = compute_reference_matrix(X, queries, *hyperparameters)
    row_order = rng.permutation(len(X))
    column_order = rng.permutation(X.shape[1])
    X = X[row_order][:, column_order]
    queries = queries[:, column_order]

    regressor = KNNRegressor(*hyperparameters).fit(X, y[row_order])
    np.testing.assert_allclose(regressor.predict(queries), reference_weights @ y, atol=1e-9)

    classifier = KNNClassifier(*hyperparameters).fit(X, labels[row_order])
    probabilities = classifier.predict_proba(queries)
    expected_probabilities = reference_weights @ (labels[:, None] == np.unique(labels))
    np.testing.assert_allclose(probabilities, expected_probabilities, atol=1e-9)
    assert (classifier.predict(queries) == classifier.classes_[probabilities.argmax(axis=1)]).all()

    neighbor_lists = regressor.neighbors(queries[:8])
    for neighbors, expected in zip(neighbor_lists, reference_weights[:8, row_order], strict=True):
        actual = np.bincount(neighbors.rows, neighbors.weights, minlength=len(X))
        np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_tie_rule_equals_mean_over_all_tie_breaking_orders():
    X = np.array([[0.5], [1], [-1], [1], [3]])
    y = np.array([1.0, 10, 100, 1000, 5])
    predictions_by_order = [
        y[sorted(order, key=lambda row: abs(X[row, 0]))[:3]].mean()
        for order in permutations(range(5))
    ]
    assert KNNRegressor(3).fit(X, y).predict([[0]]) == pytest.approx(np.mean(predictions_by_order))


@pytest.mark.parametrize("p", P_VALUES)
@pytest.mark.parametrize("weights", WEIGHTINGS)
def test_predictions_without_ties_equal_sklearn(p, weights):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    queries = rng.normal(size=(600, 5))
    y = rng.integers(0, 4, 3000)
    for estimator_class, sklearn_class in (
        (KNNRegressor, KNeighborsRegressor),
        (KNNClassifier, KNeighborsClassifier),
    ):
        actual = estimator_class(6, weights=weights, p=p).fit(X, y).predict(queries)
        expected = sklearn_class(6, weights=weights, p=p).fit(X, y).predict(queries)
        np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_tie_of_all_rows_predicts_global_mean():
    X = np.unique(np.random.default_rng(0).integers(0, 2, (90_000, 20)), axis=0)
    y = X @ np.arange(20.0)
    model = KNNRegressor(3, p=np.inf).fit(X, y)
    assert model.predict(np.full((2, 20), 0.5)) == pytest.approx(y.mean())


@pytest.mark.parametrize("class_count", [0, 3])
@pytest.mark.parametrize("weights", WEIGHTINGS)
@pytest.mark.parametrize("distribution", ["normal", "multiples of 0.1", "timestamps"])
def test_aggregated_chebyshev_ties_equal_brute_force(
    distribution, weights, class_count, monkeypatch
):
    rng = np.random.default_rng(0)
    one_hot_blocks = [np.eye(count)[rng.integers(0, count, 9_400)] for count in (5, 9, 30)]
    rows = np.hstack([DISTRIBUTIONS[distribution](rng, (9_400, 2)) * 2, *one_hot_blocks])
    rows[-40:-20, -1] = 0.5  # Queries with a non-binary value in a binary column.
    rows[-20:, 0] += 30  # Out-of-range queries.
    X, queries = rows[:9_000], rows[9_000:]
    range_sums_spy = Mock(wraps=tie_aggregation.compute_range_sums)
    monkeypatch.setattr(tie_aggregation, "compute_range_sums", range_sums_spy)
    monkeypatch.setattr(tie_aggregation, "_has_large_ties", lambda *_: True)

    if class_count:
        labels = rng.integers(0, class_count, len(X))
        actual = KNNClassifier(12, weights, p=np.inf).fit(X, labels).predict_proba(queries)
        targets = labels[:, None] == np.arange(class_count)
    else:
        targets = rng.normal(size=len(X))
        actual = KNNRegressor(12, weights, p=np.inf).fit(X, targets).predict(queries)
    reference_weights = compute_reference_matrix(X, queries[-120:], 12, weights, np.inf)
    np.testing.assert_allclose(actual[-120:], reference_weights @ targets, atol=1e-9)
    range_sums_spy.assert_called()


@pytest.mark.parametrize(("k", "p"), [(1, 2), (7, 1), (7, 2.5), (7, np.inf), (400, 2)])
def test_tree_with_group_splits_equals_brute_force(k, p):
    rng = np.random.default_rng(0)
    row_count = 12_100
    low_cardinality = np.eye(5)[(5 * rng.random(row_count) ** 3).astype(int)]
    high_cardinality = np.eye(45)[(45 * rng.random(row_count) ** 3).astype(int)]
    numeric_columns = rng.normal(size=(row_count, 2)).round(2)
    rows = np.column_stack([low_cardinality, numeric_columns, high_cardinality])
    rows[-30:, 5] += 4  # Outlying queries, whose nearest rows are in other categories.
    X, queries = rows[:12_000], rows[12_000:]
    y = rng.normal(size=len(X))
    model = KNNRegressor(k, p=p).fit(X, y)
    reference_weights = compute_reference_matrix(X, queries, k, "uniform", p)
    np.testing.assert_allclose(model.predict(queries), reference_weights @ y, atol=1e-9)
    assert model.index_.tree.has_mixed_bits.mean() < 0.7


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("column_count", [13, 100, 385])
def test_quantized_filter_is_exact_for_rows_closer_than_quantization_step(p, column_count):
    rng = np.random.default_rng(0)
    centers = np.repeat(rng.normal(size=(300, column_count)), 2, axis=0)
    centers = np.vstack([centers, np.repeat(centers[:60], 10, axis=0)])
    near_duplicates = centers + rng.normal(0, 1e-5, centers.shape)
    X = np.vstack([near_duplicates, rng.normal(size=(3000, column_count))])
    queries = X[:100] + rng.normal(0, 0.1, (100, column_count))
    model = KNNRegressor(4, p=p).fit(X, X[:, 0])
    expected = cdist(queries, X, "minkowski", p=p).argsort(axis=1)[:, :4]
    np.testing.assert_array_equal(model.kneighbors(queries)[1], expected)
    # `vars` does not evaluate the cached property, so this fails unless the search built it.
    assert vars(model.index_)["_quantized_tree"].quantized.size


@settings(max_examples=60)
@given(draw_search_problem())
def test_distance_bounds_from_smaller_p_do_not_change_neighbors_or_their_order(problem):
    _, X, query_rows, (k, _, _) = problem
    index = Index(X, X[:, 0])

    def find_neighbor_points(queries, p):
        blocks = index.find_neighbors(queries, k, p)
        return np.concatenate([block.points.copy() for block in blocks])

    reused_queries = replace(index.prepare_queries(query_rows), distance_bounds={})
    for p in P_VALUES[P_VALUES.index(2) :]:
        actual = find_neighbor_points(reused_queries, p)
        expected = find_neighbor_points(replace(reused_queries, distance_bounds={}), p)
        np.testing.assert_array_equal(actual, expected)


def test_tree_built_in_parallel_equals_sklearn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70_000, 3))
    y = rng.normal(size=70_000)
    queries = rng.normal(size=(3000, 3))
    actual = KNNRegressor().fit(X, y).predict(queries)
    expected = KNeighborsRegressor().fit(X, y).predict(queries)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_tied_vote_predicts_first_class_in_sorted_order():
    assert KNNClassifier(1).fit([[1], [-1]], ["pear", "apple"]).predict([[0]]) == ["apple"]


@parametrize_with_checks([KNNRegressor(), KNNClassifier(), KNNClassifier(3, "distance", np.inf)])
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"n_neighbors": 11}, "needs 11 training rows"),
        ({"n_neighbors": 0}, "integer >= 1"),
        ({"n_neighbors": 1001}, "limit is 1,000"),
        ({"p": 0}, "p must be"),
        ({"p": np.nan}, "p must be"),
        ({"weights": "nearest"}, "weights must be"),
        ({"weights": np.zeros_like}, "zero weights"),
    ],
)
def test_invalid_parameters_raise_input_error_with_cause(parameters, expected_message):
    with pytest.raises(InputError, match=expected_message):
        KNNRegressor(**parameters).fit(np.eye(10), np.arange(10)).predict(np.eye(10))


AIRBNB_FEATURES = [
    "accommodates",
    "bedrooms",
    "bathrooms",
    "beds",
    "minimum_nights",
    "maximum_nights",
    "number_of_reviews",
]


@pytest.mark.parametrize(
    ("features", "expected_rmse"),
    [
        (["accommodates", "bathrooms"], 0.7668166),
        (["accommodates", "bedrooms"], 0.8083487),
        (AIRBNB_FEATURES, 0.7270654),
    ],
)
def test_airbnb_rmse_equals_reference_value(shared_data_directory, features, expected_rmse):
    frame = pd.read_csv(shared_data_directory / "dc_airbnb.csv")
    frame["price"] = frame["price"].str.replace("[$,]", "", regex=True).astype(float)
    frame = frame[[*AIRBNB_FEATURES, "price"]].sample(frac=1, random_state=0).dropna()
    frame = (frame - frame.mean()) / frame.std(ddof=0)
    train, test = frame[:2792], frame[2792:]
    model = KNNRegressor().fit(train[features], train["price"])
    errors = model.predict(test[features]) - test["price"]
    assert np.sqrt((errors**2).mean()) == pytest.approx(expected_rmse, abs=1e-7)
