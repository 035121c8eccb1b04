"""The only module that uses Streamlit's internal API. Its tests detect changes to that API."""

from streamlit import net_util, runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx


def get_session_id() -> str:
    """Return the ID of the current session, or "" outside a script run."""
    context = get_script_run_ctx()
    return context.session_id if context else ""


def is_session_connected(session_id: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(session_id)


def release_upload(file_id: str) -> None:
    """Delete Streamlit's copy of an upload, which it otherwise retains until the session ends."""
    if runtime.exists():
        file_manager = runtime.get_instance().uploaded_file_mgr
        file_manager.remove_file(get_session_id(), file_id)  # type: ignore[attr-defined]


def disable_ip_lookup() -> None:
    """Prevent Streamlit from querying an external service for this host's IP address.

    It does so on a cross-origin connection, to check whether the origin is this host.
    """
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
