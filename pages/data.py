"""The Data page: load a table, and select the target and the features."""

from functools import partial

import streamlit as st

from knn_core.recipe.recipe import Task
from knn_core.runtime.text import format_count
from knn_core.samples import SAMPLES
from pages._shell.routes import COURSE_TITLE, create_page
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.course import go_to_step
from pages._shell.state.loading import (
    load_lesson,
    open_file,
    open_sample,
    open_without_recipe,
    reload_table,
    reset_recipe,
)
from pages._shell.views.autosave_list import render_autosave_list
from pages._shell.views.reading_controls import render_encoding_prompt, render_read_failure
from pages._shell.views.table_view import render_table_view
from pages._shell.views.transform_controls import render_outlier_warnings, render_transform_warnings
from pages._shell.views.validation_controls import (
    render_leakage_prompts,
    render_subject_prompt,
    render_time_split_prompt,
)
from pages._shell.widgets.controls import bind_recipe_parameter, bind_widget, render_button
from pages._shell.widgets.layout import create_hideable_container
from pages._shell.widgets.text import escape_markdown, format_diagnostic_list, render_headline
from pages._shell.widgets.uploads import render_uploader

workspace = get_workspace()
analysis = workspace.analysis
sample = SAMPLES.get(workspace.sample_name or "")
table = analysis.table
features = analysis.setting.features


def render_source_controls() -> None:
    with create_hideable_container("upload"):
        help_text = (
            "CSV, Excel, Parquet, JSON, ARFF, Stata or SPSS, zipped or not, or a saved .knnlab "
            "project. It stays on this server."
        )
        render_uploader("Upload a table", partial(open_file, workspace), help_text)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bind_widget(
            st.selectbox,
            "Or try a sample",
            workspace.sample_name,
            lambda name: open_sample(workspace, name) if name else None,
            options=list(SAMPLES),
            format_func=lambda name: SAMPLES[name].title,
            help="Small, well-known tables to explore or present with.",
        )
        if len(table.sheets) > 1:
            bind_widget(
                st.selectbox,
                "Sheet",
                table.detected_options.sheet,
                lambda sheet: reload_table(workspace, sheet=sheet),
                options=table.sheets,
                help="The workbook's sheets that hold anything, or the archive's files.",
            )


def render_lesson_buttons() -> None:
    button_style = {"type": "tertiary", "icon": ":material/school:"}
    with st.container(gap=None):
        if (
            sample
            and render_button(f"Lesson: {sample.lesson}", load_lesson, workspace, **button_style)
            and not workspace.error_message
        ):
            st.switch_page(create_page("Tune"))
        if render_button("A class in six steps", go_to_step, workspace, 1, **button_style):
            st.switch_page(create_page(COURSE_TITLE))


def render_target_controls() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bind_recipe_parameter(
            st.selectbox,
            "Target",
            "target",
            analysis.target,
            options=list(table.schema),
            help="The column to predict.",
        )
        bind_recipe_parameter(
            st.segmented_control,
            "Task",
            "task",
            analysis.task,
            options=list(Task),
            format_func=str.capitalize,
            required=True,
            help="Regression predicts a number, classification one of a few classes.",
        )
    render_subject_prompt()
    render_time_split_prompt()


def render_transfer_notices() -> None:
    """Report a recipe transferred from the previous file, and parameters that do not apply."""
    if source_name := workspace.recipe_source_name:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(escape_markdown(f"Your choices for {source_name} were kept for this file."))
            render_button("Start afresh", reset_recipe, workspace)
    if analysis.resolved.diagnostics:
        diagnostic_list = format_diagnostic_list(analysis.resolved.diagnostics)
        st.warning(f"These choices are kept, but do not apply now:\n{diagnostic_list}")
    render_transform_warnings(with_inapplicable=False)


def render_warnings() -> None:
    if not features:
        st.warning("There are no features to predict from. Tick at least one column.")
    render_leakage_prompts()


question = f"{sample.question} " if sample and analysis.target == sample.target else ""
row_count_text = format_count(len(table.frame), "row")
column_count_text = format_count(len(table.schema), "column")
render_headline(f"{question}{table.name} has {row_count_text} and {column_count_text}.")
with st.container():
    if failure := workspace.read_failure:
        retry_read = (
            partial(reload_table, workspace)
            if failure.file is workspace.file
            else partial(open_file, workspace, failure.file)
        )
        render_read_failure(failure, retry_read, partial(setattr, workspace, "read_failure", None))
        if failure.is_recipe_at_fault:
            render_button("Open it without your choices", open_without_recipe, workspace, failure)
    with create_hideable_container("inherited recipe"):
        render_encoding_prompt()
        render_transfer_notices()
controls_column, table_column = st.columns([1, 2], gap="large")
with controls_column:
    render_source_controls()
    with create_hideable_container("question"):
        render_target_controls()
    render_warnings()
    with create_hideable_container("next"):
        if st.button("Tune the model", type="primary", disabled=not features):
            st.switch_page(create_page("Tune"))

    with create_hideable_container("extremes"):
        render_outlier_warnings()
    render_lesson_buttons()
with table_column:
    render_table_view()
    with create_hideable_container("recent"):
        render_autosave_list()
