"""The learned distance, through `Analysis` and through `Preparer`."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from knn_core import Analysis, InputError, Preparer
from knn_core.learning.gradient import compute_error_and_gradient
from knn_core.render.messages.summaries import summarize_tuning_gains
from knn_core.runtime.cache import result_cache
from tests.samples import build_pipeline, get_model_data, load_sample, override_fold_ids

ROW_COUNT = 1500


@pytest.fixture
def noise_frame():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(ROW_COUNT, 8))).add_prefix("noise")


@pytest.fixture
def analysis(create_csv_analysis, noise_frame):
    """Return an analysis of two interacting features, a category and 8 irrelevant features."""
    rng = np.random.default_rng(1)
    frame = noise_frame.assign(
        a=rng.normal(size=ROW_COUNT),
        b=rng.normal(size=ROW_COUNT),
        kind=rng.choice(list("pqrs"), ROW_COUNT),
    )
    frame["y"] = frame["a"] * frame["b"] + (frame["kind"] == "r") + rng.normal(0, 0.1, ROW_COUNT)
    return create_csv_analysis(frame, "y", scaling="learned", weights="smooth", p=1, k=20)


def forbid_learning(monkeypatch):
    monkeypatch.setattr(
        "knn_core.learning.distance.optimize_coordinates",
        lambda *_: pytest.fail("A distance was learned."),
    )


def test_informative_features_get_largest_weights(analysis):
    informative_features = {"a", "b", "kind"}
    weights = analysis.curve_scorer.compute_learned_weights()
    max_noise_weight = max(weights[f"noise{index}"] for index in range(8))
    assert min(weights[name] for name in informative_features) > 5 * max_noise_weight
    assert analysis.score() < 0.45 * analysis.change(tuning={"k": 8}).score()
    curve = analysis.evaluator.compute_feature_curve()
    assert set(curve.added_features[:3]) == informative_features
    assert curve.scores[-1] == pytest.approx(analysis.score())


def test_score_equals_cross_validation_of_pipeline(analysis):
    fold_scores = cross_val_score(
        build_pipeline(analysis),
        *get_model_data(analysis),
        cv=analysis.experiment.folds,
        scoring=analysis.metric.scorer,
    )
    assert analysis.score() == pytest.approx(-fold_scores.mean())


def test_changing_hyperparameters_or_multipliers_reuses_learned_distance(analysis, monkeypatch):
    initial_score = analysis.score()
    initial_weights = analysis.curve_scorer.compute_learned_weights()
    forbid_learning(monkeypatch)
    assert analysis.change(k=3, p=2, weights="uniform").score() != initial_score
    assert analysis.change(multipliers={"a": 0}).score() > 2 * initial_score
    weights = analysis.change(multipliers={"b": 2}).curve_scorer.compute_learned_weights()
    assert weights["b"] == pytest.approx(2 * initial_weights["b"])


def test_index_defines_groups_only_if_named_group(noise_frame):
    frame = noise_frame[:300].set_axis(np.arange(300) // 5)
    y = noise_frame["noise0"][:300]
    grouped = Preparer("learned").fit_transform(frame.rename_axis("group"), y)
    ungrouped = Preparer("learned").fit_transform(frame, y)
    result_cache.clear()
    np.testing.assert_array_equal(ungrouped, Preparer("learned").fit_transform(frame, y))
    assert not np.array_equal(grouped, ungrouped)


def test_auto_tune_is_deterministic_and_reports_gain_from_learning(analysis):
    first_result = analysis.sweep(auto=True)
    result_cache.clear()
    tuned = analysis.auto_tune()
    np.testing.assert_array_equal(first_result.fold_scores, tuned.last_sweep.fold_scores)
    assert tuned.setting.scaling == "learned"
    assert tuned.score() == pytest.approx(first_result.scores.min())
    assert "Learning the distance gained" in summarize_tuning_gains(first_result)


@pytest.mark.parametrize("repeat_count", [1, 2])
def test_random_labels_score_at_chance_level(create_csv_analysis, noise_frame, repeat_count):
    frame = noise_frame.assign(label=np.random.default_rng(2).integers(0, 2, ROW_COUNT))
    tuned = create_csv_analysis(pd.concat([frame] * repeat_count), "label").auto_tune()
    assert tuned.score() < 0.56
    assert tuned.evaluate().score == pytest.approx(0.5, abs=0.07)


@pytest.mark.slow
def test_twenty_noise_features_raise_california_error_by_under_five_percent(
    shared_data_directory, create_csv_analysis
):
    original = Analysis(
        shared_data_directory / "california_housing.csv", target="median_house_value"
    )
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(original.table.frame), 20)))
    noisy = create_csv_analysis(
        original.table.frame.join(noise.add_prefix("noise")), original.target
    )
    noisy = override_fold_ids(noisy, original.experiment.split.get_fold_ids_by_row())
    assert noisy.auto_tune().evaluate().score < 1.05 * original.auto_tune().evaluate().score


@pytest.mark.parametrize("class_count", [0, 3])
def test_gradient_equals_finite_difference(class_count):
    rng = np.random.default_rng(0)
    embedding = rng.normal(size=(80, 3))
    targets = rng.integers(0, 3, 80)
    arguments = (targets, class_count, np.arange(20), np.arange(20, 80))
    step = rng.normal(size=embedding.shape) * 1e-6
    error, gradient = compute_error_and_gradient(embedding, *arguments)
    perturbed_error, _ = compute_error_and_gradient(embedding + step, *arguments)
    assert perturbed_error - error == pytest.approx((gradient * step).sum(), rel=1e-3)


@pytest.mark.parametrize("row_count", [2, 12, 200])
def test_degenerate_columns_give_finite_coordinates(row_count):
    rng = np.random.default_rng(0)
    timestamps = pd.Series(pd.date_range("2024-01-01", periods=row_count, freq="7h"))
    frame = pd.DataFrame(
        {
            "empty": np.nan,
            "constant": 7,
            "outlier": [1e300, *rng.normal(size=row_count - 1)],
            "name": [f"n{index}" for index in range(row_count)],
            "timestamp": timestamps.mask(rng.random(row_count) < 0.2),
        }
    )
    for y in (rng.normal(size=row_count), np.zeros(row_count), np.arange(row_count) % 11 > 0):
        preparer = Preparer("learned").fit(frame, y)
        coordinates = preparer.transform(frame.assign(name="unseen", empty=3.0))
        assert np.isfinite(coordinates).all()
        assert coordinates.shape[1] == len(preparer.get_feature_names_out())


def test_feature_limit_keeps_informative_feature(monkeypatch, noise_frame):
    monkeypatch.setattr("knn_core.learning.design.MAX_LEARNED_FEATURES", 3)
    weights = Preparer("learned").fit(noise_frame, noise_frame["noise6"] * 2).weights()
    assert weights["noise6"] == 1
    assert sum(weight > 0 for weight in weights.values()) <= 3


def test_thousand_classes_need_no_dense_one_hot_matrix():
    X = np.random.default_rng(0).normal(size=(5_000, 4))
    y = X[:, 0].argsort().argsort() // 5
    Preparer("learned", task="classification").fit(X[:50], y[:50] // 300)  # Loads the kernels.
    tracemalloc.start()
    weights = Preparer("learned", task="classification").fit(X, y).weights()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    dense_matrix_bytes = 5_000 * 1_000 * 8
    assert peak_bytes < dense_matrix_bytes / 2
    assert weights[0] == 1


def test_encoded_cell_limit_raises_before_any_fitting(monkeypatch):
    """Each fold is within the limit, but the final model's fit on all rows would exceed it."""
    for module in ("knn_core.runtime.limit_checks", "knn_core.model.encoding"):
        monkeypatch.setattr(f"{module}.MAX_CELLS", 2_200)
    forbid_learning(monkeypatch)
    monkeypatch.setattr(
        "knn_core.model.encoding._fit_partition_encoders",
        lambda *_: pytest.fail("A fold's encoders were fitted."),
    )
    with pytest.raises(InputError, match="cells once categories are encoded"):
        load_sample("wine", seed=77).auto_tune()
