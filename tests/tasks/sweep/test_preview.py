"""The estimates that a sweep of a large table reports before its exact scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import get_scorer

from knn_core import Analysis
from knn_core.render.messages.summaries import summarize_sweep
from tests.benchmarks.timing import make_regression_data
from tests.samples import build_pipeline, get_model_data


def sweep_with_estimates(analysis):
    """Return the results that `progress` received, and the exact result."""
    estimates = []
    exact = analysis.sweep(progress=lambda _, result: estimates.append(result), with_estimates=True)
    return estimates, exact


def sweep_small_table(frame, monkeypatch, **parameters):
    """Return the first estimate and the exact result, for a table below the size threshold."""
    monkeypatch.setattr("knn_core.tasks.sweep.run._MIN_CELLS_FOR_ESTIMATE", 0)
    grid = {"ps": [2], "ks": [9, 30], "scalings": ["z-score"]}
    analysis = Analysis(frame, target="y", features=["a"], **grid, **parameters)
    estimates, exact = sweep_with_estimates(analysis)
    return estimates[0], exact


@pytest.mark.parametrize("metric", ["rmse", "roc_auc"])
def test_estimates_cover_every_cell_and_change_no_exact_score(metric, monkeypatch):
    monkeypatch.setattr("knn_core.scoring.candidates.get_thread_limit", lambda: 2)
    X, y = make_regression_data(40_000, 5)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y if metric == "rmse" else y > 1)
    analysis = Analysis(frame, target="y", metric=metric, ps=[1, 2], ks=[1, 9, 30])
    estimates, exact = sweep_with_estimates(analysis)

    first, last = estimates[0], estimates[-1]
    assert (first.sample_size, exact.sample_size) == (1_000, 0)
    assert last.sample_size > 10_000
    assert all(np.isfinite(estimate.scores).all() for estimate in estimates)
    assert (abs(first.scores - exact.scores) < 1.5 * first.error_margins).all()
    assert np.median(last.error_margins) < np.median(first.error_margins)
    assert np.median(first.error_margins) < 0.1 * exact.scores.mean()
    assert "An estimate from 1,000 rows" in summarize_sweep(first)
    assert " ± " in summarize_sweep(first)

    best = analysis.use(first.setting(first.best))
    train_rows, validation_rows = (
        analysis.train_rows[positions] for positions in analysis.experiment.folds[-1]
    )
    pipeline = build_pipeline(best).fit(*get_model_data(best, train_rows))
    scorer = get_scorer(analysis.metric.scorer)
    expected = scorer(pipeline, *get_model_data(best, validation_rows[:1_000]))
    assert first.scores[first.best] == pytest.approx(abs(expected))
    assert exact.scores[exact.find_cell(best.setting)] == pytest.approx(best.score(), rel=1e-12)


@pytest.mark.parametrize("noise_type", ["grouped", "heavy-tailed"])
def test_error_margins_cover_exact_scores(noise_type, monkeypatch):
    is_grouped = noise_type == "grouped"
    is_covered = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        feature, noise = rng.normal(size=(2, 20_000))
        groups = rng.integers(0, 60, 20_000)
        y = feature + 2 * noise[groups] if is_grouped else np.exp(feature / 2 + 1.3 * noise)
        frame = pd.DataFrame({"a": feature, "g": groups, "y": y})
        estimate, exact = sweep_small_table(frame, monkeypatch, group="g" if is_grouped else None)
        is_covered.append(abs(estimate.scores - exact.scores) <= estimate.error_margins)
    assert np.mean(is_covered) >= 0.9


def test_summary_qualifies_estimate_from_one_period_or_one_group(monkeypatch):
    feature, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    frame = pd.DataFrame({"a": feature, "g": np.arange(20_000) % 6, "y": feature + noise})
    estimate, _ = sweep_small_table(frame, monkeypatch, forward=True)
    assert "for the latest period alone" in summarize_sweep(estimate)
    estimate, _ = sweep_small_table(frame, monkeypatch, group="g")
    assert estimate.sample_size
    assert "±" not in summarize_sweep(estimate)
    assert estimate.within_margin[estimate.best]
