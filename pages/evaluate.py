"""The Evaluate page: test-set scores, baselines and error analysis for the current model."""

from typing import TYPE_CHECKING

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.recipe.bookmarks import Scenario
from knn_core.render.figures.bars import plot_bars, plot_importance
from knn_core.render.figures.comparison import plot_comparison
from knn_core.render.figures.confusion import plot_confusion_matrix
from knn_core.render.figures.errors import plot_predicted_vs_actual, plot_residuals
from knn_core.render.figures.learning import plot_learning_curve
from knn_core.render.figures.time_series import plot_time_series
from knn_core.render.messages.metrics import is_better_at_display_precision
from knn_core.render.messages.summaries import (
    describe_config,
    describe_selection_bias,
    summarize_baselines,
    summarize_evaluation,
    summarize_importance,
    summarize_learning_curve,
    summarize_ties,
)
from knn_core.render.messages.text import format_number
from knn_core.render.tables import format_largest_errors, label_baselines
from pages._shell.routes import create_page
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.views.classification_results import render_classification_results
from pages._shell.views.row_editor import set_scenario
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.controls import render_button, render_view_selector
from pages._shell.widgets.layout import create_hideable_container, render_chart, render_next_button
from pages._shell.widgets.text import escape_markdown, format_diagnostics, render_headline

if TYPE_CHECKING:
    from knn_core.tasks.evaluation.evaluation import Evaluation
    from knn_core.tasks.summary import AnalysisResult

workspace = get_workspace()
analysis = workspace.analysis
evaluator = analysis.evaluator
config = analysis.setting
metric = analysis.metric
classes = analysis.classes
target_title = analysis.table.schema.get_title(analysis.target)


def compute_test_results() -> tuple[AnalysisResult, Evaluation]:
    result = analysis.summarize()
    return result, result.evaluator.evaluate()


def render_best_config_suggestion(result: AnalysisResult) -> bool:
    """Suggest the last sweep's best config if it scores better. Return whether it does."""
    sweep = result.sweep
    if (
        not sweep
        or sweep.metric != metric
        or not is_better_at_display_precision(sweep, result.cv_score)
    ):
        return False
    best_config = sweep.setting(sweep.best)
    with create_hideable_container("best", horizontal=True, vertical_alignment="center"):
        st.info(
            escape_markdown(
                f"This tests {describe_config(config)}. "
                f"The sweep's best is {describe_config(best_config)}."
            )
        )
        render_button(
            "Test the best instead", workspace.apply_edit, Analysis.use, best_config, type="primary"
        )
    return True


def render_score_caption(result: AnalysisResult) -> None:
    caption = f"For {describe_config(config)}. {describe_selection_bias(result.evaluation_count)}"
    # The headline already reports a small test set.
    diagnostics = [
        diagnostic for diagnostic in result.score_diagnostics if diagnostic.code != "small test"
    ]
    st.caption(f"{escape_markdown(caption)} {format_diagnostics(*diagnostics)}")


def render_comparison_view(evaluation: Evaluation) -> None:
    chart_container = st.container()
    baselines = run_in_background(
        evaluator.compare_baselines,
        status_text="Fitting a linear model and gradient boosting",
        timeout_seconds=0.3,
    )
    baselines = label_baselines(baselines or {})
    with chart_container:
        render_chart(plot_comparison(evaluation, baselines), "comparison")
    if baselines:
        st.caption(escape_markdown(summarize_baselines(baselines, metric)))


def render_errors_view(evaluation: Evaluation) -> None:
    if classes:
        render_classification_results(evaluator.compute_class_results())
    else:
        figure = plot_residuals(evaluation.y_true, evaluation.predictions[:, 0], target_title)
        render_chart(figure, "residuals")


