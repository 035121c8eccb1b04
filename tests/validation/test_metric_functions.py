import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics

from knn_core.estimators.grid_search.scorers import score_brier, score_median_percentage_error
from knn_core.scoring.accumulators import ClassificationAccumulator, RegressionAccumulator
from knn_core.validation.metric_functions import BRIER, MEDIAN_PERCENTAGE_ERROR
from knn_core.validation.metrics import METRICS

K_COUNT = 3
SEEDS = st.integers(0, 999)
ROW_COUNTS = st.sampled_from([1, 2, 5, 60])


def compute_reference_median_error(y_true, predicted, sample_weight):
    percentage_errors = 100 * abs(predicted / y_true - 1)
    return np.median(np.repeat(percentage_errors, sample_weight.astype(int)))


REFERENCE_METRICS = {
    "rmse": sklearn_metrics.root_mean_squared_error,
    "mae": sklearn_metrics.mean_absolute_error,
    "r2": sklearn_metrics.r2_score,
    "median_miss": compute_reference_median_error,
    "accuracy": sklearn_metrics.accuracy_score,
    "balanced_accuracy": sklearn_metrics.balanced_accuracy_score,
    "f1_macro": partial(sklearn_metrics.f1_score, average="macro"),
    "roc_auc": sklearn_metrics.roc_auc_score,
}


def generate_data(name, rng, row_count):
    """Return `y_true` and predictions of shape (rows, K_COUNT, outputs), with many ties."""
    if METRICS[name].task == "regression":
        output_count = 1
    elif name == "roc_auc":
        output_count = 2
    else:
        output_count = 4
    y_true = rng.integers(0, max(output_count, 2), row_count)
    if name == "median_miss":
        y_true += 1  # The percentage error is undefined for a target of 0.
    return y_true, rng.integers(0, 4, (row_count, K_COUNT, output_count)) / 3


def compute_reference_score(name, y_true, predictions, weights):
    predicted = METRICS[name].get_scored_values(predictions)
    with warnings.catch_warnings(action="ignore"):
        return REFERENCE_METRICS[name](y_true, predicted, sample_weight=weights)


def accumulate_scores(accumulator, predictions):
    """Add `predictions` in two interleaved blocks and return the scores."""
    rows = np.arange(len(predictions))
    for block in (rows[0::2].copy(), rows[1::2].copy()):
        accumulator.add(block, np.arange(len(block)), predictions[block])
    return accumulator.compute_scores()


@pytest.mark.parametrize("name", METRICS)
@given(seed=SEEDS, row_count=ROW_COUNTS)
def test_weighted_metric_matches_sklearn_without_warnings(name, seed, row_count):
    rng = np.random.default_rng(seed)
    y_true, predictions = generate_data(name, rng, row_count)
    weights = rng.integers(1, 4, row_count).astype(float)
    with warnings.catch_warnings(action="error"):
        actual = METRICS[name].score(y_true, predictions[:, 0], weights)
    expected = compute_reference_score(name, y_true, predictions[:, 0], weights)
    assert actual == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("name", METRICS)
@settings(max_examples=25, deadline=None)
@given(seed=SEEDS, row_count=ROW_COUNTS)
def test_accumulator_matches_sklearn_at_every_k(name, seed, row_count):
    metric = METRICS[name]
    y_true, predictions = generate_data(name, np.random.default_rng(seed), row_count)
    if metric.task == "regression":
        accumulator = RegressionAccumulator(y_true.astype(float), K_COUNT, [metric.scorer])
    else:
        class_count = predictions.shape[2]
        accumulator = ClassificationAccumulator(y_true, K_COUNT, class_count, [metric.scorer])
    actual = metric.apply_sign(accumulate_scores(accumulator, predictions)[metric.scorer])
    expected = [
        compute_reference_score(name, y_true, predictions[:, k_index], np.ones(row_count))
        for k_index in range(K_COUNT)
    ]
    assert actual == pytest.approx(expected, nan_ok=True)


def test_brier_accumulator_and_scorer_match_sklearn():
    rng = np.random.default_rng(0)
    y_true = rng.integers(0, 3, 60)
    probabilities = rng.dirichlet(np.ones(3), (60, 1))
    expected = -sklearn_metrics.brier_score_loss(y_true, probabilities[:, 0])
    accumulator = ClassificationAccumulator(y_true, 1, 3, [BRIER])
    assert accumulate_scores(accumulator, probabilities)[BRIER] == pytest.approx([expected])
    estimator = SimpleNamespace(classes_=np.arange(3), predict_proba=lambda X: X)
    assert score_brier(estimator, probabilities[:, 0], y_true) == pytest.approx(expected)


def test_brier_scorer_assigns_probability_zero_to_unseen_class():
    estimator = SimpleNamespace(classes_=np.array(["a", "b"]), predict_proba=lambda X: X)
    assert score_brier(estimator, np.array([[0.5, 0.5]]), ["c"]) == -1.5


@pytest.mark.parametrize(("last_prediction", "expected"), [(150.0, -20.0), (np.nan, np.nan)])
def test_median_error_accumulator_and_scorer_propagate_nan(last_prediction, expected):
    y_true = np.full(3, 100.0)
    predicted = np.array([110.0, 80.0, last_prediction])
    accumulator = RegressionAccumulator(y_true, 1, [MEDIAN_PERCENTAGE_ERROR])
    scores = accumulate_scores(accumulator, predicted.reshape(3, 1, 1))
    np.testing.assert_equal(scores[MEDIAN_PERCENTAGE_ERROR], [expected])
    estimator = SimpleNamespace(predict=lambda X: X)
    np.testing.assert_equal(score_median_percentage_error(estimator, predicted, y_true), expected)
