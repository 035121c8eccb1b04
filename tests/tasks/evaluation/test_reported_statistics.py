"""The statistics that the pages and the report state are correct."""

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, load_project
from knn_core.render.messages.summaries import summarize_evaluation
from knn_core.render.report import render_report
from knn_core.render.script import render_script
from knn_core.samples import SAMPLES
from knn_core.tasks.evaluation.uncertainty import compute_paired_margin, compute_score_interval
from knn_core.tasks.prediction.predictions import IN_TRAINING_COLUMN
from knn_core.validation.metrics import METRICS
from tests.benchmarks import honesty
from tests.samples import load_sample

# For standard normal errors, of which those above 1 count as misclassifications.
POPULATION_SCORES = {"rmse": 1, "mae": 0.7979, "accuracy": 0.8413}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("sample_name", SAMPLES)
def test_every_cell_within_the_margin_outscores_every_cell_outside_it(sample_name):
    result = load_sample(sample_name).sweep()
    signed_scores = result.metric.apply_sign(result.scores)
    assert signed_scores[result.within_margin].min() > signed_scores[~result.within_margin].max()


def test_test_set_with_few_groups_has_no_interval_and_is_reported_as_too_small(rng):
    frame = honesty.make_plain(rng, 600).assign(site=[f"s{row % 6}" for row in range(600)])
    evaluation = Analysis(frame, target="y", group="site").evaluate()
    assert np.isnan(evaluation.interval).all()
    assert "100 rows in 1 group, is too small to say anything" in summarize_evaluation(evaluation)


@pytest.mark.parametrize(("row_count", "group_count"), [(15, 15), (120, 6)])
@pytest.mark.parametrize("metric_name", POPULATION_SCORES)
def test_score_interval_keeps_its_coverage_with_few_rows_or_groups(
    rng, metric_name, row_count, group_count
):
    group_ids = np.arange(row_count) % group_count
    y_true = np.zeros(row_count, int)
    is_covered = []
    for _ in range(100):
        errors = (rng.normal(size=group_count)[group_ids] + rng.normal(size=row_count)) / 2**0.5
        if metric_name == "accuracy":
            predictions = np.eye(2)[(errors > 1).astype(int)]
        else:
            predictions = errors[:, None]
        lower, upper = compute_score_interval(
            METRICS[metric_name], y_true, predictions, [group_ids]
        )
        is_covered.append(lower <= POPULATION_SCORES[metric_name] <= upper)
    assert np.mean(is_covered) >= 0.9


def test_paired_margin_detects_a_small_improvement_on_every_row(rng):
    metric, y_true, clusterings = METRICS["rmse"], np.zeros(200), [np.arange(200)]
    knn_predictions = rng.normal(size=(200, 1))
    baseline_predictions = 0.97 * knn_predictions
    knn_score = metric.score(y_true, knn_predictions)
    baseline_score = metric.score(y_true, baseline_predictions)
    assert compute_score_interval(metric, y_true, knn_predictions, clusterings)[0] < baseline_score
    margin = compute_paired_margin(
        metric, y_true, knn_predictions, baseline_predictions, clusterings
    )
    assert knn_score - baseline_score > margin


def test_report_counts_the_models_evaluated_on_the_test_set():
    analysis = load_sample("wine")
    analysis.evaluate()
    assert "this is a fair figure" in render_report(analysis.summarize())
    analysis.change(k=9).evaluate()
    report = render_report(load_project(analysis.to_bytes()).summarize())
    assert "fair figure" not in report
    assert "2 settings have been scored" in report
    reseeded = analysis.change(seed=1)
    assert reseeded.log.count_evaluations(reseeded.resolved) == 1


@pytest.mark.parametrize(
    ("threshold", "expected_label", "expected_text"),
    [(None, "no", "a tie goes to &#39;no"), (0.5, "yes", "probability of 50%")],
)
def test_tied_vote_is_resolved_as_the_report_states(threshold, expected_label, expected_text):
    frame = pd.DataFrame({"x": np.arange(40) ** 1.5, "y": ["no", "yes"] * 20})
    analysis = Analysis(frame, target="y", k=2, threshold=threshold)
    assert analysis.predict_proba({"x": 0.5}).tolist() == [[0.5, 0.5]]
    assert analysis.predict({"x": 0.5})[0] == expected_label
    assert expected_text in render_report(analysis.summarize())


def test_report_and_script_describe_the_validation(rng):
    analysis = Analysis(honesty.make_trend(rng, 400), target="y", horizon=50)
    assert "5 folds forward in time by day, 50 ahead" in render_report(analysis.summarize())
    assert "5 folds forward in time, 50 ahead" in render_script(analysis.summarize())


def test_row_that_equals_a_training_row_by_chance_is_not_flagged(rng):
    training_frame = honesty.make_plain_survey(rng, 500)
    new_frame = honesty.make_plain_survey(rng, 500)
    new_csv = new_frame.to_csv(index=False).encode()
    predictions, _ = Analysis(training_frame, target="y").predict_file(new_csv)
    assert IN_TRAINING_COLUMN not in predictions

    training_frame["ref"] = [f"a{row}x" for row in range(500)]
    new_frame["ref"] = [f"b{row}x" for row in range(500)]
    mixed_csv = pd.concat([training_frame[:3], new_frame]).to_csv(index=False).encode()
    predictions, _ = Analysis(training_frame, target="y").predict_file(mixed_csv)
    assert predictions[IN_TRAINING_COLUMN].tolist() == [True] * 3 + [False] * 500


def test_imputed_values_and_pooled_levels_produce_diagnostics():
    analysis = load_sample("sacramento", features=["sqft", "zip"])
    rarest_zip = analysis.table.frame["zip"].value_counts().index[-1]
    _, diagnostics = analysis.predict_file(f"sqft,zip\n,{rarest_zip}\n".encode())
    assert [(diagnostic.code, diagnostic.column) for diagnostic in diagnostics] == [
        ("imputed values", "sqft"),
        ("pooled levels", "zip"),
    ]
