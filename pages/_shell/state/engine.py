"""Background import of scikit-learn and the search kernels, which all pages except Data need."""

from functools import cache
from threading import Event, Lock

from pages._shell.state.jobs import Job, ProgressReporter

engine_requested = Event()
_REQUEST_TIMEOUT_SECONDS = 5
_start_lock = Lock()


def get_engine_job() -> Job[None]:
    """Return the process-wide job that loads the engine. The first call starts it."""
    with _start_lock:
        return _start_engine_job()


def wait_for_engine() -> None:
    """Block until the engine is loaded.

    This also prevents two threads from importing the same libraries concurrently, which can fail.
    """
    engine_requested.set()
    get_engine_job().wait_until_done()


@cache
def _start_engine_job() -> Job[None]:
    return Job("engine", _load_engine)


def _load_engine(_report_progress: ProgressReporter) -> None:
    # Wait until the first page is rendered, because the imports would slow it down.
    engine_requested.wait(_REQUEST_TIMEOUT_SECONDS)
    from knn_core.estimators.warm_up import compile_kernels

    compile_kernels()
