"""The layout shared by all pages: navigation bar, toolbar and error handling."""

from pathlib import Path

import streamlit as st

from knn_core.render.messages.diagnostics import format_page_error
from knn_core.render.messages.summaries import describe_validation
from knn_core.runtime.errors import InputError
from knn_core.runtime.text import truncate_text
from pages._shell.routes import COURSE_TITLE, PAGE_TITLES, create_page
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.engine import engine_requested, get_engine_job, wait_for_engine
from pages._shell.state.links import apply_link, build_course_query, build_link_query
from pages._shell.state.workspace import Workspace
from pages._shell.widgets.background import rerun_after_sweep
from pages._shell.widgets.controls import bind_view_field, render_button, run_action
from pages._shell.widgets.text import escape_markdown

_STATIC_DIRECTORY = Path(__file__).parent / "static"
_TITLES_WITH_LIVE_SLIDERS = ("Tune", COURSE_TITLE)
_MAX_TABLE_NAME_LENGTH = 24
_ENGINE_LOADING_TEXT = (
    "Getting the search engine ready. The very first start compiles it, for about 20 s."
)


def render_page() -> None:
    st.set_page_config("k-NN Lab", str(_STATIC_DIRECTORY / "icon.svg"), layout="wide")
    st.logo(_STATIC_DIRECTORY / "logo.svg")
    pages = [create_page(title) for title in (*PAGE_TITLES, COURSE_TITLE)]
    page = st.navigation(pages, position="top")

    is_first_run = "tab" not in st.session_state  # `get_workspace` sets this key.
    workspace = get_workspace()
    # On later runs, link parameters in the URL can only come from the browser's history.
    if is_first_run and {"sample", "class"} & set(st.query_params):
        run_action(apply_link, workspace, st.query_params.to_dict())
    if st.query_params.to_dict() != {"tab": workspace.tab_id}:
        st.query_params.from_dict({"tab": workspace.tab_id})
    if page.title not in _TITLES_WITH_LIVE_SLIDERS:
        workspace.cancel_jobs("prefetch")  # Prefetching slider frames would waste CPU time.

    _render_toolbar(workspace, page.title)
    notice = st.empty()
    if workspace.error_message:
        notice.error(escape_markdown(workspace.error_message))
        workspace.error_message = None
    try:
        if page.title != "Data" and not get_engine_job().future.done():
            with notice, st.spinner(_ENGINE_LOADING_TEXT):
                wait_for_engine()
        page.run()
    except (InputError, MemoryError) as error:
        st.error(escape_markdown(format_page_error(error)))
        st.page_link(create_page("Data"), label="Go to Data")
    finally:
        engine_requested.set()


def _render_toolbar(workspace: Workspace, page_title: str) -> None:
    is_course = page_title == COURSE_TITLE
    st.html(_STATIC_DIRECTORY / "page.css")
    with st.container(
        key="corner", horizontal=True, horizontal_alignment="right", vertical_alignment="center"
    ):
        if not is_course:
            _render_analysis_caption(workspace)
            if not workspace.view.presenting:
                _render_history_buttons(workspace)
        if workspace.sample_name or is_course:
            _render_link_popover(workspace, is_course)
        help_text = "Larger type and charts, with only the sliders and the result."
        if bind_view_field(st.toggle, "Present", "presenting", default=False, help=help_text):
            st.html(_STATIC_DIRECTORY / "present.css")
        while workspace.messages:
            st.toast(escape_markdown(workspace.messages.popleft()))
        if workspace.running_sweep and page_title != "Sweep":
            rerun_after_sweep()


def _render_analysis_caption(workspace: Workspace) -> None:
    analysis = workspace.analysis
    table_name = truncate_text(analysis.table.name, _MAX_TABLE_NAME_LENGTH)
    task_text = escape_markdown(f"{table_name} · predicting {truncate_text(analysis.target)}")
    validation_text = escape_markdown(describe_validation(analysis.validation))
    st.caption(f"{task_text}  \n{validation_text}", width="content")


def _render_history_buttons(workspace: Workspace) -> None:
    history = workspace.history
    render_button(
        "Undo",
        workspace.undo,
        icon=":material/undo:",
        disabled=not history.undo_stack,
        type="tertiary",
    )
    render_button(
        "Redo",
        workspace.redo,
        icon=":material/redo:",
        disabled=not history.redo_stack,
        type="tertiary",
    )


def _render_link_popover(workspace: Workspace, is_course: bool) -> None:
    # Build the URL when the popover opens: moving the query point updates the view without a rerun.
    popover = st.popover("Link", icon=":material/link:", type="tertiary", on_change="rerun")
    if not popover.open:
        return
    query = build_course_query(workspace) if is_course else build_link_query(workspace)
    if query:
        popover.caption("It opens this page as it is now, on this server.")
        popover.code(f"{st.context.url}?{query}", language=None, wrap_lines=True, height=140)
    else:
        popover.caption("The split was transferred from another file, and a link cannot hold it.")
