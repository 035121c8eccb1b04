"""The report's first page: a self-contained summary for a non-technical reader."""

from dataclasses import dataclass
from typing import NamedTuple

from knn_core.dataset.table import Table
from knn_core.render.messages.controls import Interface
from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.metrics import describe_baseline, format_score
from knn_core.render.messages.reasons import format_cell
from knn_core.render.messages.summaries import describe_selection_bias, summarize_evaluation
from knn_core.render.messages.text import format_number
from knn_core.runtime.text import format_count, truncate_text
from knn_core.tasks.evaluation.error_summary import (
    select_examples,
    summarize_accuracy,
    summarize_errors,
)
from knn_core.tasks.evaluation.evaluation import Evaluation
from knn_core.tasks.summary import AnalysisResult
from knn_core.validation.metrics import Metric

# These limits keep the summary on one printed page.
_MAX_IMPORTANCE_BARS = 5
_MAX_EXAMPLE_FEATURES = 3
_MAX_LEAK_DIAGNOSTICS = 2  # One suspected leak, and whether it is a feature.
_MAX_LABEL_LENGTH = 40
_MAX_CELL_LENGTH = 20


class Bar(NamedTuple):
    label: str
    length: float  # Relative to the longest bar, from 0 to 1.
    value_text: str


@dataclass(frozen=True)
class ReportSummary:
    question: str
    answer: str
    reliability: str
    score_bars: list[Bar]
    importance_bars: list[Bar]
    example_rows: list[list[str]]  # The header row, then examples. Empty unless `with_rows`.


def build_report_summary(result: AnalysisResult, with_rows: bool) -> ReportSummary:
    resolved, evaluation = result.resolved, result.evaluator.evaluate()
    target, metric = resolved.experiment.target, resolved.metric
    importances = result.evaluator.compute_importance()
    ranked_features = rank_by_importance(importances)
    top_importances = {
        name: importances[name]
        for name in ranked_features[:_MAX_IMPORTANCE_BARS]
        if importances[name] > 0
    }
    scores = {
        "The model": result.test_score,
        f"Always guessing {describe_baseline(metric)}": evaluation.baseline,
    }
    describe_performance = _describe_accuracy if target.classes else _describe_errors
    answer = describe_performance(result, evaluation)
    if evaluation.is_too_small:
        answer = f"The test is too small to rely on. {answer}"
    example_features = ranked_features[:_MAX_EXAMPLE_FEATURES]
    return ReportSummary(
        question=(
            f"How well can '{target.name}' be predicted for a new row of {resolved.table.name}, "
            f"from {format_count(len(ranked_features), 'other column')}?"
        ),
        answer=answer,
        reliability=_describe_reliability(result, evaluation),
        score_bars=_build_bars(scores, metric),
        importance_bars=_build_bars(top_importances, metric),
        example_rows=_build_example_rows(result, evaluation, example_features) if with_rows else [],
    )


def rank_by_importance(importances: dict[str, float]) -> list[str]:
    """Return the feature names, the most important first."""
    return sorted(importances, key=lambda name: -importances[name])


def _describe_errors(result: AnalysisResult, evaluation: Evaluation) -> str:
    target = result.resolved.experiment.target
    mean, median, percentile_90, baseline_mean = (
        format_number(error, target.unit) for error in summarize_errors(evaluation)
    )
    return (
        f"A prediction of {target.name} is off by {mean} on average. Half are within {median} of "
        f"the truth, and nine in ten within {percentile_90}. Always guessing the mean is off by "
        f"{baseline_mean}."
    )


def _describe_accuracy(result: AnalysisResult, evaluation: Evaluation) -> str:
    accuracy = summarize_accuracy(evaluation, result.decision)
    text = (
        f"It was right for {accuracy.correct_count:,} of {len(evaluation.rows):,} rows that were "
        "new to it."
    )
    if accuracy.recall is None:
        return text
    text += (
        f" Of those whose {evaluation.target} is '{result.resolved.positive_class}', it finds "
        f"{accuracy.recall:.0%}"
    )
    if accuracy.precision is None:
        return f"{text}."
    return f"{text}, and {accuracy.precision:.0%} of its picks are right."


def _describe_reliability(result: AnalysisResult, evaluation: Evaluation) -> str:
    diagnostics = [*result.filter_diagnostics, *result.leak_diagnostics[:_MAX_LEAK_DIAGNOSTICS]]
    sentences = [summarize_evaluation(evaluation), describe_selection_bias(result.evaluation_count)]
    sentences += [format_message(diagnostic, Interface.REPORT) for diagnostic in diagnostics]
    return " ".join(sentences)


def _build_bars(scores: dict[str, float], metric: Metric) -> list[Bar]:
    """A score that is negative or NaN gets a bar of length 0."""
    max_score = max((score for score in scores.values() if score > 0), default=1)
    return [
        Bar(
            label=truncate_text(label, _MAX_LABEL_LENGTH),
            length=score / max_score if score > 0 else 0,
            value_text=format_score(metric, score),
        )
        for label, score in scores.items()
    ]


def _build_example_rows(
    result: AnalysisResult, evaluation: Evaluation, features: list[str]
) -> list[list[str]]:
    table, target = result.resolved.table, result.resolved.experiment.target
    example_rows = [["Prediction", *map(truncate_text, features), "Predicted", "Actual"]]
    for quality, index in select_examples(evaluation, result.decision).items():
        row, output = evaluation.rows[index], evaluation.predictions[index]
        if target.classes:
            class_index = result.decision.predict_classes(output[None])[0]
            label = truncate_text(target.classes[class_index], _MAX_CELL_LENGTH)
            prediction_text = f"{label} ({output[class_index]:.0%} of the vote)"
        else:
            prediction_text = format_number(output[0], target.unit)
        cells = [_format_example_cell(table, name, row) for name in features]
        actual_text = _format_example_cell(table, target.name, row)
        title = f"{quality.capitalize()} (row {row + 1:,})"
        example_rows.append([title, *cells, prediction_text, actual_text])
    return example_rows


def _format_example_cell(table: Table, name: str, row: int) -> str:
    value = table.frame[name].iloc[[row]].tolist()[0]  # `tolist` converts NumPy scalars.
    return truncate_text(format_cell(value, table.schema[name].unit), _MAX_CELL_LENGTH)
