"""The scores of a sweep, compared with scikit-learn, and the properties of its result."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from knn_core import Analysis, InputError, KNNGridSearchCV, read_table
from knn_core.estimators.grid_search.scorers import resolve_scoring
from knn_core.estimators.pipeline import create_pipeline
from knn_core.recipe.grid import GridPart
from knn_core.recipe.model_config import Scaling
from knn_core.render.figures.heatmap import compute_color_range
from knn_core.render.search_call import format_search_call
from knn_core.samples import SAMPLES
from knn_core.tasks.sweep.result import compute_noise_margin
from tests.samples import build_pipeline, get_model_data, load_sample


def cross_validate_estimator(estimator, analysis):
    scoring = resolve_scoring(analysis.metric.scorer)
    X, y = get_model_data(analysis)
    return cross_val_score(estimator, X, y, scoring=scoring, cv=analysis.experiment.folds)


@pytest.mark.parametrize("drop_gaps", [False, True])
@pytest.mark.parametrize("name", SAMPLES)
def test_cell_score_equals_analysis_score_and_cross_val_score(name, drop_gaps):
    cell = 203
    initial = load_sample(name, drop_gaps=drop_gaps)
    for metric in initial.experiment.labeled_data.metrics:
        result = initial.change(metric=metric.name).sweep()
        analysis = initial.change(metric=metric.name).use(result.setting(cell))
        expected = cross_validate_estimator(build_pipeline(analysis), analysis)
        np.testing.assert_allclose(metric.apply_sign(result.fold_scores[cell]), expected)
        assert analysis.score() == pytest.approx(result.scores[cell])
        dummy = DummyClassifier() if analysis.classes else DummyRegressor()
        expected_baseline = cross_validate_estimator(dummy, analysis).mean()
        assert metric.apply_sign(result.baseline) == pytest.approx(expected_baseline)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("sacramento", {"match": "type"}),
        ("sacramento", {"metric": "median_miss", "group": "zip"}),
        ("titanic", {"metric": "roc_auc", "drop_gaps": True}),
        ("penguins", {}),
    ],
)
def test_fold_scores_equal_grid_search_of_created_pipeline(name, parameters, caplog):
    analysis = load_sample(name, folds=3, **parameters)
    scalings = (Scaling.NONE, Scaling.Z_SCORE, Scaling.LEARNED)
    part = GridPart((1, 6, 25), ("uniform", "smooth"), (1.0, math.inf), scalings, (False, True))
    result = analysis.sweep((part,))
    grid = [
        {
            "knn__n_neighbors": part.ks,
            "knn__p": part.ps,
            "knn__weights": part.weightings,
            "knn__adjust": [adjust],
            "prepare__scaling": part.scalings,
            "prepare__adjust": [adjust],
        }
        for adjust in part.adjusts
    ]
    pipeline = create_pipeline(analysis.experiment.labeled_data, result.base_config)
    search = KNNGridSearchCV(
        pipeline, grid, scoring=analysis.metric.scorer, cv=analysis.experiment.folds
    ).fit(*get_model_data(analysis))
    expected = [search.cv_results_[f"split{fold}_test_score"] for fold in range(3)]
    np.testing.assert_allclose(analysis.metric.apply_sign(result.fold_scores).T, expected, 1e-12)
    assert result.best == search.best_index_
    assert "slow path" not in caplog.text


def test_result_is_ranked_and_rendered_with_best_cell():
    analysis = load_sample("sacramento")
    result = analysis.sweep()
    ranked = result.ranked()
    assert ranked["rmse"].is_monotonic_increasing
    assert ranked["rmse"][0] == result.scores[result.best] > 0
    assert f"{result.scores[result.best]:,.0f}" in repr(result)
    search_call = format_search_call(result, analysis.experiment.labeled_data)
    assert f"best_index_      # {result.best}\n" in search_call
    worst_score, best_score = compute_color_range(result)
    assert best_score == result.scores.min() < worst_score <= result.scores.max()
    assert '"type":"heatmap"' in result._repr_html_()


def test_color_range_excludes_outlying_scores():
    result = load_sample("sacramento", ks=[*range(3, 30), 590], scalings=["z-score"]).sweep()
    worst_score, _ = compute_color_range(result)
    assert worst_score < (result.scores.min() + result.scores.max()) / 2


def test_noise_margin_uses_paired_fold_differences():
    best_scores = np.array([0.9, 0.6, 0.8, 0.5, 0.7])
    constant_differences = np.full(5, 0.01)
    noisy_differences = np.array([0.05, -0.04, 0.04, -0.03, 0.03])
    differences = np.array([constant_differences, noisy_differences])
    margins = compute_noise_margin(best_scores - differences, best_scores)
    assert (differences.mean(axis=1) > margins).tolist() == [True, False]


def test_grid_is_extended_if_largest_k_is_best():
    result = load_sample("sacramento", ks=[1, 2], ps=[math.inf]).sweep()
    assert result.extended_grid[0].ks == (1, 2, 3, 4, 5, 6)


def test_k_is_capped_to_smallest_training_fold(create_csv_analysis):
    analysis = create_csv_analysis(
        pd.DataFrame({"x": np.arange(15) ** 1.5, "y": list("aaaaaaabbbbbbbc")})
    )
    result = analysis.sweep()
    assert result.is_k_capped
    assert result.cells["k"].max() == analysis.experiment.labeled_data.max_k == 9
    assert np.isfinite(result.scores).all()


def test_empty_grid_raises_input_error():
    with pytest.raises(InputError, match="grid is empty"):
        load_sample("wine", ps=[]).sweep()


@pytest.mark.parametrize(
    ("name", "is_comparison_better", "min_difference"),
    [("wine", True, 0.2), ("sacramento", True, 15_000), ("titanic", False, 0.03)],
)
def test_sample_scores_support_lesson(name, is_comparison_better, min_difference):
    def compute_signed_score(parameters):
        analysis = load_sample(name, **parameters)
        return analysis.metric.apply_sign(analysis.score())

    baseline_score = compute_signed_score(SAMPLES[name].baseline_parameters)
    gain = compute_signed_score(SAMPLES[name].comparison_parameters) - baseline_score
    assert (gain if is_comparison_better else -gain) > min_difference


@pytest.mark.parametrize(("name", "on_training_rows"), [("titanic", True), ("penguins", False)])
def test_lesson_comparison_has_nearly_perfect_score(name, on_training_rows):
    analysis = load_sample(name, **SAMPLES[name].comparison_parameters)
    curve = analysis.curve_scorer.compute_k_curves(on_training_rows)["uniform"]
    assert curve.get_score(analysis.setting.k) > 0.94


def test_titanic_tutorial_grid_reaches_reference_accuracy(shared_data_directory):
    result = Analysis(shared_data_directory / "titanic_train.csv", tutorial=True).sweep()
    expected_features = ("Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked")
    assert result.base_config.features == expected_features
    assert len(result.cells) == 2 * 60
    assert result.scores[result.best] == pytest.approx(0.80, abs=0.025)


@pytest.mark.parametrize(
    ("name", "shape", "target"),
    [
        ("dc_airbnb.csv", (3723, 17), "price"),
        ("titanic_train.csv", (891, 12), "Survived"),
        ("titanic_test.csv", (418, 11), None),
        ("winequality-white.csv", (4898, 12), "quality"),
        ("california_housing.csv", (20640, 10), "median_house_value"),
        ("Telco-Customer-Churn.csv", (7043, 21), "Churn"),
        ("SeoulBikeData.csv", (8760, 14), "Rented Bike Count"),
        ("abalone.data", (4177, 9), "Rings"),
        ("auto-mpg.csv", (398, 9), "mpg"),
        ("ENB2012_data.xlsx", (768, 10), "Y1"),
    ],
)
def test_real_table_loads_and_best_cell_exceeds_baseline(
    shared_data_directory, name, shape, target
):
    table = read_table(shared_data_directory / name)
    assert table.frame.shape == shape
    if target:
        result = Analysis(table, target=target).sweep()
        apply_sign = result.metric.apply_sign
        assert apply_sign(result.scores[result.best]) > apply_sign(result.baseline)


def test_estimated_k_curve_scores_first_rows_of_last_fold(create_csv_analysis):
    values = np.random.default_rng(0).normal(size=(14_000, 3))
    analysis = create_csv_analysis(pd.DataFrame(values, columns=["a", "b", "y"]), scaling="none")
    X, y = get_model_data(analysis)
    train_rows, validation_rows = analysis.experiment.folds[-1]
    sample_rows = validation_rows[:2000]
    reference = KNeighborsRegressor().fit(X.iloc[train_rows], y[train_rows])
    errors = reference.predict(X.iloc[sample_rows]) - y[sample_rows]
    curve = analysis.curve_scorer.compute_k_curves(is_estimate=True)["uniform"]
    assert curve.get_score(5) == pytest.approx(np.sqrt(np.mean(errors**2)))
