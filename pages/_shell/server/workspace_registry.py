"""All workspaces of the server, keyed by the visitor ID (cookie) and the tab ID (URL).

A tab ID without the matching cookie grants no access, so a copied URL exposes no data.
"""

import gc
import os
import secrets
from functools import cache, partial
from threading import RLock
from time import monotonic

import streamlit as st

from knn_core import limits
from knn_core.config import edits
from knn_core.dataset.sources import File
from knn_core.project.autosave import AutosaveStore, AutosaveSummary
from knn_core.runtime.cache import result_cache
from knn_core.runtime.errors import InputError
from pages._shell.server import autosave
from pages._shell.server.visitor_cookie import COOKIE_NAME
from pages._shell.state.history import History
from pages._shell.state.loading import create_sample_analysis, open_file
from pages._shell.state.workspace import Workspace
from pages._shell.streamlit_adapter import get_session_id

_TAB_ID_BYTES = 3
_workspaces: dict[tuple[str, str], Workspace] = {}  # Keyed by (visitor ID, tab ID).
_lock = RLock()


def get_workspace() -> Workspace:
    """Return the current tab's workspace. A reloaded tab resumes it; a new tab gets a copy."""
    session_id = get_session_id()
    visitor_id = _get_visitor_id()
    with _lock:
        workspace = _workspaces.get((visitor_id, st.session_state.get("tab", "")))
    if workspace is None or workspace.session_id != session_id:
        tab_id = st.session_state.get("tab") or st.query_params.get("tab", "")
        workspace = _attach_session(visitor_id, tab_id)
        st.session_state["tab"] = workspace.tab_id
    workspace.session_id = session_id
    workspace.last_access_time = monotonic()
    return workspace


def get_autosave_store() -> AutosaveStore | None:
    """Return the current visitor's store, or None if autosave is off or there is no cookie."""
    visitor_id = _get_visitor_id()
    has_cookie = visitor_id != get_session_id()
    return AutosaveStore(visitor_id) if has_cookie and autosave.is_enabled() else None


def _get_visitor_id() -> str:
    """Return the cookie's value, or the session ID if the browser sent no cookie."""
    cookie = st.context.cookies.get(COOKIE_NAME)
    return cookie if isinstance(cookie, str) and cookie else get_session_id()


def _attach_session(visitor_id: str, tab_id: str) -> Workspace:
    """Return a registered workspace for a new session. In order of preference, it is:

    1. the disconnected workspace of `tab_id`;
    2. the autosave of `tab_id`, if that tab is not in memory;
    3. a copy of the workspace of `tab_id`, or of the visitor's most recently used one;
    4. the visitor's latest autosave;
    5. a copy of the initial workspace.
    """
    store = get_autosave_store()
    with _lock:
        workspaces_by_tab = {
            registered_tab_id: workspace
            for (owner_id, registered_tab_id), workspace in _workspaces.items()
            if owner_id == visitor_id
        }
        tab_workspace = workspaces_by_tab.get(tab_id)
        if tab_workspace and not tab_workspace.is_connected:
            tab_workspace.session_id = get_session_id()
            return tab_workspace

    summaries = store.list_recent() if store else []
    tab_summary = None
    if tab_workspace is None:
        tab_summary = next((summary for summary in summaries if summary.tab == tab_id), None)
    if workspaces_by_tab and not tab_summary:
        source_workspace = tab_workspace or max(
            workspaces_by_tab.values(), key=lambda workspace: workspace.last_access_time
        )
        workspace = source_workspace.copy()
    else:
        workspace = _restore_or_create_workspace(store, summaries, tab_summary)

    workspace.tab_id = tab_id if tab_summary else secrets.token_hex(_TAB_ID_BYTES)
    workspace.session_id = get_session_id()
    workspace.on_change = partial(autosave.schedule_save, store) if store else None
    with _lock:
        _workspaces[visitor_id, workspace.tab_id] = workspace
    return workspace


