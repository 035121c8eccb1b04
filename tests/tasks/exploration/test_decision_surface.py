"""The decision surface and its payloads, against direct predictions and a brute-force search."""

import base64
import io
import json
import math

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from knn_core import Analysis
from knn_core.render.payloads.columns import build_columns_payload
from knn_core.render.payloads.frames import build_frames_payload
from knn_core.render.payloads.query_point import build_query_point_payload
from knn_core.samples import SAMPLES
from tests.samples import load_sample

EDGE_CASE_FRAME = pd.DataFrame(
    {
        "day": pd.date_range("2024-01-01", periods=60, freq="37h").where(np.arange(60) % 9 > 0),
        "level": ["a", "b", None] * 20,
        "constant": 1.0,
        "tiny": np.arange(60) % 7 * 1e-12,
        "incomplete": [np.nan, 1e12, 3e12, 2.5e12] * 15,
        "y": np.arange(60) % 11 - 5.0,
    }
)
EDGE_CASE_FEATURES = list(EDGE_CASE_FRAME.columns[:-1])


def get_training_frame(analysis):
    return analysis.table.frame.take(analysis.train_rows)


@pytest.mark.parametrize("sample_name", ["moons", "curve"])
@pytest.mark.parametrize("parameters", [{}, {"weights": "distance", "p": 1}, {"adjust": True}])
def test_each_frame_matches_a_model_fitted_with_its_k(sample_name, parameters):
    analysis = load_sample(sample_name, **parameters)
    frames = analysis.create_slider_step().compute_frames()
    surface = frames.surface
    axes = [surface.x_axis, surface.y_axis][: len(surface.features)]
    mesh = np.meshgrid(*(axis.values for axis in axes))
    grid = pd.DataFrame(dict(zip(surface.features, map(np.ravel, mesh), strict=True)))
    for k in (1, 8, 100):
        reference = analysis.change(k=k)
        predictions = reference.evaluator.trainer.fit().predict(grid)
        expected = predictions.argmax(axis=1) if analysis.classes else predictions[:, 0]
        np.testing.assert_allclose(frames.predictions[k - 1].ravel(), expected)
        assert frames.curve.get_score(k) == reference.score()


def test_misclassified_rows_account_for_the_cv_accuracy():
    # In this sample, the folds have equal sizes and every training row is plotted.
    frames = load_sample("moons").create_slider_step().compute_frames()
    np.testing.assert_allclose(1 - frames.is_misclassified.mean(axis=1), frames.curve.scores)


def test_payload_image_holds_the_predictions_of_each_k_flipped_vertically():
    step = load_sample("wine").create_slider_step()
    image = Image.open(io.BytesIO(base64.b64decode(build_frames_payload(step)["regions"])))
    predictions = step.compute_frames().predictions
    assert (np.array(image).reshape(predictions.shape) == predictions[:, ::-1]).all()


@pytest.mark.parametrize("p", [1, 2, 3, math.inf])
@pytest.mark.parametrize("scaling", ["none", "z-score"])
def test_query_point_contour_encloses_exactly_its_neighbors(p, scaling):
    analysis = load_sample("moons", scaling=scaling)
    step = analysis.create_slider_step()
    surface = step.create_surface()
    point = step.create_query_point((0.4, 0.6), k=25, p=p)

    X_train = get_training_frame(analysis)[["x", "y"]]
    scales = X_train.std(ddof=0) if scaling == "z-score" else 1
    distances = np.linalg.norm((X_train - pd.Series(point.values)) / scales, p, axis=1)
    expected_rows = set(X_train.index[distances <= np.sort(distances)[24] * (1 + 1e-9)])
    assert set(point.neighbors.rows) == expected_rows

    def compute_relative_distances(x, y):
        offsets = [(x - point.x) / point.radii[0], (y - point.y) / point.radii[1]]
        return np.linalg.norm(offsets, p, axis=0)

    is_enclosed = compute_relative_distances(surface.x, surface.y) <= 1 + 1e-9
    assert set(surface.rows[is_enclosed]) == expected_rows
    contour = np.array(build_query_point_payload(analysis.resolved, surface, point)["ball"])
    np.testing.assert_allclose(compute_relative_distances(*contour), 1, atol=0.005)


