"""The report: one offline HTML file with a non-technical summary, the method and the charts."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import plotly.io
import plotly.offline

from knn_core.render.figures.bars import plot_bars, plot_importance
from knn_core.render.figures.comparison import plot_comparison
from knn_core.render.figures.confusion import plot_confusion_matrix
from knn_core.render.figures.errors import plot_predicted_vs_actual, plot_residuals
from knn_core.render.figures.heatmap import plot_heatmap
from knn_core.render.figures.k_curve import plot_k_curve
from knn_core.render.figures.learning import plot_learning_curve
from knn_core.render.figures.roc import plot_roc_curves
from knn_core.render.figures.time_series import plot_time_series
from knn_core.render.messages.controls import Interface
from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.metrics import describe_metric, format_metric, format_score
from knn_core.render.messages.reasons import format_cell
from knn_core.render.messages.summaries import (
    describe_config,
    describe_validation,
    summarize_baselines,
    summarize_importance,
    summarize_learning_curve,
    summarize_sweep,
    summarize_ties,
)
from knn_core.render.messages.text import format_number
from knn_core.render.report_summary import build_report_summary, rank_by_importance
from knn_core.render.tables import format_class_table, format_largest_errors, label_baselines
from knn_core.render.templates import render_template
from knn_core.runtime.text import truncate_text
from knn_core.tasks.evaluation.evaluation import Evaluation
from knn_core.tasks.summary import AnalysisResult
from knn_core.tasks.sweep.curves import CurveScorer

_ERRORS_TITLE = "Where does it go wrong?"
_MAX_ERROR_TABLE_FEATURES = 3
_MAX_CELL_LENGTH = 16


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    figures: tuple[go.Figure, ...] = ()
    table: pd.DataFrame | None = None


def render_report(result: AnalysisResult, with_rows: bool = False) -> str:
    """If `with_rows` is False, the report contains only aggregates of the table's rows."""
    resolved, evaluation = result.resolved, result.evaluator.evaluate()
    experiment, bookmarks = resolved.experiment, resolved.inputs.bookmarks
    sections = [
        _build_sweep_section(result),
        _build_baselines_section(result, evaluation),
        _build_classification_section(result)
        if experiment.target.classes
        else _build_regression_section(result, evaluation, with_rows),
        _build_time_series_section(result, evaluation, with_rows),
        _build_importance_section(result),
        _build_learning_curve_section(result),
        _build_k_curve_section(result),
        _build_largest_errors_section(result) if with_rows else None,
    ]
    diagnostics = result.get_diagnostics(with_values=with_rows)
    messages = [format_message(diagnostic, Interface.REPORT) for diagnostic in diagnostics]
    return render_template(
        "report.html",
        title=bookmarks.report_title.strip() or f"Predicting {experiment.target.name}",
        author_comment=bookmarks.report_note,
        summary=build_report_summary(result, with_rows),
        metric_label=format_metric(resolved.metric),
        metric_description=describe_metric(resolved.metric),
        model_config=resolved.model_config,
        config_description=describe_config(resolved.model_config),
        validation_description=describe_validation(experiment.validation),
        sections=list(filter(None, sections)),
        messages=[*messages, summarize_ties(evaluation)],
        plotly_script=plotly.offline.get_plotlyjs(),
        serialize_figure=partial(plotly.io.to_json, validate=False),
        format_table_value=_format_table_value,
    )


