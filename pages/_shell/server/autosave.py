"""Writes workspaces to disk on a background thread, and restores them."""

import os
from collections.abc import Callable
from contextlib import suppress
from threading import Timer

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.project.autosave import AutosaveStore, prune_autosaves
from knn_core.project.conversion import open_autosave, write_autosave
from knn_core.runtime.errors import InputError
from knn_core.runtime.executor import create_serial_executor
from pages._shell.state.view_state import ViewState
from pages._shell.state.workspace import Workspace, deleted_autosave_ids

_LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}
_RETRY_DELAYS_SECONDS = (1, 2, 5, 10, 30, 60, 60, 120, 300)
_executor = create_serial_executor("autosave")  # Writes, deletions and pruning must not overlap.
_pending_writes: dict[tuple[AutosaveStore, str], Callable[[], None]] = {}


def is_enabled() -> bool:
    """Use `KNN_LAB_AUTOSAVE` if it is set; otherwise autosave only on a loopback-only server."""
    if override := os.environ.get("KNN_LAB_AUTOSAVE", "").strip().lower():
        return override in ("1", "true", "yes", "on")
    allowed_hosts = st.get_option("server.allowedHosts") or ()
    return _LOOPBACK_HOSTS.issuperset({st.get_option("server.address"), *allowed_hosts})


def schedule_save(store: AutosaveStore, workspace: Workspace) -> None:
    """Queue a snapshot of `workspace`, replacing a pending one with the same `autosave_id`."""
    autosave_id = workspace.autosave_id
    analysis = workspace.analysis
    view = workspace.view.to_dict()
    tab_id = workspace.tab_id
    retry_delays = iter(_RETRY_DELAYS_SECONDS)

    def write_snapshot() -> None:
        try:
            write_autosave(
                analysis.resolved, analysis.log, store, autosave_id, view=view, tab=tab_id
            )
            workspace.autosave_error = None
        except OSError as error:
            workspace.autosave_error = error.strerror or str(error)
            if (delay_seconds := next(retry_delays, None)) is not None:
                # A newer snapshot takes precedence.
                _pending_writes.setdefault((store, autosave_id), write_snapshot)
                timer = Timer(delay_seconds, _submit_retry, (store, autosave_id))
                timer.daemon = True
                timer.start()

    _pending_writes[store, autosave_id] = write_snapshot
    _executor.submit(_run_pending_write, store, autosave_id)


def _submit_retry(store: AutosaveStore, autosave_id: str) -> None:
    with suppress(RuntimeError):  # The interpreter is shutting down.
        _executor.submit(_run_pending_write, store, autosave_id)


def _run_pending_write(store: AutosaveStore, autosave_id: str) -> None:
    write_snapshot = _pending_writes.pop((store, autosave_id), None)
    if write_snapshot and autosave_id not in deleted_autosave_ids:
        write_snapshot()


def restore_autosave(store: AutosaveStore, autosave_id: str) -> tuple[Analysis, ViewState]:
    try:
        entry, file = store.read(autosave_id)
        return Analysis.from_resolved(*open_autosave(entry, file)), ViewState.from_dict(entry.view)
    except InputError as error:
        raise InputError(f"Your autosaved work could not be opened. {error.message}") from None


def delete_autosave(store: AutosaveStore, autosave_id: str) -> None:
    deleted_autosave_ids.add(autosave_id)
    try:
        _executor.submit(store.delete, autosave_id).result()
    except OSError as error:
        raise InputError(f"That work could not be deleted: {error.strerror}.") from None


def schedule_cleanup() -> None:
    if is_enabled():
        _executor.submit(prune_autosaves)


def flush_writes() -> None:
    """Block until all queued writes have finished."""
    _executor.submit(lambda: None).result()
