"""Verify the statement of each course step, against scikit-learn's estimators where possible."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from data import generate
from knn_core.course import COURSE_STEPS
from knn_core.samples import get_sample_path
from tests.samples import get_model_data, load_sample

VOTE_STEP, K_STEP, SCALING_STEP, P_STEP, WEIGHTS_STEP, SWEEP_STEP = COURSE_STEPS


def load_step(step, **overrides):
    return load_sample(step.sample_name, **(step.parameters | overrides))


def create_query_point(step, **overrides):
    analysis = load_step(step, **overrides)
    return analysis.create_slider_step().create_query_point(
        step.query_point, k=analysis.setting.k, weights=analysis.setting.weights
    )


def test_query_point_probabilities_match_sklearn():
    query_point = create_query_point(VOTE_STEP)
    X, y = get_model_data(load_step(VOTE_STEP))
    sklearn_pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier(7)).fit(X, y)
    expected = sklearn_pipeline.predict_proba(pd.DataFrame([query_point.values]))[0]
    np.testing.assert_allclose(query_point.prediction, expected)
    assert 0.5 < query_point.prediction.max() < 1  # The example needs neighbors of both classes.


def test_small_k_overfits_and_large_k_underfits():
    frames = load_step(K_STEP).create_slider_step(with_training=True).compute_frames()
    scores = frames.curve.scores
    assert frames.training_curve.get_score(1) == 1
    assert max(scores[0], scores[-1]) < scores.max() - 0.05
    boundary_lengths = abs(np.diff(frames.predictions, axis=2)).sum(axis=(1, 2))
    assert boundary_lengths[0] > boundary_lengths[14] > boundary_lengths[99]


def test_unscaled_feature_dominates_distance_until_standardized():
    unscaled = load_step(SCALING_STEP)
    assert unscaled.evaluator.compute_distance_fractions()["north_m"] > 0.9999
    assert unscaled.score() < 0.8
    assert load_step(SCALING_STEP, scaling="z-score").score() > 0.95


def test_p_changes_neighbor_set():
    neighbor_sets = {
        frozenset(create_query_point(P_STEP, p=p).neighbors.rows) for p in (1, 2, math.inf)
    }
    assert len(neighbor_sets) == 3


def test_distance_weights_reduce_error_at_local_maximum():
    X, y = get_model_data(load_step(WEIGHTS_STEP))
    peak_x = 1.36
    expected_y = np.sin(1.3 * peak_x) + peak_x / 4

    def compute_peak_error(weights):
        regressor = KNeighborsRegressor(40, weights=weights).fit(X, y)
        return abs(regressor.predict(pd.DataFrame({"x": [peak_x]}))[0] - expected_y)

    assert compute_peak_error("distance") < compute_peak_error("uniform") / 2
    weighted_rmse = load_step(WEIGHTS_STEP, weights="distance").score()
    assert weighted_rmse < 0.7 * load_step(WEIGHTS_STEP).score()


def test_best_cv_score_is_within_test_score_interval():
    analysis = load_step(SWEEP_STEP)
    result = analysis.sweep()
    best_analysis = analysis.use(result.setting(result.best))
    lower_bound, upper_bound = best_analysis.evaluate().interval
    assert lower_bound <= best_analysis.score() <= upper_bound
    assert not set(best_analysis.test_rows) & set(analysis.train_rows)


@pytest.mark.parametrize("name", generate.GENERATORS)
def test_sample_file_matches_generator_output(name):
    pd.testing.assert_frame_equal(
        pd.read_csv(get_sample_path(name)), generate.generate_sample(name)
    )
