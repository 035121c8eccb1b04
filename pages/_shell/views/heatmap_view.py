"""A finished or estimated sweep result: its heatmap, the current config and the details."""

from typing import TYPE_CHECKING

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.config import edits
from knn_core.render.figures.heatmap import plot_heatmap
from knn_core.render.messages.metrics import (
    format_cell_score,
    format_metric,
    format_score,
    is_better_at_display_precision,
)
from knn_core.render.messages.summaries import describe_config
from knn_core.render.search_call import format_search_call
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.text import format_count, format_list
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.sweep_job import start_sweep
from pages._shell.state.workspace import Workspace
from pages._shell.views.tune_controls import render_metric_suggestion
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.controls import register_callback, render_button
from pages._shell.widgets.layout import (
    create_hideable_container,
    render_chart,
    render_csv_download,
    render_next_button,
)
from pages._shell.widgets.text import escape_markdown, format_diagnostics

if TYPE_CHECKING:
    from knn_core.tasks.sweep.result import SweepResult


def render_heatmap_view(result: SweepResult) -> None:
    workspace = get_workspace()
    cell_index = result.find_cell(workspace.analysis.setting)
    # A chart reports a click only if its selection changes, so Undo must change the chart's key.
    chart_key = f"heatmap {result.fingerprint} {len(workspace.history.redo_stack)}"

    def apply_selected_cell() -> None:
        for point in st.session_state[chart_key].selection.points:
            if point.get("customdata") is not None:
                workspace.apply_edit(Analysis.use, result.setting(point["customdata"]))

    figure = plot_heatmap(result, cell_index, large_text=workspace.view.presenting)
    render_chart(
        figure,
        chart_key,
        on_select=register_callback("heatmap", apply_selected_cell),
        selection_mode="points",
    )
    caption = (
        "★ is the best cell, and outlined cells are as good. Click one to use it (red). The best "
        "of many is optimistic: the test set gives the fair figure. "
    )
    if result.is_k_capped:
        caption += format_diagnostics(create_diagnostic("k capped", count=result.max_k))
    st.caption(caption)
    _render_current_config(workspace, result, cell_index)
    if not result.sample_size:
        with create_hideable_container("details"):
            _render_details(workspace, result)


def _render_current_config(
    workspace: Workspace, result: SweepResult, cell_index: int | None
) -> None:
    """Render the config that later pages use, its score, and a button to apply the best one.

    `cell_index` is None if the current config is not in the grid.
    """
    analysis = workspace.analysis
    metric = result.metric
    score = None
    score_text = ""
    if cell_index is not None:
        score = result.scores[cell_index]
        score_text = format_cell_score(result, cell_index)
    elif not result.sample_size:
        score = run_in_background(analysis.evaluator.compute_cv_score, timeout_seconds=0.3)
        score_text = "" if score is None else format_score(metric, score)
    has_better_config = score is None or is_better_at_display_precision(result, score)
    with st.container(horizontal=True, vertical_alignment="center"):
        if cell_index != result.best:
            render_button(
                "Use the best setting",
                workspace.apply_edit,
                Analysis.use,
                result.setting(result.best),
                type="primary" if has_better_config else "secondary",
            )
        with create_hideable_container("next", width="content"):
            render_next_button(
                "Evaluate", "Test the setting in use", is_primary=not has_better_config
            )
        if result.extended_grid and not result.sample_size:
            render_button(
                "The best k is at the edge: extend the grid",
                start_sweep,
                workspace,
                result.extended_grid,
            )
        summary = f"In use: {escape_markdown(describe_config(analysis.setting))}"
        if score_text:
            summary += f" · **{format_metric(metric)} {escape_markdown(score_text)}**"
        if cell_index is None and not has_better_config:
            summary += ", which no cell beats"
        st.markdown(summary, width="content")


def _render_details(workspace: Workspace, result: SweepResult) -> None:
    render_metric_suggestion(workspace.analysis.use(result.setting(result.best)))
    with st.expander("Ranked table"):
        render_csv_download("Download as CSV", result.ranked, "sweep.csv")
        st.dataframe(result.ranked().astype({"p": str}), hide_index=True)
    with st.expander("The GridSearchCV call"):
        st.code(
            format_search_call(result, workspace.analysis.experiment.labeled_data), wrap_lines=True
        )
        st.caption(f"It took {result.seconds:.2f} s. scikit-learn reports errors as negative.")
    previous_sweeps = [
        sweep for sweep in workspace.analysis.log.sweeps[::-1] if sweep is not result
    ]
    if previous_sweeps:
        with st.expander(format_count(len(previous_sweeps), "earlier sweep")):
            for index, sweep in enumerate(previous_sweeps):
                with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
                    _render_previous_sweep(workspace, sweep, index)


def _render_previous_sweep(workspace: Workspace, result: SweepResult, index: int) -> None:
    def restore_sweep() -> None:
        workspace.apply_edit(
            Analysis.edit, edits.restore_sweep_recipe, result.recipe, result.base_config
        )
        workspace.analysis.log.add_sweep(result)
        workspace.request_autosave()

    score_text = (
        f"{format_metric(result.metric)} {format_score(result.metric, result.scores[result.best])}"
    )
    description = (
        f"{format_count(len(result.cells), 'setting')} for '{result.target}' from "
        f"{format_list(result.base_config.features)}"
    )
    st.markdown(f"**{score_text}** · {escape_markdown(description)}", width="stretch")
    render_button("Return to it", restore_sweep, key=f"sweep {index}")
