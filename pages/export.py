"""The Export page: download the report, the project file or a Python script."""

from collections.abc import Callable
from pathlib import Path
from time import sleep
from typing import Any

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.render.messages.summaries import describe_config
from knn_core.render.report import render_report
from knn_core.render.script import render_script
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.controls import bind_view_field, bind_widget
from pages._shell.widgets.layout import create_hideable_container
from pages._shell.widgets.text import render_headline

workspace = get_workspace()
analysis = workspace.analysis
file_stem = Path(analysis.table.name).stem


def create_report(analysis: Analysis, with_rows: bool) -> str:
    return render_report(analysis.summarize(), with_rows)


def create_script(analysis: Analysis) -> str:
    return render_script(analysis.summarize())


def render_download_button(
    label: str, suffix: str, create_content: Callable[..., str | bytes], *args: Any, **options: Any
) -> Any:
    """Render a button for `create_content(analysis, *args)`. Return the content once computed."""

    def get_latest_content() -> str | bytes:
        # The download click also submits a focused text field, so wait for that edit to arrive.
        sleep(0.3)
        if content and workspace.analysis is analysis:
            return content
        return create_content(workspace.analysis, *args)

    content = run_in_background(
        create_content, analysis, *args, status_text="Preparing it", timeout_seconds=0.4
    )
    if content:
        st.download_button(
            label,
            get_latest_content,
            file_name=file_stem + suffix,
            on_click="ignore",
            icon=":material/download:",
            **options,
        )
    return content


def render_report_field(
    widget: Callable[..., Any], label: str, field_name: str, **options: Any
) -> None:
    """Bind a text widget to the field `field_name` of `analysis.bookmarks`."""
    bind_widget(
        widget,
        label,
        getattr(analysis.bookmarks, field_name),
        lambda text: workspace.apply_edit(Analysis.mark, **{field_name: text}),
        **options,
    )


render_headline(
    f"Take your model of '{analysis.target}' with you: {describe_config(analysis.setting)}."
)
report_column, files_column = st.columns([3, 2], gap="medium")
with report_column.container(border=True):
    st.markdown(
        "**Report.** One page for a manager, then the method. It works offline, and prints."
    )
    render_report_field(
        st.text_input,
        "Title",
        "report_title",
        placeholder=f"Predicting {analysis.target}",
        max_chars=90,
    )
    render_report_field(
        st.text_area, "Note", "report_note", placeholder="A few lines of your own", max_chars=500
    )
    include_rows = bind_view_field(
        st.checkbox,
        "Include individual rows",
        "report_rows",
        False,
        help=(
            "Adds three examples and the largest errors, and draws each test row. Otherwise rows "
            "appear only in counts and averages."
        ),
    )
    render_download_button(
        "Download the report", "-report.html", create_report, include_rows, type="primary"
    )
with files_column.container(border=True):
    st.markdown(
        "**Project file.** Everything, to open again or to predict with. **It holds your data**, "
        "so share it as you would the table."
    )
    only_used_columns = bind_view_field(
        st.checkbox,
        "Only the columns in use",
        "only_used_columns",
        False,
        help="For sharing a model: every unused column, and the rows outside the filter, stay out.",
    )
    render_download_button("Download the project", ".knnlab", Analysis.to_bytes, only_used_columns)
with files_column.container(border=True):
    st.markdown(
        "**Script.** It repeats the analysis from the original file, as a scikit-learn pipeline. "
        "Run it with the Python that runs k-NN Lab."
    )
    script = render_download_button("Download the script", "_knn.py", create_script)
if script:
    with create_hideable_container("script"), st.expander("Read the script"):
        st.code(script)
