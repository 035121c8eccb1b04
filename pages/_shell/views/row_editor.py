"""The form that edits a what-if row, in the file's original units and categories."""

from collections.abc import Sequence
from datetime import datetime
from itertools import batched
from typing import Any

import pandas as pd
import streamlit as st

from knn_core.analysis import Analysis
from knn_core.recipe.bookmarks import Scenario
from knn_core.recipe.reading import CellType
from knn_core.runtime.text import format_count, format_list
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.widgets.controls import bind_widget, render_button
from pages._shell.widgets.layout import create_hideable_container
from pages._shell.widgets.text import escape_markdown

_MAX_VISIBLE_FIELDS = 10  # The remaining fields are in an expander.


def get_current_scenario() -> Scenario:
    """Return the open scenario, or one for the most central row. An invalid `row` becomes None."""
    analysis = get_workspace().analysis
    scenario = analysis.bookmarks.open_scenario or Scenario(analysis.predictor.find_central_row())
    if scenario.row is not None and not 0 <= scenario.row < len(analysis.table.frame):
        return scenario.change(row=None)
    return scenario


def _select_row_by_id(row_id: str) -> None:
    if row_id.strip():
        set_scenario(Scenario(get_workspace().analysis.predictor.find_row_by_id(row_id)))


def set_scenario(scenario: Scenario | None) -> None:
    get_workspace().apply_edit(Analysis.mark, open_scenario=scenario)


def render_row_editor(row_values: dict[str, Any]) -> None:
    analysis = get_workspace().analysis
    scenario = get_current_scenario()
    columns = analysis.table.schema.get_source_columns(analysis.setting.features)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        bind_widget(
            st.number_input,
            "Start from row",
            None if scenario.row is None else scenario.row + 1,
            lambda row_number: set_scenario(
                None if row_number is None else Scenario(row_number - 1)
            ),
            min_value=1,
            max_value=len(analysis.table.frame),
            placeholder="A typical row",
            help=(
                "A row's number in the table. Neither it nor its duplicates can be its neighbours."
            ),
        )
        is_edited = scenario != Scenario(scenario.row)
        render_button(
            "Reset",
            set_scenario,
            Scenario(scenario.row) if is_edited and scenario.row is not None else None,
            disabled=analysis.bookmarks.open_scenario is None,
            help="Take back your edits, and then return to the typical row.",
        )
        with create_hideable_container("more", width="content"), st.popover("More"):
            _render_advanced_controls(columns)
    if scenario.unknown:
        unknown_text = format_list(scenario.unknown)
        st.caption(escape_markdown(f"Unknown, and so out of the distance: {unknown_text}."))
    _render_fields(columns[:_MAX_VISIBLE_FIELDS], row_values)
    if remaining_columns := columns[_MAX_VISIBLE_FIELDS:]:
        with st.expander(format_count(len(remaining_columns), "more field")):
            _render_fields(remaining_columns, row_values)


def _render_advanced_controls(columns: Sequence[str]) -> None:
    analysis = get_workspace().analysis
    scenario = get_current_scenario()
    if id_column := analysis.overview.find_id_column():
        row_ids = analysis.table.frame[id_column]
        bind_widget(
            st.text_input,
            escape_markdown(f"Find by {id_column}"),
            "" if scenario.row is None else str(row_ids.iloc[scenario.row]),
            _select_row_by_id,
            "find",
            help="Start from the row that has this id.",
        )
    bind_widget(
        st.multiselect,
        "Unknown",
        [name for name in columns if name in scenario.unknown],
        lambda names: set_scenario(get_current_scenario().change(unknown=sorted(names))),
        options=columns,
        placeholder="None",
        help="These are left out of the distance.",
    )


def _render_fields(columns: Sequence[str], row_values: dict[str, Any]) -> None:
    """Render the date fields one per line, then the other fields two per line."""
    unknown_columns = get_current_scenario().unknown
    dtypes = get_workspace().analysis.table.frame.dtypes
    date_columns = [name for name in columns if dtypes[name].kind == "M"]
    other_columns = [name for name in columns if dtypes[name].kind != "M"]
    for names, fields_per_line in ((date_columns, 1), (other_columns, 2)):
        for line_names in batched(names, fields_per_line, strict=False):
            for name, container in zip(line_names, st.columns(fields_per_line), strict=False):
                is_unknown = name in unknown_columns
                value = None if is_unknown else row_values[name]
                with container:
                    _render_field(name, dtypes[name].kind, value, is_unknown)


def _render_field(name: str, dtype_kind: str, value: Any, is_unknown: bool) -> None:
    analysis = get_workspace().analysis
    overview = analysis.overview
    table = analysis.table
    options: dict[str, Any] = {"placeholder": "unknown" if is_unknown else "missing"}
    if dtype_kind in "if":
        widget: Any = st.number_input
        value = None if value is None else float(value)
        options |= {"format": "%.10g", "step": overview.compute_step_size(name)}
    elif dtype_kind == "M":
        widget = st.datetime_input
        if value:
            value = pd.Timestamp(value).floor("min").to_pydatetime()
        options = {"min_value": datetime(1600, 1, 1), "max_value": datetime(2301, 1, 1)}
    elif table.schema[name].cell_type == CellType.TEXT and name not in analysis.setting.features:
        widget = st.text_input
    else:
        widget = st.selectbox
        levels = dict.fromkeys([*overview.list_levels(name), value])
        options["options"] = [level for level in levels if level is not None]
    bind_widget(
        widget,
        escape_markdown(table.schema.get_title(name)),
        value,
        lambda new_value: set_scenario(get_current_scenario().with_edit(name, new_value)),
        f"field {name} {dtype_kind}",
        **options,
    )
