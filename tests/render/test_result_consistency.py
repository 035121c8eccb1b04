"""The command, the report and the pages render the same `AnalysisResult`."""

import json
import subprocess
import sys

import numpy as np
import pytest

from knn_core import Analysis, load_project
from knn_core.cli import main
from knn_core.render.messages.controls import Interface
from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.metrics import format_score
from knn_core.samples import get_sample_path
from tests.benchmarks import honesty
from tests.render.helpers import ParsedReport


def make_frame(generate_frame, row_count):
    return generate_frame(np.random.default_rng(0), row_count)


def format_messages(result, interface):
    return [format_message(diagnostic, interface) for diagnostic in result.get_diagnostics()]


@pytest.mark.parametrize(
    ("frame", "arguments", "expected_codes"),
    [
        (
            make_frame(honesty.make_plain_dated, 60),
            ["--shuffle"],
            {"k capped", "later dates", "small test"},
        ),
        (make_frame(honesty.make_rare_class, 900), [], {"inferred metric", "inferred threshold"}),
        (make_frame(honesty.make_rare_class, 900), ["--metric", "accuracy"], {"imbalance"}),
        (make_frame(honesty.make_plain, 400), ["--where", "y > 0"], {"target filtered"}),
        (make_frame(honesty.make_ratio_leak, 400), [], {"leak excluded"}),
        (make_frame(honesty.make_trend, 400), ["--horizon", "30"], {"horizon"}),
    ],
    ids=["small_dated", "rare_class", "imbalance", "filter", "leak", "horizon"],
)
def test_command_and_report_agree_with_result(tmp_path, capsys, frame, arguments, expected_codes):
    table_path, project_path = tmp_path / "table.csv", tmp_path / "project.knnlab"
    frame.to_csv(table_path, index=False)
    command = ["sweep", str(table_path), "--target", "y", "--p", "2", *arguments]
    assert main([*command, "--json", "--save", str(project_path)]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert main(command) == 0
    text_output = capsys.readouterr()
    analysis = load_project(project_path)
    result, report = analysis.summarize(), ParsedReport(analysis, with_rows=True)

    assert expected_codes <= {diagnostic.code for diagnostic in result.get_diagnostics()}
    assert summary["notes"] == format_messages(result, Interface.TERMINAL)
    assert all(message in text_output.err + text_output.out for message in summary["notes"])
    assert report.list_items[:-1] == format_messages(result, Interface.REPORT)  # The last is ties.
    assert summary["questions"] == [leak.column for leak in result.unresolved_leaks]
    assert summary["threshold"] == result.decision.threshold

    assert result.cv_score == pytest.approx(analysis.score(), rel=1e-12)
    assert result.cv_baseline_score == result.sweep.baseline
    assert result.test_score == analysis.evaluate().score
    scores = {
        "cv_score": result.cv_score,
        "baseline_score": result.cv_baseline_score,
        "test_score": result.test_score,
    }
    for key, score in scores.items():
        assert summary[key] == score
        assert format_score(analysis.metric, score) in text_output.out
        assert format_score(analysis.metric, score) in report.text


@pytest.mark.parametrize(
    ("frame", "parameters", "is_too_small"),
    [
        (make_frame(honesty.make_plain, 95), {}, True),
        (make_frame(honesty.make_plain, 100), {}, False),
        (make_frame(honesty.make_trend, 400), {"horizon": 30}, False),
        (
            make_frame(honesty.make_plain, 2_000).assign(site=np.arange(2_000) % 10),
            {"group": "site"},
            True,
        ),
        (make_frame(honesty.make_plain, 2_000).assign(y=np.arange(2_000) < 20), {}, True),
        (make_frame(honesty.make_plain, 2_000).assign(y=np.arange(2_000) < 25), {}, False),
    ],
    ids=["19_rows", "20_rows", "horizon", "2_groups", "4_positives", "5_positives"],
)
def test_small_test_diagnostic_agrees_with_evaluation(frame, parameters, is_too_small):
    analysis = Analysis(frame, target="y", **parameters)
    codes = [diagnostic.code for diagnostic in analysis.summarize().score_diagnostics]
    assert ("small test" in codes) == is_too_small
    assert analysis.evaluate().is_too_small == is_too_small


def test_cv_score_ignores_sweep_by_another_metric():
    analysis = Analysis(get_sample_path("wine"), target="alcohol", ks=[5])
    sweep = analysis.sweep()
    by_mae = analysis.change(metric="mae")
    result = by_mae.summarize()
    assert result.sweep is sweep
    assert result.cv_score == by_mae.score()


def test_summarize_counts_current_model_without_logging_it():
    analysis = Analysis(get_sample_path("wine"), target="alcohol")
    assert analysis.summarize().evaluation_count == 1
    assert analysis.log.evaluations == ()
    analysis.change(k=9).evaluate()
    assert analysis.summarize().evaluation_count == 2


def test_json_output_needs_no_bootstrap_baseline_models_or_plotly():
    script = """
import sys
from knn_core.cli import main
assert "pandas" not in sys.modules
from knn_core.tasks.evaluation.evaluator import Evaluator
del Evaluator.evaluate, Evaluator.compare_baselines, Evaluator.compute_cv_score
assert main() == 0
assert "plotly" not in sys.modules
"""
    arguments = ["sweep", get_sample_path("wine"), "--target", "alcohol", "--json"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
