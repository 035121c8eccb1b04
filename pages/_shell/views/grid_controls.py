"""Controls for the parameter grid of a sweep."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from knn_core.limits import MAX_K
from knn_core.recipe.grid import Grid
from knn_core.recipe.model_config import SLIDER_P_VALUES, WEIGHTS, Scaling
from knn_core.render.messages.summaries import format_scaling
from knn_core.render.messages.text import format_p
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.views.validation_controls import render_folds_control
from pages._shell.widgets.controls import (
    bind_recipe_parameter,
    bind_widget,
    render_button,
    render_metric_selector,
)


def render_grid_controls() -> None:
    grid = get_workspace().analysis.recipe.grid
    bind_recipe_parameter(
        st.segmented_control,
        "Grid",
        "tutorial",
        grid.tutorial,
        options=[False, True],
        format_func=lambda is_tutorial: "Titanic tutorial" if is_tutorial else "Your own",
        required=True,
        help="The tutorial's grid has two parts: uniform with k 1-10, and distance with k "
        "1-10 and p 1-5.",
    )
    if not grid.tutorial:
        _render_k_controls(grid)
        _render_axis_selector(
            "Weightings",
            parameter="weightings",
            options=WEIGHTS,
            format_option=str,
            help_text="How much more weight nearer neighbours get.",
        )
        _render_axis_selector(
            "Values of p",
            parameter="ps",
            options=sorted({*SLIDER_P_VALUES, *grid.ps}),
            format_option=format_p,
            help_text="How differences add up to a distance.",
        )
        _render_axis_selector(
            "Scalings",
            parameter="scalings",
            options=list(Scaling),
            format_option=format_scaling,
            help_text="How columns are put on one scale.",
        )
        _render_axis_selector(
            "Votes",
            parameter="adjusts",
            options=[False, True],
            format_option=lambda is_adjusted: "adjusted" if is_adjusted else "plain",
            help_text="Whether each neighbour is adjusted for how it differs.",
        )
    with st.container(horizontal=True):
        render_folds_control()
        render_metric_selector()


def _render_k_controls(grid: Grid) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if grid.ks:  # An explicit list, set through the Python API or the command line.
            st.markdown(f"k = {', '.join(map(str, grid.ks))}")
            render_button("Use a range of k", partial(get_workspace().update_recipe, ks=()))
            return
        bounds: dict[str, Any] = {"min_value": 1, "max_value": MAX_K}
        bind_recipe_parameter(
            st.number_input,
            "Lowest k",
            "lowest_k",
            grid.lowest_k,
            help="The fewest neighbours to try.",
            **bounds,
        )
        bind_recipe_parameter(
            st.number_input,
            "Highest k",
            "highest_k",
            grid.highest_k,
            help="The most neighbours to try.",
            **bounds,
        )
        help_text = "Otherwise the steps widen after 10, where one more neighbour matters less."
        bind_recipe_parameter(st.checkbox, "Every k", "every_k", grid.every_k, help=help_text)


def _render_axis_selector(
    label: str,
    *,
    parameter: str,
    options: Sequence[Any],
    format_option: Callable[[Any], str],
    help_text: str,
) -> None:
    """Render a multi-select for the grid's `parameter`, saved in the order of `options`."""
    workspace = get_workspace()

    def save_selection(selection: list[Any]) -> None:
        values = [option for option in options if option in selection]
        workspace.update_recipe(**{parameter: values})

    bind_widget(
        st.pills,
        label,
        list(dict.fromkeys(getattr(workspace.analysis.resolved.grid[0], parameter))),
        save_selection,
        options=options,
        format_func=format_option,
        selection_mode="multi",
        help=help_text,
    )
