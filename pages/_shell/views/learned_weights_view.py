"""The Tune page's view of the learned feature weights and the feature-count curve."""

from functools import partial

import streamlit as st

from knn_core.render.figures.bars import plot_bars
from knn_core.render.figures.feature_curve import plot_feature_curve
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.controls import bind_view_field, bind_widget, render_button
from pages._shell.widgets.layout import create_hideable_container, render_chart

_MULTIPLIERS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0)


def render_learned_weights_view() -> None:
    analysis = get_workspace().analysis
    weights_column, curve_column = st.columns(2)
    with weights_column:
        st.markdown("**The learned weights.** Zero means that a column is dropped.")
        chart_container = st.container()
        with create_hideable_container("multiplier"):
            _render_multiplier_controls()
    with chart_container:
        weights = run_in_background(
            analysis.curve_scorer.compute_learned_weights, status_text="Learning"
        )
        if weights:
            figure = plot_bars(
                weights, "Weight", lambda weight: f"{weight:.2f}" if weight else "dropped"
            )
            render_chart(figure, "weights")
    with curve_column:
        st.markdown("**How many features does it take?** Each fold adds its own strongest first.")
        curve = run_in_background(
            analysis.evaluator.compute_feature_curve,
            status_text="Adding features one by one",
            timeout_seconds=0.1,
        )
        if curve:
            render_chart(plot_feature_curve(curve, analysis.metric), "features")


def _render_multiplier_controls() -> None:
    workspace = get_workspace()
    config = workspace.analysis.setting
    explicit_multipliers = workspace.analysis.recipe.tuning.multipliers
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        feature = bind_view_field(
            st.selectbox,
            "Change the weight of",
            "weighted_feature",
            config.features[0],
            options=config.features,
            help="The column whose weight you want to change by hand.",
        )
        multiplier = config.multipliers.get(feature, 1.0)
        bind_widget(
            st.select_slider,
            "Multiply by",
            multiplier,
            lambda value: workspace.update_recipe(
                multipliers={**explicit_multipliers, feature: value}
            ),
            options=sorted({*_MULTIPLIERS, multiplier}),
            format_func="×{:g}".format,
            help="Multiplies the weight that each fold has learned, so the score stays "
            "cross-validated.",
        )
        render_button(
            "Reset",
            partial(workspace.update_recipe, multipliers={}),
            disabled=not explicit_multipliers,
        )
