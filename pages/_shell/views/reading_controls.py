"""Controls for the `ReadOptions` of a file."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from knn_core.dataset.sources import File
from knn_core.encoders.registry import COLUMN_TYPES
from knn_core.recipe.reading import ENCODINGS, LAYOUT_PARAMETERS, SEPARATORS, ReadOptions
from knn_core.render.messages.controls import Interface
from knn_core.render.messages.diagnostics import format_message, format_page_error
from knn_core.runtime.errors import AmbiguousInputError
from knn_core.runtime.text import format_count
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.loading import reload_table
from pages._shell.state.workspace import ReadFailure
from pages._shell.widgets.controls import bind_view_field, bind_widget, render_button
from pages._shell.widgets.text import escape_markdown

_DROPPED_ROWS_PER_PAGE = 20
_MAX_ROW_TEXT_LENGTH = 120
# For each option that resolves an ambiguous format: the widget's label, and each value's label.
_AMBIGUITY_OPTIONS: dict[str, tuple[str, dict[Any, str]]] = {
    "day_first": ("Date order", {True: "Day first", False: "Month first"}),
    "decimal": ("Decimal mark", {".": "A point: 1,234.5", ",": "A comma: 1.234,5"}),
    "quotes": ("Quotes", {True: "Cells may span lines", False: "Ordinary characters"}),
}
_FAILURE_KEY_PREFIX = "unread"


def render_read_failure(
    failure: ReadFailure, on_retry: Callable[..., object], on_dismiss: Callable[[], object]
) -> None:
    """Render a read error, with controls that call `on_retry` with other read options."""
    error = failure.error
    st.error(escape_markdown(f"{failure.file.name} was not loaded. {format_page_error(error)}"))
    interpretations = error.interpretations if isinstance(error, AmbiguousInputError) else {}

    def retry_read(**changes: Any) -> None:
        if "kinds" in changes:
            changes["kinds"] = {**failure.options.get("kinds", {}), **changes["kinds"]}
        resets = ReadOptions().change(**failure.options).get_sheet_resets(changes)
        on_retry(**(failure.options | resets | changes))

    with st.container(horizontal=True):
        for label, changes in interpretations.items():
            render_button(escape_markdown(label), partial(retry_read, **changes), type="primary")
        with st.popover("Read it another way"):
            options = ReadOptions().change(**failure.options)
            render_file_controls(
                resolved_options=options,
                explicit_options=options,
                on_change=retry_read,
                key_prefix=_FAILURE_KEY_PREFIX,
            )
        render_button("Dismiss", on_dismiss)


def render_file_controls(
    resolved_options: ReadOptions,
    explicit_options: ReadOptions,
    on_change: Callable[..., object],
    key_prefix: str,
) -> None:
    """Render the file-level options. `on_change` receives changed options as keywords.

    `resolved_options` includes detected values; `explicit_options` has only those the user set.
    """

    def render_option(
        widget: Callable[..., Any], label: str, name: str, **widget_options: Any
    ) -> None:
        bind_widget(
            widget,
            label,
            getattr(resolved_options, name),
            lambda value: on_change(**{name: value}),
            f"{key_prefix} {name}",
            placeholder="Detect",
            **widget_options,
        )

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if resolved_options.encoding or resolved_options.sheet is None:
            render_option(
                st.selectbox,
                "Encoding",
                "encoding",
                options=list(dict.fromkeys([*ENCODINGS, resolved_options.encoding or "utf-8"])),
                accept_new_options=True,
                help="Change it if accents or other scripts look wrong. You can type any other, "
                "such as big5.",
            )
            render_option(
                st.selectbox,
                "Separator",
                "separator",
                options=list(dict.fromkeys([*SEPARATORS, resolved_options.separator or ","])),
                format_func=lambda separator: SEPARATORS.get(separator, separator),
                help="What stands between the cells of a row.",
            )
        if key_prefix == _FAILURE_KEY_PREFIX and resolved_options.encoding is None:
            render_option(
                st.text_input, "Sheet", "sheet", help="For a workbook: the sheet to read."
            )
        render_option(
            st.number_input,
            "Header row",
            "header_row",
            min_value=0,
            max_value=1000,
            help="The row with the column names, counted from 1. Use 0 if there is none.",
        )
        if any(getattr(explicit_options, name) is not None for name in LAYOUT_PARAMETERS):
            render_button(
                "Detect again",
                partial(on_change, **dict.fromkeys(LAYOUT_PARAMETERS)),
                key=f"{key_prefix} detect",
            )
    with st.container(horizontal=True):
        for name, (label, value_labels) in _AMBIGUITY_OPTIONS.items():
            if getattr(explicit_options, name) is not None:
                render_option(
                    st.selectbox,
                    label,
                    name,
                    options=list(value_labels),
                    format_func=value_labels.get,
                    help="Your answer, for what this file leaves open.",
                )


def render_encoding_prompt() -> None:
    """Ask the user to confirm sample text, since legacy encodings cannot be detected reliably."""
    workspace = get_workspace()
    analysis = workspace.analysis
    if analysis.recipe.reading.encoding or not isinstance(analysis.resolved.inputs.source, File):
        return
    for diagnostic in analysis.table.read_diagnostics:
        if diagnostic.code != "decoded sample":
            continue
        message = escape_markdown(format_message(diagnostic, Interface.REPORT))
        st.info(f"{message} Does that look right?")
        labels_by_encoding = {diagnostic.details["encoding"]: "Yes"}
        for encoding, sample_text in diagnostic.details["others"].items():
            labels_by_encoding[encoding] = f"No: {sample_text}"
        with st.container(horizontal=True):
            for encoding, label in labels_by_encoding.items():
                render_button(
                    escape_markdown(label),
                    partial(reload_table, workspace, encoding=encoding),
                    key=f"decode {encoding}",
                    help=escape_markdown(encoding),
                )


def render_dropped_rows() -> None:
    workspace = get_workspace()
    analysis = workspace.analysis
    dropped_rows = analysis.table.dropped_rows
    restored_rows = analysis.recipe.reading.keep_rows
    if not isinstance(analysis.resolved.inputs.source, File) or not (dropped_rows or restored_rows):
        return
    with st.expander("Dropped rows", key="dropped rows"):
        page_count = math.ceil(len(dropped_rows) / _DROPPED_ROWS_PER_PAGE)
        page_number = 1
        if page_count > 1:
            page_number = st.number_input(
                f"Page, of {page_count:,}", 1, page_count, key=f"dropped rows of {page_count}"
            )
        start = (page_number - 1) * _DROPPED_ROWS_PER_PAGE
        for row in dropped_rows[start : start + _DROPPED_ROWS_PER_PAGE]:
            with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
                row_text = " | ".join(row.cells)[:_MAX_ROW_TEXT_LENGTH]
                st.text(f"Row {row.row_number:,}: {row_text}", width="stretch")
                render_button(
                    "Restore",
                    partial(reload_table, workspace, keep_rows=[*restored_rows, row.row_number]),
                    key=f"back {row.row_number}",
                )
        if page_count > 1:
            all_row_numbers = [*restored_rows, *(row.row_number for row in dropped_rows)]
            render_button(
                f"Restore all {len(dropped_rows):,}",
                partial(reload_table, workspace, keep_rows=all_row_numbers),
            )
        if restored_rows:
            render_button(
                f"Drop the {format_count(len(restored_rows), 'row')} restored",
                partial(reload_table, workspace, keep_rows=None),
            )


def render_column_controls() -> None:
    workspace = get_workspace()
    options = workspace.analysis.recipe.reading
    schema = workspace.analysis.table.untransformed.schema
    free_text_options: dict[str, Any] = {"accept_new_options": True, "placeholder": "Type a value"}
    with st.container(horizontal=True):
        column = bind_view_field(
            st.selectbox,
            "Column",
            "column",
            next(iter(schema)),
            options=list(schema),
            help="The column to change.",
        )
        bind_widget(
            st.selectbox,
            "Type",
            schema[column].column_type,
            lambda column_type: reload_table(
                workspace, kinds={**options.kinds, column: column_type}
            ),
            options=list(COLUMN_TYPES),
            help="A date is encoded by its day of the week and year, a timeline as elapsed time.",
        )
        missing_markers = get_missing_markers(column)
        bind_widget(
            st.multiselect,
            "Missing in this column",
            missing_markers,
            partial(set_missing_markers, column),
            options=missing_markers,
            help="Values such as -200 or 9999 that stand for “unknown”.",
            **free_text_options,
        )
    with st.container(horizontal=True):
        bind_widget(
            st.multiselect,
            "Missing in every column",
            list(options.gaps),
            lambda markers: reload_table(workspace, gaps=markers),
            options=list(options.gaps),
            help="Values that stand for “unknown” wherever they appear.",
            **free_text_options,
        )
        bind_widget(
            st.multiselect,
            "Not missing",
            list(options.values),
            lambda values: reload_table(workspace, values=values),
            options=list(dict.fromkeys(["NA", "N/A", "?", "-", "null", *options.values])),
            help="Keep these as values, such as NA for North America.",
            **free_text_options,
        )


def get_missing_markers(column: str) -> list[str]:
    options = get_workspace().analysis.recipe.reading.select_columns([column])
    return list(options.column_gaps.get(column, ()))


def set_missing_markers(column: str, markers: list[str]) -> None:
    workspace = get_workspace()
    markers_by_column = {**workspace.analysis.recipe.reading.column_gaps, column: markers}
    reload_table(workspace, column_gaps=markers_by_column)