def _restore_or_create_workspace(
    store: AutosaveStore | None,
    summaries: list[AutosaveSummary],
    tab_summary: AutosaveSummary | None,
) -> Workspace:
    """Restore `tab_summary` or the first of `summaries`; fall back to the initial workspace."""
    workspace = get_initial_workspace().copy()
    workspace.analysis = workspace.analysis.edit(edits.isolate_cache)
    if os.environ.get("KNN_LAB_FILE"):
        # The file from the command line takes precedence over autosaves of other files.
        file = workspace.file
        summaries = [
            summary for summary in summaries if file and summary.file_digest == file.content_hash
        ]
    selected_summary = tab_summary or next(iter(summaries), None)
    if store and selected_summary:
        try:
            analysis, view = autosave.restore_autosave(store, selected_summary.name)
            return Workspace.from_autosave(analysis, view, selected_summary.name)
        except InputError as error:
            workspace.error_message = error.message
    return workspace


def open_autosave(autosave_id: str) -> None:
    workspace = get_workspace()
    store = get_autosave_store()
    if not store:
        return
    analysis, view = autosave.restore_autosave(store, autosave_id)
    with _lock:
        # Two tabs with the same `autosave_id` would overwrite each other's saves.
        for registered_workspace in _workspaces.values():
            registered_workspace.release_autosave_id(autosave_id)
    workspace.view = view
    workspace.load_analysis(analysis, autosave_id)


@cache
def get_initial_workspace() -> Workspace:
    """Return the template for new visitors: the file passed to `knn-lab`, or a sample."""
    workspace = Workspace(create_sample_analysis("titanic"))
    if path := os.environ.get("KNN_LAB_FILE"):
        open_file(workspace, File.from_source(path, limits.MAX_PROJECT_BYTES))
        workspace.history = History()
    return workspace


def require_capacity(upload: File, workspace: Workspace) -> None:
    """Raise `InputError` if loading `upload` into `workspace` would exceed `limits.TABLE_BYTES`.

    Before raising, evict the same visitor's disconnected workspaces and check again.
    """
    with _lock:
        if _has_capacity(upload, workspace):
            return
        _evict_disconnected_siblings(workspace)
        if not _has_capacity(upload, workspace):
            raise InputError(
                "The server's memory for tables is full. "
                "Try a smaller file, or try again once other visitors have finished."
            )


def _has_capacity(upload: File, workspace: Workspace) -> bool:
    bytes_by_object_id: dict[int, int] = {}  # Workspaces can share sources and tables.
    for other_workspace in _workspaces.values():
        if other_workspace is workspace:  # The upload replaces its table.
            continue
        for source in other_workspace.sources:
            bytes_by_object_id[id(source)] = source.size
        table = other_workspace.analysis.table
        bytes_by_object_id[id(table)] = int(table.frame.memory_usage().sum())
    required_bytes = 2 * upload.size  # The file, plus a parsed table of about the same size.
    return sum(bytes_by_object_id.values()) + required_bytes <= limits.TABLE_BYTES


def _evict_disconnected_siblings(workspace: Workspace) -> None:
    """Evict the other workspaces of the same visitor that have no connected session."""
    visitor_id = next(
        (owner_id for (owner_id, _), candidate in _workspaces.items() if candidate is workspace),
        None,
    )
    for (owner_id, tab_id), candidate in list(_workspaces.items()):
        if owner_id == visitor_id and candidate is not workspace and not candidate.is_connected:
            _workspaces.pop((owner_id, tab_id)).cancel_background_tasks()


def evict_idle_workspaces() -> None:
    """Enforce `limits.IDLE_SECONDS` and `limits.MAX_WORKSPACES`.

    Above the maximum, disconnected workspaces are evicted first, then the least recently used.
    """
    with _lock:
        eviction_order = sorted(
            _workspaces,
            key=lambda key: (_workspaces[key].is_connected, _workspaces[key].last_access_time),
        )
        excess_count = len(eviction_order) - limits.MAX_WORKSPACES
        for index, key in enumerate(eviction_order):
            is_idle = monotonic() - _workspaces[key].last_access_time > limits.IDLE_SECONDS
            if is_idle or index < excess_count:
                _workspaces.pop(key).cancel_background_tasks()


def evict_all_workspaces() -> None:
    with _lock:
        while _workspaces:
            _, workspace = _workspaces.popitem()
            workspace.cancel_background_tasks()


def collect_garbage() -> None:
    """Free replaced tables and the cached results that were computed from them.

    The variables of a finished script run form reference cycles. Python triggers a collection by
    object count, not by size, so large tables could remain for hours. Streamlit's collection
    after each rerun is disabled because it is too slow.
    """
    gc.collect()
    result_cache.evict_expired()
