"""The file upload widget."""

from collections.abc import Callable

import streamlit as st

from knn_core.dataset.sources import File
from pages._shell.server.workspace_registry import collect_garbage, get_workspace, require_capacity
from pages._shell.streamlit_adapter import release_upload
from pages._shell.widgets.controls import register_callback


def render_uploader(label: str, on_upload: Callable[[File], object], help: str) -> None:
    """Render an uploader that passes the file to `on_upload` and deletes Streamlit's copy."""
    upload_count = st.session_state.setdefault("uploads", 0)
    key = f"{label} {upload_count}"  # A new key resets the widget after each upload.

    def handle_upload() -> None:
        if upload := st.session_state[key]:
            file = File(upload.name, upload.getvalue())
            st.session_state["uploads"] += 1
            release_upload(upload.file_id)
            collect_garbage()
            require_capacity(file, get_workspace())
            with st.spinner("Reading the file…"):
                on_upload(file)

    st.file_uploader(label, key=key, on_change=register_callback(label, handle_upload), help=help)
