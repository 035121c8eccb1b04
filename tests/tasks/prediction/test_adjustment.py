"""Predictions whose neighbours are adjusted for their differences from the query."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

from knn_core import Analysis, KNNClassifier, KNNGridSearchCV, KNNRegressor, Preparer, load_project
from knn_core.estimators.pipeline import create_pipeline
from knn_core.render.script import render_script
from tests.samples import get_model_data
from tests.tasks.prediction.homes import (
    QUERY_ROW,
    TARGET_TYPES,
    create_homes_analysis,
    generate_homes,
)


@pytest.mark.parametrize("target_type", TARGET_TYPES)
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"scaling": "learned", "weights": "smooth", "k": 20},
        {"match": "zone", "weights": "distance"},
    ],
)
def test_weighted_adjusted_values_sum_to_the_prediction(target_type, parameters):
    analysis = create_homes_analysis(target_type, adjust=True, **parameters)
    explanation = analysis.explain(QUERY_ROW)
    neighbors = explanation.neighbors
    weights = neighbors["share"]
    assert weights.sum() == pytest.approx(1)
    assert explanation.reasons.abs().is_monotonic_decreasing
    if analysis.classes:
        votes = neighbors.groupby("value")["share"].sum().reindex(analysis.classes, fill_value=0)
        np.testing.assert_allclose(votes, analysis.predict_proba(QUERY_ROW)[0], atol=1e-9)
    else:
        assert weights @ neighbors["adjusted"] == pytest.approx(analysis.predict(QUERY_ROW)[0])
        adjustments = neighbors["adjusted"] - neighbors["value"]
        assert explanation.reasons.sum() == pytest.approx(weights @ adjustments)


def test_adjustments_recover_the_true_coefficients():
    explanation = create_homes_analysis("linear", adjust=True, k=30).explain(QUERY_ROW)
    neighbors = explanation.neighbors
    true_effects = pd.DataFrame(
        {
            "area": 30 * (QUERY_ROW["area"] - neighbors["area"]),
            "age": -20 * (QUERY_ROW["age"] - neighbors["age"]),
            "pool": 500 * (neighbors["pool"] != QUERY_ROW["pool"]),
        }
    )
    assert true_effects.sum(axis=1).std() > 500
    adjustments = neighbors["adjusted"] - neighbors["value"]
    np.testing.assert_allclose(adjustments, true_effects.sum(axis=1), atol=80)
    expected_reasons = neighbors["share"] @ true_effects
    np.testing.assert_allclose(explanation.reasons[list(true_effects)], expected_reasons, atol=40)


def test_adjustment_captures_an_interaction_of_two_features():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (800, 5))).add_prefix("x")
    y = X["x0"] * X["x1"] + np.random.default_rng(1).normal(0, 0.05, 800)
    unadjusted = Analysis(X.assign(y=y), target="y", features=list(X), k=20)
    assert unadjusted.change(adjust=True).score() < 0.07 < unadjusted.score() / 2


@pytest.mark.parametrize(("is_classification", "expected_score"), [(False, 1.02), (True, 0.5)])
def test_random_labels_score_at_chance(is_classification, expected_score):
    noise = np.random.default_rng(5).normal(size=1_500)
    frame = generate_homes(1_500).assign(y=noise > 0 if is_classification else noise)
    analysis = Analysis(frame, target="y", adjust=True, scaling="learned", k=30)
    assert abs(analysis.score() - expected_score) < 0.04


@pytest.mark.parametrize("target_type", ["exponential", "multiclass"])
def test_knn_grid_search_matches_sklearn_grid_search(target_type):
    analysis = create_homes_analysis(target_type)
    X, y = analysis.experiment.data(["pool", "zone", "age"], analysis.train_rows[:300])
    X["age"] = X["age"].round(-1)  # Rounding creates ties and duplicate points.
    estimator_type = KNNClassifier if analysis.classes else KNNRegressor
    preparer = Preparer(task=analysis.task, match=["pool"])
    pipeline = Pipeline([("prepare", preparer), ("knn", estimator_type(match=1))])
    base_grid = {"knn__n_neighbors": [1, 4, 15], "knn__weights": ["uniform", "distance"]}
    grid = [
        base_grid | {"prepare__adjust": [adjust], "knn__adjust": [adjust]}
        for adjust in (True, False)
    ]
    actual = KNNGridSearchCV(pipeline, grid, cv=3).fit(X, y).cv_results_["mean_test_score"]
    expected = GridSearchCV(pipeline, grid, cv=3).fit(X, y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("target_type", "metric_name"), [("exponential", "median_miss"), ("binary", None)]
)
def test_sweep_analysis_script_and_project_give_the_same_scores(
    target_type, metric_name, tmp_path, monkeypatch
):
    csv_path = tmp_path / "homes.csv"
    create_homes_analysis(target_type).table.frame.to_csv(csv_path, index=False)
    analysis = Analysis(
        csv_path,
        target="y",
        metric=metric_name,
        match=["zone"],
        adjusts=[False, True],
        ks=[3, 9],
        ps=[1],
        scalings=["z-score"],
    )
    result = analysis.sweep()
    assert len(result.cells) == 8
    for cell in range(8):
        assert analysis.use(result.setting(cell)).score() == pytest.approx(result.scores[cell])
    adjusted = analysis.use(result.setting(7))
    assert adjusted.setting.adjust
    assert adjusted.change(match=[]).last_sweep is None

    monkeypatch.setattr("sys.argv", ["script", csv_path])
    script_globals = {}
    exec(render_script(adjusted.summarize()), script_globals)
    assert script_globals["cv_score"] == pytest.approx(adjusted.score())
    assert script_globals["test_score"] == pytest.approx(adjusted.evaluate().score)

    project_bytes = adjusted.to_bytes()
    expected_score = adjusted.score()
    expected_output = adjusted.predict_proba(QUERY_ROW).tolist()
    # A project stores its adjustment models, so any call of these functions is a failure.
    monkeypatch.setattr("knn_core.model.encoding.fit_adjustment_model", None)
    monkeypatch.setattr("knn_core.estimators.preparer.fit_adjustment_model", None)
    loaded = load_project(project_bytes)
    assert loaded.score() == expected_score
    assert loaded.predict_proba(QUERY_ROW).tolist() == expected_output


def test_auto_tune_selects_a_classifier_by_brier_score():
    analysis = create_homes_analysis("binary")
    result = analysis.sweep(auto=True)
    assert result.best == result.brier_scores.mean(axis=1).argmax()
    tuned = analysis.use(result.setting(result.best))
    expected_scores = cross_val_score(
        create_pipeline(tuned.experiment.labeled_data, tuned.setting),
        *get_model_data(tuned),
        cv=tuned.experiment.folds,
        scoring=lambda model, X, y: -2 * brier_score_loss(y, model.predict_proba(X)[:, 1]),
    )
    np.testing.assert_allclose(result.brier_scores[result.best], expected_scores)
    assert load_project(tuned.to_bytes()).last_sweep.best == result.best


def test_feature_with_a_zero_multiplier_is_excluded_from_the_adjustment():
    analysis = create_homes_analysis("linear", adjust=True, scaling="learned")
    without_area = analysis.change(multipliers={"area": 0})
    assert without_area.predict(QUERY_ROW) == without_area.predict(QUERY_ROW | {"area": 60})
    assert load_project(without_area.to_bytes()).change(multipliers={}).score() == analysis.score()
