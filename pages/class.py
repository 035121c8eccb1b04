"""The six-step course. It uses bundled samples and does not modify the user's analysis."""

import streamlit as st

from knn_core.course import COURSE_STEPS
from knn_core.render.figures.heatmap import plot_heatmap
from knn_core.render.messages.metrics import format_metric, format_score
from knn_core.render.messages.summaries import describe_config, summarize_evaluation
from pages._shell.routes import create_page
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.course import get_current_step, go_to_step, update_step_recipe
from pages._shell.views.live_view import render_live_charts, render_live_sliders
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.components import render_component
from pages._shell.widgets.controls import bind_widget, render_button
from pages._shell.widgets.layout import create_hideable_container, render_chart
from pages._shell.widgets.text import escape_markdown, render_headline

workspace = get_workspace()
step_count = len(COURSE_STEPS)
step_number, step, analysis = get_current_step(workspace)


def set_standardization(is_enabled: bool) -> None:
    update_step_recipe(workspace, scaling="z-score" if is_enabled else "none")


def render_model_step() -> None:
    controls_column, charts_column = st.columns([1, 4], gap="large")
    with controls_column, st.container(key="class_controls"):
        if "scaling" in step.editable_parameters:
            is_standardized = analysis.setting.scaling != "none"
            bind_widget(st.toggle, "Standardize", is_standardized, set_standardization)
        render_live_sliders(
            analysis,
            lambda **parameters: update_step_recipe(workspace, **parameters),
            step.editable_parameters,
        )
        create_hideable_container("keys").caption(
            "↑ and ↓ change it. ← and → step through the class."
        )
    with charts_column:
        slider_step = analysis.create_slider_step(with_training=step.with_curve)
        render_live_charts(
            analysis, slider_step, is_exact=True, with_summary=False, with_curve=step.with_curve
        )


def render_sweep_step() -> None:
    # The sweep adds itself to the analysis's log, so the key must exclude the log.
    result = run_in_background(
        analysis.sweep,
        status_text="Sweeping",
        timeout_seconds=2,
        key_inputs=[step.sample_name, analysis.recipe],
    )
    if not result:
        return
    best_analysis = analysis.use(result.setting(result.best))
    render_chart(plot_heatmap(result, large_text=workspace.view.presenting), "class heatmap")
    score_text = (
        f"{format_metric(result.metric)} {format_score(result.metric, best_analysis.score())}"
    )
    config_text = escape_markdown(f"{describe_config(best_analysis.setting)}, with {score_text}")
    evaluation_text = escape_markdown(summarize_evaluation(best_analysis.evaluate()))
    st.markdown(f"★ The best is {config_text}. {evaluation_text}")


with st.container(horizontal=True, vertical_alignment="center"):
    st.markdown(f"**{step_number} of {step_count}: {step.title}**", width="stretch")
    render_button(
        "Back",
        go_to_step,
        workspace,
        step_number - 1,
        disabled=step_number == 1,
        help="← or Page Up",
    )
    if step_number < step_count:
        render_button(
            "Next", go_to_step, workspace, step_number + 1, type="primary", help="→ or Page Down"
        )
    elif st.button("Try it on a table", type="primary"):
        st.switch_page(create_page("Data"))
render_headline(step.description)
with st.container(key="hidden keys"):
    render_component(
        "keys",
        "keys",
        {"step": step_number, "step_count": step_count},
        lambda message: go_to_step(workspace, message["step"]),
    )
if step.editable_parameters:
    render_model_step()
else:
    render_sweep_step()
