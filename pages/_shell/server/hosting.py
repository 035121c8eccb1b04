"""The server's life cycle: initialization, periodic cleanup and shutdown.

The dashboard's modules are slow to import, so they are imported inside the functions. The server
can then send the frontend assets to the browser while those imports run.
"""

import asyncio
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Lock

from knn_core.runtime.errors import AnalysisWarning
from knn_core.runtime.executor import start_background
from pages._shell.streamlit_adapter import disable_ip_lookup

_CLEANUP_INTERVAL_SECONDS = 30
_initialization_lock = Lock()


def initialize_app() -> None:
    """Import the dashboard and load the initial table. Idempotent and thread-safe."""
    with _initialization_lock:
        from pages._shell.server.workspace_registry import get_initial_workspace
        from pages._shell.state.engine import get_engine_job

        get_initial_workspace()
        get_engine_job()


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    disable_ip_lookup()
    # The pages display all diagnostics themselves.
    warnings.simplefilter("ignore", AnalysisWarning)
    # The linear model is only a baseline, so its convergence warnings are irrelevant.
    warnings.filterwarnings("ignore", module="sklearn.linear_model")
    start_background(initialize_app)
    cleanup_task = asyncio.create_task(_run_cleanup_loop())
    try:
        yield
    finally:
        cleanup_task.cancel()
        _shut_down_app()


async def _run_cleanup_loop() -> None:
    while True:
        await asyncio.sleep(_CLEANUP_INTERVAL_SECONDS)
        await asyncio.to_thread(_release_unused_resources)


def _release_unused_resources() -> None:
    initialize_app()
    from pages._shell.server import autosave, workspace_registry

    workspace_registry.evict_idle_workspaces()
    workspace_registry.collect_garbage()
    autosave.schedule_cleanup()


def _shut_down_app() -> None:
    """Cancel running sweeps, which would delay the exit, and finish the pending autosaves."""
    initialize_app()
    from pages._shell.server import autosave, workspace_registry

    workspace_registry.evict_all_workspaces()
    autosave.flush_writes()
