"""The Data page's tabs: columns, preview, transforms, reader options and validation."""

from functools import partial

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.config import edits
from knn_core.dataset.sources import File
from knn_core.render.messages.diagnostics import is_warning
from knn_core.render.payloads.columns import build_columns_payload
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.loading import reload_table
from pages._shell.views.reading_controls import (
    render_column_controls,
    render_dropped_rows,
    render_file_controls,
)
from pages._shell.views.transform_controls import render_transform_controls
from pages._shell.views.validation_controls import render_validation_controls
from pages._shell.widgets.components import render_component
from pages._shell.widgets.text import (
    build_column_config,
    format_diagnostic_list,
    format_diagnostics,
)

_MAX_PREVIEW_ROWS = 100
_MAX_READ_DIAGNOSTICS = 100
_MAX_READ_WARNINGS = 10


def render_table_view() -> None:
    workspace = get_workspace()
    analysis = workspace.analysis
    table = analysis.table
    if workspace.view.presenting:
        _render_feature_selector()
        return
    columns_tab, preview_tab, transforms_tab, reader_tab, validation_tab = st.tabs(
        ["Columns", "Preview", "Filter and add", "How it was read", "Missing values and validation"]
    )
    with columns_tab:
        _render_feature_selector()
    if table.filter_mask is None:
        preview = table.frame.head(_MAX_PREVIEW_ROWS)
    else:
        preview = table.frame.take(table.filter_mask.nonzero()[0][:_MAX_PREVIEW_ROWS])
    preview_tab.dataframe(
        preview, hide_index=True, placeholder="", column_config=build_column_config(analysis)
    )
    with transforms_tab:
        render_transform_controls()
    with reader_tab:
        st.markdown(format_diagnostic_list(table.read_diagnostics[:_MAX_READ_DIAGNOSTICS]))
        if (
            isinstance(analysis.resolved.inputs.source, File)
            and table.detected_options.header_row is not None
        ):
            render_file_controls(
                resolved_options=table.detected_options,
                explicit_options=analysis.recipe.reading,
                on_change=partial(reload_table, workspace),
                key_prefix="read",
            )
        render_dropped_rows()
        render_column_controls()
    with validation_tab:
        render_validation_controls()
    # Diagnostics that affect the rows or a column's interpretation stay visible on every tab.
    read_warnings = list(filter(is_warning, table.read_diagnostics))
    st.caption(
        format_diagnostics(
            *read_warnings[:_MAX_READ_WARNINGS],
            *analysis.overview.get_row_diagnostics(),
            *analysis.overview.get_metric_diagnostics(),
        )
    )


def _render_feature_selector() -> None:
    workspace = get_workspace()
    render_component(
        "columns",
        "columns",
        build_columns_payload(workspace.analysis.overview),
        lambda message: workspace.apply_edit(_update_features, dict(message["selections"])),
    )


def _update_features(analysis: Analysis, checkbox_states: dict[str, bool]) -> Analysis:
    """Add or remove the features in `checkbox_states`, keeping the table's column order."""
    is_selected = dict.fromkeys(analysis.setting.features, True) | checkbox_states
    features = [name for name in analysis.table.schema if is_selected.get(name)]
    return analysis.edit(edits.select_features, features)