def _format_table_value(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return "" if math.isnan(value) else format_number(value)


def _get_target_title(result: AnalysisResult) -> str:
    return result.resolved.table.schema.get_title(result.resolved.experiment.target.name)


def _build_sweep_section(result: AnalysisResult) -> Section | None:
    sweep, metric = result.sweep, result.resolved.metric
    if not sweep:
        return None
    text = f"{summarize_sweep(sweep)} The best of many settings is optimistic."
    cell_index = sweep.find_cell(result.resolved.model_config)
    if cell_index is None:
        score_text = f"{format_metric(metric)} {format_score(metric, result.cv_score)}"
        text += f" The model's own setting is not in this grid, and scores {score_text}."
    return Section(
        "The settings that were tried", text, (plot_heatmap(sweep, cell_index, max_ticks=20),)
    )


def _build_baselines_section(result: AnalysisResult, evaluation: Evaluation) -> Section:
    baselines = label_baselines(result.evaluator.compare_baselines())
    text = summarize_baselines(baselines, result.resolved.metric)
    return Section("Is k-NN the right tool?", text, (plot_comparison(evaluation, baselines),))


def _build_regression_section(
    result: AnalysisResult, evaluation: Evaluation, with_rows: bool
) -> Section:
    y_true, y_pred = evaluation.y_true, evaluation.predictions[:, 0]
    figures = tuple(
        plot_errors(y_true, y_pred, _get_target_title(result), not with_rows)
        for plot_errors in (plot_predicted_vs_actual, plot_residuals)
    )
    return Section(_ERRORS_TITLE, "Test rows on the dashed line were predicted exactly.", figures)


def _build_classification_section(result: AnalysisResult) -> Section:
    class_results, decision = result.evaluator.compute_class_results(), result.decision
    y_true, y_pred, classes = class_results.y_true, class_results.y_pred, class_results.classes
    text = f"{(y_pred != y_true).sum():,} of {len(y_true):,} test rows got the wrong class"
    if decision.threshold is not None:
        text += (
            f", with '{classes[decision.positive]}' predicted from a probability of "
            f"{decision.threshold * 100:.3g}%"
        )
    elif len(classes) == 2:
        text += f". The most votes win, and a tie goes to '{classes[0]}'"
    figures = (
        plot_confusion_matrix(y_true, y_pred, classes),
        plot_roc_curves(class_results.compute_roc_curves(), classes),
    )
    return Section(_ERRORS_TITLE, f"{text}.", figures, format_class_table(class_results))


def _build_time_series_section(
    result: AnalysisResult, evaluation: Evaluation, with_rows: bool
) -> Section | None:
    if not result.resolved.experiment.validation.forward:
        return None
    means = result.evaluator.aggregate_by_time()
    if not with_rows and len(means) >= len(evaluation.rows) / 2:
        return None  # Means of at most 2 rows would disclose individual values.
    figure = plot_time_series(means, _get_target_title(result), result.resolved.positive_class)
    return Section("Does it keep up?", "The test period, as averages.", (figure,))


def _build_importance_section(result: AnalysisResult) -> Section:
    importances = result.evaluator.compute_importance()
    fractions = result.evaluator.compute_distance_fractions()
    figures = (
        plot_importance(importances, result.resolved.metric),
        plot_bars(fractions, "Fraction of the distance", "{:.1%}".format),
    )
    return Section("Which columns matter?", summarize_importance(importances), figures)


def _build_learning_curve_section(result: AnalysisResult) -> Section:
    curve = result.evaluator.compute_learning_curve()
    figure = plot_learning_curve(curve, result.resolved.metric)
    return Section("Would more rows help?", summarize_learning_curve(curve), (figure,))


def _build_k_curve_section(result: AnalysisResult) -> Section:
    config = result.resolved.model_config
    scorer = CurveScorer.from_trainer(result.evaluator.trainer, result.resolved.metric)
    figure = plot_k_curve(scorer.compute_k_curves()[config.weights], config.k)
    return Section("How many neighbours?", f"The model uses k = {config.k}.", (figure,))


def _build_largest_errors_section(result: AnalysisResult) -> Section:
    evaluator, experiment = result.evaluator, result.resolved.experiment
    errors = format_largest_errors(evaluator.find_largest_errors(), bool(experiment.target.classes))
    names = rank_by_importance(evaluator.compute_importance())[:_MAX_ERROR_TABLE_FEATURES]
    features = experiment.table.frame[names].take(errors.index.to_numpy()).astype(object)
    cells = features.map(lambda value: truncate_text(format_cell(value), _MAX_CELL_LENGTH))
    table = errors.merge(cells, left_index=True, right_index=True, suffixes=("", " (column)"))
    return Section(
        "The largest errors", "Test rows, with the columns that matter most.", table=table
    )
