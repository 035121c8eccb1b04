"""The Data page's list of the user's autosaves."""

import time

import streamlit as st

from knn_core.limits import AUTOSAVE_DAYS
from knn_core.runtime.text import format_count, format_list
from pages._shell.server.autosave import delete_autosave
from pages._shell.server.workspace_registry import get_autosave_store, get_workspace, open_autosave
from pages._shell.widgets.controls import render_button
from pages._shell.widgets.text import escape_markdown

_SECONDS_PER_UNIT = {"day": 86_400, "hour": 3_600, "minute": 60}


def render_autosave_list() -> None:
    workspace = get_workspace()
    store = get_autosave_store()
    # Created even when empty, so that the expander below keeps its index and its open state.
    notice_container = st.container()
    if workspace.autosave_error:
        notice_container.warning(
            escape_markdown(
                f"Autosave is failing: {workspace.autosave_error}. "
                "It will be retried. Download the project to keep your work."
            )
        )
    if store and workspace.is_autosave_deleted:
        with notice_container.container(horizontal=True, vertical_alignment="center"):
            st.caption("You chose to forget this work, so it is not being saved.", width="content")
            render_button("Save it again", workspace.resume_autosave, type="tertiary")
    if not store or not (entries := store.list_recent()):
        return
    if damaged_names := [entry.file_name or entry.name for entry in entries if entry.is_damaged]:
        notice_container.warning(
            escape_markdown(
                f"The autosave of {format_list(damaged_names)} is damaged. Its files are kept "
                "until it expires, or you forget it under Recent work."
            )
        )
    with st.expander("Recent work"):
        for entry in entries:
            description = "damaged" if entry.is_damaged else entry.target
            with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
                st.markdown(
                    f"**{escape_markdown(entry.file_name or entry.name)}** · "
                    f"{escape_markdown(description)} · "
                    f"{_format_age(time.time() - entry.last_used)}",
                    width="stretch",
                )
                render_button(
                    "Open",
                    open_autosave,
                    entry.name,
                    key=f"open {entry.name}",
                    disabled=entry.name == workspace.autosave_id,
                )
                render_button(
                    "Forget", delete_autosave, store, entry.name, key=f"forget {entry.name}"
                )
        st.caption(
            "Your files and choices stay on this server's disk until they go unused for "
            f"{AUTOSAVE_DAYS} days."
        )


def _format_age(age_seconds: float) -> str:
    for unit, unit_seconds in _SECONDS_PER_UNIT.items():
        if age_seconds >= unit_seconds:
            return f"{format_count(int(age_seconds // unit_seconds), unit)} ago"
    return "just now"
