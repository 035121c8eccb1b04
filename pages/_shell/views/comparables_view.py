"""The explanation of a what-if prediction: main reasons, comparables table and neighbor map."""

from typing import TYPE_CHECKING

import streamlit as st

from knn_core.render.comparables import (
    format_comparables_reasons,
    get_reference_label,
    render_comparables,
)
from knn_core.render.figures.neighbor_map import plot_neighbor_map
from knn_core.render.tables import get_neighbor_labels
from pages._shell.views.row_editor import get_current_scenario, set_scenario
from pages._shell.widgets.controls import bind_widget
from pages._shell.widgets.layout import render_chart
from pages._shell.widgets.text import escape_markdown

if TYPE_CHECKING:
    from knn_core.tasks.prediction.comparables import ComparablesTable
    from knn_core.tasks.prediction.what_if import WhatIfResult

_MAX_REASONS = 3


def render_reasons_view(result: WhatIfResult, comparables: ComparablesTable) -> None:
    if reasons := format_comparables_reasons(comparables, result.model.target)[:_MAX_REASONS]:
        reasons_text = " · ".join(map(escape_markdown, reasons))
        st.markdown(f"**{get_reference_label(comparables)}:** {reasons_text}")


def render_comparables_view(
    result: WhatIfResult, comparables: ComparablesTable, output_index: int
) -> None:
    with st.expander("Comparables sheet", key="comparables"):
        st.html(render_comparables(result, comparables, output_index))
        labels_by_row = dict(
            zip(comparables.rows.tolist(), get_neighbor_labels(comparables), strict=True)
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            bind_widget(
                st.multiselect,
                "Exclude",
                comparables.excluded_neighbors,
                lambda rows: set_scenario(get_current_scenario().change(excluded_neighbors=rows)),
                options=list(labels_by_row),
                format_func=labels_by_row.get,
                placeholder="A neighbour that you do not trust",
                help=(
                    "The others share its part of the total weight. The model itself does not "
                    "change."
                ),
            )
            st.download_button(
                "Download the sheet",
                render_comparables(result, comparables, output_index, as_page=True),
                file_name="comparables.html",
                mime="text/html",
                on_click="ignore",
                icon=":material/download:",
            )
        if comparables.map:
            render_chart(plot_neighbor_map(comparables.map), "map")
