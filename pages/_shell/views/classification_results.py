"""The Evaluate page's per-class results, and the decision threshold that Predict also uses."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from knn_core.render.figures.roc import plot_roc_curves
from knn_core.render.tables import format_class_table
from knn_core.runtime.text import format_list
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.widgets.controls import bind_recipe_parameter, bind_view_field, render_button
from pages._shell.widgets.layout import render_chart
from pages._shell.widgets.text import escape_markdown

if TYPE_CHECKING:
    from knn_core.tasks.evaluation.classes import ClassResults


def render_classification_results(results: ClassResults) -> None:
    table_column, roc_column = st.columns(2, gap="large")
    with table_column:
        if len(results.classes) == 2:
            _render_threshold_controls(results)
            _render_recall_at_top(results)
        percent_column = st.column_config.NumberColumn(format="percent")
        st.dataframe(
            format_class_table(results).round(3),
            hide_index=True,
            column_config={"Precision": percent_column, "Recall": percent_column},
            placeholder="",
        )
        st.caption(
            "Precision: of the rows given a class, how many have it. Recall: "
            "of the rows that have it, how many were found."
        )
    with roc_column:
        render_chart(plot_roc_curves(results.compute_roc_curves(), results.classes), "roc")


def _render_threshold_controls(results: ClassResults) -> None:
    workspace = get_workspace()
    labels = list(map(str, results.classes))
    threshold = results.decision.threshold or 0.5
    with st.container(horizontal=True, gap="medium"):
        bind_recipe_parameter(
            st.selectbox,
            "Positive class",
            "positive",
            labels[results.decision.positive],
            options=labels,
            help="The class that you are looking for.",
        )
        bind_recipe_parameter(
            st.slider,
            "Threshold",
            "threshold",
            threshold,
            min_value=min(0.01, threshold),
            max_value=max(0.99, threshold),
            step=0.01,
            help="Predict the positive class from this probability on. The scores here, Predict "
            "and Export use it. Until you move it, the most votes win, or for a rare class the "
            "folds choose.",
        )
        if workspace.analysis.recipe.threshold is not None:
            render_button(
                "Reset", partial(workspace.update_recipe, threshold=None), type="tertiary"
            )


def _render_recall_at_top(results: ClassResults) -> None:
    """Render the test-set recall for a user-selected number of highest-probability rows."""
    if results.compute_recall_at(1) is None:
        st.warning("No test row has this class, so the test says nothing about finding it.")
        return
    row_count = len(get_workspace().analysis.table.frame)
    positive_label = str(results.classes[results.decision.positive])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        top_count = bind_view_field(
            st.number_input,
            "Act on the top",
            "top_count",
            max(1, row_count // 5),
            min_value=1,
            max_value=row_count,
            width=160,
            help=(
                "How many of the table's likeliest rows you could follow up. Recall is measured "
                "on the same fraction of the test rows."
            ),
        )
        top_fraction = top_count / row_count
        recall = results.compute_recall_at(top_fraction)
        st.markdown(
            f"of the table's {row_count:,} rows ({top_fraction:.0%}) and find about "
            f"**{recall:.0%}** of {escape_markdown(format_list([positive_label]))}."
        )
