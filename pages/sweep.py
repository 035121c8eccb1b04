"""The Sweep page: run a grid search and display it as a heatmap."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.config import edits
from knn_core.render.figures.style import build_figure
from knn_core.render.messages.diagnostics import format_page_error
from knn_core.render.messages.metrics import format_metric
from knn_core.render.messages.summaries import (
    describe_sweep_mismatch,
    summarize_sweep,
    summarize_tuning_gains,
)
from knn_core.runtime.errors import InputError
from knn_core.tasks.result_log import list_changes_since
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.sweep_job import RunningSweep, start_sweep
from pages._shell.views.grid_controls import render_grid_controls
from pages._shell.views.heatmap_view import render_heatmap_view
from pages._shell.views.transform_controls import render_filter_caption, render_transform_warnings
from pages._shell.widgets.background import render_sweep_progress, run_in_background
from pages._shell.widgets.controls import render_button
from pages._shell.widgets.layout import create_hideable_container, render_chart
from pages._shell.widgets.text import escape_markdown, render_headline

if TYPE_CHECKING:
    from knn_core.tasks.sweep.result import SweepResult

workspace = get_workspace()
analysis = workspace.analysis
metric = analysis.metric
curve_scorer = analysis.curve_scorer


def format_duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds > 120 else f"{max(seconds, 1):.0f} s"


def render_sweep_plan(include_duration: bool) -> None:
    try:
        config_count = analysis.resolved.count_candidates()
    except InputError as error:
        st.warning(escape_markdown(format_page_error(error)))
        return
    caption = (
        f"Run sweep scores {config_count:,} settings in {analysis.validation.folds} folds of "
        f"{len(analysis.train_rows):,} rows"
    )
    if include_duration:
        seconds = run_in_background(
            curve_scorer.estimate_sweep_seconds, analysis.resolved.grid, timeout_seconds=0.1
        )
        if seconds:
            caption += f", in about {format_duration(seconds)}"
    st.caption(caption + ".")


def render_empty_state() -> None:
    if analysis.log.sweeps and not analysis.log.find_sweeps(analysis.resolved):
        latest_sweep = analysis.log.sweeps[-1]
        with st.container(horizontal=True, vertical_alignment="center"):
            mismatch_text = describe_sweep_mismatch(
                list_changes_since(latest_sweep, analysis.resolved)
            )
            st.markdown(mismatch_text, width="content")
            render_button(
                "Return to its choices",
                workspace.apply_edit,
                Analysis.edit,
                edits.restore_sweep_recipe,
                latest_sweep.recipe,
                latest_sweep.base_config,
            )
    st.info(
        f"**Run sweep** scores every combination of k, weights, p and scaling by cross-validated "
        f"{format_metric(metric)}, and draws them here as a heatmap. "
        "**Auto-tune** also learns how much each column should count."
    )


def get_current_estimate(sweep: RunningSweep | None) -> SweepResult | None:
    """Return the estimate of `sweep`, or None if it is for another metric or other inputs."""
    if (
        sweep
        and sweep.analysis.metric == metric
        and sweep.analysis.resolved.sweep_key == analysis.resolved.sweep_key
    ):
        return sweep.estimate
    return None


def get_status_text(sweep: RunningSweep) -> str:
    if sweep.analysis.metric != metric:
        return f"Sweeping by {format_metric(sweep.analysis.metric)}"
    return (
        "Sweeping"
        if sweep.analysis.resolved.sweep_key == analysis.resolved.sweep_key
        else "Sweeping for your earlier choices"
    )


# After a change of metric, score the previous grid again. The scores are usually cached.
if (previous_sweeps := analysis.log.find_sweeps(analysis.resolved)) and not (
    analysis.last_sweep or workspace.running_sweep or workspace.last_sweep_metric == metric.name
):
    start_sweep(workspace, previous_sweeps[-1].grid)

running_sweep = workspace.running_sweep
estimate = running_sweep.estimate if running_sweep else None
if running_sweep:
    result = get_current_estimate(running_sweep)
else:
    result = analysis.last_sweep or get_current_estimate(workspace.cancelled_sweep)
render_headline(
    summarize_sweep(result) if result else f"Which setting predicts '{analysis.target}' best?"
)
with st.container():
    if result and not result.sample_size and (gains_text := summarize_tuning_gains(result)):
        st.caption(escape_markdown(gains_text))
    render_filter_caption()
    render_transform_warnings()
toolbar = create_hideable_container("toolbar") if result and not running_sweep else st.container()
with toolbar, st.container(horizontal=True, vertical_alignment="center"):
    # Not an `on_click` callback: the sweep must start after pending widget edits are saved.
    if st.button("Run sweep", key="run sweep", type="secondary" if result else "primary"):
        start_sweep(workspace)
        st.rerun()
    with (
        create_hideable_container("grid", width="content"),
        st.popover("Choose the grid", icon=":material/tune:"),
    ):
        render_grid_controls()
    render_button(
        "Auto-tune",
        partial(start_sweep, workspace, auto_tune=True),
        icon=":material/auto_awesome:",
        help="Learns a weight for each column, sweeps, and loads the best setting into Tune.",
    )
    with st.container():
        if running_sweep:
            render_sweep_progress(get_status_text(running_sweep), estimate)
        else:
            render_sweep_plan(include_duration=not result)

if result:
    render_heatmap_view(result)
else:
    if not running_sweep:
        render_empty_state()
    with st.container(key="hidden chart"):  # A hidden chart makes the browser preload Plotly.
        render_chart(build_figure([{"type": "heatmap"}]), "empty")