def test_wine_surface_shows_the_effect_of_standardizing():
    unscaled = load_sample("wine", scaling="none").create_slider_step()
    standardized = load_sample("wine", scaling="z-score").create_slider_step()
    assert unscaled.features == standardized.features == ("flavanoids", "proline")

    def compute_contour_aspect_ratio(step):
        width, height = step.create_query_point((0.4, 0.3), k=5).radii
        return width * step.create_surface().aspect_ratio / height

    def compute_constant_row_fraction(step):
        """Return the fraction of the grid's rows in which the prediction is independent of x."""
        predictions = step.compute_frames().predictions[4]
        return (predictions == predictions[:, :1]).all(axis=1).mean()

    def count_misclassified(step):
        return step.compute_frames().is_misclassified[4].sum()

    assert compute_contour_aspect_ratio(standardized) == pytest.approx(1)
    assert compute_contour_aspect_ratio(unscaled) > 100
    assert compute_constant_row_fraction(unscaled) > 0.8
    assert compute_constant_row_fraction(standardized) < 0.5
    assert count_misclassified(unscaled) > 5 * count_misclassified(standardized)
    assert "hold over 99% of the distance" in build_frames_payload(unscaled)["caption"]
    assert standardized.compute_frames().distance_fraction == pytest.approx(2 / 13, abs=0.03)


@pytest.mark.parametrize("sample_name", SAMPLES)
@pytest.mark.parametrize("parameters", [{}, {"adjust": True, "scaling": "learned"}])
def test_query_point_scenario_reproduces_its_neighbors_and_prediction(sample_name, parameters):
    analysis = load_sample(sample_name, **parameters)
    x_feature = analysis.evaluator.rank_features()[-1]  # Categorical, if any feature is.
    point = analysis.create_slider_step(x_feature).create_query_point((0.3, 0.4), k=5)
    result = analysis.predictor.evaluate_scenario(point.scenario)
    assert result.neighbors.rows.tolist() == point.neighbors.rows.tolist()
    np.testing.assert_allclose(result.output, point.prediction)


def test_adjacent_steps_are_ordered_by_slider_distance():
    steps = load_sample("wine", p=3).create_slider_step().list_adjacent_steps()
    assert [step.p for step in steps if step.p != 3] == [2, 4, 1.5, 5, 1, 10, math.inf]
    assert not any(step.is_estimate for step in steps)


def test_adjacent_steps_of_a_large_table_are_estimates():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(14_000, 3))).add_prefix("x")
    first_step = Analysis(frame).create_slider_step().list_adjacent_steps()[0]
    assert build_frames_payload(first_step)["label"].startswith("Estimated")


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("x_feature", EDGE_CASE_FEATURES)
def test_any_column_as_an_axis_gives_valid_json_payloads(x_feature, task):
    for features in ([x_feature], EDGE_CASE_FEATURES):
        analysis = Analysis(
            EDGE_CASE_FRAME, target="y", task=task, features=features, forward=False
        )
        step = analysis.create_slider_step(x_feature)
        point = step.create_query_point((1, 0), k=3)
        point_payload = build_query_point_payload(analysis.resolved, step.create_surface(), point)
        columns_payload = build_columns_payload(analysis.overview)
        json.dumps([build_frames_payload(step), point_payload, columns_payload], allow_nan=False)
        assert step.features[0] == x_feature
        neighbor_weights = point_payload["markers"][3]
        assert sum(neighbor_weights) <= 1.001


def test_column_profile_matches_the_class_frequencies_of_the_training_rows():
    analysis = load_sample("titanic")
    columns = build_columns_payload(analysis.overview)["columns"]
    bars_by_column = {column["name"]: column["bars"] for column in columns}
    frame = get_training_frame(analysis)
    for label, row_percent, _, survived_percent in bars_by_column["Sex"]:
        has_label = frame["Sex"] == label
        expected = 100 * has_label.mean(), 100 * frame["Survived"][has_label].mean()
        assert (row_percent, survived_percent) == pytest.approx(expected, abs=0.06)
    assert sum(bar[1] for bar in bars_by_column["Age"]) == pytest.approx(100, abs=0.5)
