"""The Tune page's controls. The advanced ones are in a popover."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.recipe.model_config import SLIDER_MAX_K, Scaling
from knn_core.render.messages.metrics import format_metric
from knn_core.render.messages.summaries import describe_extra_parameters
from knn_core.runtime.diagnostics import create_diagnostic
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.views.live_view import render_live_sliders
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.controls import (
    bind_recipe_parameter,
    bind_view_field,
    bind_widget,
    render_button,
    render_metric_selector,
)
from pages._shell.widgets.layout import create_hideable_container, render_next_button
from pages._shell.widgets.text import escape_markdown, format_diagnostics

if TYPE_CHECKING:
    from knn_core.tasks.exploration.slider_step import SliderStep


def render_basic_controls() -> None:
    workspace = get_workspace()
    analysis = workspace.analysis
    config = analysis.setting

    def set_standardization(is_enabled: bool) -> None:
        scaling = _get_preferred_scaling()
        workspace.update_recipe(scaling=scaling if is_enabled else Scaling.NONE)
        workspace.update_view(last_scaling=scaling)

    bind_widget(
        st.toggle,
        "Standardize",
        config.scaling != Scaling.NONE,
        set_standardization,
        help="Without it, the column with the largest numbers decides who is a neighbour.",
    )
    render_live_sliders(analysis, workspace.update_recipe)
    with st.container():
        if extra_parameters := describe_extra_parameters(config):
            st.caption(escape_markdown(f"Also active: {extra_parameters}."))
        if (
            analysis.experiment.labeled_data.max_k < SLIDER_MAX_K
            or config.k != analysis.recipe.tuning.k
        ):
            st.caption(
                format_diagnostics(
                    create_diagnostic("k capped", count=analysis.experiment.labeled_data.max_k)
                )
            )
        if config.scaling == Scaling.LEARNED and (config.weights, config.p) != ("smooth", 1):
            st.caption("It is learned for smooth weights and p = 1.")
        multiplier_diagnostics = [
            diagnostic
            for diagnostic in analysis.resolved.diagnostics
            if diagnostic.code == "inapplicable multipliers"
        ]
        if multiplier_diagnostics:
            st.caption(format_diagnostics(*multiplier_diagnostics))


def render_advanced_controls(slider_step: SliderStep) -> None:
    with create_hideable_container("controls"):
        with st.container(horizontal=True, gap="xsmall"):
            render_button(
                "Pin",
                get_workspace().apply_edit,
                Analysis.pin,
                icon=":material/push_pin:",
                help="Keep this setting, with its features, to compare against and return to.",
            )
            with st.popover("More"):
                model_column, chart_column = st.container(width=560).columns(2, gap="medium")
                with model_column:
                    _render_model_controls()
                with chart_column:
                    _render_chart_controls(slider_step)
        render_next_button("Sweep", "Find the best setting", is_primary=True)


def _get_preferred_scaling() -> Scaling:
    """Return the current scaling, or the last one used if standardization is off."""
    workspace = get_workspace()
    scaling = workspace.analysis.setting.scaling
    return workspace.view.last_scaling if scaling == Scaling.NONE else scaling


def _render_model_controls() -> None:
    analysis = get_workspace().analysis
    config = analysis.setting
    target_related_columns = analysis.table.schema.get_related_columns(analysis.target)
    bind_recipe_parameter(
        st.segmented_control,
        "Scaling",
        "scaling",
        _get_preferred_scaling(),
        options=[scaling for scaling in Scaling if scaling != Scaling.NONE],
        required=True,
        disabled=config.scaling == Scaling.NONE,
        help="Z-score evens out spreads, min-max ranges, and learned weighs each column by its "
        "worth.",
    )
    bind_recipe_parameter(
        st.toggle,
        "Adjust for differences",
        "adjust",
        config.adjust,
        help="As an appraiser does: each neighbour is corrected for how it differs from the row, "
        "before the vote.",
    )
    bind_recipe_parameter(
        st.multiselect,
        "Must match",
        "match",
        list(config.match),
        options=[name for name in analysis.table.schema if name not in target_related_columns],
        placeholder="No column",
        help="Neighbours are equal in these columns, such as a zip code, unless too few rows are.",
    )
    render_metric_selector()


def _render_chart_controls(slider_step: SliderStep) -> None:
    features = get_workspace().analysis.evaluator.rank_features()
    x_feature = slider_step.features[0]
    bind_view_field(
        st.selectbox, "X axis", "x_feature", x_feature, options=features, help="The plot's x axis."
    )
    if len(slider_step.features) > 1:
        y_feature = slider_step.features[1]
        y_options = [name for name in features if name != x_feature]
        bind_view_field(
            st.selectbox,
            "Y axis",
            "y_feature",
            y_feature,
            options=y_options,
            help="The plot's y axis.",
        )
    bind_view_field(
        st.checkbox,
        "Show the training score",
        "training_score",
        False,
        help="On the rows it was fitted on, each row finds itself. The difference is overfitting.",
    )


def render_metric_suggestion(analysis: Analysis) -> None:
    """Warn if the metric is misleading for this data, and offer an alternative."""
    if suggestion := run_in_background(analysis.evaluator.check_metric):
        diagnostic, alternative_metric = suggestion
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(format_diagnostics(diagnostic))
            render_button(
                f"Use {format_metric(alternative_metric)}",
                partial(get_workspace().update_recipe, metric=alternative_metric.name),
            )
