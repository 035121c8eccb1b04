"""The report's content, escaping and privacy."""

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, read_table
from knn_core.render.messages.metrics import describe_metric
from knn_core.render.messages.summaries import summarize_evaluation
from knn_core.render.report_summary import build_report_summary
from knn_core.samples import get_sample_path
from tests.render.helpers import ParsedReport
from tests.special_characters import CHINESE, CODE, MARKUP, make_special_characters_csv


@pytest.mark.parametrize("target", [MARKUP, CHINESE])
def test_user_text_is_escaped(target):
    analysis = Analysis(read_table(make_special_characters_csv(), CODE), target=target)
    report = ParsedReport(analysis, with_rows=True)
    assert f"Predicting {target}" in report.text
    assert CODE in report.text
    assert report.tags.count("script") == 2
    assert {"b", "img", "link"}.isdisjoint(report.tags)
    assert "<img" not in report.figure_json.encode().decode("unicode_escape")


@pytest.mark.parametrize("with_rows", [False, True])
def test_individual_rows_are_included_only_on_request(with_rows):
    analysis = Analysis(get_sample_path("sacramento"), target="price", features=["zip", "sqft"])
    report = ParsedReport(analysis, with_rows)
    scatter_marker = '"opacity":0.65'  # Only the scatter plot of test rows has this opacity.
    assert (scatter_marker in report.figure_json) == with_rows
    assert ("largest errors" in report.text) == with_rows
    assert ("z958" in report.text) == with_rows
    assert summarize_evaluation(analysis.evaluate()) in report.text


def test_metric_is_named_and_described():
    analysis = Analysis(get_sample_path("wine"), target="alcohol")
    text = ParsedReport(analysis).text
    assert f"RMSE is {describe_metric(analysis.metric)}." in text
    assert "How much worse the RMSE gets" in text


@pytest.mark.parametrize(("sample_name", "has_errors"), [("wine", False), ("moons", True)])
def test_summary_counts_correct_rows_and_poor_example_is_misclassified(sample_name, has_errors):
    path = get_sample_path(sample_name)
    analysis = Analysis(path, target=read_table(path).frame.columns[-1])
    row_count = len(analysis.test_rows)
    correct_count = round(analysis.change(metric="accuracy").evaluate().score * row_count)
    summary = build_report_summary(analysis.summarize(), with_rows=True)
    is_correct_by_quality = {
        title.split()[0]: predicted.startswith(actual)
        for title, *_, predicted, actual in summary.example_rows[1:]
    }
    expected = {"Good": True, "Typical": True}
    if has_errors:
        expected["Poor"] = False
    assert is_correct_by_quality == expected
    assert f"right for {correct_count} of {row_count} rows" in summary.answer


def test_summary_reports_model_that_is_worse_than_baseline():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2_000, 2)), columns=["x", "y"])
    analysis = Analysis(frame, target="y", k=1)
    training_mean = frame["y"][analysis.train_rows].mean()
    baseline_error = (frame["y"][analysis.test_rows] - training_mean).abs().mean()
    summary = build_report_summary(analysis.summarize(), with_rows=False)
    assert f"guessing the mean is off by {baseline_error:.4f}" in summary.answer
    assert "clearly worse than the baseline" in summary.reliability
