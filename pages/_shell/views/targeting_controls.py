"""Controls for a prediction table's extra columns, and for targeting in binary classification."""

import re
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from knn_core.recipe.recipe import TargetingConfig
from knn_core.render.figures.gain_curve import plot_gain_curve
from knn_core.render.messages.diagnostics import format_page_error
from knn_core.render.messages.predictions import summarize_targeting_plan
from knn_core.runtime.errors import InputError
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.widgets.controls import (
    bind_recipe_parameter,
    bind_view_field,
    bind_widget,
    render_button,
)
from pages._shell.widgets.layout import render_chart
from pages._shell.widgets.text import escape_markdown


def render_reasons_toggle() -> bool:
    help_text = "Add the three main reasons for each row, and its nearest neighbours."
    return bind_view_field(st.toggle, "Reasons", "with_reasons", False, help=help_text)


def render_passthrough_selector() -> tuple[str, ...]:
    """Return the input columns that the user has selected to copy into the prediction table."""
    workspace = get_workspace()
    analysis = workspace.analysis
    available_columns = [name for name in analysis.table.schema if name != analysis.target]
    selected_columns = [
        name for name in workspace.view.passthrough_columns if name in available_columns
    ]
    bind_widget(
        st.multiselect,
        "Also show",
        selected_columns,
        lambda columns: workspace.update_view(passthrough_columns=columns),
        options=available_columns,
        help="Columns to carry along, such as a name or a phone number.",
    )
    return tuple(selected_columns)


def render_targeting_controls() -> None:
    analysis = get_workspace().analysis
    targeting_config = analysis.recipe.campaign
    frame = analysis.table.frame
    bind_recipe_parameter(
        st.number_input,
        "Budget",
        "budget",
        targeting_config.budget,
        min_value=0,
        placeholder="No limit",
        help="How many rows you can act on, such as customers to call.",
    )
    numeric_columns = [
        name for name in frame if frame[name].dtype.kind in "if" and name != analysis.target
    ]
    for label, parameter in (
        ("Value of a true positive", "catch_value"),
        ("Cost of a call", "call_cost"),
    ):
        amount = getattr(targeting_config, parameter)
        amount_text = f"{amount:.10g}" if isinstance(amount, float) else amount
        options = [amount_text, *numeric_columns] if amount_text else numeric_columns
        bind_widget(
            st.selectbox,
            label,
            amount_text,
            partial(_set_amount, parameter),
            options=list(dict.fromkeys(options)),
            accept_new_options=True,
            placeholder="A number or a column",
            help="Type a number, or choose a column that has one for each row.",
        )


def _set_amount(parameter: str, text: str | None) -> None:
    """Set the recipe's `parameter` to the column name or the number in `text`."""
    workspace = get_workspace()
    amount: Any = text
    if text is not None and text not in workspace.analysis.table.schema:
        if not re.fullmatch(r"\d+(\.\d+)?", text.strip()):
            raise InputError(f"'{text}' is neither a column nor a plain number, such as 1200.50.")
        amount = float(text)
    workspace.update_recipe(**{parameter: amount})


def render_targeting_view(predictions: pd.DataFrame) -> pd.DataFrame | None:
    """Render the targeting plan and return its selected rows, or None if there is no plan.

    A plan requires two classes, and a `budget` or a `catch_value`.
    """
    workspace = get_workspace()
    analysis = workspace.analysis
    targeting_config = analysis.recipe.campaign
    if len(analysis.classes) != 2:
        return None
    if targeting_config.budget is None and targeting_config.catch_value is None:
        return None
    try:
        plan, selected_rows = analysis.predictor.create_call_list(predictions, targeting_config)
    except InputError as error:
        st.error(escape_markdown(format_page_error(error)))
        return None
    summary_column, chart_column = st.columns([2, 3], gap="large", vertical_alignment="center")
    with summary_column:
        st.markdown(escape_markdown(summarize_targeting_plan(analysis.resolved, plan)))
        st.caption(
            "The list is chosen by out-of-fold probabilities, and counted by the real outcomes."
        )
        with st.container(horizontal=True):
            if plan.threshold and plan.threshold < 1:
                render_button(
                    "Use this threshold",
                    partial(workspace.update_recipe, threshold=plan.threshold),
                    help="For new files too.",
                )
            render_button(
                "Clear the list",
                partial(workspace.update_recipe, campaign=TargetingConfig()),
                type="tertiary",
            )
    with chart_column:
        render_chart(plot_gain_curve(plan), "plan")
    return selected_rows
