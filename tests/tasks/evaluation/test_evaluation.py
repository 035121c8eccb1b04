"""Test scores, feature importance, out-of-fold predictions and prediction intervals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import pairwise_distances, roc_auc_score

from knn_core import Analysis
from knn_core.model.decision import Decision
from knn_core.tasks.evaluation.classes import compute_recall_at
from tests.samples import build_pipeline, get_model_data, load_sample

Y_PROBA = np.array([[0.1, 0.9], [0.5, 0.5], [0.5, 0.5], [0.7, 0.3]])


@pytest.fixture(scope="module")
def unscaled_titanic():
    return load_sample("titanic", features=["Age", "Fare"], scaling="none", drop_gaps=True)


def test_score_interval_and_tie_count_match_reference_values(unscaled_titanic):
    evaluation = unscaled_titanic.evaluate()
    X_train, y_train = get_model_data(unscaled_titanic)
    X_test, y_test = get_model_data(unscaled_titanic, unscaled_titanic.test_rows)
    score = evaluation.score
    pipeline = build_pipeline(unscaled_titanic).fit(X_train, y_train)
    assert score == pytest.approx(pipeline.score(X_test, y_test))

    binomial_width = 2 * 1.96 * np.sqrt(score * (1 - score) / len(evaluation.rows))
    assert evaluation.interval[0] < score < evaluation.interval[1]
    assert np.ptp(evaluation.interval) == pytest.approx(binomial_width, rel=0.35)

    distances = np.sort(pairwise_distances(X_test, X_train, metric="minkowski", p=2), axis=1)
    is_tied = np.isclose(distances[:, 4], distances[:, 5], rtol=1e-9, atol=0)
    assert evaluation.neighbor_tie_count == is_tied.sum()


def test_largest_errors_are_misclassified_rows_indexed_by_table_position(unscaled_titanic):
    errors = unscaled_titanic.evaluator.find_largest_errors()
    labels = unscaled_titanic.table.frame["Survived"]
    assert len(errors) == 10
    assert (errors["actual"] != errors["predicted"]).all()
    assert errors["actual"].tolist() == labels[errors.index].tolist()


@pytest.mark.parametrize(("name", "curve_count"), [("titanic", 1), ("penguins", 3)])
def test_roc_areas_match_sklearn(name, curve_count):
    results = load_sample(name).evaluator.compute_class_results()
    curves = results.compute_roc_curves()
    assert len(curves) == curve_count
    for curve in curves:
        is_class = results.y_true == curve.class_index
        expected_area = roc_auc_score(is_class, results.y_proba[:, curve.class_index])
        assert curve.area == pytest.approx(expected_area)


def test_shuffled_table_with_dates_also_gets_a_latest_period_score(create_csv_analysis):
    days = np.arange(400)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame({"day": dates, "y": days**2})
    evaluation = create_csv_analysis(
        frame, "y", kinds={"day": "timeline"}, forward=False
    ).evaluate()
    assert evaluation.latest_period_score > 20 * evaluation.score


def test_one_feature_dominates_the_unscaled_wine_distance():
    unscaled = load_sample("wine", scaling="none").evaluator.compute_distance_fractions()
    standardized = load_sample("wine", scaling="z-score").evaluator.compute_distance_fractions()
    assert unscaled["proline"] > 0.99
    assert max(standardized.values()) < 0.12


def test_importance_follows_the_coefficients_and_learning_curve_ends_at_the_cv_score(
    create_csv_analysis,
):
    values = np.random.default_rng(0).normal(size=(1500, 3))
    X = pd.DataFrame(values, columns=["strong", "weak", "irrelevant"])
    analysis = create_csv_analysis(X.assign(y=3 * X["strong"] + X["weak"]), "y", features=list(X))
    importance = analysis.evaluator.compute_importance()
    assert importance["strong"] > 2 * importance["weak"] > 20 * abs(importance["irrelevant"])
    curve = analysis.evaluator.compute_learning_curve()
    assert curve.is_improving
    assert curve.scores[-1] == pytest.approx(analysis.evaluate().cv_score)


@pytest.mark.parametrize(
    ("positive", "threshold", "expected"),
    [(1, None, [1, 0, 0, 0]), (1, 0.3, [1, 1, 1, 1]), (0, 0.6, [1, 1, 1, 0])],
)
def test_decision_applies_the_threshold_to_the_positive_class(positive, threshold, expected):
    assert Decision(positive, threshold).predict_classes(Y_PROBA).tolist() == expected


def test_recall_at_a_row_count_interpolates_between_tied_probabilities():
    recall = compute_recall_at(np.array([1, 0, 1, 0]), Y_PROBA, positive=1, row_count=[1, 2, 3])
    assert recall.tolist() == [0.5, 0.75, 1]


@pytest.mark.parametrize("forward", [False, True])
def test_table_predictions_are_out_of_fold(create_csv_analysis, forward):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": range(600), "x": rng.normal(size=600), "y": rng.choice(["no", "yes"], 600)}
    )
    frame.loc[:9, "y"] = None
    predictions = (
        create_csv_analysis(frame, "y", forward=forward, k=1).predictor.predict_table().frame
    )
    assert predictions["id"].tolist() == list(range(600))
    assert predictions["prediction"].notna().all()
    is_correct = predictions["prediction"] == predictions["y"]
    for block_rows in np.split(np.arange(600), 6):
        assert is_correct[block_rows].mean() < 0.66


def test_telco_table_predictions_have_a_plausible_false_positive_rate(shared_data_directory):
    analysis = Analysis(shared_data_directory / "Telco-Customer-Churn.csv", weights="distance")
    predictions = analysis.predictor.predict_table().frame
    negatives = predictions[predictions["Churn"] == "No"]
    assert len(negatives) == 5174
    assert predictions.columns[0] == "customerID"
    assert 0.1 < (negatives["prediction"] == "Yes").mean() < 0.2


def compute_coverage_by_quintile(analysis):
    """Return the test coverage in each quintile of the predictions, as a mean over five splits."""
    coverages = []
    for seed in range(5):
        reseeded = analysis.change(seed=seed)
        trainer = reseeded.predictor.trainer
        X_test, y_test = get_model_data(reseeded, reseeded.test_rows)
        intervals = trainer.calibrate(trainer.fit()).predict_intervals(X_test)
        is_covered = (intervals.lower <= y_test) & (y_test <= intervals.upper)
        quintiles = np.array_split(intervals.y_pred.argsort(), 5)
        coverages.append([is_covered[rows].mean() for rows in quintiles])
    return np.mean(coverages, axis=0)


@pytest.mark.parametrize("parameters", [{}, {"k": 1}, {"k": 30, "weights": "distance", "p": 1}])
@pytest.mark.parametrize(
    ("file_name", "target"),
    [("california_housing.csv", "median_house_value"), ("dc_airbnb.csv", "price")],
)
def test_intervals_reach_nominal_coverage_on_real_tables(
    shared_data_directory, file_name, target, parameters
):
    analysis = Analysis(shared_data_directory / file_name, target=target, **parameters)
    coverages = compute_coverage_by_quintile(analysis)
    assert 0.87 <= coverages.mean() <= 0.93
    assert coverages.min() >= 0.82


def test_intervals_reach_nominal_coverage_on_a_bundled_sample():
    assert 0.87 <= compute_coverage_by_quintile(load_sample("sacramento")).mean() <= 0.93
