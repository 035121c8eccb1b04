"""The Predict page's what-if view: the prediction for one editable row, with its neighbors."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import streamlit as st

from knn_core.analysis import Analysis
from knn_core.render.figures.neighbors import plot_neighbors
from knn_core.render.figures.response import plot_response_curve
from knn_core.render.figures.style import ORANGE, get_class_color
from knn_core.render.messages.predictions import describe_derived_values, summarize_what_if
from knn_core.render.messages.text import format_number
from knn_core.render.tables import format_neighbor_table, format_scenarios
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.views.comparables_view import render_comparables_view, render_reasons_view
from pages._shell.views.row_editor import get_current_scenario, render_row_editor
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.controls import bind_view_field, render_button
from pages._shell.widgets.layout import create_hideable_container, render_chart
from pages._shell.widgets.text import (
    build_column_config,
    escape_markdown,
    escape_number,
    format_diagnostics,
    render_headline,
)

if TYPE_CHECKING:
    from knn_core.tasks.prediction.what_if import WhatIfResult

_MAX_TOP_CLASSES = 3
# Smaller changes from the unedited row's output are not displayed.
_MIN_PROBABILITY_CHANGE = 0.005
_MIN_RELATIVE_CHANGE = 1e-9


def render_what_if_view(headline_container: Any) -> None:
    workspace = get_workspace()
    scenario = get_current_scenario()
    analysis = workspace.analysis
    predictor = analysis.predictor
    row_values = run_in_background(
        predictor.get_row_values, scenario, status_text="Fitting the model"
    )
    if row_values is None:
        return
    column_widths = [1, 1.75 if workspace.view.presenting else 2.35]
    form_column, results_column = st.columns(column_widths, gap="large")
    with form_column:
        render_row_editor(row_values)
    with results_column:
        result = run_in_background(
            predictor.evaluate_scenario, scenario, status_text="Finding the neighbours"
        )
        if result is None:
            return
        with headline_container:
            render_headline(summarize_what_if(result))
        # Explain the positive class if binary, else the most probable class; index 0 in regression.
        output_index = (
            analysis.decision.positive if len(result.output) == 2 else int(result.output.argmax())
        )
        _render_prediction_metrics(analysis, result, output_index)
        if derived_values_text := describe_derived_values(result):
            form_column.caption(escape_markdown(derived_values_text))
        with st.container():
            for diagnostic in result.diagnostics:
                st.warning(format_diagnostics(diagnostic))
            comparables = run_in_background(
                predictor.create_comparables,
                result,
                output_index,
                status_text="Finding the reasons",
            )
        with st.container():
            if comparables:
                render_reasons_view(result, comparables)
                render_comparables_view(result, comparables, output_index)
        neighbors_column, response_column = st.columns(2)
        with neighbors_column:
            render_chart(plot_neighbors(result), "neighbours")
        with response_column:
            _render_response_curve(analysis, result, output_index)
        _render_saved_scenarios(analysis)
        _render_neighbor_table(analysis, result)


def _render_prediction_metrics(analysis: Analysis, result: WhatIfResult, output_index: int) -> None:
    classes = analysis.classes
    output = result.output
    row_index = result.scenario.row

    def format_target(value: Any) -> str:
        if classes:
            return escape_markdown(value)
        return escape_number(format_number(value, analysis.unit))

    output_change = output[output_index] - result.initial_output[output_index]
    min_change = _MIN_PROBABILITY_CHANGE if classes else _MIN_RELATIVE_CHANGE * abs(output[0])
    delta_options: dict[str, Any] = {}
    if abs(output_change) > min_change:
        delta = (
            f"{output_change * 100:+.0f} points"
            if classes
            else format_number(output_change, analysis.unit)
        )
        delta_options = {
            "delta": delta,
            "delta_color": "off",
            "delta_description": "from the start",
        }
    with st.container(horizontal=True, gap="large", vertical_alignment="top"):
        prediction_text = format_target(result.prediction)
        if classes:
            st.metric("Prediction", prediction_text, width="content")
            top_classes = (-output).argsort(kind="stable")[:_MAX_TOP_CLASSES]
            for class_index in sorted({output_index, *top_classes}):
                label = escape_markdown(f"Probability of {classes[class_index]}")
                options = delta_options if class_index == output_index else {}
                st.metric(label, f"{output[class_index]:.0%}", width="content", **options)
        else:
            st.metric("Prediction", prediction_text, width="content", **delta_options)
        if row_index is not None:
            actual_value = analysis.table.frame[analysis.target].iloc[row_index]
            if pd.notna(actual_value):
                st.metric(
                    f"Row {row_index + 1} really is", format_target(actual_value), width="content"
                )
        with create_hideable_container("keep", width="content"):
            render_button(
                "Keep this scenario",
                _save_scenario,
                icon=":material/push_pin:",
                help="To compare it with others, below.",
            )


def _render_response_curve(analysis: Analysis, result: WhatIfResult, output_index: int) -> None:
    classes = analysis.classes
    chart_container = st.container()
    features = analysis.evaluator.rank_features()
    with create_hideable_container("vary"):
        feature = bind_view_field(
            st.selectbox,
            "Vary",
            "varied_feature",
            features[0],
            options=features,
            help="The feature to change while the others stay. The averages do not hold the "
            "others still.",
        )
    with chart_container:
        curve = run_in_background(
            analysis.predictor.compute_response,
            result,
            feature,
            output_index,
            status_text="Varying it",
        )
        if not curve:
            return
        if classes:
            title = f"Probability of {classes[output_index]}"
            color = get_class_color(output_index)
        else:
            title = analysis.table.schema.get_title(analysis.target)
            color = ORANGE
        render_chart(plot_response_curve(curve, title, color, bool(classes)), "response")


def _save_scenario() -> None:
    workspace = get_workspace()
    current_scenario = get_current_scenario()
    other_scenarios = [
        scenario
        for scenario in workspace.analysis.bookmarks.scenarios
        if scenario != current_scenario
    ]
    workspace.apply_edit(Analysis.mark, scenarios=[*other_scenarios, current_scenario])
    workspace.messages.append("Kept. Your scenarios are side by side under the charts.")


def _render_saved_scenarios(analysis: Analysis) -> None:
    """Compare the saved scenarios, with predictions recomputed for the current config."""
    scenarios = analysis.bookmarks.scenarios
    if not scenarios:
        return
    results = run_in_background(
        analysis.predictor.evaluate_scenarios, scenarios, status_text="Comparing"
    )
    if results is None:
        return
    if results:
        st.dataframe(format_scenarios(results), hide_index=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        for scenario_number, removed_scenario in enumerate(scenarios, 1):
            other_scenarios = [scenario for scenario in scenarios if scenario != removed_scenario]
            render_button(
                f"Remove scenario {scenario_number}",
                partial(get_workspace().apply_edit, Analysis.mark, scenarios=other_scenarios),
                type="tertiary",
                icon=":material/close:",
            )


def _render_neighbor_table(analysis: Analysis, result: WhatIfResult) -> None:
    weight_column = st.column_config.ProgressColumn(
        format="percent", min_value=0, max_value=1, color="blue"
    )
    st.dataframe(
        format_neighbor_table(result),
        hide_index=True,
        placeholder="",
        column_config={
            **build_column_config(analysis),
            "Weight": weight_column,
            "Distance": st.column_config.NumberColumn(format="%.4g"),
        },
    )
    vote_text = "adjusted vote" if analysis.setting.adjust else "vote"
    st.caption(
        "The neighbours come from the training rows, as on Evaluate. The prediction is their "
        f"{vote_text}, with the weights shown."
    )