def render_largest_errors_view(_: Evaluation) -> None:
    largest_errors = format_largest_errors(evaluator.find_largest_errors(), bool(analysis.classes))
    st.caption(
        "Open a row to see the neighbours behind it." if len(largest_errors) else "There are none."
    )
    # The last column is a probability only in classification; regression does not display it.
    for (
        row_index,
        row_number,
        actual_value,
        predicted_value,
        probability,
    ) in largest_errors.itertuples():
        with st.container(horizontal=True, vertical_alignment="center"):
            if st.button(f"Open row {row_number}", width=150):
                set_scenario(Scenario(int(row_index)))
                workspace.update_view(predict_view=None)
                st.switch_page(create_page("Predict"))
            if classes:
                st.text(
                    f"It is {actual_value}, "
                    f"but {predicted_value} got {probability:.0%} of the vote."
                )
            else:
                st.text(
                    f"It is {format_number(actual_value, analysis.unit)}, "
                    f"but {format_number(predicted_value, analysis.unit)} was predicted."
                )


def render_importance_view(_: Evaluation) -> None:
    distance_column, importance_column = st.columns(2, gap="large")
    with distance_column:
        distance_fractions = run_in_background(
            evaluator.compute_distance_fractions, status_text="Measuring"
        )
        if distance_fractions:
            top_feature = max(distance_fractions, key=distance_fractions.__getitem__)
            top_fraction = distance_fractions[top_feature]
            summary = f"'{top_feature}' accounts for {top_fraction:.1%} of the distance."
            st.markdown(escape_markdown(summary))
            render_chart(
                plot_bars(distance_fractions, "Fraction of the distance", "{:.1%}".format),
                "distance fractions",
            )
    with importance_column:
        importances = run_in_background(
            evaluator.compute_importance, status_text="Shuffling each column"
        )
        if importances:
            st.markdown(escape_markdown(summarize_importance(importances)))
            render_chart(plot_importance(importances, metric), "importance")


def render_learning_curve_view(evaluation: Evaluation) -> None:
    curve = run_in_background(evaluator.compute_learning_curve, status_text="Scoring fewer rows")
    if curve:
        st.markdown(f"{summarize_learning_curve(curve)} {summarize_ties(evaluation)}")
        render_chart(plot_learning_curve(curve, metric), "learning")


def render_time_series_view(_: Evaluation) -> None:
    figure = plot_time_series(
        evaluator.aggregate_by_time(), target_title, analysis.resolved.positive_class
    )
    render_chart(figure, "over time")


VIEWS = {
    **({"Over time": render_time_series_view} if analysis.validation.forward else {}),
    "Errors": render_errors_view,
    "Largest errors": render_largest_errors_view,
    "Which columns matter": render_importance_view,
    "More rows, and ties": render_learning_curve_view,
}

log = analysis.log
test_results = run_in_background(
    compute_test_results,
    status_text="Scoring the test rows",
    timeout_seconds=1.0,
    # `count_evaluations` includes the current model, so logging it does not change the key.
    key_inputs=[analysis.resolved, log.sweeps, log.count_evaluations(analysis.resolved)],
)
if test_results is None:
    st.stop()
result, evaluation = test_results
previous_evaluations = log.evaluations
analysis.evaluate()  # The result is cached by now; this call records the evaluation in the log.
if log.evaluations != previous_evaluations:
    workspace.request_autosave()
render_headline(summarize_evaluation(evaluation))
with st.container():
    if result.filter_diagnostics:
        st.caption(format_diagnostics(*result.filter_diagnostics))
has_better_config = render_best_config_suggestion(result)
comparison_column, predictions_column = st.columns(2, gap="large")
with predictions_column:
    y_true = evaluation.y_true
    if classes:
        y_pred = evaluator.compute_class_results().y_pred
        render_chart(plot_confusion_matrix(y_true, y_pred, classes), "confusion")
    else:
        y_pred_values = evaluation.predictions[:, 0]
        render_chart(plot_predicted_vs_actual(y_true, y_pred_values, target_title), "predicted")
    render_score_caption(result)
with comparison_column:
    render_comparison_view(evaluation)
with create_hideable_container("details"):
    with st.container(horizontal=True, vertical_alignment="center"):
        render_next_button("Predict", "Ask what-if questions", is_primary=not has_better_config)
        st.space("stretch")
        st.caption("Look closer:", width="content")
        view_name = render_view_selector(
            "Look closer", "evaluate_view", list(VIEWS), is_optional=True
        )
    if view_name:
        VIEWS[view_name](evaluation)
