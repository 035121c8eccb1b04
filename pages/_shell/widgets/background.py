"""Runs slow computations without blocking the page, and reruns the page when they finish."""

from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any, cast

import streamlit as st

from knn_core.runtime.cache import create_key
from knn_core.runtime.fingerprint import compute_fingerprint
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.widgets.controls import render_button


def run_in_background[T](
    function: Callable[..., T],
    *args: Any,
    status_text: str | None = None,
    timeout_seconds: float = 0.7,
    job_name: str = "",
    key_inputs: Sequence[object] = (),
    **kwargs: Any,
) -> T | None:
    """Return `function(*args, **kwargs)` if it finishes within `timeout_seconds` of its start.

    Otherwise return None, display `status_text`, and rerun the page when the result is available.
    The job is keyed by `function` and its arguments, so it restarts only if one of them changes.
    If given, `key_inputs` are the key instead, and must include every input of the result.
    """
    key = compute_fingerprint(*key_inputs) if key_inputs else create_key(function, *args, **kwargs)
    job = get_workspace().ensure_job(
        job_name or function.__name__, key, lambda _report_progress: function(*args, **kwargs)
    )
    # Streamlit retains the fragment's closure, so it must reference the future and not the job.
    future = job.future
    remaining_seconds = job.start_time + timeout_seconds - monotonic()
    if job.wait_until_done(remaining_seconds) and not job.is_cancelled:
        return cast(T, future.result())

    @st.fragment(run_every=0.3)
    def poll_job() -> None:
        if future.done():
            st.rerun()
        if status_text:
            st.status(f"{status_text}…", state="running", type="compact")

    poll_job()
    return None


def render_sweep_progress(status_text: str, estimate: object) -> None:
    """Render a progress bar and a Cancel button.

    Rerun the page when the sweep ends or replaces `estimate`, the one currently displayed.
    """

    @st.fragment(run_every=0.5 if estimate else 0.2)
    def poll_progress() -> None:
        sweep = get_workspace().running_sweep
        if not sweep or sweep.estimate is not estimate:
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.progress(sweep.job.progress, f"{status_text}: {sweep.job.progress:.0%}")
            render_button("Cancel", _cancel_sweep)

    poll_progress()


def _cancel_sweep() -> None:
    workspace = get_workspace()
    sweep = workspace.running_sweep
    if not sweep:
        return
    workspace.cancelled_sweep = sweep
    sweep.cancel(workspace)
    if workspace.analysis.last_sweep:
        workspace.messages.append("Cancelled. The heatmap is the earlier sweep's.")
    else:
        workspace.messages.append("Cancelled.")


def rerun_after_sweep() -> None:
    """Rerun the page when the sweep ends, so that any page displays Auto-tune's result."""

    @st.fragment(run_every=1)
    def poll_sweep() -> None:
        if not get_workspace().running_sweep:
            st.rerun()

    poll_sweep()
